"""The five kinds of machine, as they are written by hand. The first state is the default start."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from neuromata.automata.alphabet import EPSILON, Word, encode_word, listed
from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import NeuromataError
from neuromata.automata.machine import Deterministic, Machine, Transducer, Transition
from neuromata.automata.tables import Tables

Names = str | Iterable[str]


class DFA(Deterministic):
    """A deterministic acceptor. It rejects on a missing transition.

    >>> DFA({"even": {"a": "odd"}, "odd": {"a": "even"}}, accepting={"even"}).accepts("aa")
    True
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
        blueprint = Blueprint(accepting=set(_names(accepting)), inputs=inputs)
        for source, symbol, target in _entries(transitions, start, blueprint):
            blueprint.add(source, symbol, _state(target))
        self._fill(blueprint)


class Mealy(Transducer):
    """A transducer whose transitions, given as `(target, output)`, each write one symbol.

    >>> Mealy({"p": {"a": ("q", "x")}, "q": {"a": ("p", "y")}}).run("aaa")
    ('x', 'y', 'x')
    """

    kind = "mealy"

    def __init__(
        self,
        transitions: Mapping[str, Mapping[str, tuple[str, str]]],
        *,
        start: str | None = None,
        inputs: Iterable[str] | None = None,
        outputs: Iterable[str] | None = None,
    ) -> None:
        blueprint = Blueprint(inputs=inputs, outputs=outputs)
        for source, symbol, move in _entries(transitions, start, blueprint):
            blueprint.add(source, symbol, *_target_and_output(move))
        self._fill(blueprint)


class Moore(Transducer):
    """A transducer with an output on each state. `run` gives that of each state entered.

    >>> Moore({"p": {"a": "q"}, "q": {"a": "p"}}, state_outputs={"p": "x", "q": "y"}).run("aa")
    ('y', 'x')
    """

    kind = "moore"

    def __init__(
        self,
        transitions: Mapping[str, Mapping[str, str]],
        *,
        state_outputs: Mapping[str, str],
        start: str | None = None,
        inputs: Iterable[str] | None = None,
        outputs: Iterable[str] | None = None,
    ) -> None:
        blueprint = Blueprint(state_outputs=dict(state_outputs), inputs=inputs, outputs=outputs)
        for source, symbol, target in _entries(transitions, start, blueprint):
            blueprint.add(source, symbol, _state(target))
        self._fill(blueprint)

    @property
    def state_outputs(self) -> dict[str, str]:
        assert self.tables.shows is not None
        shown = (self.outputs[output] for output in self.tables.shows.tolist())
        return dict(zip(self.states, shown, strict=True))

    @property
    def initial_output(self) -> str:
        assert self.tables.shows is not None
        return self.outputs[self.tables.shows.item(self.tables.start)]


class ExtendedMealy(Transducer):
    """A Mealy machine whose transitions may read nothing, or write nothing or several symbols.

    A state has either one ε-move or moves on symbols. ε-moves also run at the start and after
    the last symbol, and only then is acceptance judged. By default all states accept.

    >>> ExtendedMealy({"p": {"": ("q", ["x", "y"])}, "q": {"a": ("q", "")}}).run("a")
    ('x', 'y')
    """

    kind = "extended_mealy"

    def __init__(
        self,
        transitions: Mapping[str, Mapping[str, tuple[str, str | Sequence[str] | None]]],
        *,
        accepting: Names | None = None,
        start: str | None = None,
        inputs: Iterable[str] | None = None,
        outputs: Iterable[str] | None = None,
    ) -> None:
        final = None if accepting is None else set(_names(accepting))
        blueprint = Blueprint(accepting=final, inputs=inputs, outputs=outputs)
        for source, symbol, move in _entries(transitions, start, blueprint):
            blueprint.add(source, symbol, *_target_and_output(move))
        self._fill(blueprint)

    def _fill(self, blueprint: Blueprint) -> None:
        blueprint.check_one_edge_per_symbol()
        blueprint.chain_long_outputs()
        super()._fill(blueprint)

    def _checked(self, tables: Tables) -> Tables:
        tables = super()._checked(tables)
        following = tables.targets[:, -1]
        moving = following >= 0
        if (mixed := np.flatnonzero(moving & (tables.targets[:, :-1] >= 0).any(axis=1))).size:
            raise NeuromataError(
                f"nondeterministic: state {self._name(mixed[0])!r} has both an ε-move and "
                "moves on symbols"
            )
        # After more ε-moves than there are states, whoever is still moving is on a cycle.
        reached = np.where(moving, following, np.arange(len(following)))
        for _ in range(len(following).bit_length()):
            reached = reached[reached]
        if (looping := reached[moving[reached]]).size:
            cycle = [looping.min()]
            while following[cycle[-1]] != cycle[0]:
                cycle.append(following[cycle[-1]])
            raise NeuromataError(f"ε-moves form a cycle through {listed(map(self._name, cycle))}")
        accepting = tables.accepting & ~moving
        accepting.setflags(write=False)
        return replace(tables, accepting=accepting)

    @property
    def _columns(self) -> Word:
        return (*self.inputs, EPSILON)

    @property
    def is_complete(self) -> bool:
        targets = self.tables.targets
        return bool((targets[targets[:, -1] < 0, :-1] >= 0).all())


