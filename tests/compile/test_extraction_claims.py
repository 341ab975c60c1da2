"""Extraction from models without a state, its bounds, and what its verdicts claim."""

import csv
import json
import re
import zlib

import numpy as np
import pytest
from click.testing import CliRunner
from helpers import SHARED, combination_lock, machines, needs_shared, words_up_to
from hypothesis import given, settings
from hypothesis import strategies as st

import neuromata as nm
from neuromata.cli.main import cli


class Asked:
    """A machine, or a predicate, as a function that notes each word it is asked."""

    def __init__(self, answer):
        self.answer, self.words = answer, []

    def __call__(self, words):
        self.words += map(tuple, words)
        return [self.answer(word) for word in words]


def as_function(machine, **options):
    asked = Asked(machine.accepts if machine.is_acceptor else machine.run)
    return nm.from_function(asked, machine.inputs, machine.outputs or None, **options), asked


class Counted(nm.Network):
    """A chaotic network that counts its steps."""

    inputs = ("a", "b", "c")

    def __init__(self):
        self.steps, generator = 0, np.random.default_rng(0)
        self.weights, self.codes = generator.normal(0, 0.6, (8, 8)), generator.normal(size=(3, 8))

    def start(self):
        return np.zeros(8)

    def step(self, states, symbols):
        self.steps += len(states)
        return np.tanh(states @ self.weights + self.codes[symbols])

    def readout(self, states):
        return states[:, 0]


@settings(max_examples=8)
@given(st.sampled_from(["dfa", "mealy", "moore"]), st.integers(1, 12), st.integers(0, 99))
def test_a_function_is_faithful_and_its_words_are_the_steps(kind, states, seed):
    machine = nm.random_machine(kind, states, inputs=3, seed=seed)
    network, asked = as_function(machine)
    result = nm.extract(network, seed, max_steps=10_000)
    assert nm.compare(result.machine, machine) and result.verdict == "faithful"
    assert len(asked.words) == result.steps <= 10_000


@pytest.mark.parametrize("method", ["auto", "forgy"])
@pytest.mark.parametrize("budget", [40, 500, 20_000])
def test_max_steps_is_a_hard_bound(budget, method):
    network = Counted()
    result = nm.extract(network, method=method, max_steps=budget)
    assert network.steps == result.steps <= budget
    assert result.verdict == "approximate" and (result.budget_spent or method != "auto")


@given(st.integers(1, 300))
@settings(max_examples=25)
def test_any_budget_gives_a_result_within_it_or_a_clear_refusal(budget):
    network, asked = as_function(nm.random_machine("mealy", 20, inputs=4, minimal=True))
    try:
        result = nm.extract(network, max_steps=budget)
        assert result.budget_spent and "--max-steps" in str(result)
    except nm.LimitError as error:
        assert "--max-steps" in str(error) and budget < 20
    assert len(asked.words) <= budget


@pytest.mark.parametrize("kind", ["dfa", "mealy"])
@pytest.mark.parametrize("longest", [1, 3, 12])
def test_max_length_is_a_hard_bound(kind, longest):
    machine = nm.random_machine(kind, 6, seed=1, minimal=True)
    network, asked = as_function(machine, max_length=longest)
    result = nm.extract(network, max_steps=20_000)
    assert max(map(len, asked.words)) == longest == result.max_length
    assert "max_length" in str(result)
    answer = "accepts" if kind == "dfa" else "run"
    for word in words_up_to(min(longest, 8)):
        assert getattr(result.machine, answer)(word) == getattr(machine, answer)(word)


def test_the_empty_word_can_be_left_out():
    asked = Asked(lambda word: bool(word) and word.count("a") % 2 == 0)
    network = nm.from_function(asked, "ab")
    result = nm.extract(network, ignore_empty=True, max_steps=5000)
    assert result.machine.state_count == 2 and () not in asked.words
    assert "empty word" in str(result)
    assert nm.extract(network, max_steps=5000).machine.state_count == 3


