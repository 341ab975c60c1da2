"""Zonotopes that enclose what float32 arithmetic can produce.

Boxes grow at every step even where a network contracts, because they forget how units move
together. Here every point is `centre + spread·e + noise·f` for some e and f within ±1, and also
lies between `low` and `high`. Row by row, all arguments of an operation share their e.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from neuromata.automata.arrays import Array
from neuromata.compile.proof.trusted.intervals import OWN_ERROR, Affine, Box, Region
from neuromata.neural.rounding import ROUNDOFF, SIGMOID_ABSOLUTE, TANH_ABSOLUTE


@dataclass(frozen=True, eq=False)
class Zonotope(Region):
    """A centre, a `spread` of directions that units share, and `noise` that each has alone."""

    centre: Array
    spread: Array
    noise: Array

    @classmethod
    def around(cls, box: Region) -> "Zonotope":
        return cls(box.low, box.high, box.middle, np.zeros((*box.low.shape, 0)), box.reach)

    def correlated(self, most: int | None = None) -> "Zonotope":
        """Return a set around this, in which each unit's noise has become a direction.

        Of the old directions, all but the `most` that a box would blur worst become noise first.
        """
        spread, noise = self.spread, self.noise
        if most is not None and spread.shape[2] > most:
            sizes = np.abs(spread)
            order = np.argsort(sizes.max(axis=1) - sizes.sum(axis=1), axis=1)
            dropped = np.argsort(order, axis=1) >= most
            noise = noise + (sizes @ dropped[:, :, None])[:, :, 0]
            spread = np.take_along_axis(spread, order[:, None, :most], axis=2)
        spread = np.concatenate([spread, noise[:, :, None] * np.eye(noise.shape[1])], axis=2)
        return Zonotope(self.low, self.high, self.centre, spread, np.zeros_like(noise))

    def clipped(self, least: float, most: float) -> "Zonotope":
        low, high = self.low.clip(least, most), self.high.clip(least, most)
        return Zonotope(low, high, self.centre, self.spread, self.noise)

    def linear(self, affine: Affine) -> "Zonotope":
        middle, reach = affine.at(self.middle), affine.stretch(self.reach)
        form = affine.at(self.centre), affine.dense @ self.spread, affine.stretch(self.noise)
        return _cut(*form, middle - reach, middle + reach, affine.error(self.size))

    def __add__(self, other: "Zonotope | Box") -> "Zonotope":
        if isinstance(other, Box):
            still = np.zeros((1, *self.spread.shape[1:]))
            other = Zonotope(other.low, other.high, other.middle, still, other.reach)
        bounds = self.low + other.low, self.high + other.high
        return _combine(
            [(1.0, self), (1.0, other)], 0, 0, *bounds, ROUNDOFF * (self.size + other.size)
        )

    def __mul__(self, other: "Zonotope") -> "Zonotope":
        """Use xy = m·y + n·x − mn + (x − m)(y − n), around the middles m and n."""
        corners = [a * b for a in (self.low, self.high) for b in (other.low, other.high)]
        terms = [(other.middle, self), (self.middle, other)]
        offset, rest = -self.middle * other.middle, self.reach * other.reach
        error = ROUNDOFF * self.size * other.size
        return _combine(terms, offset, rest, np.min(corners, 0), np.max(corners, 0), error)

    def blend(self, kept: "Zonotope", new: "Zonotope") -> "Zonotope":
        """Enclose `new + z·(kept − new)`, where this is the gate z, within [0, 1]."""
        gates = self.low.clip(0, 1), self.high.clip(0, 1)
        low = np.minimum(*(new.low + z * (kept.low - new.low) for z in gates))
        high = np.maximum(*(new.high + z * (kept.high - new.high) for z in gates))
        gap = kept.middle - new.middle
        terms = [(self.middle, kept), (1 - self.middle, new), (gap, self)]
        rest, error = self.reach * (kept.reach + new.reach), 4 * ROUNDOFF * (kept.size + new.size)
        return _combine(terms, -gap * self.middle, rest, low, high, error)

    def sigmoid(self) -> "Zonotope":
        return self._curve(expit, _logistic_tangents, SIGMOID_ABSOLUTE)

    def tanh(self) -> "Zonotope":
        return self._curve(np.tanh, lambda slope: _logistic_tangents(slope / 4) / 2, TANH_ABSOLUTE)

    def relu(self) -> "Zonotope":
        return self._curve(lambda x: np.maximum(x, 0), np.zeros_like, 0.0)

    def _curve(
        self, function: Callable[[Array], Array], tangent: Callable[[Array], Array], error: float
    ) -> "Zonotope":
        """Enclose a rising function by its chord, which is worst at an end or at ±`tangent`."""
        low, high = function(self.low), function(self.high)
        slope = (high - low) / np.maximum(self.high - self.low, 1e-300)
        turn = tangent(slope)
        points = np.array([self.low, self.high, turn, -turn]).clip(self.low, self.high)
        gaps = function(points) - slope * points
        offset, rest = (gaps.max(0) + gaps.min(0)) / 2, np.ptp(gaps, axis=0) / 2
        return _combine([(slope, self)], offset, rest, low, high, np.full_like(low, error))


def _logistic_tangents(slope: Array) -> Array:
    """Return where the logistic function has this slope, on the positive side."""
    slope = slope.clip(1e-300, 0.25)
    return -np.asarray(logit(2 * slope / (1 + np.sqrt(1 - 4 * slope))))


def _combine(
    terms: Sequence[tuple[Array | float, Zonotope]],
    offset: Array | float,
    rest: Array | float,
    low: Array,
    high: Array,
    error: Array,
) -> Zonotope:
    """Return Σ factor·zonotope + offset ± rest, which is known to lie within `low` and `high`."""
    centre = sum(factor * part.centre for factor, part in terms) + offset
    spread = sum(np.asarray(factor)[..., None] * part.spread for factor, part in terms)
    noise = sum(np.abs(factor) * part.noise for factor, part in terms) + rest
    return _cut(np.asarray(centre), np.asarray(spread), np.asarray(noise), low, high, error)


def _cut(
    centre: Array, spread: Array, noise: Array, low: Array, high: Array, error: Array
) -> Zonotope:
    """Return the zonotope with its bounds tightened to its extent, and then widened by `error`."""
    extent = np.abs(spread).sum(axis=2) + noise
    error = error + OWN_ERROR * (1 + np.abs(centre) + extent)
    low, high = np.maximum(low, centre - extent), np.minimum(high, centre + extent)
    return Zonotope(low - error, high + error, centre, spread, noise + error)
