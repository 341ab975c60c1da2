"""Event logs: a row for each event, gathered into a word for each session."""

import logging
import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime

from neuromata.automata.errors import NeuromataError
from neuromata.automata.formats.cells import named_lines
from neuromata.automata.formats.samples.answers import read_answers, read_labels
from neuromata.automata.formats.samples.columns import Columns
from neuromata.automata.formats.samples.options import SampleOptions
from neuromata.automata.sample import Sample

_CLOCK = r"(\d\d?)[:.](\d\d)(?:[:.](\d\d)(?:[.,](\d+))?)? ?([AP]M)?"
_DATE = re.compile(rf"(\d+)[-/.](\d\d?)[-/.](\d+)(?:[ T:,]+{_CLOCK})?", re.IGNORECASE)
_EPOCH = datetime(1970, 1, 1)  # times without a zone are taken as UTC, wherever we run
_OVERRULE = "give --time-format (time_format=), or keep the file's order with --column time=none"


def read(table: Columns, options: SampleOptions) -> Sample:
    needed = [table.cells[role] for role in ("session", "event") if role in table.cells]
    if not all(map(all, needed)):
        whole = list(map(all, zip(*needed, strict=True)))
        gaps = [line for line, kept in zip(table.lines, whole, strict=True) if not kept]
        if not any(whole):
            raise NeuromataError("no row has both a session and an event")
        options.doubt(f"{named_lines(gaps)}: left out, for lack of a session or an event")
        table = table.keeping([row for row, kept in enumerate(whole) if kept])
    sessions = defaultdict(list)
    for row, name in enumerate(table.cells.get("session") or ["1"] * len(table.lines)):
        sessions[name].append(row)
    if len(sessions) == len(table.lines) > 1 and not (options.format or options.columns):
        if answers := [role for role in ("label", "output") if role in table.cells]:
            # Nothing is gathered, so each input is a whole word.
            cells = {"word": table.cells["event"], answers[0]: table.cells[answers[0]]}
            return read_answers(Columns(cells, table.lines, True), options)
        options.doubt("each session has one event; name the session with --column session=TITLE")
    groups = list(sessions.values())
    if "time" in table.cells:
        groups = _in_order(groups, table, options)

    def gathered(role: str) -> list[list[str]]:
        column = table.cells[role]
        shared = {cell: cell for cell in column}  # one string for each symbol, not for each event
        return [[shared[column[row]] for row in rows if column[row]] for rows in groups]

    return Sample(
        gathered("event"),
        outputs=gathered("output") if "output" in table.cells else None,
        labels=_labels(groups, table, options) if "label" in table.cells else None,
        lines=[table.lines[min(rows)] for rows in groups],
        names=sessions,
    )


def _labels(groups: list[list[int]], table: Columns, options: SampleOptions) -> list[bool]:
    labels = read_labels(table.cells["label"], table.lines, options)
    if odd := [
        table.lines[row] for rows in groups for row in rows if labels[row] != labels[rows[0]]
    ]:
        raise NeuromataError(
            f"{named_lines(odd)}: the label changes within a session; say --column label=none, "
            "or --sample-format labelled if each row is a word"
        )
    return [labels[rows[0]] for rows in groups]


def _in_order(groups: list[list[int]], table: Columns, options: SampleOptions) -> list[list[int]]:
    """Each session's rows by time. Rows of the same time keep the file's order."""
    cells = table.cells["time"]
    if "date" in table.cells:
        cells = [f"{day} {time}" for day, time in zip(table.cells["date"], cells, strict=True)]
    readings = _readings(cells, table.lines, options)
    orders = [[sorted(rows, key=times.__getitem__) for rows in groups] for times in readings]
    if any(order != orders[0] for order in orders):
        raise NeuromataError(f"in {cells[0]!r}, the day or the month may come first; {_OVERRULE}")
    if orders and orders[0] != groups:
        logging.getLogger("neuromata").info("the events of each session are sorted by their times")
    return orders[0] if orders else groups


def _readings(cells: list[str], lines: Sequence[int], options: SampleOptions) -> list[list[float]]:
    """The times under each way of writing them that fits the whole column."""
    parsers: list[Callable[[str], float]] = [_number, _iso, _day_first, _month_first]
    if (pattern := options.time_format) is not None:
        parsers = [lambda cell: _seconds(datetime.strptime(cell, pattern))]
    spread = cells[:: len(cells) // 100 + 1]  # trying every parser on every cell would be slow
    fits = [sum(time is not None for time in _parsed(parser, spread)) for parser in parsers]
    if 2 * max(fits) < len(spread) and pattern is None:
        options.doubt(
            f"times such as {cells[0][:40]!r} are not understood, so not used; {_OVERRULE}"
        )
        return []
    best = [parser for parser, fit in zip(parsers, fits, strict=True) if fit == max(fits)]
    # The last two are rivals. A cell that one of the first two reads is not in doubt.
    readings = [_parsed(parser, cells) for parser in (best if best[0] is _day_first else best[:1])]
    if whole := [[t for t in times if t is not None] for times in readings if None not in times]:
        return whole
    odd = [row for row, time in enumerate(readings[0]) if time is None]
    raise NeuromataError(
        f"{named_lines([lines[row] for row in odd])}: cannot read the time "
        f"{cells[odd[0]][:40]!r}; {_OVERRULE}"
    )


def _parsed(parser: Callable[[str], float], cells: list[str]) -> list[float | None]:
    times: list[float | None] = []
    for cell in cells:
        try:
            times.append(parser(cell))
        except (ValueError, OverflowError, re.error):
            times.append(None)
    return times


def _number(cell: str) -> float:
    # Nanoseconds since 1970 have more digits than a float.
    number = int(cell) if cell.isdecimal() else float(cell.replace(",", "."))
    if not math.isfinite(number):
        raise ValueError(cell)
    return number


def _seconds(time: datetime) -> float:
    return time.timestamp() if time.tzinfo else (time - _EPOCH).total_seconds()


def _iso(cell: str) -> float:
    if ":" in cell[:3]:
        return _day_first(f"1.1.1970 {cell}")
    return _seconds(datetime.fromisoformat(cell.replace("/", "-").removesuffix(" UTC")))


def _day_first(cell: str, swapped: bool = False) -> float:
    if not (found := _DATE.fullmatch(cell)):
        raise ValueError(cell)
    day, month, year, hour, minute, second = (int(part or 0) for part in found.groups()[:6])
    if len(found[1]) == 4:
        day, year = year, day
    elif swapped and "." not in cell[:3]:  # nobody writes the month first with dots
        day, month = month, day
    if found[8]:
        hour = hour % 12 + 12 * (found[8].upper() == "PM")
    year += 2000 * (year < 100)
    return _seconds(datetime(year, month, day, hour, minute, second)) + float(f"0.{found[7] or 0}")


def _month_first(cell: str) -> float:
    return _day_first(cell, swapped=True)
