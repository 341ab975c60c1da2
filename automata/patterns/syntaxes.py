"""Two further syntaxes for regular expressions, each read by translating it into Python's.

The textbook syntax is that of automata courses: `(0+1)*01`. The named syntax has Python's
operators over whole symbols: `login (get | put)* quit`. In the translation, each symbol is
one letter that means nothing to Python's parser.
"""

import difflib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from neuromata.automata.alphabet import EPSILON, EPSILON_SPELLINGS, Word, listed
from neuromata.automata.errors import NeuromataError

SYNTAXES = ("python", "textbook", "named")
TEXTBOOK_OPERATORS = {
    **dict.fromkeys("+|∪", "|"),
    **dict.fromkeys(["*", "∗", "^*", "^{*}"], "*"),
    **dict.fromkeys(["⁺", "^+", "^{+}"], "+"),
    **dict.fromkeys("·∘", ""),
    **dict.fromkeys((s for s in (*EPSILON_SPELLINGS, "Λ") if len(s) == 1), "()"),
    **dict.fromkeys("∅Ø", "[]"),
    **dict.fromkeys("Σ∑", "."),
    "(": "(",
    ")": ")",
}
"""Each with the operator of the named syntax that means the same."""
PYTHON_ONLY = ".?[]{}^$\\"
BARE_NAME = r'[^\s()|*+?{}\[\]/."~^,∅]+'

_NAME = rf'\.|~?(?:"(?:[^"]|"")*"|{BARE_NAME})'
_STEP = rf"(?:{_NAME})(?:\s*/\s*(?:{_NAME}))?"
_SET = r'\[(?P<set>\^?(?:"(?:[^"]|"")*"|[^\]"])*)\]'
_NAMED_TOKEN = re.compile(rf"(?P<step>{_STEP})|{_SET}|\{{\d*,?\d*\}}|\S")
# In a rule, a $ at the end of a bare name is an anchor, and so is \Z.
_RULE_TOKEN = re.compile(rf"\\Z|(?P<step>{_STEP})(?<!\$)|{_SET}|\{{\d*,?\d*\}}|\S")
_FIRST_LETTER = 0x10000  # From here on there are no surrogates, and nothing that Python treats.

Step = tuple[str, ...]
"""What a pattern reads at once: an input, and then any outputs."""
_Token = str | frozenset[int]
"""An operator, or the steps that one place of the pattern matches."""


def named_symbols(pattern: str, syntax: str) -> tuple[Word, bool]:
    """Return the symbols that a textbook or named pattern names, and whether it has a wildcard.

    >>> named_symbols("login (get | put)*", "named"), named_symbols("Σ*1", "textbook")
    ((('get', 'login', 'put'), False), (('1',), True))
    """
    matches = list(_NAMED_TOKEN.finditer(_as_named(pattern, syntax)))
    texts = (match["step"] or (match["set"] or "").removeprefix("^") for match in matches)
    names = {name for text in texts for name in re.findall(_NAME, text)}
    symbols = {_unquoted(name) for name in names if name[0] not in ".~"} - {EPSILON}
    negates = any(match[0].startswith("[^") for match in matches)
    return tuple(sorted(symbols)), negates or any(name[0] in ".~" for name in names)


def translate(pattern: str, syntax: str, symbols: Word) -> tuple[str, Word]:
    """Return a textbook or named pattern in Python's syntax, and the letter of each symbol.

    Raises:
        NeuromataError: the pattern is malformed, or names a symbol that is not among these.
    """
    return over_steps(_as_named(pattern, syntax), [(symbol,) for symbol in symbols])


def letter_of(step: int) -> str:
    return chr(_FIRST_LETTER + step)


def over_steps(
    pattern: str,
    steps: Sequence[Step],
    alphabets: Sequence[Word] | None = None,
    anchors: Mapping[str, str] | None = None,
) -> tuple[str, Word]:
    """Return a named pattern in Python's syntax, and the letter that stands for each step.

    `alphabets` are the inputs, and the outputs if any, that it may name. A rule has `anchors`,
    which give the text for `^` and for `$`.
    """
    letters = tuple(map(letter_of, range(len(steps))))
    known = alphabets or [tuple(step[0] for step in steps)]
    no_step = letter_of(len(steps))
    text, opened, operand = list[str](), list[int](), None
    tokens = list(_tokens(pattern, steps, known, bool(anchors)))
    _check_anchor(tokens, "^", "()")
    _check_anchor(tokens[::-1], "$", ")(")
    for token in tokens:
        if isinstance(token, frozenset):
            operand = len(text)
            text.append("[" + ("".join(letters[n] for n in sorted(token)) or no_step) + "]")
        elif anchors and token in anchors:
            operand = len(text)
            text.append(anchors[token])
        elif token in "(|":
            if token == "|" and operand is None:
                raise NeuromataError("bad pattern: nothing stands before a union; write ε there")
            opened += [len(text)] * (token == "(")
            text.append("(?:" if token == "(" else token)
            operand = None
        elif token == ")":
            if not opened or text[-1] == "|":
                raise NeuromataError("bad pattern: a ')' closes nothing, or ends a union too soon")
            operand = opened.pop()
            text.append(token)
        elif operand is None:
            raise NeuromataError(f"bad pattern: {token!r} has nothing to repeat")
        elif text[-1][-1] in "*+?}":
            # To Python, a second repeat would make the first lazy or possessive.
            text[operand] = "(?:" + text[operand]
            text.append(")" + token)
        else:
            text.append(token)
    if opened or text[-1:] == ["|"]:
        raise NeuromataError("bad pattern: a '(' is not closed, or a union lacks its last part")
    return "".join(text), letters


