"""Long samples, their near misses, and the arrays that are made of them."""

import math
from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neuromata as nm
from neuromata.automata.sampling.path_counts import Edges, PathCounts

REBER, FLIP_FLOP, DYCK = map(nm.named_machine, ("reber", "flip-flop", "dyck:2,3"))


def by_label(sample):
    pairs = list(zip(sample.words, sample.labels, strict=True))
    return [word for word, label in pairs if label], [word for word, label in pairs if not label]


def edit_distance(machine, word):
    """The fewest symbols to replace or delete, so that the word is accepted."""
    costs, steps = {machine.start: 0}, list(machine.transitions())
    for symbol in word:
        following = {state: cost + 1 for state, cost in costs.items()}
        for source, read, _, target in steps:
            cost = costs.get(source, math.inf) + (read != symbol)
            following[target] = min(cost, following.get(target, math.inf))
        costs = following
    return min(costs.get(state, math.inf) for state in machine.accepting)


@pytest.mark.parametrize("machine", [REBER, FLIP_FLOP, DYCK, nm.named_machine("tomita2")])
@pytest.mark.parametrize("share", [0, 0.5])
def test_half_of_the_rejected_words_are_near_misses(machine, share):
    sample = nm.make_sample(machine, 80, min_length=200, max_length=330, near_misses=share)
    _, rejected = by_label(sample)
    assert sample.labels == tuple(map(machine.accepts, sample.words))
    assert len(set(sample.words)) == 80 and len(rejected) == 40
    assert all(200 <= len(word) <= 330 for word in sample.words)
    assert sum(edit_distance(machine, word) <= 2 for word in rejected) == 40 * share


def test_some_near_misses_get_past_each_usual_shortcut():
    def triples(word):
        return set(zip(("", "", *word), ("", *word, ""), (*word, "", ""), strict=True))

    accepted, rejected = by_label(nm.make_sample(DYCK, 800, min_length=60, max_length=60))
    usual, counts = set().union(*map(triples, accepted)), list(map(Counter, rejected))
    assert sum(triples(word) <= usual for word in rejected) > 60
    assert sum(n["("] == n[")"] and n["["] == n["]"] for n in counts) > 60
    assert sum(map(nm.named_machine("dyck:2,5").accepts, rejected)) > 5


@pytest.mark.parametrize("pattern", ["(aa)*", "([ab]{2})*", "[ab]*aaa[ab]*", "a{3}", "[ab]*"])
def test_a_language_with_few_near_misses_or_none_fills_up(pattern):
    machine = nm.from_regex(pattern)
    sample = nm.make_sample(machine, 60, max_length=150)
    assert len(set(sample.words)) == 60
    assert sample.labels == tuple(map(machine.accepts, sample.words))


def test_without_near_misses_a_seed_gives_the_sample_of_the_last_release():
    sample = nm.make_sample(nm.named_machine("tomita4"), 4, near_misses=0, seed=3)
    assert list(map("".join, sample.words)) == ["0111", "1110101000111", "110001000110", "1111010"]


@given(st.integers(1, 6), st.integers(0, 1000), st.integers(0, 150))
def test_path_counts_are_those_of_exact_counting(states, seed, length):
    machine = nm.trim(nm.random_machine("dfa", states, seed=seed))
    tables = machine.tables
    paths = PathCounts(Edges.of(tables.targets), tables.accepting, length, nm.Limits())
    count = nm.count_words(machine, length)
    assert paths.logs(length, tables.start) == pytest.approx(
        math.log(count) if count else -math.inf
    )
    if count:
        starts, generator = np.full(3, tables.start), np.random.default_rng(0)
        for word in paths.draw(starts, np.full(3, length), generator):
            assert machine.accepts([machine.inputs[n] for n in word])


def test_long_words_are_uniform_even_where_few_are_accepted():
    words = nm.sample_words(nm.from_regex("a*b*"), 2000, 600)
    assert np.histogram([w.count("a") for w in words], 3, (0, 2001))[0] == pytest.approx(
        200, abs=45
    )


