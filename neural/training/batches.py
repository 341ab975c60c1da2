"""A sample's prefix tree as the training kernels take it: in batches of one depth and symbol."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from neuromata.automata.alphabet import Word, fresh_name
from neuromata.automata.arrays import Ints
from neuromata.automata.kind_traits import END
from neuromata.automata.learning.prefix_tree import PrefixTree, sample_tree
from neuromata.automata.sample import Sample
from neuromata.neural.kernels import backprop
from neuromata.neural.kernels.memory import aligned
from neuromata.neural.network import Network, read_states, start_states


@dataclass(frozen=True, eq=False)
class BatchedTree:
    """A prefix tree with the names of its symbols and classes."""

    prefixes: PrefixTree
    inputs: Word
    outputs: Word

    @classmethod
    def of(cls, sample: Sample, inputs: Word | None = None, outputs: Word = ()) -> "BatchedTree":
        """Return the sample's tree. `inputs` and `outputs` fix the order of the alphabets."""
        inputs = sample.inputs if inputs is None else inputs
        tree, outputs = sample_tree(sample, inputs, outputs)
        return cls(tree, inputs, (*inputs, fresh_name(END, inputs)) if tree.predicts else outputs)

    @property
    def kind(self) -> str:
        """The kind of the network to train."""
        return "predictor" if self.prefixes.predicts else "mealy" if self.on_edges else "dfa"

    @property
    def parents(self) -> Ints:
        return self.prefixes.parents

    @property
    def symbols(self) -> Ints:
        return self.prefixes.symbols

    @property
    def depths(self) -> Ints:
        return self.prefixes.depths

    @cached_property
    def counts(self) -> Ints:
        """How often each class was seen at each node: labels, outputs, or what came next."""
        tree = self.prefixes
        counts = np.zeros((len(tree.parents), tree.class_count), np.int32)
        counts[tree.observers, tree.classes] = tree.amounts
        return counts

    @property
    def on_edges(self) -> bool:
        return self.prefixes.on_edges

    @property
    def output_units(self) -> int:
        return len(self.outputs) or 1

    @cached_property
    def size(self) -> int:
        """The number of observations."""
        return self.prefixes.size

    @cached_property
    def order(self) -> Ints:
        """The nodes as the training kernels hold them: by depth, then by symbol."""
        return np.lexsort((self.symbols, self.depths))

    @cached_property
    def levels(self) -> backprop.Tree:
        """The tree in `order`, cut into segments of nodes with one depth and symbol."""
        order = self.order
        symbols, depths, counts = self.symbols[order], self.depths[order], self.counts[order]
        cuts = [0, *(np.flatnonzero(np.diff(symbols) | np.diff(depths)) + 1).tolist(), len(order)]
        segments = [
            (first, min(first + backprop.SEGMENT, stop), symbols[first])
            for begin, stop in pairwise(cuts)
            for first in range(begin, stop, backprop.SEGMENT)
        ]
        hits = aligned(counts[:, -self.output_units :])
        trials = counts.sum(axis=1).astype(np.float32)
        slots = np.arange(len(order)) - np.searchsorted(depths, depths)
        slots += depths % 2 * (slots.max() + 1)
        parents = order.argsort()[self.parents[order]]
        return backprop.Tree(np.array(segments, np.int64), parents, slots, hits, trials)

    @cached_property
    def _depth_ends(self) -> list[tuple[int, float]]:
        """For each depth, the number of segments and of observations up to it."""
        segments, depths = self.levels.segments, self.depths[self.order]
        ends = np.searchsorted(depths[segments[:, 0]], np.arange(depths[-1] + 1), "right")
        observations = self.levels.trials.cumsum(dtype=float)[segments[ends - 1, 1] - 1]
        return list(zip(ends.tolist(), observations.tolist(), strict=True))

    def up_to(self, depth: int) -> tuple[backprop.Tree, float]:
        """Return the `levels` down to this depth, and their number of observations: 1 at least."""
        end, observations = self._depth_ends[depth]
        return self.levels._replace(segments=self.levels.segments[:end]), max(1.0, observations)

    def errors(self, network: Network) -> int:
        """Return how many observations the network contradicts."""
        segments, parents = self.levels.segments, self.levels.parents
        states = start_states(network, len(parents))
        for first, stop, symbol in segments[1:].tolist():
            states[first:stop] = network.step(
                states[parents[first:stop]], np.full(stop - first, symbol)
            )
        return self.size - int(self.counts[self.order, read_states(network, states).output].sum())
