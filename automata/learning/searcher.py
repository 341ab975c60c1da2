"""Running the attempts of a search, on threads or on an executor."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Integral

from neuromata.automata.arrays import Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.learning.attempts import Attempt, Result, attempt
from neuromata.automata.learning.description import DescriptionLength
from neuromata.automata.learning.homing import homed, restarted
from neuromata.automata.learning.noise import explains
from neuromata.automata.learning.prefix_tree import PrefixTree
from neuromata.automata.learning.rounds import Rounds
from neuromata.automata.threads import core_count


@dataclass(eq=False)
class Searcher:
    """Runs the attempts of one search after another. After Ctrl-C it runs no more."""

    pool: Executor
    seed: int
    effort: float
    progress: Callable[[float, int], None] | None
    stop: threading.Event | None
    """Ends the attempts on our own threads. An executor's workers cannot be told to."""
    interrupted: bool = False
    _spent: float = field(default=0.0, init=False)
    """In budgets of one search. Most runs take less than two: one for the folds, one for all."""

    def search(
        self, tree: PrefixTree, starts: Sequence[Ints] = (), anew: bool = True, brief: bool = False
    ) -> Rounds:
        """Go on from the given tables, and unless `anew` is false, search from nothing too."""
        if anew and (pieces := homed(tree)) is not None:
            found = Rounds(pieces, self.seed, self.effort, (), brief)
            self.run(found, found.searching(anew))
            if explains(found.measure, found.best):
                starts = [*starts, restarted(DescriptionLength(tree), found.best)]
        rounds = Rounds(tree, self.seed, self.effort, starts, brief)
        self.run(rounds, rounds.searching(anew))
        return rounds

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Ctrl-C ends the block, and all searching."""
        try:
            yield
        except KeyboardInterrupt:
            self.interrupted = True
            if self.stop:
                self.stop.set()

    def run(self, rounds: Rounds, lists: Iterable[list[Attempt]]) -> None:
        pending: dict[Attempt, Future[Result]] = {}
        stopped = self.stop.is_set if self.stop else bool
        try:
            with self.interruptible():
                for plans in () if self.interrupted else lists:
                    for plan in plans:
                        pending[plan] = self.pool.submit(attempt, plan, stopped)
                    for plan in plans:
                        rounds.weigh(plan, result := pending[plan].result())
                        del pending[plan]
                        self._spent += result.steps / rounds.budget
                        if self.progress is not None:
                            self.progress(min(1.0, self._spent / 2), rounds.best.states)
            # After Ctrl-C, our own threads hand in what they have.
            for plan, future in pending.items():
                if (not future.cancel() if self.stop else future.done()) and not future.cancelled():
                    rounds.weigh(plan, future.result())
        finally:
            for future in pending.values():
                future.cancel()


@contextmanager
def searching(
    seed: int,
    effort: float,
    executor: Executor | None,
    threads: int,
    progress: Callable[[float, int], None] | None,
) -> Iterator[Searcher]:
    """A searcher on the executor, or else on threads that end with it."""
    stop = threading.Event()
    with ThreadPoolExecutor(threads) as own:
        try:
            yield Searcher(executor or own, seed, effort, progress, None if executor else stop)
        finally:
            stop.set()


def checked_threads(threads: int | None) -> int:
    """One for each core, unless a number is given."""
    if threads is not None and (not isinstance(threads, Integral) or threads < 1):
        raise NeuromataError(f"the number of threads must be positive, not {threads!r}")
    return int(threads or core_count())
