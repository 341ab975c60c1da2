"""Sets of vectors that enclose what float32 arithmetic can produce.

A zone is a zonotope cut by a box: every point is `centre + spread·e + noise·f` for some e and f
within ±1, and also lies between `low` and `high`. Boxes alone grow at every step even where a
network contracts, because they forget how units move together. Each operation returns a zone
that holds the float32 result for every point of its arguments. Arrays have a row per zone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from neuromata.automata.arrays import Array
from neuromata.neural.rounding import ROUNDOFF, SIGMOID_ABSOLUTE, TANH_ABSOLUTE

OWN_ERROR = 1e-12
"""Covers the float64 rounding of these bounds themselves, and float32 underflow."""


def summation_error(terms: Array | int) -> Array:
    """The relative error of a sum of products, in any order, fused or not (Higham's γ)."""
    steps = (np.asarray(terms) + 3) * ROUNDOFF
    return np.where(steps < 0.5, steps / (1 - np.minimum(steps, 0.5)), np.inf)


def rounding_error(mass: Array, relative: Array) -> Array:
    """The error of a sum whose terms' sizes add up to `mass`. NaN, which fails every check,
    where float32 could overflow."""
    return np.where(mass < 1e30, mass * relative, np.nan)


@dataclass(frozen=True, eq=False)
class Zone:
    centre: Array
    spread: Array
    noise: Array
    low: Array
    high: Array

    @classmethod
    def box(cls, low: Array, high: Array) -> "Zone":
        return cls((low + high) / 2, np.zeros((*low.shape, 0)), (high - low) / 2, low, high)

    @classmethod
    def joined(cls, parts: list["Zone"]) -> "Zone":
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(arrays, axis=1) for arrays in fields))

    def __getitem__(self, index: Array | slice | tuple[slice, slice]) -> "Zone":
        return Zone(*(array[index] for array in vars(self).values()))

    @property
    def size(self) -> Array:
        return np.maximum(np.abs(self.low), np.abs(self.high))

    @property
    def middle(self) -> Array:
        return (self.low + self.high) / 2  # type: ignore[no-any-return]

    @property
    def reach(self) -> Array:
        return (self.high - self.low) / 2  # type: ignore[no-any-return]

    def correlated(self) -> "Zone":
        """The same set with each unit's noise as a direction of its own, tracked from here on."""
        directions = self.noise[:, :, None] * np.eye(self.noise.shape[1])
        spread = np.concatenate([self.spread, directions], axis=2)
        return Zone(self.centre, spread, np.zeros_like(self.noise), self.low, self.high)

    def linear(self, weights: Array, bias: Array) -> "Zone":
        """`weights @ x + bias`. A zero weight adds no error."""
        weights = weights.astype(float)
        sizes = np.abs(weights).T
        error = rounding_error(
            self.size @ sizes + np.abs(bias), summation_error((weights != 0).sum(axis=1))
        )
        middle, reach = self.middle @ weights.T + bias, self.reach @ sizes
        affine = self.centre @ weights.T + bias, weights @ self.spread, self.noise @ sizes
        return _cut(*affine, middle - reach, middle + reach, error)

    def __add__(self, other: "Zone") -> "Zone":
        bounds = self.low + other.low, self.high + other.high
        return _combine(
            [(1.0, self), (1.0, other)], 0, 0, *bounds, ROUNDOFF * (self.size + other.size)
        )

    def __mul__(self, other: "Zone") -> "Zone":
        """xy = m·y + n·x − mn + (x − m)(y − n), around the middles m and n."""
        corners = [a * b for a in (self.low, self.high) for b in (other.low, other.high)]
        terms = [(other.middle, self), (self.middle, other)]
        offset, rest = -self.middle * other.middle, self.reach * other.reach
        error = ROUNDOFF * self.size * other.size
        return _combine(terms, offset, rest, np.min(corners, 0), np.max(corners, 0), error)

    def blend(self, kept: "Zone", new: "Zone") -> "Zone":
        """`new + z·(kept − new)`, where this zone is the gate z, within [0, 1]."""
        gates = self.low.clip(0, 1), self.high.clip(0, 1)
        low = np.minimum(*(new.low + z * (kept.low - new.low) for z in gates))
        high = np.maximum(*(new.high + z * (kept.high - new.high) for z in gates))
        gap = kept.middle - new.middle
        terms = [(self.middle, kept), (1 - self.middle, new), (gap, self)]
        rest, error = self.reach * (kept.reach + new.reach), 4 * ROUNDOFF * (kept.size + new.size)
        return _combine(terms, -gap * self.middle, rest, low, high, error)

    def sigmoid(self) -> "Zone":
        return self._curve(expit, _logistic_tangents, SIGMOID_ABSOLUTE)

    def tanh(self) -> "Zone":
        return self._curve(np.tanh, lambda slope: _logistic_tangents(slope / 4) / 2, TANH_ABSOLUTE)

    def relu(self) -> "Zone":
        return self._curve(lambda x: np.maximum(x, 0), np.zeros_like, 0.0)

    def _curve(
        self, function: Callable[[Array], Array], tangent: Callable[[Array], Array], error: float
    ) -> "Zone":
        """The chord of a growing function. It is farthest off at an end, or at ±`tangent`."""
        low, high = function(self.low), function(self.high)
        slope = (high - low) / np.maximum(self.high - self.low, 1e-300)
        turn = tangent(slope)
        points = np.array([self.low, self.high, turn, -turn]).clip(self.low, self.high)
        gaps = function(points) - slope * points
        offset, rest = (gaps.max(0) + gaps.min(0)) / 2, np.ptp(gaps, axis=0) / 2
        return _combine([(slope, self)], offset, rest, low, high, np.full_like(low, error))


def _logistic_tangents(slope: Array) -> Array:
    """Where the logistic function has this slope, on the positive side."""
    slope = slope.clip(1e-300, 0.25)
    return -np.asarray(logit(2 * slope / (1 + np.sqrt(1 - 4 * slope))))


def _combine(
    terms: Sequence[tuple[Array | float, Zone]],
    offset: Array | float,
    rest: Array | float,
    low: Array,
    high: Array,
    error: Array,
) -> Zone:
    """Σ factor·zone + offset ± rest, which is also known to lie between `low` and `high`."""
    centre = sum(factor * zone.centre for factor, zone in terms) + offset
    spread = sum(np.asarray(factor)[..., None] * zone.spread for factor, zone in terms)
    noise = sum(np.abs(factor) * zone.noise for factor, zone in terms) + rest
    return _cut(*map(np.asarray, (centre, spread, noise)), low, high, error)  # type: ignore[call-arg]


def _cut(centre: Array, spread: Array, noise: Array, low: Array, high: Array, error: Array) -> Zone:
    extent = np.abs(spread).sum(axis=2) + noise
    error = error + OWN_ERROR * (1 + np.abs(centre) + extent)
    low, high = np.maximum(low, centre - extent), np.minimum(high, centre + extent)
    return Zone(centre, spread, noise + error, low - error, high + error)
