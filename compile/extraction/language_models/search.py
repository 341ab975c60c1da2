"""The best graph of every size for a language model's next-token distributions.

A graph sorts the observed events into its states. Its loss is the mean KL divergence from an
event's distribution to the mean one of its state. Clustering at ever lower prices gives ever
larger graphs. Each then has its edges moved wherever that lowers the loss, and its states taken
away one by one, which mends early choices and fills in the sizes between.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.jit import kernel
from neuromata.compile.events import states_before
from neuromata.compile.extraction.language_models.clustering import (
    Clustering,
    entropy,
    log_shares,
    sums_by,
)
from neuromata.compile.extraction.language_models.data import Observations

ROUNDING = 1e-10
"""A loss that float32 scores cannot tell from 0."""

_OUTCOMES = 64  # the search lumps all rarer tokens together, so a large vocabulary stays quick
_USUAL_STATES = 64  # larger graphs are tried only while the choice lies in the upper half
_MOST_STATES = 256  # beyond this, the words visit a state too seldom to show its edges
_PRICE_STEP = 4  # about doubles a graph, which leaves few sizes to fill in
_LEAST_GAIN = 0.002  # moves that win less of the loss than this change no choice of size

# What a state must save to be worth having. A trained model strays from its source, and states
# that only follow that noise each remove less than this share of the loss that remains.
_NOISE_SHARE = 1 / 2
# In nats per token. Less than the first would take a long text to notice. The second always
# counts, so that a model with no finite source still gets its most telling states.
_LEAST_PRICE, _HIGHEST_PRICE = 3e-4, 5e-3


@dataclass(frozen=True, eq=False)
class Graph:
    targets: Ints
    """Complete, with the start in row 0."""
    loss: float
    """In nats per token."""


def chosen_size(losses: dict[int, float]) -> int:
    """The smallest size from which no larger one saves the price of its further states.

    >>> chosen_size({1: 0.9, 2: 0.89, 3: 0.004, 4: 0.003})
    3
    """

    def pays(size: int, larger: int) -> bool:
        left = losses[larger]
        price = np.clip(_NOISE_SHARE * left, _LEAST_PRICE, _HIGHEST_PRICE) * (left > ROUNDING)
        return bool(losses[size] - left > price * (larger - size) + ROUNDING)

    return min(n for n in losses if not any(pays(n, m) for m in losses if m > n))


class Search:
    def __init__(self, seen: Observations) -> None:
        self._events, self._width = seen.events, seen.distributions.shape[1] - 1
        self._weights = seen.weights / seen.weights.sum()
        mass = seen.distributions * self._weights[:, None]
        order = mass.sum(axis=0).argsort()[::-1]
        rest = mass[:, order[_OUTCOMES - 1 :]].sum(axis=1)
        self._mass = np.column_stack([mass[:, order[: _OUTCOMES - 1]], rest])
        self._entropies = entr(self._mass).sum(axis=1) - entr(self._weights)
        self._best: dict[int, Graph] = {}

    def graphs(self, max_states: int) -> list[Graph]:
        """The best of each size, up to well past the size that would be chosen."""
        max_states = min(max_states, _MOST_STATES)
        clustering = Clustering(self._events, self._mass, self._width)
        self._shrink(np.zeros((1, self._width), np.int32))
        price, size = self._best[1].loss, 1
        while size < max_states and (price := price / _PRICE_STEP) > ROUNDING:
            targets = clustering.targets(price, max_states)
            if len(targets) > size:
                size = len(targets)
                self._shrink(self._completed(targets))
                chosen = chosen_size({n: graph.loss for n, graph in self._best.items()})
                # No more further states can pay than the remaining loss has room for.
                useful = chosen + self._best[chosen].loss / _LEAST_PRICE
                if size >= max(2 * chosen, min(useful, _USUAL_STATES)):
                    break
        return list(self._best.values())

    def _shrink(self, targets: Ints) -> None:
        """Settle the graph and take a state away, for as long as that betters the best."""
        while True:
            graph, others, changes = self._settled(targets)
            size = len(graph.targets)
            if size in self._best and self._best[size].loss <= graph.loss:
                return
            self._best[size] = graph
            if size == 1:
                return
            entering = graph.targets != np.arange(size)[:, None]
            prices = np.bincount(graph.targets[entering], changes[entering], size)
            targets = np.where(graph.targets == 1 + prices[1:].argmin(), others, graph.targets)

    def _settled(self, targets: Ints) -> tuple[Graph, Ints, Floats]:
        """Move edges while that pays. Also gives each edge's next best target, and its cost."""
        while True:
            visited = np.unique(states_before(targets, 0, self._events))
            targets = visited.searchsorted(self._completed(targets)[visited]).astype(np.int32)
            states, sums, loss = self._assigned(targets)
            others, changes = self._alternatives(targets, states, sums, loss)
            order = changes.argsort(axis=None)
            count = int((changes < 0).sum())
            # Moves may undo each other's gain, so ever fewer of the best are tried together.
            while count:
                moved = targets.copy()
                moved.flat[order[:count]] = others.flat[order[:count]]
                if self._assigned(moved)[2] < loss * (1 - _LEAST_GAIN):
                    targets = moved
                    break
                count //= 2
            else:
                return Graph(targets, loss), others, changes

    def _assigned(self, targets: Ints) -> tuple[Ints, Floats, float]:
        """Each event's state, each state's mass, and the loss."""
        states = states_before(targets, 0, self._events)
        sums = sums_by(states, self._mass, len(targets))
        return states, sums, max(0.0, entropy(sums) - float(self._entropies.sum()))

    def _alternatives(
        self, targets: Ints, states: Ints, sums: Floats, loss: float
    ) -> tuple[Ints, Floats]:
        codes, logs = self._events.codes, log_shares(sums)
        costs = self._mass @ -logs.T
        costs -= self._entropies[:, None]
        edges = np.where(codes < self._width, states * self._width + codes, targets.size)
        places = edges.argsort(kind="stable")
        bounds = np.append(0, np.bincount(edges, minlength=targets.size).cumsum())
        nearest = (sums @ -logs.T).argsort(axis=1)
        others, changes = targets.copy(), np.full(targets.shape, np.inf)
        _try_targets(targets, codes, states, costs, loss, places, bounds, nearest, others, changes)
        return others, changes

    def _completed(self, targets: Ints) -> Ints:
        """An edge that no word takes goes where its symbol most often leads."""
        states, codes = states_before(targets, 0, self._events), self._events.codes
        going = np.flatnonzero(codes < self._width)
        used, arrivals = np.zeros(targets.shape, bool), np.zeros(targets.shape)
        used[states[going], codes[going]] = True
        np.add.at(arrivals, (states[going + 1], codes[going]), self._weights[going])
        return np.where(used, targets, arrivals.argmax(axis=0)).astype(np.int32)