def test_moving_edges_keeps_the_answer_to_the_empty_word():
    def noisy_parity(word):
        flipped = zlib.crc32("".join(word).encode()) < 2**26
        return not word or (word.count("a") % 2 == 1) != flipped

    sample = nm.Sample(words_up_to(9)[1:])
    result = nm.extract(nm.from_function(Asked(noisy_parity), "ab"), sample=sample, max_steps=9000)
    assert all(each.machine.accepts("") for each in result.candidates) and result.fidelity > 0.9


def test_a_sparse_language_is_found_by_climbing_the_margin():
    """One word in 10⁸ is accepted, but the logit rises with each letter that is right."""
    secret = "hgfeabcd"

    def logit(word):
        misses = 8 - sum(map(str.__eq__, word, secret)) + abs(len(word) - 8)
        return -5 - misses / 10 if misses else 5

    result = nm.extract(nm.from_function(Asked(logit), "abcdefghij"), max_steps=400_000)
    assert nm.compare(result.machine, nm.from_regex(secret, "abcdefghij"))


def test_a_machine_that_loses_the_accepted_words_is_approximate():
    network = nm.from_function(Asked(lambda word: word == tuple("abbabaab")), "ab")
    sample = nm.Sample([*words_up_to(6), "abbabaab"])
    result = nm.extract(network, sample=sample, max_states=2, max_steps=5000)
    assert result.fidelity > 0.99 and result.fidelity_by_answer == {"reject": 1, "accept": 0}
    assert result.verdict == "approximate" and result.budget_spent
    assert nm.extract(network, sample=sample, max_steps=20_000).machine.accepts("abbabaab")


@pytest.mark.parametrize(
    ("answer", "states"), [(lambda w: w.count("a") >= 16, 17), (lambda w: len(w) == 30, 32)]
)
def test_an_answer_that_only_long_words_have(answer, states):
    result = nm.extract(nm.from_function(Asked(answer), "ab"), max_steps=30_000)
    assert result.machine.state_count == states and result.counterexample is None


def test_an_answer_that_the_machine_loses_has_a_fidelity_of_its_own():
    network = nm.from_function(Asked(lambda word: word == tuple("abbab")), "ab")
    result = nm.extract(network, max_states=2, max_steps=5000)
    assert result.verdict == "approximate" and result.reliable_length < 5
    assert result.fidelity > 0.99 and result.fidelity_by_answer["accept"] == 0


@pytest.mark.slow
def test_hundreds_of_inputs():
    inputs = [f"s{n}" for n in range(200)]
    network = nm.from_function(Asked(lambda word: word.count("s7") % 2 == 1), inputs)
    machine = nm.extract(network, max_steps=8000).machine
    assert machine.state_count == 2 and machine.accepts(["s1", "s7"])


def test_the_users_code_cannot_pass_for_a_result(file):
    def run(body, *arguments):
        path = file("model.py", f"import sys\ndef model(words):\n    {body}\n")
        options = [str(path), *arguments, "--run-python", "--inputs", "0,1", "--json"]
        return CliRunner().invoke(cli, ["verify" if arguments else "extract", *options])

    assert run("sys.exit(0)", "@parity").exit_code == 2
    assert json.loads(run("return print('busy') or [True] * len(words)").stdout)["states"] == 1


def test_a_shorter_max_length_keeps_a_transformers_missing_transitions(tmp_path):
    machine = nm.Mealy({"p": {"a": ("q", "x")}, "q": {"a": ("p", "y"), "b": ("q", "x")}})
    network = nm.compile_machine(machine, architecture="transformer", max_length=16)
    nm.save_network(network, tmp_path / "model")
    result = nm.extract(nm.load_network(tmp_path / "model", max_length=5))
    assert nm.compare(result.machine, machine) and result.max_length == 5


def test_a_forbidden_output_is_a_counterexample():
    dense = nm.compile_machine(lock := combination_lock(21), 60.0).dense()
    undecided = np.where(dense.output_weights > 0, 0, dense.output_weights)
    network = dense.replace(output_weights=undecided)
    result = nm.extract(network)
    assert result.verdict != "exact" and lock.accepts(result.counterexample)
    with pytest.raises(nm.ForbiddenOutputError):
        network.accepts(result.counterexample)


