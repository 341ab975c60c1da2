"""The integer tables under a deterministic machine."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from neuromata.automata.arrays import Array, Bools, Floats, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.kind_traits import KindTraits

if TYPE_CHECKING:
    from neuromata.automata.calibration import Calibration

NONE = -1
"""In a table: no transition, or no output."""
COUNTS = range(2**53)
"""What a count may be. JSON's readers round larger numbers."""


@dataclass(frozen=True, eq=False)
class Tables:
    """A machine as arrays, with a row per state and a column per input.

    An extended Mealy machine has one more column, the last, for its ε-moves.

    >>> from neuromata import DFA
    >>> tables = Tables(targets=np.array([[1], [0]]), accepting=np.array([True, False]))
    >>> DFA.from_tables(tables, "a").accepts("aa")
    True
    """

    targets: Ints
    accepting: Bools
    start: int = 0
    writes: Ints | None = None
    """The output of each transition, for the Mealy kinds."""
    shows: Ints | None = None
    """The output of each state, for a Moore machine."""
    probabilities: Floats | None = None
    """For a probabilistic DFA: the probability of each input, and in a last column of the end."""
    counts: Ints | None = None
    """How often a sample took each step and end, laid out as `probabilities`. None if unknown."""
    calibration: "Calibration | None" = None
    """The thresholds by which `score` flags odd sessions. It is dropped when the counts are."""

    @classmethod
    def probabilistic(
        cls, targets: Ints, probabilities: Floats, start: int = 0, counts: Ints | None = None
    ) -> "Tables":
        """The tables of a probabilistic DFA. What has probability 0 is no transition, or no end.

        >>> Tables.probabilistic(np.array([[0, 0]]), np.array([[0.5, 0, 0.5]])).targets.tolist()
        [[0, -1]]
        """
        possible = np.asarray(probabilities) > 0
        targets = np.where(possible[:, :-1], targets, NONE)
        return cls(targets, possible[:, -1], start, probabilities=probabilities, counts=counts)

    def edge_outputs(self) -> Ints:
        """Return each transition's output. In a Moore machine, it is that of the state entered."""
        if self.writes is not None:
            return self.writes
        if self.shows is None:
            return np.full_like(self.targets, NONE)
        return np.where(self.targets >= 0, self.shows[self.targets], NONE)

    def rows(self, kept: Ints, renumbering: Ints | None = None) -> "Tables":
        """Keep these states, in this order, and drop the transitions into the others.

        A `renumbering` gives every old state's new number, which lets states merge. Those that
        merge add their counts.
        """
        if renumbering is None:
            renumbering = np.full(len(self.targets), NONE, np.int32)
            renumbering[kept] = np.arange(len(kept))
        targets = np.append(renumbering, np.int32(NONE)).take(self.targets.take(kept, axis=0))
        counts = None
        if self.counts is not None:
            counts = np.zeros_like(self.counts[kept])
            np.add.at(counts, renumbering[renumbering >= 0], self.counts[renumbering >= 0])
        return Tables(
            targets,
            self.accepting.take(kept),
            int(renumbering[self.start]),
            None if self.writes is None else np.where(targets >= 0, self.writes[kept], NONE),
            None if self.shows is None else self.shows[kept],
            None if self.probabilities is None else self.probabilities[kept],
            counts,
            self.calibration,
        )


def checked_tables(
    tables: Tables, kind: KindTraits, shape: tuple[int, int], outputs: int
) -> Tables:
    """Check that the tables fit this kind and shape, and return a read-only copy."""
    count = shape[0]
    if not 0 <= tables.start < count:
        raise NeuromataError(f"the start state {tables.start} is not one of {count} states")
    targets = _frozen(tables.targets, "targets", shape, range(NONE, count))
    accepting = _frozen(tables.accepting, "accepting", (count,), range(2), bool)
    result = Tables(targets, accepting, int(tables.start))
    if kind.outputs_on_edges:
        writes = _frozen(tables.writes, "writes", shape, range(NONE, outputs))
        silent = writes < 0
        if (silent != (targets < 0))[~silent | (not kind.epsilon_moves)].any():
            raise NeuromataError("writes must hold an output exactly where a transition is")
        result = replace(result, writes=writes)
    if kind.outputs_on_states:
        result = replace(result, shows=_frozen(tables.shows, "shows", (count,), range(outputs)))
    if not kind.rejecting_states and not accepting.all():
        raise NeuromataError("among transducers, only an ExtendedMealy has rejecting states")
    return result


def checked_counts(counts: Ints, possible: Bools) -> Ints:
    """Check that only possible steps and ends are counted, and return a read-only copy."""
    counts = _frozen(counts, "counts", possible.shape, COUNTS, np.int64)
    if counts[~possible].any():
        raise NeuromataError("counts must be 0 on each step and end that has no probability")
    return counts


def _frozen(
    values: Array | None, name: str, shape: tuple[int, ...], allowed: range, dtype: type = np.int32
) -> Array:
    array = np.asarray(values)
    if array.shape != shape or array.dtype.kind not in "iub":
        raise NeuromataError(f"{name} must be an integer array of shape {shape}")
    if array.size and not allowed.start <= array.min() <= array.max() < allowed.stop:
        raise NeuromataError(f"{name} must lie between {allowed.start} and {allowed.stop - 1}")
    array = np.array(array, dtype, order="C")
    array.setflags(write=False)
    return array
