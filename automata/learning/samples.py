"""From the names in a sample to the integers of a prefix tree."""

from collections import Counter
from collections.abc import Sequence
from itertools import starmap, zip_longest
from operator import ne
from typing import Any

import numpy as np

from neuromata.automata.alphabet import Word, numbered
from neuromata.automata.errors import NeuromataError
from neuromata.automata.learning.prefix_tree import PrefixTree, prefix_tree
from neuromata.automata.sample import Sample


def sample_tree(sample: Sample, inputs: Word, outputs: Word = ()) -> tuple[PrefixTree, Word]:
    """The sample's tree, and for traces the names of its classes, which begin with `outputs`.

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


def check_classes(sample: Sample) -> None:
    """Refuse labelled words that all have the same label."""
    if sample.labels and len(set(sample.labels)) == 1:
        only = "accepted" if sample.labels[0] else "rejected"
        raise NeuromataError(
            f"the sample has only one class: every word is {only}; add words of the other class, "
            "or drop the labels to learn what comes next"
        )


def wrong_answers(subject: Any, sample: Sample) -> list[int]:
    """For each example, how many of its labels or outputs a machine or a network contradicts."""
    if sample.labels is not None:
        return list(map(ne, map(subject.accepts, sample.words), sample.labels))
    traces = zip(sample.words, sample.outputs or (), strict=False)
    return [sum(starmap(ne, zip_longest(subject.run(word), trace))) for word, trace in traces]


def _repeats(words: Sequence[Word], answers: Sequence[object]) -> list[bool]:
    """Which examples are no further evidence of their word's answer.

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
