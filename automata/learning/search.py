"""The search for the table that describes a tree best, on threads or on an executor."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from numbers import Integral

from neuromata.automata.errors import NeuromataError
from neuromata.automata.learning.attempts import Attempt, Result, attempt
from neuromata.automata.learning.description import DescriptionLength, Hypothesis
from neuromata.automata.learning.noise import explains
from neuromata.automata.learning.prefix_tree import PrefixTree
from neuromata.automata.learning.rounds import Rounds
from neuromata.automata.threads import core_count


@dataclass(frozen=True, eq=False)
class Search:
    """The best table, and the measure that priced it."""

    table: Hypothesis
    measure: DescriptionLength
    converged: bool
    interrupted: bool


def best_table(
    tree: PrefixTree,
    seed: int = 0,
    *,
    effort: float = 1.0,
    executor: Executor | None = None,
    threads: int = 1,
    progress: Callable[[float, Hypothesis], None] | None = None,
) -> Search:
    """Find the size and the noise rate too. Ctrl-C returns the best table so far.

    Args:
        effort: a factor on the budget, which is in proportion to the tree.
        progress: told the share of the budget that is spent, and the best table so far.

    >>> from neuromata.automata.learning.prefix_tree import prefix_tree
    >>> labels = [n % 3 == 0 or n == 50 for n in range(100)]
    >>> found = best_table(prefix_tree([[0] * n for n in range(100)], 1, at_ends=labels))
    >>> found.table.targets.tolist(), found.table.errors
    ([[1], [2], [0]], 1)
    """
    rounds, stop, interrupted = Rounds(tree, seed, effort), threading.Event(), False
    pending: dict[Attempt, Future[Result]] = {}
    with ExitStack() as stack:
        pool = executor or stack.enter_context(ThreadPoolExecutor(threads))
        stopped = bool if executor else stop.is_set
        try:
            for plans in rounds:
                for plan in plans:
                    pending[plan] = pool.submit(attempt, plan, stopped)
                for plan in plans:
                    rounds.weigh(plan, pending[plan].result())
                    del pending[plan]
                    if progress is not None:
                        progress(min(1.0, rounds.steps / rounds.budget), rounds.best)
        except KeyboardInterrupt:
            stop.set()
            interrupted = True
            # Our own threads hand in what they have. An executor's workers cannot be told to.
            for plan, future in pending.items():
                if (future.done() if executor else not future.cancel()) and not future.cancelled():
                    rounds.weigh(plan, future.result())
        finally:
            stop.set()
            for future in pending.values():
                future.cancel()
    return Search(rounds.best, rounds.measure, explains(rounds.measure, rounds.best), interrupted)


def checked_threads(threads: int | None) -> int:
    """One for each core, unless a number is given."""
    if threads is not None and (not isinstance(threads, Integral) or threads < 1):
        raise NeuromataError(f"the number of threads must be positive, not {threads!r}")
    return int(threads or core_count())
