"""The rule by which extraction chooses among machines."""

import pytest

import neuromata as nm
from neuromata.automata.learning.active.refinement import Proposal
from neuromata.automata.learning.active.tree import AnswerTree
from neuromata.automata.learning.teacher import Budget
from neuromata.automata.learning.word_rows import all_words
from neuromata.compile.asking.teachers import teacher_for
from neuromata.compile.extraction.choice import Choice
from neuromata.compile.translation import table_of

EVEN = nm.from_function(lambda words: [word.count("a") % 2 == 0 for word in words], "ab")


def ring(size, accepting=None):
    """Counts a modulo `size`. Of an even size it is right, unless `accepting` says otherwise."""
    table = {f"q{n}": {"a": f"q{(n + 1) % size}", "b": f"q{n}"} for n in range(size)}
    numbers = range(0, size, 2) if accepting is None else accepting
    return table_of(nm.DFA(table, accepting=[f"q{n}" for n in numbers]), EVEN)


def chosen(*proposals):
    tree = AnswerTree(teacher_for(EVEN, Budget(1000)))
    tree.ask(all_words(2, 7))
    choice = Choice(tree, None)
    for proposal in proposals:
        choice.add(proposal)
    return len(choice.chosen().table.targets), choice.leader is not None


def ladder(*strengths):
    """Right machines of 2, 4, 6… states, each resting on what the last overlooks."""
    pairs = zip((1, *strengths), strengths, strict=False)
    return [Proposal(ring(2 * n), True, *pair) for n, pair in enumerate(pairs, 1)]


@pytest.mark.parametrize(
    ("strengths", "states"),
    [((0.8, 0.62, 0.08, 0.07, 0.05), 6), ((0.1, 0.08, 0.07), 2), ((0.85, 0.31), 4)],
)
def test_the_widest_gap_wins(strengths, states):
    assert chosen(*ladder(*strengths)) == (states, True)


def test_a_counter_has_no_gap_and_gets_the_smallest_best_fit():
    assert chosen(Proposal(ring(1)), *ladder(0.85, 0.72, 0.61, 0.52)) == (2, False)


def test_a_gap_does_not_count_if_the_machine_loses_an_answer():
    assert chosen(Proposal(ring(1, []), True, 1, 0.05), Proposal(ring(2))) == (2, False)


def test_a_gap_does_not_count_before_the_tests_have_ended():
    assert chosen(Proposal(ring(2), False, 1, 0.05)) == (2, False)


def test_a_machine_that_overlooks_nothing_beats_any_gap():
    assert chosen(*ladder(0.01), Proposal(ring(4), True, 0.01, 0)) == (4, True)
