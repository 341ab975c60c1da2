"""Learning a probabilistic DFA from the sessions of a log, and calibrating it on some kept back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neuromata.automata.alphabet import Word
from neuromata.automata.arrays import Floats
from neuromata.automata.calibration import Calibration
from neuromata.automata.event_counts import EventCounts
from neuromata.automata.events import Events, states_before
from neuromata.automata.learning.description import DescriptionLength, Hypothesis
from neuromata.automata.learning.prefix_tree import PrefixTree
from neuromata.automata.learning.samples import sample_tree
from neuromata.automata.learning.searcher import Searcher
from neuromata.automata.learning.smoothing import smoothed_tables
from neuromata.automata.sample import Sample
from neuromata.automata.tables import Tables

_FOLDS = 5
_SESSIONS, _ALARMS = 2000, 10
"""Folds are kept back until they have this many sessions, and this many are due to be flagged."""
_MOST_EXCESS = math.log(1.5)
"""A converged machine's perplexity on the sessions kept back is at most 1.5 times its own."""


@dataclass(frozen=True, eq=False)
class Calibrated:
    """The table of all sessions, and what the sessions kept back say of it."""

    table: Hypothesis
    measure: DescriptionLength
    calibration: Calibration | None
    perplexity: float | None
    converged: bool


@dataclass(frozen=True, eq=False)
class _Trial:
    """Some sessions, as a machine and event counts find them."""

    measures: Floats
    """For each, its greatest surprise at a step, and the distance of its event counts."""
    surprises: Floats
    """At each event."""

    @classmethod
    def of(
        cls, tables: Tables, usual: EventCounts, words: Sequence[Word], inputs: Word
    ) -> "_Trial":
        assert tables.probabilities is not None
        events = Events.of(words, inputs)
        states = states_before(tables.targets, tables.start, events)
        surprises = -np.log(tables.probabilities[states, events.codes])
        steps = np.maximum.reduceat(surprises, events.starts)
        return cls(np.column_stack([steps, usual.nearest(words)[0]]), surprises)


def calibrated_table(
    sample: Sample, tree: PrefixTree, searcher: Searcher, false_alarms: float
) -> Calibrated:
    """Search without one fold of the sessions after another, and then go on with them all."""
    words, inputs = sample.words, sample.inputs
    wanted = max(_SESSIONS, math.ceil(min(_ALARMS / false_alarms, len(words))))
    order = np.random.default_rng(searcher.seed).permutation(len(words))
    kept_back: list[Word] = []
    tables, measures, surprises = [], [], []
    for fold in np.array_split(order, max(_FOLDS, len(words) // wanted))[:_FOLDS]:
        rest = [words[place] for place in np.setdiff1d(order, fold)]
        if len(kept_back) >= wanted or not len(fold) or not any(rest) or searcher.interrupted:
            break
        table = searcher.search(sample_tree(Sample(rest), inputs)[0], brief=True).best
        held, known = [words[place] for place in fold], set().union(*rest)
        trial = _Trial.of(smoothed_tables(table), EventCounts.of(rest), held, inputs)
        trial.measures[[not known.issuperset(word) for word in held]] = np.inf
        kept_back += held
        tables.append(table.targets)
        measures.append(trial.measures)
        surprises.append(trial.surprises)
    rounds = searcher.search(tree, tables, anew=not tables)
    if not tables:
        return Calibrated(rounds.best, rounds.measure, None, None, False)
    usual = EventCounts.of(words)
    own = _Trial.of(smoothed_tables(rounds.best), usual, kept_back, inputs)
    # A common step must not be flagged because the last table finds it a shade less likely.
    greatest = np.maximum(np.concatenate(measures), own.measures)
    surprise = float(np.concatenate(surprises).mean())
    return Calibrated(
        rounds.best,
        rounds.measure,
        Calibration.of(greatest, usual, false_alarms),
        math.exp(surprise),
        surprise <= float(own.surprises.mean()) + _MOST_EXCESS,
    )
