"""Running jobs side by side, and taking their results in order, so that timing changes nothing."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from numbers import Integral
from typing import TypeVar

from neuromata.automata.errors import NeuromataError
from neuromata.automata.threads import core_count

Job = TypeVar("Job")
Result = TypeVar("Result")


class Workers:
    """Runs jobs on an executor, or else on threads of its own, which `close` ends."""

    def __init__(self, executor: Executor | None, threads: int) -> None:
        self._pool, self._is_own = executor or ThreadPoolExecutor(threads), executor is None
        self.interrupted = False
        """Whether Ctrl-C was pressed."""

    def close(self) -> None:
        if self._is_own:
            self._pool.shutdown()

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Let Ctrl-C end the block, and note that in `interrupted`."""
        try:
            yield
        except KeyboardInterrupt:
            self.interrupted = True

    def run(
        self,
        work: Callable[[Job, Callable[[], bool]], Result],
        jobs: Iterable[Job],
        receive: Callable[[Job, Result], bool],
        ahead: int | None = None,
    ) -> None:
        """Pass each job and its result to `receive`, in order, until that returns True.

        `work` gets a job, and a function that tells when to stop early. At most `ahead` jobs are
        under way. On Ctrl-C, `receive` first gets what they have found so far.
        """
        stop = threading.Event()
        pending: deque[tuple[Job, Future[Result]]] = deque()
        # Only our own threads can be told to stop.
        stopped = stop.is_set if self._is_own else bool
        submitted = ((job, self._pool.submit(work, job, stopped)) for job in jobs)
        try:
            pending.extend(islice(submitted, ahead))
            while pending:
                job, future = pending[0]
                result = future.result()
                pending.popleft()
                if receive(job, result):
                    break
                pending.extend(islice(submitted, 1))
        except KeyboardInterrupt:
            self.interrupted = True
            stop.set()
            for job, future in pending:
                if not future.cancel() and (self._is_own or future.done()):
                    receive(job, future.result())
            raise
        finally:
            stop.set()
            for _, future in pending:
                future.cancel()


def checked_threads(threads: int | None) -> int:
    """Return the number of threads to use, which by default is one for each core."""
    if threads is not None and (not isinstance(threads, Integral) or threads < 1):
        raise NeuromataError(f"the number of threads must be positive, not {threads!r}")
    return int(threads or core_count())
