"""A `Teacher` gives the answers that running the model gives, and counts what it takes."""

import numpy as np
import pytest
from probabilistic_machines import reber_source

import neuromata as nm
from neuromata.automata.answer_table import UNSEEN
from neuromata.automata.arrays import as_rows
from neuromata.automata.learning.teacher import Budget, BudgetSpentError
from neuromata.automata.learning.word_rows import all_words, lengths_of
from neuromata.compile.asking.teachers import teacher_for
from neuromata.neural.decoding import Reading

MACHINE = nm.named_machine("tomita3")
WORDS = all_words(2, 4)
MODELS = {
    "compiled": lambda: nm.compile_machine(MACHINE),
    "transformer": lambda: nm.compile_machine(MACHINE, architecture="transformer", max_length=8),
    "function": lambda: nm.from_function(lambda ws: list(map(MACHINE.accepts, ws)), MACHINE.inputs),
}


def spelled(word, inputs=MACHINE.inputs):
    return [inputs[symbol] for symbol in word if symbol >= 0]


@pytest.fixture(params=MODELS)
def teacher(request):
    return teacher_for(MODELS[request.param](), Budget(10_000))


def test_answers_along_words_are_the_models_and_cost_their_prices(teacher):
    labels = teacher.along(WORDS).labels
    for word, row, length in zip(WORDS, labels, lengths_of(WORDS), strict=True):
        seen = np.flatnonzero(row != UNSEEN).tolist()
        assert seen == (list(range(length + 1)) if teacher.stepwise else [length])
        due = [MACHINE.accepts(spelled(word[:end])) for end in seen]
        assert Reading.of(row[seen]).accepting.tolist() == due
    assert teacher.budget.spent == teacher.prices(lengths_of(WORDS)).sum()


def test_extending_prefixes_gives_the_same_answers(teacher):
    reached = teacher.root(len(WORDS))
    for symbols in WORDS.T:
        reached = teacher.extend(reached, symbols)
    said = Reading.of(teacher.observe(reached).labels).accepting.tolist()
    assert said == [MACHINE.accepts(spelled(word)) for word in WORDS]


def test_the_budget_is_never_exceeded(teacher):
    teacher.budget = Budget(12)
    some = teacher.affordable(WORDS, np.inf)
    assert 0 < len(some) < len(WORDS)
    teacher.along(some)
    with pytest.raises(BudgetSpentError):
        teacher.along(WORDS)
    assert teacher.budget.spent <= 12


def test_an_ignored_empty_word_is_never_asked():
    network = nm.from_function(lambda words: [word[0] == "a" for word in words], "ab")
    teacher = teacher_for(network, Budget(10), ignore_empty=True)
    labels = teacher.along(as_rows([[], [0]])).labels
    assert labels[0, 0] == UNSEEN != labels[1, 1]


def test_a_language_model_answers_with_its_distributions():
    source = reber_source()
    (word,) = source.sample(1, seed=3)
    teacher = teacher_for(nm.compile_machine(source), Budget(100))
    (given,) = teacher.along(as_rows([list(map(source.inputs.index, word))])).distributions
    due = [list(source.next_probabilities(word[:n]).values()) for n in range(len(word) + 1)]
    assert np.allclose(given, due, atol=1e-4)
