"""Reading samples. They come under any name, so their content tells the format."""

import re
from collections.abc import Sequence
from warnings import catch_warnings

from neuromata.automata.alphabet import (
    EPSILON_SPELLINGS,
    EPSILON_WORDS,
    Word,
    listed,
    split_tokens,
)
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.files import PathLike, naming, read_text
from neuromata.automata.formats.cells import Row, find_delimiter, read_rows
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.sample import LABELS, Sample

_WORD_TITLES = {"word", "words", "string", "strings", "sequence", "seq", "trace", "text"}
_WORD_TITLES |= {"input", "inputs", "input string"}
_LABEL_TITLES = {"label", "labels", "class", "target", "result"}
_LABEL_TITLES |= {"accept", "accepted", "accepts", "valid"}
_OUTPUT_TITLES = {"output", "outputs", "response"}


def load_sample(path: PathLike, *, limits: Limits = DEFAULT_LIMITS) -> Sample:
    """Read labelled words, traces or unlabelled words. Contradictions are kept, with a warning."""
    with naming(path):
        text = re.sub(r"(?m)^# .*", "", read_text(path, limits))
        sample = _abbadingo(text)
        if sample is None:
            sample = _from_rows(_rows(text))
    if conflicts := sample.conflicts():
        more = f", and {len(conflicts) - 1} more conflicts" if len(conflicts) > 1 else ""
        warn(f"{path}: {conflicts[0]}{more}")
    return sample


