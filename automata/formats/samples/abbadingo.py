"""The competitions' samples: a line `count alphabet-size`, and then a line for each word.

Abbadingo, StaMinA and FlexFringe write `label length symbol…`, and PAutomaC `length symbol…`.
FlexFringe may put attributes after a colon, on the header's numbers, lengths and symbols. Those of
a symbol are numbers, and the header need not announce them.
"""

import re

from neuromata.automata.errors import NeuromataError
from neuromata.automata.formats.cells import Row, first_lines, is_decoration, named_lines
from neuromata.automata.formats.samples.answers import read_labels, words_or_traces
from neuromata.automata.formats.samples.options import SampleOptions
from neuromata.automata.sample import LABELS, Sample

_FIELDS_BEFORE_WORD = {"abbadingo": 2, "pautomac": 1}
_HEADER = re.compile(r"\d+(:\S*)? \d+(:\S*)?")
_LEAST_FITTING_ROWS = 5  # fewer might all begin with their own length by accident


def format_of(text: str, options: SampleOptions) -> str | None:
    """Return "abbadingo" or "pautomac" if most rows state their length as that format does."""
    header, body = _header_and_body(first_lines(text))
    if all(len(row.cells) <= 2 for row in body):
        return None
    fitting = {name: sum(_fits(row, name) for row in body) for name in _FIELDS_BEFORE_WORD}
    labelled = all(row.cells[0].lower() in LABELS for row in body)
    # The first symbol of a PAutomaC word may happen to be the length of the rest.
    best = max(fitting, key=lambda name: (fitting[name], labelled == (name == "abbadingo")))
    if header and 2 * fitting[best] > len(body):
        return best
    counted = header and header.cells[0].partition(":")[0] == str(len(body))
    if counted or fitting[best] == len(body) >= _LEAST_FITTING_ROWS:
        flaw = "most lengths are wrong" if header else "it has no header"
        options.refuse(f"this looks like {best}, but {flaw}; say --sample-format (format=)")
    return None


def read(text: str, format: str, options: SampleOptions) -> Sample:
    header, body = _header_and_body(text.split("\n"))
    if not body:
        raise NeuromataError("the sample has no examples")
    if wrong := [row.line for row in body if not _fits(row, format)]:
        raise NeuromataError(f"{named_lines(wrong)}: the length given is not the number of symbols")
    if header and (count := header.cells[0].partition(":")[0]) != str(len(body)):
        options.warn(f"the header announces {count} words but there are {len(body)}")
    words = [tuple(row.cells[_FIELDS_BEFORE_WORD[format] :]) for row in body]
    symbols = set().union(*words)
    announced = header and ":" in header.cells[1]
    # A lone `tcp:80` among other symbols is rather a name.
    number = r"-?[\d.]+" if all(":" in symbol for symbol in symbols) else r"-?\d+\.\d+"
    attributes = "(?<=.):[^/]*" if announced else f"(?<=.):{number}(,{number})*(?=/|$)"
    bare = {symbol: re.sub(attributes, "", symbol) for symbol in symbols}
    if bare.keys() != set(bare.values()):
        options.warn("the symbols' attributes, after their colons, are left out")
        words = [tuple(bare[symbol] for symbol in word) for word in words]
    lines, marks = [row.line for row in body], [row.cells[0] for row in body]
    if format == "pautomac" or options.leaves_out("label") or set(marks) == {"-1"}:
        return words_or_traces(words, lines, options)
    if len(set(marks)) == 1 and (traces := words_or_traces(words, lines, options)).outputs:
        return traces
    if unknown := [row.line for row in body if row.cells[0] == "-1"]:
        raise NeuromataError(
            f"{named_lines(unknown)}: the label -1 means unknown; remove or label these words"
        )
    return Sample(words, labels=read_labels(marks, lines, options), lines=lines)


def _header_and_body(lines: list[str]) -> tuple[Row | None, list[Row]]:
    rows = [Row(n, line.split()) for n, line in enumerate(lines, 1)]
    rows = [row for row in rows if not is_decoration(row.cells)]
    first = next((n for n, row in enumerate(rows) if re.match(r"\d+(:|$)", row.cells[0])), 0)
    if rows and _HEADER.fullmatch(" ".join(rows[first].cells)):
        return rows[first], rows[first + 1 :]
    return None, rows


def _fits(row: Row, format: str) -> bool:
    """Return whether the row's length field matches its number of symbols."""
    before = _FIELDS_BEFORE_WORD[format]
    length = len(row.cells) - before
    return length >= 0 and row.cells[before - 1].partition(":")[0] == str(length)
