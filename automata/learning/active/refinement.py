"""The main loop of active learning, which gives ever finer machines as weaker differences count.

At one threshold of strength it is the usual loop: the learner makes a hypothesis, the oracle looks
for a counterexample, and a binary search turns that into a separating word. But a counterexample
may show only a difference below the threshold, which the hypothesis then *overlooks*. When only
such are left, the hypothesis is given out with its strengths, and a new learner starts on the same
tree, with a threshold just below the strongest of them. The caller decides when to stop.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Ints
from neuromata.automata.learning.active.learner import Learner
from neuromata.automata.learning.active.oracle import EquivalenceOracle
from neuromata.automata.learning.active.tree import DISCOUNT, SHORTLIST, AnswerTree
from neuromata.automata.learning.teacher import BudgetSpentError
from neuromata.automata.learning.word_rows import concatenated, lengths_of
from neuromata.automata.tables import NONE

_JUST_BELOW = math.sqrt(DISCOUNT)
"""The factor from a strength to the threshold below it: half the discount for a further symbol."""
FIRST_THRESHOLD = DISCOUNT * _JUST_BELOW
"""At first, only sure differences within two symbols count."""


@dataclass(frozen=True, eq=False)
class Proposal:
    """A machine that may be the model's, with what is known of its merit."""

    table: AnswerTable
    tested: bool = False
    """Whether the oracle's tests ran to their end on it."""
    weakest: float = 0.0
    """How strongly its two closest states are apart."""
    overlooked: float | None = None
    """The strength of the strongest difference that it overlooks, if that was looked for."""

    @property
    def size(self) -> int:
        return len(self.table.targets)


def finer_machines(
    tree: AnswerTree,
    oracle: EquivalenceOracle,
    most_states: int,
    is_promising: Callable[[Proposal], bool],
) -> Iterator[Proposal]:
    """Yield each hypothesis at once, and again with its strengths if its threshold upholds it.

    The tests of a hypothesis that overlooks something go on only while it `is_promising`. The loop
    ends with a hypothesis that overlooks nothing, or at `most_states`.
    """
    learner, restarted_at = Learner(tree, FIRST_THRESHOLD, most_states), None
    while True:
        try:
            learner.identify()
        except BudgetSpentError:
            learner.update()
            yield Proposal(learner.hypothesis())
            raise
        threshold = learner.threshold
        if learner.is_valid:
            yield Proposal(table := learner.hypothesis())
            if learner.is_full:
                return
            oracle.begin(table, learner.identifiers())
            if _is_refuted(learner, table, oracle, is_promising):
                oracle.reward_last_tester()
                if learner.is_valid:
                    continue
            elif overlooked := learner.overlooked():
                yield Proposal(table, oracle.done, learner.weakest(), overlooked)
                threshold = overlooked * _JUST_BELOW
            elif oracle.done or restarted_at == tree.clock:
                yield Proposal(table, oracle.done, learner.weakest(), 0)
                return
            else:
                # A counterexample gave no separating word. Near `max_length` only the shortest
                # basis words leave room for one, and a new learner has those.
                restarted_at = tree.clock
        learner = Learner(tree, threshold, most_states)


def _is_refuted(
    learner: Learner,
    table: AnswerTable,
    oracle: EquivalenceOracle,
    is_promising: Callable[[Proposal], bool],
) -> bool:
    """Test a hypothesis, and return whether a difference above the threshold refutes it."""
    tree, weakest, processed = learner.tree, learner.weakest(), np.zeros(0, int)
    while True:
        corrections = len(tree.corrected)
        if len(wrong := _best_counterexamples(learner, table, processed)):
            _process_counterexamples(learner, table, wrong)
            processed = np.append(processed, wrong)
        learner.update()
        if oracle.done:
            tree.confirm(learner.witnesses[learner.witnesses >= 0])
            learner.update()
        if not learner.is_valid or learner.refutes(table):
            return True
        if len(tree.corrected) > corrections:
            processed = processed[:0]  # a flake may have misled the binary search
            continue
        overlooked = learner.overlooked()
        # Without margins, any counterexample that gives a separating word refutes the hypothesis.
        is_stuck = len(processed) and not tree.has_margins
        if oracle.done or is_stuck:
            return False
        if overlooked and not is_promising(Proposal(table, False, weakest, overlooked)):
            return False
        oracle.find_counterexample()


def _best_counterexamples(learner: Learner, table: AnswerTable, processed: Ints) -> Ints:
    """Return the new counterexamples likeliest to show more than the table overlooks so far."""
    tree, errors = learner.tree, learner.tree.run(table)[1]
    errors[processed] = 0
    wrong = np.flatnonzero(errors)
    depths, deepest_state = tree.nodes.depths[wrong], tree.nodes.depths[learner.basis].max()
    # At best, the separating word is half of what lies past the deepest state.
    discounts = tree.rule.discount ** ((depths - deepest_state).clip(0) / 2)
    at_best = errors[wrong] * tree.nodes.confidences[wrong] * discounts
    order = np.lexsort((depths, -at_best))
    order = order[at_best[order] > learner.overlooked()]
    # With margins, several are processed at once, since most show only a weak difference.
    return tree.first_confirmed(wrong[order], SHORTLIST if tree.has_margins else 1)


def _process_counterexamples(learner: Learner, table: AnswerTable, counterexamples: Ints) -> None:
    """Ask the words that show at which transition each counterexample goes wrong.

    Ever more of the word's beginning is replaced by the basis word of its state. That starts at
    the model's answer and ends at the table's, and a binary search finds where it flips (Rivest
    and Schapire). The rest of the word then separates a transition from its target.
    """
    tree, rows = learner.tree, np.arange(len(counterexamples))
    words = tree.words(counterexamples)
    states, places = table.states_along(words), np.arange(words.shape[1])

    def ask_replaced(cuts: Ints) -> Ints:
        rests = np.where(places >= cuts[:, None], words, NONE)
        ends = tree.ask(concatenated(tree.words(learner.basis[states[rows, cuts]]), rests))
        if tree.votes.flakes:
            tree.confirm(ends)
        return ends

    low = np.isin(tree.paths(words), learner.basis).sum(axis=1) - 1
    # An answer that belongs to the last transition needs its symbol asked again.
    keeps_last = (states[rows, lengths_of(words)] < 0) | tree.teacher.on_edges
    high = np.maximum(low, lengths_of(words) - keeps_last)
    at_low, at_high = counterexamples, ask_replaced(high)
    while (searching := high - low > 1).any():
        middle = np.where(searching, (low + high) // 2, low)
        at_middle = ask_replaced(middle)
        early = tree.differences(at_low, at_middle) > tree.differences(at_middle, at_high)
        low, at_low = np.where(early, low, middle), np.where(early, at_low, at_middle)
        high, at_high = np.where(early, middle, high), np.where(early, at_middle, at_high)
    learner.update()
