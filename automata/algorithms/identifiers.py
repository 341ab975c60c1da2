"""For each state of a minimal machine, a few words that tell it from all the others.

The words are harmonised: for any two states, some word of the one and some word of the other
begin with the same experiment, whose results differ. They come from splitting the states into
ever smaller blocks. A transducer shows an output at each step, so one word goes on splitting a
block until its states have met; an acceptor answers only at the end, so each split is a word.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations, islice, pairwise, product

import numpy as np

from neuromata.automata.algorithms import kernels
from neuromata.automata.algorithms.minimization import number_rows
from neuromata.automata.arrays import Ints
from neuromata.automata.jit import sized_kernel
from neuromata.automata.tables import Tables

Columns = tuple[int, ...]

_SHORT_WORDS = 256
"""Each split is chosen among this many of the shortest words."""
_LARGE_MACHINE, _FEWER_WORDS = 5000, 64
"""A machine of more states gets fewer words to choose among, as each costs time for every state."""
_SAMPLED_STATES = 4
"""If no short word splits a block, words that separate pairs of this many states are tried."""
_FEW_ROWS = 8
"""Most blocks are this small, and then comparing all pairs is quicker than sorting."""
_MOST_TO_PRUNE = 50
"""Trying to drop words takes time with the square of their number."""


def identifiers(
    tables: Tables, stepwise: bool, spend: Callable[[Ints, int, bool], None]
) -> list[list[Columns]]:
    """Return the identifying words of each state. `stepwise` says that each step has an output.

    `spend(states, symbols, is_new_word)` is called whenever some states' words grow, and may raise
    an error to stop. Large blocks are split first, so that it can do so early.
    """
    experiments = _Experiments(tables, stepwise)
    states = np.arange(len(tables.targets))
    words: list[list[Columns]] = [[] for _ in states]
    # A Moore state's own output has been seen on entering it.
    seen = np.zeros_like(states) if tables.shows is None else tables.shows
    blocks = deque((part, part, Columns()) for part in _grouped(seen))
    while blocks:
        block, reached, word = blocks.popleft()
        if word and (not stepwise or (reached == reached[0]).all()):
            for state in block.tolist():
                words[state].append(word)
            reached, word = block, ()
        if len(block) > 1:
            split = experiments.best(reached)
            spend(block, len(split.word), not word)
            if not split.word:
                for state in block.tolist():
                    words[state].append(())
            for part in _grouped(split.results):
                blocks.append((block[part], split.ends[part], word + split.word))
    _prune_most_entered(words, experiments, tables, seen)
    return words


def _grouped(values: Ints) -> list[Ints]:
    """Return, for each distinct value, the places that hold it."""
    order = values.argsort(kind="stable")
    ordered = values[order]
    cuts = (ordered[1:] != ordered[:-1]).nonzero()[0] + 1
    return [order[a:b] for a, b in pairwise([0, *cuts.tolist(), len(order)])]


def _prune_most_entered(
    words: list[list[Columns]], experiments: "_Experiments", tables: Tables, seen: Ints
) -> None:
    """Drop those words of the most entered state that its other words make needless.

    In many protocols most transitions enter one sink, so its words are most of the suite. A state
    that relied on a dropped word gets one of the others instead, if that is cheaper.
    """
    entries, states = np.bincount(tables.targets.ravel(), minlength=len(seen)), np.arange(len(seen))
    busiest = int(entries.argmax())
    if entries[busiest] < len(states) or len(words[busiest]) > _MOST_TO_PRUNE:
        return
    results = {word: experiments.run(states, word).results for word in words[busiest]}
    separates = {word: result != result[busiest] for word, result in results.items()}
    others = np.flatnonzero((seen == seen[busiest]) & (states != busiest)).tolist()
    for word in list(separates):
        rest = [other for other in separates if other != word]
        choices = {state: [w for w in rest if separates[w][state]] for state in others}
        if not all(choices.values()):
            continue
        added = {s: useful[0] for s, useful in choices.items() if not {*useful} & {*words[s]}}
        if entries[list(added)].sum() + len(added) < entries[busiest]:
            del separates[word]
            words[busiest].remove(word)
            for state, replacement in added.items():
                words[state].append(replacement)


@dataclass(frozen=True)
class _Split:
    word: Columns
    results: Ints
    ends: Ints


class _Experiments:
    """Runs words from sets of states, to find the one that splits a set best."""

    def __init__(self, tables: Tables, stepwise: bool) -> None:
        self._tables, self._stepwise, self._writes = tables, stepwise, tables.edge_outputs()
        self._colours = tables.accepting.astype(np.int32)
        width, states = tables.targets.shape[1], np.arange(len(tables.targets))
        lengths = range(stepwise, _SHORT_WORDS.bit_length())
        words = (word for length in lengths for word in product(range(width), repeat=length))
        count = _SHORT_WORDS if len(states) <= _LARGE_MACHINE else _FEWER_WORDS
        self._short = self._outcomes(states, list(islice(words, max(count, width + 1))))

    def _outcomes(self, states: Ints, words: list[Columns]) -> tuple[list[Columns], Ints, Ints]:
        """Return the words, their results and their last states. Each word has a column."""
        splits = [self.run(states, word) for word in words]
        results = np.column_stack([split.results for split in splits]).astype(np.int32)
        return words, results, np.column_stack([split.ends for split in splits]).astype(np.int32)

    def best(self, states: Ints) -> _Split:
        """Return the word that separates the most pairs of these states for its cost."""
        words, results, ends = self._short
        results, ends = results[states], ends[states]
        if (results == results[0]).all():
            words, results, ends = self._outcomes(states, list(self._for_pairs(states)))
        separated = len(states) * (len(states) - 1) // 2 - _equal_pairs(results)
        if self._stepwise:
            # States that meet unseparated need another word, which costs more than a longer one.
            met = _equal_pairs(results.astype(np.int64) * len(self._colours) + ends)
            chosen = np.lexsort((-separated, met, separated == 0))[0]
        else:
            # A test costs its word and the way to the state, which has about log n symbols.
            costs = np.array(list(map(len, words))) + len(self._colours).bit_length()
            chosen = (separated / costs).argmax()
        return _Split(words[chosen], results[:, chosen], ends[:, chosen])

    def _for_pairs(self, states: Ints) -> Iterator[Columns]:
        distinct, targets = np.unique(states), self._tables.targets
        places = np.linspace(0, len(distinct) - 1, _SAMPLED_STATES).astype(int)
        distinguish = sized_kernel(kernels.distinguish, targets.size * len(targets))
        for p, q in combinations(distinct[np.unique(places)].tolist(), 2):
            yield tuple(distinguish(targets, self._colours, self._writes, p, q)[1].tolist())

    def run(self, states: Ints, word: Columns) -> _Split:
        outputs = []
        for column in word:
            outputs.append(self._writes[states, column])
            states = self._tables.targets[states, column]
        results = number_rows(np.column_stack(outputs)) if self._stepwise else self._colours[states]
        return _Split(word, results, states)


def _equal_pairs(values: Ints) -> Ints:
    """Count, for each column, the pairs of rows that are equal in it."""
    if len(values) <= _FEW_ROWS:
        return np.asarray(((values[:, None] == values).sum(axis=(0, 1)) - len(values)) // 2)
    ordered, rows = np.sort(values.T), np.arange(1, len(values))
    begins = ordered[:, 1:] != ordered[:, :-1]
    return np.asarray((rows - np.maximum.accumulate(rows * begins, axis=1)).sum(axis=1))
