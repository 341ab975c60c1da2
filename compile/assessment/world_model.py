"""Testing whether a language model has the machine's states, beyond naming a legal next token.

*Compression*: after two prefixes that reach one state, it should allow the same continuations.
*Distinction*: after two that reach different states, it should tell them apart as the machine does.
The tests follow Vafa and others, "Evaluating the world model implicit in a generative model"
(2024), but the continuations are drawn from the machine.
"""

import math

import numpy as np

from neuromata.automata.algorithms.minimization import number_rows
from neuromata.automata.arrays import Bools, Floats, Ints
from neuromata.automata.learning.word_rows import concatenated, lengths_of
from neuromata.automata.limits import Limits
from neuromata.automata.sampling.path_counts import Edges, PathCounts
from neuromata.automata.tables import NONE
from neuromata.compile.assessment.language_models import LanguageMarker, allowed_so_far
from neuromata.compile.assessment.plan import AuditPlan
from neuromata.compile.assessment.words import in_turn

_FEWEST_PAIRS = 100
"""Over all lengths, as in the authors' code."""
_CONTINUATIONS = 4
"""For each pair of prefixes that reach one state."""
_CONTINUATION_LENGTH = 8
_PREFIX_LENGTHS = 3
"""For each length of the audit. A model of whole words is run once for each."""


def world_marks(
    marker: LanguageMarker, plan: AuditPlan, limits: Limits
) -> dict[str, Bools | Floats]:
    """Return whether each pair of prefixes passes "compression" and "distinction".

    "legal" has, for each word that those ask, the share of its places at which the likeliest next
    token is legal.
    """
    generator = np.random.default_rng(plan.seed)
    tests = _WorldTests(marker, plan.lengths[-1], generator, limits)
    pairs = math.ceil(max(plan.count / 2, _FEWEST_PAIRS) / len(plan.lengths))
    compression = [tests.compression(length, pairs) for length in plan.lengths]
    distinction = [tests.distinction(length, 2 * pairs) for length in plan.lengths]
    return {
        "legal": np.concatenate(tests.legal_shares),
        "compression": np.concatenate(compression),
        "distinction": np.concatenate(distinction),
    }


