"""Ranking the sessions of a log, flagging the odd ones, and holding both to labels."""

from collections import Counter
from dataclasses import replace

import numpy as np

from neuromata.automata.arrays import Bools, Floats, Ints
from neuromata.automata.calibration import Calibration
from neuromata.automata.errors import warn
from neuromata.automata.event_counts import Tally
from neuromata.automata.probabilistic import ProbabilisticDFA
from neuromata.automata.sample import Sample
from neuromata.compile.scoring.likelihood import Likelihoods, likelihoods
from neuromata.compile.scoring.result import Failure, Score, Session, name_of
from neuromata.neural.network import Network


def score_sessions(
    subject: ProbabilisticDFA | Network, sample: Sample, result: Score, false_alarms: float | None
) -> Score:
    """Add the sessions and their figures. The perplexity leaves out those labelled "reject"."""
    found = likelihoods(subject, sample.words)
    calibration = subject.calibration if isinstance(subject, ProbabilisticDFA) else None
    with np.errstate(divide="ignore"):
        oddness = -np.log(found.chances)
    flagged, miscounted = found.chances == 0, [Tally()] * len(sample)
    if calibration is not None:
        rate = calibration.false_alarms if false_alarms is None else false_alarms
        oddness, miscounted = _calibrated(calibration, sample, oddness, rate)
        flagged = oddness > 1
        result = replace(result, false_alarms=max(rate, calibration.least_false_alarms))

    asked = ~np.isin(np.arange(len(sample)), list(found.stops))
    keys = np.column_stack([~found.new, -oddness, found.logs])[asked]
    ranks = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    order = np.flatnonzero(asked)[ranks.argsort(kind="stable")]
    arrays = found.logs, found.positions, found.chances, found.new, oddness, flagged
    columns = (*(array.tolist() for array in arrays), found.times_seen, found.expected, miscounted)
    rows = list(zip(*columns, strict=True))
    sessions = tuple(
        Session(n, name_of(sample, n), sample.words[n], *rows[n]) for n in order.tolist()
    )
    failures = tuple(
        Failure(n, name_of(sample, n), sample.words[n], stop.position, stop.reason)
        for n, stop in found.stops.items()
    )
    result = replace(result, sessions=sessions, failures=result.failures + failures)
    if isinstance(subject, ProbabilisticDFA):
        result = replace(result, flagged=int(flagged.sum()))
    if sample.labels is not None:
        result = _against_labels(result, ~np.array(sample.labels)[asked], flagged[asked], ranks)
    return _with_perplexity(result, found, asked & np.array(sample.labels or True))


def _calibrated(
    calibration: Calibration, sample: Sample, surprises: Floats, false_alarms: float
) -> tuple[Floats, list[Tally]]:
    """Each session's oddness, and how its counts differ from the usual, if they are to blame."""
    distances, nearest = calibration.event_counts.nearest(sample.words)
    scaled = calibration.oddness(np.column_stack([surprises, distances]), false_alarms)
    miscounted = [Tally()] * len(sample)
    for n in np.flatnonzero(scaled[:, 1] > np.minimum(scaled[:, 0], 1)).tolist():
        differences = Counter(sample.words[n])
        differences.subtract(dict(calibration.usual[nearest[n]]))
        miscounted[n] = tuple(sorted(pair for pair in differences.items() if pair[1]))
    return scaled.max(axis=1), miscounted


def _against_labels(result: Score, odd: Bools, flagged: Bools, ranks: Ints) -> Score:
    """The sessions that are labelled "reject" are the ones to find. Rank 0 is the oddest."""
    if result.flagged is not None:
        hits = int((odd & flagged).sum())
        result = replace(
            result,
            precision=hits / result.flagged if result.flagged else 0.0,
            recall=hits / int(odd.sum()) if odd.any() else None,
            false_alarm_rate=None if odd.all() else float(flagged[~odd].mean()),
        )
    if odd.all() or not odd.any():
        return result
    usual = np.sort(ranks[~odd])
    ahead = usual.searchsorted(ranks[odd], "left") + usual.searchsorted(ranks[odd], "right")
    if (auc := 1 - float(ahead.mean()) / 2 / len(usual)) < 1 / 4:
        warn("the labels seem to be swapped: 1 (accept) is for usual sessions, and 0 for odd ones")
    return replace(result, auc=auc)


def _with_perplexity(result: Score, found: Likelihoods, counted: Bools) -> Score:
    if not (size := int(found.sizes[counted].sum())):
        return result
    total = float(found.logs[counted].sum())
    with np.errstate(over="ignore"):
        return replace(result, log_likelihood=total, perplexity=float(np.exp(-total / size)))
