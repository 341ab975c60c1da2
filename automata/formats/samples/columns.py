"""Where a sample's header is, whether it is that of a log, and which columns are kept."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise

from neuromata.automata.alphabet import listed, numbered
from neuromata.automata.errors import NeuromataError
from neuromata.automata.formats.cells import (
    SAMPLED_LINES,
    Columns,
    Row,
    named_lines,
    nearly_all,
    squared,
)
from neuromata.automata.formats.samples.options import ROLES, SampleOptions
from neuromata.automata.formats.samples.roles import Roles, find_roles
from neuromata.automata.formats.samples.shapes import shape_of
from neuromata.automata.formats.samples.titles import title_means
from neuromata.automata.sample import LABELS

HEADER_ROWS = 20
"""A header may stand this far down, below titles and an export's details."""

_MOST_TITLES = 500  # a longer row is a word
_INDEX_TITLES = {"id", "index", "no", "unnamed0", "name"}
_UNIT = re.compile(r"[-+−]|\([\w/ -]+\)|\[[\w/ -]+\]")
_ADVICE = "name the columns with --column ROLE=TITLE (columns=)"


def read_columns(
    rows: Iterator[Row], options: SampleOptions, has_header: bool = False
) -> tuple[Columns, Roles | None]:
    """Return a log's columns by title, with their roles, or another sample's columns by role."""
    head = list(islice(rows, SAMPLED_LINES))
    if (found := find_header(head[:HEADER_ROWS], options)) is not None:
        header, head = head[found], head[found + 1 :]
    else:
        widest = max((row.cells for row in head), key=len, default=[])
        if titles := [name for name in options.named.values() if not name.isdecimal()]:
            there = f"there is {listed(widest)}"
            raise NeuromataError(f"found no header with {listed(titles)}; {there}")
        header, head = Row(0, [""] * len(widest)), head[1:] if has_header else head
    if not head:
        raise NeuromataError("the sample has no examples")
    named = {role: _places(name, header.cells) for role, name in options.named.items()}
    if missing := [options.named[role] for role, places in named.items() if not places]:
        width = len(header.cells)
        raise NeuromataError(f"there is no column {missing[0]}; they count from 1 to {width}")
    body = chain(head, rows)
    if _is_log(header.cells, head[0].cells, options):
        # A column whose title cannot name it goes by its number.
        titles = [
            title if _places(title, header.cells) == [column] else str(column + 1)
            for column, title in enumerate(header.cells)
        ]
        top = _columns_below(header, head, numbered(titles), options.for_trial)
        chosen = {role: tuple(titles[c] for c in places) for role, places in named.items()}
        roles = find_roles(top.cells, chosen, options)
        places = {title: titles.index(title) for title in chain(*chain(*roles.candidates.values()))}
        return _columns_below(header, body, places, options), roles
    if joined := [role for role, places in named.items() if len(places) > 1]:
        raise NeuromataError(f"the {joined[0]} must be one column")
    places = {role: column for role, (column,) in named.items()}
    if found is None:
        return _columns_without_header(list(body), places, options), None
    return _columns_below(header, body, _word_places(header, places, options), options), None


def find_header(head: Sequence[Row], options: SampleOptions) -> int | None:
    """Return the index of the first row with the user's or known titles, or the one above times."""
    wanted = [name for name in options.named.values() if not name.isdecimal()]
    for number, (_, cells) in enumerate(head):
        has_wanted = all(_places(name, cells) for name in wanted)
        if has_wanted and (wanted or _has_known_titles(cells, is_first=number == 0)):
            return number
    for number, (above, below) in enumerate(pairwise(row.cells for row in head)):
        if wanted or any(map(shape_of, above)):
            break
        if len(above) == len(below) > 2 and any(map(shape_of, below)):
            return number
    return None


def _has_known_titles(cells: list[str], is_first: bool) -> bool:
    """Return whether a row has enough titles, such as `word` and `label`, to be the header."""
    meanings = (*ROLES, "case", "counter")
    roles = {role for role in meanings for cell in cells[:_MOST_TITLES] if title_means(cell, role)}
    # One title alone might be a word, unless it comes first and has no label beside it.
    one_is_enough = is_first and not any(cell.lower() in LABELS for cell in cells)
    of_words = "word" in roles and roles & {"label", "output"}
    of_events = "event" in roles and (one_is_enough or roles & {"session", "time", "counter"})
    of_sessions = {"session", "time"} <= roles or (one_is_enough and "case" in roles)
    of_table = sum(map(bool, cells)) > 1 and (of_words or of_events or (of_sessions and cells[2:]))
    return bool(of_table or (one_is_enough and "word" in roles)) and not any(map(shape_of, cells))


def _plain(title: str) -> str:
    return re.sub(r"[\W_]", "", title.lower()) or title


def _places(name: str, titles: Sequence[str]) -> list[int]:
    """Return the columns that a name stands for: a number from 1, a title, or several with `+`."""
    if name.isdecimal():
        return [int(name) - 1] if len(name) < 10 and 1 <= int(name) <= len(titles) else []
    for spell in (str, _plain):
        if name and spell(name) in (spelled := list(map(spell, titles))):
            return [spelled.index(spell(name))]
    parts = [_places(part.strip(), titles) for part in name.split("+") if part != name]
    return list(chain(*parts)) if all(parts) else []


