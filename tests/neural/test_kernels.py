"""Each kernel against a short numpy twin."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numba
import numpy as np
import pytest
from helpers import KINDS, TRANSDUCERS, behaviour, dense_trace, machines
from hypothesis import given
from hypothesis import strategies as st

import neuromata as nm
from neuromata.neural import rounding
from neuromata.neural.checkpoints.transformer_forward import attend
from neuromata.neural.kernels.functions import sigmoid, tanh
from neuromata.neural.kernels.norm import layer_norm
from neuromata.neural.kernels.vectors import load, store
from neuromata.neural.network import start_states, states_along
from neuromata.neural.sigmoids import LOGISTIC


@numba.njit
def activations(z):
    out = np.empty((2, len(z)), np.float32)
    for i in range(0, len(z), 16):
        store(out, (0, i), sigmoid(load(z, i)))
        store(out, (1, i), tanh(load(z, i)))
    return out


def test_the_error_bounds_that_proofs_assume():
    """Every float32 of size 2⁻¹² to 2⁷, and every 4,096th of the rest, where nothing varies."""
    first, last = np.float32([2**-12, 2**7]).view(np.uint32).tolist()
    blocks = [range(at, at + 2**18) for at in range(first, last, 2**18)]
    for block in [*blocks, range(0, first, 4096), range(last, 0x7F800000, 4096)]:
        sizes = np.arange(block.start, block.stop, block.step, np.uint32).view(np.float32)
        z = np.concatenate([sizes, -sizes])
        (ours, our_tanh), real = activations(z), LOGISTIC(z)
        allowed = np.minimum(
            rounding.SIGMOID_ABSOLUTE, rounding.SIGMOID_RELATIVE * real + rounding.UNDERFLOW
        )
        assert (np.abs(ours - real) <= 0.9 * allowed).all()
        assert 0 <= ours.min() <= ours.max() <= 1
        assert (
            np.abs(our_tanh[::16] - np.tanh(z[::16].astype(float))).max() <= rounding.TANH_ABSOLUTE
        )


@given(
    machines(most=6, outputs="0123456789"),
    st.lists(st.sampled_from("ab"), max_size=30),
    st.sampled_from(["logistic", "gompertz"]),
)
def test_both_steps_are_the_papers_equations(machine, word, function):
    compiled = nm.compile_machine(machine, sigmoid=function)
    for network in (compiled, compiled.dense()):
        lines, vectors = states_along(network, word)
        states, readouts = dense_trace(network, lines)
        np.testing.assert_allclose(network.trace(word), states, atol=1e-5)
        np.testing.assert_allclose(
            network.readout(vectors[1:]).ravel(), readouts.ravel(), atol=1e-5
        )
        assert behaviour(network, word) == behaviour(machine, word)


@pytest.mark.parametrize("states", [17, 300, 4200])
def test_large_traces_are_within_1e_5(states):
    network = nm.compile_machine(nm.random_machine("mealy", states))
    lines = np.random.default_rng(0).integers(2, size=8)
    np.testing.assert_allclose(
        network.trace(np.array(["a", "b"])[lines]),
        dense_trace(network.dense(), lines)[0],
        atol=1e-5,
    )


@given(
    st.sampled_from(["dfa", *TRANSDUCERS]),
    st.integers(17, 80),
    st.integers(1, 5),
    st.integers(1, 40),
)
def test_the_structured_step_from_any_state(kind, states, inputs, outputs):
    """Every unit is active, so a feeder that is summed twice or never shows."""
    network = nm.compile_machine(nm.random_machine(kind, states, inputs, outputs, seed=states))
    weights = np.concatenate([network.state_weights, network.output_weights]).astype(float)
    lines = np.arange(weights.shape[2])
    shape = len(lines), len(weights)
    vectors = np.random.default_rng(0).uniform(0.1, 0.5, shape) / network.units
    wanted = LOGISTIC(np.einsum("ijk,kj->ki", weights, network.hidden(vectors)))
    np.testing.assert_allclose(network.step(vectors, lines), wanted, atol=1e-5)


def test_arbitrary_dense_weights():
    generator = np.random.default_rng(0)
    weights = {
        "state_weights": generator.normal(size=(21, 21, 3)),
        "output_weights": generator.normal(size=(4, 21, 3)),
    }
    network = nm.SecondOrderNetwork(
        inputs="abc", outputs="wxyz", initial_state=generator.random(21), **weights
    )
    words = generator.integers(3, size=(9, 40))
    assert (
        network.run_batch(words) == [dense_trace(network, word)[1].argmax(1) for word in words]
    ).all()


@given(machines(), st.sampled_from([None, 1.0, 2.8]), st.integers(0, 9))
def test_batches_agree_with_the_generic_driver(machine, gain, seed):
    """Lanes, the word kernel and the protocol, with unequal lengths, trouble and resuming."""
    network, generator = nm.compile_machine(machine, gain), np.random.default_rng(seed)
    words, lengths = (
        generator.integers(2, size=(130, 70)),
        generator.integers(60 * (seed % 2), 71, size=130),
    )
    for subject in (network, network.dense()):
        batch, states = subject.process(words, lengths), start_states(subject, 130)
        outputs, read, stops = nm.Network._drive(subject, words, lengths, states, None)
        assert (batch.outputs.tolist(), batch.read.tolist()) == (outputs.tolist(), read.tolist())
        assert (batch._stops[stops != 0] == stops[stops != 0]).all()
        np.testing.assert_allclose(batch.states, states, atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "states", "inputs", "outputs"),
    [("dfa", 70, 3, 2), ("mealy", 9, 40, 3), ("moore", 50, 7, 9)],
)
def test_lanes_from_any_state(kind, states, inputs, outputs):
    """Pools, many masks, and units that are all active, so that each term shows."""
    network = nm.compile_machine(nm.random_machine(kind, states, inputs, outputs))
    generator = np.random.default_rng(0)
    vectors = generator.uniform(0, 0.02 / states, (128, len(network.start()))).astype(np.float32)
    vectors[np.arange(128), generator.integers(states, size=128)] = 1
    symbols = generator.integers(inputs, size=128)
    assert network._lanes_pay(np.ones(128, int))
    batch = network.process(symbols[:, None], states=vectors)
    np.testing.assert_allclose(batch.states, network.step(vectors, symbols), rtol=2e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_resuming_padding_and_threads(kind):
    network = nm.compile_machine(nm.random_machine(kind, 12, seed=3))
    words = np.random.default_rng(0).integers(2, size=(300, 600))
    whole, first = network.process(words, threads=2), network.process(words[:, :250], threads=1)
    rest = network.process(
        np.pad(words[:, 250:], ((0, 0), (0, 3)), constant_values=-1), states=first.states
    )
    joined = np.hstack([first.outputs, rest.outputs])
    assert (joined[joined >= 0] == whole.outputs[whole.outputs >= 0]).all()
    assert (rest.accepted == whole.accepted).all()


@pytest.mark.parametrize("kind", TRANSDUCERS)
def test_a_word_of_a_million_symbols(kind):
    machine = nm.random_machine(kind, 10, seed=1)
    word = (
        np.random.default_rng(0)
        .choice(machine.inputs, 10**6 if kind == "mealy" else 10**5)
        .tolist()
    )
    assert nm.compile_machine(machine).run(word) == machine.run(word)


@pytest.mark.parametrize(
    "indices", [[[0, 2]], [[-1, 0]], [[0.5]], [0, 1], [[0], [0, 1]], [[2**40]]]
)
def test_kernels_never_see_a_bad_index(indices):
    with pytest.raises(nm.NeuromataError):
        nm.compile_machine(nm.named_machine("parity")).run_batch(indices)


def parities(threads):
    words = np.random.default_rng(0).integers(2, size=(256, 1024))
    outputs = nm.compile_machine(nm.named_machine("parity")).run_batch(words, threads=threads)
    return bool((outputs == 1 - words.cumsum(axis=1) % 2).all())


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_worker_after_a_first_run():
    assert parities(2)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        assert pool.submit(parities, 2).result(timeout=60)


@pytest.mark.parametrize(("scored", "carried"), [(0, 3), (5, 0), (7, 19)])
def test_attention_over_a_tree(scored, carried):
    random = np.random.default_rng(0)
    places = np.concatenate([np.arange(first, 70) for first in (0, 69, 3, 40, 0, 33)])
    queries, keys, values = (
        random.standard_normal((units, len(places)), np.float32) * scale
        for units, scale in ((scored, 9), (scored, 1), (carried, 1))
    )
    attend(queries, keys, values, places, fetched := np.empty_like(values))
    path = []
    for node, place in enumerate(places):
        path = [*path[:place], node]
        weights = np.exp(queries[:, node].astype(float) @ keys[:, path])
        wanted = values[:, path] @ weights / weights.sum()
        assert fetched[:, node] == pytest.approx(wanted, abs=1e-4)


def test_layer_norm():
    x = np.random.default_rng(0).standard_normal((7, 128), np.float32) + 3
    gain, bias = x[:, 0].copy(), x[:, 1].copy()
    layer_norm(x, gain, bias, 0.1, out := np.empty_like(x))
    normed = (x - x.mean(axis=0)) / np.sqrt(x.var(axis=0) + 0.1)
    assert out == pytest.approx(normed * gain[:, None] + bias[:, None], abs=1e-5)
