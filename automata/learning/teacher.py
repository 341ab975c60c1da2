"""The interface between a model and whatever asks it words: a `Teacher`, with its `Budget`.

A teacher answers membership queries in two ways: for whole words (`along`), or for prefixes that
grow a symbol at a time (`root`, `extend`, `observe`), which also have hidden vectors. Equivalence
queries are approximated by tests, in `active/oracle.py`.

Words are rows of input indices, padded with `NONE`. Work is counted in *steps*: a symbol put to a
network, or a word put to a function.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from neuromata.automata.arrays import Array, Floats, Ints
from neuromata.automata.learning.word_rows import lengths_of


class BudgetSpentError(Exception):
    """Raised in place of the query that would exceed the budget."""


class Budget:
    """A limit of `steps`, with up to `spare` more for asking a live system words again."""

    def __init__(self, steps: int, spare: int = 0) -> None:
        self.total = self._limit = steps
        self.spent, self.repeats, self._spare = 0, 0, spare
        self.on_progress: Callable[[], None] = lambda: None

    @property
    def left(self) -> int:
        return self._limit - self.spent

    def spend(self, steps: int) -> None:
        """Count these steps, or raise `BudgetSpentError` if fewer are left."""
        if steps > self.left:
            raise BudgetSpentError
        self.spent += steps
        self.on_progress()

    def book_as_repeats(self, steps: int) -> None:
        """Move steps from `spent` to `repeats`, as far as there are spare ones."""
        steps = min(steps, self._spare - self.repeats)
        self.spent, self.repeats = self.spent - steps, self.repeats + steps

    def close(self) -> None:
        """Allow no further query."""
        self._limit = self.spent

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """Neither count nor limit what is asked within the block."""
        before = self.spent, self._limit
        self._limit = sys.maxsize
        try:
            yield
        finally:
            self.spent, self._limit = before

    @contextmanager
    def at_most(self, steps: float) -> Iterator[None]:
        """Leave the block, without an error, at the query that would take it past `steps`."""
        before, self._limit = self._limit, self.spent + min(int(steps), self.left)
        try:
            yield
        except BudgetSpentError:
            pass
        finally:
            self._limit = before


@dataclass(frozen=True, eq=False)
class Prefixes:
    """A batch of prefixes that can be extended. Only the teacher knows what a handle is."""

    handles: Array
    lengths: Ints

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, rows: Array | slice) -> "Prefixes":
        return Prefixes(self.handles[rows], self.lengths[rows])


@dataclass(frozen=True, eq=False)
class Observations:
    """What a model answered after some prefixes, as three arrays that are indexed together."""

    labels: Ints
    """A number that stands for each answer, or `UNSEEN`. A language model's are all 0."""
    margins: Floats
    """How far each answer's scores were from giving another. For a language model, the total
    probability that it gave to its inputs and the end, and not to other tokens."""
    distributions: Floats
    """A language model's probabilities of each input and of the end. Others have no columns."""

    def __getitem__(self, index: Any) -> "Observations":
        return Observations(self.labels[index], self.margins[index], self.distributions[index])

    def __setitem__(self, index: Any, new: "Observations") -> None:
        self.labels[index], self.margins[index] = new.labels, new.margins
        self.distributions[index] = new.distributions

    @property
    def flat(self) -> "Observations":
        """A view with one row for each answer."""
        distributions = self.distributions.reshape(self.labels.size, self.distributions.shape[-1])
        return Observations(self.labels.ravel(), self.margins.ravel(), distributions)


class Teacher(ABC):
    """All that a learner, a search or a measurement sees of a model."""

    budget: Budget
    quick_steps: int
    """The steps that take about a second, by which a search knows how thorough it can be."""
    inputs: int
    epsilon_moves: bool
    """Whether the model has a further input line, for ε."""
    max_length: int | None
    answers_empty: bool
    """Whether the empty word may be asked."""
    on_edges: bool
    """Whether an answer belongs to the last transition (Mealy), and not to the state reached."""
    predicts: bool
    """Whether it is a language model."""
    stepwise: bool
    """Whether asking a word also gives the answers to its prefixes."""
    recurrent: bool
    """Whether the model has a state vector that determines all its later answers."""
    extends: bool
    """Whether extending a prefix takes one step, and not a run of the whole word."""
    has_hidden: bool
    """Whether `hidden` gives vectors from inside the model, and not only its scores."""
    live: bool
    """Whether it may be a live system, whose words are costly and whose answers may not repeat."""

    asked: int = 0
    """How many words the model itself has answered, not counting those from a cache."""

    @abstractmethod
    def along(self, words: Ints, again: bool = False) -> Observations:
        """Ask the words, and return a column of answers for each prefix from the empty one on.

        A model that is not `stepwise` answers only whole words, and the rest is `UNSEEN`. With
        `again`, no answer is taken from what another word has shown.
        """

    @abstractmethod
    def prices(self, lengths: Ints) -> Ints:
        """Return the steps that `along` takes for a word of each of these lengths."""

    @abstractmethod
    def root(self, count: int = 1) -> Prefixes:
        """Return the empty prefix, `count` times."""

    @abstractmethod
    def extend(self, prefixes: Prefixes, symbols: Ints) -> Prefixes:
        """Return each prefix with its symbol after it, or unchanged where that is `NONE`."""

    @abstractmethod
    def observe(self, prefixes: Prefixes) -> Observations:
        """Return the model's answer to each prefix."""

    @abstractmethod
    def hidden(self, prefixes: Prefixes, whole_state: bool = False) -> Floats:
        """Return a short vector for each prefix, or a `recurrent` model's `whole_state`."""

    def remembered(self) -> Ints:
        """Return the words that a cache has answers to, and that this run has not asked."""
        return np.zeros((0, 0), int)

    def most_words(self, length: int) -> int:
        """Return how many words can grow side by side to this length, at one step a symbol."""
        return sys.maxsize

    def affordable(self, words: Ints, steps: float = np.inf) -> Ints:
        """Return the first words that these steps and the budget pay for, cut to `max_length`."""
        words = words[:, : self.max_length]
        prices = self.prices(lengths_of(words))
        return words[prices.cumsum() <= min(steps, self.budget.left)]
