"""The kernel cache and the thread limits, which must cost the user nothing but time."""

import threading

import numba
import pytest
import sklearn.cluster  # noqa: F401 (loads OpenMP)
from threadpoolctl import threadpool_info, threadpool_limits

from neuromata.automata.jit import kernel, sized_kernel
from neuromata.automata.threads import one_blas_thread


def doubled(x):
    return 2 * x


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("damage", ["empty", "truncated", "unwritable"])
def test_a_damaged_cache_is_compiled_again(pattern, damage, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert kernel(doubled)(2) == 4
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(path.read_bytes()[: 40 * (damage == "truncated")])
    if damage == "unwritable":  # even for the superuser
        path.unlink()
        path.mkdir()
    assert kernel(doubled)(2) == 4
    again = kernel(doubled)
    assert again(2) == 4
    assert bool(again.stats.cache_hits) == (damage != "unwritable")


def test_each_thread_gets_its_limits_back():
    entered, left = threading.Event(), threading.Event()

    def outstay():
        with one_blas_thread():
            entered.set()
            left.wait()

    other = threading.Thread(target=outstay)
    with threadpool_limits(2):
        before = threadpool_info()
        with one_blas_thread():
            other.start()
            entered.wait()
        left.set()
        other.join()
        assert threadpool_info() == before


def test_small_jobs_are_interpreted_until_compiling_would_have_paid(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    chosen = [sized_kernel(doubled, 4000) for _ in range(20)]
    assert chosen[0] is doubled and chosen[-1] is not doubled
    assert chosen[-1](2) == 4