def _check_anchor(tokens: Sequence[_Token], anchor: str, brackets: str) -> None:
    """Refuse an anchor that follows a step, since the rule would hold just by never matching."""
    has_step, outer = False, [False]
    for token in tokens:
        if isinstance(token, frozenset):
            has_step = True
        elif token == anchor and has_step:
            raise NeuromataError(
                "bad pattern: ^ can stand only before all steps, and $ after them; "
                "for any symbol but some, write [^a b]"
            )
        elif token == brackets[0]:
            outer.append(has_step)
        elif token == brackets[1] and len(outer) > 1:
            outer.pop()
        elif token == "|":
            has_step = outer[-1]


def textbook_hint(pattern: str, inputs: Iterable[str] | None = None) -> str | None:
    """Return a warning if a pattern read in Python's syntax looks like a textbook's, else None.

    >>> textbook_hint("(0+1)*01") is None, textbook_hint("(0|1)+01") is None
    (False, True)
    """
    signs = set(pattern).intersection("ελϵ∅∪Σ∑").difference(inputs or ())
    only_unions = not re.search(r"[|.?\[{\\]|\+(\)|$)", pattern)
    union = re.search(r"\([^()]*[^(]\+[^()]*[()]|\s\+\s|\*\+", pattern)
    if not (signs or (only_unions and union)):
        return None
    return (
        "this looks like a textbook's pattern, but in Python's syntax + repeats, and ε and ∅ are "
        "letters; choose with --syntax textbook or --syntax python (syntax=)"
    )


def _as_named(pattern: str, syntax: str) -> str:
    if syntax not in SYNTAXES:
        raise NeuromataError(f"no syntax is called {syntax!r}; choose from {listed(SYNTAXES)}")
    return " ".join(_textbook_as_named(pattern)) if syntax == "textbook" else pattern


def _textbook_as_named(pattern: str) -> Iterator[str]:
    for token in re.findall(r"\\.|\^[*+]|\^\{[*+]\}|\S", pattern, re.DOTALL):
        if token in PYTHON_ONLY:
            raise NeuromataError(
                f"bad pattern: the textbook syntax has no {token!r}; write \\{token} for the "
                "letter, or read it with --syntax python"
            )
        yield TEXTBOOK_OPERATORS.get(token, '"' + token[-1].replace('"', '""') + '"')


def _tokens(
    pattern: str, steps: Sequence[Step], known: Sequence[Word], is_rule: bool
) -> Iterator[_Token]:
    def matching(step: str) -> frozenset[int]:
        names = re.findall(_NAME, step)
        if len(names) > len(known):
            raise NeuromataError(f"{step!r} names an output, but there are only inputs here")
        if len(names) < len(known) and (text := _unquoted(step)) in {*known[1]} - {*known[0], ""}:
            raise NeuromataError(f"the pattern's {text} is an output; write ./{step}")
        reads, *writes = map(_test, names, known, ("input", "output"))
        return frozenset(
            number
            for number, (symbol, *outputs) in enumerate(steps)
            if reads(symbol) and all(any(map(test, outputs)) for test in writes)
        )

    for match in (_RULE_TOKEN if is_rule else _NAMED_TOKEN).finditer(pattern):
        if is_rule and match[0] in ("^", "$", r"\Z"):
            before = pattern[: match.end()]
            if taken := [s for part in known for s in part if "$" in s and before.endswith(s)]:
                raise NeuromataError(
                    f'bad pattern: write "{taken[0]}" in quotes for that symbol, '
                    r"or \Z for the trace's end"
                )
            yield "^" if match[0] == "^" else "$"
        elif match["step"] in EPSILON_SPELLINGS:
            yield from "()"
        elif match["step"]:
            yield matching(match["step"])
        elif match["set"] is not None:
            members = match["set"].removeprefix("^")
            if stray := re.sub(rf"{_STEP}|[\s,]", "", members):
                raise NeuromataError(f"bad pattern: {stray[0]!r} cannot stand within [ ]")
            chosen = frozenset[int]().union(*map(matching, re.findall(_STEP, members)))
            yield chosen if members == match["set"] else frozenset(range(len(steps))) - chosen
        elif match[0] == "∅":
            yield frozenset()
        elif re.fullmatch(r"[()|*+?]|\{(\d+|\d*,\d*)\}", match[0]):
            yield match[0]
        elif match[0] == "/" and len(known) > 1:
            raise NeuromataError(
                "bad pattern: a slash stands between one input and one output, as in get/data or "
                "./data; for a choice, write (./data | ./bye)"
            )
        else:
            raise NeuromataError(
                f"bad pattern: {match[0]!r} at position {match.start() + 1} means nothing there; "
                "put a symbol with such signs in double quotes"
            )


def _test(name: str, alphabet: Word, what: str) -> Callable[[str], bool]:
    """Return a test for the symbols that a name stands for. Refuse one that stands for none."""
    if name == ".":
        return lambda _: True
    text = _unquoted(name.removeprefix("~"))
    chosen = {
        symbol for symbol in alphabet if (text in symbol if name[0] == "~" else text == symbol)
    }
    if not chosen:
        near = [s for s in alphabet if text in s] or difflib.get_close_matches(text, alphabet)
        advice = f"did you mean {listed(near, 3)}?" if near else f"there are {listed(alphabet)}"
        advice += f" ~{name} is any that contains it" * any(text in s for s in alphabet)
        raise NeuromataError(f"the pattern's {name} is no {what}; {advice}")
    return chosen.__contains__


def _unquoted(name: str) -> str:
    if name in EPSILON_SPELLINGS:
        return EPSILON
    return name[1:-1].replace('""', '"') if name.startswith('"') else name
