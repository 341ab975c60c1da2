"""Which column of a sample holds what, by its title or by the user's word."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from neuromata.automata.alphabet import listed
from neuromata.automata.errors import NeuromataError
from neuromata.automata.formats.cells import Row, named_lines, squared
from neuromata.automata.formats.samples.options import SampleOptions
from neuromata.automata.formats.samples.words import nearly_all
from neuromata.automata.sample import LABELS

HEADER_ROWS = 20
"""A header may stand this far down, below titles and an export's details."""

# In lower case and without punctuation. In a log, the earliest that is present wins.
_TITLES = {
    "word": "word words string strings sequence seq trace text input inputs inputstring",
    "label": "label labels class target result accept accepted accepts valid",
    "output": "output outputs response",
    "session": "session sessionid case caseid caseconceptname trace traceid sequenceid run runid "
    "episode flowid connection blockid user userid pid id",
    "event": "activity activityname conceptname event eventname eventtype action symb symbol "
    "eventid operation command input",
    "time": "timestamp timetimestamp datetime eventtime time ts starttime starttimestamp "
    "completetimestamp createdat date step seq position",
}
_INDEX_TITLES = {"id", "index", "no", "unnamed0", "name"}
_UNIT = re.compile(r"[-+−]|\([\w/ -]+\)|\[[\w/ -]+\]")
_NAME_THEM = "name the columns with --column ROLE=TITLE (columns=)"


@dataclass(frozen=True)
class Columns:
    """The cells of each role, and the line of each row. An untitled answer's role is "answer"."""

    cells: dict[str, list[str]]
    lines: list[int]
    titled: bool

    def keeping(self, rows: Sequence[int]) -> "Columns":
        cells = {role: [column[row] for row in rows] for role, column in self.cells.items()}
        return Columns(cells, [self.lines[row] for row in rows], self.titled)


def read_columns(rows: Iterator[Row], options: SampleOptions, has_header: bool = False) -> Columns:
    head = list(islice(rows, HEADER_ROWS))
    if (found := find_header(head, options)) is None:
        if titles := [name for name in _chosen(options) if not name.isdecimal()]:
            top = max(head, key=lambda row: len(row.cells), default=Row(0, [])).cells
            raise NeuromataError(f"found no header with {listed(titles)}; there is {listed(top)}")
        table = _untitled(chain(head[has_header:], rows), options)
    else:
        header, body = head[found], chain(head[found + 1 :], rows)
        table = _titled(header, body, _places(header, options), options)
    if not table.lines:
        raise NeuromataError("the sample has no examples")
    return table


def find_header(head: Sequence[Row], options: SampleOptions) -> int | None:
    """The first row with the titles that the user named, or with enough that we know."""
    wanted = {_plain(name) for name in _chosen(options) if not name.isdecimal()}
    for number, (_, cells) in enumerate(head):
        titles = [_plain(cell) for cell in cells if cell]
        roles = {role for role in _TITLES if _known(role, titles)}
        # One title alone might be a word, unless it comes first and has no label beside it.
        alone = number == 0 and not any(cell.lower() in LABELS for cell in cells)
        pair = len(titles) > 1 and (
            ("word" in roles and roles & {"label", "output"})
            or ("event" in roles and (alone or roles & {"session", "time"}))
        )
        if wanted <= set(titles) and (wanted or pair or (alone and "word" in roles)):
            return number
    return None


def _plain(title: str) -> str:
    return re.sub(r"[\W_]", "", title.lower()) or title


def _chosen(options: SampleOptions) -> list[str]:
    return [str(name) for role, name in options.columns.items() if not options.leaves_out(role)]


def _known(role: str, titles: Sequence[str]) -> list[int]:
    return [
        c for known in _TITLES[role].split() for c, title in enumerate(titles) if title == known
    ]


def _named(cells: Sequence[str], options: SampleOptions) -> dict[str, int]:
    """The columns that the user named, by title or by number from 1."""
    places, titles = {}, list(map(_plain, cells))
    for role, name in (
        (r, str(n)) for r, n in options.columns.items() if not options.leaves_out(r)
    ):
        if not name.isdecimal():
            places[role] = cells.index(name) if name in cells else titles.index(_plain(name))
        elif len(name) < 10 and 1 <= int(name) <= len(cells):
            places[role] = int(name) - 1
        else:
            raise NeuromataError(f"there is no column {name}; they count from 1 to {len(cells)}")
    return places


def _places(header: Row, options: SampleOptions) -> dict[str, int]:
    """Each role's column. A log has an "event", and any other sample a "word"."""
    titles, named = list(map(_plain, header.cells)), _named(header.cells, options)
    found = {
        role: [named[role]]
        if role in named
        else [c for c in _known(role, titles) if c not in named.values()]
        for role in _TITLES
        if not options.leaves_out(role)
    }
    found = {role: columns for role, columns in found.items() if columns}
    if _is_log(found, titles, options):
        return _log_places(found, header, options)
    answers = [(role, c) for role in ("label", "output") for c in found.get(role, ())]
    answers = [answer for answer in answers if answer[0] in named] or answers
    others = [
        c
        for c, title in enumerate(titles)
        if c not in chain(*found.values()) and title not in _INDEX_TITLES and (title or c)
    ]
    words = found.get("word", others)
    if options.format == "words" or (options.leaves_out("label") and "output" not in found):
        answers = []
    elif not answers and "word" in found:
        answers = [("answer", c) for c in [c for c in others if titles[c]] or others[:1]]
    if len(words) != 1 or len(answers) > 1:
        raise NeuromataError(
            f"line {header.line}: cannot tell the word and its label or output among "
            f"{listed(header.cells)}; {_NAME_THEM}"
        )
    return {"word": words[0], **dict(answers)}


