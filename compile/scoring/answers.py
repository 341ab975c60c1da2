"""What a machine or a network answers to each word, and where it gives up."""

from dataclasses import dataclass

import numpy as np

from neuromata.automata.algorithms.reachability import live
from neuromata.automata.alphabet import Word, decode_word
from neuromata.automata.arrays import Bools
from neuromata.automata.events import UNKNOWN, Events, states_before
from neuromata.automata.machine import Deterministic, walk
from neuromata.neural import driving
from neuromata.neural.network import Network
from neuromata.neural.readouts import traits_of
from neuromata.neural.word_model import WordModel


@dataclass(frozen=True)
class Stop:
    """Where and why a run went no further. Positions count from 1."""

    position: int
    reason: str


Stops = dict[int, Stop]


def unanswerable(
    subject: Deterministic | Network, words: tuple[Word, ...], events: Events
) -> Stops:
    """The words that cannot be put to it whole."""
    stops = too_long(subject, events)
    positions = events.first(events.codes == UNKNOWN) - events.starts + 1
    for word in np.flatnonzero(positions > 0).tolist():
        position = int(positions[word])
        if word not in stops or position < stops[word].position:
            stops[word] = Stop(position, f"{words[word][position - 1]!r} is not in the alphabet")
    if (
        isinstance(subject, Network)
        and subject.is_acceptor
        and not traits_of(subject).answers_empty
    ):
        stop = Stop(1, "the model has no answer for the empty word")
        stops |= dict.fromkeys(np.flatnonzero(events.lengths == 0).tolist(), stop)
    return stops


def too_long(subject: Deterministic | Network, events: Events) -> Stops:
    limit = traits_of(subject).max_length if isinstance(subject, Network) else None
    if limit is None:
        return {}
    stop = Stop(limit + 1, f"the model takes at most {limit:,} symbols")
    return dict.fromkeys(np.flatnonzero(events.lengths > limit).tolist(), stop)


class MachineVerdicts:
    """A DFA's verdict on each word, with the first place at which it was settled."""

    def __init__(self, machine: Deterministic, events: Events) -> None:
        tables, width = machine.tables, len(machine.inputs)
        self._machine, self._codes, self._starts = machine, events.codes, events.starts
        self._states = states_before(tables.targets, tables.start, events)
        # For each state and event: whether an accepted word can still come of it.
        hopeful = np.column_stack(
            [np.append(live(tables), False)[tables.targets], tables.accepting]
        )
        lost = events.first(~hopeful[self._states, events.codes.clip(0, width)])
        self.accepted: Bools = lost < 0
        self._places = np.where(self.accepted, events.ends, lost)

    def stop(self, word: int) -> Stop:
        machine, place = self._machine, self._places[word]
        state, code = self._states[place], self._codes[place]
        name = repr(machine.states[state])
        if code == len(machine.inputs):
            reason = f"it ends in state {name}"
        elif machine.tables.targets[state, code] < 0:
            reason = f"state {name} has no transition on {machine.inputs[code]!r}"
        else:
            reason = f"nothing is accepted after {machine.inputs[code]!r} in state {name}"
        return Stop(int(place - self._starts[word]) + 1, reason)


def network_verdicts(network: Network, events: Events, stops: Stops) -> Bools:
    """Whether each word is accepted. Words without an answer are added to `stops`."""
    accepted = np.zeros(len(events.ends), bool)
    for words, places in events.by_length(len(network.start())):
        asked = np.array([word not in stops for word in words.tolist()])
        if not asked.any():
            continue
        words, indices = words[asked], events.codes[places[asked, :-1]]
        if isinstance(network, WordModel):
            # Only the whole word matters, and its prefixes might each cost a run of the model.
            reading = traits_of(network).decoder.read(network.evaluate(indices).scores[:, -1])
            accepted[words] = reading.accepting
            stop = Stop(places.shape[1], "the model gives NaN")
            stops |= dict.fromkeys(words[reading.output < 0].tolist(), stop)
            continue
        batch = network.process(indices)
        accepted[words] = batch.accepted
        for row in filter(batch.trouble, np.flatnonzero(~batch.accepted).tolist()):
            error = driving.failure(network, batch, indices, row)
            stops[int(words[row])] = Stop(max(1, int(batch.read[row])), str(error))
    return accepted


def machine_outputs(machine: Deterministic, words: list[Word], stops: Stops) -> list[Word]:
    """What it writes for each word, as far as it gets. Where it stops is added to `stops`."""
    outputs, writes = [], machine.tables.edge_outputs()
    for number, word in enumerate(words):
        cells, state, stop = walk(machine, word)
        outputs.append(tuple(machine.outputs[o] for o in map(writes.item, cells) if o >= 0))
        if stop is not None:
            read = sum(column < len(machine.inputs) for _, column in cells)
            stops[number] = Stop(read + 1, stop)
        elif not machine.tables.accepting[state] and number not in stops:
            reason = f"it ends in state {machine.states[state]!r}, which does not accept"
            stops[number] = Stop(len(word) + 1, reason)
    return outputs


def network_outputs(network: Network, words: list[Word], stops: Stops) -> list[Word]:
    """As `machine_outputs`."""
    events, outputs = Events.of(words, network.inputs), [Word()] * len(words)
    for numbers, places in events.by_length(len(network.start())):
        indices = events.codes[places[:, :-1]]
        batch = network.process(indices)
        for row, (number, written) in enumerate(zip(numbers.tolist(), batch.outputs, strict=True)):
            outputs[number] = decode_word(written[written >= 0].tolist(), network.outputs)
            if batch.trouble(row) or not (batch.accepted[row] or number in stops):
                position = max(1, int(batch.read[row])) if batch.trouble(row) else places.shape[1]
                stops[number] = Stop(position, str(driving.failure(network, batch, indices, row)))
    return outputs
