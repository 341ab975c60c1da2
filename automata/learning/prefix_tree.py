"""Words as a prefix tree, with what was observed at each node. Every learner starts from it.

Symbols and classes are small integers. A *class* is whatever is to be explained: a label, an
output, or the symbol that came next. It belongs to a *slot* of the machine: the state that the
node reaches or, for the outputs of a Mealy machine, the edge that leads there.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from neuromata.automata.alphabet import Word, numbered
from neuromata.automata.arrays import Bools, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.sample import Sample

Rows: TypeAlias = Ints | Sequence[Sequence[int] | Ints]
"""Rows of any lengths, or one array whose rows are padded with −1."""


class PrefixTree(NamedTuple):
    """A prefix tree as arrays over its nodes, in depth-first order. Node 0 is the empty word."""

    width: int
    """The number of input symbols."""
    class_count: int
    on_edges: bool
    """Whether a class belongs to the edge into a node, and not to the node's state."""
    predicts: bool
    """Whether the classes are what came next: a symbol, or `width` for the end of the word."""
    parents: Ints
    symbols: Ints
    depths: Ints
    stops: Ints
    """The subtree of node n is `n:stops[n]`."""
    offsets: Ints
    """Node n saw `classes[i]`, `amounts[i]` times, for i in `offsets[n]:offsets[n + 1]`."""
    classes: Ints
    amounts: Ints
    word_nodes: Ints
    """Where each word ends."""

    @property
    def size(self) -> int:
        """The number of observations."""
        return int(self.amounts.sum())

    @property
    def observers(self) -> Ints:
        """The node that saw each of `classes`."""
        return np.repeat(np.arange(len(self.parents)), np.diff(self.offsets))

    def below(self, values: Ints) -> Ints:
        """Return the sum of the nodes' `values` over each subtree."""
        sums = np.append(0, np.cumsum(values))
        return np.asarray(sums[self.stops] - sums[:-1])

    def restricted(self, ends: Ints) -> tuple["PrefixTree", Bools]:
        """Return the tree of the labelled words or traces that end in these nodes.

        Also returns which of this tree's observations it keeps.
        """
        ending = np.bincount(ends, minlength=len(self.parents))
        nodes = self.below(ending) > 0
        kept = (nodes if self.on_edges else ending > 0)[self.observers]
        before = np.append(0, nodes.cumsum()).astype(np.int32)
        offsets = np.append(0, kept.cumsum())[self.offsets[np.append(nodes, True)]]
        tree = self._replace(
            parents=np.where(self.parents < 0, self.parents, before[self.parents])[nodes],
            symbols=self.symbols[nodes],
            depths=self.depths[nodes],
            stops=before[self.stops[nodes]],
            offsets=offsets.astype(np.int32),
            classes=self.classes[kept],
            amounts=self.amounts[kept],
            word_nodes=before[ends],
        )
        return tree, kept


def sample_tree(sample: Sample, inputs: Word, outputs: Word = ()) -> tuple[PrefixTree, Word]:
    """Return the sample's tree, and for traces the names of its classes, `outputs` first.

    Raises:
        NeuromataError: if the sample is empty, or a trace has not one output for each input.

    >>> tree, outputs = sample_tree(Sample(["ab", "a"], outputs=["yx", "y"]), ("a", "b"))
    >>> outputs, tree.classes.tolist(), tree.amounts.tolist()
    (('x', 'y'), [1, 0], [2, 1])
    """
    if not any(sample.words):
        raise NeuromataError("the sample is empty: it has no symbols to learn from")
    words = _numbers(sample.words, inputs)
    if sample.labels is not None:
        labels = np.where(_repeats(sample.words, sample.labels), -1, sample.labels)
        return prefix_tree(words, len(inputs), at_ends=labels), ()
    if sample.outputs is None:
        return prefix_tree(words, len(inputs)), ()
    for example, (word, trace) in enumerate(zip(sample.words, sample.outputs, strict=True)):
        if len(word) != len(trace):
            raise NeuromataError(
                f"{sample.describe(example)} has {len(word)} inputs but {len(trace)} outputs; "
                "learning needs one output for each input"
            )
    written = sorted({symbol for trace in sample.outputs for symbol in trace})
    outputs = tuple(dict.fromkeys((*outputs, *written)))
    traces = zip(
        _numbers(sample.outputs, outputs), _repeats(sample.words, sample.outputs), strict=True
    )
    steps = [[-1] * len(trace) if repeat else trace for trace, repeat in traces]
    tree = prefix_tree(words, len(inputs), at_steps=steps, on_edges=True, class_count=len(outputs))
    return tree, outputs


def _repeats(words: Sequence[Word], answers: Sequence[object]) -> list[bool]:
    """Return for each example whether it is no further evidence of its word's answer.

    Of each word's answers only the commonest counts, and only once. Where several tie, each does.
    """
    counts = Counter(zip(words, answers, strict=True))
    most: dict[Word, int] = {}
    for (word, _), count in counts.items():
        most[word] = max(count, most.get(word, 0))
    return [
        counts.pop(example, 0) < most[example[0]] for example in zip(words, answers, strict=True)
    ]


