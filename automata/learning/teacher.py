"""The one seam between a learner and the system that it studies.

A teacher hands out handles for prefixes, extends them in batches and says what it sees there.
It keeps the one budget, so no learner can ask more, or longer words, than the user allowed.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from neuromata.automata.answer_table import UNSEEN, AnswerTable
from neuromata.automata.arrays import Array, Bools, Floats, Ints
from neuromata.automata.learning.paths import Paths, concatenated, cut, uniform_words


class BudgetSpentError(Exception):
    """Raised before the question that would exceed the budget. `Budget.share` catches it."""


class Budget:
    """Counts steps. `progress` is told the steps spent and the most that may be."""

    def __init__(self, steps: int, progress: Callable[[int, int], None] | None = None) -> None:
        self.total = self._limit = steps
        self.spent = 0
        self.ran_out = False
        self._progress = progress

    @property
    def left(self) -> int:
        return self._limit - self.spent

    def spend(self, steps: int) -> None:
        if steps > self.left:
            raise BudgetSpentError
        self.spent += steps
        if self._progress is not None:
            self._progress(self.spent, self.total)

    @contextmanager
    def share(self, fraction: float, needed: bool = True) -> Iterator[None]:
        """End the block once it would take more than this much of what is left.

        That counts as running out only if the block's work was `needed`.
        """
        before, self._limit = self._limit, self.spent + int(fraction * self.left)
        try:
            yield
        except BudgetSpentError:
            self.ran_out |= needed
        finally:
            self._limit = before


@dataclass(frozen=True, eq=False)
class Prefixes:
    """A batch of prefixes. Only the teacher knows what a handle is."""

    handles: Array
    lengths: Ints

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, rows: Array | slice) -> "Prefixes":
        return Prefixes(self.handles[rows], self.lengths[rows])

    @classmethod
    def joined(cls, parts: Sequence["Prefixes"]) -> "Prefixes":
        handles = np.concatenate([part.handles for part in parts])
        return cls(handles, np.concatenate([part.lengths for part in parts]))


@dataclass(frozen=True, eq=False)
class Seen:
    labels: Ints
    """A number for each answer. `UNSEEN`, with no margin, where the prefix may not be asked."""
    margins: Floats
    """How far each was from being another answer."""

    @classmethod
    def nothing(cls, *shape: int) -> "Seen":
        return cls(np.full(shape, UNSEEN, np.int32), np.zeros(shape, np.float32))

    def put(self, where: Array | slice | tuple[Array | int, ...], seen: "Seen") -> None:
        self.labels[where], self.margins[where] = seen.labels, seen.margins


class Teacher(ABC):
    """Words are rows of input indices, padded with −1."""

    inputs: int
    answers: int
    """How many different ones it can give."""
    budget: Budget
    on_edges: bool
    """Whether an answer belongs to the last transition, and not to the state reached."""
    stepwise: bool
    """Whether asking a word also gives the answers to its prefixes."""
    has_hidden: bool
    max_length: int | None

    @abstractmethod
    def root(self) -> Prefixes:
        """The empty word."""

    @abstractmethod
    def extend(self, prefixes: Prefixes, symbols: Ints) -> Prefixes: ...

    @abstractmethod
    def observe(self, prefixes: Prefixes) -> Seen: ...

    @abstractmethod
    def hidden(self, prefixes: Prefixes) -> Floats:
        """A vector for each prefix. Without `has_hidden`, the scores behind its answer."""

    @abstractmethod
    def scores(self, prefixes: Prefixes) -> Floats:
        """What each answer was read from: logits, or a distribution over what comes next."""

    @abstractmethod
    def stops(self, labels: Ints) -> Bools:
        """Which of the answers end a run."""

    @abstractmethod
    def after(self, prefixes: Prefixes, words: Ints) -> Seen:
        """The answer to each prefix followed by its word."""

    @abstractmethod
    def along(self, words: Ints) -> Seen:
        """A column for each prefix from the empty one on. If not `stepwise`, only ends are seen."""

    @abstractmethod
    def price(self, lengths: Ints | int) -> Ints | int:
        """The most steps that it takes to ask one more symbol after a prefix of this length."""

    @abstractmethod
    def word_prices(self, words: Ints) -> Ints:
        """The most steps that `along` takes for each word."""

    def successors(self, prefixes: Prefixes) -> Prefixes:
        """Each prefix with each input, so that row p·inputs + k is prefix p and input k."""
        rows, symbols = np.divmod(np.arange(len(prefixes) * self.inputs), max(self.inputs, 1))
        return self.extend(prefixes[rows], symbols)

    def covering_words(
        self, table: AnswerTable, count: int, tail: int, generator: np.random.Generator
    ) -> Ints:
        """To every state in turn, and on at random. Where only ends are seen, the tails vary."""
        tails = uniform_words(self.inputs, count, tail, generator)
        if not self.stepwise:
            tails = cut(tails, generator.integers(tail + 1, size=count))
        return concatenated(Paths(table).to_every_state(count, generator), tails)[
            :, : self.max_length
        ]

    def affordable(self, words: Ints, fraction: float = 1.0) -> Ints:
        """The first of the words, cut to `max_length`, for this much of the budget that is left."""
        words = words[:, : self.max_length]
        return words[self.word_prices(words).cumsum() <= fraction * self.budget.left]
