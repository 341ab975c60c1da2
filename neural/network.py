"""The protocol that every network meets, and all that follows from it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neuromata.automata.alphabet import Word, checked_names, encode_word, numbered
from neuromata.automata.arrays import Array, Bools, Floats, Ints
from neuromata.automata.errors import ForbiddenOutputError, NeuromataError, WordError
from neuromata.neural.decoding import FORBIDDEN, RUNAWAY, SILENT, UNDEFINED, Decoder, Reading
from neuromata.neural.threads import core_count, over_rows

_CHECKS_PER_THREAD = 500_000
_TROUBLES = {UNDEFINED: "undefined", FORBIDDEN: "forbidden", RUNAWAY: "runaway"}


@dataclass(frozen=True, eq=False)
class Batch:
    """What `Network.process` found, with a row for each word."""

    outputs: Ints
    """Output indices, padded with −1. An acceptor writes 1 or 0 after each symbol."""
    accepted: Bools
    states: Floats
    """Where each word ended. Pass these back to resume."""
    read: Ints
    """The number of symbols read, which is less than all only after trouble."""
    _stops: Ints

    def trouble(self, word: int) -> str | None:
        """Why a word stopped early: "undefined", "forbidden" or "runaway" ε-moves."""
        return _TROUBLES.get(int(self._stops[word]))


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
    def _decoder(self) -> Decoder:
        return Decoder(self.is_acceptor)

    def _scores(self, states: Floats) -> Floats:
        scores = np.asarray(self.readout(states))
        return scores[:, None] if scores.ndim == 1 else scores

    def _read(self, states: Floats) -> Reading:
        return self._decoder.read(self._scores(states))

    def _read_start(self) -> Reading:
        """Only an acceptor and a Moore network have an output before the first symbol."""
        reading = self._read(self._starts(1))
        if self.kind != "mealy":
            return reading
        return Reading(np.array([SILENT]), np.array([True]), np.array([True]))

    def _memory(self, states: Floats) -> Floats:
        """All of the states that later steps depend on."""
        return states

    def _starts(self, count: int) -> Floats:
        return np.tile(self.start(), (count, 1))

    @property
    def _step_cost(self) -> int:
        """Roughly the nanoseconds of one step, by which searches shrink on a large network."""
        size = len(self.start())
        return size + size**2 // 16

    @property
    def _patience(self) -> int:
        """More ε-moves in a row than this mean that the network will never read again."""
        return max(1000, len(self.start()))

    @cached_property
    def _input_numbers(self) -> dict[str, int]:
        return numbered(self.inputs)

    def accepts(self, word: Iterable[str]) -> bool:
        """Whether the word is in the language; for a transducer, whether it has an output."""
        indices = encode_word(word, self._input_numbers)[None]
        batch = self.process(indices)
        if batch.trouble(0) not in (None, "undefined"):
            raise self._error(batch, indices, 0)
        return bool(batch.accepted[0])

    def run(self, word: Iterable[str]) -> Word:
        """A transducer's output. Raises `WordError` or `ForbiddenOutputError` if there is none."""
        if self.is_acceptor:
            raise NeuromataError("an acceptor writes no output; ask whether it accepts the word")
        indices = encode_word(word, self._input_numbers)[None]
        batch = self.process(indices)
        if not batch.accepted[0]:
            raise self._error(batch, indices, 0)
        written = batch.outputs[0]
        return tuple(map(self.outputs.__getitem__, written[written >= 0].tolist()))

    def trace(self, word: Iterable[str]) -> Floats:
        """The hidden units at the start and after each step, ε-moves included."""
        return self.hidden(self._cycles(word)[1])

    def _cycles(self, word: Iterable[str]) -> tuple[list[int], Floats]:
        """The input line of each step, and all the states passed."""
        pending = encode_word(word, self._input_numbers).tolist()[::-1]
        lines, states, idle = [], [self._starts(1)], 0
        waits = "advance" in self._decoder.controls
        while (moving := waits and not self._read(states[-1]).advance[0]) or pending:
            lines.append(len(self.inputs) if moving else pending.pop())
            states.append(self.step(states[-1], np.array(lines[-1:])))
            if (idle := idle + 1 if moving else 0) > self._patience:
                raise ForbiddenOutputError("the network makes ε-moves without end")
        return lines, np.concatenate(states)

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
        failed = batch._stops != 0 if self.is_acceptor else ~batch.accepted
        if failed.any():
            word = int(failed.argmax())
            error = self._error(batch, np.asarray(indices), word, resumed=states is not None)
            raise type(error)(f"word {word + 1}: {error}")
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
        words, counts = _checked_words(indices, lengths, len(self.inputs), threads)
        current = self._starts(len(words))
        if states is not None:
            if np.shape(states) not in (current.shape, current.shape[1:]):
                raise NeuromataError(f"states must have the shape {current.shape}")
            current[:] = states
        outputs, read, stops = self._drive(words, counts, current, threads)
        accepted = stops == 0
        if self.is_acceptor or "accepting" in self._decoder.controls:
            last = self._read(current)
            stops = np.where(accepted & (last.output < SILENT), last.output, stops)
            accepted &= last.accepting
        return Batch(outputs, accepted, current, read, stops)

    def _drive(
        self, words: Ints, lengths: Ints, states: Floats, threads: int | None
    ) -> tuple[Ints, Ints, Ints]:
        """Move `states` over the words. Returns the outputs, the symbols read and stop codes."""
        read, written, idle, stops = np.zeros((4, len(words)), int)
        outputs: Ints = np.full(words.shape, SILENT, np.int32)
        moving = np.zeros(len(words), bool)
        if "advance" in self._decoder.controls:
            moving = ~self._read(states).advance
        while (rows := np.flatnonzero((moving | (read < lengths)) & (stops == 0))).size:
            lines, readers = np.full(len(rows), len(self.inputs)), rows[~moving[rows]]
            lines[~moving[rows]] = words[readers, read[readers]]
            read[readers] += 1
            idle[rows] = (idle[rows] + 1) * moving[rows]
            states[rows] = following = self.step(states[rows], lines)
            reading = self._read(following)
            moving[rows] = ~reading.advance
            codes = np.where(idle[rows] > self._patience, RUNAWAY, reading.output)
            stops[rows] = np.where(codes < SILENT, codes, 0)
            writers = rows[codes >= 0]
            if written[writers].max(initial=-1) >= outputs.shape[1]:
                outputs = np.pad(
                    outputs, ((0, 0), (0, outputs.shape[1] + 1)), constant_values=SILENT
                )
            outputs[writers, written[writers]] = codes[codes >= 0]
            written[writers] += 1
        return self._fitted(outputs, written), read, stops

    def _fitted(self, outputs: Ints, written: Ints) -> Ints:
        return outputs[:, : written.max(initial=0)] if self.kind == "extended_mealy" else outputs

    def _state_name(self, state: Floats) -> str:
        return "the current state"

    def _error(self, batch: Batch, words: Ints, word: int, resumed: bool = False) -> NeuromataError:
        position, trouble = int(batch.read[word]), batch.trouble(word)
        if trouble == "runaway":
            return ForbiddenOutputError(
                f"the network makes ε-moves without end at position {position}"
            )
        if trouble == "forbidden":
            scores = np.ravel(self.readout(batch.states[word : word + 1]))
            low, high = self._decoder.low, self._decoder.high
            unclear = scores[~((scores <= low) | (scores > high))]
            cause = (
                f"an output unit is {unclear[0]:.4g}, in the forbidden interval "
                f"({low:.4g}, {high:.4g})"
                if unclear.size
                else "not exactly one output unit is high, which is forbidden"
            )
            return ForbiddenOutputError(f"at position {position} {cause}; a higher gain may help")
        if trouble is None or position == 0:
            ending = self._state_name(batch.states[word])
            return WordError(f"the word is not accepted: it ends in {ending}")
        state = "the current state"
        if not resumed:
            state = self._state_name(self.process(words[word : word + 1, : position - 1]).states[0])
        symbol = self.inputs[words[word, position - 1]]
        return WordError(f"{state} has no transition on {symbol!r}, at position {position}")

    def __repr__(self) -> str:
        units = self.hidden(self._starts(1)).shape[1]
        return f"<{type(self).__name__}: {self.kind}, {units} units, {len(self.inputs)} inputs>"


