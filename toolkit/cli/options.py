"""The arguments and options that commands share, and the loading that they steer."""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import neuromata as nm
from neuromata.automata.limits import Limits

if TYPE_CHECKING:
    from neuromata import Machine, Network

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

KINDS = "dfa, nfa, mealy, moore or extended_mealy"
REGEX = "\0regex:"
_NETWORK_SUFFIXES = (".safetensors", ".pt", ".pth", ".bin", ".ckpt")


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
    limits: Limits
    kind: str | None = None
    format: str | None = None
    start: str | None = None
    labels: Any = None
    ignore_weights: bool = False
    epsilon: str | None = None
    input_symbols: str | None = None
    output_symbols: str | None = None
    inputs: str | None = None
    outputs: str | None = None
    nonlinearity: str | None = None

    def is_network(self, source: str) -> bool:
        return not source.startswith(REGEX) and source.lower().endswith(_NETWORK_SUFFIXES)

    def machine(self, source: str) -> "Machine":
        if self.is_network(source):
            raise nm.NeuromataError(
                f"{source} is a network; extract gives its machine, and verify compares"
            )
        machine: Machine
        if source.startswith(REGEX):
            machine = nm.from_regex(
                source.removeprefix(REGEX), _names(self.inputs), limits=self.limits
            )
        elif source.startswith("@") and not os.path.lexists(source):
            machine = nm.named_machine(source[1:])
        else:
            skipped = ("inputs", "outputs", "nonlinearity")
            return nm.load_machine(
                source, **{k: v for k, v in vars(self).items() if k not in skipped}
            )
        return nm.convert(machine, self.kind, limits=self.limits) if self.kind else machine

    def network(self, source: str) -> "Network":
        if source.startswith(REGEX):
            raise nm.NeuromataError("expected a network's file, not a regular expression")
        names = _names(self.inputs), _names(self.outputs)
        return nm.load_network(source, *names, self.nonlinearity, limits=self.limits)

    def either(self, source: str) -> "Machine | Network":
        return self.network(source) if self.is_network(source) else self.machine(source)


def _names(text: str | None) -> tuple[str, ...] | None:
    from neuromata.automata.alphabet import split_tokens

    return None if text is None else split_tokens(text, ",")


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
    click.option("--kind", help=f"Read machines as {KINDS}."),
    click.option("--format", help="Read machines as dot, json, jflap, kiss2, att, csv or tsv."),
    click.option("--start", metavar="STATE", help="The start state."),
    click.option(
        "--labels", type=click.Choice(["whole", "list"]), help="DOT, JFLAP: what a label is."
    ),
    click.option("--ignore-weights", is_flag=True, help="Drop weights instead of refusing them."),
    click.option("--epsilon", metavar="TEXT", help="AT&T: the spelling of ε."),
    click.option("--input-symbols", metavar="FILE", help="AT&T: the input symbol table."),
    click.option("--output-symbols", metavar="FILE", help="AT&T: the output symbol table."),
]
_NETWORK_OPTIONS = [
    click.option("--outputs", metavar="X,Y,…", help="A PyTorch network's classes, in order."),
    click.option("--nonlinearity", type=click.Choice(["tanh", "relu"]), help="That of an nn.RNN."),
]
_COMMON_OPTIONS = [
    click.option(
        "--inputs", metavar="A,B,…", help="The alphabet of a regex, or a network's in order."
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


def loads(machines: bool = False, networks: bool = False) -> Decorator:
    """Add the options for reading, and pass them to the command as one `load`."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def gathered(**arguments: Any) -> Any:
            own = {f.name: arguments.pop(f.name) for f in fields(Loader) if f.name in arguments}
            return command(load=Loader(**own), **arguments)

        for option in reversed(
            _MACHINE_OPTIONS * machines + _NETWORK_OPTIONS * networks + _COMMON_OPTIONS
        ):
            gathered = option(gathered)
        return gathered

    return decorate


def destination(_: click.Context, __: click.Parameter, path: str | None) -> str | None:
    """Fail now, and not after the work, where a file clearly cannot be written."""
    if path is not None and (os.path.isdir(path) or not os.path.isdir(Path(path).parent)):  # noqa: PTH112
        cause = "it is a folder" if os.path.isdir(path) else "its folder does not exist"  # noqa: PTH112
        raise nm.NeuromataError(f"{path}: cannot write there, as {cause}")
    return path


def plot_destination(
    context: click.Context, parameter: click.Parameter, path: str | None
) -> str | None:
    if path is not None:
        from neuromata.plots import check_plot_path

        check_plot_path(path)
    return destination(context, parameter, path)


def output(what: str) -> Decorator:
    return click.option(
        "-o", "--output", required=True, metavar="FILE", callback=destination, help=what
    )


json_flag = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
seed = click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
workers = click.option(
    "--workers", type=click.IntRange(min=1), help="Local workers; one per core by default."
)