@kernel
def _try_targets(
    targets: Ints,
    codes: Ints,
    states: Ints,
    costs: Floats,
    loss: float,
    places: Ints,
    bounds: Ints,
    nearest: Ints,
    others: Ints,
    changes: Floats,
) -> None:
    """Fill in each edge's best other target, and the change of the loss if it went there.

    `costs[place, state]` is an event's loss in a state. Edge e is taken at the `places` between
    `bounds[e]` and `bounds[e + 1]`. `nearest` lists the states by likeness to each.
    """
    width = targets.shape[1]
    for edge in range(targets.size):
        source, symbol = divmod(edge, width)
        present = targets[source, symbol]
        for target in nearest[present]:
            if target == present:
                continue
            targets[source, symbol] = target
            spent, saved, place = 0.0, 0.0, 0
            for use in places[bounds[edge] : bounds[edge + 1]]:
                if use < place:
                    continue
                # Only up to where the old and the new run meet again does anything change.
                place, state = use + 1, target
                while state != states[place]:
                    spent += costs[place, state]
                    saved += costs[place, states[place]]
                    if codes[place] == width:
                        break
                    place, state = place + 1, targets[state, codes[place]]
                # No move can save more than the whole loss.
                if spent - loss > changes[source, symbol]:
                    saved = 0.0
                    break
            if spent - saved < changes[source, symbol]:
                others[source, symbol], changes[source, symbol] = target, spent - saved
            if bounds[edge] == bounds[edge + 1]:
                break
        targets[source, symbol] = present
