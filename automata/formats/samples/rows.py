"""From a sample's text, its JSON records or a data frame to rows of cells."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from neuromata.automata.alphabet import quote_symbol
from neuromata.automata.errors import NeuromataError
from neuromata.automata.formats.cells import (
    SAMPLED_LINES,
    Row,
    find_delimiter,
    first_lines,
    named_lines,
    nearly_all,
    split_rows,
)
from neuromata.automata.formats.samples.columns import HEADER_ROWS, find_header
from neuromata.automata.formats.samples.options import SampleOptions, character
from neuromata.automata.sample import LABELS

_ARROWS = ("→", "->", "=>", ": ")
_DELIMITERS = ("\t", "→", "->", "=>", ";", ",", "|", ": ")
_COMMENT = re.compile(r"^# .*", re.MULTILINE)
_LEAST_LABELLED_WORDS = 10  # fewer might all end in 0 or 1 by accident


def rows_of_text(text: str, options: SampleOptions) -> Iterator[Row]:
    delimiter = character(options.delimiter) if options.delimiter else _delimiter(text, options)
    if delimiter in _ARROWS:
        return (Row(n, [p.strip() for p in s.partition(delimiter)[::2]]) for n, s in _lines(text))
    if delimiter == "none":
        return (Row(n, [line]) for n, line in _lines(text))
    return iter(_undelimited(text, options)) if delimiter is None else split_rows(text, delimiter)


def without_comments(text: str, options: SampleOptions) -> str:
    """Blank the lines that begin with `# `, but for those below a header that fill its columns."""
    bare = _COMMENT.sub("", text) if "# " in text else text
    if len(bare) == len(text) or not (header := header_of(bare, options)):
        return bare
    delimiter, line = header
    start = text.index(line)

    def kept(comment: re.Match[str]) -> str:
        fills = re.sub('"[^"]*"', "", comment[0]).count(delimiter) >= line.count(delimiter)
        return comment[0] if fills and comment.start() > start else ""

    return _COMMENT.sub(kept, text)


def header_of(text: str, options: SampleOptions) -> tuple[str, str] | None:
    """Return the delimiter that shows a header of several columns, and that line of the text."""
    top = first_lines(text)[:HEADER_ROWS]
    for delimiter in "\t;,|":
        rows = list(split_rows("\n".join(top).replace('"', ""), delimiter))
        if (found := find_header(rows, options)) is not None and len(rows[found].cells) > 1:
            return delimiter, top[rows[found].line - 1]
    return None


def _delimiter(text: str, options: SampleOptions) -> str | None:
    """Return the delimiter, "none" for one column under a title, or None if the text shows none."""
    if header := header_of(text, options):
        return header[0]
    top = next(_lines(text), (0, ""))[1]
    titled = re.fullmatch(r'"?\w+"?', top) and find_header([Row(1, [top])], options) is not None
    delimiter = "none" if titled else find_delimiter(text, _DELIMITERS)
    # In one column, quotes around a whole line are those of CSV if they hide its punctuation.
    quoted = (titled and top[0] == '"') or re.search(r'(?m)^"[^"\n,;]+[,;][^"\n]*"$', text)
    return "\t" if quoted and delimiter in (None, "none") else delimiter


def _lines(text: str) -> Iterator[tuple[int, str]]:
    lines = enumerate((found[0].strip() for found in re.finditer(r".*\n?", text)), 1)
    return ((n, line) for n, line in lines if line and not line.startswith("```"))


def _undelimited(text: str, options: SampleOptions) -> list[Row]:
    """Return each line as a word, and split off a label if nearly all lines begin or end in one."""
    lines = [(n, re.sub(r"(?<=\S)\s+/\s+", "/", line)) for n, line in _lines(text)]
    if options.columns or (lines and {"session", "event"} <= set(lines[0][1].lower().split())):
        return list(split_rows(text, " "))
    if options.format in ("words", "traces"):
        return [Row(n, [line]) for n, line in lines]
    unsigned = [n for n, line in lines if line[0] not in "+-"]
    if nearly_all(len(lines) - len(unsigned), len(lines)):
        if unsigned and unsigned != [lines[0][0]]:
            raise NeuromataError(
                f"{named_lines(unsigned)}: unlike the others, no + or - comes first"
            )
        return [Row(n, [line[1:].strip(), line[0]]) for n, line in lines]
    ends = [Row(n, list(line.rpartition(" ")[::2])) for n, line in lines]
    beginnings = [Row(n, list(line.partition(" ")[::-2])) for n, line in lines]
    for rows in (ends, beginnings):
        if _are_labelled(rows, options):
            return [Row(n, [cell.strip() for cell in cells]) for n, cells in rows]
    return [Row(n, [line]) for n, line in lines]


def _are_labelled(rows: list[Row], options: SampleOptions) -> bool:
    """Return whether the token that was split off each line is a label, rather than a symbol."""
    marks = [row.cells[1] for row in rows]
    if marks and marks[0].lower() not in LABELS:
        del marks[0]  # it may be a title
    if len(rows) < 2 or not nearly_all(sum(mark.lower() in LABELS for mark in marks), len(marks)):
        return False
    labels = {mark for mark in marks if mark.lower() in LABELS}
    words = [symbols for row in rows if (symbols := set(row.cells[0].split()))]
    apart = sum(labels.isdisjoint(word) for word in words)
    varied = sum(not word <= LABELS.keys() for word in words)
    numerals = any(len(symbol) > 1 and symbol.isdecimal() for word in words for symbol in word)
    if options.format or nearly_all(apart, len(words)) or (numerals and 3 * varied >= len(words)):
        return True
    if len(words) >= _LEAST_LABELLED_WORDS and 2 * varied > len(words):
        options.refuse(
            "the lines have what may be labels or symbols; say --sample-format (format=)"
        )
    return False


def rows_of_json(text: str) -> Iterator[Row]:
    """Return a header and the rows of an array of JSON objects, or of an object on each line."""
    numbered = list(_lines(text)) if text.lstrip()[0] == "{" else [(0, text)]
    records: list[tuple[int, Any]] = []
    for line, source in numbered:
        try:
            value = json.loads(source)
        except (ValueError, RecursionError) as error:
            place = f"line {line}: " if line else ""
            raise NeuromataError(f"{place}bad JSON: {error}") from None
        records += [(line, value)] if line else enumerate(value, 1)
    if strays := [line for line, record in records if not isinstance(record, dict)]:
        raise NeuromataError(f"{named_lines(strays)}: expected a JSON object")
    titles = list({key: None for _, record in islice(records, SAMPLED_LINES) for key in record})
    return _of_records(titles, ((line, map(record.get, titles)) for line, record in records))


def rows_of_frame(frame: Any) -> Iterator[Row]:
    """Return a header and the rows of a pandas data frame, which count as lines from 1."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    values = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    return _of_records(frame.columns, enumerate(values, 1))


def _of_records(titles: Iterable[Any], records: Iterable[tuple[int, Any]]) -> Iterator[Row]:
    yield Row(0, [str(title).strip() for title in titles])
    for line, values in records:
        cells = list(map(_cell, values))
        if any(cells) or len(cells) == 1:
            yield Row(line, cells)


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, Iterable):
        return " ".join(quote_symbol(str(symbol)) for symbol in value)
    # A gap in a column of whole numbers makes floats of them all.
    return "" if value is None else str(value).removesuffix(".0")
