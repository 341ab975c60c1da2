"""The decorator that makes a command, and the options that several commands share."""

import inspect
from collections.abc import Callable
from typing import Any

import click

from neuromata.cli import destinations, loading
from neuromata.cli.destinations import Destination
from neuromata.cli.output import JSON_WANTED

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_JSON = click.Option(["--json"], is_flag=True, help="Print the result as JSON.")
_REGEX = click.Option(
    ["--regex"], metavar="PATTERN", expose_value=False, help="In place of a machine's file."
)


def command(
    name: str | None = None, machines: bool = False, networks: bool = False, samples: bool = False
) -> Callable[[Callable[..., None]], click.Command]:
    """Make a function a command that takes `--json`, and whose outputs are checked before it runs.

    If the function has a parameter `load`, that gets a `Loader`. The flags say what the command
    reads, and so which options for reading it takes.
    """
    reading = {
        "machine_options": loading.MACHINE_OPTIONS if machines else [],
        "network_options": loading.NETWORK_OPTIONS if networks else [],
        "sample_options": loading.SAMPLE_OPTIONS if samples else [],
    }
    return click.command(name, cls=_Command, reading=reading)


class _Command(click.Command):
    """What `command` makes. `reading` has the options for each dictionary of the `Loader`."""

    def __init__(self, reading: dict[str, list[click.Option]], **settings: Any) -> None:
        super().__init__(**settings)
        self._reading = reading
        self._loads = "load" in inspect.signature(settings["callback"]).parameters
        self.params.append(_JSON)
        if reading["machine_options"]:
            self.params.append(_REGEX)
        if self._loads:
            for options in (*reading.values(), loading.COMMON_OPTIONS):
                self.params += options

    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        if _REGEX in self.params:
            arguments = _with_patterns_as_arguments(arguments)
        return super().parse_args(context, arguments)

    def invoke(self, context: click.Context) -> Any:
        values = context.params
        context.meta[JSON_WANTED] = values.pop("json")
        with destinations.checked(context):
            if self._loads:
                groups = {
                    group: {str(option.name): values.pop(str(option.name)) for option in options}
                    for group, options in self._reading.items()
                }
                values["load"] = loading.Loader(
                    values.pop("limits"), values.pop("inputs"), **groups
                )
            return super().invoke(context)


def _with_patterns_as_arguments(arguments: list[str]) -> list[str]:
    """Turn each `--regex PATTERN` into one argument, so that it stands wherever a file can."""
    rewritten, pending = [], iter(arguments)
    for argument in pending:
        if argument == "--":
            rewritten += [argument, *pending]
        elif argument.startswith("--regex="):
            rewritten.append(loading.PATTERN_MARK + argument.partition("=")[2])
        elif argument == "--regex" and (pattern := next(pending, None)) is not None:
            rewritten.append(loading.PATTERN_MARK + pattern)
        else:
            rewritten.append(argument)
    return rewritten


def output(destination: Destination, help: str) -> Decorator:
    """Return the required option `-o`."""
    return click.option("-o", "--output", required=True, type=destination, help=help)


def parallel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add `--workers` and `--scheduler`, which say where a command's jobs run."""
    scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
    workers = click.option(
        "--workers", type=click.IntRange(min=1), help="Local workers; one per core by default."
    )
    return workers(scheduler(function))


def integer(name: str, default: int, help: str | None = None, least: int = 0) -> Decorator:
    """Return an option for a whole number, whose default the help shows."""
    numbers = click.IntRange(min=least)
    return click.option(name, type=numbers, default=default, show_default=True, help=help)


seed = integer("--seed", 0)
ignore_empty = click.option("--ignore-empty", is_flag=True, help="Leave the empty word out.")
csv = click.option("--csv", type=Destination(".csv"), help="Write the table here.")
page = click.option("--report", "page", type=destinations.PAGE, help="Write a page to explore.")
preset = click.option(
    "--preset",
    type=click.Choice(["default", "paper"]),
    default="default",
    help="Our settings, or the paper's.",
)
