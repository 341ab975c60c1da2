"""Sharing rows of work among threads. Kernels release the GIL, so they run side by side."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

_LOCK = threading.Lock()
_holders: list[Any] = []


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread: our matrices are small, and results must not depend on threads.

    Some libraries keep a limit per thread, so each thread restores what it found. Others keep one
    for the process, where a second thread finds our limit and not the user's. So the last thread to
    leave restores the limit that the first one found.
    """
    from threadpoolctl import ThreadpoolController

    libraries = ThreadpoolController()
    with _LOCK:
        _holders.append(_holders[0] if _holders else libraries.select(user_api="blas").limit())
    try:
        with libraries.limit(limits=1):
            yield
    finally:
        with _LOCK:
            users = _holders.pop()
            if not _holders:
                with users:  # as a context, so that threadpoolctl lets go of the libraries again
                    pass


def over_rows(work: Callable[[slice], None], rows: int, threads: int, multiple: int = 1) -> None:
    """Call `work` on slices that cover the rows and begin at multiples of `multiple`."""
    if threads < 2 or rows <= multiple:
        work(slice(0, rows))
        return
    # Several slices for each thread, so that a slower core takes fewer.
    size = -(-rows // (4 * threads * multiple)) * multiple
    parts = iter([slice(first, first + size) for first in range(0, rows, size)])

    def drain() -> None:
        for part in parts:
            work(part)

    # A pool for each call: one that was kept would be dead in a forked child.
    with ThreadPoolExecutor(threads - 1) as pool:
        others = [pool.submit(drain) for _ in range(threads - 1)]
        drain()
        for other in others:
            other.result()
