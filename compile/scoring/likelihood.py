"""How likely a probabilistic DFA or a next-symbol predictor finds each word."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from neuromata.automata.alphabet import Word, fresh_name
from neuromata.automata.arrays import Bools, Floats, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.events import UNKNOWN, Events, states_before
from neuromata.automata.kind_traits import END
from neuromata.automata.probabilistic import ProbabilisticDFA, probability_table
from neuromata.compile.predictions import normalised, predictions
from neuromata.compile.scoring.answers import Stops, too_long
from neuromata.neural.network import Network
from neuromata.neural.readouts import scores_of, start_states

NEW_EVENT = 1e-12
"""What an event outside the alphabet counts as: finite, yet rarer than any log can show."""
_MOST_EXPECTED = 3

Expected: TypeAlias = tuple[tuple[str, float], ...]


@dataclass(frozen=True, eq=False)
class Likelihoods:
    """For each word, its log-probability and its least likely event."""

    stops: Stops
    """The words that are too long to be asked. Their other entries mean nothing."""
    logs: Floats
    sizes: Ints
    """The number of events, with the end if the model has ends."""
    positions: Ints
    chances: Floats
    new: Bools
    """Whether that event is outside the alphabet."""
    times_seen: list[int | None]
    expected: list[Expected]


def likelihoods(subject: ProbabilisticDFA | Network, words: tuple[Word, ...]) -> Likelihoods:
    events = Events.of(words, subject.inputs)
    if len(stops := too_long(subject, events)) == len(words):
        raise NeuromataError(f"every word is too long: {stops[0].reason}")
    new = events.codes == UNKNOWN
    known = ~new & np.repeat(~np.isin(np.arange(len(words)), list(stops)), events.lengths + 1)
    steps = (
        _MachineSteps(subject, events.only(known))
        if isinstance(subject, ProbabilisticDFA)
        else _NetworkSteps(subject, events.only(known))
    )
    chances = np.zeros(len(known))
    chances[known] = steps.chances
    if not steps.has_end:
        chances[events.ends] = 1
    with np.errstate(divide="ignore"):
        logs = np.add.reduceat(np.log(np.where(new, NEW_EVENT, chances)), events.starts)
    ranks = np.where(new, -1, chances)
    least = np.minimum.reduceat(ranks, events.starts)
    places = events.first(ranks == np.repeat(least, events.lengths + 1))
    # The model skips a new event, so what it expects there is what it expects of the next.
    asked = (known.cumsum() - known)[places].clip(max=known.sum() - 1)
    return Likelihoods(
        stops,
        logs,
        events.lengths + steps.has_end,
        places - events.starts + 1,
        chances[places],
        new[places],
        steps.times_seen(asked, new[places]),
        steps.expected(asked, (*subject.inputs, fresh_name(END, subject.inputs))),
    )


class _MachineSteps:
    """What a probabilistic DFA makes of each event."""

    def __init__(self, machine: ProbabilisticDFA, events: Events) -> None:
        tables, self._table = machine.tables, probability_table(machine)
        self._states = states_before(tables.targets, tables.start, events)
        self._codes, self._counts = events.codes, tables.counts
        self.chances: Floats = self._table[self._states, events.codes]
        self.has_end = bool(tables.accepting.any())

    def times_seen(self, places: Ints, new: Bools) -> list[int | None]:
        if self._counts is None:
            return [None] * len(places)
        return list((self._counts[self._states[places], self._codes[places]] * ~new).tolist())

    def expected(self, places: Ints, outcomes: Word) -> list[Expected]:
        """The likeliest events, of those that were seen there."""

        def likeliest(state: int) -> Expected:
            row = self._table[state] * (1 if self._counts is None else self._counts[state] > 0)
            best = np.argsort(-row, kind="stable")[:_MOST_EXPECTED]
            return tuple((outcomes[code], float(row[code])) for code in best if row[code])

        states = self._states[places].tolist()
        return list(map({state: likeliest(state) for state in set(states)}.__getitem__, states))


class _NetworkSteps:
    """What a predictor makes of each event."""

    def __init__(self, network: Network, events: Events) -> None:
        self.chances, self._most = np.empty((2, len(events.codes)))
        self._likeliest = np.empty(len(events.codes), np.int64)
        for places, scores in predictions(network, events):
            table, rows = normalised(scores), np.arange(len(places))
            self.chances[places] = table[rows, events.codes[places]]
            self._likeliest[places] = best = table.argmax(axis=1)
            self._most[places] = table[rows, best]
        # A softmax is never quite 0, so a language model that gives the end 0 has no such token.
        self.has_end = bool(scores_of(network, start_states(network, 1))[0, -1] > 0)

    def times_seen(self, places: Ints, new: Bools) -> list[int | None]:
        return [None] * len(places)

    def expected(self, places: Ints, outcomes: Word) -> list[Expected]:
        """Only the likeliest event, as the model is not run again."""
        pairs = zip(self._likeliest[places].tolist(), self._most[places].tolist(), strict=True)
        return [((outcomes[code], chance),) for code, chance in pairs]
