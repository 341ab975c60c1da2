"""A sample as a prefix tree, so that a shared prefix is computed once."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from neuromata.automata.alphabet import Word, fresh_name, numbered
from neuromata.automata.arrays import Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.sample import Sample
from neuromata.neural.architectures.second_order import END
from neuromata.neural.kernels import backprop
from neuromata.neural.kernels.memory import aligned
from neuromata.neural.network import Network
from neuromata.neural.readouts import read_states, start_states


@dataclass(frozen=True, eq=False)
class PrefixTree:
    """A node comes after its parent. Node 0 is the empty word."""

    kind: str
    """"dfa", "mealy" or "predictor"."""
    inputs: Word
    outputs: Word
    parents: Ints
    symbols: Ints
    depths: Ints
    counts: Ints
    """How often each class was seen at each node: labels, outputs, or what came next."""

    @classmethod
    def of(cls, sample: Sample, inputs: Word | None = None, outputs: Word = ()) -> "PrefixTree":
        """`inputs` and `outputs` fix the order of the alphabets, for a network that exists."""
        inputs = sample.inputs if inputs is None else inputs
        kind, outputs = _task(sample, inputs, outputs)
        reads, writes = numbered(inputs), numbered(outputs)
        nodes, seen = [(0, -1, 0)], Counter[tuple[int, int]]()
        path, last = [0], Word()
        for example in sorted(range(len(sample)), key=sample.words.__getitem__):
            word = sample.words[example]
            shared = 0
            while shared < min(len(word), len(last)) and word[shared] == last[shared]:
                shared += 1
            del path[shared + 1 :]
            for symbol in word[shared:]:
                nodes.append((path[-1], reads[symbol], len(path)))
                path.append(len(nodes) - 1)
            last = word
            if sample.labels is not None:
                seen[path[-1], int(sample.labels[example])] += 1
            elif sample.outputs is not None:
                seen.update(
                    zip(path[1:], map(writes.__getitem__, sample.outputs[example]), strict=True)
                )
            else:
                seen.update(zip(path, [*map(reads.__getitem__, word), len(inputs)], strict=True))
        counts = np.zeros((len(nodes), len(outputs) or 2), np.int32)
        for place, count in seen.items():
            counts[place] = count
        parents, symbols, depths = np.array(nodes, np.int32).T.copy()
        return cls(kind, inputs, outputs, parents, symbols, depths, counts)

    @property
    def on_edges(self) -> bool:
        return self.kind == "mealy"

    @property
    def output_units(self) -> int:
        return len(self.outputs) or 1

    @cached_property
    def size(self) -> int:
        """The number of observations."""
        return int(self.counts.sum())

    @cached_property
    def order(self) -> Ints:
        """The nodes as the training kernels hold them: by depth, then by symbol."""
        return np.lexsort((self.symbols, self.depths))

    @cached_property
    def levels(self) -> backprop.Tree:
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
        return backprop.Tree(
            np.array(segments, np.int64), order.argsort()[self.parents[order]], hits, trials
        )

    def errors(self, network: Network) -> int:
        """How many observations the network contradicts."""
        segments, parents = self.levels.segments, self.levels.parents
        states = start_states(network, len(parents))
        for first, stop, symbol in segments[1:].tolist():
            states[first:stop] = network.step(
                states[parents[first:stop]], np.full(stop - first, symbol)
            )
        return self.size - int(self.counts[self.order, read_states(network, states).output].sum())


def _task(sample: Sample, inputs: Word, outputs: Word) -> tuple[str, Word]:
    if not any(sample.words):
        raise NeuromataError("the sample is empty: it has no symbols to learn from")
    if sample.labels is not None:
        return "dfa", ()
    if sample.outputs is None:
        return "predictor", (*inputs, fresh_name(END, inputs))
    for example, (word, trace) in enumerate(zip(sample.words, sample.outputs, strict=True)):
        if len(word) != len(trace):
            raise NeuromataError(
                f"{sample.describe(example)} has {len(word)} inputs but {len(trace)} outputs; "
                "training needs one output for each input"
            )
    written = sorted({symbol for trace in sample.outputs for symbol in trace})
    return "mealy", tuple(dict.fromkeys((*outputs, *written)))
