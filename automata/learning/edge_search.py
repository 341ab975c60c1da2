"""Improving a table by moving one edge at a time, or all the edges that enter one state."""

import sys
from collections.abc import Callable

import numpy as np

from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.learning import edge_kernels as kernels
from neuromata.automata.learning.description import DescriptionLength, Hypothesis, shortest

_MOST_LOOPS = 100
"""The most edges that `with_ignored_inputs` tries, as each takes a pass over the tree."""
_MOST_SWEEPS = 12
"""The most sweeps in a descent, which nearly always ends within four."""
_CUTOFF_BITS, _CUTOFF_ERRORS = 24.0, 6
"""A target that falls this far behind the present one hardly ever catches up."""
CALL_STEPS = 2000
"""What the Python around one call of a kernel costs, in steps."""
_MOVES_PER_CALL = 16
"""A kernel gets few moves at a time, since it cannot be interrupted."""


class EdgeSearch:
    """A table that is being improved. `steps` counts the work, which stops at `most_steps`."""

    def __init__(
        self,
        measure: DescriptionLength,
        targets: Ints,
        most_steps: int = sys.maxsize,
        stopped: Callable[[], bool] = bool,
    ) -> None:
        self.measure, self.most_steps, self._stopped = measure, most_steps, stopped
        self._prices, self._usage, _ = measure.run(targets)
        self.targets = self._usage.targets.reshape(-1, measure.tree.width)
        self.steps, nodes = 0, len(measure.tree.parents)
        self._scratch = kernels.Scratch(
            nodes=np.empty(nodes, np.int32),
            present_bits=np.empty(nodes),
            edges=np.empty_like(self._usage.targets),
            offered=np.empty_like(self._usage.entries),
            entered=np.empty_like(self._usage.cells),
            left=np.empty_like(self._usage.cells),
        )

    def descend(self) -> None:
        """Merge states, rarest first, and move edges, for as long as that saves bits."""
        for _ in range(_MOST_SWEEPS):
            visits = np.bincount(self._usage.node_states, minlength=len(self.targets))
            merges = ~np.argsort(visits, kind="stable")
            changes, _ = self._sweep(np.append(merges, self._edges()))
            if not changes:
                break
        self._guess_unused()

    def sample(self, generator: np.random.Generator) -> None:
        """Draw each edge's target from its posterior (Gibbs), to escape a local minimum.

        While a state is spare, a copy of the present target is on offer, so a state can split.
        """
        self._sweep(generator.permutation(self._edges()), generator)

    def margins(self) -> Floats:
        """Return the bits by which each target beats the next best: 24 at most, and 0 if unused."""
        edges, margins = self._edges()[::-1].copy(), np.zeros(self.targets.size)
        margins[edges] = self._sweep(edges)[1].clip(0, _CUTOFF_BITS)
        return margins.reshape(self.targets.shape)

    def _edges(self) -> Ints:
        """Return the edges in use, busiest first."""
        uses = self._usage.uses
        return np.argsort(-uses, kind="stable")[: np.count_nonzero(uses)]

    def _sweep(
        self, moves: Ints, generator: np.random.Generator | None = None
    ) -> tuple[int, Floats]:
        """Make the moves, and return how many changed their target, and each one's margin.

        With a generator the targets are sampled, by Gumbel noise. Without one, the best is taken.
        """
        self._guess_unused()
        size, samples = len(moves) + len(self.targets), generator is not None
        gumbel, draws = np.zeros(size), np.zeros(len(moves), np.int64)
        if generator is not None:
            gumbel = generator.gumbel(size=size) / np.log(2)
            draws = generator.permutation(len(moves))
        margins, cutoff, changes = np.full(len(moves), np.inf), self._cutoff(), 0
        for first in range(0, len(moves), _MOVES_PER_CALL):
            if self.steps > self.most_steps or self._stopped():
                break
            part = slice(first, first + _MOVES_PER_CALL)
            sweep = kernels.Sweep(moves[part], gumbel, draws[part], cutoff, samples, margins[part])
            changed, steps = kernels.sweep_edges(
                self.measure.tree, self._prices, self._usage, sweep, self._scratch
            )
            changes += changed
            self.steps += steps + CALL_STEPS
        return changes, margins

    def _cutoff(self) -> float:
        """Return how many bits a trial may fall behind: at least the price of a few more errors."""
        prices = self._prices.errors
        made = min(int(self._usage.counts[kernels.ERRORS]), len(prices) - 2)
        each = float(prices[made + 1] - prices[made])
        return max(_CUTOFF_BITS, min(2 + made, _CUTOFF_ERRORS) * each)

    def _guess_unused(self) -> None:
        """Give the edges that no word takes their likeliest targets, as a move may lead there."""
        used = self._usage.uses.reshape(self.targets.shape) > 0
        free = self._prices.free_targets.reshape(used.shape)
        self.targets[:] = completed(np.where(used, self.targets, free))


