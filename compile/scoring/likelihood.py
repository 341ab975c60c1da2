"""How likely a probabilistic DFA or a next-symbol predictor finds each word."""

import math
from dataclasses import replace

import numpy as np

from neuromata.automata.arrays import Floats
from neuromata.automata.errors import NeuromataError
from neuromata.automata.events import UNKNOWN, Events, states_before
from neuromata.automata.probabilistic import ProbabilisticDFA, probability_table
from neuromata.automata.sample import Sample
from neuromata.compile.predictions import normalised, predictions
from neuromata.compile.scoring.answers import too_long
from neuromata.compile.scoring.result import Failure, Score, Session, name_of
from neuromata.neural.network import Network
from neuromata.neural.readouts import scores_of, start_states

NEW_EVENT = 1e-12
"""What an event outside the alphabet counts as: finite, yet rarer than any log can show."""


def score_likelihood(subject: ProbabilisticDFA | Network, sample: Sample, result: Score) -> Score:
    """Add the sessions and the perplexity. Examples labelled "reject" are ranked, not summed."""
    events = Events.of(sample.words, subject.inputs)
    stops = too_long(subject, events)
    asked = np.ones(len(sample), bool)
    asked[list(stops)] = False
    if not asked.any():
        raise NeuromataError(f"every word is too long: {stops[0].reason}")
    new = events.codes == UNKNOWN
    known = ~new & np.repeat(asked, events.lengths + 1)
    chances = np.zeros(len(known))
    chances[known] = _event_probabilities(subject, events.only(known))
    has_end = _has_end(subject)
    if not has_end:
        chances[events.ends] = 1
    with np.errstate(divide="ignore"):
        logs = np.add.reduceat(np.log(np.where(new, NEW_EVENT, chances)), events.starts)

    ranks = np.where(new, -1, chances)
    least = np.minimum.reduceat(ranks, events.starts)
    places = events.first(ranks == np.repeat(least, events.lengths + 1))
    order = np.lexsort((logs, least))
    order = order[asked[order]]
    columns = (
        order,
        *(c[order] for c in (logs, places - events.starts + 1, chances[places], least < 0)),
    )
    sessions = tuple(
        Session(example, name_of(sample, example), sample.words[example], *rest)
        for example, *rest in zip(*(column.tolist() for column in columns), strict=True)
    )
    failures = tuple(
        Failure(
            example, name_of(sample, example), sample.words[example], stop.position, stop.reason
        )
        for example, stop in stops.items()
    )
    result = replace(result, sessions=sessions, failures=result.failures + failures)
    counted = asked & np.array(sample.labels or True)
    if not (size := int((events.lengths[counted] + has_end).sum())):
        return result
    total = float(logs[counted].sum())
    with np.errstate(over="ignore"):
        return replace(result, log_likelihood=total, perplexity=float(np.exp(-total / size)))


def _event_probabilities(subject: ProbabilisticDFA | Network, events: Events) -> Floats:
    if isinstance(subject, ProbabilisticDFA):
        states = states_before(subject.tables.targets, subject.tables.start, events)
        return probability_table(subject)[states, events.codes]
    chances = np.full(len(events.codes), math.nan)
    for places, scores in predictions(subject, events):
        chances[places] = normalised(scores)[np.arange(len(places)), events.codes[places]]
    return chances


def _has_end(subject: ProbabilisticDFA | Network) -> bool:
    """A softmax is never quite 0, so a language model that gives the end 0 has no such token."""
    if isinstance(subject, ProbabilisticDFA):
        return bool(subject.tables.accepting.any())
    return bool(scores_of(subject, start_states(subject, 1))[0, -1] > 0)
