"""Boxes that enclose what float32 arithmetic can produce.

Each operation returns a box that holds the float32 result for every point of its arguments.
Arrays have a row per box. NaN stands for "anything", and fails every later check.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from neuromata.automata.arrays import Array
from neuromata.neural.rounding import ROUNDOFF, SIGMOID_ABSOLUTE, TANH_ABSOLUTE

OWN_ERROR = 1e-12
"""Covers the float64 rounding of these bounds themselves, and float32 underflow."""


def summation_error(terms: Array | int) -> Array:
    """Return Higham's γ, the relative error of a sum of products in any order, fused or not."""
    steps = (np.asarray(terms) + 3) * ROUNDOFF
    return np.where(steps < 0.5, steps / (1 - np.minimum(steps, 0.5)), np.inf)


def rounding_error(mass: Array, relative: Array) -> Array:
    """Return the error of a sum whose terms' sizes total `mass`, or NaN if it may overflow."""
    return np.where(mass < 1e30, mass * relative, np.nan)


class Affine:
    """The map `weights @ x + bias`, summed with `more_terms` others. A zero weight is no term."""

    def __init__(self, weights: Array, bias: Array, more_terms: Array | int = 0) -> None:
        terms = np.count_nonzero(weights, axis=1)
        self.bias, self._relative = bias.astype(float), summation_error(terms + more_terms)
        # Only for speed: a compiled network of thousands of units has few weights in a row.
        is_sparse = weights.size > 2**16 and terms.sum() < weights.size / 32
        self._weights: Any = (csr_array(weights) if is_sparse else weights).astype(float)
        self._sizes, self.dense = abs(self._weights), weights

    def at(self, points: Array) -> Array:
        return np.asarray(points @ self._weights.T + self.bias)

    def stretch(self, radii: Array) -> Array:
        return np.asarray(radii @ self._sizes.T)

    def error(self, sizes: Array) -> Array:
        unknown = 0 * sizes.sum(axis=1, keepdims=True)  # even a zero weight passes NaN on
        return rounding_error(self.stretch(sizes) + np.abs(self.bias) + unknown, self._relative)


@dataclass(frozen=True, eq=False)
class Region:
    """Sets of vectors that lie between `low` and `high`. Every field has a row per set."""

    low: Array
    high: Array

    @classmethod
    def concatenate(cls, parts: Sequence[Self], axis: int) -> Self:
        """Join regions: more sets along axis 0, or more coordinates along axis 1."""
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(arrays, axis) for arrays in fields))

    def __getitem__(self, index: Array | int | slice | tuple[slice, slice]) -> Self:
        return type(self)(*[array[index] for array in vars(self).values()])

    @property
    def size(self) -> Array:
        """The largest absolute value of each coordinate."""
        return np.maximum(-self.low, self.high)

    @property
    def middle(self) -> Array:
        return np.asarray((self.low + self.high) / 2)

    @property
    def reach(self) -> Array:
        """Half the width of each coordinate."""
        return np.asarray((self.high - self.low) / 2)


class Box(Region):
    """Every vector between `low` and `high`."""

    def widened(self, error: Array | float) -> "Box":
        return Box(self.low - error, self.high + error)

    def clipped(self, least: float, most: float) -> "Box":
        """Return the box cut to a range in which the values are known to lie."""
        return Box(self.low.clip(least, most), self.high.clip(least, most))

    def _rounded(self) -> "Box":
        """Add one rounding. Each end moves by its own size, so a far end blurs no near one."""
        low, high = ((ROUNDOFF + OWN_ERROR) * np.abs(end) for end in (self.low, self.high))
        return Box(self.low - low - OWN_ERROR, self.high + high + OWN_ERROR)

    def linear(self, affine: Affine) -> "Box":
        middle = affine.at(self.middle)
        error = affine.error(self.size) + OWN_ERROR
        return Box(middle, middle).widened(affine.stretch(self.reach) + error)

    def __add__(self, other: "Box") -> "Box":
        return Box(self.low + other.low, self.high + other.high)._rounded()

    def __mul__(self, other: "Box") -> "Box":
        corners = [a * b for a in (self.low, self.high) for b in (other.low, other.high)]
        return Box(np.min(corners, 0), np.max(corners, 0))._rounded()

    def blend(self, kept: "Box", new: "Box") -> "Box":
        """Enclose `new + z·(kept − new)` and `z·kept + (1 − z)·new`, for this z in [0, 1]."""
        gates = self.low, self.high
        low = np.minimum(*(new.low + z * (kept.low - new.low) for z in gates))
        high = np.maximum(*(new.high + z * (kept.high - new.high) for z in gates))
        return Box(low, high).widened(4 * ROUNDOFF * (kept.size + new.size) + OWN_ERROR)

    def sigmoid(self) -> "Box":
        return Box(expit(self.low), expit(self.high)).widened(SIGMOID_ABSOLUTE).clipped(0, 1)

    def tanh(self) -> "Box":
        return Box(np.tanh(self.low), np.tanh(self.high)).widened(TANH_ABSOLUTE).clipped(-1, 1)

    def relu(self) -> "Box":
        return self.clipped(0, np.inf)
