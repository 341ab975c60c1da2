"""How functions become numba kernels.

Kernels release the GIL and never use numba's own threads, which abort after a fork or under
two Python threads. Callers that want both cores use a thread pool.
"""

import functools
import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_INTERPRETED_CELLS = 5_000


@functools.cache
def _announce() -> None:
    logging.getLogger("neuromata").info("compiling kernels that this job is the first to use")


@functools.cache
def _forgiving_cache() -> Any:
    from numba.core.caching import FunctionCache

    class ForgivingCache(FunctionCache):  # type: ignore[misc]
        """A cache only saves time, so one that is damaged or full costs only time."""

        def load_overload(self, signature: Any, context: Any) -> Any:
            found = None
            try:
                found = super().load_overload(signature, context)
            except Exception:  # unpickling a damaged file may raise anything
                with suppress(OSError):
                    self.flush()
            if found is None:
                _announce()
            return found

        def save_overload(self, signature: Any, result: Any) -> None:
            with suppress(Exception):  # saving reads the index too
                super().save_overload(signature, result)

    return ForgivingCache


def kernel(function: Function, allocates: bool = False) -> Function:
    """Compile on first call, and cache on disk wherever something is writable.

    A kernel that allocates nothing counts no references, which inner loops would pay for.
    """
    import numba

    options = {"no_cfunc_wrapper": True, "_nrt": allocates}
    compiled: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
    # numba has no public way to choose a cache, and raises if no folder is writable.
    with suppress(RuntimeError):
        compiled._cache = _forgiving_cache()(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A piece of a kernel, compiled into its callers."""
    return subroutine(function, forceinline=True)


def subroutine(function: Function, forceinline: bool = False) -> Function:
    """A piece of a kernel that Python never calls, which spares compiling a wrapper."""
    import numba

    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(
        Function, numba.njit(error_model="numpy", forceinline=forceinline, **options)(function)
    )


_compiled: Callable[[Any], Any] = functools.cache(functools.partial(kernel, allocates=True))


def sized_kernel(function: Function, cells: int) -> Function:
    """`function` compiled, unless the job is over sooner than numba could be imported."""
    if cells < _INTERPRETED_CELLS and "numba" not in sys.modules:
        return function
    return cast(Function, _compiled(function))
