"""Where independent jobs run: on local processes, or on a Dask cluster."""

import multiprocessing
import signal
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager

from neuromata.automata.errors import NeuromataError, import_extra
from neuromata.automata.threads import core_count


@contextmanager
def open_executor(scheduler: str | None = None, workers: int | None = None) -> Iterator[Executor]:
    if scheduler is None:
        # Ctrl-C is for the parent to handle, which then stops the workers.
        quiet = signal.SIGINT, signal.SIG_IGN
        spawn = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(workers or core_count(), spawn, signal.signal, quiet) as pool:
            try:
                yield pool
            except BaseException:
                pool.shutdown(wait=False, cancel_futures=True)
                for worker in multiprocessing.active_children():
                    worker.terminate()
                raise
        return
    try:
        client = import_extra("distributed", "dask").Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise NeuromataError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client:
        yield client.get_executor(pure=False)
