from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import dolce_twin
import numpy as np
import pytest
import torch
from helpers import SHARED, expected, needs_shared, words_up_to

import neuromata as nm
from neuromata.experiments.tomita import PROTOCOL, training_sample
from neuromata.neural.training.batches import BatchedTree
from neuromata.neural.training.model import Model
from neuromata.neural.training.quantizers import METHODS, Dolce

TOMITA4 = nm.named_machine("tomita4")


def learned(sample, *arguments, **options):
    result = nm.train(sample, *arguments, **options)
    return result, nm.extract(result.network).machine


@pytest.mark.parametrize("task", ["labels", "outputs", "next"])
@pytest.mark.parametrize(("blend", "squared"), [(0.0, False), (0.6, False), (1.0, True)])
def test_every_gradient_against_finite_differences(task, blend, squared):
    sample = nm.make_sample(
        nm.random_machine("mealy" if task == "outputs" else "dfa", 4, 2, 3), 300, max_length=9
    )
    tree = BatchedTree.of(nm.Sample(sample.words) if task == "next" else sample)
    model, generator = Model(tree, 5, 19), np.random.default_rng(0)
    model.randomize(generator, 1.5)
    model.values["a"][:], model.values["b"][:] = generator.normal(0, 0.3, (2, 19))
    model.blend, model.beta, model.squared, model.entropy_cost = (
        blend,
        6.0,
        squared,
        0.05 * (blend > 0),
    )
    model.forward()
    model.backward()
    p, levels = dolce_twin.parameters(model, torch.float64), dolce_twin.levels(tree)
    with torch.no_grad():
        for name, values in p.items():
            slopes = []
            for place in range(values.numel()):
                costs = []
                for nudge in (1e-5, -2e-5):
                    values.view(-1)[place] += nudge
                    costs.append(dolce_twin.cost(p, model, levels))
                values.view(-1)[place] += 1e-5
                slopes.append((costs[0] - costs[1]) / 2e-5)
            np.testing.assert_allclose(
                model.gradient[name].ravel(), slopes, rtol=1e-3, atol=2e-6, err_msg=name
            )


@pytest.mark.parametrize("method", ["none", "rigid", "quantize", "forgy", "dolce"])
def test_each_method_fits_its_sample(method):
    sample = nm.make_sample(TOMITA4, 100, max_length=10)
    result, machine = learned(sample, method, settings=nm.TrainingSettings(repair=False))
    assert result.converged
    assert tuple(map(result.network.accepts, sample.words)) == sample.labels
    assert method == "rigid" or nm.compare(machine, TOMITA4)


def test_a_new_method_needs_only_its_class_and_its_entry(monkeypatch):
    class WithoutEntropy(Dolce):
        def begin(self, error):
            super().begin(error)
            self.model.entropy_cost = 0

    monkeypatch.setitem(METHODS, "plain", WithoutEntropy)
    result, machine = learned(nm.make_sample(TOMITA4, 100, max_length=10), "plain")
    assert result.converged and len(result.network.codebook.centres) == machine.state_count == 4


def test_the_papers_own_settings():
    result, machine = learned(
        nm.make_sample(TOMITA4, 100, max_length=10), settings=nm.TrainingSettings.paper()
    )
    assert result.converged and not result.network.state_bias.any()
    assert result.history[0].clusters == 16
    assert nm.compare(machine, TOMITA4)


@pytest.mark.parametrize("name", PROTOCOL)
def test_tomita_languages_are_learned_and_proved(name):
    target = nm.named_machine(name)
    result = nm.train(training_sample(name, 1))
    assert nm.verify(result.network, target).status == "proved"


def test_one_flipped_label_is_reported():
    parity, words = nm.named_machine("parity"), words_up_to(6, "01")
    result, machine = learned(
        nm.Sample(words, labels=[parity.accepts(w) != (n == 40) for n, w in enumerate(words)])
    )
    assert (result.converged, result.mislabelled) == (True, (40,))
    assert nm.compare(machine, parity)


def test_noise_of_an_unknown_rate():
    target = nm.named_machine("tomita7")
    sample = nm.make_sample(target, 800, noise=0.05)
    result, machine = learned(sample)
    flipped = tuple(
        n for n, word in enumerate(sample.words) if target.accepts(word) != sample.labels[n]
    )
    assert (result.converged, result.mislabelled) == (True, flipped)
    assert nm.compare(machine, target)


def test_a_random_dfa_of_16_states():
    target = nm.random_machine("dfa", 16, minimal=True)
    assert nm.compare(learned(nm.make_sample(target, 3000))[1], target)


