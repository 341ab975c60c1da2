"""The description length of a table: the bits of the machine, and of the sample given it.

A table has a row for each state and a target for each symbol, and starts in state 0. Only what the
sample uses is paid for:

- Each edge names its target. A target is the cheaper the more edges enter it already, so a sink
  costs little, and the numbering of the states is refunded.
- Each slot names its class, the majority of what it saw. A common class is cheaper.
- The errors are listed. Their rate is unknown, so the first are dear and later ones cheaper.
- For prediction, each state codes what came next adaptively, under a Dirichlet prior.

A table *fits* if it errs only where examples contradict each other, and is then called a *fit*.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neuromata.automata.arrays import Bools, Floats, Ints
from neuromata.automata.learning import edge_kernels as kernels
from neuromata.automata.learning.prefix_tree import PrefixTree

_NOISE_PRIOR = 0.5, 50.0
"""A Beta prior on the share of wrong observations: about 1%, with a long tail."""
_LEAST_ERROR_BITS = 0.1
"""An error always costs something, even where most observations are wrong."""
_TRUSTED_ERROR_BITS = 1e4
"""The price of an error without noise: more than any change of a few edges can cost."""
_RELABELLING_BITS = 4.0
"""To change a prior machine's class costs about as much as to move one of its edges."""
_PSEUDOCOUNT = 0.2
"""The Dirichlet prior of each next symbol. It is below 1, as most states allow few symbols."""


@dataclass(frozen=True, eq=False)
class Prior:
    """A roughly right machine, which costs nothing: its targets, and the class of each slot."""

    targets: Ints
    classes: Ints


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """A table, with its bits and its counts on one prefix tree."""

    targets: Ints
    bits: float
    errors: int
    """The observations that differ from their slot's class; 0 for prediction."""
    classes: Ints
    """The majority in each slot: a state, or `state * width + symbol`. −1 where none was seen."""
    tally: Ints
    """How often each slot saw each class."""
    uses: Ints
    """How many nodes take each edge."""
    in_use: Bools
    """The states that the tree reaches, and those of the prior."""
    node_states: Ints

    @property
    def states(self) -> int:
        """The number of states in use."""
        return int(self.in_use.sum())

    @property
    def visits(self) -> Ints:
        """How many nodes reach each state."""
        return np.bincount(self.node_states, minlength=len(self.targets))


@dataclass(frozen=True, eq=False)
class DescriptionLength:
    """The measure that prices tables against one tree.

    >>> from neuromata.automata.learning.prefix_tree import prefix_tree
    >>> tree = prefix_tree([[0] * n for n in range(20)], 1, at_ends=[1, 0] * 10)
    >>> measure = DescriptionLength(tree)
    >>> measure.of([[0]]).errors, measure.of([[1], [0]]).errors
    (10, 0)
    """

    tree: PrefixTree
    noise: float | None = None
    """The share of wrong observations, if it is known. With 0, fewer errors beat any saving."""
    prior: Prior | None = None
    pseudocount: float = _PSEUDOCOUNT
    walks: bool = False
    """For labels: whether the accepted words are coded too, as random walks on the table."""

    def of(self, targets: Ints) -> Hypothesis:
        """Run and price a table. Raises `ValueError` unless each symbol has a target."""
        _, usage, bits = self.run(targets)
        majority = usage.tally.argmax(axis=1) if self.tree.predicts else usage.majority
        return Hypothesis(
            targets=usage.targets.reshape(-1, self.tree.width),
            bits=bits,
            errors=int(usage.counts[kernels.ERRORS]),
            classes=np.where(usage.seen > 0, majority, -1),
            tally=usage.tally,
            uses=usage.uses.reshape(-1, self.tree.width),
            in_use=usage.entries > 0,
            node_states=usage.node_states,
        )

    def run(self, targets: Ints) -> tuple[kernels.Prices, kernels.Usage, float]:
        """Return what the kernels need to move the table's edges, and its bits."""
        tree, table = self.tree, np.array(targets, np.int32, order="C")
        given = 1 if self.prior is None else len(self.prior.targets)
        states = len(table)
        if table.shape != (states, tree.width) or ((table < 0) | (table >= states)).any():
            raise ValueError("a table needs a target among its states for each symbol")
        prices = self._prices(states)
        usage, logs = _empty_usage(tree, table, self.walks), prices.log_factorials
        # The start, or all the prior's states, count as entered once.
        usage.counts[[kernels.STATES, kernels.EDGES]] = given
        usage.sums[kernels.MACHINE] = 2 * logs[given - 1] - logs[2 * given - 1]
        usage.entries[:given] = 1
        return prices, usage, kernels.run_table(tree, prices, usage)

    def fits(self, table: Hypothesis) -> bool:
        """Return whether the table errs only where the examples contradict each other."""
        return table.errors <= self.contradictions

    @cached_property
    def contradictions(self) -> int:
        """The number of errors that no table can avoid."""
        most = np.zeros(len(self.tree.parents), np.int32)
        np.maximum.at(most, self.tree.observers, self.tree.amounts)
        return self.tree.size - int(most.sum())

    @cached_property
    def guess(self) -> Hypothesis:
        """The constant guess: the table of one state, which any other has to beat."""
        return self.of(np.zeros((1, self.tree.width), int))

    @cached_property
    def class_shares(self) -> Floats:
        """The prior of a slot's class: one row, or on edges one for each symbol.

        Half is the class's share of the observations, and half is spread evenly, since a rare
        class may yet have many slots.
        """
        tree = self.tree
        counts = np.zeros((tree.width if tree.on_edges else 1, tree.class_count))
        rows = tree.symbols[tree.observers] if tree.on_edges else np.zeros_like(tree.classes)
        np.add.at(counts, (rows, tree.classes), tree.amounts)
        shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
        return np.asarray((shares + 1 / tree.class_count) / 2)

    @cached_property
    def error_bits(self) -> Floats:
        """For each number of errors, the bits of naming them and what was seen instead."""
        size, (a, b) = 0 if self.tree.predicts else self.tree.size, _NOISE_PRIOR
        before = np.arange(size)
        if self.noise is None:
            each = np.log2((size - before - 1 + b) / (before + a))
        else:
            bits = math.log2(1 / self.noise - 1) if self.noise else _TRUSTED_ERROR_BITS
            each = np.full(size, bits)
        each = each + math.log2(max(self.tree.class_count - 1, 1))
        return np.append(0, each.clip(_LEAST_ERROR_BITS).cumsum())

    @cached_property
    def prediction_bits(self) -> tuple[Floats, Floats]:
        """The `dirichlet_bits` for the next symbols, of all words or of the accepted ones."""
        size = self.tree.size if self.tree.predicts else int(self._walks.sum())
        return dirichlet_bits(size, self.pseudocount, self.tree.width + 1)

    @cached_property
    def _walks(self) -> Ints:
        """How many accepted words pass each node, and how many end there, if they are coded."""
        tree = self.tree
        if not self.walks:
            return np.zeros((0, 2), np.int32)
        ends = np.zeros(len(tree.parents), np.int32)
        ends[tree.observers[tree.classes == 1]] = 1
        return np.column_stack([tree.below(ends), ends]).astype(np.int32)

    def _prices(self, states: int) -> kernels.Prices:
        width, labels = self.tree.width, np.tile(-np.log2(self.class_shares), (states, 1))
        free = np.full(states * width, -1, np.int32)
        if (prior := self.prior) is not None:
            free[: prior.targets.size] = prior.targets.ravel()
            labels[: len(prior.classes)] = _RELABELLING_BITS
            labels[np.arange(len(prior.classes)), prior.classes] = 0
        logs = _log_products(np.arange(1.0, states * (width + 2) + 1))
        return kernels.Prices(
            logs, labels, self.error_bits, *self.prediction_bits, free, self._walks
        )


