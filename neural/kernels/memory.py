"""Arrays laid out for the vector kernels."""

import math

import numpy as np

from neuromata.automata.arrays import Array

WIDTH = 16
"""float32 lanes in one vector."""


def padded(size: int) -> int:
    return -(-size // WIDTH) * WIDTH


def aligned_zeros(*shape: int, dtype: type = np.float32) -> Array:
    """Return zeros whose last axis is padded to whole vectors, each within a cache line."""
    shape = (*shape[:-1], padded(shape[-1]))
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def aligned(values: Array, dtype: type = np.float32) -> Array:
    result = aligned_zeros(*values.shape, dtype=dtype)
    result[..., : values.shape[-1]] = values
    return result
