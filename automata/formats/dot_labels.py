"""The label styles that people use in DOT.

Labels are split first and unescaped last, so a character reference such as `&#47;` is the one
way to keep a separator inside a symbol. Graphviz draws it as the character.
"""

import html
import re
import sys
from collections.abc import Callable

from neuromata.automata.alphabet import EPSILON, EPSILON_SPELLINGS, EPSILON_WORDS
from neuromata.automata.formats.dot_syntax import HTML

Move = tuple[str, str | None]
"""An input, and the output if the label has one."""

_REFERENCE = re.compile(r"&(?:#(\d{1,7})|#[xX]([0-9a-fA-F]{1,6})|\w+);")
_ALWAYS_ESCAPED = r'["\\\x00-\x1f\x7f]|&(?=#?\w+;)|(?<=-)>|^\s|\s\Z|_(?=_start)'
_RANGE = re.compile(r"(\w) ?(?:-|–|\.\.\.?|…) ?(\w)")
_CLASS = re.compile(r"\[\^?\w[\w, -]+\]|\{[^{}]+,[^{}]+\}")
_EVERYTHING = {"Σ", "else", "otherwise"}


def escape(text: str, separators: str = "") -> str:
    pattern = _ALWAYS_ESCAPED + (f"|[{re.escape(separators)}]" if separators else "")
    return re.sub(pattern, lambda found: f"&#{ord(found[0])};", text)


def unescape(text: str) -> str:
    def character(found: re.Match[str]) -> str:
        if not (found[1] or found[2]):
            return html.unescape(found[0])
        code = int(found[1]) if found[1] else int(found[2], 16)
        return chr(code) if code <= sys.maxunicode and not 0xD800 <= code < 0xE000 else found[0]

    return _REFERENCE.sub(character, text.strip())


def lines(label: str) -> list[str]:
    """The lines that Graphviz would show, still escaped."""
    if label.startswith(HTML):
        text = re.sub(r"\s+", " ", label[1:])
        text = re.sub(r"<br\b[^>]*>|</tr>", "\n", text, flags=re.IGNORECASE)
        text = re.sub(r"<[^>]*>", "", re.sub(r"</td>", " ", text, flags=re.IGNORECASE))
    else:
        text = re.sub(r"\\[nr]|\\l(?!ambda)", "\n", label.replace("\\\\", "&#92;"))
        text = re.sub(r"\\([|{}<> ])", lambda found: f"&#{ord(found[1])};", text)
    # A list that was wrapped has a comma at the end of a line.
    text = re.sub(r",[ \t]*\n(?=\s*\S)", ",", text)
    return [line.strip() for line in text.split("\n") if line.strip()]


def items(text: str, separators: str = ",;|") -> list[str]:
    """Split a list, but not inside brackets or quotes, and not if an item would be empty."""
    for separator in separators:
        # Among single letters, the places tell a separator from a symbol that looks like one.
        if re.fullmatch(rf"\S( ?[{separator}] ?\S)+", text) and (letters := text.replace(" ", "")):
            return list(letters[::2])
    depth, cuts = 0, [-1]
    for found in re.finditer(rf"&#?\w+;|'.'|[][(){{}}{separators}]", text):
        depth += (found[0] in "([{") - (found[0] in ")]}")
        if found[0] in separators and depth == 0:
            cuts.append(found.start())
    parts = [text[a + 1 : b].strip() for a, b in zip(cuts, [*cuts[1:], len(text)], strict=True)]
    if all(parts):
        return parts
    return items(text, ",") if len(separators) > 1 else [text]


def members(symbol: str) -> list[str]:
    """The symbols of a range or a set, such as `[0-2]`, `a-z` or `{a,b}`."""
    if _CLASS.fullmatch(symbol) and "^" not in symbol:
        inner = symbol[1:-1]
        parts = items(inner) if "," in inner else re.findall(r"\w-\w|\S", inner)
        return [member for part in parts for member in members(part)]
    if (ends := _RANGE.fullmatch(symbol)) and ends[1] < ends[2]:
        return list(map(chr, range(ord(ends[1]), ord(ends[2]) + 1)))
    return [symbol]


