"""Telling a sample's file from a machine's, where both may have the same suffix."""

import re

from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import PathLike, naming, read_text
from neuromata.automata.formats.cells import find_delimiter, first_lines
from neuromata.automata.formats.registry import format_of
from neuromata.automata.formats.samples import abbadingo
from neuromata.automata.formats.samples.columns import HEADER_ROWS
from neuromata.automata.formats.samples.options import SampleOptions
from neuromata.automata.formats.samples.rows import header_of
from neuromata.automata.formats.samples.shapes import shape_of
from neuromata.automata.formats.table_marks import role_of
from neuromata.automata.limits import Limits

_QUIET = SampleOptions().quiet


def holds_sample(path: PathLike, limits: Limits) -> bool:
    try:
        format = format_of(path)
    except NeuromataError:
        return True
    if format not in ("att", "csv", "tsv") or str(path).lower().endswith(".att"):
        return False
    with naming(path):
        text = read_text(path, limits)
    if format == "att" and len(first_lines(text)) == 1 and re.search(r"[*|(]", text):
        return False  # a pattern
    if abbadingo.format_of(text, _QUIET):
        return True
    return not (_is_att(text) if format == "att" else _is_table(text))


def _is_att(text: str) -> bool:
    """Arcs begin with two states' numbers, and those have no leading zeros."""
    lines = [line.split() for line in first_lines(text) if not line.startswith("#")]
    numbered = [fields for fields in lines if re.fullmatch(r"0|[1-9]\d*", fields[0])]
    arcs = [fields for fields in numbered if len(fields) > 2 and fields[1].isdecimal()]
    return bool(arcs) and 2 * len(numbered) > len(lines) and max(map(len, numbered)) <= 5


def _is_table(text: str) -> bool:
    """It marks a start or has a table's titles; or, with no header, is too wide for a sample."""
    delimiter = find_delimiter(text, "\t;,|") or ","
    rows = [[cell.strip(' "') for cell in line.split(delimiter)] for line in first_lines(text)]
    if any(re.match(r"\*? ?(->|→|>) ?\*?\w+\*?(/.*)?$", row[0]) for row in rows):
        return True
    if any(map(shape_of, rows[len(rows) // 2])):
        return False  # a log, whatever its titles
    titles = {role_of(cell) for row in rows[:HEADER_ROWS] for cell in row}
    if header_of(text, _QUIET):
        return {"source", "target"} <= titles
    return "source" in titles or any(sum(map(bool, row)) > 2 or "*" in row[0] for row in rows)