def _is_log(titles: Sequence[str], first: Sequence[str], options: SampleOptions) -> bool:
    """Return whether the options, or else the titles and the first row, show an event log."""
    if options.format is not None or "word" in options.columns:
        return options.format == "log"
    if options.columns.keys() & {"session", "event"}:
        return True

    def titled(*meanings: str) -> set[str]:
        return {_plain(title) for title in titles if title_means(title, *meanings)}

    words, timed = titled("word"), titled("time") or any(map(shape_of, first))
    if words == {"input"}:
        return bool(titled("session") - _INDEX_TITLES or (timed and titled("identifier")))
    if words:
        # Beside events, these titles may be a log's own.
        of_log = words <= {"trace", "seq", "sequence", "text"}
        return bool(of_log and titled("event") and titled("session", "identifier"))
    likely = titled("case") or (timed and not titled("label", "output"))
    return bool(titled("event") or (likely and sum(map(bool, titles)) > 2))


def _word_places(header: Row, named: dict[str, int], options: SampleOptions) -> dict[str, int]:
    """Return the column of the "word", and of its "label", "output" or untitled "answer"."""
    free = {c: title for c, title in enumerate(header.cells) if c not in named.values()}
    found = {
        role: [named[role]] if role in named else [c for c in free if title_means(free[c], role)]
        for role in ROLES
        if not options.leaves_out(role)
    }
    answers = [(role, c) for role in ("label", "output") for c in found.get(role, ())]
    answers = [answer for answer in answers if answer[0] in named] or answers
    others = [
        c
        for c, title in free.items()
        if c not in chain(*found.values()) and _plain(title) not in _INDEX_TITLES and (title or c)
    ]
    words = found.get("word") or others
    if options.format == "words" or (options.leaves_out("label") and not found.get("output")):
        answers = []
    elif not answers and found.get("word"):
        answers = [("answer", c) for c in [c for c in others if free[c]] or others[:1]]
    if len(words) != 1 or len(answers) > 1:
        raise NeuromataError(
            f"line {header.line}: cannot tell the word and its label or output among "
            f"{listed(header.cells)}; {_ADVICE}"
        )
    return {"word": words[0], **dict(answers)}


def _columns_below(
    header: Row, rows: Iterable[Row], places: dict[str, int], options: SampleOptions
) -> Columns:
    """Collect only the wanted columns below a header, so that a large log fits in memory."""
    table = Columns({role: [] for role in places}, [], titled=True)
    filling = [(table.cells[role].append, column) for role, column in places.items()]
    titles, width, wide = [cell.lower() for cell in header.cells], len(header.cells), []
    key = min(places.values())
    for line, cells in rows:
        if len(cells) != width:
            if any(cells[width:]):
                wide.append(line)
            cells = (cells + [""] * width)[:width]
        if cells[key].lower().lstrip("\ufeff") == titles[key] and all(
            _plain(cell) == _plain(title) for cell, title in zip(cells, titles, strict=True)
        ):
            continue  # the header again, where files were joined
        table.lines.append(line)
        for append, column in filling:
            append(cells[column])
    if wide and width - 1 in map(places.get, ("word", "event", "output")):
        options.refuse(
            f"{named_lines(wide)}: the cells beyond the header may belong to its last column; "
            "put that cell in quotes, or give them a title"
        )
    elif wide:
        options.warn(f"{named_lines(wide)}: cells beyond the header are left out; missing quotes?")
    if "answer" in places and not any(table.cells["answer"]):
        del table.cells["answer"]
    filled = [column for column in table.cells.values() if column and column[0]]
    if (
        min(len(table.lines), len(table.cells)) > 1
        and filled
        and all(_UNIT.fullmatch(c[0]) and not any(map(_UNIT.fullmatch, c[1:])) for c in filled)
    ):
        options.warn(f"line {table.lines[0]} is taken as a row of units, and left out")
        return table.keeping(range(1, len(table.lines)))
    return table


def _columns_without_header(
    rows: list[Row], places: dict[str, int], options: SampleOptions
) -> Columns:
    """Return the words and answers of rows without a header, by `places` or as two columns."""
    if places:
        if places.keys() not in ({"word"}, {"word", "label"}, {"word", "output"}):
            raise NeuromataError(f"without a header, {_ADVICE}: a word or an event, and the rest")
        cells = {r: ["".join(row.cells[c : c + 1]) for row in rows] for r, c in places.items()}
        return Columns(cells, [row.line for row in rows], titled=False)
    rows = squared(rows)
    if rows and len(rows[0].cells) > 2:
        wide = [row.line for row in rows if any(row.cells[2:])]
        raise NeuromataError(
            f"{named_lines(wide)}: expected two columns, or a header such as word,label or "
            f"session,event; {_ADVICE}, or say --delimiter none if each line is one word"
        )
    columns = [list(column) for column in zip(*(row.cells for row in rows), strict=True)]
    if len(columns) == 2 and options.format != "traces":
        left, right = ([cell.lower() in LABELS for cell in column] for column in columns)
        body = left[1:] if len(left) > 2 and not left[0] else left  # the first may be a title
        if sum(left) > sum(right) and nearly_all(sum(body), len(body)):
            columns.reverse()  # the labels come first
    roles = ("word",) if options.leaves_out("label") else ("word", "answer")
    return Columns(dict(zip(roles, columns, strict=False)), [row.line for row in rows], False)