class NFA(Machine):
    """A nondeterministic acceptor, which is determinised wherever a DFA is needed.

    >>> NFA({"p": {"a": {"p", "q"}}, "q": {"": "r"}}, accepting={"r"}).accepts("aa")
    True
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
        blueprint = Blueprint(accepting=set(_names(accepting)), inputs=inputs)
        for source, symbol, targets in _entries(transitions, start, blueprint):
            for target in _names(targets):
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
        """The states that are active before each symbol, and last of all with ε."""
        active = self._closure(self.starts)
        for number in encode_word(word, self._input_numbers):
            symbol = self.inputs[number]
            yield active, symbol
            active = self._closure(t for s in active for t in self._moves.get((s, symbol), ()))
        yield active, EPSILON

    def accepts(self, word: Iterable[str]) -> bool:
        subsets = self._subsets(word)
        return any(not symbol and active & self.accepting for active, symbol in subsets)

    def path(self, word: Iterable[str]) -> tuple[Transition, ...]:
        """The transitions that any run on the word takes."""
        return tuple(
            Transition(source, read, EPSILON, target)
            for active, symbol in self._subsets(word)
            for source in sorted(active)
            for read in dict.fromkeys((EPSILON, symbol))
            for target in self._moves.get((source, read), ())
        )


KINDS: dict[str, type[Machine]] = {
    "dfa": DFA,
    "nfa": NFA,
    "mealy": Mealy,
    "moore": Moore,
    "extended_mealy": ExtendedMealy,
}


def kind_named(name: str) -> str:
    """The kind's key in `KINDS`, from any usual spelling."""
    for kind in KINDS:
        if kind.replace("_", "") == "".join(filter(str.isalpha, str(name).lower())):
            return kind
    raise NeuromataError(f"{name!r} is no kind of machine; choose from {listed(KINDS)}")


def build(blueprint: Blueprint) -> Machine:
    """The machine of the kind that the blueprint declares, or else the simplest that fits."""
    if blueprint.kind is not None:
        kind = kind_named(blueprint.kind)
    elif blueprint.state_outputs:
        kind = "moore"
    elif blueprint.transducer:
        kind = "mealy" if blueprint.is_synchronous() else "extended_mealy"
    else:
        kind = "dfa" if blueprint.is_deterministic() else "nfa"
    if not kind.endswith("mealy") and any(edge[2] for edge in blueprint.edges):
        raise NeuromataError(f"transitions have outputs, which the kind {kind!r} cannot hold")
    if kind != "moore" and blueprint.state_outputs:
        raise NeuromataError(f"states have outputs, which the kind {kind!r} cannot hold")
    return KINDS[kind]._from_blueprint(blueprint)


def _names(names: Names) -> list[str]:
    if not isinstance(names, Iterable) or isinstance(names, str):
        return [_state(names)]
    return sorted(map(_state, names))


def _state(name: object) -> str:
    if not isinstance(name, str):
        raise NeuromataError(f"a state's name must be a string, but one is {name!r}")
    return name


def _target_and_output(move: object) -> tuple[str, Word]:
    match move:
        case (str(target), None | ""):
            return target, ()
        case (str(target), str(output)):
            return target, (output,)
        case (str(target), [*output]):
            return target, cast(Word, tuple(output))
    raise NeuromataError(f"a transition must be a pair of strings (target, output), not {move!r}")


def _entries(
    transitions: Mapping[str, Mapping[str, Any]], start: Names | None, blueprint: Blueprint
) -> Iterator[tuple[str, str, Any]]:
    """Note the states and the start in the blueprint, and go through the nested mapping."""
    rows = transitions.values() if isinstance(transitions, Mapping) else [None]
    if not all(isinstance(row, Mapping) for row in rows):
        raise NeuromataError("transitions must be a mapping of the form {state: {input: …}}")
    blueprint.add_states(*transitions)
    blueprint.starts = list(transitions)[:1] if start is None else _names(start)
    for source, row in transitions.items():
        for symbol, move in row.items():
            yield source, symbol, move
