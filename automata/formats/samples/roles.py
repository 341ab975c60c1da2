"""Which columns of a log may be the session, the event and the time.

The candidates come from the titles and from the `head`, which has the first cells under each
title. The clearest titles win, as `case_id` does over `user_id`. Titles that are equally clear are
all kept, and `log` refuses the file if they give different samples.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise, repeat
from operator import itemgetter
from typing import TypeAlias

from neuromata.automata.alphabet import listed
from neuromata.automata.errors import NeuromataError
from neuromata.automata.formats.samples.options import SampleOptions
from neuromata.automata.formats.samples.shapes import shape_of, without_filler
from neuromata.automata.formats.samples.titles import best_titles, matching, title_means, words_of

Head: TypeAlias = Mapping[str, list[str]]
ColumnTitles: TypeAlias = tuple[str, ...]
"""The titles of the columns that together fill a role. With none, a time is the file's order."""

_FLEXFRINGE = {"session": "id", "event": "symb", "label": "type"}
_NUMBER = re.compile(r"[+-]?[\d.][\d.,' ]*([eE][+-]?\d+)?")
_SINCE_1970 = re.compile(r"1[2-9]\d{8}(\d{3}){0,3}([.,]\d+)?")
# A spreadsheet's count of days or an amount; a date or a version.
_PERHAPS_TIME = re.compile(r"4\d{4}[.,]\d+|\d\.\d\d?\.\d\d")
_SHORT_CLOCK = re.compile(r"0?0:[\d:.]+")
_BARE_DATE = re.compile(r"(19|20)\d\d[01]\d[0-3]\d")
_BARE_CLOCK = re.compile(r"\d{4}|\d{6}|\d\d?(\.\d\d){1,2}")
_LEAST_FALLING_STEPS = 3  # over fewer, a cost or a size might only fall by accident
_BEGINS = {"start", "started", "begin"}
_ENDS = {"complete", "completed", "end", "ended", "finish", "finished", "stop"}


@dataclass(frozen=True)
class Roles:
    """The candidates for each role of a log."""

    candidates: dict[str, list[ColumnTitles]]
    unused_times: Sequence[str] = ()
    """The columns that hold times, but are outranked by a plain `timestamp`."""
    has_empty_words: bool = False
    """Whether a row without an event is how the format writes a session that has none."""


def find_roles(head: Head, named: Mapping[str, ColumnTitles], options: SampleOptions) -> Roles:
    """Return the candidates for each role, of which those that the user `named` are settled."""
    found = {role: [titles] for role, titles in named.items()}
    # FlexFringe's titles may go on after a colon, and those of one kind count together.
    if flexfringe := any(re.match("symb(:|$)", title) for title in head):
        for role in _FLEXFRINGE.keys() - options.columns.keys():
            if titles := tuple(t for t in head if t.partition(":")[0] == _FLEXFRINGE[role]):
                found[role] = [titles]
        head = {t: cells for t, cells in head.items() if not re.match("(t?attr|eval)[/:]", t)}
    taken = {t for (titles,) in found.values() for t in titles}
    kinds = {
        t: _kind_of_time(t, head[t]) for t in head if t not in taken - {*named.get("time", ())}
    }
    free = {t: head[t] for t in kinds if kinds[t] in (None, "doubtful") and t not in taken}

    def fill(role: str, titles: Iterable[str]) -> None:
        """Give these columns to a role, unless it has some or is left out."""
        if not found.get(role) and not options.leaves_out(role):
            found[role] = [(title,) for title in titles]
            for (title,) in found[role]:
                del free[title], kinds[title]

    titled = [title for title in free if title_means(title, "event", "perhaps event")]
    fill("session", _sessions({t: cells for t, cells in free.items() if t not in titled}))
    if not found.get("session") and not options.leaves_out("session"):
        raise which_column("session", head, "--column session=TITLE (columns=), or =none for one")
    phases = [title for title in free if _are_phases(free[title]) and [title] != titled]
    fill("lifecycle", (best_titles("lifecycle", free) or phases)[:1])
    events = best_titles("event", free) or best_titles("perhaps event", free)
    # An `event_id` that never repeats may just number the rows.
    if not all(matching("event ?id", [t]) and len({*head[t]}) == len(head[t]) for t in events):
        fill("event", events)
    for role in ("label", "output"):
        # Beside events, a result or a class is just one more detail, unless the user names it.
        if matching("input", chain(*found.get("event", ()))):
            fill(role, best_titles(role, free)[:1])
        elif role not in options.columns and matching(role, free):
            options.warn(f"the {role}s are passed over; --column {role}={role} reads them")
    fill("event", [t for t in free if any(free[t]) and not (kinds[t] or t.isdecimal())])
    if not found.get("event"):
        raise which_column("event", head, "--column event=TITLE (columns=)")
    sessions = head[found["session"][0][0]] if found.get("session") else None
    kinds |= {title: "doubtful" for title in free if _runs_backwards(title, head, sessions)}
    times, unused = _times(kinds)
    if "time" in named:  # a clock brings its date, and a date its clock
        times = [time for time in times if {*named["time"]} < {*time}][:1] or found["time"]
    found["time"] = [] if options.leaves_out("time") else times
    unused = [] if "time" in options.columns else unused
    return Roles({role: each for role, each in found.items() if each}, unused, flexfringe)


def which_column(role: str, titles: Iterable[str], advice: str) -> NeuromataError:
    return NeuromataError(f"which of {listed(titles, 20)} is the {role}? Say {advice}")