class _WorldTests:
    def __init__(
        self,
        marker: LanguageMarker,
        longest: int,
        generator: np.random.Generator,
        limits: Limits,
    ) -> None:
        self._model, self._table, self._legal = marker.network, marker.table, marker.legal
        self._longest, self._generator = longest, generator
        self._going: Bools = np.asarray(self._legal.any(axis=1))
        """The states in which some token is legal."""
        self._steps = np.where(self._legal[:, :-1], self._table.targets, NONE)
        self._states = states = np.arange(len(self._steps))
        backward = Edges.of(self._steps).reversed()
        self._backward = PathCounts(backward, states == self._table.start, longest, limits)
        self._levels = _levels(self._steps, self._legal, limits)
        """The last row numbers the states of the minimal machine."""
        self.legal_shares: list[Floats] = [np.zeros(0)]

    def compression(self, length: int, count: int) -> Bools:
        """Return, for pairs that reach one state, whether the same tokens are allowed after."""
        continued = min(_CONTINUATION_LENGTH, self._longest // 2)
        lengths, states = self._places(min(length, self._longest - continued))
        classes = self._levels[-1][states]
        first = in_turn(classes, self._going[states], count, self._generator)
        second = self._partners(classes[first, None] == classes)
        both = np.append(first, second)
        prefixes = np.split(self._prefixes(states[both], lengths[both]), 2)
        distinct = np.flatnonzero((prefixes[0] != prefixes[1]).any(axis=1)).repeat(_CONTINUATIONS)
        onward = self._walks(states[first][distinct], continued)
        allowed = [self._allowed_along(each[distinct], onward) for each in prefixes]
        # What comes after a token that is not allowed is no continuation of the model's.
        reached = allowed_so_far(allowed[0], onward)
        reached[:, 1:] &= onward >= 0
        differing = ((allowed[0] != allowed[1]).any(axis=2) & reached).any(axis=1)
        return np.asarray(~differing.reshape(-1, _CONTINUATIONS).any(axis=1))

    def distinction(self, length: int, count: int) -> Bools:
        """Return, for pairs that reach two states, whether it gets their difference right."""
        room = min(len(self._levels) - 1, self._longest // 2)
        lengths, states = self._places(min(length, self._longest - room))
        classes = self._levels[-1][states]
        alive = self._going[states]
        if len(np.unique(classes[alive])) < 2:
            return np.zeros(0, bool)
        first = in_turn(classes, alive, count, self._generator)
        second = self._partners((classes[first, None] != classes) & alive)
        onward, last, ends = self._telling_apart(states[first], states[second])
        fits = np.maximum(lengths[first], lengths[second]) + lengths_of(onward) <= self._longest
        onward, last, rows = onward[fits], last[fits], np.arange(fits.sum())
        right, places = np.ones(len(rows), bool), lengths_of(onward)
        for chosen, end in zip((first[fits], second[fits]), ends, strict=True):
            allowed = self._allowed_along(self._prefixes(states[chosen], lengths[chosen]), onward)
            whole = allowed_so_far(allowed, onward)[rows, places] & allowed[rows, places, last]
            right &= whole == self._legal[end[fits], last]
        return right

    def _places(self, length: int) -> tuple[Ints, Ints]:
        """Return (lengths, states) that legal prefixes of a few lengths up to this one reach."""
        lengths = np.arange(length, -1, -1)
        reached = self._backward.exist(lengths[:, None], self._states)
        kept = np.flatnonzero(reached.any(axis=1))[:_PREFIX_LENGTHS]
        rows, states = np.nonzero(reached[kept])
        return lengths[kept][rows], states

    def _partners(self, eligible: Bools) -> Ints:
        """Return, for each row, one of its eligible columns at random."""
        return np.asarray((self._generator.random(eligible.shape) + eligible).argmax(axis=1))

    def _prefixes(self, states: Ints, lengths: Ints) -> Ints:
        """Return uniform legal words of these lengths to these states, padded on the left."""
        return self._backward.draw(states, lengths, self._generator)[:, ::-1]

    def _walks(self, states: Ints, length: int) -> Ints:
        """Return random legal continuations, which end early where nothing more is legal."""
        words, steps = np.full((len(states), length), NONE), np.pad(self._steps + 1, (0, 1)) - 1
        for column in words.T:
            possible = steps[states, :-1] >= 0
            column[:] = np.where(possible.any(axis=1), self._partners(possible), NONE)
            states = steps[states, column]
        return words

    def _telling_apart(self, first: Ints, second: Ints) -> tuple[Ints, Ints, Ints]:
        """Return, for each pair of states, a shortest continuation that is legal after only one.

        The result has it without its last token, then that token, and both states before it.
        """
        states = np.stack([first, second])
        depths = (self._levels[:, first] == self._levels[:, second]).sum(axis=0)
        words = np.full((len(first), depths.max(initial=0)), NONE)
        for place, column in enumerate(words.T):
            rows = np.flatnonzero(depths > place)
            following = self._steps[states[:, rows]]
            classes = self._levels[(depths[rows] - place - 1)[:, None], following]
            column[rows] = self._partners(classes[0] != classes[1])
            states[:, rows] = self._steps[states[:, rows], column[rows]]
        return words, self._partners(self._legal[states[0]] != self._legal[states[1]]), states

    def _allowed_along(self, prefixes: Ints, onward: Ints) -> Bools:
        """Return the tokens allowed after each prefix, and after each `onward` symbol."""
        words, firsts = concatenated(prefixes, onward), lengths_of(prefixes)
        # Words of one length make one batch, so the shorter ones go on with any symbol.
        chances, states = self._model.chances(words.clip(0)), self._table.states_along(words)
        # A place at which nothing is legal, as after the last symbol of a finite word, is left out.
        judged = (states >= 0) & self._going[states]
        legal = self._legal[states, chances.argmax(axis=2)] & judged
        self.legal_shares.append(legal.sum(axis=1) / judged.sum(axis=1).clip(1))
        places = (firsts[:, None] + np.arange(onward.shape[1] + 1)).clip(max=words.shape[1])
        return np.take_along_axis(chances, places[..., None], axis=1) > self._model.threshold


def _levels(steps: Ints, legal: Bools, limits: Limits) -> Ints:
    """Return a table whose row k numbers states alike if no k + 1 tokens tell them apart."""
    levels = [number_rows(legal.astype(int))]
    while True:
        cells = len(levels) * len(steps)
        limits.check("table_cells", cells, f"telling the states apart takes {cells:,} cells")
        following = np.column_stack([levels[-1], np.append(levels[-1], NONE)[steps]])
        finer = number_rows(following)
        if finer.max() == levels[-1].max():
            return np.array(levels)
        levels.append(finer)