def test_next_symbol_prediction_finds_reber_and_its_odds():
    reber, generator, words = nm.named_machine("reber"), np.random.default_rng(0), []
    for _ in range(400):
        state, word = reber.start, []
        while choices := list(reber.graph.out_edges(state, keys=True)):
            _, state, symbol = choices[generator.integers(len(choices))]
            word.append(symbol)
        words.append(word)
    result = nm.train(nm.Sample(words))
    extraction = nm.extract(result.network)
    assert result.converged and nm.compare(extraction.machine, reber)
    assert all(
        abs(p - (1 if symbol in "BE" else 0.5)) < 0.1
        for (_, symbol), p in extraction.probabilities.items()
    )
    assert "(1.00)" in nm.draw(extraction.machine, probabilities=extraction.probabilities).source


@pytest.mark.parametrize("kind", ["dfa", "mealy"])
def test_revision_from_few_examples_names_the_changes(kind):
    target = nm.random_machine(kind, 12, seed=3, minimal=True)
    targets = target.tables.targets.copy()
    targets[[2, 5], [0, 1]] = (targets[[2, 5], [0, 1]] + 4) % 12
    prior = target.from_tables(
        replace(target.tables, targets=targets), target.inputs, target.outputs
    )
    sample = nm.make_sample(target, 120 if kind == "dfa" else 24, max_length=10, seed=1)
    result, machine = learned(sample, prior=prior)
    assert nm.compare(machine, target)
    assert sorted(change.split(":")[0] for change in result.changes) == ["q2 on a", "q5 on b"]


def test_random_labels_do_not_converge():
    words = words_up_to(7, "01")
    sample = nm.Sample(words, labels=np.random.default_rng(0).random(len(words)) < 0.5)
    assert not nm.train(sample, settings=nm.TrainingSettings(restarts=3)).converged


def test_the_result_does_not_depend_on_threads():
    sample = nm.make_sample(TOMITA4, 80)
    with ThreadPoolExecutor(2) as pool:
        a, b = pool.map(lambda threads: nm.train(sample, seed=5, threads=threads), (1, 2))
    assert a.history == b.history
    assert (a.network.state_weights == b.network.state_weights).all()


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        (nm.Sample([], labels=[]), "empty"),
        (nm.Sample(["a", "b"], labels=[1, 1]), "only one class"),
        (nm.Sample(["ab"], outputs=["x"]), "one output for each input"),
    ],
)
def test_samples_that_cannot_be_learned(sample, message):
    with pytest.raises(nm.NeuromataError, match=message):
        nm.train(sample)


@needs_shared
@pytest.mark.parametrize(
    "name", [name for name, facts in expected("samples").items() if facts["target"]]
)
@pytest.mark.slow
def test_mlregtest(name):
    facts = expected("samples")[name]
    _, machine = learned(nm.load_sample(SHARED / "corpus" / name))
    long = nm.from_regex(f"[a-d]{{{facts['min_length']},}}")
    target = nm.load_machine(SHARED / "corpus" / facts["target"])
    assert nm.compare(nm.intersection(machine, long), nm.intersection(target, long))


@needs_shared
@pytest.mark.slow
def test_openssl_from_its_traces(tmp_path):
    target = nm.load_machine(SHARED / "corpus/dot/aalpy-OpenSSL_1.0.2_server_regular.dot")
    nm.save_sample(nm.make_sample(target, 1000), tmp_path / "traces.txt")
    assert nm.compare(learned(nm.load_sample(tmp_path / "traces.txt"))[1], target)


def test_merging_steps_in_where_gradient_descent_does_not_converge():
    problem = nm.random_problem(16, 1500, noise=0.05, seed=7)
    few = nm.TrainingSettings(warmup_steps=np.int64(5), steps=5, restarts=1, rate=np.float32(0.005))
    result, machine = learned(problem.sample, settings=few)
    assert (result.converged, result.found_by, result.runs) == (True, "state merging", 2)
    assert nm.compare(machine, problem.target) and len(result.mislabelled) == 75
    assert nm.train(problem.sample, settings=few, fallback=False).found_by == "gradient descent"


def test_a_machine_with_more_states_than_units_is_merged_at_once():
    target = nm.random_machine("mealy", 40, 3, 3, minimal=True)
    sample = nm.make_sample(target, 1000)
    result, machine = learned(sample)
    assert (result.converged, result.found_by, result.runs) == (True, "state merging", 1)
    assert nm.compare(machine, nm.learn(sample).machine)
