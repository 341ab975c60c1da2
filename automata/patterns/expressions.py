"""Regular expressions as trees that simplify themselves as they are built, and their text."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from neuromata.automata.alphabet import EPSILON_SPELLINGS, OTHER, quote_symbol
from neuromata.automata.limits import Limits
from neuromata.automata.patterns.syntaxes import BARE_NAME, PYTHON_ONLY, TEXTBOOK_OPERATORS

_LONGEST_KEY = 200
"""A longer list of symbols is cut to a digest, as every expression around it copies the key."""


@dataclass(frozen=True)
class Expression:
    """One of some `symbols`, or a "sequence", a "choice" or a "repeat" of `parts`."""

    key: str
    """The whole tree as text, so that comparing two need not walk them."""
    form: str = field(compare=False)
    parts: tuple["Expression", ...] = field(default=(), compare=False)
    symbols: frozenset[str] = field(default=frozenset(), compare=False)
    low: int = field(default=1, compare=False)
    high: int | None = field(default=1, compare=False)
    size: int = field(default=0, compare=False)
    """The places at which it reads a symbol."""
    length: int = field(default=0, compare=False)
    """The fewest characters that its symbols take in any syntax."""
    depth: int = field(default=0, compare=False)
    nullable: bool = field(default=False, compare=False)


EMPTY_WORD = Expression("()", "sequence", nullable=True)


def one_of(symbols: Iterable[str]) -> Expression:
    chosen = frozenset(symbols)
    ordered = sorted(chosen)
    key = repr(ordered)
    runs = 1 + sum(len(a + b) > 2 or ord(b) > ord(a) + 1 for a, b in pairwise(ordered))
    if len(key) > _LONGEST_KEY:
        key = f"{key[:_LONGEST_KEY]}{hashlib.sha256(key.encode()).hexdigest()}]"
    return Expression(key, "symbols", symbols=chosen, size=1, length=1 if OTHER in chosen else runs)


def _node(form: str, parts: Sequence[Expression], low: int = 1, high: int | None = 1) -> Expression:
    nullable = [part.nullable for part in parts]
    return Expression(
        f"{form[0]}{low},{high}({''.join(part.key for part in parts)})",
        form,
        tuple(parts),
        low=low,
        high=high,
        size=sum(part.size for part in parts),
        length=sum(part.length for part in parts),
        depth=(form != "sequence") + max(part.depth for part in parts),
        nullable=low == 0 or (any(nullable) if form == "choice" else all(nullable)),
    )


def _factors(expression: Expression) -> tuple[Expression, ...]:
    return expression.parts if expression.form == "sequence" else (expression,)


def _body(expression: Expression) -> Expression:
    return expression.parts[0] if expression.form == "repeat" else expression


def repeat(body: Expression, low: int, high: int | None) -> Expression:
    if body == EMPTY_WORD or (low, high) == (1, 1) or (body.nullable and high == 1):
        return body
    if body.form == "repeat" and body.low <= 1:
        top = None if high is None or body.high is None else high * body.high
        return repeat(body.parts[0], low * body.low, top)
    if high is None and low == 0 and (body.form == "choice" or body.nullable):
        # Under a star, (a*|b) and (a*b*) are both (a|b).
        body = choice(*(_body(part) if part.low <= 1 else part for part in body.parts))
    return _node("repeat", [body], low, high)


def sequence(*expressions: Expression) -> Expression:
    parts: list[Expression] = []
    for expression in expressions:
        factors = list(_factors(expression))
        while parts and factors and _body(parts[-1]) == _body(factors[0]):
            last, first = parts.pop(), factors[0]
            top = None if last.high is None or first.high is None else last.high + first.high
            factors[0] = repeat(_body(last), last.low + first.low, top)
        parts += factors
    for place, part in enumerate(parts):
        if part.form == "repeat" and (shorter := _absorbed(parts, place)):
            return shorter
    return EMPTY_WORD if not parts else parts[0] if len(parts) == 1 else _node("sequence", parts)


def _absorbed(parts: list[Expression], place: int) -> Expression | None:
    """Merge the repeat at `place` with a copy of its body next to it, or return None.

    For example, ab(ab)*, a(ba)*b and (ab)*ab all become (ab)+.
    """
    loop = parts[place]
    body = list(_body(loop).parts) if _body(loop).form == "sequence" else []
    for before in range(min(place, len(body)) + 1 if body else 0):
        first, cut = place - before, len(body) - before
        if before and parts[first] != body[cut]:
            continue
        turned, stop = body[cut:] + body[:cut], place + 1 + cut
        if parts[first:place] + parts[place + 1 : stop] == turned:
            longer = repeat(sequence(*turned), loop.low + 1, loop.high and loop.high + 1)
            return sequence(*parts[:first], longer, *parts[stop:])
    return None


def choice(*expressions: Expression) -> Expression:
    options, optional = list[Expression](), False
    for expression in expressions:
        if expression == EMPTY_WORD or (expression.low, expression.high) == (0, 1):
            optional, expression = True, _body(expression)
        options += expression.parts if expression.form == "choice" else [expression]
    single = [option for option in dict.fromkeys(options) if option.symbols]
    if len(single) > 1:
        single = [one_of(frozenset().union(*(option.symbols for option in single)))]
    options = [option for option in dict.fromkeys(options) if option.parts]
    options = _factored(_factored(single + options, 0), -1)
    options.sort(key=lambda option: (option.size, option.key))
    whole = _node("choice", options) if len(options) > 1 else sequence(*options)
    return repeat(whole, 0, 1) if optional else whole


def _factored(options: list[Expression], end: int) -> list[Expression]:
    """Take out what options share at their start (0) or their end (-1): ab|ac is a(b|c)."""
    groups: dict[Expression, list[Expression]] = {}
    for option in options:
        groups.setdefault(_peeled(option, end)[0], []).append(option)
    result = []
    for group in groups.values():
        shared: list[Expression] = []
        rests = group
        while len(group) > 1 and EMPTY_WORD not in rests:
            outer, inner = zip(*(_peeled(rest, end) for rest in rests), strict=True)
            if len(set(outer)) > 1:
                break
            shared.append(outer[0])
            rests = list(inner)
        pieces = [*shared, choice(*rests)] if shared else group
        result.append(sequence(*(pieces[::-1] if end else pieces)))
    return result


def _peeled(expression: Expression, end: int) -> tuple[Expression, Expression]:
    """Split an expression into its first or last factor and the rest. a{3} is a and a{2}."""
    factors = list(_factors(expression))
    outer = factors[end]
    if outer.form == "repeat" and outer.low > 0:
        factors[end] = repeat(_body(outer), outer.low - 1, outer.high and outer.high - 1)
        outer = _body(outer)
    else:
        del factors[end]
    return outer, sequence(*factors)


_CHOICE, _SEQUENCE, _REPEAT, _ATOM = range(4)
_UNIONS = {"python": "|", "textbook": "+", "named": " | "}


@dataclass
class Notation:
    """A writer of one expression in one syntax, which stops once the text is too long."""

    syntax: str
    alphabet: frozenset[str]
    limits: Limits
    length: int = 0
    """The characters of the symbols so far."""

    def written(self, expression: Expression | None, binding: int = _CHOICE) -> str:
        """Return the text, in brackets if it binds less tightly than `binding`. None is ∅."""
        if expression is None:
            return r"[^\s\S]" if self.syntax == "python" else "∅"
        if expression == EMPTY_WORD:
            return "()" if self.syntax == "python" else "ε"
        gap = " " * (self.syntax == "named")
        if expression.form == "symbols":
            text, own = self._symbols(expression.symbols)
            self.length += len(text)
            self.limits.check("regex_length", self.length, "the pattern grows too long")
        elif expression.form == "choice":
            text, own = _UNIONS[self.syntax].join(map(self.written, expression.parts)), _CHOICE
        elif expression.form == "sequence":
            text = gap.join(self.written(part, _SEQUENCE) for part in expression.parts)
            own = _SEQUENCE
        else:
            text, own = self._repeat(expression, gap)
        return text if own >= binding else f"({text})"

    def _symbols(self, chosen: frozenset[str]) -> tuple[str, int]:
        symbols = sorted(chosen)
        if self.syntax == "textbook":
            special = {*TEXTBOOK_OPERATORS, *PYTHON_ONLY}
            letters = ["\\" * (s in special or s.isspace()) + s for s in symbols]
            return "+".join(letters), _CHOICE if len(letters) > 1 else _ATOM
        if self.syntax == "named":
            text = " ".join(
                s if re.fullmatch(BARE_NAME, s) and s not in EPSILON_SPELLINGS else quote_symbol(s)
                for s in symbols
            )
        elif OTHER in chosen:
            lacking = sorted(self.alphabet - chosen)
            if lacking == ["\n"] * ("\n" in self.alphabet):
                return ".", _ATOM
            return f"[^{_ranges(lacking)}]" if lacking else r"[\s\S]", _ATOM
        else:
            text = "-" if symbols == ["-"] else _ranges(symbols)
        return f"[{text}]" if len(symbols) > 1 else text, _ATOM

    def _repeat(self, expression: Expression, gap: str) -> tuple[str, int]:
        body, low, high = expression.parts[0], expression.low, expression.high
        atom = self.written(body, _ATOM)
        if (low, high) == (0, None):
            return atom + "*", _REPEAT
        if self.syntax == "textbook":
            option = "ε+" + self.written(body)
            if (low, high) == (0, 1):
                return option, _CHOICE
            rest = atom + "*" if high is None else f"({option})" * (high - low)
            return self.written(body, _SEQUENCE) * low + rest, _SEQUENCE
        if low == high and len(atom) * low <= len(atom) + 3:
            return gap.join([atom] * low), _SEQUENCE
        count = f"{{{low}}}" if low == high else f"{{{low},{high or ''}}}"
        return atom + {(0, 1): "?", (1, None): "+"}.get((low, high), count), _REPEAT


def _ranges(letters: list[str]) -> str:
    """Sorted letters as the inside of one of Python's classes."""
    text = ""
    for _, pairs in groupby(enumerate(letters), lambda pair: ord(pair[1]) - pair[0]):
        run = [re.escape(s) if s.isprintable() else ascii(s)[1:-1] for _, s in pairs]
        text += f"{run[0]}-{run[-1]}" if len(run) > 3 else "".join(run)
    return text
