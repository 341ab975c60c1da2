"""The protocol that every network meets, and how words are run through it.

A network is three functions over batches of states: `start`, `step` and `readout`. `Network` builds
all running on those. The functions below the class are what the rest of the package may ask of any
network. They are no methods, so that they take no names from a user's subclass.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from neuromata.automata.alphabet import Word, checked_names, decode_word, encode_word, numbered
from neuromata.automata.arrays import Bools, Floats, Ints
from neuromata.automata.errors import ForbiddenOutputError, NeuromataError, WordError
from neuromata.automata.files import PathLike
from neuromata.automata.kind_traits import kind_of
from neuromata.neural.batch import Batch, checked_words
from neuromata.neural.decoding import RUNAWAY, SILENT, Decoder, Reading
from neuromata.neural.traits import Traits

CHECK_STEPS = 2
"""The steps that `checked_network` takes to try a network."""


class Network(ABC):
    """A recurrent network that reads symbols.

    A model of your own sets `inputs`, and `outputs` unless it is an acceptor, and defines
    `start`, `step` and `readout`. Running, extraction and the search for drift then work.
    If it also sets `max_length`, it is never given a word of more symbols from its start.
    """

    inputs: Word
    outputs: Word = ()
    max_length: int | None  # a default here would become that of a dataclass's field

    @abstractmethod
    def start(self) -> Floats:
        """Return the state before the first symbol, as one vector."""

    @abstractmethod
    def step(self, states: Floats, symbols: Ints) -> Floats:
        """Return the next state for each row of `states`, given its index into `inputs`."""

    @abstractmethod
    def readout(self, states: Floats) -> Floats:
        """Return a row of scores for each state: one per output, or an acceptor's 1 or 2 logits."""

    def hidden(self, states: Floats) -> Floats:
        """Return the part of the states that is worth clustering and plotting."""
        return states

    @property
    def kind(self) -> str:
        """The kind of machine whose interface this network has."""
        return "mealy" if self.outputs else "dfa"

    @property
    def is_acceptor(self) -> bool:
        return self.kind == "dfa"

    def accepts(self, word: Iterable[str]) -> bool:
        """Say whether the word is in the language, or for a transducer whether it has an output."""
        indices = encode_word(word, self._input_numbers)[None]
        batch = self.process(indices)
        if batch.trouble(0) not in (None, "undefined"):
            raise failure(self, batch, indices, 0)
        return bool(batch.accepted[0])

    def run(self, word: Iterable[str]) -> Word:
        """Return a transducer's output, or raise `WordError` or `ForbiddenOutputError`."""
        if self.is_acceptor:
            raise NeuromataError("an acceptor writes no output; ask whether it accepts the word")
        indices = encode_word(word, self._input_numbers)[None]
        batch = self.process(indices)
        if not batch.accepted[0]:
            raise failure(self, batch, indices, 0)
        written = batch.outputs[0]
        return decode_word(written[written >= 0], self.outputs)

    def trace(self, word: Iterable[str]) -> Floats:
        """Return the hidden units at the start and after each step, ε-moves included."""
        return self.hidden(states_along(self, word)[1])

    def run_batch(
        self,
        indices: ArrayLike,
        lengths: ArrayLike | None = None,
        states: ArrayLike | None = None,
        *,
        threads: int | None = None,
    ) -> Ints:
        """Return the `outputs` of `process`, or raise for the first word that has no answer."""
        batch = self.process(indices, lengths, states, threads=threads)
        if (failed := unanswered(self, batch)).any():
            row = int(failed.argmax())
            error = failure(self, batch, np.asarray(indices), row, resumed=states is not None)
            raise type(error)(f"word {row + 1}: {error}")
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
        words, counts = checked_words(indices, lengths, len(self.inputs), threads)
        if self._traits.max_length is not None:
            self._check_length(counts.max(initial=0))
        current = start_states(self, len(words))
        if states is not None:
            if np.shape(states) not in (current.shape, current.shape[1:]):
                raise NeuromataError(f"states must have the shape {current.shape}")
            current[:] = states
        outputs, read, stops = self._drive(words, counts, current, threads)
        accepted = stops == 0
        if self.is_acceptor or "accepting" in self._traits.decoder.controls:
            last = read_states(self, current)
            stops = np.where(accepted & (last.output < SILENT), last.output, stops)
            accepted &= last.accepting
        return Batch(outputs, accepted, current, read, stops)

    def _drive(
        self, words: Ints, lengths: Ints, states: Floats, threads: int | None
    ) -> tuple[Ints, Ints, Ints]:
        """Move `states` over the words in place, and return a `Batch`'s outputs, read and stops.

        While a word's control *advance* is low, it takes the ε line and not its next symbol.
        An architecture may replace this loop by a kernel.
        """
        traits = self._traits
        read, written, epsilon_moves, stops = np.zeros((4, len(words)), int)
        outputs: Ints = np.full(words.shape, SILENT, np.int32)
        waits = np.zeros(len(words), bool)
        if "advance" in traits.decoder.controls:
            waits = ~read_states(self, states).advance
        while (rows := np.flatnonzero((waits | (read < lengths)) & (stops == 0))).size:
            lines, readers = np.full(len(rows), len(self.inputs)), rows[~waits[rows]]
            lines[~waits[rows]] = words[readers, read[readers]]
            read[readers] += 1
            epsilon_moves[rows] = np.where(waits[rows], epsilon_moves[rows] + 1, 0)
            states[rows] = following = self.step(states[rows], lines)
            reading = traits.decoder.read(scores_of(self, following))
            waits[rows] = ~reading.advance
            codes = np.where(
                epsilon_moves[rows] > traits.most_epsilon_moves, RUNAWAY, reading.output
            )
            stops[rows] = np.where(codes < SILENT, codes, 0)
            writers = rows[codes >= 0]
            if written[writers].max(initial=-1) >= (width := outputs.shape[1]):
                outputs = np.pad(outputs, ((0, 0), (0, width + 1)), constant_values=SILENT)
            outputs[writers, written[writers]] = codes[codes >= 0]
            written[writers] += 1
        if kind_of(self).epsilon_moves:
            outputs = outputs[:, : written.max(initial=0)]
        return outputs, read, stops

    @property
    def _traits(self) -> Traits:
        """Those of a user's subclass. They are not kept, as its `max_length` may change."""
        longest = checked_max_length(getattr(self, "max_length", None))
        return _plain_traits(self.is_acceptor, self._step_cost, longest)

    @cached_property
    def _step_cost(self) -> int:
        """Roughly the nanoseconds of one step in a batch, if every unit feeds every unit."""
        size = len(self.start())
        return size + size**2 // 16

    @cached_property
    def _input_numbers(self) -> dict[str, int]:
        return numbered(self.inputs)

    def _facts(self) -> dict[str, object]:
        """Return what `describe` says of this architecture, beginning with its name."""
        facts = {"network": type(self).__name__, "units": len(self.start())}
        longest = self._traits.max_length
        return facts if longest is None else facts | {"max_length": longest}

    def _save_weights(self, path: PathLike) -> None:
        """Write the network in its architecture's format."""
        raise NeuromataError(
            f"{path}: neuromata knows only the answers of {self!r}, and no weights"
        )

    def _check_length(self, length: int) -> None:
        longest = self._traits.max_length
        if longest is not None and length > longest:
            raise WordError(
                f"the word has {length:,} symbols, but the model takes at most {longest:,} "
                "(max_length)"
            )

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
        shape, controls = scores_of(self, states).shape, len(self._traits.decoder.controls)
        widths = (1, 2) if self.is_acceptor else (len(self.outputs) + controls,)
        if shape not in [(CHECK_STEPS, width) for width in widths]:
            raise NeuromataError(
                f"readout() must return {widths[0]} scores per state, not {shape[1:]}"
            )

    def __repr__(self) -> str:
        units = self.hidden(start_states(self, 1)).shape[1]
        return f"<{type(self).__name__}: {self.kind}, {units} units, {len(self.inputs)} inputs>"


