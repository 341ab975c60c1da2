"""Regular expressions in Python's syntax, read by Python's own parser."""

import importlib
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import filterfalse
from typing import Any, NamedTuple

from neuromata.automata.algorithms.languages import minimal_dfa
from neuromata.automata.alphabet import (
    CATEGORIES,
    EPSILON,
    OTHER,
    Word,
    checked_names,
    listed,
    numbered,
    parse_word,
)
from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import LimitError, NeuromataError, warn
from neuromata.automata.kinds import DFA
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.patterns.syntaxes import named_symbols, textbook_hint, translate
from neuromata.automata.tables import Tables

_parser: Any = importlib.import_module("re._parser")
_compiler: Any = importlib.import_module("re._compiler")

_LETTERS = {"LITERAL", "NOT_LITERAL", "ANY", "IN"}
_REPEATS = {"MAX_REPEAT", "MIN_REPEAT"}
_CATEGORIES = {"CATEGORY_DIGIT": r"\d", "CATEGORY_WORD": r"\w", "CATEGORY_SPACE": r"\s"}
_SOME_LETTERS = "٠०๐א中ก\u00a0\u2003\u3000"
"""Digits, letters and blanks beyond ASCII, of scripts that few patterns name all of."""


class _Node(NamedTuple):
    name: str
    argument: Any
    flags: int
    copies: int
    """How many times the repetitions around it spell it out."""


class Pattern(DFA):
    """The DFA of a pattern with wildcards. It keeps the text, to read it over further symbols."""

    _source: tuple[str, str, Limits]
    _latest: "Pattern"
    """The pattern over all letters met so far, kept so that it is seldom compiled again."""

    def __init__(self, text: str, syntax: str, limits: Limits, symbols: Iterable[str]) -> None:
        inputs = tuple(sorted(set(symbols), key=lambda symbol: (symbol == OTHER, symbol)))
        self._adopt(_tables(text, syntax, inputs, limits), inputs, (), None)
        vars(self).update(_source=(text, syntax, limits))

    from_tables = DFA.from_tables  # type: ignore[assignment]  # what is made of it has no text

    def _over(self, symbols: Iterable[str]) -> "Pattern":
        any_length = self._source[1] != "python"
        new = {s for s in symbols if len(s) == 1 or (s and any_length)}.difference(self.inputs)
        return Pattern(*self._source, (*self.inputs, *new)) if new else self

    def _stand_ins(self) -> dict[str, str]:
        """Return, for each class of symbols that the pattern tells apart, one it does not name."""
        if self._source[1] != "python":
            return {"symbol": OTHER}
        sorts = {r"\d": r"\d", r"\w": r"[^\W\d]", r"\s": r"\s"}
        letters = set(_SOME_LETTERS).difference(self.inputs)
        found = {name: sorted(filter(re.compile(p).match, letters)) for name, p in sorts.items()}
        return {name: each[0] for name, each in found.items() if each} | {"letter": OTHER}

    def accepts(self, word: Iterable[str]) -> bool:
        word = word if isinstance(word, str) else tuple(word)
        if isinstance(word, str) and self._source[1] == "named":
            word = parse_word(word, self.inputs)
        vars(self)["_latest"] = vars(self).get("_latest", self)._over(word)
        return DFA.accepts(self._latest, word)

    def __reduce__(self) -> tuple[Any, ...]:
        return Pattern, (*self._source, self.inputs)

    def __repr__(self) -> str:
        return super().__repr__().replace("Pattern", "DFA")