def shortest(tables: Iterable[Hypothesis]) -> Hypothesis:
    """Return the first of the tables that have the fewest bits."""
    return min(tables, key=lambda table: table.bits)


def filled_classes(tree: PrefixTree, table: Hypothesis) -> Ints:
    """Return the class of each slot, with a guess where the tree shows none."""
    classes = table.classes
    if tree.on_edges:
        usual = table.tally.reshape(*table.targets.shape, -1).astype(bool).sum(axis=0).argmax(1)
        return np.where(classes < 0, np.tile(usual, len(table.targets)), classes)
    # A state in which no example ends takes after the states that follow it.
    ahead = np.where(classes < 0, 0, 2 * classes - 1)[table.targets].sum(axis=1)
    return np.where(classes < 0, ahead > 0, classes)


def dirichlet_bits(size: int, pseudocount: float, classes: int) -> tuple[Floats, Floats]:
    """Return the tables `outcomes` and `trials` of an adaptive code under a Dirichlet prior.

    Counts nᵢ of the classes that add up to n ≤ `size` cost trials[n] − Σ outcomes[nᵢ] bits.
    """
    counts = np.arange(size)
    return _log_products(counts + pseudocount), _log_products(counts + pseudocount * classes)


def _empty_usage(tree: PrefixTree, table: Ints, walks: bool) -> kernels.Usage:
    states, slots = len(table), table.size if tree.on_edges else len(table)
    shapes = {
        "sums": (4,),
        "counts": (3,),
        "uses": (table.size,),
        "entries": (states,),
        "tally": (slots, tree.class_count),
        "seen": (slots,),
        "majority": (slots,),
        "walked": (states if walks else 0, tree.width + 2),
    }
    cells, first, views = np.zeros(sum(map(math.prod, shapes.values())), np.int32), 0, {}
    for name, shape in shapes.items():
        views[name] = cells[first : first + math.prod(shape)].reshape(shape)
        first += math.prod(shape)
    # Two cells hold one float.
    sums = views.pop("sums").view(np.float64)
    node_states, node_edges = np.zeros((2, len(tree.parents)), np.int32)
    return kernels.Usage(table.ravel(), node_states, node_edges, cells, sums, **views)


def _log_products(factors: Floats) -> Floats:
    """Return log₂ of the product of the first 0, 1, 2, … factors."""
    return np.append(0, np.log2(factors).cumsum())
