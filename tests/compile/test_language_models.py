import json
import math

import numpy as np
import pytest
from click.testing import CliRunner
from probabilistic_machines import random_source, reber_source

import neuromata as nm
from neuromata.cli.main import cli
from neuromata.neural.decoding import Decoder
from neuromata.neural.traits import Traits
from neuromata.neural.word_model import Evaluation, WordModel


class Noisy(WordModel):
    """A source whose probabilities each prefix disturbs in its own way, as training would."""

    stepwise = True
    kind = "predictor"

    def __init__(self, source, noise=0.05, outside=0.0, max_length=None):
        self.inputs, self.outputs = source.inputs, (*source.inputs, "<end>")
        self.tables, self.noise, self.outside = source.tables, noise, outside
        self._traits = Traits(decoder=Decoder(False), step_cost=2_000_000, max_length=max_length)
        self.symbols = 0

    def _evaluate_batch(self, words, hidden):
        self.symbols += words.size
        states, digest = np.full(len(words), self.tables.start), np.ones(len(words))
        places = []
        for column in [*words.T, None]:
            jitter = np.sin(digest[:, None] * np.arange(1, len(self.outputs) + 1) * 997)
            scores = self.tables.probabilities[states] * np.exp(self.noise * jitter)
            places.append(scores / scores.sum(axis=1, keepdims=True) * (1 - self.outside))
            if column is not None:
                states, digest = self.tables.targets[states, column], (digest * 7 + column) % 10007
        return Evaluation(np.stack(places, axis=1))


@pytest.mark.parametrize("source", [reber_source(), random_source(9, "abc", seed=4)], ids=repr)
def test_a_noisy_model_gives_back_its_source(source):
    result = nm.extract(Noisy(source, outside=0.25))
    assert nm.compare(result.machine.support(), source.support())
    assert result.machine.state_count == source.state_count
    assert nm.divergence(source, result.machine).per_symbol < 1e-3
    assert (result.verdict, result.fidelity, result.outside) == ("faithful", 1, pytest.approx(0.25))
    assert "25.0% of its probability" in str(result)
    curve = [(each.machine.state_count, -each.divergence) for each in result.candidates]
    assert curve[0][0] == 1 and all(
        sorted(column) == list(column) for column in zip(*curve, strict=True)
    )
    assert result.probabilities == result.machine.probabilities


def test_the_divergence_reported_is_the_true_one():
    source = random_source(9, "abc", seed=4)
    result = nm.extract(Noisy(source, noise=0), max_states=3)
    assert result.machine.state_count <= 3 and result.verdict == "approximate"
    for each in result.candidates:
        assert each.divergence == pytest.approx(nm.divergence(source, each.machine).per_symbol, 0.1)
    given, expected = (
        m.next_probabilities(result.counterexample) for m in (result.machine, source)
    )
    assert sum(abs(given[event] - expected[event]) for event in given) / 2 > 0.1


def test_a_model_without_an_end_token():
    source = random_source(4, "abc", seed=2, end=0)
    result = nm.extract(Noisy(source, max_length=12))
    assert result.machine.state_count == 4 and not result.machine.accepting
    assert nm.divergence(source, result.machine).per_symbol < 1e-3
    assert "cut after 12 tokens" in str(result)
    sample = nm.Sample(source.sample(20, max_length=12))
    by_model, by_source = (nm.score(subject, sample) for subject in (Noisy(source, 0), source))
    assert by_model.perplexity == pytest.approx(by_source.perplexity)


@pytest.mark.parametrize("steps", [20, 500, 3000])
def test_the_budget_is_hard(steps):
    model = Noisy(random_source(9, "abc", end=0.05))
    result = nm.extract(model, max_steps=steps)
    assert model.symbols <= steps and result.budget_spent and math.isfinite(result.divergence)


def test_a_fifth_of_a_sample_is_what_is_measured():
    source = reber_source()
    words = [word for word in dict.fromkeys(source.sample(3000)) if len(word) == 11][:10]
    result = nm.extract(Noisy(source), sample=nm.Sample(words))
    assert (result.fresh_words, sum(result.support.values())) == (2, 2 * 12)


@pytest.mark.parametrize("chance", [0.01, 0.0005])
def test_a_rare_state_is_kept(chance):
    steps = {"p": {"a": ("p", 0.8), "b": ("q", chance)}, "q": {"a": ("p", 0.1), "b": ("p", 0.8)}}
    result = nm.extract(Noisy(source := nm.ProbabilisticDFA(steps)))
    assert result.machine.state_count == 2 and result.verdict == "faithful"
    assert nm.divergence(source, result.machine).per_symbol < 1e-3


def test_a_difference_counts_however_unlikely_each_long_word_is():
    inputs, skewed = [f"t{number}" for number in range(20)], [0.5] + [0.5 / 19] * 19 + [0]
    table = np.array([skewed] * 40 + [[0.05] * 20 + [0]])
    targets = np.minimum(np.arange(1, 42), 40)[:, None].repeat(20, axis=1)
    source = nm.ProbabilisticDFA.from_tables(nm.Tables.probabilistic(targets, table), inputs)
    result = nm.extract(Noisy(source, noise=0), max_states=1, max_steps=10**6)
    assert result.verdict == "approximate" and result.fidelity == 0


def test_max_states_bounds_an_exact_machine_too():
    result = nm.extract(nm.compile_machine(random_source(3)), max_states=2, max_steps=4000)
    assert result.machine.state_count <= 2 and result.verdict == "approximate"


def test_a_large_vocabulary():
    inputs = [f"t{number}" for number in range(300)]
    table = np.pad(
        np.random.default_rng(0).dirichlet(np.full(300, 0.05), 2) * 0.7, [(0, 0), (0, 1)]
    )
    table[:, -1] = 0.3
    targets = np.tile([[1], [0]], 300)
    source = nm.ProbabilisticDFA.from_tables(nm.Tables.probabilistic(targets, table), inputs)
    result = nm.extract(Noisy(source), max_steps=5000, max_states=4)
    assert result.machine.state_count == 2 and result.divergence < 0.05


RARE = nm.ProbabilisticDFA({"p": {"a": ("p", 0.5), "b": ("q", 1e-9)}, "q": {"a": ("p", 0.9)}})


@pytest.mark.parametrize(
    "machine", [reber_source(), random_source(90, "abc"), random_source(3, end=0), RARE], ids=repr
)
def test_a_compiled_machine_comes_back_whole(machine):
    result = nm.extract(nm.compile_machine(machine), max_steps=4000)
    assert (result.verdict, result.fidelity, result.outside) == ("exact", 1, None)
    assert result.machine.state_count == machine.state_count and not result.budget_spent
    assert nm.compare(result.machine, machine) and result.divergence < 1e-9


def test_the_commands_print_json(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nm.save_network(nm.compile_machine(RARE), "n.safetensors")
    nm.save_sample(nm.Sample(["aa", "bb", "z"]), "s.tsv")

    def result(command):
        return json.loads(CliRunner().invoke(cli, [*command.split(), "--json"]).stdout)

    assert result("extract n.safetensors -o m.json --max-steps 2000")["verdict"] == "exact"
    scored = result("score m.json s.tsv")
    assert scored["perplexity"] is None
    assert [session["event"] for session in scored["sessions"][:2]] == ["z", "b"]


@pytest.mark.slow
def test_a_trained_predictor_keeps_a_rare_event():
    words = ["ab"] * 300 + ["aab"] * 300 + ["ac"]
    machine = nm.extract(nm.train(nm.Sample(words)).network).machine
    assert all(map(machine.accepts, words)) and not machine.accepts("b")
