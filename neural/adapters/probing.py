"""Finding out how a model is called and what it returns, by running it on a few random words."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.neural.adapters.runner import FLOAT32_EPSILON, MASK, CallError, LogitLayout, Runner
from neuromata.neural.adapters.scores import LOGITS, ScoreReader
from neuromata.neural.adapters.vocabulary import InputVocabulary, Interface

PROBE_WORDS = 7
"""It differs from the short lengths and the usual class counts, so that axes can be told apart."""

SHORT_PROBE_LENGTH = 4
"""The shapes for this length and for one less show which axis runs over the places."""

_LONGEST_PROBE = 1025
"""It is just past GPT-2's positions. Attention makes longer probes slow."""

_JUDGED_LENGTHS, _JUDGED_WORDS, _RANDOM_COPIES = (1, 2, 4, 8, 16), 32, 8
"""At most these are run to tell logits from probabilities."""


def random_words(vocabulary: InputVocabulary, length: int, count: int = PROBE_WORDS) -> Ints:
    return np.random.default_rng(length).integers(len(vocabulary.names), size=(count, length))


def close(first: Floats, second: Floats, tolerance: float, least_scale: float = 0) -> bool:
    """Return whether two arrays differ by at most `tolerance` times the largest of `first`."""
    scale = np.abs(first[np.isfinite(first)]).max(initial=least_scale)
    return bool(np.allclose(first, second, rtol=0, atol=tolerance * scale, equal_nan=True))


def working_runner(
    runners: Iterable[Runner], vocabulary: InputVocabulary, length: int, fits: Callable[[int], bool]
) -> Runner:
    """Return the first runner that gives repeatable logits, with its layout and masks set right.

    Args:
        length: of the longest words that are tried.
        fits: whether so many logits suit the outputs. Of several results, such a one is preferred.
    """
    short, long = (random_words(vocabulary, n) for n in (max(length - 1, 1), length))
    short[0, 0] = np.argmax(vocabulary.tokens)  # a token that the model lacks then fails at once
    errors = []
    for runner in runners:
        try:
            layouts = _layouts(runner, vocabulary.encode(short), vocabulary.encode(long))
            layout = next((each for each in layouts if fits(each.width)), layouts[0])
            runner = replace(runner, layout=layout)
            _check_repeatable(runner, vocabulary.encode(long))
            return _with_masks_right(runner, vocabulary, long)
        except NeuromataError as error:
            errors.append(error)
    # An error about the answers says more than one about a call in the wrong form.
    raise min(errors, key=lambda error: isinstance(error, CallError))


def _layouts(runner: Runner, shorter: Ints, longer: Ints) -> list[LogitLayout]:
    """Return a layout for each result that may be logits, from its shapes for two lengths."""
    length, growth = longer.shape[1], longer.shape[1] - shorter.shape[1]
    short_results, long_results = runner.run(shorter)[0], runner.run(longer)[0]
    layouts = []
    for number, (short, long) in enumerate(zip(short_results, long_results, strict=False)):
        if short.shape[:1] != (PROBE_WORDS,) or long.shape[:1] != (PROBE_WORDS,) or not long.size:
            continue
        if long.shape == short.shape and (growth or long.ndim < 3):
            layouts.append(LogitLayout(number, long[0].size))
        elif long.shape[2:] == short.shape[2:] and len(long[0]) - len(short[0]) == growth:
            layouts.append(LogitLayout(number, math.prod(long.shape[2:]), len(long[0]) - length))
        elif long.ndim == 3 and long.shape[:2] == short.shape[:2]:
            layouts.append(LogitLayout(number, len(long[0]), long.shape[2] - length, True))
    if not layouts:
        shapes = ", ".join(str(values.shape) for values in long_results) or "no tensor"
        raise NeuromataError(
            f"for {PROBE_WORDS} words of {length} tokens the model returns {shapes}, "
            "but logits have the shape (batch, ...) or (batch, length, ...)"
        )
    return layouts


def _check_repeatable(runner: Runner, tokens: Ints) -> None:
    first = runner.logits(tokens)
    if not close(first, runner.logits(tokens), runner.tolerance, least_scale=1):
        raise NeuromataError(
            "the model gives different logits when it is run twice on the same words, even in "
            "evaluation mode; it draws random numbers or keeps a state between calls"
        )
    if not close(first[:0:-1], runner.logits(tokens[:0:-1]), runner.tolerance, least_scale=1):
        raise NeuromataError("the model's logits for a word depend on the other words in its batch")


def _with_masks_right(runner: Runner, vocabulary: InputVocabulary, words: Ints) -> Runner:
    """Return the runner whose masks work: a symbol that they hide has no effect on the answer."""
    changed, last = words.copy(), len(vocabulary.bos) + words.shape[1] - 1
    changed[:, -1] = (words[:, -1] + 1) % len(vocabulary.names)
    batches = vocabulary.encode(words), vocabulary.encode(changed)
    for tokens in batches:
        tokens[:, last:] = ~tokens[:, last:]

    def hides(way: Runner) -> bool:
        try:
            first, second = (way.logits(tokens)[:, 0] for tokens in batches)
        except NeuromataError:
            return False
        tolerance = FLOAT32_EPSILON * SHORT_PROBE_LENGTH
        return not np.isnan(first).any() and close(first, second, tolerance)

    flipped = replace(runner, masks_flipped=True)
    if MASK in runner.extras.values() and not hides(runner) and hides(flipped):
        return flipped
    return runner


def score_reader(
    runner: Runner, vocabulary: InputVocabulary, longest: int | None, interface: Interface
) -> ScoreReader:
    """Return a reader that has judged whether the model's numbers are logits or probabilities."""
    lengths = sorted({min(length, longest or length) for length in _JUDGED_LENGTHS})
    batches = [vocabulary.encode(random_words(vocabulary, n, _JUDGED_WORDS)) for n in lengths]

    def numbers(ways: Iterable[Runner]) -> Iterator[Floats]:
        for way in ways:
            for tokens in batches:
                with suppress(CallError):  # a word may be too long, and random weights invalid
                    yield way.logits(tokens)

    reader = ScoreReader(interface.scores)
    if interface.scores != LOGITS:
        copies = islice(runner.random_copies(np.random.default_rng(0)), _RANDOM_COPIES)
        reader.judge(numbers([runner]), numbers(copies), interface.language_model)
    return reader


def find_length_limit(takes: Callable[[int], bool], known: int) -> int | None:
    """Return the greatest length that a model takes, or None if it takes the longest probe.

    >>> find_length_limit(lambda length: length <= 62, known=4)
    62
    """
    while takes(longer := min(4 * known + 1, _LONGEST_PROBE)):
        if longer == _LONGEST_PROBE:
            return None
        known = longer
    return known + bisect_left(range(known + 1, longer), True, key=lambda n: not takes(n))
