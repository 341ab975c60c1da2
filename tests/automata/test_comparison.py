import pytest
from helpers import TRANSDUCERS, machines, naive_behaviour, words_up_to
from hypothesis import given
from hypothesis import strategies as st

import neuromata as nm


@pytest.mark.parametrize("kinds", [["dfa", "nfa"], TRANSDUCERS])
@given(data=st.data())
def test_ignoring_the_empty_word_gives_the_shortest_other_counterexample(kinds, data):
    a, b = (data.draw(machines(kinds, most=3)) for _ in "ab")
    word = nm.compare(a, b, ignore_empty=True).counterexample
    differing = [w for w in words_up_to(5)[1:] if naive_behaviour(a, w) != naive_behaviour(b, w)]
    if differing:
        assert len(word) == len(differing[0])
    assert word is None or (word and naive_behaviour(a, word) != naive_behaviour(b, word))


def test_the_start_state_still_counts_when_a_word_returns_to_it():
    table = {"p": {"a": "q"}, "q": {"a": "p"}}
    a, b = (nm.Moore(table, state_outputs={"p": shown, "q": "z"}) for shown in "xy")
    assert nm.compare(a, b, ignore_empty=True).counterexample == ("a", "a")


def test_probabilistic_machines_must_agree_on_probabilities():
    fair, biased = (nm.ProbabilisticDFA({"p": {"a": ("p", p)}}) for p in (0.5, 0.75))
    assert nm.compare(fair, fair)
    assert nm.compare(fair, nm.from_regex("a*"))
    assert list(map(str, nm.compare(fair, biased).answers)) == [
        "probability 0.5",
        "probability 0.25",
    ]
    assert nm.compare(fair, biased, ignore_empty=True).counterexample == ("a",)


@pytest.mark.parametrize("kinds", [["dfa", "nfa"], TRANSDUCERS])
@given(data=st.data(), inputs=st.sampled_from(["ab", "bc"]))
def test_diff_finds_something_exactly_where_compare_does(kinds, data, inputs):
    a, b = data.draw(machines(kinds, most=3)), data.draw(machines(kinds, most=3, inputs=inputs))
    found = nm.diff(a, b)
    assert found.equivalent == nm.compare(a, b).equivalent
    assert nm.draw(found).source


@given(machines(["mealy"]), machines(["mealy"]))
def test_diff_lists_every_differing_step_with_a_shortest_word(a, b):
    def end(machine, word):
        return machine.path(word)[-1].target if word else machine.start

    shortest = {}
    for word in words_up_to(5):
        if None in (naive_behaviour(a, word), naive_behaviour(b, word)):
            continue
        for symbol in "ab":
            x, y = ((naive_behaviour(m, (*word, symbol)) or [None])[-1] for m in (a, b))
            if x != y:
                shortest.setdefault((end(a, word), end(b, word), symbol), len(word))
    differences = nm.diff(a, b).differences
    assert all(d.states == (end(a, d.word), end(b, d.word)) for d in differences)
    listed = {(*d.states, s.input): len(d.word) for d in differences for s in d.steps}
    assert {key: length for key, length in listed.items() if length <= 5} == shortest


def test_diff_can_overlook_punctuation_but_never_merges_two_outputs():
    def writing(*outputs):
        return nm.Mealy({"p": {s: ("p", output) for s, output in zip("ab", outputs, strict=True)}})

    a, b = writing("Alert & Close", "+"), writing("alert/close", "+")
    with pytest.warns(nm.NeuromataWarning, match="--ignore-punctuation"):
        assert not nm.diff(a, b).equivalent
    assert nm.diff(a, b, ignore_punctuation=True).equivalent
    assert not nm.diff(writing("x+", "x-"), writing("x-", "x+"), ignore_punctuation=True).equivalent


def test_diff_on_shared_inputs_and_its_limit():
    a, b = nm.from_regex("(a|b)*"), nm.from_regex("(a|c)*")
    assert not nm.diff(a, b).equivalent
    assert nm.diff(a, b, shared_inputs=True).equivalent
    with pytest.raises(nm.LimitError, match="diff_pairs"):
        nm.diff(nm.from_regex("(a{7})*"), nm.from_regex("(a{9})*"), limits=nm.Limits(diff_pairs=50))
