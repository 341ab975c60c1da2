"""Ranking the sessions of a log, flagging the odd ones, and measuring both against labels.

A session is one word of the log. Its oddness is the surprise (−ln p) of its least likely event.
A calibrated machine also weighs the session's event counts, and scales both so that 1 is the
threshold for a flag.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from neuromata.automata.arrays import Bools, Floats, Ints
from neuromata.automata.calibration import Calibration
from neuromata.automata.errors import warn
from neuromata.automata.event_counts import CountedEvents
from neuromata.automata.sample import Sample
from neuromata.compile.scoring.likelihood import Likelihoods, likelihoods
from neuromata.compile.scoring.result import Score, Session, failure_of, name_of
from neuromata.compile.scoring.scored import Scored


def score_sessions(
    scored: Scored, sample: Sample, result: Score, false_alarms: float | None
) -> Score:
    """Return the score with the sessions and their figures added."""
    found, calibration = likelihoods(scored, sample.words), scored.calibration
    with np.errstate(divide="ignore"):
        oddness = -np.log(found.chances)
    flagged, miscounted = found.chances == 0, [CountedEvents()] * len(sample)
    if calibration is not None:
        rate = calibration.false_alarms if false_alarms is None else false_alarms
        oddness, miscounted = _calibrated(calibration, sample, oddness, rate)
        flagged = oddness > 1
        result = replace(result, false_alarms=max(rate, calibration.least_false_alarms))

    asked = ~np.isin(np.arange(len(sample)), list(found.too_long))
    # New events come first, then the oddest, then the least likely. Equal sessions share a rank.
    keys = np.column_stack([~found.new, -oddness, found.logs])[asked]
    ranks = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    order = np.flatnonzero(asked)[ranks.argsort(kind="stable")]
    # These are the fields of `Session` after its word, in order.
    arrays = found.logs, found.positions, found.chances, found.new, oddness, flagged
    columns = (*(array.tolist() for array in arrays), found.times_seen, found.expected, miscounted)
    rows = list(zip(*columns, strict=True))
    sessions = tuple(
        Session(n, name_of(sample, n), sample.words[n], *rows[n]) for n in order.tolist()
    )
    failures = tuple(failure_of(sample, n, fault) for n, fault in found.too_long.items())
    result = replace(result, sessions=sessions, failures=result.failures + failures)
    if scored.flags_sessions:
        result = replace(result, flagged=int(flagged.sum()))
    if sample.labels is not None:
        result = _against_labels(result, ~np.array(sample.labels)[asked], flagged[asked], ranks)
    usual = asked if sample.labels is None else asked & np.array(sample.labels)
    return _with_perplexity(result, found, usual)


def _calibrated(
    calibration: Calibration, sample: Sample, surprises: Floats, false_alarms: float
) -> tuple[Floats, list[CountedEvents]]:
    """Return each session's oddness, and how its counts differ where they are to blame."""
    distances, nearest = calibration.event_counts.nearest(sample.words)
    scaled = calibration.oddness(np.column_stack([surprises, distances]), false_alarms)
    miscounted = [CountedEvents()] * len(sample)
    by_step, by_counts = scaled.T
    for n in np.flatnonzero(by_counts > np.minimum(by_step, 1)).tolist():
        differences = Counter(sample.words[n])
        differences.subtract(dict(calibration.usual[nearest[n]]))
        miscounted[n] = tuple(sorted((event, by) for event, by in differences.items() if by))
    return scaled.max(axis=1), miscounted


def _against_labels(result: Score, odd: Bools, flagged: Bools, ranks: Ints) -> Score:
    """Add how well the flags and the ranks find the `odd` sessions. Rank 0 is the oddest."""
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
    """Add the log-likelihood and the perplexity of the `counted` sessions."""
    if not (size := int(found.sizes[counted].sum())):
        return result
    total = float(found.logs[counted].sum())
    with np.errstate(over="ignore"):
        return replace(result, log_likelihood=total, perplexity=float(np.exp(-total / size)))
