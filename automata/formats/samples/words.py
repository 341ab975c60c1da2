"""Splitting a column of cells into words.

One cell cannot show whether `ab` is one symbol or two, so the whole column decides. Rows that
disagree with the rest are named in a warning.
"""

import ast
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from neuromata.automata.alphabet import EPSILON_SPELLINGS, EPSILON_WORDS, Word, split_tokens
from neuromata.automata.errors import NeuromataError
from neuromata.automata.formats.cells import SPREADSHEET_DAMAGE, Columns, named_lines, nearly_all
from neuromata.automata.formats.samples.options import SampleOptions, character

_ADVICE = "say how words are split with --separator (separator=)"
_NAMES = {",": "commas", ";": "semicolons", " ": "blanks"}
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_BRACKETED = re.compile(r"\[.*\]|\(.*\)", re.DOTALL)
_SURELY_LIST = re.compile(
    r"""\[.*[,'"].*|\( *(?:np\.|['"]|[\w.-]++,)[^()]*.*|\[[\w ]* \w+\]""", re.S
)


def split_words(table: Columns, role: str, options: SampleOptions) -> list[Word]:
    """Return the words in the column of this role, split as the options or the column show."""
    cells, lines = table.cells[role], table.lines
    cells = ["" if c in EPSILON_SPELLINGS or c.lower() in EPSILON_WORDS else c for c in cells]
    if options.separator is not None:
        return [_split(cell, character(options.separator)) for cell in cells]
    # Where other words have a plus sign too, the language is one of numerals.
    if not any("+" in cell and not SPREADSHEET_DAMAGE.fullmatch(cell) for cell in cells):
        refuse_damage(cells, lines, "word", "keep it with --separator letters")
    filled = [cell for cell in cells if cell]
    bracketed = list(filter(_BRACKETED.fullmatch, filled))
    if nearly_all(len(bracketed), len(filled)) and any(map(_SURELY_LIST.fullmatch, bracketed)):
        return _lists(cells, lines)
    separators = _separators(cells, lines, options)
    words = [_split(cell, s or "none") for cell, s in zip(cells, separators, strict=True)]
    known = set(options.alphabets.get("word" if role == "word" else "output", ()))
    words = [(cell,) if cell in known else word for cell, word in zip(cells, words, strict=True)]
    # Where the alphabet is known, longer pieces are its symbols or else are spelled from them.
    runs = {symbol for word in words for symbol in word if len(symbol) > 1} if known else set()
    whole, spelled = len(runs & known), sum(known.issuperset(_letters(run)) for run in runs)
    if spelled > whole or (not whole and _are_letters(cells, words, lines, options)):
        return [_letters("".join(word)) for word in words]
    return words


def _letters(text: str) -> Word:
    """Return a text's letters, each together with its accents."""
    return tuple(unicodedata.normalize("NFC", text))


def _split(cell: str, separator: str) -> Word:
    if not cell or separator == "none":
        return (cell,) if cell else ()
    if separator == "letters":
        return _letters("".join(cell.split()))
    if len(separator) > 1:
        return tuple(filter(None, map(str.strip, cell.split(separator))))
    return tuple(filter(None, split_tokens(cell, separator)))


def refuse_damage(cells: Sequence[str], lines: Sequence[int], what: str, remedy: str) -> None:
    """Refuse cells that a spreadsheet has rounded or replaced, as they cannot be told apart."""
    if damaged := [row for row, cell in enumerate(cells) if SPREADSHEET_DAMAGE.fullmatch(cell)]:
        raise NeuromataError(
            f"{named_lines([lines[row] for row in damaged])}: a spreadsheet has turned a {what} "
            f"into {cells[damaged[0]]}; save the column as text, or {remedy}"
        )


def _lists(cells: Sequence[str], lines: Sequence[int]) -> list[Word]:
    """Read lists, tuples and arrays as Python prints them, and so as pandas saves them."""
    commas = any("," in re.sub(_QUOTED, "", cell) for cell in cells)
    item = re.compile(_QUOTED + (r"|[^\s,][^,]*" if commas else r"|\S+"))
    words = []
    for line, cell in zip(lines, cells, strict=True):
        items = item.findall(re.sub(rf"np\.\w+\(({_QUOTED}|[^()]*)\)", r"\1", cell[1:-1]))
        if (cell and not _BRACKETED.fullmatch(cell)) or "..." in items:
            raise NeuromataError(f"line {line}: unlike the others, {cell[:40]!r} is no whole list")
        words.append(tuple(_unquoted(text.strip(), line) for text in items))
    return words