def _numbers(words: tuple[Word, ...], alphabet: Word) -> list[list[int]]:
    number = numbered(alphabet).__getitem__
    return [list(map(number, word)) for word in words]


def prefix_tree(
    words: Rows,
    width: int,
    *,
    at_ends: Ints | Sequence[int] | None = None,
    at_steps: Rows | None = None,
    at_start: int = -1,
    on_edges: bool = False,
    class_count: int | None = None,
) -> PrefixTree:
    """Return the tree of `words` over `width` symbols. Without classes it observes next symbols.

    A negative class is no observation. A word that is given twice counts twice.

    Args:
        at_ends: a class for each word.
        at_steps: a class after each symbol of each word.
        at_start: the class of the empty word, seen once.

    Raises:
        ValueError: if a symbol or a class is out of range, as kernels check no index.

    >>> tree = prefix_tree([[0, 1], [0], [1]], 2, at_ends=[1, 0, 1])
    >>> tree.parents.tolist(), tree.word_nodes.tolist()
    ([0, 0, 1, 0], [2, 1, 3])
    """
    symbols, lengths = _flattened(words)
    # Each word gets a first place for the empty prefix, so that places and prefixes correspond.
    firsts = np.cumsum(lengths) - lengths
    spelled = np.insert(symbols, firsts, -1)
    lasts = firsts + np.arange(len(lengths)) + lengths
    nodes, (parents, entering, depths, stops) = _numbered_prefixes(spelled, lengths + 1)

    predicts = at_ends is None and at_steps is None
    seen: list[tuple[Ints, Ints]] = [(np.zeros(1, np.int64), np.array([at_start]))]
    if predicts:
        seen.append((nodes, np.insert(symbols, firsts + lengths, width)))
    if at_ends is not None:
        seen.append((nodes[lasts], np.asarray(at_ends, np.int64)))
    if at_steps is not None:
        seen.append((nodes[spelled >= 0], _flattened(at_steps, lengths)[0]))
    where, what = map(np.concatenate, zip(*seen, strict=True))
    kept = what >= 0
    if on_edges:
        kept &= where > 0
    count = width + 1 if predicts else class_count or max(2, int(what.max()) + 1)
    if what.max() >= count or ((symbols < 0) | (symbols >= width)).any():
        raise ValueError("a symbol or a class is out of range")
    cells, amounts = np.unique(where[kept] * count + what[kept], return_counts=True)
    offsets = np.searchsorted(cells // count, np.arange(len(parents) + 1))
    arrays = parents, entering, depths, stops, offsets, cells % count, amounts, nodes[lasts]
    return PrefixTree(
        int(width), int(count), bool(on_edges), predicts, *(a.astype(np.int32) for a in arrays)
    )


def _flattened(rows: Rows, lengths: Ints | None = None) -> tuple[Ints, Ints]:
    """Return the rows one after the other, and their lengths."""
    if isinstance(rows, np.ndarray):
        lengths = (rows >= 0).sum(axis=1) if lengths is None else lengths
        return rows[np.arange(rows.shape[1]) < lengths[:, None]].astype(np.int64), lengths
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    return np.fromiter(chain.from_iterable(rows), np.int64, lengths.sum()), lengths


def _numbered_prefixes(spelled: Ints, sizes: Ints) -> tuple[Ints, tuple[Ints, ...]]:
    """Return the node at each place of the words, and the parents, symbols, depths and stops.

    Once the words are sorted, a prefix is new unless the word before has it too.
    """
    if not len(sizes):
        return spelled, tuple(np.array([[0], [-1], [0], [1]]))
    bounds, text = np.append(0, np.cumsum(sizes)), spelled.astype(">i4").tobytes()
    keys = [text[first:stop] for first, stop in pairwise((4 * bounds).tolist())]
    order = np.array(sorted(range(len(keys)), key=keys.__getitem__))
    sizes = sizes[order]
    word, firsts = np.repeat(np.arange(len(sizes)), sizes), np.cumsum(sizes) - sizes
    depths = np.arange(len(word)) - firsts[word]
    places = bounds[order][word] + depths
    symbols, before = spelled[places], np.append(0, sizes[:-1])[word]
    differs = (depths >= before) | (symbols != symbols[np.arange(len(word)) - before])
    new = np.maximum.accumulate(np.where(differs, word, -1)) == word
    # An old prefix is the latest new one of its depth.
    numbers, by_depth = np.cumsum(new) - 1, np.argsort(depths, kind="stable")
    latest = np.maximum.accumulate(np.where(new[by_depth], np.arange(len(word)), 0))
    nodes = np.empty_like(numbers)
    nodes[by_depth] = numbers[by_depth[latest]]
    stops = np.zeros(numbers[-1] + 1, np.int64)
    np.maximum.at(stops, nodes, numbers[firsts + sizes - 1][word] + 1)
    parents = np.append(0, nodes[:-1])[new]
    unsorted = np.empty_like(nodes)
    unsorted[places] = nodes
    return unsorted, (parents, symbols[new], depths[new], stops)
