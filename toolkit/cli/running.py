"""The command that answers words."""

import codecs
import functools
import io
import json
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import click

import neuromata as nm
from neuromata.automata.files import naming
from neuromata.cli import options
from neuromata.cli.loading import Loader, patterns_first
from neuromata.cli.output import notice, wants_json

_Word = tuple[str, ...]

_BYTES_AT_ONCE = 2**18
"""One read takes thousands of lines, so that a batch's fixed cost does not matter."""


@options.command(machines=True, networks=True)
@click.argument("file")
@click.argument("words", nargs=-1)
@click.option("--input", "stream", type=click.File("rb"), help="A word per line; - for stdin.")
def run(file: str, words: tuple[str, ...], stream: io.BufferedReader | None, load: Loader) -> None:
    """Print the answer of a machine or a network to each word.

    Put blanks between a word's symbols, unless they are single letters. "" is the empty word.
    """
    file, *texts = patterns_first(file, *words)
    if not texts and stream is None:
        raise click.UsageError("give at least one WORD, or --input FILE")
    printer = _Printer(load.machine_or_network(file), wants_json())
    name = getattr(stream, "name", "stdin")
    try:
        printer.answer(texts)
        for lines in _arriving_lines(stream, name) if stream else ():
            try:
                printer.answer(lines)
            except nm.NeuromataError:
                with naming(f"{name}, line {printer.count - len(texts) + 1}"):
                    raise
    finally:
        if wants_json() and printer.count:  # the answers before an error are a whole array too
            click.echo("]")
    if wants_json() and not printer.count:
        click.echo("[]")


def _arriving_lines(stream: io.BufferedReader, name: str) -> Iterator[list[str]]:
    """Yield the whole lines that each read brings, so that a pipe is answered without delay."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8-sig")(), True)
    unfinished, at_end = list[str](), False
    while not at_end:
        with naming(name):
            data = stream.read1(_BYTES_AT_ONCE)
            at_end = not data
            *lines, rest = decoder.decode(data, final=at_end).split("\n")
        if lines:
            lines[0], unfinished = "".join([*unfinished, lines[0]]), []
            yield lines
        unfinished.append(rest)
    if last := "".join(unfinished):
        yield [last]


class _Printer:
    """Prints a line for each word, and counts them. It raises at a word that has no answer."""

    def __init__(self, subject: "nm.Machine | nm.Network", as_json: bool) -> None:
        from neuromata.automata.alphabet import OTHER, format_word, printable

        self.count = 0
        self._subject, self._as_json, self._alphabet = subject, as_json, frozenset(subject.inputs)
        self._log_probability = getattr(subject, "log_probability", None)
        self._plain_inputs = all(format_word([symbol]) == symbol for symbol in subject.inputs)
        self._plain_inputs &= OTHER not in self._alphabet  # a blank may then be a letter
        # A function's outputs are known only as they appear.
        self._shown = functools.cache(lambda symbol: printable(format_word([symbol])))
        if label := getattr(subject, "accepting_label", None):
            notice(f"accept stands for the label {label!r}")

    def answer(self, texts: list[str]) -> None:
        """Parse typed words, and print their answers."""
        from neuromata.automata.alphabet import parse_word

        # Known symbols between blanks, as programs write them, need no closer look.
        words: list[_Word] = list(map(tuple, map(str.split, texts)))
        if self._plain_inputs and self._alphabet.issuperset(chain.from_iterable(words)):
            self._print(words)
            return
        words = []
        try:
            words.extend(parse_word(text, self._alphabet) for text in texts)
        finally:
            self._print(words)

    def _print(self, words: list[_Word]) -> None:
        lines: list[str] = []
        try:
            found = _answers(self._subject, words)
            lines.extend(map(self._json if self._as_json else self._text, words, found))
        finally:
            if lines and self._as_json:
                sys.stdout.write((",\n" if self.count else "[") + ",\n".join(lines))
            elif lines:
                sys.stdout.write("\n".join(lines) + "\n")
            sys.stdout.flush()
            self.count += len(lines)

    def _text(self, word: _Word, answer: bool | _Word) -> str:
        if isinstance(answer, tuple):
            return " ".join(map(self._shown, answer)) or "ε"
        if answer and self._log_probability:
            return f"accept (log-probability {self._log_probability(word):.4g})"
        return "accept" if answer else "reject"

    def _json(self, word: _Word, answer: bool | _Word) -> str:
        if isinstance(answer, tuple):
            return json.dumps({"word": word, "accepted": True, "output": answer})
        data: dict[str, Any] = {"word": word, "accepted": answer}
        if self._log_probability:
            data["log_probability"] = self._log_probability(word) if answer else None
        return json.dumps(data)


def _answers(subject: Any, words: list[_Word]) -> Iterable[bool | _Word]:
    alone = subject.accepts if subject.is_acceptor else subject.run
    if isinstance(subject, nm.Machine):
        return map(alone, words)
    from neuromata.neural.answering import answers

    return answers(subject, words)


COMMANDS = (run,)
