"""Moving labels and loops out of each other's way, after Graphviz has placed states and edges.

Graphviz keeps no room for the width of a loop's label, and lets edges run through labels. Here
each label tries the places along its own edge, and each loop the directions around its state.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.drawing.geometry import Box, Layout, Route, arrowhead_base, rim
from neuromata.automata.drawing.labels import Diagram

_GAP = 3
"""Points between a label and its edge. Other edges must keep further off, or it looks theirs."""
_LEAST_SPACING = 4
_MOST_POINTS = 20_000
"""Lines are sampled every few points, and more thinly in a huge picture, to bound the time."""
_LOOP_REACH = 26
_LOOP_ANGLES = np.radians([90, 270, 0, 180, *(a for a in range(15, 360, 15) if a % 90)])
_OVERLAP_COST = 1000
"""Covering a label or a state costs more than any number of crossing lines."""
_PLACEMENT_ROUNDS = 3
_TINT_DISTANCE = 24
"""Arrows that come within this many points of each other should differ in colour."""
_TINTS = ("#33475b", "#1769aa", "#b35c00", "#23794a", "#8145b5", "#a8326e")
"""Dark enough for text on white, also in a grey print."""


def placed(diagram: Diagram, layout: Layout) -> Layout:
    """Move each label and loop in turn to its clearest place, and again while it is not clear."""
    routes = list(layout.routes)
    spacing = _spacing(routes)
    points = [route.points(spacing) for route in routes]
    entries = [np.linspace(at, layout.nodes[n][:2], 12) for n, at in layout.entries.items()]
    entries.append(np.empty((0, 2)))
    boxes = np.array([*(route.label for route in routes), *layout.nodes.values()])
    unsettled = list(range(len(routes)))
    for _ in range(_PLACEMENT_ROUNDS):
        costs = {}
        for number in unsettled:
            arrow = diagram.arrows[number]
            lines = np.vstack([*points[:number], *points[number + 1 :], *entries])
            others = np.delete(boxes, number, axis=0)
            if arrow.source == arrow.target:
                node = layout.nodes[arrow.source]
                found = _best_loop(node, bool(diagram.diameter), routes[number], lines, others)
            else:
                found = _best_label(routes[number], points[number], lines, others)
            costs[number], routes[number] = found
            points[number], boxes[number] = routes[number].points(spacing), routes[number].label
        unsettled = [number for number in unsettled if costs[number] >= 1]
    return replace(layout, routes=routes)


def _spacing(routes: Sequence[Route]) -> float:
    length = sum(np.linalg.norm(np.diff(route.curve, axis=0), axis=1).sum() for route in routes)
    return max(_LEAST_SPACING, length / _MOST_POINTS)


def _best_label(route: Route, own: Floats, lines: Floats, others: Floats) -> tuple[float, Route]:
    """Return the lowest cost for a route's label, and the route with the label moved there.

    `own` has points along the route, `lines` those of all other routes, and `others` the boxes of
    the states and of the other labels.
    """
    size = np.array(route.label[2:])
    places = np.unique(np.linspace(0.1 * len(own), 0.9 * len(own), 25).astype(int))
    tangents = np.gradient(own, axis=0)[places]
    normals = tangents[:, ::-1] * [-1, 1] / (np.linalg.norm(tangents, axis=1)[:, None] + 1e-9)
    offsets = normals * (np.abs(normals) @ size / 2 + _GAP)[:, None]
    centres = np.vstack([route.label[:2], own[places] + offsets, own[places] - offsets])
    boxes = np.column_stack([centres, np.tile(size, (len(centres), 1))])
    # Of equally clear places, the nearest to Graphviz's is best, unless that is far from the edge.
    moved = np.linalg.norm(centres - centres[0], axis=1)
    costs = (
        _crowding(boxes, lines, others) + _inside(boxes, own, _GAP / 2) + moved / (moved.max() + 1)
    )
    if not _inside(boxes[:1], own, 3 * _GAP)[0]:
        costs[0] += 2
    best = int(costs.argmin())
    return costs[best], route._replace(label=Box(*boxes[best]))


def _best_loop(
    node: Box, circle: bool, route: Route, lines: Floats, others: Floats
) -> tuple[float, Route]:
    """Return the lowest cost for a loop around a node, and that loop. Upwards is preferred."""
    loops = list(_loops(node, circle, route.label))
    costs = _crowding(np.array([loop.label for loop in loops]), lines, others)
    outlines = np.array([[*(loop.curve[:4].mean(axis=0)), 18, 18] for loop in loops])
    foreign = others[(others[:, :2] != node[:2]).any(axis=1)]
    costs = costs + _crowding(outlines, lines, foreign, 0) + np.linspace(0, 0.9, len(loops))
    best = int(costs.argmin())
    return costs[best], loops[best]


def _loops(node: Box, circle: bool, label: Box) -> Iterator[Route]:
    size = np.array(label[2:])
    for angle in _LOOP_ANGLES:
        out = np.array([np.cos(angle), np.sin(angle)])
        side = np.array([-out[1], out[0]])
        foot = rim(node, out, circle)
        first, tip = (rim(node, foot + 8 * s * side - node[:2], circle) for s in (1, -1))
        bends = [foot + 1.3 * _LOOP_REACH * out + 20 * s * side for s in (1, -1)]
        last = arrowhead_base(tip, bends[1] - tip)
        clear = 1 / (np.abs(out) / (size / 2 + _GAP)).max()
        centre = foot + (_LOOP_REACH + 3 + (clear + np.abs(out) @ size / 2) / 2) * out
        yield Route(np.array([first, *bends, last]), tip, Box(*centre, *size))


def _crowding(boxes: Floats, lines: Floats, others: Floats, margin: float = 3 * _GAP) -> Floats:
    """Return a cost for each box, by the `lines` and `others` that it covers or comes close to."""
    x, y = (
        (boxes[:, axis + 2, None] + others[:, axis + 2]) / 2
        - np.abs(boxes[:, axis, None] - others[:, axis])
        for axis in (0, 1)
    )
    # Side by side, two labels need more of a gap, or they read as one.
    shared = np.minimum(x + 3 * _GAP, y + _GAP).clip(0)
    overlap = ((x > 0) & (y > 0)).sum(axis=1) * _OVERLAP_COST + shared.sum(axis=1) * 3
    costs: Floats = overlap + 2 * _inside(boxes, lines, 0) + _inside(boxes, lines, margin) / 3
    return costs


def _inside(boxes: Floats, points: Floats, margin: float) -> Floats:
    """Return how many of the points lie within `margin` of each box."""
    reach = boxes[:, 2:] / 2 + margin
    low, high = boxes[:, :2] - reach, boxes[:, :2] + reach
    x, y = points.T
    (left, bottom), (right, top) = low.min(axis=0), high.max(axis=0)
    x, y = points[(left < x) & (x < right) & (bottom < y) & (y < top)].T
    within = (low[:, :1] < x) & (x < high[:, :1]) & (low[:, 1:] < y) & (y < high[:, 1:])
    counts: Floats = within.sum(axis=1)
    return counts


def close_pairs(routes: Sequence[Route], distance: float) -> Ints:
    """Return both routes' numbers for each two points of different routes that lie this close."""
    from scipy.spatial import KDTree

    spacing = _spacing(routes)
    points = [route.points(spacing) for route in routes]
    owners = np.repeat(np.arange(len(points)), list(map(len, points)))
    tree = KDTree(np.vstack([np.empty((0, 2)), *points]))
    pairs: Ints = owners[tree.query_pairs(distance, output_type="ndarray")]
    return np.compress(pairs[:, 0] != pairs[:, 1], pairs, axis=0)


def tinted(layout: Layout) -> Layout:
    """Colour each arrow and its label unlike those nearby, so that the eye can follow it."""
    nearness = np.zeros((len(layout.routes),) * 2)
    np.add.at(nearness, tuple(close_pairs(layout.routes, _TINT_DISTANCE).T), 1)
    nearness += nearness.T
    shades = np.zeros((len(layout.routes), len(_TINTS)))
    for number in np.tile(np.argsort(-nearness.sum(axis=1), kind="stable"), 2):
        shades[number] = np.arange(len(_TINTS)) == (nearness[number] @ shades).argmin()
    return replace(layout, tints=[_TINTS[shade] for shade in shades.argmax(axis=1)])
