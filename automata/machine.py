"""The base classes of all machines.

A machine is an immutable value. Users see its states and symbols by name, and the algorithms work
on the integer `Tables` of a `Deterministic` one. Each kind answers the questions here for itself,
so that callers need not test its class.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np

from neuromata.automata.alphabet import (
    EPSILON,
    OTHER,
    Word,
    checked_names,
    encode_word,
    numbered,
    other_stands_for,
)
from neuromata.automata.arrays import Ints
from neuromata.automata.blueprint import Blueprint
from neuromata.automata.calibration import Calibration
from neuromata.automata.errors import LimitError, WordError
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.notebook import PICTURES
from neuromata.automata.tables import Tables, checked_tables

if TYPE_CHECKING:
    import networkx

# Larger machines are past any drawing, and finding that out would stall a notebook for seconds.
_MOST_SHOWN_STATES = 1000


class Transition(NamedTuple):
    """`input` and `output` are `EPSILON`, the empty string, where nothing is read or written.

    >>> from neuromata import from_regex
    >>> next(from_regex("a").transitions()).input
    'a'
    """

    source: str
    input: str
    output: str
    target: str


class Walk(NamedTuple):
    """The path that a word takes through a deterministic machine's tables."""

    cells: list[tuple[int, int]]
    """The (state, column) of each transition taken."""
    state: int
    stop: str | None
    """What stopped the walk before the word's end, if anything."""


class Machine(ABC):
    """A finite-state machine. `==` compares names and edges; `compare` compares behaviour.

    >>> from neuromata import from_regex
    >>> machine = from_regex("ab*")
    >>> machine.inputs, machine.state_count, machine.accepts("abb")
    (('a', 'b'), 2, True)
    """

    kind: ClassVar[str]
    is_acceptor: ClassVar[bool] = False
    is_probabilistic: ClassVar[bool] = False
    inputs: Word
    outputs: Word = ()

    @property
    @abstractmethod
    def states(self) -> tuple[str, ...]: ...

    @property
    @abstractmethod
    def starts(self) -> tuple[str, ...]:
        """The start states. Only an NFA has more than one."""

    @property
    @abstractmethod
    def accepting(self) -> frozenset[str]: ...

    @property
    @abstractmethod
    def is_complete(self) -> bool:
        """Whether every state that reads has a transition on every input."""

    @abstractmethod
    def transitions(self) -> Iterator[Transition]: ...

    @abstractmethod
    def accepts(self, word: Iterable[str]) -> bool:
        """Whether the word is in the language; for a transducer, whether it has an output.

        Raises:
            WordError: if a symbol is not in the alphabet.
        """

    @abstractmethod
    def path(self, word: Iterable[str]) -> tuple[Transition, ...]:
        """Return the transitions that the word takes, as far as it gets."""

    @abstractmethod
    def _fill(self, blueprint: Blueprint) -> None: ...

    @property
    def state_count(self) -> int:
        return len(self.states)

    @property
    def transition_count(self) -> int:
        return sum(1 for _ in self.transitions())

    @property
    def state_outputs(self) -> dict[str, str]:
        """Each state's output. Empty but for a Moore machine."""
        return {}

    @property
    def probabilities(self) -> Mapping[tuple[str, str], float]:
        """The probability of each transition, by (state, input). Empty unless probabilistic."""
        return {}

    @property
    def end_probabilities(self) -> Mapping[str, float]:
        """The probability that a word ends in each state. Empty unless probabilistic."""
        return {}

    @property
    def calibration(self) -> Calibration | None:
        """What `score` needs to flag odd sessions. `learn` gives it, and `==` ignores it."""
        return None

    @property
    def counts(self) -> Mapping[tuple[str, str], int] | None:
        """How often the sample took each transition, by (state, input). None if that is unknown.

        Only a probabilistic DFA has counts, as `learn` gives it.
        """
        return None

    @property
    def end_counts(self) -> Mapping[str, int] | None:
        """How many of the sample's words ended in each state. None if that is unknown."""
        return None

    def seen(self) -> "Machine":
        """Return the machine without the steps and ends that its sample never took, if counted."""
        return self

    @cached_property
    def graph(self) -> "networkx.MultiDiGraph[str]":
        """The machine as a read-only networkx graph. `from_graph` goes the other way."""
        import networkx

        graph: networkx.MultiDiGraph[str] = networkx.MultiDiGraph(
            kind=self.kind, inputs=self.inputs, outputs=self.outputs
        )
        starts = set(self.starts)
        for state in self.states:
            graph.add_node(state, start=state in starts, accepting=state in self.accepting)
        networkx.set_node_attributes(graph, self.state_outputs, "output")
        networkx.set_node_attributes(graph, dict(self.end_probabilities), "end_probability")
        networkx.set_node_attributes(graph, dict(self.end_counts or {}), "end_count")
        numbers = {"probability": self.probabilities, "count": self.counts}
        for source, symbol, output, target in self.transitions():
            labels = {"output": output} if kind_of(self).outputs_on_edges else {}
            weights = {name: values[source, symbol] for name, values in numbers.items() if values}
            graph.add_edge(source, target, symbol, input=symbol, **labels, **weights)
        networkx.freeze(graph)
        return graph

    @cached_property
    def _input_numbers(self) -> dict[str, int]:
        return numbered(self.inputs)

    @property
    def _reads_others(self) -> bool:
        return self.is_acceptor and OTHER in self._input_numbers

    def _encoded(self, word: Iterable[str]) -> Ints:
        numbers = self._input_numbers
        if self._reads_others:
            word = [s if s in numbers or not other_stands_for(s, numbers) else OTHER for s in word]
        return encode_word(word, numbers)

    def _stand_ins(self) -> dict[str, str]:
        """Return an unnamed symbol of each class that its wildcards tell apart."""
        return {}

    def _over(self, symbols: Iterable[str]) -> "Machine":
        """Return the machine with these symbols as inputs too, if its wildcards can match them."""
        return self

    def _identity(self) -> tuple[object, ...]:
        names = (self.states, self.starts, self.inputs, self.outputs, self.state_outputs.items())
        edges = frozenset(self.transitions())
        numbers = self.probabilities, self.end_probabilities, self.counts, self.end_counts
        return self.kind, self.accepting, edges, *map(frozenset, names), *numbers

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Machine) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash((self.kind, self.state_count, frozenset(self.inputs)))

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a machine is immutable")

    def __delattr__(self, name: str) -> None:
        raise AttributeError("a machine is immutable")

    def __repr__(self) -> str:
        outputs = "" if self.is_acceptor else f", {len(self.outputs)} outputs"
        name = type(self).__name__
        return f"<{name}: {self.state_count} states, {len(self.inputs)} inputs{outputs}>"

    def _repr_svg_(self) -> str | None:
        if self.state_count > _MOST_SHOWN_STATES:
            return None
        try:
            return PICTURES["svg"](self)
        except LimitError:
            return None