def _is_log(found: dict[str, list[int]], titles: list[str], options: SampleOptions) -> bool:
    if options.format is not None or "word" in options.columns:
        return options.format == "log"
    if any(role in options.columns for role in ("session", "event")):
        return True
    sessions = [titles[column] for column in found.get("session", ())]
    words = [titles[column] for column in found.get("word", ())]
    if words == ["input"]:
        return bool(set(sessions) - _INDEX_TITLES)
    return (
        "event" in found
        and set(words) <= {"trace", "seq", "text"}
        and (not words or bool(sessions))
    )


def _log_places(found: dict[str, list[int]], header: Row, options: SampleOptions) -> dict[str, int]:
    titles = list(map(_plain, header.cells))
    for role in ("event", "session"):
        if role not in found and not (role == "session" and options.leaves_out(role)):
            raise NeuromataError(
                f"line {header.line}: which of {listed(header.cells)} is the {role}? Say "
                f"--column {role}=TITLE (columns=)" + ", or =none for one" * (role == "session")
            )
    places = {role: found[role][0] for role in found if role in ("session", "event", "time")}
    # Beside events, a result or a class is just one more detail, unless the user names it.
    for role in ("label", "output"):
        if role in found and (role in options.columns or titles[places["event"]] == "input"):
            places[role] = found[role][0]
        elif role in found and titles[found[role][0]] == role:
            options.doubt(f"the {role}s are passed over; --column {role}={role} reads them")
    if "time" in places and titles[places["time"]] == "time" and "date" in titles:
        places["date"] = titles.index("date")
    return places


def _titled(
    header: Row, rows: Iterable[Row], places: dict[str, int], options: SampleOptions
) -> Columns:
    """Only the columns in use are kept, which is what lets a large log fit in memory."""
    table = Columns({role: [] for role in places}, [], titled=True)
    filling = [(table.cells[role].append, column) for role, column in places.items()]
    titles, width, wide = [cell.lower() for cell in header.cells], len(header.cells), []
    key = min(places.values())
    for line, cells in rows:
        if len(cells) != width:
            wide += [line] * any(cells[width:])
            cells = (cells + [""] * width)[:width]
        if cells[key].lower().lstrip("\ufeff") == titles[key] and all(
            _plain(cell) == _plain(title) for cell, title in zip(cells, titles, strict=True)
        ):
            continue  # the header again, where files were joined
        table.lines.append(line)
        for append, column in filling:
            append(cells[column])
    if wide:
        options.doubt(f"{named_lines(wide)}: cells beyond the header are left out; missing quotes?")
    if "answer" in places and not any(table.cells["answer"]):
        del table.cells["answer"]
    filled = [column for column in table.cells.values() if column and column[0]]
    if (
        min(len(table.lines), len(table.cells)) > 1
        and filled
        and all(_UNIT.fullmatch(c[0]) and not any(map(_UNIT.fullmatch, c[1:])) for c in filled)
    ):
        options.doubt(f"line {table.lines[0]} is taken as a row of units, and left out")
        return table.keeping(range(1, len(table.lines)))
    return table


def _untitled(found: Iterable[Row], options: SampleOptions) -> Columns:
    rows = list(found)
    if _chosen(options) and rows:
        places = _named(max((row.cells for row in rows), key=len), options)
        of_words = places.keys() in ({"word"}, {"word", "label"}, {"word", "output"})
        if not of_words and ("event" not in places or "word" in places):
            raise NeuromataError(
                f"without a header, {_NAME_THEM}: a word or an event, and the rest"
            )
        cells = {r: ["".join(row.cells[c : c + 1]) for row in rows] for r, c in places.items()}
        return Columns(cells, [row.line for row in rows], titled=False)
    rows = squared(rows)
    if options.format == "log" or (rows and len(rows[0].cells) > 2):
        wide = [row.line for row in rows if any(row.cells[2:])] or [row.line for row in rows[:1]]
        raise NeuromataError(
            f"{named_lines(wide)}: expected two columns, or a header such as word,label or "
            f"session,event; {_NAME_THEM}, or say --delimiter none if each line is one word"
        )
    columns = [list(column) for column in zip(*(row.cells for row in rows), strict=True)]
    if len(columns) == 2 and options.format != "traces":
        left, right = ([cell.lower() in LABELS for cell in column] for column in columns)
        if sum(left) > sum(right) and nearly_all(
            sum(left), len(left) - (len(left) > 2 and not left[0])
        ):
            columns.reverse()  # the labels come first
    roles = ("word",) if options.leaves_out("label") else ("word", "answer")
    return Columns(dict(zip(roles, columns, strict=False)), [row.line for row in rows], False)
