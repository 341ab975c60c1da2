"""A machine as a file or a person lists it: names and edges, not yet checked."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from neuromata.automata.alphabet import (
    EPSILON,
    Word,
    checked_names,
    format_word,
    fresh_name,
    listed,
    numbered,
)
from neuromata.automata.errors import NeuromataError
from neuromata.automata.kind_traits import KIND_TRAITS
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.tables import NONE, Tables


@dataclass
class Blueprint:
    """The states and edges that a reader or constructor collects, for `kinds.build` to check.

    An alphabet that is left out is inferred from the edges, and sorted.
    """

    starts: list[str] = field(default_factory=list)
    accepting: set[str] | None = None
    """None if the source marks none. Then a transducer accepts everywhere, an acceptor nowhere."""
    state_outputs: dict[str, str] = field(default_factory=dict)
    inputs: Iterable[str] | None = None
    outputs: Iterable[str] | None = None
    kind: str | None = None
    """The kind, where the source declares it."""
    transducer: bool = False
    states: dict[str, None] = field(default_factory=dict)
    edges: dict[tuple[str, str, Word, str], None] = field(default_factory=dict)
    limits: Limits = DEFAULT_LIMITS
    probabilities: dict[tuple[str, str], float] = field(default_factory=dict)
    """The probability of each (state, input), for a probabilistic DFA."""
    end_probabilities: dict[str, float] | None = None
    """The probability of ending in each state. If None, it is what the transitions leave."""
    counts: dict[tuple[str, str], object] = field(default_factory=dict)
    """How often a probabilistic DFA's sample took each (state, input). What is left out is 0."""
    end_counts: dict[str, object] = field(default_factory=dict)
    calibration: object = None
    """A `Calibration`, as a JSON document."""

    def add_states(self, *states: str) -> None:
        self.states.update(dict.fromkeys(states))

    def add(self, source: str, symbol: str, target: str, output: Word = ()) -> None:
        self.states[source] = self.states[target] = None
        self.edges[source, symbol, output, target] = None

    def new_state(self, name: str) -> str:
        name = fresh_name(name, self.states)
        self.states[name] = None
        return name

    def is_deterministic(self) -> bool:
        moves = {edge[:2] for edge in self.edges if edge[1] != EPSILON}
        return len(self.starts) == 1 and len(moves) == len(self.edges)

    def is_probabilistic(self) -> bool:
        return bool(self.probabilities) or self.end_probabilities is not None

    def is_synchronous(self) -> bool:
        """Whether every edge reads one symbol and writes one, and every state accepts."""
        everywhere = self.accepting is None or self.accepting >= self.states.keys()
        return everywhere and all(
            symbol and len(output) == 1 for _, symbol, output, _ in self.edges
        )

    def checked_states(self) -> tuple[str, ...]:
        states = checked_names(self.states, "state")
        if not states:
            raise NeuromataError("the machine has no states")
        if not self.starts:
            raise NeuromataError("the machine has no start state")
        for role, names in [
            ("start state", self.starts),
            ("accepting state", self.accepting or ()),
            ("state with an output", self.state_outputs),
            ("state that may end", [*(self.end_probabilities or ()), *self.end_counts]),
        ]:
            for name in names:
                if name not in self.states:
                    raise NeuromataError(f"the {role} {name!r} is not among {listed(states)}")
        return states

    def input_alphabet(self) -> tuple[str, ...]:
        return _alphabet({edge[1] for edge in self.edges} - {EPSILON}, self.inputs, "input")

    def output_alphabet(self) -> tuple[str, ...]:
        used = {symbol for edge in self.edges for symbol in edge[2]}
        return _alphabet(used | set(self.state_outputs.values()), self.outputs, "output")

    def check_one_edge_per_symbol(self) -> None:
        seen: dict[tuple[str, str], tuple[Word, str]] = {}
        for source, symbol, output, target in self.edges:
            first = seen.setdefault((source, symbol), (output, target))
            if first != (output, target):
                choices = " and ".join(
                    f"to {state!r}" + (f" writing {format_word(written)}" if written else "")
                    for written, state in (first, (output, target))
                )
                raise NeuromataError(
                    f"nondeterministic: state {source!r} has two transitions on "
                    f"{symbol or 'ε'!r}, {choices}; "
                    + (
                        "such a transducer is not supported"
                        if self.transducer
                        else "only an NFA may"
                    )
                )

    def chain_long_outputs(self) -> None:
        """Turn each edge that writes several symbols into a chain of ε-moves."""
        for edge in [edge for edge in self.edges if len(edge[2]) > 1]:
            del self.edges[edge]
            source, symbol, output, target = edge
            stem = f"{source}.{symbol or 'ε'}"
            for position, written in enumerate(output[:-1], 1):
                link = self.new_state(f"{stem}.{position}")
                self.add(source, symbol, link, (written,))
                source, symbol = link, EPSILON
            self.add(source, symbol, target, output[-1:])

    def tabulate(self, inputs: Word, outputs: Word, kind: str) -> Tables:
        """Fill the tables of a machine of this kind."""
        states, traits = numbered(self.checked_states()), KIND_TRAITS[kind]
        if len(self.starts) > 1:
            raise NeuromataError(
                f"only an NFA may have several start states: {listed(self.starts)}"
            )
        columns = numbered((*inputs, EPSILON) if traits.epsilon_moves else inputs)
        cells = len(states) * len(columns)
        self.limits.check("table_cells", cells, f"the transition table has {cells:,} cells")
        written = numbered(outputs)
        targets = np.full((len(states), len(columns)), NONE, np.int32)
        writes = targets.copy() if traits.outputs_on_edges else None
        writes_one = traits.outputs_on_edges and not traits.epsilon_moves
        for source, symbol, output, target in self.edges:
            if symbol not in columns or (writes_one and len(output) != 1):
                raise NeuromataError(
                    f"a transition from {source!r} does not read exactly one symbol"
                    + (" and write one; use an ExtendedMealy" if outputs else "; use an NFA")
                )
            cell = states[source], columns[symbol]
            targets[cell] = states[target]
            if writes is not None and output:
                writes[cell] = written[output[0]]
        if np.count_nonzero(targets >= 0) < len(self.edges):
            self.check_one_edge_per_symbol()
        is_transducer = traits.outputs_on_edges or traits.outputs_on_states
        accepting = np.full(len(states), is_transducer and self.accepting is None)
        accepting[[states[name] for name in self.accepting or ()]] = True
        shows = None
        if traits.outputs_on_states:
            if silent := [name for name in states if name not in self.state_outputs]:
                raise NeuromataError(f"a Moore machine needs an output for {listed(silent)}")
            shows = np.array([written[self.state_outputs[name]] for name in states])
        return Tables(targets, accepting, states[self.starts[0]], writes, shows)


def _alphabet(used: set[str], declared: Iterable[str] | None, what: str) -> tuple[str, ...]:
    checked_names(used, what)
    if declared is None:
        return tuple(sorted(used))
    alphabet = checked_names(declared, what)
    if strays := used.difference(alphabet):
        raise NeuromataError(f"not in the {what} alphabet: {listed(sorted(strays))}")
    return alphabet
