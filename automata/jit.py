"""How functions become numba kernels.

Kernels release the GIL and never use numba's own threads, which abort after a fork or under
two Python threads. Callers that want both cores use a thread pool.
"""

import functools
import logging
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_CELLS_PER_IMPORT = 5_000
_CELLS_PER_COMPILATION = 50_000
"""About what the interpreter gets through while numba is imported, or compiles a kernel."""
_CELLS_PER_CALL = 50

_interpreted: Counter[object] = Counter()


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


def _jit(function: Function, **options: bool) -> Function:
    """Compiled on first call, and cached on disk wherever something is writable."""
    import numba

    compiled: Any = numba.njit(error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    # numba has no public way to choose a cache, and raises if no folder is writable.
    try:
        compiled._cache = _forgiving_cache()(function)
    except RuntimeError:
        _announce()
    return cast(Function, compiled)


def kernel(function: Function, allocates: bool = False) -> Function:
    """Compile a function that Python calls. Unless it `allocates`, it counts no references."""
    return _jit(function, nogil=True, _nrt=allocates)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call, which spares compiling a wrapper for Python."""
    return _jit(function, no_cpython_wrapper=True, _nrt=False)


def inlined(function: Function) -> Function:
    """Compile a function into each kernel that calls it."""
    return _jit(function, no_cpython_wrapper=True, _nrt=False, forceinline=True)


_compiled: Callable[[Any], Any] = functools.cache(functools.partial(kernel, allocates=True))


def sized_kernel(function: Function, cells: int) -> Function:
    """Return the function compiled, or as it is if the job is too small to wait for numba.

    `cells` is the size of the job. Small jobs add up, until compiling pays.
    """
    if cells < _CELLS_PER_IMPORT:
        if "numba" not in sys.modules:
            return function
        if _interpreted[function] < _CELLS_PER_COMPILATION and not _is_cached(function):
            _interpreted[function] += cells + _CELLS_PER_CALL
            return function
    _interpreted[function] = _CELLS_PER_COMPILATION
    return cast(Function, _compiled(function))


@functools.cache
def _is_cached(function: Any) -> bool:
    folder = _compiled(function).stats.cache_path
    return folder is not None and any(Path(folder).glob(f"*.{function.__qualname__}-*.nbi"))