def from_regex(
    pattern: str,
    inputs: Iterable[str] | None = None,
    *,
    syntax: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> DFA:
    """Return the minimal DFA of the words that `re.fullmatch` matches.

    `syntax` is "python" by default. It may also be "textbook", as in `(0+1)*01`, or "named", as
    in `login (get | put)* quit`.

    `inputs` fixes the alphabet. Otherwise it is the symbols that the pattern names, in both cases
    under `(?i)`, with the ASCII ones of `\\d`, `\\w` and `\\s`. A wildcard then also matches the
    symbols of any word, machine or network that this one meets. In Python's syntax, a dot or a
    negated class adds the input `⍰`, which stands for every letter that is not named.

    Raises:
        NeuromataError: the pattern is malformed, or looks around or refers back.
        LimitError: the machine would be too large.

    >>> from_regex("(ab)*").accepts("abab"), from_regex("[^,]+").accepts("any text")
    (True, True)
    """
    given = None if inputs is None else checked_names(inputs, "input")
    if syntax is None and (hint := textbook_hint(pattern, given)):
        warn(hint)
    syntax = syntax or "python"
    if given is None:
        given, has_wildcards = (
            _named_letters(_nodes(_parse(pattern, limits), limits))
            if syntax == "python"
            else named_symbols(pattern, syntax)
        )
        if has_wildcards:
            return Pattern(pattern, syntax, limits, given)
    return DFA.from_tables(_tables(pattern, syntax, given, limits), given)


def _tables(pattern: str, syntax: str, alphabet: Word, limits: Limits) -> Tables:
    if syntax != "python":
        pattern, alphabet = translate(pattern, syntax, alphabet)
    tree = _parse(pattern, limits)
    nodes = list(_nodes(tree, limits))
    if long := [symbol for symbol in alphabet if len(symbol) > 1]:
        raise NeuromataError(
            f"a regular expression reads single letters, not {listed(long)}; "
            'pass --syntax named (syntax="named")'
        )
    if OTHER in alphabet and OTHER not in pattern:
        # A range may hold the sign itself, so a letter that is truly not named takes its place.
        signs = filter(re.compile(r"[^\w\s]").match, map(chr, range(sys.maxunicode + 1)))
        unnamed = next(filterfalse(set(alphabet).__contains__, signs), OTHER)
        alphabet = tuple(unnamed if letter == OTHER else letter for letter in alphabet)
    size = sum(node.copies for node in nodes)
    limits.check("states", size, f"the repetitions expand to {size:,} states")
    # A machine has a state for each letter of its shortest word, and of its longest if any.
    length = max(width for width in (0, *tree.getwidth()) if width <= size)
    limits.check("determinized_states", length, f"the pattern counts {length:,} letters")

    # Letters that the pattern treats alike share a column until the end, so classes cost little.
    matches = _matches(nodes, alphabet)
    firsts: dict[tuple[int, ...], str] = {}
    sets: dict[str, list[int]] = {letter: [] for letter in alphabet}
    for number, letters in enumerate(matches.values()):
        for letter in letters:
            sets[letter].append(number)
    stand_ins = [firsts.setdefault(tuple(sets[letter]), letter) for letter in alphabet]
    columns = numbered(firsts.values())
    reads = {key: [s for s in letters if s in columns] for key, letters in matches.items()}
    tables = minimal_dfa(_thompson(tree, reads, tuple(columns), limits), limits).tables
    cells = len(tables.targets) * len(alphabet)
    limits.check("table_cells", cells, f"the transition table has {cells:,} cells")
    targets = tables.targets[:, [columns[letter] for letter in stand_ins]]
    return replace(tables, targets=targets)


def _parse(pattern: str, limits: Limits) -> Any:
    depth = 0
    for token in re.findall(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]?|[()]", pattern, re.DOTALL):
        depth += (token == "(") - (token == ")")
        limits.check("regex_depth", depth, "the regular expression nests too deeply")
    try:
        return _parser.parse(pattern)
    except (re.error, OverflowError, ValueError) as error:
        raise NeuromataError(f"bad regular expression: {error}") from None
    except RecursionError:
        raise LimitError("the regular expression nests too deeply for Python's parser") from None


def _scoped(flags: int, group: Any) -> int:
    """Return the flags inside a group, in which the ASCII and Unicode flags replace each other."""
    _, added, removed, _ = group
    if added & (re.ASCII | re.UNICODE):
        flags &= ~int(re.ASCII | re.UNICODE)
    return int((flags | added) & ~removed)


def _never_matches(name: str, argument: Any) -> bool:
    """Tell whether a node is `(?!)`, the usual way to write the empty language."""
    return name == "FAILURE" or (name == "ASSERT_NOT" and not argument[1])


def _nodes(tree: Any, limits: Limits) -> Iterator[_Node]:
    """Yield each node of the parsed pattern, and refuse those that no finite machine can match."""
    pending = [(tree, tree.state.flags, 1, True, True)]
    while pending:
        sequence, flags, copies, at_start, at_end = pending.pop()
        inner = [place for place, node in enumerate(sequence) if str(node[0]) != "AT"]
        for position, (operation, argument) in enumerate(sequence):
            name = str(operation)
            first = at_start and (not inner or position <= inner[0])
            last = at_end and (not inner or position >= inner[-1])
            if name == "BRANCH":
                pending += [(branch, flags, copies, first, last) for branch in argument[1]]
            elif name == "SUBPATTERN":
                pending.append((argument[3], _scoped(flags, argument), copies, first, last))
            elif name in _REPEATS:
                low, high, body = argument
                count = low + 1 if high == _parser.MAXREPEAT else high
                limits.check("regex_repeat", max(low, count - 1), f"a repetition counts to {count}")
                once = high <= 1
                pending.append((body, flags, copies * max(count, 1), first and once, last and once))
            elif name == "AT":
                anchor = str(argument)
                if "BOUNDARY" in anchor:
                    raise NeuromataError(r"the word boundaries \b and \B are not supported")
                if not ((first and "BEGINNING" in anchor) or (last and "END" in anchor)):
                    raise NeuromataError("anchors are supported only at the ends of the pattern")
            elif name not in _LETTERS and not _never_matches(name, argument):
                raise NeuromataError(
                    "back-references, look-arounds, conditionals, atomic groups and possessive "
                    "repeats are not supported"
                )
            yield _Node(name, argument, flags, copies)


def _named_letters(nodes: Iterable[_Node]) -> tuple[Word, bool]:
    """Return the letters that the pattern names, and whether it matches any others."""
    items: set[tuple[str, Any, int]] = set()
    for name, argument, flags, _ in nodes:
        if name in _LETTERS:
            parts = argument if name == "IN" else [(name, argument)]
            items.update((str(kind), value, flags) for kind, value in parts)
    letters: set[str] = set()
    for name, argument, flags in items:
        named: Iterable[str] = ()
        if name in ("LITERAL", "NOT_LITERAL"):
            named = [chr(argument)]
        elif name == "RANGE":
            named = set(map(chr, range(argument[0], argument[1] + 1))) - {OTHER}
        elif name == "CATEGORY":
            named = CATEGORIES[_CATEGORIES[str(argument).replace("NOT_", "")]]
        letters.update(named)
        if flags & re.IGNORECASE:
            cased = [letter for letter in named if letter.isascii() or not flags & re.ASCII]
            letters.update(o for s in cased for o in (s.lower(), s.upper()) if len(o) == 1)
        if name in ("ANY", "NOT_LITERAL", "NEGATE") or "NOT" in str(argument):
            letters.add(OTHER)
    has_category = any(name == "CATEGORY" for name, _, _ in items)
    return tuple(sorted(letters)), has_category or OTHER in letters


def _matches(nodes: list[_Node], alphabet: Word) -> dict[tuple[str, int], list[str]]:
    """Return the letters that each literal or class matches under its flags, as `re` finds them."""
    matches, text = {}, "".join(alphabet)
    for name, argument, flags, _ in nodes:
        if name in _LETTERS and (key := (f"{name}{argument}", flags)) not in matches:
            single = _parser.SubPattern(_parser.State(), [(getattr(_parser, name), argument)])
            single.state.flags = flags
            matches[key] = _compiler.compile(single).findall(text)
    return matches


def _thompson(
    tree: Any, reads: dict[tuple[str, int], list[str]], alphabet: Word, limits: Limits
) -> Blueprint:
    """Build an NFA by Thompson's construction. Each loop gets a state of its own."""
    nfa = Blueprint(["start"], {"end"}, inputs=alphabet, limits=limits)
    nfa.add_states("start", "end")

    def state() -> str:
        return nfa.new_state(str(len(nfa.states)))

    pending = [(tree, "start", "end", tree.state.flags)]
    while pending:
        sequence, source, end, flags = pending.pop()
        if not sequence:
            nfa.add(source, EPSILON, end)
        for position, node in enumerate(sequence, 1):
            name, argument = str(node[0]), node[1]
            target = end if position == len(sequence) else state()
            if name in _LETTERS:
                for letter in reads[f"{name}{argument}", flags]:
                    nfa.add(source, letter, target)
            elif name == "BRANCH":
                pending += [(branch, source, target, flags) for branch in argument[1]]
            elif name == "SUBPATTERN":
                pending.append((argument[3], source, target, _scoped(flags, argument)))
            elif name in _REPEATS:
                low, high, body = argument
                endless = high == _parser.MAXREPEAT
                for count in range(low if endless else high):
                    if count >= low:
                        nfa.add(source, EPSILON, target)
                    pending.append((body, source, source := state(), flags))
                if endless:
                    nfa.add(source, EPSILON, source := state())
                    pending.append((body, source, source, flags))
                nfa.add(source, EPSILON, target)
            elif not _never_matches(name, argument):
                nfa.add(source, EPSILON, target)
            source = target
        limits.check("states", len(nfa.edges), "the pattern expands to too many transitions")
    return nfa
