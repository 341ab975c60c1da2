"""Regular expressions in Python's syntax, read by Python's own parser."""

import importlib
import re
from collections.abc import Iterable, Iterator
from typing import Any

from neuromata.automata.algorithms.languages import minimal_dfa
from neuromata.automata.alphabet import EPSILON, Word, checked_names, listed
from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import LimitError, NeuromataError, warn
from neuromata.automata.kinds import DFA
from neuromata.automata.limits import DEFAULT_LIMITS, Limits

_parser: Any = importlib.import_module("re._parser")
_compiler: Any = importlib.import_module("re._compiler")

_LETTERS = {"LITERAL", "NOT_LITERAL", "ANY", "IN"}
_REPEATS = {"MAX_REPEAT", "MIN_REPEAT"}
_ASCII = "".join(map(chr, range(128)))
_CATEGORIES = {"CATEGORY_DIGIT": r"\d", "CATEGORY_WORD": r"\w", "CATEGORY_SPACE": r"\s"}


def from_regex(
    pattern: str, inputs: Iterable[str] | None = None, *, limits: Limits = DEFAULT_LIMITS
) -> DFA:
    """The minimal DFA for the words over `inputs` that `re.fullmatch` matches.

    Without `inputs`, the alphabet is the letters that the pattern names, with the ASCII ones of
    `\\d`, `\\w` and `\\s`. A dot or a negated class matches within the alphabet.

    >>> from_regex("(ab)*").accepts("abab")
    True
    """
    tree = _parse(pattern, limits)
    nodes = list(_nodes(tree, limits))
    alphabet = _named_letters(nodes) if inputs is None else checked_names(inputs, "input")
    if long := [symbol for symbol in alphabet if len(symbol) > 1]:
        raise NeuromataError(f"a regular expression reads single letters, not {listed(long)}")
    size = sum(copies for _, _, copies in nodes)
    limits.check("states", size, f"the repetitions expand to {size:,} states")
    return minimal_dfa(_thompson(tree, alphabet, limits), limits)


def _parse(pattern: str, limits: Limits) -> Any:
    depth = 0
    for token in re.findall(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|[()]", pattern, re.DOTALL):
        depth += (token == "(") - (token == ")")
        limits.check("regex_depth", depth, "the regular expression nests too deeply")
    try:
        return _parser.parse(pattern)
    except (re.error, OverflowError) as error:
        raise NeuromataError(f"bad regular expression: {error}") from None
    except RecursionError:
        raise LimitError("the regular expression nests too deeply for Python's parser") from None


def _nodes(tree: Any, limits: Limits) -> Iterator[tuple[str, Any, int]]:
    """Each node with its number of copies, refusing what no finite automaton can do."""
    pending = [(tree, 1, True, True)]
    while pending:
        sequence, copies, at_start, at_end = pending.pop()
        for position, (operation, argument) in enumerate(sequence):
            name = str(operation)
            first, last = at_start and position == 0, at_end and position == len(sequence) - 1
            if name == "BRANCH":
                pending += [(branch, copies, first, last) for branch in argument[1]]
            elif name == "SUBPATTERN":
                pending.append((argument[3], copies, first, last))
            elif name in _REPEATS:
                low, high, body = argument
                count = low + 1 if high == _parser.MAXREPEAT else high
                limits.check("regex_repeat", max(low, count - 1), f"a repetition counts to {count}")
                pending.append((body, copies * max(count, 1), False, False))
            elif name == "AT":
                anchor = str(argument)
                if not ((first and "BEGINNING" in anchor) or (last and "END" in anchor)):
                    raise NeuromataError("anchors are supported only at the ends of the pattern")
            elif name not in _LETTERS:
                raise NeuromataError(
                    "back-references, look-arounds, conditionals, atomic groups and possessive "
                    "repeats are not supported"
                )
            yield name, argument, copies


def _named_letters(nodes: list[tuple[str, Any, int]]) -> Word:
    items = [(name, argument) for name, argument, _ in nodes]
    items += [
        (str(name), value) for kind, members, _ in nodes if kind == "IN" for name, value in members
    ]
    letters: set[str] = set()
    open_ended = False
    for name, argument in items:
        if name in ("LITERAL", "NOT_LITERAL"):
            letters.add(chr(argument))
        elif name == "RANGE":
            letters.update(map(chr, range(argument[0], argument[1] + 1)))
        elif name == "CATEGORY":
            letters.update(re.findall(_CATEGORIES[str(argument).replace("NOT_", "")], _ASCII))
        open_ended |= name in ("ANY", "NOT_LITERAL", "NEGATE")
        open_ended |= name == "CATEGORY" and "NOT" in str(argument)
    alphabet = tuple(sorted(letters))
    if open_ended:
        warn(
            f"a dot or a negated class matches only the pattern's letters ({listed(alphabet)}); "
            "give the alphabet with --inputs (inputs=)"
        )
    return alphabet


def _thompson(tree: Any, alphabet: Word, limits: Limits) -> Blueprint:
    """Wire each piece between two states. Loops get states of their own, so none leaks out."""
    nfa = Blueprint(["start"], {"end"}, inputs=alphabet, limits=limits)
    nfa.add_states("start", "end")
    matches: dict[tuple[str, int], list[str]] = {}

    def state() -> str:
        return nfa.new_state(str(len(nfa.states)))

    def letters(node: Any, flags: int) -> list[str]:
        key = repr(node), flags
        if key not in matches:
            single = _compiler.compile(_parser.SubPattern(_parser.State(), [node]), flags)
            matches[key] = [letter for letter in alphabet if single.fullmatch(letter)]
        return matches[key]

    pending = [(tree, "start", "end", tree.state.flags)]
    while pending:
        sequence, source, end, flags = pending.pop()
        if not sequence:
            nfa.add(source, EPSILON, end)
        for position, node in enumerate(sequence, 1):
            name, argument = str(node[0]), node[1]
            target = end if position == len(sequence) else state()
            if name in _LETTERS:
                for letter in letters(node, flags):
                    nfa.add(source, letter, target)
            elif name == "BRANCH":
                pending += [(branch, source, target, flags) for branch in argument[1]]
            elif name == "SUBPATTERN":
                pending.append((argument[3], source, target, (flags | argument[1]) & ~argument[2]))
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
            else:
                nfa.add(source, EPSILON, target)
            source = target
        limits.check("states", len(nfa.edges), "the pattern expands to too many transitions")
    return nfa
