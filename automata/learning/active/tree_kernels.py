"""The arrays of an `AnswerTree`, and the inner loops over them."""

from typing import NamedTuple

import numpy as np

from neuromata.automata.answer_table import UNSEEN
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.jit import inlined, kernel
from neuromata.automata.tables import NONE

_TRAINING_NOISE, _DAMPING_POWER = 0.15, 4
"""A smaller distance between distributions is mostly a trained model's noise, which must not hide
a rare state. So it is multiplied by this power of its ratio to that noise."""
_FLOAT32_NOISE = 1e-5
"""A smaller distance may come from the order of float32 sums. No confidence is smaller either."""


class AnswerNodes(NamedTuple):
    """Arrays with an entry for each node. Node 0 is the empty word; a child follows its parent."""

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


class StrengthRule(NamedTuple):
    """How the strength of a difference depends on its separating word."""

    discount: float
    """The factor for each of its symbols after the first."""
    on_edges: bool
    """Whether the empty word separates nothing, as an answer belongs to the last transition."""


def root_node(width: int) -> AnswerNodes:
    """Return a tree of the unanswered empty word, for distributions of this width."""
    links = np.array([[NONE], [NONE], [0], [NONE], [NONE], [0], [UNSEEN], [0]], np.int32)
    numbers = (np.zeros(shape, np.float32) for shape in (1, 1, (1, width)))
    return AnswerNodes._make([*links, *numbers])


@inlined
def _child(nodes: AnswerNodes, node: int, symbol: int) -> int:
    child = nodes.children[node]
    while child != NONE and nodes.symbols[child] != symbol:
        child = nodes.siblings[child]
    return int(child)


@inlined
def _distance(first: Floats, a: int, second: Floats, b: int) -> float:
    """Return the total variation distance between row a of `first` and row b of `second`."""
    total = 0.0
    for column in range(first.shape[1]):
        total += abs(first[a, column] - second[b, column])
    return total / 2


@inlined
def _difference(nodes: AnswerNodes, a: int, b: int) -> float:
    """Return how much two answers differ, times the lower confidence, which is 0 if unseen."""
    confidence = min(nodes.confidences[a], nodes.confidences[b])
    if nodes.labels[a] != nodes.labels[b] or not confidence:
        return float(confidence)
    distance = _distance(nodes.distributions, nodes.rows[a], nodes.distributions, nodes.rows[b])
    if distance <= _FLOAT32_NOISE:
        return 0.0
    return float(confidence * distance * min(1, distance / _TRAINING_NOISE) ** _DAMPING_POWER)


@kernel
def insert(nodes: AnswerNodes, count: int, words: Ints, paths: Ints) -> None:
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
def set_prediction_confidences(nodes: AnswerNodes, answered: Ints) -> None:
    """Give each node its parent's confidence, lowered if its symbol was unlikely there.

    Unlikely is under half the mean probability of a symbol that the model draws. Only after an
    impossible symbol is the confidence 0, so that what the model says there counts as no answer.
    """
    for node in answered:
        confidence = 1.0
        if node:
            chances, usual = nodes.distributions[nodes.rows[nodes.parents[node]]], 0.0
            for chance in chances:
                usual += chance * chance
            share = min(1, 2 * chances[nodes.symbols[node]] / usual)
            confidence = nodes.confidences[nodes.parents[node]] * share
        nodes.confidences[node] = max(confidence, _FLOAT32_NOISE) if confidence else 0


@kernel
def differences(nodes: AnswerNodes, pairs: Ints, found: Floats) -> None:
    for row in range(len(pairs)):
        found[row] = _difference(nodes, pairs[row, 0], pairs[row, 1])


@kernel
def separate(
    nodes: AnswerNodes,
    rule: StrengthRule,
    pairs: Ints,
    since: int,
    enough: float,
    strengths: Floats,
    witnesses: Ints,
    queue: Ints,
) -> None:
    """Raise each pair's strength to that of its strongest difference, or until above `enough`.

    Both subtrees are walked together, breadth first, where either has changed `since` that time.
    The `witnesses` become the two nodes whose answers differ.
    """
    for row in range(len(pairs)):
        queue[0, 0], queue[0, 1], done, count = pairs[row, 0], pairs[row, 1], 0, 1
        depth, weight = nodes.depths[pairs[row, 0]] + 1, 1.0
        while done < count and strengths[row] <= enough:
            a, b, done = queue[done, 0], queue[done, 1], done + 1
            if nodes.depths[a] > depth:
                depth, weight = depth + 1, weight * rule.discount
            if weight <= strengths[row]:
                break
            if max(nodes.changed[a], nodes.changed[b]) <= since:
                continue
            skipped = rule.on_edges and done == 1
            strength = 0 if skipped else weight * _difference(nodes, a, b)
            if strength > strengths[row]:
                strengths[row], witnesses[row, 0], witnesses[row, 1] = strength, a, b
            child = nodes.children[a]
            while child != NONE:
                other = _child(nodes, b, nodes.symbols[child])
                if other != NONE:
                    queue[count, 0], queue[count, 1], count = child, other, count + 1
                child = nodes.siblings[child]


@kernel
def count_ruled_out(
    nodes: AnswerNodes,
    rule: StrengthRule,
    threshold: float,
    words: Ints,
    frontier: Ints,
    guesses: Ints,
    rivals: Ints,
    spans: Ints,
    counts: Ints,
) -> None:
    """Count the nodes `rivals[spans[n, 0]:spans[n, 1]]` that word n separates from `guesses[n]`.

    The count stays 0 if word n has been asked after `frontier[n]`, as it would show nothing new.
    """
    for row in range(len(words)):
        node, length = frontier[row], 0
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
                weight *= rule.discount


@kernel
def follow(
    nodes: AnswerNodes,
    order: Ints,
    parents: Ints,
    start: int,
    targets: Ints,
    labels: Ints,
    distributions: Floats,
    states: Ints,
    errors: Floats,
) -> None:
    """Fill in a table's state at each node of `order`, and how far its answer is off.

    `parents` has the place of each node's parent in that order.
    """
    for place, node in enumerate(order):
        source = states[parents[place]] if node > 0 else NONE
        state = NONE if source == NONE else targets[source, nodes.symbols[node]]
        if node == 0:
            state = start
        states[place] = state
        if source != NONE and nodes.labels[node] != labels[source, nodes.symbols[node]]:
            errors[place] = nodes.confidences[node] > 0
        elif state != NONE and nodes.confidences[node]:
            errors[place] = _distance(nodes.distributions, nodes.rows[node], distributions, state)
