"""`checked_length` and shortest refutations, against running every word by itself."""

import logging
import math
import time
from itertools import count

import numpy as np
import pytest
from helpers import behaviour, machines, perturbed, words_up_to
from hypothesis import given, settings
from hypothesis import strategies as st

import neuromata as nm
from neuromata.compile.proof.trusted.machines import answers_due
from neuromata.compile.refutation import exhaustive, trees
from neuromata.compile.refutation.exhaustive import Exhaustive

PARITY = nm.named_machine("parity")
few = settings(max_examples=settings().max_examples // 2)


class Binary(nm.Network):
    """Keeps the whole word as a number, so nothing merges. It is parity but on the odd words."""

    inputs = ("0", "1")

    def __init__(self, *odd_words):
        self.odd, self.steps = [int("1" + word, 2) for word in odd_words], 0

    def start(self):
        return np.array([1.0, 1.0])

    def step(self, states, symbols):
        self.steps += len(states)
        return np.column_stack([2 * states[:, 0] + symbols, states[:, 1] * (1 - 2 * symbols)])

    def readout(self, states):
        return np.where(np.isin(states[:, 0], self.odd), -states[:, 1], states[:, 1])


def parity_function(asked, *odd_words, **options):
    def answers(words):
        asked.extend(words)
        return [(word.count("1") % 2 == 0) != ("".join(word) in odd_words) for word in words]

    return nm.from_function(answers, "01", **options)


@few
@given(machines(["dfa", "mealy", "moore"]), st.floats(1, 4), st.sampled_from([0, 200, 10**6]))
def test_the_walk_finds_the_first_word_that_differs(machine, noise, kept):
    machine = nm.complete(machine, output="x")
    network = perturbed(nm.compile_machine(machine), noise)
    words = words_up_to(5)
    first = next((w for w in words if behaviour(network, w) != behaviour(machine, w)), None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trees, "_KEPT_FLOATS", kept)
        patch.setattr(trees, "_BLOCK_FLOATS", 70)
        walk = Exhaustive(network, answers_due(machine, network.outputs))
        found = walk.check(5)
    assert (found and tuple(network.inputs[n] for n in found)) == first
    assert walk.length == (5 if first is None else len(first) - 1)


@few
@given(machines(["extended_mealy"]), st.floats(0.3, 1))
def test_checked_length_with_epsilon_moves(machine, share):
    network = nm.compile_machine(machine, share * nm.compile_machine(machine).gain)
    verdict = nm.verify(network, machine, up_to=4, search_steps=0, proof_steps=0)
    for word in words_up_to(min(verdict.checked_length, 4)):
        assert behaviour(network, word) == behaviour(machine, word)


def test_the_default_covers_a_million_words():
    verdict = nm.verify(Binary(), PARITY)
    assert (verdict.status, verdict.checked_length) == ("unknown", 19)
    assert "every word up to length 19" in str(verdict) and "--proof-steps" not in str(verdict)


def test_one_odd_word_among_millions_is_found_and_is_shortest():
    needle = "011010011101000110101"
    verdict = nm.verify(Binary(needle + "0", needle), PARITY, up_to=22, search_steps=0)
    assert "".join(verdict.counterexample) == needle
    assert verdict.shortest and verdict.checked_length == 20 and "no shorter" in str(verdict)


def test_a_refutation_beyond_the_walk_is_not_called_shortest():
    verdict = nm.verify(Binary(*(head + "0" * 25 for head in ("", "1"))), PARITY, up_to=6)
    assert (verdict.status, verdict.checked_length, verdict.shortest) == ("refuted", 6, False)
    assert "up to length 6" in str(verdict)


def test_equal_vectors_are_merged():
    class Forgetful(Binary):
        def step(self, states, symbols):
            return super().step(states, symbols) * [0, 1]

    verdict = nm.verify(network := Forgetful(), PARITY, up_to=10_000, search_steps=0)
    assert (verdict.status, verdict.checked_length) == ("unknown", 10_000)
    assert network.steps < 20 and not verdict.advice


def test_an_audit_checks_every_length_once_no_word_leads_to_a_new_vector():
    class Forgetful(Binary):
        def step(self, states, symbols):
            return super().step(states, symbols) * [0, 1]

    assert nm.audit(Forgetful(), PARITY, [300], words=4).checked_length == 300


def test_a_proof_covers_every_length():
    assert nm.verify(nm.compile_machine(PARITY), PARITY, up_to=3).checked_length == math.inf


def test_a_model_with_a_max_length():
    verdict = nm.verify(parity_function(asked := [], max_length=6), PARITY, up_to=9)
    assert (verdict.status, verdict.checked_length) == ("unknown", 6)
    assert "every word that the model takes" in str(verdict) and not verdict.advice
    assert {tuple(word) for word in asked} == set(words_up_to(6, "01"))


def test_no_search_asks_a_word_over_max_length():
    verdict = nm.verify(parity_function(asked := [], max_length=40), PARITY, search_steps=20_000)
    assert verdict.checked_length == 13 and 13 < max(map(len, asked)) <= 40


@pytest.mark.parametrize("odd", ["", "1", "01101"])
def test_a_function_is_refuted_by_a_shortest_word(odd):
    verdict = nm.verify(parity_function([], odd, "111111"), PARITY)
    assert "".join(verdict.counterexample) == odd and verdict.shortest


@few
@given(machines(["mealy"], 3), machines(["mealy"], 3))
def test_a_stepwise_model_differs_where_its_machine_does(source, other):
    source = nm.complete(source, output="x")
    model = nm.from_function(lambda words: list(map(source.run, words)), "ab", "xy", max_length=7)
    verdict, word = nm.verify(model, other), nm.compare(source, other).counterexample
    assert verdict.checked_length == (7 if word is None else len(word) - 1)
    assert verdict.shortest == (word is not None)


@few
@given(machines(["dfa", "mealy", "moore"], 3), st.data())
def test_a_transformer_differs_where_its_machine_does(source, data):
    other = data.draw(machines([source.kind], 3))
    network = nm.compile_machine(source, architecture="transformer", max_length=6)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trees, "_WORDS_PER_RUN", 5)
        verdict = nm.verify(network, other, up_to=6, search_steps=0)
    word = nm.compare(source, other).counterexample
    assert verdict.checked_length == (6 if word is None else len(word) - 1)
    assert verdict.shortest == (word is not None)


