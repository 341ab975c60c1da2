"""Event logs: a row for each event, gathered into a word for each session."""

import logging
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from neuromata.automata.alphabet import listed
from neuromata.automata.errors import FILE_IN_HAND, NeuromataError
from neuromata.automata.formats.cells import Columns, named_lines
from neuromata.automata.formats.samples.answers import read_answers, read_labels
from neuromata.automata.formats.samples.options import ROLES, SampleOptions
from neuromata.automata.formats.samples.order import FILE_ORDER, choices, sort_events
from neuromata.automata.formats.samples.roles import ColumnTitles, Roles, which_column
from neuromata.automata.formats.samples.shapes import without_filler
from neuromata.automata.formats.samples.times import TimeFormat
from neuromata.automata.formats.samples.words import refuse_damage
from neuromata.automata.sample import Sample


def read(table: Columns, roles: Roles, options: SampleOptions) -> Sample:
    """Return a word for each session, and log one line that says how it was made."""
    time_format = TimeFormat.parse(options.time_format or "")
    used = {
        r: _agreed_candidate(r, each, table) for r, each in roles.candidates.items() if r != "time"
    }
    cells = {role: _joined(titles, table, "+") for role, titles in used.items()}
    cells.setdefault("session", np.full(len(table.lines), "1", object))
    for title in (times := roles.candidates.get("time", [])):
        cells["time " + "+".join(title)] = _joined(title, table, " ")
    frame = pd.DataFrame(cells, dtype=object, copy=False)
    frame["line"] = np.array(table.lines)
    log = _whole_rows(frame, roles, options)
    sessions, names = pd.factorize(log["session"])
    firsts = log.iloc[np.unique(sessions, return_index=True)[1]]
    refuse_damage(names, list(firsts["line"]), "session", "say --column session=TITLE")
    settled = options.format or options.columns or roles.has_empty_words
    if len(names) == len(log) > 1 and not settled:
        if answers := [role for role in ("label", "output") if role in log]:
            # Nothing is gathered, so each input is a whole word.
            words = {"word": list(log["event"]), answers[0]: list(log[answers[0]])}
            return read_answers(Columns(words, list(log["line"]), True), options)
        options.refuse("each session has one event; name the session with --column session=TITLE")
    labels = _labels(log, sessions, options) if "label" in log else None
    log = _with_lifecycle(log.assign(session=sessions), options)
    log = log[log["event"] != ""]
    symbols = log.groupby([r for r in ("event", "output") if r in log], sort=False).ngroup()
    events = log[["session", "line"]].assign(symbol=symbols)
    columns = {"+".join(t) or FILE_ORDER: log["time " + "+".join(t)].to_numpy() for t in times}
    order, ordering = sort_events(events, columns, time_format)
    _announce(used, ordering, roles, options)
    bounds = np.searchsorted(events["session"].iloc[order], np.arange(len(names) + 1))

    def gathered(role: str) -> list[list[str]]:
        codes, distinct = pd.factorize(log[role].to_numpy())
        column = distinct[codes[order]].tolist()  # one string for each symbol, not for each event
        return [list(filter(None, column[start:stop])) for start, stop in pairwise(bounds)]

    return Sample(
        gathered("event"),
        outputs=gathered("output") if "output" in log else None,
        labels=labels,
        lines=list(firsts["line"]),
        names=firsts.get("name", names),
    )


def _joined(titles: ColumnTitles, table: Columns, glue: str) -> Any:
    """Return the cells of some columns as one, which is empty where any of them is."""
    columns = [table.cells[title] for title in titles] or [list(map(str, table.lines))]
    if len(columns) > 1:
        rows = zip(*(map(cache(without_filler), column) for column in columns), strict=True)
        columns = [[glue.join(row) if all(row) else "" for row in rows]]
    return np.array(columns[0], object)


def _agreed_candidate(role: str, candidates: list[ColumnTitles], table: Columns) -> ColumnTitles:
    """Return the first candidate for a role, if the others would give the same sample."""
    if len(candidates) > 1:
        columns = {titles: _joined(titles, table, "+") for titles in candidates}
        if role == "session":
            # Only the grouping counts, and a column that never repeats groups nothing.
            columns = {titles: pd.factorize(cells)[0] for titles, cells in columns.items()}
            columns = {t: c for t, c in columns.items() if c[-1] < len(c) - 1} or columns
        candidates = list(columns)
        if any(np.any(cells != columns[candidates[0]]) for cells in columns.values()):
            titles = ["+".join(each) for each in candidates]
            raise which_column(role, titles, choices(f"--column {role}=", titles[:4]))
    return candidates[0]


def _whole_rows(log: Any, roles: Roles, options: SampleOptions) -> Any:
    """Return the rows that have both a session and an event, and warn of the others."""
    has_session, has_event = log["session"] != "", log["event"] != ""
    if not (whole := has_session & has_event).any():
        raise NeuromataError("no row has both a session and an event")
    if roles.has_empty_words:
        whole |= has_session & ~log["session"].duplicated(keep=False)
    if gaps := list(log["line"][~whole]):
        options.warn(f"{named_lines(gaps)}: left out, for lack of a session or an event")
    return log[whole] if gaps else log


def _labels(log: Any, sessions: Any, options: SampleOptions) -> list[bool]:
    """Return each session's label, which all of its rows must share."""
    labels = np.array(read_labels(list(log["label"]), list(log["line"]), options))
    firsts = labels[np.unique(sessions, return_index=True)[1]]
    if odd := list(log["line"][labels != firsts[sessions]]):
        raise NeuromataError(
            f"{named_lines(odd)}: the label changes within a session; say --column label=none, "
            "or --sample-format labelled if each row is a word"
        )
    return list(firsts)


def _with_lifecycle(log: Any, options: SampleOptions) -> Any:
    """Keep the transition that was asked for, or else mark each but `complete`: `weigh+start`."""
    if "lifecycle" not in log:
        if options.lifecycle:
            raise NeuromataError("found no lifecycle; name it with --column lifecycle=TITLE")
        return log
    transitions = log["lifecycle"].str.lower().replace("", "complete")
    if options.lifecycle is None:
        marked = (transitions != "complete") & (log["event"] != "")
        return log.assign(event=log["event"].mask(marked, log["event"] + "+" + transitions))
    if not (kept := transitions == options.lifecycle.lower()).any():
        there = f"there is {listed(transitions.unique())}"
        raise NeuromataError(f"no event's lifecycle is {options.lifecycle!r}; {there}")
    return log[kept]


def _announce(
    used: dict[str, ColumnTitles], order: str, roles: Roles, options: SampleOptions
) -> None:
    columns = ", ".join(f"{role} {'+'.join(used[role])!r}" for role in ROLES if role in used)
    if "lifecycle" in used:
        columns += f" (only {options.lifecycle})" if options.lifecycle else " (as in NAME+start)"
    unused = f"; not used: {listed(roles.unused_times, 3)}" if roles.unused_times else ""
    logging.getLogger("neuromata").info("%s: %s; %s%s", FILE_IN_HAND.get(), columns, order, unused)
