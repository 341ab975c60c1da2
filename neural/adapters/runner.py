"""Calling a model on tokens, whatever its framework: the forms of its input and its results."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from neuromata.automata.arrays import Array, Floats, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.neural.adapters.vocabulary import cause_of

_ROUNDING_STEPS = 1000
"""Another batch shape changes the order of sums, and so a logit by up to about this many ulps."""

_COARSEST_TOLERANCE = 0.05
"""For half precision, where that many ulps would be everything."""

FLOAT32_STEP = float(np.finfo(np.float32).eps)

Results = list[Floats]


class CallError(NeuromataError):
    """The model itself failed when it was called."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Runner(ABC):
    """One way to call a model. Its methods raise `CallError` if the model fails."""

    one_hot: int | None = None
    """The width of one-hot input; 0 for each token as one float; None for integer tokens."""
    time_first: bool = False
    singly: bool = False
    """Whether it takes only one word at a time."""

    @abstractmethod
    def _forward(self, tokens: Ints, place: int | None) -> tuple[Results, Results]:
        """All that the model returns and, given a `place`, its hidden vectors there."""

    @property
    @abstractmethod
    def squash(self) -> str | None:
        """Either "sigmoid" or "softmax" if the model ends in one, and so gives probabilities."""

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
            f"the model ends in a {self.squash}, so it gives probabilities": bool(self.squash),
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
        try:
            batches = np.split(tokens, len(tokens)) if self.singly else [tokens]
            runs = [self._forward(batch, place) for batch in batches]
            results = [self.arranged(found, batches[0]) for found, _ in runs]
            vectors = [np.hstack(parts) for _, parts in runs if parts]
        except (Exception, SystemExit) as error:
            raise CallError(
                f"the model failed on tokens of the shape {tokens.shape}: {cause_of(error)}"
            ) from error
        joined = (
            list(map(np.concatenate, zip(*results, strict=True))) if self.singly else results[0]
        )
        return joined, np.concatenate(vectors) if vectors else None

    def encoded(self, tokens: Ints) -> Array:
        """The tokens in the form that it takes, but for the type of their numbers."""
        given: Array = tokens if self.one_hot is None else tokens[..., None]
        if self.one_hot:
            given = given == np.arange(self.one_hot)
        return np.array(given.swapaxes(0, 1) if self.time_first else given, order="C")

    def arranged(self, results: Results, tokens: Ints) -> Results:
        """With the words on the first axis, and logits in place of probabilities."""
        found = [self._by_word(values, *tokens.shape) for values in results]
        return [_as_logits(found[0], self.squash), *found[1:]] if self.squash and found else found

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


def chances_of(logits: Floats) -> Floats:
    """The softmax. A lone logit stands against 0."""
    pair = logits if logits.shape[-1] > 1 else np.concatenate([0 * logits, logits], axis=-1)
    weights: Floats = np.exp(pair - pair.max(axis=-1, keepdims=True))
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


def _as_logits(chances: Floats, squash: str) -> Floats:
    """Undo a sigmoid or a softmax. A softmax's lone column is one class against the rest."""
    tiny = np.finfo(np.float32).tiny
    logits: Floats = np.log(np.maximum(chances, tiny))
    if squash == "softmax" and chances.ndim > 1 and chances.shape[-1] > 1:
        return logits
    return logits - np.log(np.maximum(1 - chances, tiny))
