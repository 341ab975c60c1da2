"""A network's verdicts, outputs and probabilities for many words, run in batches.

The network is run as a user would run it, and not through a `Teacher`. That is about twice as
fast, keeps its probabilities as they are, and lets it say why a word gets no answer.
"""

from collections.abc import Callable

import numpy as np

from neuromata.automata.alphabet import Word, decode_word
from neuromata.automata.arrays import Bools, Ints
from neuromata.automata.events import Events
from neuromata.automata.kind_traits import kind_of
from neuromata.compile.predictions import normalised, predictions
from neuromata.compile.scoring.scored import Expected, Fault, Faults, Forecast, Scored
from neuromata.neural.batch import Batch
from neuromata.neural.network import (
    Network,
    check_reading,
    failure,
    scores_of,
    start_states,
    traits_of,
)
from neuromata.neural.word_model import WordModel


class ScoredNetwork(Scored):
    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self._network, self._traits = network, traits_of(network)
        self.predicts, self.max_length = kind_of(network).predicts, self._traits.max_length

    def verdicts(self, events: Events, faults: Faults) -> tuple[Bools, Callable[[int], Fault]]:
        """A network shows no place at which its verdict is settled, so the word's end is named."""
        lengths, accepted = events.lengths, np.zeros(len(events.ends), bool)
        if not self._traits.answers_empty:
            fault = Fault(1, "the model has no answer for the empty word")
            faults |= dict.fromkeys(np.flatnonzero(lengths == 0).tolist(), fault)
        for numbers, places in events.by_length(len(self._network.start())):
            asked = np.array([number not in faults for number in numbers.tolist()])
            if asked.any():
                words = events.codes[places[asked, :-1]]
                accepted[numbers[asked]] = self._accepted(words, numbers[asked], faults)
        check_reading(self._network)
        return accepted, lambda word: Fault(int(lengths[word]) + 1, "the model disagrees")

    def _accepted(self, words: Ints, numbers: Ints, faults: Faults) -> Bools:
        """Return whether each of these words of one length is accepted."""
        network = self._network
        if isinstance(network, WordModel):
            # Only the whole word matters, and its prefixes might each cost a run of the model.
            reading = self._traits.decoder.read(network.evaluate(words).scores[:, -1])
            fault = Fault(words.shape[1] + 1, "the model gives NaN")
            faults |= dict.fromkeys(numbers[reading.output < 0].tolist(), fault)
            return reading.accepting
        batch = network.process(words)
        for row in filter(batch.trouble, np.flatnonzero(~batch.accepted).tolist()):
            faults[int(numbers[row])] = self._fault(batch, words, row)
        return batch.accepted

    def outputs(self, words: list[Word], faults: Faults) -> list[Word]:
        network, events = self._network, Events.of(words, self.inputs)
        outputs = [Word()] * len(words)
        for numbers, places in events.by_length(len(network.start())):
            batch = network.process(alike := events.codes[places[:, :-1]])
            for row, number in enumerate(numbers.tolist()):
                written = batch.outputs[row]
                outputs[number] = decode_word(written[written >= 0].tolist(), network.outputs)
                if batch.trouble(row) or not (batch.accepted[row] or number in faults):
                    faults[number] = self._fault(batch, alike, row)
        return outputs

    def _fault(self, batch: Batch, words: Ints, row: int) -> Fault:
        """Return where and why a word of a batch was stopped, or else rejected at its end."""
        position = max(1, int(batch.read[row])) if batch.trouble(row) else words.shape[1] + 1
        return Fault(position, str(failure(self._network, batch, words, row)))

    def forecast(self, events: Events) -> Forecast:
        """Only the likeliest event is kept for each place, as the model is not run again."""
        network = self._network
        chances, highest = np.empty((2, len(events.codes)))
        likeliest = np.empty(len(events.codes), np.int64)
        for places, scores in predictions(network, events):
            table, rows = normalised(scores), np.arange(len(places))
            chances[places] = table[rows, events.codes[places]]
            likeliest[places] = best = table.argmax(axis=1)
            highest[places] = table[rows, best]

        def expected(places: Ints) -> list[Expected]:
            pairs = zip(likeliest[places].tolist(), highest[places].tolist(), strict=True)
            return [((self.event_names[code], chance),) for code, chance in pairs]

        # A softmax is never quite 0, so a language model that gives the end 0 has no such token.
        has_end = bool(scores_of(network, start_states(network, 1))[0, -1] > 0)
        return Forecast(chances, has_end, expected)
