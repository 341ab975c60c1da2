"""The command that answers words."""

import json
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TextIO

import click

import neuromata as nm
from neuromata.cli.options import REGEX, Loader, MachineCommand, json_flag, loads
from neuromata.cli.output import answer_data, report

if TYPE_CHECKING:
    from neuromata import Answer, Machine, Network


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


COMMANDS = (run,)
