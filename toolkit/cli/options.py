"""The arguments and options that commands share, and the loading that they steer."""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass, fields
from itertools import chain
from typing import TYPE_CHECKING, Any

import click

import neuromata as nm
from neuromata.automata.limits import Limits
from neuromata.cli import network_options
from neuromata.cli.destinations import STDOUT_NAMES
from neuromata.cli.destinations import Destination as Destination

if TYPE_CHECKING:
    from neuromata import Machine, Network, Sample

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

KINDS = "dfa, nfa, mealy, moore or extended_mealy"
REGEX = "\0regex:"


class MachineCommand(click.Command):
    """Turns `--regex PATTERN` into an argument, so that it stands wherever a machine's file can."""

    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        rewritten, pending = [], iter(arguments)
        for argument in pending:
            if argument == "--":
                rewritten += [argument, *pending]
            elif argument.startswith("--regex="):
                rewritten.append(REGEX + argument.partition("=")[2])
            elif argument == "--regex" and (pattern := next(pending, None)) is not None:
                rewritten.append(REGEX + pattern)
            else:
                rewritten.append(argument)
        return super().parse_args(context, rewritten)


def shown(source: str) -> str:
    return source.replace(REGEX, "regex ")


@dataclass(frozen=True)
class Loader:
    """Loads what a command's arguments name, as its options say."""

    limits: Limits
    inputs: tuple[str, ...] | None
    machine_options: dict[str, Any]
    network_options: dict[str, Any]
    sample_options: dict[str, Any]

    @property
    def syntax(self) -> str | None:
        return self.machine_options.get("syntax")

    def is_network(self, source: str) -> bool:
        return not source.startswith(REGEX) and network_options.is_network(source)

    def is_sample(self, source: str) -> bool:
        """For a command that takes any file: by the options given, and else by the content."""
        from neuromata.automata.formats.content import holds_sample

        if source.startswith(REGEX) or self.is_network(source) or not os.path.isfile(source):  # noqa: PTH113
            return False
        if any(self.sample_options.values()) or any(self.machine_options.values()):
            return any(self.sample_options.values())
        return holds_sample(source, self.limits)

    def machine(self, source: str, **overrides: Any) -> "Machine":
        # A mistyped path may look like the name of a model on a hub.
        if self.is_network(source) and (os.path.lexists(source) or "." in source):
            raise nm.NeuromataError(
                f"{source} is a network; extract gives its machine, and verify compares"
            )
        machine: Machine
        if source.startswith(REGEX):
            machine = self._pattern(source.removeprefix(REGEX))
        elif source.startswith("@") and not os.path.lexists(source):
            machine = nm.named_machine(source[1:], limits=self.limits)
        else:
            options = self.machine_options | overrides
            return nm.load_machine(source, inputs=self.inputs, limits=self.limits, **options)
        kind = self.machine_options.get("kind")
        return nm.convert(machine, kind, limits=self.limits) if kind else machine

    def _pattern(self, pattern: str) -> "Machine":
        from neuromata.automata.algorithms.patterns import textbook_hint

        if self.syntax is None and (hint := textbook_hint(pattern, self.inputs)):
            raise nm.NeuromataError(hint)
        return nm.from_regex(pattern, self.inputs, syntax=self.syntax, limits=self.limits)

    def network(self, source: str) -> "Network":
        if source.startswith(REGEX):
            raise nm.NeuromataError("expected a network's file, not a regular expression")
        return network_options.load(source, self.inputs, self.limits, **self.network_options)

    def either(self, source: str, **overrides: Any) -> "Machine | Network":
        return (
            self.network(source) if self.is_network(source) else self.machine(source, **overrides)
        )

    def sample(self, source: str, subject: "Machine | Network | None" = None) -> "Sample":
        """The alphabets of the `subject` settle how words are split into symbols."""
        if source.startswith(REGEX):
            raise nm.NeuromataError("expected a sample's file, not a regular expression")
        options = dict(self.sample_options)
        format = options.pop("sample_format", None)
        return nm.load_sample(source, format=format, subject=subject, limits=self.limits, **options)


def _symbols(_: click.Context, __: click.Parameter, text: str | None) -> tuple[str, ...] | None:
    from neuromata.automata.alphabet import split_tokens

    return None if text is None else split_tokens(text, ",")


def _columns(_: click.Context, __: click.Parameter, choices: tuple[str, ...]) -> dict[str, str]:
    if not all(choice.partition("=")[2] for choice in choices):
        raise click.BadParameter("expected ROLE=TITLE, such as session=case_id")
    return dict(choice.partition("=")[::2] for choice in choices)


