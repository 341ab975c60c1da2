"""Where independent jobs run: on local processes, or on a Dask cluster."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from neuromata.automata.errors import NeuromataError, import_extra
from neuromata.automata.threads import core_count

WORKER_DIED = "a worker died, perhaps for lack of memory; try fewer --workers"

_WATCH_SECONDS = 5  # between two looks at whether a cluster has workers


@contextmanager
def open_executor(scheduler: str | None = None, workers: int | None = None) -> Iterator[Executor]:
    """Yield local processes, or the Dask cluster at `scheduler`. No process outlives the block.

    Raises:
        NeuromataError: the scheduler cannot be reached, or a worker dies in the block.
    """
    with _processes(workers) if scheduler is None else _cluster(scheduler) as executor:
        yield executor


@contextmanager
def _processes(workers: int | None) -> Iterator[Executor]:
    others, spawn = multiprocessing.active_children(), multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(workers or core_count(), spawn, _start_worker) as pool:
        try:
            yield pool
        except BaseException as error:
            pool.shutdown(wait=False, cancel_futures=True)
            for worker in set(multiprocessing.active_children()).difference(others):
                worker.terminate()
            if isinstance(error, BrokenExecutor):
                raise NeuromataError(WORKER_DIED) from None
            raise


def _start_worker() -> None:
    """Make a worker leave Ctrl-C to its parent, and end when the parent does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def follow() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=follow, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise NeuromataError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    finished = threading.Event()
    threading.Thread(target=_watch_workers, args=(client, address, finished), daemon=True).start()
    try:
        yield client.get_executor(pure=False)
    except distributed.KilledWorker:
        raise NeuromataError("the cluster's workers keep dying on one job") from None
    except CancelledError:
        raise NeuromataError(f"the Dask scheduler at {address} is gone") from None
    finally:
        finished.set()
        client.close()


def _watch_workers(client: Any, address: str, finished: threading.Event) -> None:
    """Warn whenever the cluster runs out of workers, as Dask would wait for one in silence."""
    had_workers = True
    with suppress(Exception):  # a lost scheduler is for the jobs to report
        while True:
            has_workers = bool(client.nthreads())
            if had_workers and not has_workers:
                notice = "the cluster at %s has no workers; waiting for one"
                logging.getLogger("neuromata").warning(notice, address)
            had_workers = has_workers
            if finished.wait(_WATCH_SECONDS):
                return