class FixedNetwork(Network):
    """One of our own. Kernels cache its weights and proofs read them, so they must never change."""

    @property
    @abstractmethod
    def _arguments(self) -> dict[str, Any]:
        """What the constructor needs to build it again."""

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self) or (name != "outputs" and hasattr(type(self), name)):
            raise AttributeError("a network is immutable; a SecondOrderNetwork has replace()")
        vars(self)[name] = value

    def __delattr__(self, name: str) -> None:
        raise AttributeError("a network is immutable")

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._arguments), ()


def _checked_words(
    indices: ArrayLike, lengths: ArrayLike | None, symbols: int, threads: int | None
) -> tuple[Ints, Ints]:
    """Kernels check no index, so every one is checked here."""
    try:
        words = np.asarray(indices)
    except ValueError:
        raise NeuromataError("pad words of unequal length with −1 to one length") from None
    if words.ndim != 2 or (words.dtype.kind not in "iu" and words.size):
        raise NeuromataError("indices must be an integer array of the shape (words, length)")
    words = np.ascontiguousarray(words, np.int64)
    peaks: list[int] = []
    threads = min(threads or core_count(), words.size // _CHECKS_PER_THREAD)
    over_rows(
        lambda rows: peaks.append(words[rows].view(np.uint64).max(initial=0)), len(words), threads
    )
    in_range = max(peaks) < symbols
    width = words.shape[1]
    if lengths is not None:
        counts = np.asarray(lengths)
        if counts.shape != words.shape[:1] or not np.isin(counts, np.arange(width + 1)).all():
            raise NeuromataError(f"lengths must hold a number from 0 to {width} for each word")
    elif in_range:
        counts = np.full(len(words), width)
    else:
        counts = ((words != -1) * np.arange(1, width + 1)).max(axis=1, initial=0)
    if not in_range:
        bad = (words.view(np.uint64) >= symbols) & (np.arange(width) < counts[:, None])
        for word, position in np.argwhere(bad)[:1]:
            raise WordError(
                f"word {word + 1} has the index {words[word, position]} at position "
                f"{position + 1}, but the inputs are numbered 0 to {symbols - 1}"
            )
    return words, counts.astype(np.int64)


def checked_array(values: ArrayLike, name: str, shape: tuple[int | None, ...]) -> Array:
    """A read-only float32 copy, provided that it is finite and has the shape (None: any size)."""
    try:
        with np.errstate(over="ignore"):
            array = np.array(values, np.float32, order="C")
    except (TypeError, ValueError):
        raise NeuromataError(f"{name} must be an array of numbers") from None
    fits = array.ndim == len(shape) and all(
        n in (None, m) for n, m in zip(shape, array.shape, strict=True)
    )
    if not fits:
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        raise NeuromataError(f"{name} has the shape {array.shape}, but must have ({wanted})")
    if not np.isfinite(array).all():
        raise NeuromataError(f"{name} holds NaN or infinite values")
    array.setflags(write=False)
    return array


def checked_step(states: Floats, symbols: Ints, size: int, lines: int) -> tuple[Floats, Ints]:
    """The arguments of a `step`, fit for a kernel."""
    rows, indices = (
        np.ascontiguousarray(states, np.float32),
        np.ascontiguousarray(symbols, np.int64),
    )
    if indices.ndim != 1 or rows.shape != (len(indices), size):
        raise NeuromataError(f"a step takes states of the shape (n, {size}) and n symbols")
    if len(indices) and indices.view(np.uint64).max() >= lines:
        raise WordError(f"a step takes symbol indices from 0 to {lines - 1}")
    return rows, indices


def checked_network(network: Network) -> None:
    """Try a network once, so that a mistake in a model of one's own gets a clear message."""
    if not isinstance(network, Network):
        raise NeuromataError(
            f"expected a neuromata.Network, not {type(network).__name__}; a PyTorch module "
            "becomes one with from_torch"
        )
    checked_names(network.inputs, "input")
    if np.ndim(network.start()) != 1:
        raise NeuromataError("a network's start() must return one vector")
    states = network._starts(2)
    if network.inputs and np.shape(network.step(states, np.zeros(2, int))) != states.shape:
        raise NeuromataError("a network's step() must return states of the shape that it was given")
    shape, controls = network._scores(states).shape, len(network._decoder.controls)
    widths = (1, 2) if network.is_acceptor else (len(network.outputs) + controls,)
    if shape not in [(2, width) for width in widths]:
        raise NeuromataError(f"readout() must return {widths[0]} scores per state, not {shape[1:]}")