def _unquoted(item: str, line: int) -> str:
    if item[0] not in "'\"":
        return item
    try:
        return str(ast.literal_eval(item)) if "\\" in item else item[1:].removesuffix(item[0])
    except (SyntaxError, ValueError):
        raise NeuromataError(f"line {line}: bad quoting in {item[:40]}") from None


def _separators(cells: Sequence[str], lines: Sequence[int], options: SampleOptions) -> list[str]:
    """Return what stands between the symbols of each cell, or "" where it is all one piece."""
    shown = list(map(_separator, cells))
    listed = [(cell, s) for cell, s in zip(cells, shown, strict=True) if s in (",", ";")]
    if phrases := {item for cell, s in listed for item in _split(cell, s) if " " in item}:
        # Between commas a symbol may hold blanks, and then it may also stand alone.
        spaced = {cell for cell, s in zip(cells, shown, strict=True) if s == " "} - phrases
        if len(spaced) <= len(listed):
            shown = [s if '"' in c else s.strip() for c, s in zip(cells, shown, strict=True)]
    if len(votes := Counter(filter(None, shown))) > 1:
        usual = votes.most_common(1)[0][0]
        odd = [row for row, s in enumerate(shown) if s not in ("", usual)]
        options.warn(
            f"{named_lines([lines[row] for row in odd])}: split at {_NAMES[shown[odd[0]]]}, "
            f"although most words are split at {_NAMES[usual]}; {_ADVICE}"
        )
    return shown


def _separator(cell: str) -> str:
    if '"' in cell:
        return " "
    for mark in ",;":
        if mark in cell.strip(mark):
            return mark
    return " " if len(cell.split(None, 1)) > 1 else ""


def _are_letters(
    cells: Sequence[str], words: Sequence[Word], lines: Sequence[int], options: SampleOptions
) -> bool:
    """Return whether a cell such as `abb` is three symbols, rather than one.

    The rows that have separators show what symbols look like. They are weighed against the
    unsplit cells, which are each in one piece and are no symbol of a separated row.
    """
    separated = [row for row, word in enumerate(words) if len(word) > 1 or '"' in cells[row]]
    symbols = {symbol for row in separated for symbol in words[row]}
    unsplit_rows = [row for row, word in enumerate(words) if word and word[0] not in symbols]
    unsplit = {words[row][0] for row in unsplit_rows}
    runs = [row for row in unsplit_rows if len(words[row][0]) > 1]
    with_names = [r for r in separated if '"' in cells[r] or any(len(s) > 1 for s in words[r])]
    separated_count = len({words[row] for row in separated})
    # Words are many, of all lengths, and share a few letters. Names and codes are not like that.
    alphabet = set("".join(unsplit))
    like_words = len(alphabet) < len(unsplit) and len(set(map(len, unsplit | symbols))) > 1

    def about(rows: Sequence[int], reading: str) -> str:
        place = named_lines([lines[row] for row in rows])
        return f"{place}: {cells[rows[0]][:40]!r} {reading}; {_ADVICE}"

    if with_names:
        if like_words and len(unsplit) > 2 * separated_count:
            options.warn(about(with_names, "is read letter by letter, as most words are"))
            return True
        if runs and len(unsplit) > (1 if like_words else 2) * separated_count:
            reading = "has symbols of several letters, but others may be letters"
            options.refuse(about(with_names, reading))
        return False
    if runs and len(unsplit) < separated_count:
        options.warn(about(runs, "is read letter by letter, although most words have separators"))
    elif runs and (marked := [row for row in separated if _separator(cells[row]) != " "]):
        options.refuse(about(marked, "has punctuation, which may be symbols or separate them"))
    elif not separated and min(len(runs), len(alphabet)) > 2 * len(unsplit) > 2:
        options.refuse(about(runs[:1], "may be letters or a name, as the cells repeat"))
    return True
