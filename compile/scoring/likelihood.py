"""How likely a probabilistic DFA or a next-symbol predictor finds each word."""

from dataclasses import dataclass

import numpy as np

from neuromata.automata.alphabet import Word
from neuromata.automata.arrays import Bools, Floats, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.events import UNKNOWN, Events
from neuromata.compile.scoring.scored import Expected, Faults, Scored

NEW_EVENT = 1e-12
"""The probability of an event outside the alphabet: not 0, yet rarer than any log can show."""


@dataclass(frozen=True, eq=False)
class Likelihoods:
    """For each word, its log-probability and its least likely event."""

    too_long: Faults
    """The words that are too long to be asked. Their other entries mean nothing."""
    logs: Floats
    sizes: Ints
    """The number of events, with the end if the model has ends."""
    positions: Ints
    """Where the least likely event is. The fields below are about that event, as in `Session`."""
    chances: Floats
    new: Bools
    times_seen: list[int | None]
    expected: list[Expected]


def likelihoods(scored: Scored, words: tuple[Word, ...]) -> Likelihoods:
    """Return how likely each word is. An event outside the alphabet is new, and is skipped."""
    events = Events.of(words, scored.inputs)
    if len(faults := scored.too_long(events)) == len(words):
        raise NeuromataError(f"every word is too long: {faults[0].reason}")
    new = events.codes == UNKNOWN
    known = ~new & np.repeat(~np.isin(np.arange(len(words)), list(faults)), events.lengths + 1)
    forecast = scored.forecast(events.only(known))
    chances = np.zeros(len(known))
    chances[known] = forecast.chances
    if not forecast.has_end:
        chances[events.ends] = 1
    with np.errstate(divide="ignore"):
        logs = np.add.reduceat(np.log(np.where(new, NEW_EVENT, chances)), events.starts)
    ranks = np.where(new, -1, chances)
    least = np.minimum.reduceat(ranks, events.starts)
    places = events.first(ranks == np.repeat(least, events.lengths + 1))
    # The model skips a new event, so what it expects there is what it expects of the next.
    asked = (known.cumsum() - known)[places].clip(max=known.sum() - 1)
    times_seen: list[int | None] = [None] * len(words)
    if forecast.times_seen is not None:
        times_seen = np.where(new[places], 0, forecast.times_seen[asked]).tolist()
    return Likelihoods(
        too_long=faults,
        logs=logs,
        sizes=events.lengths + forecast.has_end,
        positions=places - events.starts + 1,
        chances=chances[places],
        new=new[places],
        times_seen=times_seen,
        expected=forecast.expected(asked),
    )