@lru_cache
def _plain_traits(is_acceptor: bool, step_cost: int, max_length: int | None) -> Traits:
    return Traits(decoder=Decoder(is_acceptor), step_cost=step_cost, max_length=max_length)


def checked_max_length(max_length: int | None) -> int | None:
    """Return a limit on the length of words as a Python integer, or None if there is no limit."""
    return None if max_length is None else checked_int64(max_length, "max_length", least=1)


def checked_int64(value: int, what: str, least: int) -> int:
    """Return a whole number that fits in an index array as a Python integer. A bool is none."""
    is_whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
    if not is_whole or not least <= value < 2**63:
        raise NeuromataError(f"{what} must be a whole number from {least} up, not {value!r:.40}")
    return int(value)


def check_type(network: object) -> None:
    """Raise unless this is a `Network`."""
    if not isinstance(network, Network):
        raise NeuromataError(
            f"expected a neuromata.Network, not {type(network).__name__}; a PyTorch module "
            "becomes one with from_torch"
        )


def checked_network(network: Network) -> None:
    """Try a network once, so that a mistake in a model of one's own gets a clear message."""
    check_type(network)
    network._check()


def check_reading(network: Network) -> None:
    """Refuse to give a result that may rest on a misread threshold."""
    network._check_threshold()


