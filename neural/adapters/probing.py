"""Finding out how a model answers, by running it on a few words."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.neural.adapters.runner import FLOAT32_STEP, CallError, Layout, Runner
from neuromata.neural.adapters.scores import LOGITS, Scale
from neuromata.neural.adapters.vocabulary import Interface, Vocabulary

PROBE_WORDS = 7
"""Unlike the short lengths and the usual class counts, so that axes are told apart."""

LAYOUT_LENGTH = 4
"""The shapes for this length and for one less show which axis is the places'."""

LONGEST_PROBE = 1025
"""Just past GPT-2's positions. Attention makes longer probes dear."""

_JUDGED_LENGTHS, _JUDGED_WORDS, _TWINS = (1, 2, 4, 8, 16), 32, 8
"""The words and the shaken twins by whose numbers a model's are judged, at the most."""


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
        return layout.logits(run(batch), batch)

    first = answers(tokens)
    if not close(first, answers(tokens), run.tolerance, least_scale=1):
        raise NeuromataError(
            "the model gives different logits when it is run twice on the same words, even in "
            "evaluation mode; it draws random numbers or keeps a state between calls"
        )
    if not close(first[:0:-1], answers(tokens[:0:-1]), run.tolerance, least_scale=1):
        raise NeuromataError("the model's logits for a word depend on the other words in its batch")


def with_masks_right(run: Runner, layout: Layout, vocabulary: Vocabulary, length: int) -> Runner:
    """A mask may mark what is shown or what is hidden. A hidden token changes no answer."""
    words = random_words(vocabulary, length)
    tokens, last = vocabulary.encode(words), len(vocabulary.bos) + length - 1
    others = vocabulary.encode((words + (np.arange(length) == length - 1)) % len(vocabulary.names))
    tokens[:, last:], others[:, last:] = ~tokens[:, last:], ~others[:, last:]

    def hides(way: Runner) -> bool:
        try:
            first, second = (layout.logits(way(each), each)[:, 0] for each in (tokens, others))
        except NeuromataError:
            return False
        return not np.isnan(first).any() and close(first, second, FLOAT32_STEP * LAYOUT_LENGTH)

    flipped = replace(run, masks_flipped=True)
    return flipped if run.has_masks and not hides(run) and hides(flipped) else run


def judged_scale(
    run: Runner, layout: Layout, vocabulary: Vocabulary, longest: int | None, interface: Interface
) -> Scale:
    """What the model's numbers are, from as few words and twins as settle it."""
    lengths = sorted({min(length, longest or length) for length in _JUDGED_LENGTHS})
    batches = [vocabulary.encode(random_words(vocabulary, n, _JUDGED_WORDS)) for n in lengths]
    generator, scale = np.random.default_rng(0), Scale(interface.scores)

    def numbers(ways: Iterable[Runner | None]) -> Iterator[Floats]:
        for way in ways:
            if way is None:
                return
            for tokens in batches:
                with suppress(CallError):  # a word may be too long, and a twin's weights invalid
                    yield layout.logits(way(tokens), tokens)

    if interface.scores != LOGITS:
        twins = (run.shaken(generator) for _ in range(_TWINS))
        scale.judge(numbers([run]), numbers(twins), interface.language_model)
    return scale


def find_length_limit(takes: Callable[[int], bool], known: int) -> int | None:
    """The longest length that a model takes, if it fails on one up to `LONGEST_PROBE`.

    >>> find_length_limit(lambda length: length <= 62, known=4)
    62
    """
    failing = None
    while failing is None or failing - known > 1:
        if failing is None and known == LONGEST_PROBE:
            return None
        length = min(4 * known + 1, LONGEST_PROBE) if failing is None else (known + failing) // 2
        known, failing = (length, failing) if takes(length) else (known, length)
    return known
