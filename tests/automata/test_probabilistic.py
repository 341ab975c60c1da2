import math
import pickle
from collections import Counter

import numpy as np
import pytest
from helpers import words_up_to
from hypothesis import given, settings
from hypothesis import strategies as st
from probabilistic_machines import random_source, reber_source

import neuromata as nm
from neuromata.automata.algorithms.divergence import divergence, first_difference
from neuromata.automata.probabilistic import ProbabilisticDFA

sources = st.builds(random_source, st.integers(1, 4), seed=st.integers(0, 999))
quick = settings(max_examples=15)


def naive_probability(machine, word):
    state, product = machine.start, 1.0
    moves = {(t.source, t.input): t.target for t in machine.transitions()}
    for symbol in word:
        product *= machine.probabilities.get((state, symbol), 0)
        state = moves.get((state, symbol), state)
    return product * machine.end_probabilities[state]


def loop(probability):
    return ProbabilisticDFA({"p": {"a": ("p", probability)}})


@quick
@given(sources)
def test_a_word_is_as_likely_as_the_product_of_its_steps(machine):
    for word in words_up_to(4):
        expected = naive_probability(machine, word)
        assert math.exp(machine.log_probability(word)) == pytest.approx(expected)
        assert machine.accepts(word) == (expected > 0)
        if expected:
            begun = math.exp(machine.log_probability(word, end=False))
            assert begun * machine.next_probabilities(word)["<end>"] == pytest.approx(expected)
    assert machine.log_probability("az") == -math.inf


def test_sampled_words_are_as_frequent_as_they_are_likely():
    machine = random_source(3, seed=1)
    counts = Counter(machine.sample(20_000, seed=np.int64(3)))
    assert all(map(machine.accepts, counts))
    for word in words_up_to(3):
        assert counts[word] / 20_000 == pytest.approx(naive_probability(machine, word), abs=0.012)
    assert machine.sample(9, seed=1) == machine.sample(9, seed=1) != machine.sample(9, seed=2)


def test_words_that_never_end_need_a_length():
    endless = random_source(3, end=0)
    assert {len(word) for word in endless.sample(5, max_length=7)} == {7}
    half = ProbabilisticDFA({"p": {"a": ("q", 0.5)}, "q": {"a": ("q", 1)}})
    for machine in (endless, half):
        with pytest.raises(nm.NeuromataError, match="max_length"):
            machine.sample(10**4)
    assert nm.minimize(endless).state_count == nm.trim(endless).state_count == 3


@quick
@given(sources)
def test_copies_keep_the_probabilities(machine):
    assert pickle.loads(pickle.dumps(machine)) == machine == nm.from_graph(machine.graph)
    assert machine != machine.support() and machine.support() != machine
    assert nm.convert(machine, "dfa") == machine
    assert first_difference(nm.minimize(machine), machine) is None
    assert first_difference(nm.trim(machine), machine) is None


def test_minimising_merges_only_states_with_the_same_probabilities():
    def ring(*chances):
        count = len(chances)
        return ProbabilisticDFA(
            {f"s{i}": {"a": (f"s{(i + 1) % count}", p)} for i, p in enumerate(chances)}
        )

    assert nm.minimize(ring(0.3, 0.6, 0.1 + 0.2, 0.6)).state_count == 2
    assert nm.minimize(ring(0.3, 0.6, 0.3, 0.600001)).state_count == 4
    assert nm.minimize(ring(1e-30, 2e-30)).state_count == 2
    assert nm.minimize(ring(0.3, 0.6).support()).state_count == 1


def test_operations_on_languages_give_plain_machines():
    machine = reber_source()
    for operation in (nm.complement, nm.star, nm.reverse, lambda m: nm.union(m, m)):
        assert operation(machine) == operation(machine.support())
    for operation in (
        nm.complete,
        lambda m: nm.convert(m, "moore"),
        lambda m: nm.convert(m, "nfa"),
    ):
        with pytest.warns(nm.NeuromataWarning, match="probabilities are left out"):
            assert operation(machine) == operation(machine.support())


@pytest.mark.parametrize(
    ("transitions", "end", "message"),
    [
        ({"p": {"a": ("p", 0.7), "b": ("p", 0.7)}}, None, "'p' sum to 1.4"),
        ({"p": {"a": ("q", 0.5)}}, {"p": 0.5}, "'q' sum to 0"),
        ({"p": {"a": ("p", -0.1)}}, None, "from 'p' on 'a' needs a probability"),
        ({"p": {"a": ("p", math.nan)}}, None, "needs a probability"),
        ({"p": {"a": ("p", "0.5")}}, None, "needs a probability"),
        ({"p": {"a": "p"}}, None, r"\(target, probability\)"),
        ({"p": {}}, {"r": 1}, "'r' is not among"),
    ],
)
def test_bad_probabilities_are_refused(transitions, end, message):
    with pytest.raises(nm.NeuromataError, match=message):
        ProbabilisticDFA(transitions, end=end)


@pytest.mark.parametrize("seed", range(4))
def test_divergence_is_the_sum_over_all_words(seed):
    a = random_source(3, seed=seed, end=0.66)
    b = random_source(4, "ba", seed=seed + 9, missing=0)
    logs = {w: (a.log_probability(w), b.log_probability(w)) for w in words_up_to(10)}
    total = sum(math.exp(x) * (x - y) for x, y in logs.values() if x > -math.inf)
    length = sum(math.exp(x) * (len(word) + 1) for word, (x, _) in logs.items())
    result = divergence(a, b, words=3)
    assert (result.per_word, result.per_symbol) == pytest.approx((total, total / length), rel=0.01)
    ranked = sorted(logs, key=lambda word: -abs(math.exp(logs[word][0]) - math.exp(logs[word][1])))
    assert [word for word, _, _ in result.words] == ranked[:3]
    assert result.words[0][1:] == pytest.approx(logs[ranked[0]])


def test_divergence_at_the_extremes():
    reber = reber_source()
    assert vars(divergence(reber, reber)) == {"per_word": 0, "per_symbol": 0, "words": ()}
    other = ProbabilisticDFA({"p": {"b": ("p", 0.5)}})
    assert divergence(loop(0.5), other).per_word == math.inf
    fair, biased = (ProbabilisticDFA({"p": {"a": ("p", p), "b": ("p", 1 - p)}}) for p in (0.5, 0.9))
    result = divergence(fair, biased)
    assert result.per_word is None and result.words[0][0] == ("a", "a", "a")
    assert result.per_symbol == pytest.approx(0.5 * math.log(0.5 / 0.9) + 0.5 * math.log(5))
    assert len(first_difference(fair, biased)) == 1
    with pytest.raises(nm.NeuromataError, match="two probabilistic"):
        divergence(reber, reber.support())


def test_divergence_after_a_long_chain():
    def chain(last):
        steps = {f"s{i}": {"a": (f"s{i + 1}", 1.0)} for i in range(700)}
        return ProbabilisticDFA(steps | {"s700": {"a": ("s700", last)}})

    result = divergence(chain(0.5), chain(0.75), words=1)
    assert result.per_word == pytest.approx(divergence(loop(0.5), loop(0.75)).per_word)
    assert result.words[0][0] == first_difference(chain(0.5), chain(0.75)) == ("a",) * 700


@quick
@given(sources, sources)
def test_the_first_difference_is_a_shortest_one(a, b):
    differing = [
        word
        for word in words_up_to(4)
        if a.log_probability(word) != pytest.approx(b.log_probability(word), abs=1e-5)
    ]
    found = first_difference(a, b)
    assert found in differing and len(found) == len(differing[0]) if differing else a == b
