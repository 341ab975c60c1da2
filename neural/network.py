"""The protocol that every network meets."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from neuromata.automata.alphabet import Word, checked_names, decode_word, encode_word, numbered
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.neural import driving
from neuromata.neural.decoding import Decoder
from neuromata.neural.driving import Batch
from neuromata.neural.readouts import Traits, scores_of, start_states, traits_of

CHECK_STEPS = 2


class Network(ABC):
    """A recurrent network that reads symbols.

    A model of your own sets `inputs`, and `outputs` unless it is an acceptor, and defines
    `start`, `step` and `readout`. Running, extraction and the search for drift then work.
    """

    inputs: Word
    outputs: Word = ()

    @abstractmethod
    def start(self) -> Floats:
        """The state before the first symbol, as one vector."""

    @abstractmethod
    def step(self, states: Floats, symbols: Ints) -> Floats:
        """The next state for each row of `states`, given its index into `inputs`."""

    @abstractmethod
    def readout(self, states: Floats) -> Floats:
        """A row of scores for each state: one per output, or an acceptor's one or two logits."""

    def hidden(self, states: Floats) -> Floats:
        """The part of the states that is worth clustering and plotting."""
        return states

    @property
    def kind(self) -> str:
        """The kind of machine whose interface this network has."""
        return "mealy" if self.outputs else "dfa"

    @property
    def is_acceptor(self) -> bool:
        return self.kind == "dfa"

    @cached_property
    def _traits(self) -> Traits:
        size = len(self.start())
        return Traits(decoder=Decoder(self.is_acceptor), step_cost=size + size**2 // 16)

    @cached_property
    def _input_numbers(self) -> dict[str, int]:
        return numbered(self.inputs)

    def accepts(self, word: Iterable[str]) -> bool:
        """Whether the word is in the language; for a transducer, whether it has an output."""
        indices = encode_word(word, self._input_numbers)[None]
        batch = self.process(indices)
        if batch.trouble(0) not in (None, "undefined"):
            raise driving.failure(self, batch, indices, 0)
        return bool(batch.accepted[0])

    def run(self, word: Iterable[str]) -> Word:
        """A transducer's output. Raises `WordError` or `ForbiddenOutputError` if there is none."""
        if self.is_acceptor:
            raise NeuromataError("an acceptor writes no output; ask whether it accepts the word")
        indices = encode_word(word, self._input_numbers)[None]
        batch = self.process(indices)
        if not batch.accepted[0]:
            raise driving.failure(self, batch, indices, 0)
        written = batch.outputs[0]
        return decode_word(written[written >= 0], self.outputs)

    def trace(self, word: Iterable[str]) -> Floats:
        """The hidden units at the start and after each step, ε-moves included."""
        return self.hidden(driving.cycles(self, word)[1])

    def run_batch(
        self,
        indices: ArrayLike,
        lengths: ArrayLike | None = None,
        states: ArrayLike | None = None,
        *,
        threads: int | None = None,
    ) -> Ints:
        """The `outputs` of `process`, raising for the first word that has none."""
        batch = self.process(indices, lengths, states, threads=threads)
        driving.raise_first_failure(self, batch, np.asarray(indices), states is not None)
        return batch.outputs

    def process(
        self,
        indices: ArrayLike,
        lengths: ArrayLike | None = None,
        states: ArrayLike | None = None,
        *,
        threads: int | None = None,
    ) -> Batch:
        """Run many words, and report trouble word by word instead of raising.

        Args:
            indices: (words, length) positions in `inputs`.
            lengths: each word's length. By default, a word ends where only −1 follows.
            states: the `states` of an earlier batch, to go on from there.
            threads: at most this many; by default all cores, if the batch is large.
        """
        return driving.process(self, indices, lengths, states, threads)

    def _drive(
        self, words: Ints, lengths: Ints, states: Floats, threads: int | None
    ) -> tuple[Ints, Ints, Ints]:
        """As `driving.drive_by_steps`. An architecture may have a kernel for it."""
        return driving.drive_by_steps(self, words, lengths, states)

    def _check_threshold(self) -> None:  # noqa: B027 (most networks have nothing to check)
        """Raise if its answers so far may all be the same only because they were misread."""

    def _check(self) -> None:
        """Raise if a subclass breaks the protocol. This takes `CHECK_STEPS` steps."""
        checked_names(self.inputs, "input")
        if np.ndim(self.start()) != 1:
            raise NeuromataError("a network's start() must return one vector")
        states = start_states(self, CHECK_STEPS)
        if self.inputs and np.shape(self.step(states, np.zeros(CHECK_STEPS, int))) != states.shape:
            raise NeuromataError(
                "a network's step() must return states of the shape that it was given"
            )
        shape, controls = scores_of(self, states).shape, len(traits_of(self).decoder.controls)
        widths = (1, 2) if self.is_acceptor else (len(self.outputs) + controls,)
        if shape not in [(CHECK_STEPS, width) for width in widths]:
            raise NeuromataError(
                f"readout() must return {widths[0]} scores per state, not {shape[1:]}"
            )

    def __repr__(self) -> str:
        units = self.hidden(start_states(self, 1)).shape[1]
        return f"<{type(self).__name__}: {self.kind}, {units} units, {len(self.inputs)} inputs>"


def checked_max_length(max_length: object) -> int | None:
    """Return a limit on the length of words as a Python integer, or None if there is no limit."""
    if max_length is None:
        return None
    if (
        isinstance(max_length, int | np.integer)
        and max_length is not True
        and 0 < max_length < 2**63
    ):
        return int(max_length)
    raise NeuromataError(f"max_length must be a whole number from 1 up, not {max_length!r:.40}")


def checked_network(network: Network) -> None:
    """Try a network once, so that a mistake in a model of one's own gets a clear message."""
    if not isinstance(network, Network):
        raise NeuromataError(
            f"expected a neuromata.Network, not {type(network).__name__}; a PyTorch module "
            "becomes one with from_torch"
        )
    network._check()


def check_reading(network: Network) -> None:
    """Refuse to give a result that may rest on a misread threshold."""
    network._check_threshold()
