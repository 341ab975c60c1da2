"""A first graph for a language model, by clustering prefixes on what follows them.

As in red-blue merging, the busiest open edge comes first. It goes to the state whose next-token
distributions match best, there and a few tokens on, or to a new state if that saves more than a
price. The evidence is whole distributions and not counts, so one visit already says much.
"""

import numpy as np
from scipy import sparse
from scipy.special import entr

from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.jit import kernel
from neuromata.automata.tables import NONE
from neuromata.compile.events import Events

_SUFFIXES = 256  # states are compared on this many of the commonest continuations
_TINY = 1e-30  # keeps logarithms finite, and is far below any probability that matters


class Clustering:
    """`mass` has each event's distribution, times its share of all events."""

    def __init__(self, events: Events, mass: Floats, width: int) -> None:
        self._events, self._mass, self._width = events, mass, width
        self._weights = mass.sum(axis=1)
        self._suffixes = self._common_suffixes()
        usual = self._future(np.arange(len(mass)))
        # A continuation that a state has not met goes as usual, on less evidence than one visit.
        self._prior = np.exp(log_shares(usual)) * self._weights.min() / 10

    def targets(self, price: float, max_states: int) -> Ints:
        """The price of a state is in nats per token. Edges that no word takes are left open."""
        codes, width = self._events.codes, self._width
        places, states = self._events.starts, np.zeros(len(self._events.ends), np.int64)
        targets, futures = np.full((1, width), NONE, np.int32), [self._future(places)]
        logs = log_shares(futures[0] + self._prior)[None]
        while True:
            _advance(targets, codes, places, states)
            if not (waiting := codes[places] < width).any():
                return targets
            places, states = places[waiting], states[waiting]
            edges = states * width + codes[places]
            edge = np.bincount(edges, self._weights[places]).argmax()
            future = self._future(places[edges == edge] + 1)
            met = future.any(axis=1)
            costs = -np.tensordot(logs[:, met], future[met]) - entropy(future[met])
            target = int(costs.argmin())
            if costs[target] > price and len(targets) < max_states:
                target = len(targets)
                targets = np.pad(targets, ((0, 1), (0, 0)), constant_values=NONE)
                logs = np.pad(logs, ((0, 1), (0, 0), (0, 0)))
                futures.append(np.zeros_like(future))
            futures[target] += future
            logs[target], targets.flat[edge] = log_shares(futures[target] + self._prior), target

    def _common_suffixes(self) -> Ints:
        """Row d numbers the d symbols from each place on, where they are among the commonest."""
        codes, width = self._events.codes, self._width
        levels, shares, common = [np.zeros(len(codes), int)], np.ones(1), np.zeros(1, int)
        while (levels[-1] >= 0).any():
            ahead = np.roll(codes, 1 - len(levels))
            going = (levels[-1] >= 0) & (ahead < width)
            numbers = np.unique((levels[-1] * width + ahead)[going], return_inverse=True)[1]
            level = np.full(len(codes), NONE)
            level[going] = numbers + len(shares)
            shares = np.append(shares, np.bincount(numbers, self._weights[going]))
            common = np.sort((-shares).argsort(kind="stable")[:_SUFFIXES])
            levels.append(np.where(np.isin(level, common), level, NONE))
        return np.where(np.isin(levels, common), common.searchsorted(levels), NONE)

    def _future(self, places: Ints) -> Floats:
        """For each common continuation of these places, the summed distributions after it."""
        numbers = self._suffixes[:, places]
        distances, columns = np.nonzero(numbers >= 0)
        after = self._mass[places[columns] + distances]
        return sums_by(numbers[distances, columns], after, _SUFFIXES)


def sums_by(groups: Ints, rows: Floats, count: int) -> Floats:
    """The sum of the rows in each of `count` groups."""
    parts = np.ones(len(groups)), groups, np.arange(len(groups) + 1)
    return np.asarray(sparse.csc_array(parts, (count, len(groups))) @ rows)


def log_shares(mass: Floats) -> Floats:
    return np.asarray(np.log((mass + _TINY) / (mass + _TINY).sum(axis=1, keepdims=True)))


def entropy(mass: Floats) -> float:
    """The entropy of each row's distribution, times the row's sum, added up."""
    return float(entr(mass).sum() - entr(mass.sum(axis=1)).sum())


@kernel
def _advance(targets: Ints, codes: Ints, places: Ints, states: Ints) -> None:
    """Move each word on to its end, or to an open edge."""
    for word in range(len(places)):
        place, state = places[word], states[word]
        while codes[place] < targets.shape[1] and targets[state, codes[place]] >= 0:
            place, state = place + 1, targets[state, codes[place]]
        places[word], states[word] = place, state
