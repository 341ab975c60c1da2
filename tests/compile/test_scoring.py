import math

import numpy as np
import pytest
from helpers import TRANSDUCERS, machines, words_up_to
from hypothesis import given, settings
from probabilistic_machines import random_source

import neuromata as nm
from neuromata.compile.scoring.likelihood import NEW_EVENT
from neuromata.compile.scoring.scorer import score

WORDS = words_up_to(4)
ACCEPTORS = ["dfa", "nfa"]
quick = settings(max_examples=12)


def places(result):
    return [(failure.example, failure.position) for failure in result.failures]


@quick
@given(machines(ACCEPTORS), machines(ACCEPTORS))
def test_labels_are_counted_as_by_hand(machine, truth):
    pairs = [(truth.accepts(word), machine.accepts(word)) for word in WORDS]
    sample = nm.Sample(WORDS, labels=[label for label, _ in pairs])
    names = {True: "accept", False: "reject"}
    for subject in (machine, nm.compile_machine(machine)):
        result = score(subject, sample)
        wrong = [n for n, (label, answer) in enumerate(pairs) if label != answer]
        assert [failure.example for failure in result.failures] == wrong
        assert result.accuracy == pytest.approx(1 - len(wrong) / len(WORDS))
        assert result.confusion == {
            (names[a], names[b]): pairs.count((a, b)) for a in names for b in names
        }
        assert len(str(result).splitlines()) < 20


def test_each_failure_has_its_place_and_an_unknown_symbol_fails_only_its_word():
    edges = {"p": {"a": "q", "b": "trap"}, "q": {"b": "p"}, "trap": {"a": "trap"}}
    words = ["abaab", "abbaa", "aba", "ab", "azb", "z", "", "a"]
    sample = nm.Sample(words, labels=[1, 1, 1, 0, 1, 0, 1, 0])
    result = score(nm.DFA(edges, accepting="p"), sample)
    assert places(result) == [(0, 4), (1, 3), (2, 4), (3, 3), (4, 2), (5, 1)]
    assert str(result.failures[0]) == (
        "example 1: a b a [a] b: expected accept, but state 'q' has no transition on 'a'"
    )
    assert result.confusion["accept", None] == result.confusion["reject", None] == 1
    assert result.balanced_rate == pytest.approx(2 / (5 + 3))


def test_unlabelled_words_should_all_be_accepted():
    result = score(nm.from_regex("a*b"), nm.Sample(["ab", "ba"], names=["good", "bad"]))
    assert (result.accuracy, result.balanced_rate, result.failures[0].name) == (0.5, None, "bad")


def test_a_word_model_is_asked_only_whole_words_that_it_takes():
    asked = []

    def even(words):
        asked.extend(map(tuple, words))
        return [len(word) % 2 == 0 for word in words]

    network = nm.from_function(even, "a", max_length=4)
    asked.clear()
    result = score(network, nm.Sample(["aaa", "aaaa", "aaaaaa", "ab"], labels=[1, 1, 1, 1]))
    assert places(result) == [(0, 4), (2, 5), (3, 2)]
    assert sorted(len(word) for word in asked if word) == [3, 4]


@quick
@given(machines(TRANSDUCERS), machines(TRANSDUCERS))
def test_traces_are_counted_as_by_hand(machine, truth):
    traces = {w: truth.run(w) for w in WORDS if truth.accepts(w)} or {("a",): ("x",)}
    sample = nm.Sample(traces, outputs=traces.values())
    wrong = [w for w in traces if not machine.accepts(w) or machine.run(w) != traces[w]]
    by_machine, by_network = (score(s, sample) for s in (machine, nm.compile_machine(machine)))
    assert [failure.word for failure in by_machine.failures] == wrong
    assert places(by_network) == places(by_machine) and by_network.confusion == by_machine.confusion
    assert all(f"example {f.example + 1}: " in str(f) for f in by_machine.failures)


def test_a_trace_fails_at_its_first_wrong_output():
    machine = nm.Mealy({"p": {"a": ("q", "x")}, "q": {"a": ("p", "y"), "b": ("p", "x")}})
    sample = nm.Sample(["aaa", "aaa", "aab", "aza"], outputs=["xyx", "xxx", "xyy", "xyx"])
    result = score(machine, sample)
    assert places(result) == [(1, 2), (2, 3), (3, 2)]
    assert (result.accuracy, result.output_accuracy) == (0.25, 8 / 12)
    assert result.confusion["x", "y"] == 1 and result.confusion["y", None] == 2


@pytest.mark.parametrize("end", [0.3, 0])
def test_likelihoods_are_the_machines_own(end):
    machine = random_source(5, "abc", end=end)
    words = machine.sample(60, max_length=None if end else 9)
    logs = [machine.log_probability(word, end=end > 0) for word in words]
    result = score(machine, nm.Sample(words))
    assert result.perplexity == pytest.approx(
        math.exp(-sum(logs) / sum(len(word) + (end > 0) for word in words))
    )
    for session in result.sessions:
        word = session.word
        steps = [
            machine.next_probabilities(word[:place])[event]
            for place, event in enumerate(word + ("<end>",) * (end > 0))
        ]
        assert session.log_probability == pytest.approx(logs[session.example])
        assert (session.position - 1, session.event_probability) == (np.argmin(steps), min(steps))
    least = [session.event_probability for session in result.sessions]
    assert len(least) == 60 and least == sorted(least)


def test_a_new_event_is_the_first_anomaly():
    machine = nm.ProbabilisticDFA({"p": {"a": ("p", 0.5), "b": ("p", 0.001)}})
    sample = nm.Sample(["a" * 40, "ab", "aza"], names=["long", "rare", "new"])
    result = score(machine, sample)
    assert [(s.name, s.event) for s in result.sessions[:2]] == [("new", "z"), ("rare", "b")]
    expected = machine.log_probability("aa") + math.log(NEW_EVENT)
    assert result.sessions[0].log_probability == pytest.approx(expected)
    assert math.isfinite(result.perplexity) and "a [z] a: event 2 is new" in str(result)


def test_an_impossible_word_has_no_probability():
    machine = nm.ProbabilisticDFA({"p": {"a": ("q", 1)}, "q": {}})
    assert score(machine, nm.Sample(["a", "aa"])).perplexity == math.inf
    result = score(machine, nm.Sample(["a", "aa"], labels=[True, False]))
    assert (result.accuracy, result.perplexity, result.sessions[0].position) == (1, 1, 2)


@pytest.mark.parametrize(
    ("kind", "sample", "message"),
    [
        ("dfa", nm.Sample(["a"], outputs=["x"]), "scored on words"),
        ("mealy", nm.Sample(["a"], labels=[True]), "scored on traces"),
        ("dfa", nm.Sample([]), "no examples"),
    ],
)
def test_a_sample_of_the_wrong_kind_is_refused(kind, sample, message):
    with pytest.raises(nm.NeuromataError, match=message):
        score(nm.random_machine(kind, 2), sample)


def test_an_accuracy_is_not_rounded_below_its_share():
    machine = nm.Mealy({"p": {"a": ("p", "x")}})
    sample = nm.Sample(["a"] * 100, outputs=["x"] * 93 + ["y"] * 7)
    assert nm.score(machine, sample).accuracy == 93 / 100
