"""The plausible readings of a column of times.

A cell is cut into a date, a clock, a fraction and an offset, and pandas parses each part in
every way that it may be meant. A reading stands if it fits the whole column. Each has names, such
as "day-first", by which the user can choose it. To add a reading, yield it from `_attempts` and
list its name in `_RIVAL_NAMES`.
"""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain, product, repeat
from operator import add, getitem
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from neuromata.automata.alphabet import listed
from neuromata.automata.arrays import Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.formats.cells import SAMPLED_LINES, named_lines
from neuromata.automata.formats.samples.shapes import PARTS, fields_of

Names: TypeAlias = tuple[str, ...]
"""The names that together describe one reading, such as ("day-first", "rollover")."""

_RIVAL_NAMES = (
    ("day-first", "month-first", "year-first", "clock", "decimal-point", "decimal-comma"),
    ("fraction", "milliseconds"),
    ("no-rollover", "rollover"),
    ("one-zone",),
    ("oldest-first", "newest-first"),
)
"""The names of all readings. Those of one row exclude each other."""
_DATE_ORDERS = {"year-first": "{} %m %d", "day-first": "%d %m {}", "month-first": "%m %d {}"}
_DECIMAL_MARKS = {"decimal-point": (".", ","), "decimal-comma": (",", ".")}
_NS_PER_DAY = 86_400 * 10**9
# How a year is written, and after how long the dates then repeat.
_YEARS = {"%Y": 0, "%y": 36_525 * _NS_PER_DAY, "": 366 * _NS_PER_DAY}
_MOST_DELAY = _NS_PER_DAY // 96  # a quarter of an hour, by which a row may have been written late
_LEAP_YEAR = 2000  # for dates without a year, one of which may be 29 February
_UNREAD = np.iinfo(np.int64).min  # NaT, as a number
_ELAPSED = re.compile(r"(\d+ days?,? )?\d+:\d\d:\d\d(\.\d+)?|\d+(\.\d+)? ?[mnu]?s")
_CLOCK = re.compile(r"([01]?\d|2[0-3]):")
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


@dataclass(frozen=True)
class TimeFormat:
    """What the option `time_format` says: a `strptime` pattern or "", and names of readings."""

    pattern: str
    names: list[str]

    @classmethod
    def parse(cls, text: str) -> "TimeFormat":
        known = list(chain(*_RIVAL_NAMES))
        name = re.compile(rf"(?:^|, ?)({'|'.join(known)})(?=,|$)")
        pattern = name.sub("", text).strip(", ")
        if pattern and "%" not in pattern:
            raise NeuromataError(
                f"a time format is a pattern such as %d.%m.%Y, or among {', '.join(known)}"
            )
        return cls(pattern, name.findall(text))

    def allows(self, name: str) -> bool:
        """Return whether the user chose this reading, or else none of its rivals."""
        rivals = next(row for row in _RIVAL_NAMES if name in row)
        return name in self.names or set(rivals).isdisjoint(self.names)


def readings(cells: Any, events: Any, stated: TimeFormat) -> dict[Names, Ints]:
    """Return the times under each reading that fits every cell, as numbers that sort like them.

    `events` is a data frame with the "session" and the "line" of each cell.
    """
    if len(cells) > SAMPLED_LINES:  # to refuse at once what would take long to try in every way
        readings(cells[:SAMPLED_LINES], events[:SAMPLED_LINES], stated)
    fitting: dict[Names, Ints] = {}
    unread = np.ones(len(cells), bool)
    for names, times in _attempts(cells, events, stated):
        if not all(map(stated.allows, names)):
            continue
        unread = min(unread, times == _UNREAD, key=np.sum)
        if _UNREAD not in times and not any(np.array_equal(times, t) for t in fitting.values()):
            fitting[names] = times
    if not fitting:
        raise NeuromataError(
            f"{named_lines(list(events['line'][unread]))}: cannot read the time "
            f"{cells[unread][0][:40]!r}; give --time-format (time_format=), name another column "
            "with --column time=TITLE, or keep the file's order with --column time=none"
        )
    return fitting


def steps_of(times: Ints, events: Any) -> Any:
    """Return how much later each time is than the one before it in its session, or 0."""
    column = pd.Series(times, events.index, "Int64")  # as floats would round the nanoseconds
    return column.groupby(events["session"]).diff().fillna(0).astype(np.int64)


