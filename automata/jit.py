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
def _numba() -> Any:
    import numba
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        announced = False

        def on_start(self, compilation: Any) -> None:
            ours = compilation.data["dispatcher"].py_func.__module__.startswith("neuromata")
            if ours and not self.announced:
                self.announced = True
                logging.getLogger("neuromata").info(
                    "compiling kernels that this job is the first to use"
                )

        def on_end(self, compilation: Any) -> None:
            pass

    event.register("numba:compile", Announcer())
    return numba


def kernel(function: Function, allocates: bool = False) -> Function:
    """Compile on first call, and cache on disk wherever something is writable.

    A kernel that allocates nothing counts no references, which inner loops would pay for.
    """
    compiled = _numba().njit(nogil=True, error_model="numpy", _nrt=allocates)(function)
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A piece of a kernel, compiled into its callers."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, _numba().njit(error_model="numpy", forceinline=True, **options)(function))


_compiled: Callable[[Any], Any] = functools.cache(functools.partial(kernel, allocates=True))


def sized_kernel(function: Function, cells: int) -> Function:
    """`function` compiled, unless the job is over sooner than numba could be imported."""
    if cells < _INTERPRETED_CELLS and "numba" not in sys.modules:
        return function
    return cast(Function, _compiled(function))
