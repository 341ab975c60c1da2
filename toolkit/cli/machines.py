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
from neuromata.cli.destinations import Destination
from neuromata.cli.loading import KINDS, Loader
from neuromata.cli.output import report, save_machine, wrote

_UNARY = ("complement", "star", "reverse", "complete", "trim")
_BINARY = ("union", "intersection", "difference", "concatenate", "compose")
_IN_PLACE = Destination(".dot", in_place=True)


@options.command(machines=True, networks=True, samples=True)
@click.argument("file")
def info(file: str, load: Loader) -> None:
    """Describe a machine, a network, or a sample as it was read."""
    subject = load.sample(file) if load.is_sample(file) else load.machine_or_network(file)
    facts = nm.describe(subject)
    report(facts, [line for name, value in facts.items() for line in _fact_lines(name, value)])


def _fact_lines(name: str, value: Any) -> list[str]:
    from neuromata.automata.alphabet import listed

    if name == "first":
        return ["first:", *(f"  {shorten(row, 200, placeholder=' …')}" for row in value)]
    if name == "assumptions":
        return [f"assuming {sentence}" for sentence in value]
    if (name, value) == ("network", "function"):
        name = "model"
    elif isinstance(value, list):
        value = f"{len(value):,} ({listed(value)})" if value else "none"
    elif isinstance(value, bool):
        value = "yes" if value else "no"
    elif isinstance(value, float):
        value = f"{value:.6g}"
    return [f"{name.replace('_', ' ')}: {value}"]


def _write_result(
    result: "nm.Machine",
    operands: "dict[str, nm.Machine]",
    output: str,
    load: Loader,
    format: str | None = None,
) -> None:
    """Save and report a machine. It replaces an operand's file only if nothing else is lost."""
    from neuromata.automata.alphabet import listed
    from neuromata.automata.formats.leftovers import leftovers
    from neuromata.automata.formats.registry import FORMATS, format_of

    for source, machine in operands.items():
        if not (all(map(os.path.exists, (source, output))) and Path(source).samefile(output)):
            continue
        if notes := leftovers(source, machine, load.machine_options["format"], load.limits):
            lost = f"what it holds beside the machine ({listed(notes, 4)})"
        elif machine.is_probabilistic and not (
            result.is_probabilistic and FORMATS[format_of(output, format)].holds_probabilities
        ):
            lost = "its probabilities"
        else:
            continue
        raise nm.NeuromataError(
            f"{output}: writing there would destroy {lost}; choose another name"
        )
    data, line = save_machine(result, output, load.limits, format)
    report(data, [line])


@options.command(machines=True)
@click.argument("machine")
@options.output(_IN_PLACE, "The machine to write; its suffix gives the format.")
@click.option("--to", metavar="KIND", help=f"Convert to one of {KINDS}.")
@click.option("--to-format", metavar="FORMAT", help="The format to write, whatever the suffix.")
def convert(machine: str, output: str, to: str | None, to_format: str | None, load: Loader) -> None:
    """Write a machine in another format, or as another kind."""
    loaded = load.machine(machine)
    result = nm.convert(loaded, to or loaded.kind, limits=load.limits)
    _write_result(result, {machine: loaded}, output, load, to_format)


@options.command(machines=True)
@click.argument("machine")
@options.output(_IN_PLACE, "The machine to write.")
def minimize(machine: str, output: str, load: Loader) -> None:
    """Merge equivalent states and drop useless ones.

    An extended Mealy machine keeps each output on its edge, so a smaller one may exist.
    """
    loaded = load.machine(machine)
    _write_result(nm.minimize(loaded, limits=load.limits), {machine: loaded}, output, load)


@options.command(machines=True)
@click.argument("operation", type=click.Choice(_BINARY + _UNARY), metavar="OPERATION")
@click.argument("machines", nargs=-1, required=True)
@options.output(_IN_PLACE, "The machine to write.")
@click.option(
    "--missing-output", metavar="SYMBOL", help="complete: what a transducer's new edges write."
)
def combine(
    operation: str, machines: tuple[str, ...], output: str, missing_output: str | None, load: Loader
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
    _write_result(result, operands, output, load)


@options.command(machines=True)
@click.argument("machine")
@click.option(
    "--count", "length", type=click.IntRange(min=0), help="Only count those of this length."
)
@click.option("-n", "--number", type=click.IntRange(min=0), default=20, show_default=True)
def words(machine: str, length: int | None, number: int, load: Loader) -> None:
    """List the first accepted words, or count those of one length."""
    from neuromata.automata.alphabet import format_word

    loaded = load.machine(machine)
    if length is not None:
        sys.set_int_max_str_digits(0)
        count = nm.count_words(loaded, length, limits=load.limits)
        return report({"length": length, "count": count}, [str(count)])
    found = list(islice(nm.enumerate_words(loaded, limits=load.limits), number))
    return report(found, (format_word(word, loaded.inputs) for word in found))


@options.command(machines=True)
@click.argument("machine")
@options.output(
    Destination(".tsv"),
    "The sample to write: arrays if *.npz, CSV if *.csv, Abbadingo if *.dat, else tab-separated.",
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
def sample(machine: str, output: str, to_format: str | None, load: Loader, **choices: Any) -> None:
    """Write example words or traces of a machine.

    An acceptor gives balanced labelled words, a transducer traces, and a probabilistic machine
    unlabelled words. An .npz file has the tokens, and the state, the answer and the legal next
    symbols after each, as arrays to train on.
    """
    as_arrays = output.lower().endswith(".npz")
    if as_arrays and (to_format or choices["noise"]):
        raise click.UsageError("arrays hold the machine's answers, with no --noise or --to-format")
    loaded = load.machine(machine)
    made = nm.make_sample(loaded, limits=load.limits, **choices)
    if as_arrays:
        nm.to_arrays(loaded, made, limits=load.limits).save(output)
    else:
        nm.save_sample(made, output, format=to_format)
    data = {"path": output, "kind": made.kind, "size": len(made)}
    report(data, [wrote(output, f"{len(made):,} {made.kind}")])


COMMANDS = info, convert, minimize, combine, words, sample
