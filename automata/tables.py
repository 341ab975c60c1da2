"""The integer tables under a deterministic machine."""

from dataclasses import dataclass

import numpy as np

from neuromata.automata.arrays import Bools, Floats, Ints

NONE = -1
"""In a table: no transition, or no output."""


@dataclass(frozen=True, eq=False)
class Tables:
    """A row per state and a column per input. An extended Mealy machine has a last one for ε.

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

    @classmethod
    def probabilistic(cls, targets: Ints, probabilities: Floats, start: int = 0) -> "Tables":
        """The tables of a probabilistic DFA. What has probability 0 is no transition, or no end.

        >>> Tables.probabilistic(np.array([[0, 0]]), np.array([[0.5, 0, 0.5]])).targets.tolist()
        [[0, -1]]
        """
        possible = np.asarray(probabilities) > 0
        targets = np.where(possible[:, :-1], targets, NONE)
        return cls(targets, possible[:, -1], start, probabilities=probabilities)

    def edge_outputs(self) -> Ints:
        """What each transition writes. A Moore machine writes what the state entered shows."""
        if self.writes is not None:
            return self.writes
        if self.shows is None:
            return np.full_like(self.targets, NONE)
        return np.where(self.targets >= 0, self.shows[self.targets], NONE)

    def rows(self, kept: Ints, renumbering: Ints | None = None) -> "Tables":
        """Keep these states, in this order, and drop the transitions into the others.

        A `renumbering` gives every old state's new number, which lets states merge.
        """
        if renumbering is None:
            renumbering = np.full(len(self.targets), NONE, np.int32)
            renumbering[kept] = np.arange(len(kept))
        targets = np.append(renumbering, np.int32(NONE))[self.targets[kept]]
        return Tables(
            targets,
            self.accepting[kept],
            int(renumbering[self.start]),
            None if self.writes is None else np.where(targets >= 0, self.writes[kept], NONE),
            None if self.shows is None else self.shows[kept],
            None if self.probabilities is None else self.probabilities[kept],
        )
