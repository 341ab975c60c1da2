"""The integer tables under a deterministic machine."""

from dataclasses import dataclass

import numpy as np

from neuromata.automata.arrays import Bools, Ints

NONE = -1
"""In a table: no transition, or no output."""


@dataclass(frozen=True, eq=False)
class Tables:
    """A row per state and a column per input. An extended Mealy machine has a last one for ε."""

    targets: Ints
    accepting: Bools
    start: int = 0
    writes: Ints | None = None
    """The output of each transition, for the Mealy kinds."""
    shows: Ints | None = None
    """The output of each state, for a Moore machine."""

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
        )