class Deterministic(Machine):
    """A machine with at most one move per state and input."""

    tables: Tables
    _names: tuple[str, ...] | None

    @classmethod
    def from_tables(
        cls,
        tables: Tables,
        inputs: Iterable[str],
        outputs: Iterable[str] = (),
        states: Iterable[str] | None = None,
    ) -> Self:
        """Build from integer tables. Without `states`, they are called q0, q1, … on demand.

        Raises:
            NeuromataError: if the tables do not fit this kind of machine, or the names.
        """
        machine = object.__new__(cls)
        machine._adopt(tables, inputs, outputs, states)
        return machine

    def _fill(self, blueprint: Blueprint) -> None:
        inputs, outputs = blueprint.input_alphabet(), blueprint.output_alphabet()
        tables = blueprint.tabulate(inputs, outputs, self.kind)
        self._adopt(tables, inputs, outputs, blueprint.states)

    def _adopt(
        self,
        tables: Tables,
        inputs: Iterable[str],
        outputs: Iterable[str],
        states: Iterable[str] | None,
    ) -> None:
        vars(self).update(
            inputs=checked_names(inputs, "input"),
            outputs=checked_names(outputs, "output"),
            _names=None if states is None else checked_names(states, "state"),
        )
        vars(self)["tables"] = self._checked(tables)

    def _checked(self, tables: Tables) -> Tables:
        count = len(tables.targets if self._names is None else self._names)
        return checked_tables(tables, kind_of(self), (count, len(self._columns)), len(self.outputs))

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_tables, (self.tables, self.inputs, self.outputs, self._names)

    @property
    def _columns(self) -> Word:
        """The symbol that each column of the tables reads."""
        return self.inputs

    @cached_property
    def states(self) -> tuple[str, ...]:
        return self._names or tuple(f"q{state}" for state in range(self.state_count))

    def _name(self, state: int) -> str:
        return f"q{state}" if self._names is None else self._names[state]

    @property
    def state_count(self) -> int:
        return len(self.tables.targets)

    @property
    def transition_count(self) -> int:
        return int(np.count_nonzero(self.tables.targets >= 0))

    @property
    def start(self) -> str:
        return self._name(self.tables.start)

    @property
    def starts(self) -> tuple[str, ...]:
        return (self.start,)

    @cached_property
    def accepting(self) -> frozenset[str]:
        return frozenset(map(self._name, np.flatnonzero(self.tables.accepting).tolist()))

    @property
    def is_complete(self) -> bool:
        return bool((self.tables.targets >= 0).all())

    def transitions(self) -> Iterator[Transition]:
        states, columns, outputs = self.states, self._columns, (*self.outputs, EPSILON)
        cells = np.nonzero(self.tables.targets >= 0)
        parts = *cells, self.tables.edge_outputs()[cells], self.tables.targets[cells]
        for source, column, output, target in zip(*(part.tolist() for part in parts), strict=True):
            yield Transition(states[source], columns[column], outputs[output], states[target])

    def _walk(self, word: Iterable[str]) -> Walk:
        target_of, epsilon = self.tables.targets.item, len(self.inputs)
        has_epsilon = len(self._columns) > epsilon
        cells: list[tuple[int, int]] = []
        state = self.tables.start
        for position, symbol in enumerate([*self._encoded(word).tolist(), None]):
            while has_epsilon and target_of(state, epsilon) >= 0:
                cells.append((state, epsilon))
                state = target_of(state, epsilon)
            if symbol is None:
                break
            if target_of(state, symbol) < 0:
                stop = (
                    f"state {self._name(state)!r} has no transition on "
                    f"{self.inputs[symbol]!r}, at position {position + 1}"
                )
                return Walk(cells, state, stop)
            cells.append((state, symbol))
            state = target_of(state, symbol)
        return Walk(cells, state, None)

    def accepts(self, word: Iterable[str]) -> bool:
        _, state, stop = self._walk(word)
        return stop is None and bool(self.tables.accepting[state])

    def path(self, word: Iterable[str]) -> tuple[Transition, ...]:
        """Return the transitions that the word takes, up to the first one that is missing."""
        outputs, writes = (*self.outputs, EPSILON), self._edge_outputs
        return tuple(
            Transition(
                self._name(state),
                self._columns[column],
                outputs[writes[state, column]],
                self._name(self.tables.targets[state, column]),
            )
            for state, column in self._walk(word).cells
        )

    @cached_property
    def _edge_outputs(self) -> Ints:
        return self.tables.edge_outputs()


