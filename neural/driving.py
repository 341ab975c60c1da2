"""Driving words through a network, and explaining a word that has no answer."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from neuromata.automata.alphabet import encode_word, numbered
from neuromata.automata.arrays import Bools, Floats, Ints
from neuromata.automata.errors import ForbiddenOutputError, NeuromataError, WordError
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.threads import core_count, over_rows
from neuromata.neural.decoding import FORBIDDEN, RUNAWAY, SILENT, UNDEFINED
from neuromata.neural.readouts import read_states, start_states, traits_of

if TYPE_CHECKING:
    from neuromata.neural.network import Network

_CHECKS_PER_THREAD = 500_000
_TROUBLES = {UNDEFINED: "undefined", FORBIDDEN: "forbidden", RUNAWAY: "runaway"}


@dataclass(frozen=True, eq=False)
class Batch:
    """What `Network.process` found, with a row for each word.

    >>> import neuromata as nm
    >>> batch = nm.compile_machine(nm.named_machine("parity")).process([[1, 1], [1, -1]])
    >>> batch.outputs.tolist(), batch.accepted.tolist(), batch.trouble(0)
    ([[0, 1], [0, -1]], [True, False], None)
    """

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


def process(
    network: "Network",
    indices: ArrayLike,
    lengths: ArrayLike | None,
    states: ArrayLike | None,
    threads: int | None,
) -> Batch:
    words, counts = _checked_words(indices, lengths, len(network.inputs), threads)
    current = start_states(network, len(words))
    if states is not None:
        if np.shape(states) not in (current.shape, current.shape[1:]):
            raise NeuromataError(f"states must have the shape {current.shape}")
        current[:] = states
    outputs, read, stops = network._drive(words, counts, current, threads)
    accepted = stops == 0
    if network.is_acceptor or "accepting" in traits_of(network).decoder.controls:
        last = read_states(network, current)
        stops = np.where(accepted & (last.output < SILENT), last.output, stops)
        accepted &= last.accepting
    return Batch(outputs, accepted, current, read, stops)


def failed(network: "Network", batch: Batch) -> Bools:
    """The words that have no answer. An acceptor's "reject" is one."""
    return batch._stops != 0 if network.is_acceptor else ~batch.accepted


def raise_first_failure(network: "Network", batch: Batch, words: Ints, resumed: bool) -> None:
    if (unanswered := failed(network, batch)).any():
        word = int(unanswered.argmax())
        error = failure(network, batch, words, word, resumed)
        raise type(error)(f"word {word + 1}: {error}")


def drive_by_steps(
    network: "Network", words: Ints, lengths: Ints, states: Floats
) -> tuple[Ints, Ints, Ints]:
    """Move `states` over the words. Returns the outputs, the symbols read and stop codes."""
    read, written, idle, stops = np.zeros((4, len(words)), int)
    outputs: Ints = np.full(words.shape, SILENT, np.int32)
    moving = np.zeros(len(words), bool)
    if "advance" in traits_of(network).decoder.controls:
        moving = ~read_states(network, states).advance
    while (rows := np.flatnonzero((moving | (read < lengths)) & (stops == 0))).size:
        lines, readers = np.full(len(rows), len(network.inputs)), rows[~moving[rows]]
        lines[~moving[rows]] = words[readers, read[readers]]
        read[readers] += 1
        idle[rows] = (idle[rows] + 1) * moving[rows]
        states[rows] = following = network.step(states[rows], lines)
        reading = read_states(network, following)
        moving[rows] = ~reading.advance
        codes = np.where(idle[rows] > traits_of(network).patience, RUNAWAY, reading.output)
        stops[rows] = np.where(codes < SILENT, codes, 0)
        writers = rows[codes >= 0]
        if written[writers].max(initial=-1) >= outputs.shape[1]:
            outputs = np.pad(outputs, ((0, 0), (0, outputs.shape[1] + 1)), constant_values=SILENT)
        outputs[writers, written[writers]] = codes[codes >= 0]
        written[writers] += 1
    return fitted(network, outputs, written), read, stops


def fitted(network: "Network", outputs: Ints, written: Ints) -> Ints:
    """With ε-moves, the outputs are as wide as the longest, and not as the words."""
    return outputs[:, : written.max(initial=0)] if kind_of(network).epsilon_moves else outputs


def cycles(network: "Network", word: Iterable[str]) -> tuple[list[int], Floats]:
    """The input line of each step, and all the states passed."""
    pending = encode_word(word, numbered(network.inputs)).tolist()[::-1]
    lines, states, idle = [], [start_states(network, 1)], 0
    waits = "advance" in traits_of(network).decoder.controls
    while (moving := waits and not read_states(network, states[-1]).advance[0]) or pending:
        lines.append(len(network.inputs) if moving else pending.pop())
        states.append(network.step(states[-1], np.array(lines[-1:])))
        if (idle := idle + 1 if moving else 0) > traits_of(network).patience:
            raise ForbiddenOutputError("the network makes ε-moves without end")
    return lines, np.concatenate(states)


def failure(
    network: "Network", batch: Batch, words: Ints, word: int, resumed: bool = False
) -> NeuromataError:
    position, trouble = int(batch.read[word]), batch.trouble(word)
    if position == 0 and not traits_of(network).answers_empty:
        return WordError("the model has no answer for the empty word")
    if trouble == "runaway":
        return ForbiddenOutputError(f"the network makes ε-moves without end at position {position}")
    if trouble == "forbidden":
        scores = np.ravel(network.readout(batch.states[word : word + 1]))
        low, high = traits_of(network).decoder.low, traits_of(network).decoder.high
        unclear = scores[~((scores <= low) | (scores > high))]
        cause = (
            f"an output unit is {unclear[0]:.4g}, in the forbidden interval ({low:.4g}, {high:.4g})"
            if unclear.size
            else "not exactly one output unit is high, which is forbidden"
        )
        return ForbiddenOutputError(f"at position {position} {cause}; a higher gain may help")
    if trouble is None or position == 0:
        ending = _state_name(network, batch.states[word : word + 1])
        return WordError(f"the word is not accepted: it ends in {ending}")
    state = "the current state"
    if not resumed:
        state = _state_name(network, network.process(words[word : word + 1, : position - 1]).states)
    symbol = network.inputs[words[word, position - 1]]
    return WordError(f"{state} has no transition on {symbol!r}, at position {position}")


def _state_name(network: "Network", states: Floats) -> str:
    """Where each unit stands for a state, the highest names it."""
    names = getattr(network, "unit_names", None)
    return f"state {names[network.hidden(states).argmax()]!r}" if names else "the current state"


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