@pytest.mark.parametrize("gain", [0.5, 0.7, 1, 40])
def test_exact_holds_for_every_kernel(gain):
    ring = nm.DFA({f"q{n}": {"a": f"q{(n + 1) % 4}"} for n in range(4)}, accepting={"q0", "q1"})
    network = nm.compile_machine(ring, gain, epsilon0=0.5)
    result = nm.extract(network, max_steps=50_000)
    due = [result.machine.accepts("a" * n) for n in range(1, 301)]
    agrees = all((network.run_batch(np.zeros((n, 300), int)) == due).all() for n in (1, 256))
    assert agrees or result.verdict != "exact"
    assert result.verdict == "exact" or gain < 40


def test_a_network_that_is_no_machine_is_fitted_on_the_users_words():
    words = np.random.default_rng(0).choice(["a", "b", "c"], (400, 8), p=[0.8, 0.1, 0.1]).tolist()
    network = Counted()
    result = nm.extract(network, sample=nm.Sample(words[:200]), max_steps=60_000)
    said = np.array([network.accepts(word) for word in words[200:]])
    errors = (said != [result.machine.accepts(word) for word in words[200:]]).mean()
    assert errors < min(said.mean(), 1 - said.mean()) / 2


@settings(max_examples=10)
@given(machines(kinds=["dfa", "mealy", "moore"]))
def test_hidden_vectors_come_with_their_states(machine):
    network = nm.compile_machine(machine)
    found = nm.hidden_states(network, machine, nm.Sample(words_up_to(3)))
    for word, vector, state in zip(found.words, found.vectors, found.states, strict=True):
        path = machine.path(word)
        assert np.allclose(vector, network.trace(word)[-1], atol=1e-5)
        if len(path) == len(word):
            assert found.names[state] == (path[-1].target if path else machine.start)
        else:
            assert state == -1


def test_the_command_saves_hidden_vectors_and_tabulates_checkpoints(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, machine in [("1", "tomita1"), ("2", "tomita4"), ("3", "tomita4")]:
        nm.save_network(nm.compile_machine(nm.named_machine(machine)), f"{name}.safetensors")

    def run(line):
        return CliRunner().invoke(cli, line.split(), catch_exceptions=False)

    result = run("extract 1.safetensors 2.safetensors missing.pt 3.safetensors --csv table.csv")
    rows = list(csv.DictReader((tmp_path / "table.csv").read_text().splitlines()))
    assert result.exit_code == 2 and len(result.stdout.splitlines()) == 5
    assert [row["states"] for row in rows] == ["2", "4", "", "4"]
    assert rows[3]["same_as"] == "2.safetensors" and "missing.pt" in rows[2]["note"]

    for name in ("h.npz", "h.csv"):
        assert run(f"extract 2.safetensors -o m.dot --hidden {name} --report r.html").exit_code == 0
    saved, lines = np.load("h.npz"), (tmp_path / "h.csv").read_text().splitlines()
    numbers = np.array([row[2:] for row in csv.reader(lines[1:])], np.float32)
    assert (numbers == saved["vectors"]).all() and set(saved["states"]) == {0, 1, 2, 3}
    assert run("extract 2.safetensors -o m.dot --hidden h.xlsx").exit_code == 2


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["OpenSSL_1.0.2_server_regular", "mosquitto__two_client_will_retain", "TCP_Linux_Client"],
)
def test_protocols_as_functions(name):
    machine = nm.load_machine(SHARED / "corpus" / "dot" / f"aalpy-{name}.dot")
    network, asked = as_function(machine)
    assert nm.compare(nm.extract(network).machine, machine) and len(asked.words) <= 100_000


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize("number", [1, 7, 10, 14])
def test_sparse_languages(number):
    folder = SHARED / "networks" / "sparse"
    index = json.loads((folder / "index.json").read_text())
    (name,) = (name for name in index if re.match(f"CFG_L_{number}_", name))
    result = nm.extract(nm.load_network(folder / name, index[name]["inputs"]))
    kept = np.mean([result.machine.accepts(word.split()) for word in index[name]["accepted"]])
    assert kept >= 0.9 or (kept > 0 and result.verdict == "approximate")
