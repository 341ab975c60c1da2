"""Commands on machines. `info`, `run` and `draw` take networks too."""

import json
import sys
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any, TextIO

import click

import neuromata as nm
from neuromata.cli import options
from neuromata.cli.options import REGEX, Loader, MachineCommand, json_flag, loads, output, shown
from neuromata.cli.output import NO, answer_data, counted, notice, report, written

if TYPE_CHECKING:
    from neuromata import Answer, Machine, Network

_UNARY = ("complement", "star", "reverse", "complete", "trim")
_BINARY = ("union", "intersection", "difference", "concatenate", "compose")


@click.command(cls=MachineCommand)
@click.argument("file")
@json_flag
@loads(machines=True, networks=True)
def info(file: str, as_json: bool, load: Loader) -> None:
    """Describe a machine or a network."""
    from neuromata.automata.alphabet import listed

    facts = nm.describe(load.either(file))

    def text(value: object) -> str:
        if isinstance(value, list):
            return f"{len(value):,} ({listed(value)})" if value else "none"
        if isinstance(value, bool):
            return "yes" if value else "no"
        return f"{value:.6g}" if isinstance(value, float) else str(value)

    report(as_json, facts, (f"{name.replace('_', ' ')}: {text(v)}" for name, v in facts.items()))


@click.command(cls=MachineCommand)
@click.argument("file")
@click.argument("words", nargs=-1)
@click.option(
    "--input", "lines", type=click.File(encoding="utf-8-sig"), help="A word per line; - for stdin."
)
@json_flag
@loads(machines=True, networks=True)
def run(
    file: str, words: tuple[str, ...], lines: TextIO | None, as_json: bool, load: Loader
) -> None:
    """Print the answer of a machine or a network to each word.

    Put blanks between a word's symbols, unless they are single letters. "" is the empty word.
    """
    from neuromata.automata.alphabet import parse_word
    from neuromata.automata.files import naming

    file, *texts = sorted((file, *words), key=lambda argument: not argument.startswith(REGEX))
    if not texts and lines is None:
        raise click.UsageError("give at least one WORD, or --input FILE")
    subject = load.either(file)
    alphabet = frozenset(subject.inputs)

    def answered(text: str) -> tuple[tuple[str, ...], "Answer"]:
        word = parse_word(text, alphabet)
        return word, _answer(subject, word)

    def results() -> Iterator[tuple[tuple[str, ...], "Answer"]]:
        yield from map(answered, texts)
        number = 0
        while lines is not None:
            with naming(f"{getattr(lines, 'name', 'stdin')}, line {(number := number + 1)}"):
                if not (line := lines.readline()):
                    return
                result = answered(line.rstrip("\r\n"))
            yield result

    opening = "["
    for word, answer in results():
        if as_json:
            sys.stdout.write(opening + json.dumps({"word": word, **answer_data(answer)}))
            opening = ",\n"
        else:
            report(False, None, [str(answer)])
    if as_json:
        click.echo("[]" if opening == "[" else "]")


def _answer(subject: "Machine | Network", word: tuple[str, ...]) -> "Answer":
    if subject.is_acceptor:
        return nm.Answer(subject.accepts(word))
    transducer: Any = subject
    return nm.Answer(True, transducer.run(word))


@click.command(cls=MachineCommand)
@click.argument("machine")
@output("The machine to write; its suffix gives the format.")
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
    written(
        nm.convert(loaded, to_kind or loaded.kind, limits=load.limits), output, as_json, to_format
    )


@click.command(cls=MachineCommand)
@click.argument("machine")
@output("The machine to write.")
@json_flag
@loads(machines=True)
def minimize(machine: str, output: str, as_json: bool, load: Loader) -> None:
    """Merge equivalent states and drop useless ones.

    An extended Mealy machine keeps each output on its edge, so a smaller one may exist.
    """
    written(nm.minimize(load.machine(machine), limits=load.limits), output, as_json)


@click.command(cls=MachineCommand)
@click.argument("a")
@click.argument("b")
@json_flag
@loads(machines=True)
def compare(a: str, b: str, as_json: bool, load: Loader) -> None:
    """Say whether two machines are equivalent, or give a shortest word on which they differ."""
    from neuromata.automata.alphabet import format_word

    result = nm.compare(load.machine(a), load.machine(b), limits=load.limits)
    data: dict[str, object] = {
        "equivalent": result.equivalent,
        "counterexample": result.counterexample,
    }
    if result.counterexample is None or result.answers is None:
        return report(as_json, data, ["equivalent"])
    data["answers"] = list(map(answer_data, result.answers))
    word = format_word(result.counterexample) + " (the empty word)" * (not result.counterexample)
    lines = [
        f"  {shown(name)}: {answer}" for name, answer in zip((a, b), result.answers, strict=True)
    ]
    return report(as_json, data, [f"they differ on: {word}", *lines], NO)


@click.command(cls=MachineCommand)
@click.argument("operation", type=click.Choice(_BINARY + _UNARY), metavar="OPERATION")
@click.argument("machines", nargs=-1, required=True)
@output("The machine to write.")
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
    written(
        getattr(nm, operation)(*map(load.machine, machines), limits=load.limits, **extra),
        output,
        as_json,
    )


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
    return report(as_json, found, map(format_word, found))


@click.command(cls=MachineCommand)
@click.argument("file")
@output("The picture: .svg, .png or .pdf, or .dot for a machine.")
@click.option("--word", help="Highlight this word's path. A network is drawn running it.")
@click.option("--hide-sink", is_flag=True, help="Leave out the states that nothing leaves.")
@json_flag
@loads(machines=True, networks=True)
def draw(
    file: str, output: str, word: str | None, hide_sink: bool, as_json: bool, load: Loader
) -> None:
    """Draw a machine, or a network's units as it runs a word."""
    from neuromata.automata.alphabet import parse_word

    subject = load.either(file)
    symbols = None if word is None else parse_word(word, subject.inputs)
    if isinstance(subject, nm.Machine):
        drawing = nm.draw(subject, symbols, hide_sink=hide_sink, limits=load.limits)
        drawing.save(output)
        if drawing.edges > 100 and not hide_sink:
            notice("this is a large drawing: --hide-sink may thin it, and an SVG zooms best")
    elif symbols is None:
        raise nm.NeuromataError(
            "a network is drawn running a --word; for its machine, use extract --draw"
        )
    else:
        nm.plot_run(subject, symbols).save(output)
    report(as_json, {"path": output}, [f"wrote {output}"])


COMMANDS = info, run, convert, minimize, compare, combine, words, draw
