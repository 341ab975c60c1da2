"""Commands that describe and transform machines."""

import os
import sys
from itertools import islice
from pathlib import Path
from textwrap import shorten
from typing import Any

import click

import neuromata as nm
from neuromata.automata.errors import counted
from neuromata.cli import options
from neuromata.cli.options import Loader, MachineCommand, json_flag, loads, output
from neuromata.cli.output import report, written

_UNARY = ("complement", "star", "reverse", "complete", "trim")
_BINARY = ("union", "intersection", "difference", "concatenate", "compose")


@click.command(cls=MachineCommand)
@click.argument("file")
@json_flag
@loads(machines=True, networks=True, samples=True)
def info(file: str, as_json: bool, load: Loader) -> None:
    """Describe a machine, a network, or a sample as it was read."""
    from neuromata.automata.alphabet import listed
    from neuromata.automata.sample import sample_facts

    facts = (
        sample_facts(load.sample(file)) if load.is_sample(file) else nm.describe(load.either(file))
    )

    def text(value: object) -> str:
        if isinstance(value, list):
            return f"{len(value):,} ({listed(value)})" if value else "none"
        if isinstance(value, bool):
            return "yes" if value else "no"
        return f"{value:.6g}" if isinstance(value, float) else str(value)

    lines = []
    for name, value in facts.items():
        if name == "first" and isinstance(value, list):
            lines += ["first:", *(f"  {shorten(row, 200, placeholder=' …')}" for row in value)]
        elif (name, value) == ("network", "function"):
            lines.append("model: function")
        elif name == "assumptions" and isinstance(value, list):
            lines += [f"assuming {sentence}" for sentence in value]
        else:
            lines.append(f"{name.replace('_', ' ')}: {text(value)}")
    report(as_json, facts, lines)


def _check_in_place(
    operands: "dict[str, nm.Machine]",
    result: "nm.Machine",
    output: str,
    load: Loader,
    format: str | None = None,
) -> None:
    """The output may replace an operand's file, provided that it holds nothing but the machine."""
    from neuromata.automata.alphabet import listed
    from neuromata.automata.formats.leftovers import leftovers
    from neuromata.automata.formats.registry import FORMATS, format_of

    for source, machine in operands.items():
        if not (all(map(os.path.exists, (source, output))) and Path(source).samefile(output)):
            continue
        lost = leftovers(source, machine, load.machine_options["format"], load.limits)
        had, has = (isinstance(each, nm.ProbabilisticDFA) for each in (machine, result))
        if lost or (had and not (has and FORMATS[format_of(output, format)].holds_probabilities)):
            what = (
                f"what it holds beside the machine ({listed(lost, 4)})"
                if lost
                else "its probabilities"
            )
            raise nm.NeuromataError(
                f"{output}: writing there would destroy {what}; choose another name"
            )


@click.command(cls=MachineCommand)
@click.argument("machine")
@output("The machine to write; its suffix gives the format.", in_place=True)
@click.option("--to", "to_kind", metavar="KIND", help=f"Convert to {options.KINDS}.")
@click.option("--to-format", metavar="FORMAT", help="The format to write, whatever the suffix.")
@json_flag
@loads(machines=True)
def convert(
    machine: str,
    output: str,
    to_kind: str | None,
    to_format: str | None,
    as_json: bool,
    load: Loader,
) -> None:
    """Write a machine in another format, or as another kind."""
    loaded = load.machine(machine)
    result = nm.convert(loaded, to_kind or loaded.kind, limits=load.limits)
    _check_in_place({machine: loaded}, result, output, load, to_format)
    written(result, output, as_json, to_format)


@click.command(cls=MachineCommand)
@click.argument("machine")
@output("The machine to write.", in_place=True)
@json_flag
@loads(machines=True)
def minimize(machine: str, output: str, as_json: bool, load: Loader) -> None:
    """Merge equivalent states and drop useless ones.

    An extended Mealy machine keeps each output on its edge, so a smaller one may exist.
    """
    result = nm.minimize(loaded := load.machine(machine), limits=load.limits)
    _check_in_place({machine: loaded}, result, output, load)
    written(result, output, as_json)


