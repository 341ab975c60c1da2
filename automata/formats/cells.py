"""Delimited text as spreadsheets save it, for transition tables and samples alike."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from neuromata.automata.errors import NeuromataError

SPREADSHEET_DAMAGE = re.compile(r"\d([.,]\d+)?[Ee]\+\d+|#(NAME\?|REF!|VALUE!|DIV/0!|NUM!|N/A)")
"""What a spreadsheet leaves of a long number, or of text that it ran as a formula."""
SAMPLED_LINES = 1000
"""A file's layout is guessed from this many lines, which are enough to outvote any titles."""

_FORMULA = r"[=+\-@]"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CONVERTED = (
    r"(?i:0\d+|\d{12,}|\d*\.\d+|\d+\.|\d+(,\d+)+|[\d.]+e[-+]?\d+|\(\d+\)|[$€£]\d+|\d+ ?[%€]"
    rf"|\d+([-/:.]\d+)+|\d\d?(:\d\d)? ?[ap]m|\d\d? [ap]|{_MONTH}[- ]?\d+|\d+[- ]?{_MONTH}"
    r"|true|false)\Z"
)
"""Text that a spreadsheet takes for a number, a date or a truth value, and saves otherwise."""
_GUARDED = f"'*(?:{_FORMULA}|{_CONVERTED})"
_RULE = re.compile(r"|:?[-=+_]{3,}:?")


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Columns:
    """The cells of each column in use, the line of each row, and whether there was a header."""

    cells: dict[str, list[str]]
    lines: list[int]
    titled: bool

    def keeping(self, rows: Sequence[int]) -> "Columns":
        cells = {name: [column[row] for row in rows] for name, column in self.cells.items()}
        return Columns(cells, [self.lines[row] for row in rows], self.titled)


def nearly_all(count: int, total: int) -> bool:
    """Return whether `count` falls short of `total` by at most a tenth, or by one among four."""
    exceptions = max(total // 10, 1) if total >= 4 else 0
    return count > 0 and total - count <= exceptions


def first_lines(text: str) -> list[str]:
    """Return the first `SAMPLED_LINES` lines that are not blank."""
    lines = (found[0] for found in re.finditer(".+", text) if not found[0].isspace())
    return list(islice(lines, SAMPLED_LINES))


def find_delimiter(text: str, candidates: Sequence[str]) -> str | None:
    """Return the candidate that most lines have outside quotes, if at least half of them do."""
    lines = re.sub(r'"[^"]*"', "x", "\n".join(first_lines(text))).split("\n")
    counts = {candidate: sum(candidate in line for line in lines) for candidate in candidates}
    best = max(counts, key=counts.__getitem__)
    return best if 2 * counts[best] >= len(lines) else None


def split_rows(text: str, delimiter: str) -> Iterator[Row]:
    """Yield the rows that hold data, without blanks around cells or `write_rows`' apostrophes."""
    guarded = "'" in text
    for line, raw in _records(text, delimiter):
        cells = list(map(str.strip, raw))
        if guarded:
            cells = [re.sub(f"^'(?={_GUARDED})", "", c) if c[:1] == "'" else c for c in cells]
        if not is_decoration(cells):
            yield Row(line, cells)


def _records(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the line and the cells of each CSV record.

    Python's csv module takes no delimiter of several letters and no blanks after a closing quote,
    and it refuses long words unless a setting of the whole process is changed.
    """
    end = rf"{re.escape(delimiter)}|\n|\Z"
    blanks = "" if delimiter == " " else " *+"
    cell = re.compile(rf' *+(?:"((?:[^"]++|"")*+)"{blanks}|(?!")(.*?))({end})')
    position = line = 0
    while position < len(text):
        line += 1
        stop = text.find("\n", position) + 1 or len(text)
        if '"' not in (plain := text[position:stop]):
            yield line, plain.split() if delimiter == " " else plain.split(delimiter)
            position = stop
            continue
        cells, start, ending = [], position, delimiter
        while ending == delimiter:
            if not (found := cell.match(text, position)):
                raise NeuromataError(
                    f"line {line}: bad quoting: a cell must end where its quotes do"
                )
            quoted, bare, ending = found.groups()
            cells.append(bare if quoted is None else quoted.replace('""', '"'))
            position = found.end()
        yield line, cells
        line += text.count("\n", start, position - 1)


def is_decoration(cells: list[str]) -> bool:
    """Return whether a row is empty, a ruled line, Excel's `sep=` line or a code fence."""
    if cells and cells[0][:1].isalnum():
        return cells[0].startswith(("sep=", "Sep=", "SEP="))
    return all(map(_RULE.fullmatch, cells)) or cells[0].startswith("```")


def squared(rows: Iterable[Row]) -> list[Row]:
    """Return the rows padded to one width, without the columns that are empty."""
    rows = list(rows)
    used = sorted({column for row in rows for column, cell in enumerate(row.cells) if cell})
    if len(used) * len(rows) > 100 * sum(len(row.cells) for row in rows):
        widest = max(rows, key=lambda row: len(row.cells))
        raise NeuromataError(f"line {widest.line} has far more cells than the others")
    return [Row(line, [cells[c] if c < len(cells) else "" for c in used]) for line, cells in rows]


def named_lines(lines: Sequence[int]) -> str:
    """Return `line 3`, or `lines 3, 5, 8 and 2 more`, for a message."""
    more = f" and {len(lines) - 3:,} more" if len(lines) > 3 else ""
    return f"{'lines' if len(lines) > 1 else 'line'} {', '.join(map(str, lines[:3]))}{more}"


def is_converted(cell: str) -> bool:
    """Return whether a spreadsheet would change this text, as it turns `001` into 1.

    >>> [is_converted(cell) for cell in ("001", "100", "1e5", "0 0 1")]
    [True, False, True, False]
    """
    return re.match(_CONVERTED, cell) is not None


def write_rows(rows: Iterable[Iterable[str]], delimiter: str, converting: bool = False) -> str:
    """Return the rows as text, with an apostrophe before what a spreadsheet would run as a formula.

    With `converting`, the cells that it would turn into numbers or dates get one too.
    """
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    guard = re.compile(f"^(?={_GUARDED})" if converting else f"^(?='*{_FORMULA}|'+{_CONVERTED})")
    writer.writerows([guard.sub("'", cell) for cell in row] for row in rows)
    return text.getvalue()