def test_a_probabilistic_machine_gives_words_too_long_to_wait_for():
    machine = nm.ProbabilisticDFA({"p": {"a": ("p", 0.375), "b": ("p", 0.125)}})
    words = nm.make_sample(machine, 900, min_length=1000, max_length=1001).words
    assert Counter(map(len, words)) == pytest.approx({1000: 600, 1001: 300}, abs=50)
    assert np.mean([word.count("a") / len(word) for word in words]) == pytest.approx(0.75, abs=0.01)


def naive_arrays(machine, word):
    """(state, answer, legal) after each symbol, by asking the machine word by word."""
    endings = [w for n in range(machine.state_count + 1) for w in product(machine.inputs, repeat=n)]
    for length in range(1, len(word) + 1):
        prefix, path = word[:length], machine.path(word[:length])
        state = machine.states.index(path[-1].target) if len(path) == length else -1
        answer = int(machine.accepts(prefix))
        if not machine.is_acceptor:
            answer = machine.outputs.index(path[-1].output) if answer else -1
        legal = [any(machine.accepts((*prefix, x, *e)) for e in endings) for x in machine.inputs]
        yield state, answer, [*legal, machine.accepts(prefix)]


@given(
    st.sampled_from(["dfa", "mealy", "moore"]),
    st.integers(0, 1000),
    st.booleans(),
    st.lists(st.text("ab", max_size=5), max_size=4),
)
def test_arrays_are_what_the_machine_does_word_by_word(kind, seed, partial, texts):
    machine = nm.random_machine(kind, 4, seed=seed)
    if partial:
        tables = machine.tables.rows(np.arange(3))
        machine = machine.from_tables(tables, machine.inputs, machine.outputs)
    data = nm.to_arrays(machine, nm.Sample(texts))
    places = max(map(len, texts), default=0)
    assert data.legal.shape == (len(texts), places, 3)
    assert data.lengths.tolist() == list(map(len, texts))
    assert data.accepted.tolist() == list(map(machine.accepts, texts))
    for row, text in enumerate(texts):
        padding = places - len(text)
        assert data.tokens[row].tolist() == [*map("ab".index, text), *[-1] * padding]
        found = (part[row].tolist() for part in (data.states, data.answers, data.legal))
        expected = [*naive_arrays(machine, tuple(text)), *[(-1, -1, [False] * 3)] * padding]
        assert list(zip(*found, strict=True)) == expected


def test_arrays_are_saved_without_a_pickle_and_suit_torch(tmp_path):
    import torch

    data = nm.to_arrays(FLIP_FLOP, nm.make_sample(FLIP_FLOP, 20))
    data.save(path := tmp_path / "data.npz")
    with np.load(path) as saved:
        assert {name: saved[name].tolist() for name in saved} == {
            name: np.asarray(value).tolist() for name, value in vars(data).items()
        }
    assert data.first_legal.tolist() == [True, False, False, False, False, False]
    assert {torch.from_numpy(a).dtype for a in (data.tokens, data.states, data.answers)} == {
        torch.long
    }


def test_whatever_has_a_probability_is_legal_even_if_no_word_ends():
    chain = nm.ProbabilisticDFA({"p": {"a": ("q", 1)}, "q": {"a": ("p", 0.5), "b": ("q", 0.5)}})
    legal = nm.to_arrays(chain, nm.Sample(["aa"])).legal
    assert legal.tolist() == [[[True, True, False], [True, False, False]]]


def test_what_fits_no_array_is_refused(tmp_path):
    sample = nm.Sample(["01" * 50])
    with pytest.raises(nm.NeuromataError, match="fit no array"):
        nm.to_arrays(nm.named_machine("bit-stuffing"), sample)
    with pytest.raises(nm.WordError, match="'0' at position 1"):
        nm.to_arrays(REBER, sample)
    with pytest.raises(nm.LimitError, match="array_bytes"):
        nm.to_arrays(FLIP_FLOP, sample, limits=nm.Limits(array_bytes=1000))
    with pytest.raises(nm.NeuromataError, match="to_arrays"):
        nm.save_sample(sample, tmp_path / "data.npz")
    nm.to_arrays(FLIP_FLOP, sample).save(tmp_path / "data.npz")
    with pytest.raises(nm.NeuromataError, match="only written"):
        nm.load_sample(tmp_path / "data.npz")