class Transducer(Deterministic):
    """A machine that turns words into words."""

    def run(self, word: Iterable[str]) -> Word:
        """Return the word's output. A missing transition or a rejection raises `WordError`."""
        cells, state, stop = self._walk(word)
        if stop is not None:
            raise WordError(stop)
        if not self.tables.accepting[state]:
            raise WordError(f"the word is not accepted: it ends in state {self._name(state)!r}")
        written = map(self._edge_outputs.item, cells)
        return tuple(self.outputs[output] for output in written if output >= 0)


AnyMachine = TypeVar("AnyMachine", bound=Machine)
AnyDeterministic = TypeVar("AnyDeterministic", bound=Deterministic)


def from_blueprint(kind: type[AnyMachine], blueprint: Blueprint) -> AnyMachine:
    """Check a blueprint, and build the machine of this kind from it."""
    machine = object.__new__(kind)
    machine._fill(blueprint)
    return machine


def given_names(machine: Deterministic) -> tuple[str, ...] | None:
    """Return the states' names, or None if they are just q0, q1, … and need not be listed."""
    return machine._names


def reads_others(machine: Machine) -> bool:
    """Tell whether the machine's input `OTHER` stands for the letters that it does not name."""
    return machine._reads_others


def with_tables(machine: AnyDeterministic, kept: Ints, tables: Tables) -> AnyDeterministic:
    """Return a machine of the same kind on new tables, named after the old states `kept`."""
    given = given_names(machine)
    names = None if given is None else [given[state] for state in kept.tolist()]
    return machine.from_tables(tables, machine.inputs, machine.outputs, names)


def walk(machine: Deterministic, word: Iterable[str]) -> Walk:
    return machine._walk(word)
