"""The order of a log's events, if all the plausible readings of its times agree on it.

Three things may be in doubt: which column is the time, how its cells are meant, and whether events
of one time are listed oldest or newest first. Each alternative gives an order. If the orders spell
the same words, the first is taken. If not, the log is refused with the option for each.

Throughout, `events` is a data frame with a row for each event, in the file's order. It has the
"line", and numbers for the "session" and the "symbol". A *reading* is a way to parse the times,
such as day-first, and `stated` is the user's `--time-format`.
"""

import shlex
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from neuromata.automata.arrays import Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.formats.cells import named_lines, nearly_all
from neuromata.automata.formats.samples.times import Names, TimeFormat, readings, steps_of

FILE_ORDER = "none"
"""The title that stands for the file's own order, as in `--column time=none`."""

_LEAST_ORDERED_STEPS = 5  # fewer might all go one way by accident


def sort_events(events: Any, columns: dict[str, Any], stated: TimeFormat) -> tuple[Ints, str]:
    """Return the rows of `events` by session and time, and a phrase that says by which times.

    `columns` has the cells of each candidate for the time. One candidate breaks another's ties.
    """
    as_written = np.argsort(np.asarray(events["session"]), kind="stable")
    columns = _usable_columns(events, columns, stated)
    if columns.keys() <= {FILE_ORDER}:
        return as_written, "events in the file's order"
    read = {title: _one_reading(title, cells, events, stated) for title, cells in columns.items()}
    orders = {}
    for title, (_, times) in read.items():
        if len(read) > 1:
            for _, others in read.values():
                times = _ranks(times) * len(times) + _ranks(others)
        orders[title] = _orders(times, events, stated)
    firsts = {title: _first(each) for title, each in orders.items()}
    _refuse_rivals(firsts, events, "the time column", "--column time=")
    title = next(iter(orders))
    _refuse_rivals(orders[title], events, f"the direction of ties in {title!r}", "--time-format ")
    direction, order = next(iter(orders[title].items()))
    used = " and ".join(
        repr(title) if names in ((), ("decimal-point",)) else f"{title!r} ({', '.join(names)})"
        for title, (names, _) in read.items()
        if title != FILE_ORDER
    )
    if np.array_equal(order, as_written):
        return order, f"events in the file's order, which agrees with {used}"
    if direction == "newest-first":
        used += ", with ties reversed as the newest come first"
    return order, f"events sorted by {used}"


def _usable_columns(events: Any, columns: dict[str, Any], stated: TimeFormat) -> dict[str, Any]:
    """Return the candidates for the time, preferring those that vary and have no empty cell.

    Refuse the log if one that is dropped for its empty cells contradicts the others.
    """
    if len(columns) > 1 or not all(map(all, columns.values())):
        varying = {t: cells for t, cells in columns.items() if _varies(cells, events)}
        columns = varying or {t: cells for t, cells in columns.items() if all(cells)}
    whole = {title: cells for title, cells in columns.items() if all(cells)}
    for title, cells in columns.items():
        if whole and title not in whole:  # it cannot order the events, but must not contradict
            filled, rivals = cells != "", whole | {title: cells}
            sort_events(events[filled], {t: c[filled] for t, c in rivals.items()}, stated)
    return whole or columns


def _first(rivals: Mapping[Any, Ints]) -> Ints:
    return next(iter(rivals.values()))


def _ranks(times: Ints) -> Ints:
    return np.asarray(np.unique(times, return_inverse=True)[1])


def _signs(times: Ints, events: Any) -> Ints:
    """Return 1 or -1 for each time that differs from the one before it in its session."""
    steps = steps_of(times, events)
    return np.asarray(np.sign(steps[steps != 0]))


def _varies(cells: Any, events: Any) -> bool:
    """Return whether any session has two different times."""
    return len(_signs(pd.factorize(cells[cells != ""])[0], events[cells != ""])) > 0


def _one_reading(title: str, cells: Any, events: Any, stated: TimeFormat) -> tuple[Names, Ints]:
    """Return the names that all the plausible readings share, and the times under the first."""
    if title == FILE_ORDER:
        return (), np.arange(len(events))
    found = readings(cells, events, stated)
    if len(found) > 1:
        found = {names: found[names] for names in _in_file_order(found, events)}
    shared = tuple(name for name in min(found) if all(name in names for names in found))
    if len(found) > 1:
        orders = {
            ",".join(n for n in names if n not in shared): _first(_orders(times, events, stated))
            for names, times in found.items()
        }
        _refuse_rivals(orders, events, f"how {title!r} writes {cells[0]!r}", "--time-format ")
    return shared, _first(found)


def _in_file_order(found: dict[Names, Ints], events: Any) -> list[Names]:
    """Return the readings under which the file is in order, if that is good evidence, or else all.

    A file that is sorted as text is in order under a wrong reading. That reading stretches the
    sessions, so the file's order only counts if it fits the reading with the shortest sessions.
    """

    def length(names: Names) -> float:
        sessions = pd.Series(found[names], events.index, float).groupby(events["session"])
        return float((sessions.max() - sessions.min()).sum())

    steps = {names: _signs(times, events) for names, times in found.items()}
    ordered = [names for names in found if abs(steps[names].sum()) == len(steps[names])]
    shortest = min(found, key=length)
    is_evidence = shortest in ordered and len(steps[shortest]) >= _LEAST_ORDERED_STEPS
    return ordered if is_evidence else list(found)


def _orders(times: Ints, events: Any, stated: TimeFormat) -> dict[str, Ints]:
    """Return an order for each plausible way to break ties: oldest first, or newest first."""
    within, across = _signs(times, events), np.sign(np.diff(_ranks(times)))
    steps = within if len(within) else across
    falls, rises = int(np.sum(steps < 0)), int(np.sum(steps > 0))
    surely_newest = len(within) and nearly_all(falls, len(within)) and across.sum() <= 0
    plausible = {"oldest-first": not surely_newest, "newest-first": falls > 2 * rises}
    rows = np.arange(len(times))
    return {
        name: np.lexsort((rows if name == "oldest-first" else -rows, times, events["session"]))
        for name, likely in plausible.items()
        if name in stated.names or (likely and stated.allows(name))
    }


def _refuse_rivals(orders: dict[str, Ints], events: Any, doubt: str, option: str) -> None:
    """Refuse orders that give different words, and name the option that chooses each."""
    symbols, first = events["symbol"].to_numpy(), _first(orders)
    for order in orders.values():
        if len(odd := np.flatnonzero(symbols[order] != symbols[first])):
            lines = sorted(events["line"].iloc[[first[odd[0]], order[odd[0]]]])
            advice = f"say {choices(option, orders)}"
            raise NeuromataError(f"{named_lines(lines)}: their order depends on {doubt}; {advice}")


def choices(option: str, values: Iterable[str]) -> str:
    """Spell out the options that choose among readings, ready to be pasted into a shell."""
    keyword = "columns=" if option.startswith("--column") else "time_format="
    return f"{' or '.join(option + shlex.quote(value) for value in values)} ({keyword})"
