"""Calling a model on tokens, whatever its framework: the forms of its input and its results."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from neuromata.automata.arrays import Array, Bools, Floats, Ints
from neuromata.automata.errors import ModelError, NeuromataError, cause_of

_ROUNDING_STEPS = 1000
"""Another batch shape changes the order of sums, and so a logit by up to about this many ulps."""

_COARSEST_TOLERANCE = 0.05
"""For half precision, where that many ulps would be everything."""

_SHAKE = 100

FLOAT32_STEP = float(np.finfo(np.float32).eps)

Results = list[Floats]


class CallError(ModelError):
    """The model itself failed when it was called."""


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


@contextmanager
def calling(tokens: Ints) -> Iterator[None]:
    """Turn whatever the model raises into a `CallError`."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise CallError(
            f"the model failed on tokens of the shape {tokens.shape}: {cause_of(error)}"
        ) from error


@dataclass(frozen=True, eq=False, kw_only=True)
class Runner(ABC):
    """One way to call a model. Its methods raise `CallError` if the model fails."""

    one_hot: int | None = None
    """The width of one-hot input; 0 for each token as one float; None for integer tokens."""
    time_first: bool = False
    singly: bool = False
    """Whether it takes only one word at a time."""
    masks_flipped: bool = False
    """Whether its masks mean the opposite of what their names suggest."""

    @abstractmethod
    def _forward(self, tokens: Ints, place: int | None) -> tuple[Results, Results]:
        """All that the model returns and, given a `place`, its hidden vectors there."""

    @abstractmethod
    def shaken(self, generator: np.random.Generator) -> "Runner | None":
        """The same for a twin of the model whose matrices are large and random, if it has any."""

    @abstractmethod
    def padding(self) -> tuple[int, int] | None:
        """If its embedding keeps a token for padding: that token, and the number of all."""

    @property
    @abstractmethod
    def has_masks(self) -> bool: ...

    def mask(self, tokens: Ints, marks_padding: bool) -> Bools:
        """A probe hides a token by passing it as its complement, which is negative."""
        return np.asarray((tokens < 0) == (marks_padding != self.masks_flipped))

    def mask_meaning(self, marks_padding: bool) -> str:
        return "all false" if marks_padding != self.masks_flipped else "all true"

    @property
    def survives_failure(self) -> bool:
        """Whether it is harmless to try a word that may be too long."""
        return True

    @property
    def _rounding_step(self) -> float:
        return FLOAT32_STEP

    @property
    def tolerance(self) -> float:
        """How far rounding may move a logit, relative to the largest."""
        return min(_ROUNDING_STEPS * max(self._rounding_step, FLOAT32_STEP), _COARSEST_TOLERANCE)

    @property
    def assumptions(self) -> tuple[str, ...]:
        guesses = {
            "the model takes each token as one float": self.one_hot == 0,
            "the model takes (length, batch), and not (batch, length)": self.time_first,
        }
        return tuple(guess for guess, made in guesses.items() if made)

    def __call__(self, tokens: Ints) -> Results:
        """All that it returns for (words, length) tokens, with the words on the first axis."""
        return self.with_hidden(tokens, None)[0]

    def with_hidden(self, tokens: Ints, place: int | None) -> tuple[Results, Floats | None]:
        """The same, and the hidden vectors after the token at `place`, if it shows any."""
        if self.time_first and len(tokens) == tokens.shape[1] > 1 and not self.singly:
            # One word more, or the shape of a result would not show which axis is which.
            more, hidden = self.with_hidden(np.vstack([tokens, tokens[:1]]), place)
            return [values[:-1] for values in more], None if hidden is None else hidden[:-1]
        with calling(tokens):
            batches = np.split(tokens, len(tokens)) if self.singly else [tokens]
            runs = [self._forward(batch, place) for batch in batches]
            results = [self.arranged(found, batches[0]) for found, _ in runs]
            vectors = [np.hstack(parts) for _, parts in runs if parts]
        joined = (
            list(map(np.concatenate, zip(*results, strict=True))) if self.singly else results[0]
        )
        return joined, np.concatenate(vectors) if vectors else None

    def encoded(self, tokens: Ints) -> Array:
        """The tokens in the form that it takes, but for the type of their numbers."""
        tokens = np.maximum(tokens, ~tokens)
        given: Array = tokens if self.one_hot is None else tokens[..., None]
        if self.one_hot:
            given = given == np.arange(self.one_hot)
        return np.array(given.swapaxes(0, 1) if self.time_first else given, order="C")

    def arranged(self, results: Results, tokens: Ints) -> Results:
        """With the words on the first axis."""
        return [self._by_word(values, *tokens.shape) for values in results]

    def _by_word(self, values: Floats, count: int, length: int) -> Floats:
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
    """A row for each word, from an array that may have an axis of places too; or nothing."""
    if values.ndim == 3 and values.size:
        if len(values) != count or (time_first and values.shape[1] == count):
            values = values.swapaxes(0, 1)
        values = values[:, max(place, -values.shape[1])]
    return [values.astype(np.float32)] if values.ndim == 2 and len(values) == count else []


def shaken_weights(shape: tuple[int, ...], generator: np.random.Generator) -> Floats:
    """Large enough to drive a sigmoid to both ends, whatever the biases are."""
    return _SHAKE * generator.standard_normal(shape, np.float32)


def padding_in(table: Array) -> tuple[int, int] | None:
    """As `Runner.padding`, where only the weights are known: training leaves that row zero."""
    zeros = np.flatnonzero(~table.any(axis=1))
    return (int(zeros[0]), len(table)) if len(zeros) == 1 < table.shape[1] else None
