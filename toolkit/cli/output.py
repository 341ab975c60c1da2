"""Results go to stdout, as text or JSON. Notices and progress go to stderr."""

import json
import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from neuromata.automata.errors import counted

if TYPE_CHECKING:
    from neuromata import Answer, Machine

NO, BAD_INPUT, UNKNOWN = 1, 2, 3
STDOUT_FILE = "neuromata.stdout_file"
"""The key, in a click context's `meta`, of the file that stands in for the output `-`."""

_QUIET_SECONDS = 10  # about when someone starts to wonder whether a silent command has hung


def _safe(text: str) -> str:
    from neuromata.automata.alphabet import printable

    context = click.get_current_context(silent=True)
    if context and STDOUT_FILE in context.meta:
        text = text.replace(context.meta[STDOUT_FILE], "standard output")
    return printable(text)


def notice(text: str) -> None:
    click.echo(_safe(text), err=True)


def report(as_json: bool, data: object, lines: Iterable[str], status: int = 0) -> None:
    for line in [json.dumps(_finite(data))] if as_json else map(_safe, lines):
        click.echo(line)
    if status:
        click.get_current_context().exit(status)


def _finite(value: object) -> object:
    """JSON has neither infinity nor NaN, so they become null."""
    if isinstance(value, dict):
        return {name: _finite(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def answer_data(answer: "Answer") -> dict[str, Any]:
    return {name: value for name, value in vars(answer).items() if value is not None}


def written(machine: "Machine", path: str, as_json: bool, format: str | None = None) -> None:
    """Save a command's machine, and say so."""
    from neuromata import Limits, save_machine

    limits = click.get_current_context().params.get("limits", Limits())
    save_machine(machine, path, format=format, limits=limits)
    line = f"wrote {path}: {machine.kind}, {counted(machine.state_count, 'state')}"
    report(as_json, {"path": path, "kind": machine.kind, "states": machine.state_count}, [line])


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[..., None]]:
    """Yields `update(done, total, text)`: a bar on a terminal, and else a line now and then."""
    if not sys.stderr.isatty():
        yield _progress_lines(title)
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = title, BarColumn(), "{task.description}", TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)

        def update(done: int, total: int | None, text: str = "") -> None:
            bar.update(task, completed=done, total=total, description=text or _share(done, total))

        yield update


def _progress_lines(title: str) -> Callable[..., None]:
    began, due = time.monotonic(), float(_QUIET_SECONDS)

    def update(done: int, total: int | None, text: str = "") -> None:
        nonlocal due
        if (elapsed := time.monotonic() - began) >= due:
            # Ever rarer, so that a night's work does not fill a log.
            due = elapsed + max(_QUIET_SECONDS, elapsed / 4)
            notice(f"{title}: {text or _share(done, total)} ({elapsed:.0f} s)")

    return update


def _share(done: int, total: int | None) -> str:
    return f"{done:,}/{total:,}" if total else f"{done:,}"
