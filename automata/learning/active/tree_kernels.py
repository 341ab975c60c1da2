"""The inner loops over a tree of answers."""

from typing import NamedTuple

from neuromata.automata.answer_table import UNSEEN
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.jit import inlined, kernel
from neuromata.automata.tables import NONE

_NOISE, _DAMPING = 0.15, 4
"""Distributions nearer than this differ mostly by a trained model's noise, which must not hide a
rare state. So below it, a distance is also damped by this power of its share of that."""
_ROUNDING = 1e-5
"""A smaller distance may come from the order of float32 sums. No confidence is smaller either."""


class Nodes(NamedTuple):
    """A node is a word. Node 0 is the empty one, and a node comes after its parent."""

    parents: Ints
    symbols: Ints
    depths: Ints
    children: Ints
    """The first child, or `NONE`. The others follow it through `siblings`."""
    siblings: Ints
    changed: Ints
    """When the last answer came in at the node or below it, by the tree's clock."""
    labels: Ints
    rows: Ints
    """Its row of `distributions`. Row 0 is all zeros, for the many nodes without an answer."""
    margins: Floats
    confidences: Floats
    distributions: Floats


class Scale(NamedTuple):
    """How two nodes are compared."""

    discount: float
    """The factor on a difference for each symbol of its separating word after the first."""
    on_edges: bool
    """Whether the nodes' own answers are left out, as those belong to the way there."""


@inlined
def _child(nodes: Nodes, node: int, symbol: int) -> int:
    child = nodes.children[node]
    while child != NONE and nodes.symbols[child] != symbol:
        child = nodes.siblings[child]
    return int(child)


@inlined
def _distance(first: Floats, a: int, second: Floats, b: int) -> float:
    """The total variation distance between row a of `first` and row b of `second`."""
    total = 0.0
    for column in range(first.shape[1]):
        total += abs(first[a, column] - second[b, column])
    return total / 2


@inlined
def _difference(nodes: Nodes, a: int, b: int) -> float:
    """How much two answers differ, times the lower confidence. An unseen one has none."""
    confidence = min(nodes.confidences[a], nodes.confidences[b])
    if nodes.labels[a] != nodes.labels[b] or not confidence:
        return float(confidence)
    distance = _distance(nodes.distributions, nodes.rows[a], nodes.distributions, nodes.rows[b])
    return float(
        confidence * distance * min(1, distance / _NOISE) ** _DAMPING * (distance > _ROUNDING)
    )


@kernel
def insert(nodes: Nodes, count: int, words: Ints, paths: Ints) -> None:
    """Fill in each word's path from the node in its first column. New nodes begin at `count`."""
    for row in range(len(words)):
        for place in range(words.shape[1]):
            node, symbol = paths[row, place], words[row, place]
            if symbol == NONE:
                break
            child = _child(nodes, node, symbol)
            if child == NONE:
                child, count = count, count + 1
                nodes.parents[child], nodes.symbols[child] = node, symbol
                nodes.depths[child], nodes.labels[child] = nodes.depths[node] + 1, UNSEEN
                nodes.children[child], nodes.siblings[child] = NONE, nodes.children[node]
                nodes.children[node] = child
            paths[row, place + 1] = child


@kernel
def weigh_by_chance(nodes: Nodes, answered: Ints) -> None:
    """A language model loses confidence at each step of under half the usual probability there.

    Only after an impossible step has it none, and what it says there is no answer.
    """
    for node in answered:
        confidence = 1.0
        if node:
            chances, usual = nodes.distributions[nodes.rows[nodes.parents[node]]], 0.0
            for chance in chances:
                usual += chance * chance
            share = min(1, 2 * chances[nodes.symbols[node]] / usual)
            confidence = nodes.confidences[nodes.parents[node]] * share
        nodes.confidences[node] = max(confidence, _ROUNDING) if confidence else 0


@kernel
def differences(nodes: Nodes, pairs: Ints, found: Floats) -> None:
    for row in range(len(pairs)):
        found[row] = _difference(nodes, pairs[row, 0], pairs[row, 1])


@kernel
def separate(
    nodes: Nodes,
    scale: Scale,
    pairs: Ints,
    since: int,
    enough: float,
    strengths: Floats,
    witnesses: Ints,
    queue: Ints,
) -> None:
    """Raise each pair's strength to that of its strongest difference, or until it is `enough`.

    Both subtrees are walked together, breadth first, where either has changed `since` that time.
    The `witnesses` become the two nodes whose answers differ.
    """
    for row in range(len(pairs)):
        queue[0, 0], queue[0, 1], done, count = pairs[row, 0], pairs[row, 1], 0, 1
        depth, weight = nodes.depths[pairs[row, 0]] + 1, 1.0
        while done < count and strengths[row] <= enough:
            a, b, done = queue[done, 0], queue[done, 1], done + 1
            if nodes.depths[a] > depth:
                depth, weight = depth + 1, weight * scale.discount
            if weight <= strengths[row]:
                break
            if max(nodes.changed[a], nodes.changed[b]) <= since:
                continue
            strength = weight * _difference(nodes, a, b) if done > scale.on_edges else 0
            if strength > strengths[row]:
                strengths[row], witnesses[row, 0], witnesses[row, 1] = strength, a, b
            child = nodes.children[a]
            while child != NONE:
                other = _child(nodes, b, nodes.symbols[child])
                if other != NONE:
                    queue[count, 0], queue[count, 1], count = child, other, count + 1
                child = nodes.siblings[child]


@kernel
def rate_words(
    nodes: Nodes,
    scale: Scale,
    threshold: float,
    words: Ints,
    askers: Ints,
    guesses: Ints,
    rivals: Ints,
    spans: Ints,
    counts: Ints,
) -> None:
    """Count the rivals, `rivals[spans[n, 0]:spans[n, 1]]`, that word n tells from its guess.

    The count is 0 if the word has been asked after its asker already.
    """
    for row in range(len(words)):
        node, length = askers[row], 0
        while length < words.shape[1] and words[row, length] != NONE:
            node = node if node == NONE else _child(nodes, node, words[row, length])
            length += 1
        if node != NONE and nodes.labels[node] != UNSEEN:
            continue
        for rival in rivals[spans[row, 0] : spans[row, 1]]:
            a, b, weight = guesses[row], rival, 1.0
            for place in range(length):
                a, b = _child(nodes, a, words[row, place]), _child(nodes, b, words[row, place])
                if b == NONE:
                    break
                if weight * _difference(nodes, a, b) > threshold:
                    counts[row] += 1
                    break
                weight *= scale.discount


@kernel
def run_table(
    nodes: Nodes,
    order: Ints,
    before: Ints,
    start: int,
    targets: Ints,
    labels: Ints,
    distributions: Floats,
    states: Ints,
    errors: Floats,
) -> None:
    """Fill in a table's state at each node of `order`, and how far its answer is off.

    `before` has the place of each node's parent in that order.
    """
    for place, node in enumerate(order):
        source = states[before[place]] if node > 0 else NONE
        state = NONE if source == NONE else targets[source, nodes.symbols[node]]
        states[place] = state = state if node else start
        if source != NONE and nodes.labels[node] != labels[source, nodes.symbols[node]]:
            errors[place] = nodes.confidences[node] > 0
        elif state != NONE and nodes.confidences[node]:
            errors[place] = _distance(nodes.distributions, nodes.rows[node], distributions, state)