def doubt(text: str, in_acceptor: bool) -> str | None:
    """Why these inputs, still escaped, have two readings, and how to choose."""
    parts, whole = items(text.strip()), "--labels whole (labels=) keeps it as one symbol"
    for part in parts:
        if _CLASS.fullmatch(part) or len(members(part)) > 1:
            return f"{part!r} may be a range or a set; --labels list expands it, and {whole}"
        if in_acceptor and part in _EVERYTHING:
            return f"{part!r} may stand for all other inputs; list them, or {whole}"
        if len(part) > 1 and "," in (part[0], part[-1]):
            return f"{part!r} may be a list; write the symbol comma as &#44;, or {whole}"
    if in_acceptor and parts != items(text, ",") and max(map(len, map(unescape, parts))) > 1:
        return f"{text!r} may be a list of inputs; --labels list splits it, and {whole}"
    return None


def is_epsilon(symbol: str, in_acceptor: bool) -> bool:
    """Words such as `epsilon` count only in acceptors: protocols use them as plain outputs."""
    word = symbol.strip("$").removeprefix("\\").removeprefix("var").lower()
    return symbol in EPSILON_SPELLINGS or (in_acceptor and word in EPSILON_WORDS)


def _symbol(text: str, in_acceptor: bool = False) -> str:
    symbol = unescape(text)
    return EPSILON if is_epsilon(symbol, in_acceptor) else symbol


def plain_moves(label: list[str], whole: bool) -> list[Move]:
    """`a`, or several inputs on lines of their own or between commas or bars."""
    parts = [" ".join(label)] if whole else [item for line in label for item in items(line)]
    return [(_symbol(part, in_acceptor=True), None) for part in parts]


def paired_moves(separator: str) -> Callable[[list[str], bool], list[Move]]:
    """`in/out`, split at the first separator; also `a, b/out`, and several such pairs."""

    def moves(label: list[str], whole: bool) -> list[Move]:
        pairs = label if all(separator in line for line in label) else [" ".join(label)]
        found: list[Move] = []
        for line in pairs:
            for pair in [line] if whole else _pairs(line, separator):
                reads, _, writes = pair.partition(separator)
                if not reads and writes.lstrip().startswith(separator):  # the separator as input
                    reads, writes = separator, writes.lstrip()[1:]
                inputs = [reads] if whole else items(reads)
                found += [(_symbol(symbol), _symbol(writes)) for symbol in inputs]
        return found

    return moves


def _pairs(line: str, separator: str) -> list[str]:
    for parts in (items(line, ","), items(line, ";"), items(line, "|"), line.split()):
        if len(parts) > 1 and all(separator in part.strip(separator) for part in parts):
            return parts
    return [line]


def spelled(symbol: str, output: str | None) -> str:
    """The label for one move, with its separators escaped only if it would read back otherwise."""
    for separators in ("", ",;| ", ",;| []{}-–.…Σe"):
        label = escape(symbol, separators + ("/:" if output is None else "/")) or "ε"
        if output is not None:
            label += "/" + (escape(output, separators) or "ε")
        read = plain_moves if output is None else paired_moves("/")
        plain = output is None
        if read([label], False) == [(symbol, output)] and not doubt(label.partition("/")[0], plain):
            break
    return label


def stacked_moves(label: list[str], whole: bool) -> list[Move]:
    """Inputs on the first line, and the output on the second."""
    return [(_symbol(s), _symbol(label[1])) for s in ([label[0]] if whole else items(label[0]))]


def name_and_output(text: str, node: str, is_record: bool) -> tuple[str, str | None]:
    """The parts of a state's label: a record's fields, `name|output` or `name/output`."""
    if "|" in text and (is_record or (text.startswith("{") and text.endswith("}"))):
        # Braces only turn a record's layout, and <port> only names a field.
        name, *fields = map(unescape, re.sub(r"<[^<>|]*>|[{}]", "", text).split("|"))
        return name, "|".join(filter(None, fields))
    if is_record:
        text = re.sub(r"<[^<>|]*>|[{}]", "", text)
    found = re.fullmatch(rf"({re.escape(node)}\s*|[^|/]*)[|/](.*)", text)
    return (unescape(found[1]), unescape(found[2])) if found else (unescape(text), None)