def completed(targets: Ints) -> Ints:
    """Return the table with a guess for each −1: what most edges of that symbol and state do.

    They may go to one state, often a sink, or loop.

    >>> completed(np.array([[1, 0], [2, 1], [2, -1]])).tolist()
    [[1, 0], [2, 1], [2, 2]]
    """
    states, symbols = np.nonzero(targets >= 0)
    goals, count = targets[states, symbols], len(targets)
    entering = np.zeros((targets.shape[1], count))
    np.add.at(entering, (symbols, goals), 1)
    entering += entering.sum(axis=0) / (len(goals) + 1)
    popular, loops = entering.argmax(axis=1), targets == np.arange(count)[:, None]
    follow = entering.max(axis=1) + (targets == popular).sum(axis=1, keepdims=True)
    stay = loops.sum(axis=0) + loops.sum(axis=1, keepdims=True)
    guesses = np.where(stay > follow, np.arange(count)[:, None], popular)
    return np.where(targets >= 0, targets, guesses).astype(np.int32)


def improved(measure: DescriptionLength, targets: Ints) -> Hypothesis:
    """Return the table after every merge and move that saves bits. States keep their rows.

    >>> from neuromata.automata.learning.prefix_tree import prefix_tree
    >>> tree = prefix_tree([[0] * n for n in range(20)], 1, at_ends=[1, 0] * 10)
    >>> improved(DescriptionLength(tree), np.array([[1], [2], [3], [0]])).states
    2
    """
    search = EdgeSearch(measure, targets)
    search.descend()
    return measure.of(search.targets)


def with_prior_states(measure: DescriptionLength, table: Hypothesis) -> Hypothesis:
    """Return the table with the prior's states back where new ones have taken their places.

    No single move does that, as the edges in and the edges out must change together.
    """
    known = 0 if measure.prior is None else len(measure.prior.targets)
    unused = np.flatnonzero(table.visits[:known] == 0)
    for new in known + np.flatnonzero(table.in_use[known:]):
        tried = []
        for old in unused:
            targets = np.where(table.targets == new, old, table.targets)
            targets[old] = targets[new]
            tried.append(measure.of(targets))
        table = shortest([table, *tried])
    return table


def with_ignored_inputs(measure: DescriptionLength, table: Hypothesis) -> Hypothesis:
    """Return the table with loops on the inputs that most states ignore, where traces allow them.

    The description length would send such an edge to the busiest state that fits.
    """
    if not measure.tree.on_edges:
        return table
    states = np.arange(len(table.targets))[:, None]
    used, loops = table.uses > 0, table.targets == states
    # A sink ignores everything, so it says nothing about any one input.
    used &= (used & ~loops).any(axis=1, keepdims=True)
    ignored = 2 * (used & loops).sum(axis=0) >= used.sum(axis=0)
    for state, symbol in np.argwhere(used & ~loops & ignored)[:_MOST_LOOPS]:
        targets = table.targets.copy()
        targets[state, symbol] = state
        if (tried := measure.of(targets)).errors <= table.errors:
            table = tried
    return table


def trimmed(hypothesis: Hypothesis) -> Ints:
    """Return the table of the states in use, in breadth-first order along the used edges."""
    rows = np.where(hypothesis.uses > 0, hypothesis.targets, -1)
    order, listed = {0: 0}, rows.tolist()
    for state in (queue := [0]):
        for target in listed[state]:
            if target >= 0 and target not in order:
                order[target] = len(queue)
                queue.append(target)
    numbers = np.full(len(rows) + 1, -1)
    numbers[queue] = np.arange(len(queue))
    return completed(numbers[rows[queue]])