def _abbadingo(text: str) -> Sample | None:
    """`count alphabet-size`, then `label length symbol…` on each line. PAutomaC has no label."""
    rows = [Row(n, line.split()) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    header = next((n for n, row in enumerate(rows) if row.cells[0].isdecimal()), len(rows))
    body = rows[header + 1 :]
    if not body or len(rows[header].cells) != 2 or not rows[header].cells[1].isdecimal():
        return None

    def fits(row: Row, skip: int) -> bool:
        return row.cells[skip - 1 : skip] == [str(len(row.cells) - skip)]

    skip = next((s for s in (2, 1) if 2 * sum(fits(row, s) for row in body) > len(body)), None)
    if skip is None or all(len(row.cells) <= 2 for row in body):
        return None
    for row in body:
        if not fits(row, skip):
            raise NeuromataError(f"line {row.line}: the length given is not the number of symbols")
    if rows[header].cells[0] != str(len(body)):
        warn(f"the header announces {rows[header].cells[0]} words but there are {len(body)}")
    words, lines = [tuple(row.cells[skip:]) for row in body], [row.line for row in body]
    marks = {row.cells[0] for row in body} if skip == 2 else {"-1"}
    if len(marks) == 1 and (traces := paired(words, lines)):
        return traces
    if marks == {"-1"}:
        return Sample(words, lines=lines)
    if "-1" in marks:
        raise NeuromataError(
            "some words have the label -1, which means unknown; remove or label them"
        )
    return Sample(words, labels=[_label(row.cells[0], row.line) for row in body], lines=lines)


def _rows(text: str) -> list[Row]:
    if not text.strip():
        return []
    delimiter = find_delimiter(text, ["\t", "→", "->", "=>", ";", ",", "|", ": "])
    lines = [(n, line.strip()) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    if delimiter in ("→", "->", "=>", ": "):
        return [
            Row(n, [part.strip() for part in line.partition(delimiter)[::2]]) for n, line in lines
        ]
    if delimiter is not None:
        return read_rows(text, delimiter)
    if all(line[0] in "+-" for _, line in lines):
        return [Row(n, [line[1:].strip(), line[0]]) for n, line in lines]
    lines = [(n, re.sub(r"\s+/\s+", "/", line)) for n, line in lines]
    # With blanks alone, a last or first token is a label only if it cannot be a symbol.
    ends = [Row(n, list(line.rpartition(" ")[::2])) for n, line in lines]
    beginnings = [Row(n, list(line.partition(" ")[::-2])) for n, line in lines]
    for rows in (ends, beginnings):
        marks = [row.cells[1] for row in rows]
        symbols = {token for row in rows for token in row.cells[0].split()}
        labelled = 10 * sum(mark.lower() in LABELS for mark in marks[1:]) >= 9 * len(marks[1:]) > 0
        if labelled and (
            not symbols & set(marks) or any(len(s) > 1 and s.isdecimal() for s in symbols)
        ):
            return [Row(n, [cell.strip() for cell in cells]) for n, cells in rows]
    return [Row(n, [line]) for n, line in lines]


def _from_rows(rows: list[Row]) -> Sample:
    rows, title = _below_header(rows)
    if not rows:
        raise NeuromataError("the sample has no examples")
    if len(rows[0].cells) > 2:
        raise NeuromataError(
            "expected two columns, or a header that names 'word' and 'label' or 'output'; "
            "put blanks between a word's symbols"
        )
    if len(rows[0].cells) == 1:
        words, lines = _words(rows, 0), [row.line for row in rows]
        return (paired(words, lines) if title is None else None) or Sample(words, lines=lines)

    if title in _LABEL_TITLES:  # only there are y and n not letters of an output
        short = {"y": "yes", "n": "no", "t": "true", "f": "false"}
        rows = [Row(n, [word, short.get(label.lower(), label)]) for n, (word, label) in rows]

    def labels_in(column: int) -> int:
        return sum(row.cells[column].lower() in LABELS for row in rows)

    with catch_warnings(action="ignore"):
        words, outputs = _words(rows, 0), _words(rows, 1)
    in_step = sum(len(word) == len(output) for word, output in zip(words, outputs, strict=True))
    column = 0 if title is None and labels_in(0) > labels_in(1) else 1
    if in_step == len(rows):
        labelled = title not in _OUTPUT_TITLES and labels_in(column) == len(rows)
    else:
        labelled = 2 * labels_in(column) >= max(len(rows), 2 * in_step * (title in _OUTPUT_TITLES))
        labelled &= title not in _OUTPUT_TITLES or labels_in(column) == len(rows)
    if not labelled and title not in _LABEL_TITLES:
        return _traces(rows, titled=title is not None)
    if title is None:
        rows = _without_titles(rows, [row.cells[column].lower() in LABELS for row in rows])
    labels = [_label(row.cells[column], row.line) for row in rows]
    return Sample(_words(rows, 1 - column), labels=labels, lines=[row.line for row in rows])


def _below_header(rows: list[Row]) -> tuple[list[Row], str | None]:
    """The word and answer columns under a header that we know, and the answers' title."""
    for number, (_, cells) in enumerate(rows[:20]):
        titles = [cell.lower().rstrip("?") for cell in cells]
        words = [c for c, title in enumerate(titles) if title in _WORD_TITLES]
        answers = [c for c, title in enumerate(titles) if title in _LABEL_TITLES | _OUTPUT_TITLES]
        if len(words) == 1 and (len(answers) == 1 or (len(cells) == 1 and number == 0)):
            body = [Row(n, [found[c] for c in words + answers]) for n, found in rows[number + 1 :]]
            return body, titles[answers[0]] if answers else ""
    return rows, None


def _without_titles(rows: list[Row], is_example: Sequence[bool]) -> list[Row]:
    first = is_example.index(True) if True in is_example else 0
    if first:
        warn(f"everything above line {rows[first].line} is taken as a title or header")
    return rows[first:]


def _traces(rows: list[Row], titled: bool) -> Sample:
    words, outputs = _words(rows, 0), _words(rows, 1)
    if not titled and len(rows) > 5:
        # A heading shows by symbols that no later line has.
        later = {symbol for word in words[2:] + outputs[2:] for symbol in word}
        known = [
            2 * len(set(a + b) - later) <= len(set(a + b))
            for a, b in zip(words, outputs, strict=True)
        ]
        rows = _without_titles(rows, known)
        words, outputs = _words(rows, 0), _words(rows, 1)
    if not titled and any(len(w) != len(o) for w, o in zip(words, outputs, strict=True)):
        answers = sorted({row.cells[1] for row in rows})
        warn(
            f"the second column ({listed(answers, 3)}) is read as outputs; labels are 1/0, "
            "true/false or +/-"
        )
    return Sample(words, outputs=outputs, lines=[row.line for row in rows])


def paired(words: list[Word], lines: list[int]) -> Sample | None:
    """Traces written as `in/out in/out …`."""
    if not any(words) or not all(re.fullmatch(".+/.+", token) for word in words for token in word):
        return None
    pairs = [[token.split("/", 1) for token in word] for word in words]
    inputs, outputs = ([[pair[side] for pair in trace] for trace in pairs] for side in (0, 1))
    return Sample(inputs, outputs=outputs, lines=lines)


def _words(rows: list[Row], column: int) -> list[Word]:
    """Each letter is a symbol, unless some word shows longer ones between blanks or commas."""
    cells = [row.cells[column] for row in rows]
    cells = [
        "" if cell in EPSILON_SPELLINGS or cell.lower() in EPSILON_WORDS else cell for cell in cells
    ]
    if all(re.fullmatch(r"\[.*\]", cell) for cell in cells) and re.search("[,']", "".join(cells)):
        return [tuple(s.strip("'") for s in split_tokens(cell[1:-1], ",") if s) for cell in cells]
    for row, cell in zip(rows, cells, strict=True):
        if re.fullmatch(r"\d[.,]\d+E\+\d+", cell):
            raise NeuromataError(f"line {row.line}: a spreadsheet has turned a word into {cell}")
    separator = next((s for s in ",;" if any(s in c.strip(s) and '"' not in c for c in cells)), " ")
    words = [split_tokens(cell, separator) if cell else () for cell in cells]
    telling = [
        row.line
        for row, cell, word in zip(rows, cells, words, strict=True)
        if '"' in cell or (len(word) > 1 and max(map(len, word)) > 1)
    ]
    if not telling:
        return [tuple("".join(word)) for word in words]
    if 4 * len(telling) < len({word for word in words if len(word) == 1 < len(word[0])}):
        warn(f"line {telling[0]} has symbols of several letters, so no word is split into letters")
    return words


def _label(cell: str, line: int) -> bool:
    if cell.lower() not in LABELS:
        raise NeuromataError(f"line {line}: {cell!r} is no label; write 1/0, true/false or +/-")
    return LABELS[cell.lower()]
