"""A regular expression for a machine, by removing its states one at a time."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from operator import attrgetter

from neuromata.automata.algorithms.determinize import as_dfa
from neuromata.automata.algorithms.languages import reverse
from neuromata.automata.algorithms.minimization import minimize
from neuromata.automata.algorithms.reshape import trim
from neuromata.automata.alphabet import listed, numbered
from neuromata.automata.errors import LimitError, NeuromataError
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Machine, reads_others
from neuromata.automata.patterns.expressions import (
    EMPTY_WORD,
    Expression,
    Notation,
    choice,
    one_of,
    repeat,
    sequence,
)
from neuromata.automata.patterns.syntaxes import SYNTAXES
from neuromata.automata.probabilistic import without_probabilities

_SOURCE, _SINK = -1, -2
_FEW_STATES, _FEW_TRANSITIONS = 200, 100_000
"""Up to this many states and transitions, the reversed machine is tried too."""


def to_regex(machine: Machine, *, syntax: str = "python", limits: Limits = DEFAULT_LIMITS) -> str:
    """Return a pattern for an acceptor's words. It is simplified, but not always the shortest.

    Args:
        syntax: "python", for `re.fullmatch`; "textbook", as in `(0+1)*01`; or "named", for
            symbols of several letters.

    >>> import neuromata as nm
    >>> machine = nm.from_regex("(0|1)*01")
    >>> to_regex(machine), to_regex(machine, syntax="textbook")
    ('[01]*01', '(0+1)*01')

    Raises:
        NeuromataError: it is no acceptor, or the syntax cannot spell its symbols.
        LimitError: the pattern, which can be exponentially longer than the machine, passes
            `regex_length` or `regex_depth`.

    References:
        Delgado and Morais, "Approximation to the smallest regular expression for a given
        regular language", CIAA 2004, for the order of the states.
    """
    if syntax not in SYNTAXES:
        raise NeuromataError(f"no syntax is called {syntax!r}; choose from {listed(SYNTAXES)}")
    if not isinstance(machine, Machine) or not machine.is_acceptor:
        raise NeuromataError(f"a pattern needs a DFA or an NFA, not a {type(machine).__name__}")
    if syntax != "named" and (long := [s for s in machine.inputs if len(s) > 1]):
        raise NeuromataError(
            f"the {syntax} syntax reads single letters, not {listed(long, 3)}; "
            'pass --syntax named (syntax="named")'
        )
    if syntax == "python" and reads_others(machine):
        machine = machine._over("\n")  # a pattern knows whether its wildcards match a line break
    texts, refusals = {}, []
    candidates = sorted(_machines_for(machine, limits), key=lambda pair: pair[0].state_count)
    for candidate, backwards in candidates:
        try:
            expression = _eliminated(candidate, backwards, limits)
            text = Notation(syntax, frozenset(machine.inputs), limits).written(expression)
            limits.check("regex_length", len(text), f"the pattern has {len(text):,} characters")
        except LimitError as error:
            refusals.append(error)
        else:
            # Nesting is harder on a reader than length.
            texts[text] = len(text) + 2 * (expression.depth if expression else 0)
            # No later attempt need go on once it is far longer than this one.
            longest = 10 * (len(text) + 20)
            limits = replace(limits, regex_length=min(limits.regex_length, longest))
    if not texts:
        raise refusals[0]
    return min(texts, key=texts.__getitem__)


def _machines_for(machine: Machine, limits: Limits) -> Iterator[tuple[Machine, bool]]:
    """Yield machines for the same words, each with whether it reads them backwards.

    A language about how words end is far simpler backwards, and an NFA may be smaller than both.
    """
    modest = replace(limits, determinized_states=min(limits.determinized_states, 10 * _FEW_STATES))
    try:
        dfa = trim(minimize(without_probabilities(as_dfa(machine, modest))))
    except LimitError:
        yield machine, False
        return
    yield dfa, False
    if dfa.state_count <= _FEW_STATES and dfa.transition_count <= _FEW_TRANSITIONS:
        with suppress(LimitError):
            yield trim(reverse(dfa, limits=modest)), True
    if machine.state_count < dfa.state_count:
        yield machine, False


def _eliminated(machine: Machine, backwards: bool, limits: Limits) -> Expression | None:
    size = machine.state_count
    limits.check("regex_length", size, f"the machine has {size:,} states to spell out")
    graph = _Graph(machine, backwards, limits)
    queue = sorted((graph.cost(state), state) for state in range(size))
    while queue:
        cost, state = heapq.heappop(queue)
        if state in graph.leaving and cost == graph.cost(state):
            for neighbour in graph.remove(state):
                heapq.heappush(queue, (graph.cost(neighbour), neighbour))
    return graph.leaving[_SOURCE].get(_SINK)


class _Graph:
    """A machine whose edges read expressions, with one source and one sink."""

    def __init__(self, machine: Machine, backwards: bool, limits: Limits) -> None:
        numbers = numbered(machine.states)
        states = [_SOURCE, _SINK, *numbers.values()]
        self.leaving: dict[int, dict[int, Expression]] = {state: {} for state in states}
        self.entering: dict[int, dict[int, Expression]] = {state: {} for state in states}
        self.length, self.limits = 0, limits
        # State by state, so that a machine with too much to spell out is refused early.
        for source, transitions in groupby(machine.transitions(), attrgetter("source")):
            bundles = defaultdict(set)
            for _, symbol, _, target in transitions:
                bundles[(numbers[source], numbers[target])[:: -1 if backwards else 1]].add(symbol)
            for (p, q), symbols in bundles.items():
                if "" in symbols:
                    self._add(p, q, EMPTY_WORD)
                if symbols := symbols - {""}:
                    self._add(p, q, one_of(symbols))
        ends = [sorted(map(numbers.__getitem__, s)) for s in (machine.starts, machine.accepting)]
        for state in ends[backwards]:
            self._add(_SOURCE, state, EMPTY_WORD)
        for state in ends[not backwards]:
            self._add(state, _SINK, EMPTY_WORD)

    def cost(self, state: int) -> tuple[int, int]:
        """Return how much the expressions grow if this state goes, and their new size for ties."""
        into, out = (
            [label.size for other, label in edges[state].items() if other != state]
            for edges in (self.entering, self.leaving)
        )
        loop = self.leaving[state].get(state, EMPTY_WORD).size
        copied = sum(into) * len(out) + sum(out) * len(into) + loop * len(into) * len(out)
        return copied - sum(into) - sum(out) - loop, copied

    def remove(self, state: int) -> set[int]:
        """Lead every path around the state, and return its neighbours."""
        into, out = self.entering.pop(state), self.leaving.pop(state)
        into.pop(state, None)
        loop = repeat(out.pop(state, EMPTY_WORD), 0, None)
        self.length -= loop.length + sum(self.leaving[p].pop(state).length for p in into)
        self.length -= sum(self.entering[q].pop(state).length for q in out)
        for p, before in into.items():
            for q, after in out.items():
                depth = self._add(p, q, sequence(before, loop, after)).depth
                self.limits.check("regex_depth", depth, "the pattern nests too deeply")
        return {*into, *out} - {_SOURCE, _SINK}

    def _add(self, source: int, target: int, label: Expression) -> Expression:
        if (present := self.leaving[source].get(target)) is not None:
            self.length -= present.length
            label = choice(present, label)
        self.leaving[source][target] = self.entering[target][source] = label
        self.length += label.length
        self.limits.check("regex_length", self.length, "the pattern grows too long")
        return label
