"""Many runs, and the choice among them. Runs are weighed in order, whoever finishes first."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

from neuromata.automata.threads import one_blas_thread
from neuromata.neural.training.run import Fit, Job, Run, Step, run

_MOST_NOISE = 0.25


@dataclass(frozen=True, eq=False)
class Outcome:
    fit: Fit
    run: Run
    runs: int
    converged: bool
    interrupted: bool = False


def restart(
    job: Job, executor: Executor | None, threads: int, progress: Callable[[int, Step], None] | None
) -> Outcome:
    stop = threading.Event()

    def watch(number: int, step: Step) -> bool:
        if progress is not None:
            progress(number, step)
        return stop.is_set()

    runs: list[Run] = []
    pending: list[Future[Run]] = []
    with ExitStack() as stack:
        pool, watcher, ahead = executor, None, job.settings.restarts
        if pool is None:
            stack.enter_context(one_blas_thread())
            pool, watcher, ahead = stack.enter_context(ThreadPoolExecutor(threads)), watch, threads
        try:
            while True:
                for number in range(
                    len(runs) + len(pending), min(len(runs) + ahead, job.settings.restarts)
                ):
                    pending.append(pool.submit(run, job, number, watcher))
                runs.append(pending[0].result())
                del pending[0]
                outcome, settled = _choose(job, runs)
                if settled or len(runs) == job.settings.restarts:
                    return outcome
        except KeyboardInterrupt:
            stop.set()
            runs += [future.result() for future in pending if executor is None or future.done()]
            if not runs:
                raise
            best, _ = _choose(job, runs)
            return Outcome(best.fit, best.run, len(runs), best.converged, interrupted=True)
        finally:
            stop.set()
            for future in pending:
                future.cancel()


def _choose(job: Job, runs: list[Run]) -> tuple[Outcome, bool]:
    """The best fit so far, and whether more runs are needless."""
    tree, settings = job.tree, job.settings
    mended = settings.repair and job.method == "dolce"
    guessing = tree.size - tree.counts.sum(axis=0).max()

    def credible(fit: Fit) -> bool:
        """Errors can be noise only if they are few, also beside those of a constant guess."""
        few = fit.errors <= min(_MOST_NOISE * tree.size, guessing / 2)
        return (
            tree.prefixes.predicts
            or not fit.errors
            or (mended and not settings.trust_labels and few)
        )

    entries = [(fit, source) for source in runs for fit in source.fits]
    if believed := [entry for entry in entries if credible(entry[0])]:
        fit, source = min(believed, key=lambda entry: _doubted_cost(entry[0]))
    else:
        fit, source = min(entries, key=lambda entry: (entry[0].errors, entry[0].cost))
    successes = sum(any(map(credible, r.fits)) for r in runs)
    if not mended:
        return Outcome(fit, source, len(runs), bool(believed)), successes >= settings.fits
    # Errors pass for noise, and a size for the smallest, once another run has come to the same.
    repeated = sum(any(abs(other.cost - fit.cost) < 1e-6 for other in r.fits) for r in runs) > 1
    memorised = min(other.cost for other, _ in entries) < fit.cost / 2 and fit.cost > 200
    converged = bool(believed) and not memorised and (repeated or not fit.errors)
    settled = converged and (repeated or settings.fits == 1) and successes >= settings.fits
    return Outcome(fit, source, len(runs), converged), settled


def _doubted_cost(fit: Fit) -> float:
    """In a close call, the examples get the benefit of the doubt."""
    return fit.cost + min(0.15 * fit.cost, 5.0) * (fit.errors > 0)
