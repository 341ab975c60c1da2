"""Where everything in a picture lies, in points, with y upwards as in Graphviz and TikZ."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neuromata.automata.arrays import Floats

ARROWHEAD = 8
"""The length of an arrowhead."""
_BEZIER = np.array(
    [[(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3] for t in np.linspace(0, 1, 12)]
)
"""The weights of a piece's four control points, at twelve places along it."""


class Box(NamedTuple):
    """A rectangle, by its centre."""

    x: float
    y: float
    width: float
    height: float


class Route(NamedTuple):
    """Where an arrow and its label lie."""

    curve: Floats
    """The 3n + 1 control points of n cubic Bézier pieces, from the source on."""
    tip: Floats
    """The point of the arrowhead, just beyond the curve's end."""
    label: Box

    def points(self, spacing: float) -> Floats:
        """Return points along the curve, about `spacing` apart."""
        pieces = [_BEZIER @ self.curve[n : n + 4] for n in range(0, len(self.curve) - 1, 3)]
        rough = np.vstack([*pieces, self.tip])
        along = np.append(0, np.linalg.norm(np.diff(rough, axis=0), axis=1).cumsum())
        even = np.linspace(0, along[-1], 3 + int(along[-1] / spacing))
        return np.column_stack([np.interp(even, along, rough[:, axis]) for axis in (0, 1)])


@dataclass(frozen=True)
class Layout:
    """The place of each state and arrow of a diagram."""

    nodes: Mapping[int, Box]
    routes: Sequence[Route]
    """One for each arrow of the diagram."""
    entries: Mapping[int, Floats]
    """For each start state, where its arrow begins."""
    tints: Sequence[str] = ()
    """In a dense picture, a colour for each arrow that only serves to tell it from the others."""

    def bounds(self) -> Box:
        boxes = np.array([*self.nodes.values(), *(route.label for route in self.routes)])
        corners = [boxes[:, :2] + side * boxes[:, 2:] / 2 for side in (-1, 1)]
        points = np.vstack([*corners, *self.entries.values(), *(r.points(20) for r in self.routes)])
        low, high = points.min(axis=0), points.max(axis=0)
        return Box(*((low + high) / 2), *(high - low))


def rim(node: Box, direction: Floats, circle: bool) -> Floats:
    """Return the point where a ray from a node's centre leaves it."""
    unit = direction / (np.linalg.norm(direction) or 1)
    half = np.array(node[2:]) / 2
    reach = half[0] if circle else 1 / (np.abs(unit) / half).max()
    point: Floats = np.array(node[:2]) + reach * unit
    return point


def arrowhead_base(tip: Floats, towards: Floats) -> Floats:
    """Return where a curve must end, for its arrowhead to reach `tip` from that direction."""
    base: Floats = tip + ARROWHEAD * towards / np.linalg.norm(towards)
    return base
