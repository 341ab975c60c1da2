"""Learning a probabilistic DFA from the sessions of a log, and calibrating it on some kept back.

A session is one word. The search runs without one fold of the sessions after another. How odd each
fold looks to the machine that has not seen it tells `score` how odd a usual session can be.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from neuromata.automata.alphabet import Word
from neuromata.automata.arrays import Floats
from neuromata.automata.calibration import Calibration
from neuromata.automata.event_counts import EventCounts
from neuromata.automata.events import Events, states_before
from neuromata.automata.learning.description import DescriptionLength, Hypothesis
from neuromata.automata.learning.prefix_tree import PrefixTree, sample_tree
from neuromata.automata.learning.search import SearchContext, search
from neuromata.automata.learning.smoothing import smoothed_tables
from neuromata.automata.sample import Sample
from neuromata.automata.tables import Tables

_FOLDS = 5
_LEAST_SESSIONS, _LEAST_ALARMS = 4000, 10
"""Folds are kept back until they have this many sessions, and this many are due to be flagged."""
_MOST_EXCESS = math.log(1.5)
"""A converged machine's perplexity on the sessions kept back is at most 1.5 times its own."""
_MOST_FALSE_ALARMS = 0.75
"""Sessions that cannot vouch even for this rate are too few, or too unlike, to confirm anything."""


@dataclass(frozen=True, eq=False)
class CalibratedTable:
    """The table of all sessions, and what the sessions kept back say of it."""

    table: Hypothesis
    measure: DescriptionLength
    tables: Tables
    """The tables of the smoothed machine, with its calibration if it has one."""
    perplexity: float | None = None
    converged: bool = False


@dataclass(frozen=True, eq=False)
class _Fold:
    """Some sessions, and the table that was learned from the rest."""

    kept_back: list[Word]
    rest: list[Word]
    table: Hypothesis


def calibrated_table(
    sample: Sample, tree: PrefixTree, context: SearchContext, false_alarms: float
) -> CalibratedTable:
    """Search without one fold of the sessions after another, and then go on with them all.

    After Ctrl-C there is no calibration.
    """
    # In the log's own order, the sessions kept back, and those whose event counts stand for the
    # usual ones, would all be early ones.
    words = [sample.words[n] for n in np.random.default_rng(context.seed).permutation(len(sample))]
    folds, workers = list[_Fold](), context.workers
    with workers.interruptible():
        for kept_back, rest in _splits(words, false_alarms):
            rest_tree, _ = sample_tree(Sample(rest), sample.inputs)
            folds.append(_Fold(kept_back, rest, search(rest_tree, context, thorough=False).best))
            if workers.interrupted:
                break
    found = search(tree, context, [fold.table.targets for fold in folds], anew=not folds)
    tables = smoothed_tables(found.best)
    if folds and not workers.interrupted:
        with workers.interruptible():
            calibration, perplexity, converged = _calibrate(
                tables, folds, words, sample.inputs, false_alarms
            )
            tables = replace(tables, calibration=calibration)
            return CalibratedTable(found.best, found.measure, tables, perplexity, converged)
    return CalibratedTable(found.best, found.measure, tables)


def _splits(words: list[Word], false_alarms: float) -> Iterator[tuple[list[Word], list[Word]]]:
    """Yield the sessions of each fold, and the rest."""
    wanted = min(len(words), max(_LEAST_SESSIONS, _LEAST_ALARMS / false_alarms))
    size = math.ceil(min(len(words) / _FOLDS, wanted))
    for first in range(0, math.ceil(wanted), size):
        if any(rest := words[:first] + words[first + size :]):
            yield words[first : first + size], rest


def _calibrate(
    tables: Tables, folds: list[_Fold], words: list[Word], inputs: Word, false_alarms: float
) -> tuple[Calibration, float, bool]:
    """Return the calibration, the held-out perplexity, and whether the folds confirm the tables."""
    measures, surprises = [], []
    for fold in folds:
        smoothed, counts = smoothed_tables(fold.table), EventCounts.of(fold.rest)
        each, steps = _measured(smoothed, counts, fold.kept_back, inputs)
        # With more sessions, a step that was never seen and a broken balance both weigh more.
        growth = len(words) / len(fold.rest)
        each = each * [1, math.sqrt(growth)] + [math.log(growth), 0]
        known = set().union(*fold.rest)
        each[[not known.issuperset(word) for word in fold.kept_back]] = np.inf
        measures.append(each)
        surprises.append(steps)
    usual, kept_back = EventCounts.of(words), [word for fold in folds for word in fold.kept_back]
    own_measures, own_surprises = _measured(tables, usual, kept_back, inputs)
    # A common step must not be flagged because the last table finds it a shade less likely.
    greatest = np.maximum(np.concatenate(measures), own_measures)
    calibration = Calibration.of(greatest, usual, false_alarms)
    surprise = float(np.concatenate(surprises).mean())
    predicted = surprise <= float(own_surprises.mean()) + _MOST_EXCESS
    enough = calibration.least_false_alarms < _MOST_FALSE_ALARMS
    return calibration, math.exp(surprise), predicted and enough


def _measured(
    tables: Tables, usual: EventCounts, words: Sequence[Word], inputs: Word
) -> tuple[Floats, Floats]:
    """Return each session's two measures of oddness, and the surprise at each event."""
    events = Events.of(words, inputs)
    assert tables.probabilities is not None
    states = states_before(tables.targets, tables.start, events)
    surprises = -np.log(tables.probabilities[states, events.codes])
    steps = np.maximum.reduceat(surprises, events.starts)
    return np.column_stack([steps, usual.nearest(words)[0]]), surprises
