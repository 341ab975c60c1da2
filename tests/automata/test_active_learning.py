"""The tree of answers and the learner, on a teacher that is only a table."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import neuromata as nm
from neuromata.automata.answer_table import UNSEEN
from neuromata.automata.arrays import as_rows
from neuromata.automata.learning.active.learner import Learner
from neuromata.automata.learning.active.oracle import EquivalenceOracle
from neuromata.automata.learning.active.refinement import finer_machines
from neuromata.automata.learning.active.tree import DISCOUNT, AnswerTree
from neuromata.automata.learning.teacher import Budget, BudgetSpentError, Observations, Teacher
from neuromata.automata.learning.word_rows import all_words, lengths_of


class Scripted(Teacher):
    """Gives each prefix the label and the margin that a function does, and notes each word."""

    quick_steps, max_length = 10_000, None
    epsilon_moves = on_edges = predicts = recurrent = extends = has_hidden = live = False
    answers_empty = stepwise = True
    root = extend = observe = hidden = None

    def __init__(self, answer, inputs=2, steps=10**6):
        self.answer, self.inputs, self.budget, self.words = answer, inputs, Budget(steps), []

    def prices(self, lengths):
        return lengths

    def along(self, words, again=False):
        self.budget.spend(int(lengths_of(words).sum()))
        shape = len(words), words.shape[1] + 1
        labels, margins = np.full(shape, UNSEEN), np.zeros(shape)
        for row, word in enumerate(tuple(w[w >= 0].tolist()) for w in words):
            self.words.append(word)
            for end in range(len(word) + 1):
                labels[row, end], margins[row, end] = self.answer(word[:end])
        return Observations(labels, margins, np.zeros((*shape, 0)))


def parity(word):
    return sum(word) % 2, 1.0


def proposals(teacher, most=100):
    tree = AnswerTree(teacher)
    oracle = EquivalenceOracle(tree, np.random.default_rng(0))
    return finer_machines(tree, oracle, most, lambda proposal: True)


def test_the_tree_asks_no_word_that_it_knows_or_that_begins_another():
    tree = AnswerTree(teacher := Scripted(parity))
    ends = tree.ask(as_rows([[1, 0, 1], [1, 0], [1, 0, 1], [0]]))
    tree.ask(as_rows([[1], [0, 1]]))
    assert teacher.words == [(), (1, 0, 1), (0,), (0, 1)]
    assert tree.nodes.labels[ends].tolist() == [0, 1, 0, 0]


def test_the_tree_keeps_what_the_budget_paid_for():
    tree = AnswerTree(teacher := Scripted(parity, steps=5))
    with pytest.raises(BudgetSpentError):
        tree.ask(words := as_rows([[1, 1, 1], [0, 1], [0, 0]]))
    assert tree.is_answered(tree.nodes_of(words)).tolist() == [True, True, False]
    assert teacher.budget.spent == 5


def test_a_share_of_the_budget_ends_only_its_own_block():
    budget = Budget(10)
    with budget.at_most(4):
        budget.spend(3)
        budget.spend(3)
    budget.spend(7)
    assert (budget.spent, budget.left) == (10, 0)


@settings(max_examples=20)
@given(st.integers(0, 10**6))
def test_strengths_match_their_definition(seed):
    generator = np.random.default_rng(seed)
    words = [(), *(tuple(w[w >= 0].tolist()) for w in all_words(2, 5))]
    said = {w: (int(generator.random() < 0.1), generator.uniform(0.2, 1)) for w in words}
    tree = AnswerTree(Scripted(said.get))
    nodes = dict(zip(words, tree.ask(as_rows(words)), strict=True))

    def naive(first, second):
        found = [0.0]
        for rest in (w for w in words if first + w in said and second + w in said):
            if said[first + rest][0] != said[second + rest][0]:
                sure = min(tree.nodes.confidences[nodes[w + rest]] for w in (first, second))
                found.append(sure * DISCOUNT ** max(len(rest) - 1, 0))
        return max(found)

    pairs = [(a, b) for a in words[:7] for b in words[:7]]
    strengths, _ = tree.separate(np.array([(nodes[a], nodes[b]) for a, b in pairs]))
    assert strengths == pytest.approx([naive(*pair) for pair in pairs], abs=1e-6)


def test_a_learner_without_room_says_so():
    learner = Learner(AnswerTree(Scripted(lambda word: (len(word) % 3, 1.0))), 0.5, most_states=2)
    learner.identify()
    assert learner.is_full and len(learner.hypothesis().targets) == 2


def test_weak_differences_come_last():
    """Parity, but for one word on which the model is wrong and a fifth as sure."""

    def drifting(word):
        return (0, 0.2) if word == (0, 0, 0, 1) else parity(word)

    weighed = [each for each in proposals(Scripted(drifting)) if each.overlooked is not None]
    first, last = weighed[0], weighed[-1]
    assert (len(first.table.targets), first.weakest) == (2, 1)
    assert first.overlooked == pytest.approx(0.2 * DISCOUNT**2, rel=1e-5)
    assert len(last.table.targets) > 2 and (last.overlooked, last.tested) == (0, True)


@settings(max_examples=25)
@given(st.sampled_from(["dfa", "mealy", "moore"]), st.integers(1, 15), st.integers(1, 4), st.data())
def test_any_machine_behind_a_function_comes_back(kind, states, inputs, data):
    seed = data.draw(st.integers(0, 10**6))
    machine = nm.random_machine(kind, states, inputs=inputs, seed=seed)
    answer = machine.accepts if machine.is_acceptor else machine.run
    network = nm.from_function(
        lambda words: list(map(answer, words)), machine.inputs, machine.outputs or None
    )
    assert nm.compare(nm.extract(network, seed, max_steps=3000).machine, machine)
