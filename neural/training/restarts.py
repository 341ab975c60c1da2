"""Making runs from fresh weights side by side, and choosing the best network among them.

The runs are judged in the order of their numbers, so the choice does not depend on who does them.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from neuromata.automata.learning.workers import Workers
from neuromata.automata.threads import one_blas_thread
from neuromata.neural.architectures.second_order import SecondOrderNetwork
from neuromata.neural.training.run import RatedNetwork, Run, Step, TrainingJob, run

_MOST_NOISE = 0.25
"""The greatest share of the observations that may be taken to be wrong."""
_TRUST_SHARE, _MOST_TRUST_BITS = 0.15, 5.0
"""A network with errors must be shorter than one without by this share, or by these bits."""
_LEAST_MEMORISING_BITS = 200
"""A longer network only lists its examples if one with errors is less than half as long."""


@dataclass(frozen=True, eq=False)
class BestOfRuns:
    """The network that was chosen, the run that found it, and the number of runs."""

    network: SecondOrderNetwork
    run: Run
    runs: int
    converged: bool
    is_final: bool
    """Whether more runs are needless."""
    interrupted: bool = False


def best_of_runs(
    job: TrainingJob,
    executor: Executor | None,
    threads: int,
    progress: Callable[[int, Step], None] | None,
) -> BestOfRuns:
    """Make runs until the choice is final, the restarts are used up, or Ctrl-C is pressed."""
    runs: list[Run] = []

    def receive(number: int, result: Run) -> bool:
        runs.append(result)
        return _choose(job, runs).is_final

    # An executor gets all runs at once, and its workers cannot report their steps.
    watcher, ahead = (progress, threads) if executor is None else (None, None)
    work = partial(run, job, progress=watcher)
    with one_blas_thread(), closing(Workers(executor, threads)) as workers, workers.interruptible():
        workers.run(work, range(job.settings.restarts), receive, ahead)
    if not runs:
        raise KeyboardInterrupt
    return replace(_choose(job, runs), interrupted=workers.interrupted)


def _choose(job: TrainingJob, runs: list[Run]) -> BestOfRuns:
    """Choose the cheapest network whose errors can be noise, or else the least wrong."""
    tree, settings = job.tree, job.settings
    most_errors = 0.0
    if tree.prefixes.predicts:
        most_errors = tree.size
    elif job.repairs and not settings.trust_labels:
        errors_of_a_guess = tree.size - tree.counts.sum(axis=0).max()
        most_errors = min(_MOST_NOISE * tree.size, errors_of_a_guess / 2)
    sources = {rated: source for source in runs for rated in source.networks}
    if credible := [rated for rated in sources if rated.errors <= most_errors]:
        best = min(credible, key=_cost_with_trust)
    else:
        best = min(sources, key=lambda rated: (rated.errors, rated.cost))
    converged = bool(credible)
    is_final = len({sources[rated] for rated in credible}) >= settings.fits
    if job.repairs:
        # Errors pass for noise, and a size for the smallest, once another run has come to the same.
        agreeing = {sources[other] for other in sources if abs(other.cost - best.cost) < 1e-6}
        repeated, least_cost = len(agreeing) > 1, min(other.cost for other in sources)
        memorised = best.cost > max(2 * least_cost, _LEAST_MEMORISING_BITS)
        converged = converged and not memorised and (repeated or not best.errors)
        is_final = is_final and converged and (repeated or settings.fits == 1)
    return BestOfRuns(best.network, sources[best], len(runs), converged, is_final)


def _cost_with_trust(rated: RatedNetwork) -> float:
    """Return the cost with a penalty for any errors, so that a close call goes to the examples."""
    if not rated.errors:
        return rated.cost
    return rated.cost + min(_TRUST_SHARE * rated.cost, _MOST_TRUST_BITS)
