"""How the hidden vector of an Elman network, a GRU or an LSTM holds the last step taken.

A first-order unit cannot multiply state by input. What it can compute is "the input is a AND the
state is one of these", so the hidden vector stands for a kind of step: "read a, wrote x, entered
q". The plain code has a unit for each kind. In a mixed code each unit is on for a random half of
the kinds. Either way, a linear map reads the kind back.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neuromata.automata.arrays import Bools, Floats, Ints
from neuromata.compile.targets.steps import StepTable


@dataclass(frozen=True, eq=False)
class StepKinds:
    """The distinct steps of a machine, each a state entered, a symbol and an answer."""

    entered: Ints
    symbol: Ints
    answer: Ints
    of_transition: Ints
    """The kind of each state's transition on each input."""

    @classmethod
    def of(cls, steps: StepTable) -> "StepKinds":
        symbols = np.broadcast_to(np.arange(steps.targets.shape[1]), steps.targets.shape)
        every = np.stack([steps.targets, symbols, steps.answers], axis=-1).reshape(-1, 3)
        distinct, kind = np.unique(every, axis=0, return_inverse=True)
        entered, symbol, answer = distinct.T
        return cls(entered, symbol, answer, kind.reshape(steps.targets.shape))

    def __len__(self) -> int:
        return len(self.entered)


@dataclass(frozen=True, eq=False)
class StepCode:
    """Which units are on after each kind of step.

    On its `own` input, a unit depends on the state. On any other, it is always on or always off.
    """

    kinds: StepKinds
    on: Bools
    """(kinds, units): whether the unit is on after a step of that kind."""
    own: Ints
    """Each unit's input, or −1 for the unit that marks that the word has begun."""
    levels: tuple[float, float]
    """A unit's value when it is off, and when it is on."""
    mixed: bool

    @property
    def values(self) -> Floats:
        """(kinds, units): the hidden vector after each kind of step."""
        off, on = self.levels
        return np.where(self.on, on, off).astype(np.float32)

    @property
    def sources(self) -> Bools:
        """(units, states): the states from which the unit's own input turns it on."""
        sources = np.zeros((len(self.own), len(self.kinds.of_transition)), bool)
        for symbol, kinds in enumerate(self.kinds.of_transition.T):
            sources[self.own == symbol] = self.on[np.ix_(kinds, self.own == symbol)].T
        return sources

    @property
    def drive(self) -> Floats:
        """(units, inputs): 0 for its own input, and ±1 for one that forces it on or off."""
        forced = np.where(self.on[self.kinds.of_transition[0]].T, np.float32(1), np.float32(-1))
        return np.where(self.own[:, None] == np.arange(forced.shape[1]), 0, forced)

    @cached_property
    def inverse(self) -> Floats:
        """(kinds, units): takes a mixed hidden vector to the one-hot vector of its kind."""
        return np.linalg.pinv(self.values.T.astype(float))

    def reader(self, chosen: Bools, at_start: Bools) -> Floats:
        """Return a row of weights on the hidden vector for each set of kinds in `chosen`.

        With the bias `at_start`, a row gives 1 if the last step is in its set, and 0 if not. The
        start state is zero, so there it gives the bias.
        """
        if self.mixed:
            return np.asarray((chosen - at_start[:, None].astype(float)) @ self.inverse, np.float32)
        (off, on), marker = self.levels, len(self.kinds)
        weights = np.zeros((len(chosen), len(self.own)), np.float32)
        weights[:, :marker] = chosen / np.float32(on - off)
        weights[:, marker] = -(chosen.sum(axis=1) * off / (on - off) + at_start) / on
        return weights


def plain_code(
    kinds: StepKinds, width: int, levels: tuple[float, float], random: np.random.Generator
) -> StepCode:
    """Return the code with a unit for each kind, the marker, and spare units that none reads."""
    spare, own = _random_units(kinds, width - len(kinds) - 1, random, independent=False)
    on = np.column_stack([np.eye(len(kinds), dtype=bool), np.ones(len(kinds), bool), spare])
    return StepCode(kinds, on, np.concatenate([kinds.symbol, [-1], own]), levels, mixed=False)


def mixed_code(
    kinds: StepKinds, width: int, levels: tuple[float, float], random: np.random.Generator
) -> StepCode:
    """Return a random code in which the kinds' hidden vectors are linearly independent."""
    while True:
        on, own = _random_units(kinds, width, random, independent=True)
        order = random.permutation(width)
        code = StepCode(kinds, on[:, order], own[order], levels, mixed=True)
        if not kinds or np.linalg.matrix_rank(code.values.astype(float)) == len(kinds):
            return code


def _random_units(
    kinds: StepKinds, count: int, random: np.random.Generator, independent: bool
) -> tuple[Bools, Ints]:
    """Draw the `on` and `own` of `count` units. If `independent`, they tell all kinds apart.

    Each input owns units in proportion to its kinds, since only those units tell them apart.
    """
    symbols = kinds.of_transition.shape[1]
    own = np.resize(random.permutation(kinds.symbol), count) if symbols else np.full(count, -1)
    on = random.integers(2, size=(symbols, count), dtype=bool)[kinds.symbol]
    for symbol in range(symbols):
        rows, columns = np.flatnonzero(kinds.symbol == symbol), np.flatnonzero(own == symbol)
        while True:
            block = random.integers(2, size=(len(rows), len(columns)), dtype=bool)
            differences = block[1:] - block[0].astype(float)
            if not (independent and len(differences)):
                break
            if np.linalg.matrix_rank(differences) == len(differences):
                break
        on[np.ix_(rows, columns)] = block
    return on, own