def _limits(_: click.Context, __: click.Parameter, settings: tuple[str, ...]) -> Limits:
    names, values = [field.name for field in fields(Limits)], {}
    for setting in settings:
        name, _equals, value = setting.partition("=")
        if name.replace("-", "_") not in names or not value.replace("_", "").isdecimal():
            raise click.BadParameter(f"expected NAME=NUMBER, with a name among {', '.join(names)}")
        values[name.replace("-", "_")] = int(value.replace("_", ""))
    return Limits(**values)


_MACHINE_OPTIONS = [
    click.option(
        "--regex", metavar="PATTERN", expose_value=False, help="In place of a machine's file."
    ),
    click.option(
        "--syntax",
        type=click.Choice(["python", "textbook", "named"]),
        help="That of a regex; python by default.",
    ),
    click.option("--kind", help=f"Read machines as {KINDS}."),
    click.option(
        "--format", help="Read machines as dot, json, jflap, kiss2, att, csv, tsv or regex."
    ),
    click.option("--start", metavar="STATE", help="The start state."),
    click.option("--labels", type=click.Choice(["whole", "list"]), help="What an edge's label is."),
    click.option("--accepting", metavar="NAME=VALUE", help="DOT: what marks acceptance."),
    click.option("--state-labels", is_flag=True, help="DOT: name states by their labels."),
    click.option("--ignore-weights", is_flag=True, help="Drop weights and probabilities."),
    click.option("--epsilon", metavar="TEXT", help="AT&T: the spelling of ε."),
    click.option("--input-symbols", metavar="FILE", help="AT&T: the input symbol table."),
    click.option("--output-symbols", metavar="FILE", help="AT&T: the output symbol table."),
]
_SAMPLE_OPTIONS = [
    click.option(
        "--sample-format",
        metavar="FORMAT",
        help="Read samples as labelled, traces, words, log, abbadingo or pautomac.",
    ),
    click.option("--delimiter", metavar="TEXT", help="Between columns; or tab, blank, none."),
    click.option("--separator", metavar="TEXT", help="Between symbols; or letters, blank, none."),
    click.option(
        "--column",
        "columns",
        metavar="ROLE=TITLE",
        multiple=True,
        callback=_columns,
        help="The column of the word, label or output; in a log, of the session, event, time "
        "or lifecycle.",
    ),
    click.option(
        "--time-format", metavar="PATTERN", help="A log's times, such as '%d %b %Y' or day-first."
    ),
    click.option(
        "--lifecycle", metavar="TRANSITION", help="Keep only these events of a log, as complete."
    ),
]
_COMMON_OPTIONS = [
    click.option(
        "--inputs",
        metavar="A,B,…",
        callback=_symbols,
        help="The alphabet of a regex, or a network's in order.",
    ),
    click.option(
        "--limit",
        "limits",
        metavar="NAME=N",
        multiple=True,
        callback=_limits,
        help="Raise a limit.",
    ),
]


def loads(machines: bool = False, networks: bool = False, samples: bool = False) -> Decorator:
    """Add the options for reading, and pass them to the command as one `load`."""
    groups: list[list[Any]] = [
        _MACHINE_OPTIONS * machines,
        network_options.OPTIONS * networks,
        _SAMPLE_OPTIONS * samples,
    ]

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def gathered(limits: Limits, inputs: tuple[str, ...] | None, **arguments: Any) -> Any:
            values = [{name: arguments.pop(name) for name in _names(group)} for group in groups]
            return command(load=Loader(limits, inputs, *values), **arguments)

        for option in reversed([*chain(*groups), *_COMMON_OPTIONS]):
            gathered = option(gathered)
        return gathered

    return decorate


def _names(options: list[Decorator]) -> list[str]:
    """The keyword arguments that these options give a command."""
    holder = click.Command(None)
    for option in options:
        option(holder)
    return [p.name for p in holder.params if p.name and p.expose_value]


destination = Destination()


def plot_destination(
    context: click.Context, parameter: click.Parameter, path: str | None
) -> str | None:
    if path not in (None, "-"):
        from neuromata.plots import check_plot_path

        check_plot_path(str(path))
    return Destination(".svg")(context, parameter, path)


def page_destination(
    context: click.Context, parameter: click.Parameter, path: str | None
) -> str | None:
    if path not in (None, *STDOUT_NAMES) and not str(path).lower().endswith((".html", ".htm")):
        raise nm.NeuromataError(f"{path}: a report's name must end in .html")
    return Destination(".html")(context, parameter, path)


def output(
    what: str, suffix: str = ".dot", *, folder: tuple[str, ...] = (), in_place: bool = False
) -> Decorator:
    """The option `-o`, with `what` as its help. `Destination` explains the rest."""
    callback = Destination(suffix, folder, in_place)
    return click.option(
        "-o", "--output", required=True, metavar="FILE", callback=callback, help=what
    )


json_flag = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
seed = click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
workers = click.option(
    "--workers", type=click.IntRange(min=1), help="Local workers; one per core by default."
)
