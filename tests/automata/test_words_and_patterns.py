"""Regexes against `re`, and counting, listing and drawing words against brute force."""

import math
import re
import tracemalloc
from collections import Counter
from itertools import islice, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neuromata as nm
from neuromata.automata.alphabet import decode_word, encode_word, numbered
from neuromata.automata.probabilistic import ProbabilisticDFA
from neuromata.automata.sampling import census

LETTERS = "aAéÉkK\u212a1\n"
atoms = st.sampled_from([*"aAék.", r"\w", r"\W", r"\d", r"\s", "[^a]", "[a-k]", r"[^\wé]", "(?!)"])
scopes = st.sampled_from(["", "i", "-i", "a", "u", "s", "-s", "ai", "i-s"])
patterns = st.recursive(
    atoms,
    lambda inner: (
        st.builds("{}{}".format, inner, inner)
        | st.builds("{}|{}".format, inner, inner)
        | st.builds("(?{}:{}){}".format, scopes, inner, st.sampled_from(["", "", "*", "?", "{2}"]))
    ),
    max_leaves=4,
)


@given(st.sampled_from(["", "(?i)", "(?a)", "(?s)", "(?ai)", "(?m)^"]), patterns)
def test_flags_act_as_in_re(flags, pattern):
    machine = nm.from_regex(flags + pattern, LETTERS)
    for word in (w for length in range(3) for w in product(LETTERS, repeat=length)):
        assert machine.accepts(word) == bool(re.fullmatch(flags + pattern, "".join(word)))


def test_ignoring_case_names_both_cases():
    assert nm.compare(nm.from_regex("(?i)ok"), nm.from_regex("[oO][kK]"))
    assert nm.from_regex("(?i:a)b").inputs == ("A", "a", "b")


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("(?a)(?u)a", "incompatible"),
        (r"\bab\b", "boundaries"),
        ("(a{999}){999}", "998,001 letters"),
    ],
)
def test_one_clear_error(pattern, message):
    with pytest.raises(nm.NeuromataError, match=message):
        nm.from_regex(pattern)


def test_large_subsets_count_against_the_limit():
    assert nm.from_regex("(a?){300}").state_count == 301
    with pytest.raises(nm.LimitError, match="determinized_states"):
        nm.from_regex("(a?){300}", limits=nm.Limits(determinized_states=350))


def test_long_counts():
    assert nm.count_words(nm.from_regex("ab"), 10**15) == 0
    assert nm.count_words(nm.from_regex("a*b*c*"), 10**6) == math.comb(10**6 + 2, 2)
    assert nm.count_words(nm.named_machine("parity"), 5001) == 2**5000
    assert nm.count_words(nm.from_regex("([ab]{50})*"), 1100) == 2**1100
    with pytest.raises(nm.LimitError, match="counting_steps"):
        nm.count_words(nm.named_machine("parity"), 10**9)


def test_long_words_are_listed():
    words = islice(nm.enumerate_words(nm.from_regex("(a{500})*")), 9)
    assert list(map(len, words)) == list(range(0, 4500, 500))


def test_rounded_counts_draw_uniformly_and_use_up_a_length(monkeypatch):
    monkeypatch.setattr(census, "_EXACT_LENGTH", 0)
    machine = nm.named_machine("tomita4")
    drawn = Counter(nm.sample_words(machine, 4, 6500))
    assert set(drawn) == set(filter(machine.accepts, product("01", repeat=4)))
    assert 400 < min(drawn.values()) <= max(drawn.values()) < 600
    assert len(set(nm.make_sample(machine, 100, max_length=4).words)) == 31


def test_a_long_sample_takes_memory_in_proportion():
    tracemalloc.start()
    sample = nm.make_sample(machine := nm.named_machine("tomita4"), 2, max_length=12_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sample.labels == tuple(map(machine.accepts, sample.words)) and peak < 10e6


def test_a_probabilistic_machine_gives_unlabelled_words():
    machine = ProbabilisticDFA({"p": {"a": ("p", 0.5)}})
    sample = nm.make_sample(machine, 3000, min_length=1, max_length=2)
    assert sample.labels is None
    assert Counter(map(len, sample.words)) == pytest.approx({1: 2000, 2: 1000}, rel=0.1)


def test_numpy_integers_are_integers():
    def results(n):
        machine = nm.random_machine("dfa", n(5), n(3), seed=n(1))
        sample = nm.make_sample(machine, n(9), min_length=n(1), max_length=n(70), seed=n(2))
        drawn = nm.sample_words(machine, n(70), n(2), seed=n(3))
        listed = list(nm.enumerate_words(machine, n(2), limits=nm.Limits(states=n(99))))
        return machine, sample, drawn, listed, nm.count_words(machine, n(70))

    assert results(np.int64) == results(np.uint8) == results(int)


@pytest.mark.parametrize("names", ["ab", ["a", "é"], ["get", "b"]])
@pytest.mark.parametrize("length", [4097, 4098, 8193])
def test_long_words_are_numbered_like_short_ones(names, length):
    indices = np.random.default_rng(0).integers(2, size=length)
    word = [names[index] for index in indices]
    assert (encode_word(word, numbered(names)) == indices).all()
    assert decode_word(indices, names) == tuple(word)
    with pytest.raises(nm.WordError):
        encode_word([*word, "", "ab"], numbered(names))
