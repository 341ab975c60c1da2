"""The machines that accept or reject a word. The first state written is the default start."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from neuromata.automata.alphabet import EPSILON
from neuromata.automata.blueprint import Blueprint
from neuromata.automata.machine import Deterministic, Machine, Transition
from neuromata.automata.notation import Names, checked_state, entries, state_names


class DFA(Deterministic):
    """A deterministic acceptor. It rejects on a missing transition.

    >>> DFA({"even": {"a": "odd"}, "odd": {"a": "even"}}, accepting={"even"}).accepts("aa")
    True

    Raises:
        NeuromataError: if a name is not a non-empty string, or names no state.
    """

    kind = "dfa"
    is_acceptor = True

    def __init__(
        self,
        transitions: Mapping[str, Mapping[str, str]],
        *,
        accepting: Names,
        start: str | None = None,
        inputs: Iterable[str] | None = None,
    ) -> None:
        blueprint = Blueprint(accepting=set(state_names(accepting)), inputs=inputs)
        for source, symbol, target in entries(transitions, start, blueprint):
            blueprint.add(source, symbol, checked_state(target))
        self._fill(blueprint)


class NFA(Machine):
    """A nondeterministic acceptor, which is determinised wherever a DFA is needed.

    >>> NFA({"p": {"a": {"p", "q"}}, "q": {"": "r"}}, accepting={"r"}).accepts("aa")
    True

    Raises:
        NeuromataError: if a name is not a non-empty string, or names no state.
    """

    kind = "nfa"
    is_acceptor = True
    _states: tuple[str, ...]
    _starts: tuple[str, ...]
    _accepting: frozenset[str]
    _transitions: tuple[Transition, ...]

    def __init__(
        self,
        transitions: Mapping[str, Mapping[str, Names]],
        *,
        accepting: Names,
        start: Names | None = None,
        inputs: Iterable[str] | None = None,
    ) -> None:
        blueprint = Blueprint(accepting=set(state_names(accepting)), inputs=inputs)
        for source, symbol, targets in entries(transitions, start, blueprint):
            for target in state_names(targets):
                blueprint.add(source, symbol, target)
        self._fill(blueprint)

    def _fill(self, blueprint: Blueprint) -> None:
        vars(self).update(
            inputs=blueprint.input_alphabet(),
            _states=blueprint.checked_states(),
            _starts=tuple(dict.fromkeys(blueprint.starts)),
            _accepting=frozenset(blueprint.accepting or ()),
            _transitions=tuple(
                Transition(source, symbol, EPSILON, target)
                for source, symbol, _, target in blueprint.edges
            ),
        )

    @property
    def states(self) -> tuple[str, ...]:
        return self._states

    @property
    def starts(self) -> tuple[str, ...]:
        return self._starts

    @property
    def accepting(self) -> frozenset[str]:
        return self._accepting

    @property
    def is_complete(self) -> bool:
        reading = sum(symbol != EPSILON for _, symbol in self._moves)
        return reading == len(self.states) * len(self.inputs)

    def transitions(self) -> Iterator[Transition]:
        return iter(self._transitions)

    @cached_property
    def _moves(self) -> dict[tuple[str, str], list[str]]:
        moves = defaultdict(list)
        for source, symbol, _, target in self._transitions:
            moves[source, symbol].append(target)
        return dict(moves)

    def _closure(self, states: Iterable[str]) -> set[str]:
        closed = set(states)
        pending = list(closed)
        while pending:
            found = set(self._moves.get((pending.pop(), EPSILON), ())) - closed
            closed |= found
            pending += found
        return closed

    def _subsets(self, word: Iterable[str]) -> Iterator[tuple[set[str], str]]:
        """Yield the active states and the next symbol at each place, and ε as the last symbol."""
        active = self._closure(self.starts)
        for number in self._encoded(word):
            symbol = self.inputs[number]
            yield active, symbol
            active = self._closure(t for s in active for t in self._moves.get((s, symbol), ()))
        yield active, EPSILON

    def accepts(self, word: Iterable[str]) -> bool:
        subsets = self._subsets(word)
        return any(not symbol and active & self.accepting for active, symbol in subsets)

    def path(self, word: Iterable[str]) -> tuple[Transition, ...]:
        """Return the transitions that any run on the word takes."""
        return tuple(
            Transition(source, read, EPSILON, target)
            for active, symbol in self._subsets(word)
            for source in sorted(active)
            for read in dict.fromkeys((EPSILON, symbol))
            for target in self._moves.get((source, read), ())
        )
