"""Splitting the labels of a DOT file into inputs and outputs, and spelling them for our own.

Labels are split first and unescaped last, so a character reference such as `&#47;` is the one
way to keep a separator inside a symbol. Graphviz draws it as the character.
"""

import html
import re
import sys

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
    """Replace the `separators`, and whatever DOT would act on, by character references."""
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
    """Return the lines that Graphviz would show for a label, still escaped."""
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
        if found[0] in "([{":
            depth += 1
        elif found[0] in ")]}":
            depth -= 1
        elif found[0] in separators and depth == 0:
            cuts.append(found.start())
    parts = [text[a + 1 : b].strip() for a, b in zip(cuts, [*cuts[1:], len(text)], strict=True)]
    if all(parts):
        return parts
    return items(text, ",") if len(separators) > 1 else [text]


def members(symbol: str) -> list[str]:
    """Return the symbols of a range or a set, such as `[0-2]`, `a-z` or `{a,b}`."""
    if _CLASS.fullmatch(symbol) and "^" not in symbol:
        inner = symbol[1:-1]
        parts = items(inner) if "," in inner else re.findall(r"\w-\w|\S", inner)
        return [member for part in parts for member in members(part)]
    if (ends := _RANGE.fullmatch(symbol)) and ends[1] < ends[2]:
        return list(map(chr, range(ord(ends[1]), ord(ends[2]) + 1)))
    return [symbol]


def ambiguity(line: str, style: str) -> str | None:
    """Return an error message if the inputs on a label's line have two readings."""
    in_acceptor = style == "plain"
    text = line if in_acceptor else line.partition(style)[0]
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
    """Return whether a symbol spells ε. Outside acceptors, a word like `epsilon` is a symbol."""
    word = symbol.strip("$").removeprefix("\\").removeprefix("var").lower()
    return symbol in EPSILON_SPELLINGS or (in_acceptor and word in EPSILON_WORDS)


def _symbol(text: str, in_acceptor: bool = False) -> str:
    symbol = unescape(text)
    return EPSILON if is_epsilon(symbol, in_acceptor) else symbol


def moves(label: list[str], style: str, whole: bool = False) -> list[Move]:
    """Return the moves on a label's lines. Unless `whole`, its inputs may be lists.

    In the style "plain" a label has only inputs. In "stacked" it has a line of inputs above an
    output. In "/" and ":" it has pairs such as `a/x` or `a, b/x`, split at the first such sign.
    """
    if style == "plain":
        parts = [" ".join(label)] if whole else [item for line in label for item in items(line)]
        return [(_symbol(part, in_acceptor=True), None) for part in parts]
    if style == "stacked":
        pairs = [(label[0], label[1])]
    else:
        texts = label if all(style in line for line in label) else [" ".join(label)]
        if not whole:
            texts = [pair for line in texts for pair in _pairs(line, style)]
        pairs = [_sides(text, style) for text in texts]
    return [
        (_symbol(symbol), _symbol(output))
        for inputs, output in pairs
        for symbol in ([inputs] if whole else items(inputs))
    ]


def _pairs(line: str, separator: str) -> list[str]:
    """Split a line such as `a/x, b/y` into its pairs."""
    for parts in (items(line, ","), items(line, ";"), items(line, "|"), line.split()):
        if len(parts) > 1 and all(separator in part.strip(separator) for part in parts):
            return parts
    return [line]


def _sides(pair: str, separator: str) -> tuple[str, str]:
    inputs, _, output = pair.partition(separator)
    if not inputs and output.lstrip().startswith(separator):  # the separator is the input
        return separator, output.lstrip()[1:]
    return inputs, output


def spelled(symbol: str, output: str | None) -> str:
    """Return the label for one move, with no more escapes than it needs to read back the same."""
    style = "plain" if output is None else "/"
    for separators in ("", ",;| ", ",;| []{}-–.…Σe"):
        label = escape(symbol, separators + ("/:" if output is None else "/")) or "ε"
        if output is not None:
            label += "/" + (escape(output, separators) or "ε")
        if moves([label], style) == [(symbol, output)] and not ambiguity(label, style):
            break
    return label


def name_and_output(text: str, node: str, is_record: bool) -> tuple[str, str | None]:
    """Split a state's label, which may be a record's fields, `name|output` or `name/output`."""
    if "|" in text and (is_record or (text.startswith("{") and text.endswith("}"))):
        # Braces only turn a record's layout, and <port> only names a field.
        name, *fields = map(unescape, re.sub(r"<[^<>|]*>|[{}]", "", text).split("|"))
        return name, "|".join(filter(None, fields))
    if is_record:
        text = re.sub(r"<[^<>|]*>|[{}]", "", text)
    found = re.fullmatch(rf"({re.escape(node)}\s*|[^|/]*)[|/](.*)", text)
    return (unescape(found[1]), unescape(found[2])) if found else (unescape(text), None)