def traits_of(network: Network) -> Traits:
    return network._traits


def facts_of(network: Network) -> dict[str, object]:
    """Return what `describe` says of a network, beside its kind and its symbols."""
    facts, assumptions = network._facts(), network._traits.assumptions
    return facts | {"assumptions": list(assumptions)} if assumptions else facts


def start_states(network: Network, count: int) -> Floats:
    """Return a batch of `count` copies of the start state."""
    return np.tile(network.start(), (count, 1))


def memory_of(network: Network, states: Floats) -> Floats:
    """Return the part of each state that later steps depend on."""
    return states[:, : network._traits.memory]


def scores_of(network: Network, states: Floats) -> Floats:
    """Return the readout with a row for each state, even where an acceptor gives a flat one."""
    scores = np.asarray(network.readout(states))
    return scores[:, None] if scores.ndim == 1 else scores


def read_states(network: Network, states: Floats) -> Reading:
    """Return the network's answer in each state."""
    return network._traits.decoder.read(scores_of(network, states))


def read_start(network: Network) -> Reading:
    """Return the network's answer before the first symbol. A Mealy network is silent there."""
    kind = kind_of(network)
    if kind.outputs_on_edges and not kind.epsilon_moves:
        return Reading(np.array([SILENT]), np.array([True]), np.array([True]))
    return read_states(network, start_states(network, 1))


def states_along(network: Network, word: Iterable[str]) -> tuple[list[int], Floats]:
    """Return the input line of each step on a word, ε-moves included, and all states passed."""
    pending = encode_word(word, network._input_numbers).tolist()[::-1]
    network._check_length(len(pending))
    lines, states, epsilon_moves = [], [start_states(network, 1)], 0
    traits = network._traits
    may_wait = "advance" in traits.decoder.controls
    while (waits := may_wait and not read_states(network, states[-1]).advance[0]) or pending:
        lines.append(len(network.inputs) if waits else pending.pop())
        states.append(network.step(states[-1], np.array(lines[-1:])))
        epsilon_moves = epsilon_moves + 1 if waits else 0
        if epsilon_moves > traits.most_epsilon_moves:
            raise ForbiddenOutputError("the network makes ε-moves without end")
    return lines, np.concatenate(states)


def unanswered(network: Network, batch: Batch) -> Bools:
    """Return which words of a batch have no answer. An acceptor's "reject" is an answer."""
    return batch._stops != 0 if network.is_acceptor else ~batch.accepted


def failure(
    network: Network, batch: Batch, words: Ints, row: int, resumed: bool = False
) -> NeuromataError:
    """Return the error that explains why one word of a batch has no answer."""
    position, trouble, state = int(batch.read[row]), batch.trouble(row), batch.states[row : row + 1]
    if position == 0 and not network._traits.answers_empty:
        return WordError("the model has no answer for the empty word")
    if trouble == "runaway":
        return ForbiddenOutputError(f"the network makes ε-moves without end at position {position}")
    if trouble == "forbidden":
        cause = network._traits.decoder.why_forbidden(np.ravel(network.readout(state)))
        return ForbiddenOutputError(f"at position {position} {cause}; a higher gain may help")
    if trouble is None or position == 0:
        return WordError(f"the word is not accepted: it ends in {_state_name(network, state)}")
    source = "the current state"
    if not resumed:
        source = _state_name(network, network.process(words[row : row + 1, : position - 1]).states)
    symbol = network.inputs[words[row, position - 1]]
    return WordError(f"{source} has no transition on {symbol!r}, at position {position}")


def _state_name(network: Network, state: Floats) -> str:
    """Name a state for a message: by its highest unit, where each unit stands for a state."""
    names = getattr(network, "unit_names", None)
    return f"state {names[network.hidden(state).argmax()]!r}" if names else "the current state"
