"""Delimited text as spreadsheets save it, for transition tables and samples alike."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from neuromata.automata.errors import NeuromataError

_FORMULA = r"'*[=+\-@]"


class Row(NamedTuple):
    line: int
    cells: list[str]


def find_delimiter(text: str, candidates: Sequence[str]) -> str | None:
    """The candidate that stands outside quotes on most lines, and on at least half of them."""
    unquoted = re.sub(r'"[^"]*"', "x", text[:100_000])
    lines = [line for line in unquoted.split("\n") if line.strip()]
    counts = {candidate: sum(candidate in line for line in lines) for candidate in candidates}
    best = max(counts, key=counts.__getitem__)
    return best if 2 * counts[best] >= len(lines) else None


def read_rows(text: str, delimiter: str) -> list[Row]:
    """The rows that hold anything, stripped, padded to one width, without empty columns."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        rows = [Row(reader.line_num, [_text(cell) for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise NeuromataError(f"line {reader.line_num}: bad quoting or cell: {error}") from None
    rows = [row for row in rows if any(row.cells) and not _is_decoration(row.cells)]
    used = sorted({column for row in rows for column, cell in enumerate(row.cells) if cell})
    return [Row(line, [cells[c] if c < len(cells) else "" for c in used]) for line, cells in rows]


def _is_decoration(cells: list[str]) -> bool:
    """Excel's `sep=` line, a ruled line or a code fence."""
    ruled = all(re.fullmatch(r"|:?[-=+_]{3,}:?", cell) for cell in cells)
    return ruled or cells[0].lower().startswith(("sep=", "```"))


def _text(cell: str) -> str:
    return re.sub(f"^'(?={_FORMULA})", "", cell.strip())


def write_rows(rows: Iterable[Iterable[str]], delimiter: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a cell as a formula."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerows([re.sub(f"^(?={_FORMULA})", "'", cell) for cell in row] for row in rows)
    return text.getvalue()
