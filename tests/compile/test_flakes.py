"""A system's flakes are outvoted and counted, and its nondeterminism is reported."""

import random
from collections import Counter

import numpy as np
import pytest
from helpers import needs_shared
from hypothesis import given
from hypothesis import strategies as st
from protocols import PROTOCOLS
from systems import System

import neuromata as nm
from neuromata.automata.learning.active.votes import Votes

LOGIN = nm.named_machine("login")


@given(st.lists(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), max_size=6), max_size=6))
def test_votes_are_those_of_plain_counting(batches):
    votes, standing, plain = Votes(), np.zeros(3, int), [Counter() for _ in range(3)]
    for batch in [[(0, 0), (1, 0), (2, 0)], *batches]:
        votes.add(*np.array(batch, int).reshape(-1, 2).T, standing)
        for node, label in batch:
            plain[node][label] += 1
    for node, tally in enumerate(plain):
        first, second, *_ = [*sorted(tally.values(), reverse=True), 0]
        assert (tally[standing[node]], votes.leads(np.array([node]))[0]) == (first, first - second)
    assert votes.flakes == sum(tally.total() - max(tally.values()) for tally in plain)


@pytest.mark.parametrize("rate", [0.02, 0.08])
@pytest.mark.parametrize("name", ["parity", "tomita3", "login"])
def test_flakes_make_no_states_and_their_rate_is_given(name, rate):
    machine = nm.named_machine(name)
    result = nm.extract(System(machine, rate).network)
    assert nm.compare(result.machine, machine) and result.counterexample is None
    assert (result.verdict, result.stopped, result.fidelity) == ("approximate", "tested", 1)
    assert result.flake_rate == pytest.approx(rate, rel=0.25)
    assert "timeout" not in result.machine.outputs
    what = "answers" if machine.is_acceptor else "single outputs"
    assert f"% of its {what} did not repeat" in str(result) and "same answer" not in str(result)


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize("path", PROTOCOLS, ids=lambda path: path.stem)
def test_flaky_protocols_come_back_exact_at_under_three_times_the_cost(path):
    machine = nm.load_machine(path)
    clean, flaky = System(machine), System(machine, 0.02)
    assert all(nm.compare(nm.extract(each.network).machine, machine) for each in (clean, flaky))
    assert flaky.cost < 3 * clean.cost


@pytest.mark.parametrize("name", ["tomita3", "login"])
def test_a_clean_system_pays_little_for_repeats(name):
    system = System(nm.named_machine(name))
    result = nm.extract(system.network)
    assert (result.verdict, result.flake_rate, result.steps) == ("faithful", 0, len(system.asked))
    assert len(set(system.asked)) > 0.99 * len(system.asked)


def test_repeats_stay_within_a_stated_budget():
    system = System(LOGIN, 0.05)
    assert nm.extract(system.network, max_steps=700).steps == len(system.asked) <= 700


@pytest.mark.parametrize("share", [0.5, 0.35])
def test_a_nondeterministic_transition_is_reported_with_its_answers(share):
    coin = random.Random(0)

    def answer(word):
        return ["busy" if o == "data" and coin.random() < share else o for o in LOGIN.run(word)]

    result = nm.extract(nm.from_function(lambda words: list(map(answer, words)), LOGIN.inputs))
    assert (result.verdict, result.stopped) == ("approximate", "flaky")
    assert LOGIN.run(result.flaky_word)[-1] == "data"
    assert set(result.flaky_answers) == {"busy", "data"}
    assert f"nondeterministic: its last outputs for {' '.join(result.flaky_word)} were" in str(
        result
    )


def test_a_coin_is_nondeterministic():
    result = nm.extract(System(nm.named_machine("parity"), 0.5).network)
    assert result.stopped == "flaky" and set(result.flaky_answers) == {"accept", "reject"}


@pytest.mark.parametrize("steps", [1000, 3000])
@pytest.mark.parametrize("seed", range(4))
def test_no_flake_is_believed_where_the_budget_ends(steps, seed):
    result = nm.extract(System(LOGIN, 0.02, seed).network, max_steps=steps)
    assert nm.compare(result.machine, LOGIN) and result.counterexample is None
    assert result.fidelity == 1 and result.fresh_words


def test_the_figures_of_a_machine_that_is_too_small_stay_true():
    clean, flaky = (nm.extract(System(LOGIN, rate).network, states=2) for rate in (0, 0.02))
    assert flaky.fidelity == pytest.approx(clean.fidelity, abs=0.05) and flaky.fidelity < 0.9


def test_an_outage_is_no_flake_and_its_cache_is_refused(tmp_path):
    system, cache = System(LOGIN), tmp_path / "answers.jsonl"
    system.flakes = lambda: len(system.asked) > 500
    result = nm.extract(system.network, cache=cache)
    assert result.stopped == "flaky" and "if it changed" in str(result)
    assert "timeout" in result.flaky_answers and len(system.asked) < 1000
    assert nm.compare(result.machine, LOGIN)
    with pytest.raises(nm.NeuromataError, match="outage"):
        nm.extract(System(LOGIN).network, cache=cache)


def test_verify_takes_no_flake_for_a_counterexample():
    runs = (System(LOGIN, 0.05, seed).network for seed in range(30))
    assert {nm.verify(each, LOGIN, up_to=4, search_steps=5000).status for each in runs} == {
        "unknown"
    }


@pytest.mark.parametrize("seed", range(3))
def test_flakes_in_the_last_batch_cost_no_rare_state(seed):
    """Each state but the first shows only after a long run of one symbol."""
    rows = {str(n): {"a": (str(min(n + 1, 6)), "xy"[n == 6]), "b": ("0", "x")} for n in range(7)}
    machine = nm.Mealy(rows)
    for system in (System(machine, 0.02, seed), System(machine, 0.02, seed, lasts=2500)):
        assert nm.compare(nm.extract(system.network, max_steps=3000).machine, machine)
