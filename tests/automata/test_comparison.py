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