def _are_phases(cells: list[str]) -> bool:
    """Return whether a column mostly says that something begins or ends."""
    values = {cell.lower() for cell in cells if cell}
    others = values - _BEGINS - _ENDS
    return bool(values & _BEGINS and values & _ENDS) and 2 * len(others) < len(values)


def _sessions(head: Head) -> list[str]:
    """Return the titles that may be the session's: a case's, or else those of all identifiers."""
    if cases := best_titles("case", head):
        return cases
    titled = [title for title in head if title_means(title, "group", "identifier")]
    if titled and titled == best_titles("user", titled):
        # A user may work on many orders or tickets, under a title that says nothing to us.
        users = len(set(head[titled[0]]))
        return [t for t in head if t in titled or 2 * len(set(head[t]) - {""}) > max(users, 2)]
    return titled


def _runs_backwards(title: str, head: Head, sessions: list[str] | None) -> bool:
    """Return whether a column's numbers only fall in each session, as newest-first times do."""
    cells = [cell.replace(",", ".") for cell in head[title]]
    if title_means(title, "duration") or not all(re.fullmatch(r"-?\d+(\.\d+)?", c) for c in cells):
        return False
    rows = sorted(zip(sessions or repeat(""), map(float, cells), strict=False), key=itemgetter(0))
    steps = [b - a for (one, a), (other, b) in pairwise(rows) if one == other and a != b]
    return len(steps) >= _LEAST_FALLING_STEPS and max(steps) < 0


def _times(kinds: Mapping[str, str | None]) -> tuple[list[ColumnTitles], list[str]]:
    """Return the candidates for the time, and the other columns that hold times."""
    short = "clock" if "date" in kinds.values() else "doubtful"
    kinds = {title: short if kind == "short clock" else kind for title, kind in kinds.items()}

    def of(*wanted: str) -> list[str]:
        return [title for title in kinds if kinds[title] in wanted]

    times: list[ColumnTitles] = []
    for clock in of("clock"):
        # A clock belongs to the dates whose titles are most like its own, or to a date's fields.
        unlike = {d: len({*words_of(d).split()} ^ {*words_of(clock).split()}) for d in of("date")}
        dates = [(date, clock) for date in unlike if unlike[date] == min(unlike.values())]
        times += dates or [(*matching("year|month|date|(week ?)?day", kinds), clock)]
    times += [(t,) for t in of("moment", "date", "other") if t not in chain(*times)]
    # A column that is called just the timestamp is that of the event, whatever else has a date.
    own = best_titles("timestamp", [t[-1] for t in times if len(t) > 1 or kinds[t[0]] == "moment"])
    unused = [time[-1] for time in times if own and time[-1] not in own]
    sure = [time for time in times if time[-1] not in unused] + [(t,) for t in of("counter")]
    if sure and all(
        title_means(time[-1], "other date") and time[-1] in of("date") for time in sure
    ):
        sure.append(())  # a due date need not be the event's, so the file's order must agree
    if of("doubtful") and not of("moment", "clock", "counter", "other"):
        # Without a finer time they may matter. They must agree with the dates, or with the file.
        return [(title,) for title in of("doubtful")] + (sure or [()]), unused
    return sure, unused


def _kind_of_time(title: str, cells: list[str]) -> str | None:
    """Return what kind of time a column holds, or None.

    - "date", "clock", or "moment" for both;
    - "short clock", such as 00:05:00, which without a date beside it may be a duration;
    - "counter", a number that is titled as a step or a position;
    - "other", anything else that is titled as a time;
    - "doubtful", which may be a time or not, so that the order must not depend on it.
    """
    filled = [cell for cell in cells if cell]

    def mostly(fits: Callable[[str], object]) -> bool:
        return 2 * sum(bool(fits(cell)) for cell in filled) > len(filled)

    if title.startswith("case:") or title_means(title, "case"):
        return None
    if mostly(_PERHAPS_TIME.fullmatch) and not title_means(title, "time", "duration"):
        return "doubtful"
    shapes = {cell: shape_of(without_filler(cell)) for cell in filled}
    if mostly(lambda cell: shapes[cell] in ("date", "moment")):
        return "moment" if "moment" in shapes.values() else "date"
    if title_means(title, "counter"):
        return "counter" if mostly(_NUMBER.fullmatch) else None
    has_digits = mostly(lambda cell: any(map(str.isdecimal, cell)))
    if title_means(title, "group", "identifier") or not (
        has_digits or title_means(title, "timestamp")
    ):
        return None
    if mostly(_SINCE_1970.fullmatch):
        return "moment"
    if title_means(title, "duration"):
        # A `response time` of 10:15 may still be when the response came.
        return "doubtful" if mostly(shapes.get) and title_means(title, "perhaps time") else None
    if mostly(shapes.get):
        is_short = mostly(_SHORT_CLOCK.fullmatch) and not title_means(title, "time")
        return "short clock" if is_short else "clock"
    if matching("(.* )?date", [title]):  # unless it is only the day of the month
        return "date" if mostly(lambda cell: len(cell) > 2) else "doubtful"
    if mostly(_BARE_DATE.fullmatch):
        return "date"
    if title_means(title, "time"):
        return "clock" if mostly(_BARE_CLOCK.fullmatch) else "other"
    return "doubtful" if title_means(title, "perhaps time") and mostly(_NUMBER.fullmatch) else None
