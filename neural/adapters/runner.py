"""Calling a model on tokens, whatever its framework.

Models differ in the form of their input, the order of their axes, the further inputs that they
require and where they return their logits. A `Runner` is one guess at all of that. An adapter
subclasses it and defines `_forward`; `probing.py` then finds the variant of it that works.
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from neuromata.automata.arrays import Array, Bools, Floats, Ints
from neuromata.automata.errors import ModelError, NeuromataError, cause_of

FLOAT32_EPSILON = float(np.finfo(np.float32).eps)

_ROUNDING_ULPS = 1000
"""Another batch shape changes the order of sums, and so a logit by up to about this many ulps."""

_COARSEST_TOLERANCE = 0.05
"""It caps the tolerance in half precision, where that many ulps would allow any value."""

_RANDOM_WEIGHT_SIZE = 100
"""Weights this large drive a sigmoid to both ends, whatever the biases are."""

MASK, LENGTHS = "a mask", "the lengths"
"""What a further input may be given, in the words of the assumption that records it."""


class CallError(ModelError):
    """The model itself failed when it was called."""


@contextmanager
def calling(tokens: Ints) -> Iterator[None]:
    """Turn whatever the model raises into a `CallError`."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise CallError(
            f"the model failed on tokens of the shape {tokens.shape}: {cause_of(error)}"
        ) from error


@dataclass(frozen=True)
class LogitLayout:
    """Which of a model's results holds the logits, and in what shape."""

    result: int = 0
    width: int = 1
    extra_places: int | None = None
    """How many more places than tokens it has, or None if it answers once for the word."""
    places_last: bool = False
    """Whether the classes come before the places, as a loss function takes them."""

    def logits(self, results: list[Floats], tokens: Ints) -> Floats:
        """Return the logits as (words, places, width), even if the model squeezed out an axis."""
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


@dataclass(frozen=True, eq=False, kw_only=True)
class Runner(ABC):
    """One way to call a model and read its results. If the model fails, it raises `CallError`."""

    one_hot: int | None = None
    """The width of one-hot input; 0 for each token as one float; None for integer tokens."""
    time_first: bool = False
    singly: bool = False
    """Whether it takes only one word at a time."""
    masks_flipped: bool = False
    """Whether its masks mean the opposite of what their names suggest."""
    layout: LogitLayout = LogitLayout()

    @abstractmethod
    def _forward(self, tokens: Ints, place: int | None) -> tuple[list[Floats], list[Floats]]:
        """Return all the model's results and, given a `place`, each layer's vectors there."""

    def random_copies(self, generator: np.random.Generator) -> Iterator[Self]:
        """Yield runners of copies of the model whose matrices are large and random, if it can."""
        return iter(())

    def padding(self) -> tuple[int, int] | None:
        """Return the embedding's padding token and its number of tokens, if it has such a token."""
        return None

    @property
    def extras(self) -> Mapping[str, str]:
        """The names of the model's inputs besides the tokens, and what each is given."""
        return {}

    @property
    def survives_failure(self) -> bool:
        """Whether it is harmless to try a word that may be too long."""
        return True

    @property
    def _epsilon(self) -> float:
        return FLOAT32_EPSILON

    @property
    def tolerance(self) -> float:
        """How far rounding may move a logit, relative to the largest."""
        return min(_ROUNDING_ULPS * max(self._epsilon, FLOAT32_EPSILON), _COARSEST_TOLERANCE)

    @property
    def assumptions(self) -> list[str]:
        guesses = []
        if self.one_hot == 0:
            guesses.append("the model takes each token as one float")
        if self.time_first:
            guesses.append("the model takes (length, batch), and not (batch, length)")
        for name, given in self.extras.items():
            if given == MASK:
                given = "all false" if self._marks_hidden(name) else "all true"
            guesses.append(f"the input {name!r} is {given}")
        return guesses

    def variants(self, one_hot_widths: Iterable[int | None]) -> Iterator[Self]:
        """Yield the ways to call the model with these values of `one_hot`, the usual ones first."""
        for singly, time_first, width in itertools.product(
            (False, True), (False, True), one_hot_widths
        ):
            yield replace(self, one_hot=width, time_first=time_first, singly=singly)

    def logits(self, tokens: Ints) -> Floats:
        """Return the (words, places, width) logits for (words, length) tokens."""
        return self.layout.logits(self.run(tokens)[0], tokens)

    def run(self, tokens: Ints, place: int | None = None) -> tuple[list[Floats], Floats | None]:
        """Return all results, words first, and any hidden vectors after the token at `place`."""
        if self.time_first and len(tokens) == tokens.shape[1] > 1 and not self.singly:
            # One word more, or the shape of a result would not show which axis is which.
            more, hidden = self.run(np.vstack([tokens, tokens[:1]]), place)
            return [values[:-1] for values in more], None if hidden is None else hidden[:-1]
        results, vectors = [], []
        with calling(tokens):
            for batch in np.split(tokens, len(tokens)) if self.singly else [tokens]:
                found, layers = self._forward(batch, place)
                results.append([self._words_first(values, *batch.shape) for values in found])
                if layers:
                    vectors.append(np.hstack(layers))
        hidden = np.concatenate(vectors) if vectors else None
        if self.singly:
            return [np.concatenate(parts) for parts in zip(*results, strict=True)], hidden
        return results[0], hidden

    def encoded(self, tokens: Ints) -> Array:
        """Return the tokens in the shape that the model takes. The caller sets their type."""
        tokens = np.maximum(tokens, ~tokens)  # see `mask`
        given: Array = tokens if self.one_hot is None else tokens[..., None]
        if self.one_hot:
            given = given == np.arange(self.one_hot)
        return np.array(given.swapaxes(0, 1) if self.time_first else given, order="C")

    def mask(self, name: str, tokens: Ints) -> Bools:
        """Return the mask of this name. It hides the tokens that a probe passes as `~token`."""
        return np.asarray((tokens < 0) == self._marks_hidden(name))

    def _marks_hidden(self, name: str) -> bool:
        suggested = "pad" in name.lower() or "mask" not in name.lower()
        return suggested != self.masks_flipped

    def _words_first(self, values: Floats, count: int, length: int) -> Floats:
        if self.time_first and values.shape[:2] == (length, count):
            return values.swapaxes(0, 1)
        if self.singly:
            return values if values.shape[:1] == (1,) else values[None]
        if values.shape[:2] == (1, count) and count > 1:  # the head was applied to h_n as it is
            return values.squeeze(0)
        if length > 1 and values.shape[:1] == (count * length,):  # flattened for the loss
            if self.time_first:
                return values.reshape(length, count, -1).swapaxes(0, 1)
            return values.reshape(count, length, -1)
        return values


def vectors_at(values: Array, place: int, count: int, time_first: bool) -> list[Floats]:
    """Return a list of a layer's (words, units) vectors at a place, or an empty list."""
    if values.ndim == 3 and values.size:
        if len(values) != count or (time_first and values.shape[1] == count):
            values = values.swapaxes(0, 1)
        values = values[:, max(place, -values.shape[1])]
    return [values.astype(np.float32)] if values.ndim == 2 and len(values) == count else []


def random_weights(shape: tuple[int, ...], generator: np.random.Generator) -> Floats:
    return _RANDOM_WEIGHT_SIZE * generator.standard_normal(shape, np.float32)


def padding_in(table: Array) -> tuple[int, int] | None:
    """Return `Runner.padding` from an embedding's weights, where training leaves that row zero."""
    zeros = np.flatnonzero(~table.any(axis=1))
    return (int(zeros[0]), len(table)) if len(zeros) == 1 < table.shape[1] else None
