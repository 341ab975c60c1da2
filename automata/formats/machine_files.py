"""`load_machine` and `save_machine`: the steps that all machine formats share."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Literal

from neuromata.automata.algorithms.conversion import convert
from neuromata.automata.alphabet import EPSILON_SPELLINGS, EPSILON_WORDS, warn_of_lookalikes
from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.files import PathLike, naming, write_files
from neuromata.automata.formats.registry import FORMATS, ReadOptions, format_of, format_to_read
from neuromata.automata.kinds import build, kind_named
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Machine
from neuromata.automata.probabilistic import dropping_probabilities

_LEAST_BYTES_PER_TRANSITION = 8  # two states and the punctuation, beside the input


def load_machine(
    path: PathLike,
    kind: str | None = None,
    *,
    format: str | None = None,
    start: str | None = None,
    labels: Literal["whole", "list"] | None = None,
    accepting: str | None = None,
    state_labels: bool = False,
    ignore_weights: bool = False,
    epsilon: str | None = None,
    input_symbols: PathLike | None = None,
    output_symbols: PathLike | None = None,
    syntax: str | None = None,
    inputs: Iterable[str] | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Machine:
    """Read a machine, in the `format` that the suffix implies unless one is given.

    Args:
        kind: read the file as this kind of machine, converting if need be.
        start: the start state, in place of the one marked or assumed.
        labels: DOT, JFLAP and tables: a label is one symbol ("whole") or a "list" of them.
        accepting: DOT: the attribute that marks accepting states, such as "color=green".
        state_labels: DOT: name the states by their labels, provided that those are distinct.
        ignore_weights: drop probabilities, and drop other weights instead of refusing them.
        epsilon: AT&T: the file's only spelling of ε.
        input_symbols, output_symbols: AT&T: symbol tables that do not lie beside the file.
        syntax, inputs: a file that holds a pattern: as for `from_regex`.

    Raises:
        NeuromataError: the file cannot be read, is ambiguous, or holds no machine of our kinds.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = (path := Path(folder, "even.csv")).write_text("state,a\\n->*even,odd\\nodd,even")
    ...     load_machine(path).accepts("aa")
    True
    """
    if labels not in (None, "whole", "list"):
        raise NeuromataError(f"labels must be 'whole' or 'list', not {labels!r}")
    options = ReadOptions(
        kind=None if kind is None else kind_named(kind),
        start=start,
        labels=labels,
        accepting=accepting,
        state_labels=state_labels,
        ignore_weights=ignore_weights,
        epsilon=epsilon,
        input_symbols=input_symbols,
        output_symbols=output_symbols,
        syntax=syntax,
        inputs=None if inputs is None else tuple(inputs),
        limits=limits,
    )
    with naming(path):
        format = format_to_read(Path(path), format, options)
        if accepting is not None and format != "dot":
            warn("--accepting (accepting=) is for DOT, and is not used here")
        found = FORMATS[format].module.read(Path(path), options)
        machine = found if isinstance(found, Machine) else _built(found, options)
        if labels is None and isinstance(found, Blueprint) and format != "json":
            _warn_of_typos(machine)
        return machine if kind is None else convert(machine, kind, limits=limits)


def _built(blueprint: Blueprint, options: ReadOptions) -> Machine:
    blueprint.limits = options.limits
    if options.start is not None:
        blueprint.starts = [options.start]
    if blueprint.states and not blueprint.starts:
        raise NeuromataError("no state is marked as the start; name one with --start (start=)")
    if options.ignore_weights:
        blueprint = replace(blueprint, probabilities={}, end_probabilities=None)
    return build(blueprint)


def _warn_of_typos(machine: Machine) -> None:
    """Warn of names that are more often typing errors than meant, such as `Open` beside `open`."""
    warn_of_lookalikes(states=machine.states, inputs=machine.inputs, outputs=machine.outputs)
    known = set(machine.inputs)
    for symbol in machine.inputs:
        parts = re.split(r"[,;|\s]+", symbol.strip("{}[]"))
        if len(parts) > 1 and known.issuperset(parts):
            warn(f"{symbol!r} is read as one symbol, although its parts are symbols too")
        elif symbol.lower() in EPSILON_SPELLINGS | EPSILON_WORDS:
            warn(f"{symbol!r} is read as an ordinary symbol here, and not as ε")


def save_machine(
    machine: Machine, path: PathLike, *, format: str | None = None, limits: Limits = DEFAULT_LIMITS
) -> None:
    """Write a machine, in the `format` that the suffix implies unless one is given.

    JSON and DOT keep probabilities and counts, and AT&T keeps probabilities. What a format cannot
    keep of these is left out, with a warning.

    Raises:
        NeuromataError: the format cannot hold the machine, or the file cannot be written.

    >>> import tempfile
    >>> from neuromata import named_machine
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_machine(named_machine("parity"), path := Path(folder, "parity.csv"))
    ...     path.read_text().split()
    ['state,0,1', '>*q0,q0,q1', 'q1,q1,q0']
    """
    if not isinstance(machine, Machine):
        raise NeuromataError(f"expected a machine to save, not {type(machine).__name__}")
    with naming(path):
        chosen = FORMATS[format := format_of(path, format)]
        if machine.is_probabilistic and not chosen.holds_probabilities:
            others = "JSON and DOT" if machine.end_counts else "JSON, DOT and AT&T"
            machine = dropping_probabilities(machine, f"{format} has none; {others} do")
        if machine.end_counts and not chosen.holds_counts:
            warn(f"the counts are left out, as {format} has none; JSON and DOT do")
        shortest = min(map(len, machine.inputs), default=0)
        size = machine.transition_count * (shortest + _LEAST_BYTES_PER_TRANSITION)
        limits.check("file_bytes", size, f"the file would have at least {size:,} bytes")
        contents = {Path(path): chosen.write(machine)}
        if chosen.companion_suffixes:
            contents |= chosen.module.companions(machine, Path(path))
    write_files(contents)