def _attempts(cells: Any, events: Any, stated: TimeFormat) -> Iterator[tuple[Names, Ints]]:
    """Yield each reading that is worth trying, with `_UNREAD` for the cells that it misses."""
    if stated.pattern:
        try:
            yield (), _parsed(cells, [stated.pattern]).view(np.int64)
        except (ValueError, re.error) as error:
            raise NeuromataError(f"bad time format: {error}") from None
        return
    if all(map(_ELAPSED.fullmatch, cells)) and not all(map(_CLOCK.match, cells)):
        yield (), pd.to_timedelta(cells, errors="coerce").as_unit("ns").asi8
        return
    spread = slice(None, None, len(cells) // 100 + 1)
    some = cells[spread]
    filled = list(filter(None, some))
    numeric = [
        n for n in _DECIMAL_MARKS if 2 * sum(_number(c, n) is None for c in filled) < len(filled)
    ]
    for name in numeric:
        ranks = pd.Series([_number(cell, name) for cell in cells]).factorize(sort=True)[0]
        yield (name,), np.where(ranks < 0, _UNREAD, ranks)
    # A leading zero or the width of a date shows that digits may be more than a number.
    if numeric and not any(re.fullmatch(r"0\d.*|\d{6}|\d{8}", cell) for cell in some):
        return
    may_be_clock = all(re.fullmatch(r"\d\d?\.?\d\d(\.?\d\d)?", cell) for cell in some)
    for mark in ("", "T") if may_be_clock else ("",):  # a `T` makes a clock of what follows it
        tried = _moments(mark + some, events[spread], stated)
        if not numeric or any(_UNREAD not in times for _, times in tried):
            yield from _moments(mark + cells, events, stated)


def _number(cell: str, reading: str) -> Decimal | float | None:
    """Return the number exactly. A spreadsheet's `1.7E+12` has lost digits, and is not read."""
    point, group = _DECIMAL_MARKS[reading]
    if not cell.replace(point, "", 1).isdecimal():
        digits = rf"(\d+|[1-9]\d?\d?([{group}' ]\d{{3}})+|(?=[{point}]\d))([{point}]\d*)?"
        if not re.fullmatch(rf"[+-]?{digits}((e[+-]?|E-)\d\d?)?", cell):
            return None
        cell = re.sub(f"[{group}' ]", "", cell)
    return (float if len(cell) <= sys.float_info.dig else Decimal)(cell.replace(point, "."))


def _moments(cells: Any, events: Any, stated: TimeFormat) -> Iterator[tuple[Names, Ints]]:
    """Yield the readings of cells that have a date, a clock or both."""
    # Cells whose digits stand in the same places are cut in the same places.
    known: dict[bytes, int] = {}
    masks = [known.setdefault(cell.encode().translate(_ZEROS), len(known)) for cell in cells]
    cuts: list[Any] = [PARTS.fullmatch(mask.decode()) for mask in known]

    def part(*groups: str) -> Any:
        """Return each cell's number among the distinct texts of a part, and those texts."""
        texts: Iterable[str] = repeat("", len(cells))
        for group in (group for group in groups if any(cut[group] for cut in cuts)):
            spans = [slice(*cut.span(group)) for cut in cuts]
            texts = map(add, texts, map(getitem, cells, map(spans.__getitem__, masks)))
        numbers: dict[str, int] = {}
        return np.array([numbers.setdefault(text, len(numbers)) for text in texts]), list(numbers)

    # A zone's name does not tell its offset: CST is used in both Chicago and China.
    zones = {"UTC" if c["offset"] else c["zone"].strip(" []") for c in cuts if c["clock"]}
    zones = {"UTC" if zone in ("Z", "GMT") else zone for zone in zones}
    if len(zones) > 1 and "one-zone" not in stated.names:
        raise NeuromataError(
            f"the times are in several zones ({listed(sorted(zones))}); write them all with "
            "offsets, or say --time-format one-zone (time_format=)"
        )
    (clock, clocks), (offset, offsets) = part("clock", "half"), part("offset")
    (date, dates), (fraction, fractions) = part("date", "rest"), part("fraction")
    within_day = _clocks(clocks)[clock] - _offsets(offsets)[offset]
    # After a colon, `95` may be 95 milliseconds, and so come before `120`.
    units = {"fraction": 0}
    if any(":" in text for text in fractions):
        units["milliseconds"] = 3
    for unit, width in units.items():
        parts = np.array([int(f[1:].zfill(width).ljust(9, "0")[:9]) for f in fractions], "m8[ns]")
        for order, period, days in _dates(dates):
            times = (days[date] + within_day + parts[fraction]).view(np.int64)
            names = (order, unit) if len(units) > 1 else (order,)
            rolled = _rolled_over(times, events, period)
            if np.array_equal(rolled, times):
                yield names, times
            else:
                yield from (((*names, "no-rollover"), times), ((*names, "rollover"), rolled))


def _parsed(texts: Sequence[str], patterns: Sequence[str]) -> Any:
    """Return the nanoseconds since 1970 by the first pattern that fits each text, or NaT."""
    times, column = np.full(len(texts), "NaT", "m8[ns]"), np.array(texts, object)
    for pattern in patterns:
        left = np.isnat(times)
        found = pd.to_datetime(column[left], format=pattern, errors="coerce", utc=True)
        found = found.where((found.year > 1700) & (found.year < 2262))  # or nanoseconds overflow
        times[left] = found.tz_localize(None).as_unit("ns").to_numpy().view("m8[ns]")
    return times


def _clocks(texts: Sequence[str]) -> Any:
    """Return the time since midnight for each text."""
    # Colons go in for points and between bare digits, or `2575` would pass for 2:57:05.
    plain = [re.sub(r"\.(?=\d)|(?<=\d\d)(?=(\d\d)+\b)", ":", text) or "0:00" for text in texts]
    plain = [text.replace(".", "") for text in plain]
    patterns = ["%H:%M:%S", "%H:%M", "%I:%M:%S%p", "%I:%M%p"]
    return _parsed(plain, patterns) - _parsed(["0:00"], ["%H:%M"])


def _offsets(texts: Sequence[str]) -> Any:
    """Return how far ahead of UTC each offset, such as `+1` or `-05:30`, is."""
    padded = [re.sub(r"^(.)(\d(:?\d\d)?)$", r"\g<1>0\2", text or "+00") for text in texts]
    return -_parsed([f"1970 {text.ljust(5, '0')}" for text in padded], ["%Y %z"])


def _dates(texts: Sequence[str]) -> Iterator[tuple[str, int, Any]]:
    """Yield the name of each order of the fields, the time after which it repeats, and the days."""
    fields = list(map(fields_of, texts))
    if not any(text.strip("T[ ") for text in texts):
        yield "clock", _NS_PER_DAY, np.zeros(len(texts), "m8[ns]")
        return
    for (year, period), (order, layout) in product(_YEARS.items(), _DATE_ORDERS.items()):
        if order != "day-first" and any(re.match(r"\d\d?\.", text) for text in texts):
            continue  # with dots, only the day or a whole year comes first
        numeric = layout.format(year or "%Y")
        named, compact = numeric.replace("%m", "%b"), numeric.replace(" ", "")
        if year == "%Y":
            yield order, period, _parsed(fields, [numeric, named, compact, "%Y %m %d"])
        elif year and order == "year-first":  # no short year comes before a month's name
            yield order, period, _parsed(fields, [numeric, compact])
        elif year:
            yield order, period, _parsed(fields, [numeric, compact, named])
        elif order != "year-first":
            yield order, period, _parsed([f"{f} {_LEAP_YEAR}" for f in fields], [numeric, named])


def _rolled_over(times: Ints, events: Any, period: int) -> Ints:
    """Return the times with each long fall read as a step into the next day, year or century."""
    if not period or _UNREAD in times:
        return times
    steps = steps_of(times, events)
    turns = (steps + period // 4) // period
    for way in (1, -1):
        # Where clocks otherwise run one way, a short step back may be another day too.
        if period == _NS_PER_DAY and (way * steps > 0).sum() >= 2 * (way * steps < 0).sum():
            turns = turns.mask(way * steps < -_MOST_DELAY, -way)
    return times - period * np.asarray(turns.groupby(events["session"]).cumsum(), np.int64)
