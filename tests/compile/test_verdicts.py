"""A verdict and its figures are true of the machine that comes with them."""

import json
import re
import zlib
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from click.testing import CliRunner
from helpers import SHARED, needs_shared

import neuromata as nm
from neuromata.cli.main import cli


def function(answer, inputs="ab", **options):
    return nm.from_function(lambda words: [answer("".join(w)) for w in words], inputs, **options)


def protocol(name):
    machine = nm.load_machine(SHARED / "corpus" / "dot" / f"aalpy-{name}.dot")
    alphabets = machine.inputs, machine.outputs
    return machine, nm.from_function(lambda words: list(map(machine.run, words)), *alphabets)


def scrambled(word):
    """A number from 0 to 1 that no small machine predicts."""
    return zlib.crc32(word.encode() * 3 + word[::-1].encode()) % 1009 / 1009


def share_agreed(result, answer, words):
    return np.mean([result.machine.accepts(word) == answer(word) for word in words])


def uniform(length, count=1000, inputs="ab"):
    return ["".join(w) for w in np.random.default_rng(1).choice(list(inputs), (count, length))]


@pytest.mark.parametrize(
    ("answer", "inputs"),
    [
        (lambda w: w.count("a") > w.count("b"), "ab"),
        (lambda w: w != "" and w == "".join(c * (len(w) // 3) for c in "abc"), "abc"),
    ],
)
def test_a_function_that_counts_is_approximate(answer, inputs):
    result = nm.extract(function(answer, inputs), max_steps=10_000)
    assert result.verdict == "approximate" and "it counts" in str(result)


@needs_shared
def test_an_lstm_that_counts_is_approximate_with_true_figures():
    network = nm.load_network(SHARED / "networks" / "majority" / "majority_lstm.safetensors", "ab")
    result = nm.extract(network)
    assert result.verdict == "approximate" and "it counts" in str(result)
    small = min((c.machine.state_count for c in result.candidates), key=lambda n: abs(n - 10))
    result = nm.extract(network, states=small)
    true = share_agreed(result, network.accepts, uniform(100, 400))
    assert true < 0.9 and result.fidelity_by_length[100] == pytest.approx(true, abs=0.12)


@needs_shared
def test_a_search_that_the_budget_cuts_short_is_approximate():
    result = nm.extract(protocol("TCP_Linux_Client")[1], max_steps=1000)
    assert (result.verdict, result.stopped) == ("approximate", "max_steps")
    assert "spent its budget" in str(result)


@needs_shared
@pytest.mark.slow
def test_the_tcp_server_comes_back_whole():
    machine, network = protocol("tcp_server_ubuntu_trans")
    result = nm.extract(network)
    assert nm.compare(result.machine, machine) and result.verdict == "faithful"


def test_a_sparse_language_is_not_taken_for_the_empty_one():
    reber = nm.named_machine("reber")
    result = nm.extract(nm.from_function(lambda words: map(reber.accepts, words), reber.inputs))
    assert result.verdict == "faithful" and nm.compare(result.machine, reber)


def test_faithful_states_the_length_up_to_which_all_words_were_asked():
    asked = set()
    result = nm.extract(function(lambda w: asked.add(w) or w.count("a") % 3 == 0))
    length = result.checked_length
    assert result.verdict == "faithful" and f"all words up to length {length}" in str(result)
    assert length > 5
    assert asked >= {"".join(w) for n in range(length + 1) for w in product("ab", repeat=n)}


def test_the_first_line_says_where_a_model_stops_keeping_to_its_machine():
    def logit(word):
        if len(word) > 12:
            return 0.5 - scrambled(word)
        return 8.0 if word.count("a") % 2 else -8.0

    result = nm.extract(function(logit), max_steps=50_000)
    assert (result.machine.state_count, result.reliable_length) == (2, 12)
    assert "up to length 12 and no further" in result.lines()[0]


def test_a_sure_difference_is_no_drift_however_deep():
    def logit(word):
        accepted = word.count("a") % 2 == 0 or word.count("b") >= 12
        return (1 + 4 * scrambled(word)) * (1 if accepted else -1)

    result = nm.extract(function(logit))
    assert result.verdict == "approximate" or result.machine.state_count == 25


def test_errors_on_short_words_count_although_none_is_fresh():
    def logit(word):
        return (5 if word.count("a") % 2 else -5) * (-0.02 if len(word) in (6, 7) else 1)

    result = nm.extract(function(logit), states=2)
    assert (result.verdict, result.reliable_length) == ("approximate", 5)


def test_a_function_that_looks_ahead_is_refused():
    network = function(lambda w: ["y" if "b" in w else "x"] * len(w), outputs="xy")
    with pytest.raises(nm.NeuromataError, match="when more symbols follow"):
        nm.extract(network)


def test_a_model_without_margins_never_drifts():
    network = function(lambda w: (w.count("a") % 2 == 1) != (len(w) > 9 and scrambled(w) < 0.01))
    assert nm.extract(network, max_steps=5000).verdict == "approximate"


@needs_shared
def test_a_smaller_candidate_is_assessed_anew(tmp_path):
    path, page = SHARED / "networks" / "tomita6_lstm.safetensors", tmp_path / "r.html"
    line = ["extract", str(path), "--inputs", "0,1", "--states", "2", "--json", "--report", page]
    done = CliRunner().invoke(cli, list(map(str, line)))
    data = json.loads(done.stdout)
    assert (done.exit_code, data["verdict"], data["states"]) == (3, "approximate", 2)
    assert data["fidelity"] < 0.9 and f"{data['fidelity']:.4f}" in page.read_text()


def test_a_smaller_candidate_of_an_exact_predictor_is_not_exact():
    steps = {"p": {"a": ("q", 0.9)}, "q": {"a": ("r", 0.5)}, "r": {"a": ("p", 0.1)}}
    network = nm.compile_machine(nm.ProbabilisticDFA(steps))
    assert nm.extract(network, max_steps=5000).verdict == "exact"
    result = nm.extract(network, states=2, max_steps=5000)
    assert (result.verdict, result.machine.state_count) == ("approximate", 2)
    assert result.divergence > 0.01 and result.counterexample is not None
    with pytest.raises(nm.NeuromataError, match=re.escape("sizes are [1, 2, 3]")):
        nm.extract(network, states=9, max_steps=5000)


def test_a_sample_is_measured_on_words_that_were_kept_back():
    """Fitted words would all agree, although no machine predicts this model."""
    network, words = function(lambda w: scrambled(w) < 0.5), uniform(20, 150)
    result = nm.extract(network, sample=nm.Sample(words), max_steps=4000, max_states=300)
    assert result.fresh_words == 30 and result.fidelity < 0.8


def test_a_model_with_few_words_gets_its_true_share():
    def answer(word):
        return scrambled(word) < 0.15

    result = nm.extract(function(answer, "abcde", max_length=4), max_states=5)
    words = ["".join(w) for n in (1, 2, 3, 4) for w in product("abcde", repeat=n)]
    assert result.fidelity == pytest.approx(share_agreed(result, answer, words))
    accepted = list(filter(answer, words))
    assert result.fidelity_by_answer["accept"] == pytest.approx(
        share_agreed(result, answer, accepted)
    )
    assert result.fidelity_by_length[4] == pytest.approx(share_agreed(result, answer, words[155:]))
    assert result.fresh_words == 780 and "finite-state" not in str(result)


@pytest.mark.parametrize("slip", [1, 2, 7, 300, 3000])
@pytest.mark.parametrize("kind", ["dfa", "mealy"])
def test_an_answer_that_did_not_repeat_is_said(kind, slip):
    machine, asked = nm.random_machine(kind, 4, seed=1, minimal=True), []
    other = dict(zip(machine.outputs, machine.outputs[::-1], strict=True))

    def answer(word):
        asked.append(word)
        if kind == "dfa":
            return machine.accepts(word) != (len(asked) == slip)
        said = machine.run(word)
        return [*said[:-1], other[said[-1]]] if len(asked) == slip else said

    result = nm.extract(function(answer, machine.inputs, outputs=machine.outputs or None))
    assert result.verdict == "approximate" and "did not repeat" in str(result)
    assert "".join(result.flaky_word) == asked[slip - 1] and nm.compare(result.machine, machine)


def test_a_reliable_length_below_the_figures_by_length_is_explained():
    found = nm.extract(nm.from_function(lambda words: [True] * len(words), "ab"))
    figures = {"verdict": "drifts", "reliable_length": 50}
    assert "seldom include" in str(replace(found, fidelity_by_length={50: 1, 100: 1}, **figures))
    assert "agree on 60%" in str(replace(found, fidelity_by_length={50: 1, 100: 0.6}, **figures))