@pytest.mark.parametrize("needle", ["0000000", "0110100", "11111111"])
def test_one_odd_word_of_a_transformer_is_found(needle):
    odd = nm.from_regex(needle, inputs="01")
    machine = nm.minimize(nm.difference(nm.union(PARITY, odd), nm.intersection(PARITY, odd)))
    network = nm.compile_machine(PARITY, architecture="transformer", max_length=16)
    walk = Exhaustive(network, answers_due(machine, network.outputs))
    assert walk.check(12) == list(map(int, needle)) and walk.length == len(needle) - 1


@pytest.mark.parametrize("seconds", [1e-9, 1000])
def test_the_default_length_is_counted_and_not_timed(seconds, monkeypatch):
    ticks = count(step=seconds)
    monkeypatch.setattr(exhaustive, "time", type("Clock", (), {"perf_counter": ticks.__next__}))
    monkeypatch.setattr(exhaustive, "_CHECKPOINT_SECONDS", 0.01)
    network = nm.compile_machine(PARITY, architecture="transformer")
    verdict = nm.verify(network, PARITY, search_steps=20_000)
    assert verdict.checked_length == 11 and "cut short" in str(verdict)


@pytest.fixture
def slow_clock(monkeypatch):
    """A word of the returned model takes a second."""
    asked, ticks = [], count()
    clock = type("Clock", (), {"perf_counter": lambda: len(asked) + next(ticks) / 1e6})
    monkeypatch.setattr(exhaustive, "time", clock)
    return parity_function(asked), asked


def test_a_slow_model_is_checked_as_far_and_the_cost_is_told(slow_clock, caplog, monkeypatch):
    monkeypatch.setattr(exhaustive, "_DEFAULT_SECONDS", 0.01)
    with caplog.at_level(logging.INFO, "neuromata"):
        slow = nm.verify(slow_clock[0], PARITY, search_steps=20_000)
    assert "all words up to length 9 take about 9 minutes; see --up-to" in caplog.text
    monkeypatch.setattr(exhaustive, "time", time)
    quick = nm.verify(parity_function([]), PARITY, search_steps=20_000)
    assert (slow.checked_length, slow.tried) == (9, quick.tried) and "cut short" in str(slow)


def test_up_to_goes_on_and_tells_the_cost(slow_clock, caplog):
    reports = []
    with caplog.at_level(logging.INFO, "neuromata"):
        verdict = nm.verify(
            slow_clock[0], PARITY, up_to=9, search_steps=0, progress=lambda *r: reports.append(r)
        )
    assert verdict.checked_length == 9 and reports[-1] == (512, 512, "length 9 of 9: 100%")
    assert "all words up to length 9 take about 9 minutes" in caplog.text


def test_an_audit_names_no_option_of_verify(slow_clock, caplog):
    with caplog.at_level(logging.INFO, "neuromata"):
        assert nm.audit(slow_clock[0], PARITY, [30], words=40).checked_length > 5
    assert not caplog.text


def test_a_hopeless_length_is_not_tried(slow_clock, monkeypatch):
    monkeypatch.setattr(exhaustive, "_DEFAULT_SECONDS", 0.01)
    with pytest.warns(nm.NeuromataWarning, match="length 10,000 take more than a year"):
        assert nm.verify(slow_clock[0], PARITY, up_to=10_000, search_steps=0).checked_length == 9


@pytest.mark.parametrize("length", [-1, 2.5, "3"])
def test_up_to_is_a_length(length):
    with pytest.raises(nm.NeuromataError, match="up_to"):
        nm.verify(Binary(), PARITY, up_to=length)


def test_weights_that_suggest_another_machine_do_not_stop_the_walk():
    """At this gain the output never rises, whatever the wiring says."""
    ring = nm.DFA({str(n): {"0": str((n + 1) % 9), "1": "0"} for n in range(9)}, accepting=["4"])
    network = nm.compile_machine(ring, 0.3, epsilon0=0.5)
    verdict = nm.verify(
        network, nm.intersection(PARITY, nm.complement(PARITY)), up_to=12, search_steps=0
    )
    assert verdict.checked_length >= 12
