"""Finding out how a model answers, by running it on a few words."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.neural.adapters.runner import Runner, chances_of
from neuromata.neural.adapters.vocabulary import Vocabulary

PROBE_WORDS = 7
"""Unlike the short lengths and the usual class counts, so that axes are told apart."""

LAYOUT_LENGTH = 4
"""The shapes for this length and for one less show which axis is the places'."""

LONGEST_PROBE = 1025
"""Just past GPT-2's positions. Attention makes longer probes dear."""


@dataclass(frozen=True)
class Layout:
    """Where the logits are among a model's results."""

    result: int
    width: int
    extra_places: int | None
    """How many more places than tokens it has, or None if it answers once for the word."""
    places_last: bool = False
    """Whether the classes come before the places, as a loss function takes them."""

    def logits(self, results: Sequence[Floats], tokens: Ints) -> Floats:
        """(words, places, width). Reshaping undoes a `squeeze` of one word or one place."""
        count, length = tokens.shape
        places = 1 if self.extra_places is None else length + self.extra_places
        values = results[self.result]
        if values.size != count * places * self.width:
            raise NeuromataError(
                f"the model gives logits of the shape {values.shape} for {count} words of "
                f"{length} tokens, unlike those for shorter words"
            )
        if self.places_last:
            return values.reshape(count, self.width, places).swapaxes(1, 2)
        return values.reshape(count, places, self.width)


def random_words(vocabulary: Vocabulary, length: int, count: int = PROBE_WORDS) -> Ints:
    return np.random.default_rng(length).integers(len(vocabulary.names), size=(count, length))


def close(first: Floats, second: Floats, tolerance: float, least_scale: float = 0) -> bool:
    """Whether they differ by at most `tolerance` times the largest of `first`."""
    scale = np.abs(first[np.isfinite(first)]).max(initial=least_scale)
    return bool(np.allclose(first, second, rtol=0, atol=tolerance * scale, equal_nan=True))


def find_layout(
    run: Runner, vocabulary: Vocabulary, max_length: int | None, fits: Callable[[int], bool]
) -> Layout:
    """The first result whose width `fits`, or else the first that has a row for each word."""
    longer = min(LAYOUT_LENGTH, max_length or LAYOUT_LENGTH)
    probes = [random_words(vocabulary, length) for length in (max(longer - 1, 1), longer)]
    probes[0][0, 0] = np.argmax(vocabulary.tokens)  # a token too many then fails now, and not later
    batches = list(map(vocabulary.encode, probes))
    layouts = []
    for number, (short, long) in enumerate(zip(*map(run, batches), strict=False)):
        if short.shape[:1] != (PROBE_WORDS,) or long.shape[:1] != (PROBE_WORDS,) or not long.size:
            continue
        if long.shape == short.shape and (longer > 1 or long.ndim < 3):
            layouts.append(Layout(number, long[0].size, None))
        elif long.shape[2:] == short.shape[2:] and len(long[0]) - len(short[0]) == (longer > 1):
            extra = len(long[0]) - batches[1].shape[1]
            layouts.append(Layout(number, math.prod(long.shape[2:]), extra))
        elif long.ndim == 3 and long.shape[:2] == short.shape[:2]:
            layouts.append(Layout(number, len(long[0]), long.shape[2] - batches[1].shape[1], True))
    if not layouts:
        shapes = ", ".join(str(values.shape) for values in run(batches[1])) or "no tensor"
        raise NeuromataError(
            f"for {PROBE_WORDS} words of {batches[1].shape[1]} tokens the model returns {shapes}, "
            "but logits have the shape (batch, ...) or (batch, length, ...)"
        )
    layout = next((layout for layout in layouts if fits(layout.width)), layouts[0])
    _check_repeatable(run, layout, batches[1])
    return layout


def _check_repeatable(run: Runner, layout: Layout, tokens: Ints) -> None:
    def answers(batch: Ints) -> Floats:
        logits = layout.logits(run(batch), batch)
        # A probability near 1 keeps no digits of its logit.
        return chances_of(logits) if run.squash else logits

    first = answers(tokens)
    if not close(first, answers(tokens), run.tolerance, least_scale=1):
        raise NeuromataError(
            "the model gives different logits when it is run twice on the same words, even in "
            "evaluation mode; it draws random numbers or keeps a state between calls"
        )
    if not close(first[:0:-1], answers(tokens[:0:-1]), run.tolerance, least_scale=1):
        raise NeuromataError("the model's logits for a word depend on the other words in its batch")


def find_length_limit(
    takes: Callable[[int], bool], known: int, failing: int | None = None
) -> int | None:
    """The longest length that a model takes, if it fails on one up to `LONGEST_PROBE`.

    >>> find_length_limit(lambda length: length <= 62, known=4)
    62
    """
    while failing is None or failing - known > 1:
        if failing is None and known == LONGEST_PROBE:
            return None
        length = min(4 * known + 1, LONGEST_PROBE) if failing is None else (known + failing) // 2
        known, failing = (length, failing) if takes(length) else (known, length)
    return known