@click.command(cls=MachineCommand)
@click.argument("operation", type=click.Choice(_BINARY + _UNARY), metavar="OPERATION")
@click.argument("machines", nargs=-1, required=True)
@output("The machine to write.", in_place=True)
@click.option(
    "--missing-output", metavar="SYMBOL", help="complete: what a transducer's new edges write."
)
@json_flag
@loads(machines=True)
def combine(
    operation: str,
    machines: tuple[str, ...],
    output: str,
    missing_output: str | None,
    as_json: bool,
    load: Loader,
) -> None:
    """Make a machine from one or two others.

    On two: union, intersection, difference, concatenate, compose. On one: complement, star,
    reverse, complete, trim.
    """
    if len(machines) != (wanted := 1 if operation in _UNARY else 2):
        raise click.UsageError(f"{operation} takes {counted(wanted, 'machine')}")
    extra = {"output": missing_output} if operation == "complete" else {}
    operands = {source: load.machine(source) for source in machines}
    result = getattr(nm, operation)(*map(operands.get, machines), limits=load.limits, **extra)
    _check_in_place(operands, result, output, load)
    written(result, output, as_json)


@click.command(cls=MachineCommand)
@click.argument("machine")
@click.option(
    "--count", "length", type=click.IntRange(min=0), help="Only count those of this length."
)
@click.option("-n", "--number", type=click.IntRange(min=0), default=20, show_default=True)
@json_flag
@loads(machines=True)
def words(machine: str, length: int | None, number: int, as_json: bool, load: Loader) -> None:
    """List the first accepted words, or count those of one length."""
    from neuromata.automata.alphabet import format_word

    loaded = load.machine(machine)
    if length is not None:
        sys.set_int_max_str_digits(0)
        count = nm.count_words(loaded, length, limits=load.limits)
        return report(as_json, {"length": length, "count": count}, [str(count)])
    found = list(islice(nm.enumerate_words(loaded, limits=load.limits), number))
    return report(as_json, found, (format_word(word, loaded.inputs) for word in found))


@click.command(cls=MachineCommand)
@click.argument("machine")
@output(
    "The sample to write: arrays if *.npz, CSV if *.csv, Abbadingo if *.dat, else tab-separated.",
    ".tsv",
)
@click.option(
    "-n", "--size", type=int, default=1000, show_default=True, help="The number of words."
)
@click.option("--min-length", type=int, default=0, show_default=True)
@click.option("--max-length", type=int, help="By default 15, or any if there are probabilities.")
@click.option(
    "--near-misses",
    type=float,
    default=0.5,
    show_default=True,
    help="The share of rejected words that are a small edit from an accepted one.",
)
@click.option("--noise", type=float, default=0.0, help="The share of labels or outputs to change.")
@click.option("--to-format", type=click.Choice(["tsv", "csv", "abbadingo"]))
@options.seed
@json_flag
@loads(machines=True)
def sample(
    machine: str, output: str, to_format: str | None, as_json: bool, load: Loader, **choices: Any
) -> None:
    """Write example words or traces of a machine.

    An acceptor gives balanced labelled words, a transducer traces, and a probabilistic machine
    unlabelled words. An .npz file has the tokens, and the state, the answer and the legal next
    symbols after each, as arrays to train on.
    """
    as_arrays = output.lower().endswith(".npz")
    if as_arrays and (to_format or choices["noise"]):
        raise click.UsageError("arrays hold the machine's answers, with no --noise or --to-format")
    made = nm.make_sample(loaded := load.machine(machine), limits=load.limits, **choices)
    if as_arrays:
        nm.to_arrays(loaded, made, limits=load.limits).save(output)
    else:
        nm.save_sample(made, output, format=to_format)
    data = {"path": output, "kind": made.kind, "size": len(made)}
    report(as_json, data, [f"wrote {output}: {len(made):,} {made.kind}"])


COMMANDS = info, convert, minimize, combine, words, sample
