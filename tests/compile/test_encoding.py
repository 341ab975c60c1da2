import numpy as np
import pytest
from helpers import behaviour, machines, words_up_to
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

import neuromata as nm
from neuromata.neural.sigmoids import SIGMOIDS


@pytest.mark.parametrize("n", [3, 4, 5, 6, 7, 10, 30, 10**3, 10**6, 10**9])
def test_the_bound_solves_the_papers_inequality(n):
    gain, low = nm.weight_bound(n)
    reference = minimize_scalar(
        lambda share: np.log(n / share - 1) / (1 - share),
        bounds=(1e-6, 0.9),
        options={"xatol": 1e-10},
    )
    assert (gain, low) == pytest.approx((reference.fun, reference.x / n), rel=1e-5)
    assert 1 / (1 + np.exp(gain - n * gain * low)) <= low


def test_table_1_and_the_smallest_sizes():
    assert [round(nm.weight_bound(n).gain, 3) for n in (3, 10, 30)] == [3.113, 4.863, 6.224]
    assert 2 < nm.weight_bound(2).gain < 2.01 and 0.4 < nm.weight_bound(2).epsilon0 < 0.5
    assert nm.weight_bound(1) == nm.weight_bound(2)


def test_the_weights_are_the_papers():
    machine = nm.named_machine("bit-stuffing")
    network = nm.compile_machine(machine)
    assert 1 < network.gain / nm.weight_bound(4).gain < 1.05
    wanted = np.full((4 + 2 + 2, 4, 3), -1)
    for source, symbol, output, target in machine.transitions():
        j, k = machine.states.index(source), (*machine.inputs, "").index(symbol)
        wanted[[machine.states.index(target), 4 + machine.outputs.index(output), 7], j, k] = 1
        wanted[6, j, k] = -1 if target == "stuff" else 1
    assert np.concatenate([network.state_weights, network.output_weights]) == pytest.approx(
        wanted * network.gain
    )


@given(machines())
def test_networks_behave_as_their_machines(machine):
    network = nm.compile_machine(machine)
    assert (network.inputs, network.outputs) == (machine.inputs, machine.outputs)
    assert all(behaviour(network, word) == behaviour(machine, word) for word in words_up_to(4))


def test_other_sigmoids(tmp_path):
    lifted = nm.Sigmoid("lifted", lambda z: 0.05 + 1.95 * SIGMOIDS["gompertz"](z), 0.05, 2.0)
    machine = nm.random_machine("extended_mealy", 9, seed=2)
    word = np.random.default_rng(0).choice(machine.inputs, 2000).tolist()
    for sigmoid in ("gompertz", lifted):
        network = nm.compile_machine(machine, sigmoid=sigmoid)
        assert network.run(word) == machine.run(word)
        assert nm.verify(network, machine).status == "proved"
    with pytest.raises(nm.NeuromataError, match="no gain encodes 41 states"):
        nm.weight_bound(41, lifted)
    with pytest.raises(nm.NeuromataError, match="holds no code"):
        nm.save_network(network, tmp_path / "n.safetensors")


def test_a_low_gain_warns_and_a_forbidden_output_is_reported():
    with pytest.warns(nm.NeuromataWarning, match="below the bound"):
        network = nm.compile_machine(nm.named_machine("login"), 1.5)
    with pytest.raises(nm.ForbiddenOutputError, match=r"at position 1 .* forbidden interval"):
        network.run(["get"])
    with pytest.raises(nm.ForbiddenOutputError, match="word 1"):
        network.run_batch(np.zeros((200, 3), int))


@pytest.mark.parametrize("gain", [0, -1, float("nan"), float("inf"), 1e30, "high"])
def test_a_senseless_gain(gain):
    with pytest.raises(nm.NeuromataError, match="gain"):
        nm.compile_machine(nm.named_machine("parity"), gain)


def test_a_hundred_thousand_states(tmp_path):
    machine = nm.random_machine("mealy", 100_000)
    nm.save_network(nm.compile_machine(machine), tmp_path / "n.safetensors")
    network, word = nm.load_network(tmp_path / "n.safetensors"), "abbab" * 40
    assert network.run(word) == machine.run(word)
    assert nm.verify(network, machine).status == "proved"
    with pytest.raises(nm.LimitError):
        network.dense()


def test_tight_gains_are_small_and_proved():
    ratios = []
    for seed, states in enumerate((7, 10, 15, 22, 30)):
        machine = nm.random_machine("extended_mealy" if seed % 2 else "mealy", states, seed=seed)
        network = nm.compile_machine(machine, "tight")
        assert nm.verify(network, machine).status == "proved"
        assert nm.compare(nm.extract(network).machine, machine)
        ratios.append(network.gain / nm.weight_bound(states).gain)
    assert np.median(ratios) <= 0.75


@settings(max_examples=40)
@given(machines(), st.booleans(), st.sampled_from([20, None]))
def test_mixed_and_padded_networks_behave_the_same(machine, mix, width):
    network = nm.compile_machine(machine, mix=mix, width=width)
    assert width in (None, network.units)
    assert all(behaviour(network, word) == behaviour(machine, word) for word in words_up_to(3))


def test_the_ground_truth_unmixes_a_second_order_network(tmp_path):
    machine = nm.random_machine("mealy", 40, 3)
    nm.save_network(nm.compile_machine(machine, mix=True), tmp_path / "n.safetensors")
    network = nm.load_network(tmp_path / "n.safetensors")
    word = np.random.default_rng(0).choice(machine.inputs, 2000).tolist()
    basis = np.array([list(map(int, row)) for row in network.ground_truth["basis"]])
    states = (network.trace(word) @ np.linalg.pinv(basis)).argmax(1)[1:]
    assert [network.ground_truth["states"][n] for n in states] == [
        step.target for step in machine.path(word)
    ]
    assert network.run(word) == machine.run(word)


@pytest.mark.parametrize(
    "function",
    [
        lambda z: 0.1 + 0.8 * SIGMOIDS["logistic"](z) + 0.001 * z,
        lambda z: np.where(z > 1e6, 0.9, SIGMOIDS["logistic"](z)),
    ],
)
def test_a_sigmoid_that_fails_far_out_is_refused(function):
    with pytest.raises(nm.NeuromataError, match="must grow"):
        nm.Sigmoid("leaky", function)


def test_a_sigmoid_may_overflow_far_out():
    assert nm.Sigmoid("naive", lambda z: np.exp(z) / (1 + np.exp(z)))(0.0) == 0.5


def test_a_probabilistic_machine_keeps_its_probabilities_or_says_so():
    machine = nm.ProbabilisticDFA({"p": {"a": ("p", 0.75)}})
    assert nm.compile_machine(machine).kind == "predictor"
    with pytest.warns(nm.NeuromataWarning, match="probabilities are left out"):
        assert nm.compile_machine(machine, architecture="gru").accepts("aa")
