"""Ever finer machines, as ever weaker differences count."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Ints
from neuromata.automata.learning.active.learner import Learner
from neuromata.automata.learning.active.testing import Tests
from neuromata.automata.learning.active.tree import CHOICES, DISCOUNT, AnswerTree
from neuromata.automata.learning.teacher import BudgetSpentError

_LOWER = math.sqrt(DISCOUNT)
"""A threshold lies this far below a strength: half way to one that is a symbol deeper."""
FIRST_THRESHOLD = DISCOUNT * _LOWER
"""At first, only sure differences within two symbols count."""


@dataclass(frozen=True, eq=False)
class Proposal:
    """A machine, with what is known of its merit."""

    table: AnswerTable
    tested: bool = False
    """Whether the tests ran to their end on it."""
    weakest: float = 0.0
    """The strength of the weakest difference between two of its states."""
    overlooked: float | None = None
    """The strength of the strongest difference that it overlooks, if that was looked for."""


def finer_machines(
    tree: AnswerTree, tests: Tests, most_states: int, promising: Callable[[Proposal], bool]
) -> Iterator[Proposal]:
    """Every machine that the learner holds, and again with its strengths where it holds.

    A machine is tested only while it is `promising`. Once it overlooks nothing above the threshold,
    that falls below what it does overlook. This ends when nothing is, or at `most_states`.
    """
    learner, stuck = Learner(tree, FIRST_THRESHOLD, most_states), None
    while True:
        try:
            learner.identify()
        except BudgetSpentError:
            learner.update()
            yield Proposal(learner.table())
            raise
        threshold = learner.threshold
        if learner.is_current:
            yield Proposal(table := learner.table())
            if learner.is_full:
                return
            tests.begin(table, learner.identifiers())
            if _refuted(learner, table, tests, promising):
                tests.reward()
                if learner.is_current:
                    continue
            elif overlooked := learner.overlooked():
                yield Proposal(table, tests.done, learner.weakest(), overlooked)
                threshold = overlooked * _LOWER
            elif tests.done or stuck == tree.clock:
                yield Proposal(table, tests.done, learner.weakest(), 0)
                return
            else:
                # Near `max_length`, only the shortest basis words can explain a counterexample.
                stuck = tree.clock
        learner = Learner(tree, threshold, most_states)


def _refuted(
    learner: Learner, table: AnswerTable, tests: Tests, promising: Callable[[Proposal], bool]
) -> bool:
    """Explain counterexamples and test in turn, until a difference is above the threshold."""
    tree, weakest, tried = learner.tree, learner.weakest(), np.zeros(0, int)
    while True:
        corrections = len(tree.overturned)
        if len(wrong := _counterexamples(learner, table, tried)):
            learner.explain(table, wrong)
            tried = np.append(tried, wrong)
        learner.update()
        if tests.done:
            tree.confirm(learner.witnesses[learner.witnesses >= 0])
            learner.update()
        if not learner.is_current or learner.refutes(table):
            return True
        if len(tree.overturned) > corrections:
            tried = tried[:0]  # a flake may have spoilt their explanation
            continue
        found = Proposal(table, False, weakest, learner.overlooked())
        unexplained = len(tried) and not tree.has_margins
        if tests.done or unexplained or (found.overlooked and not promising(found)):
            return False
        tests.run()


def _counterexamples(learner: Learner, table: AnswerTable, tried: Ints) -> Ints:
    """The nodes that contradict the table and are likeliest to show a stronger difference."""
    tree, errors = learner.tree, learner.tree.run(table)[1]
    errors[tried] = 0
    wrong = np.flatnonzero(errors)
    depths, known = tree.nodes.depths[wrong], tree.nodes.depths[learner.basis].max()
    # At best, half of what lies past the deepest state is needed to separate.
    discounts = tree.scale.discount ** ((depths - known).clip(0) / 2)
    bounds = errors[wrong] * tree.nodes.confidences[wrong] * discounts
    # With margins, several are explained at once, since most show only a weak difference.
    order, count = np.lexsort((depths, -bounds)), CHOICES if tree.has_margins else 1
    return tree.first_confirmed(wrong[order[bounds[order] > learner.overlooked()]], count)
