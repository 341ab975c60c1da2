import json

import numpy as np
import pytest
import torch
from blurred import Blurred, silent_stages
from helpers import (
    SHARED,
    behaviour,
    combination_lock,
    machines,
    needs_shared,
    perturbed,
    shared_network,
    shared_networks,
)
from hypothesis import given, settings
from systems import System
from torch_models import Model

import neuromata as nm


@settings(max_examples=settings().max_examples // 3)
@given(machines(most=6))
def test_machines_come_back_also_through_noise_and_shuffling(machine):
    compiled = nm.compile_machine(machine)
    for network in (compiled, perturbed(nm.compile_machine(machine, 1.3 * compiled.gain), 0.25)):
        result = nm.extract(network, max_steps=10**5)
        assert nm.compare(result.machine, machine)
        assert (result.fidelity, result.counterexample) == (1, None)


@pytest.mark.parametrize("noise", [0, pytest.param(0.5, marks=pytest.mark.slow)])
def test_a_lock_that_random_words_never_open(noise):
    lock = combination_lock(1000)
    network = nm.compile_machine(lock)
    assert nm.compare(nm.extract(perturbed(network, noise) if noise else network).machine, lock)


@pytest.mark.parametrize("method", ["kmeans", "grid", "forgy", "gmm"])
def test_classic_methods_on_a_saturated_network(method):
    parity = nm.named_machine("parity")
    result = nm.extract(nm.compile_machine(parity, 40.0), method=method, clusters=5)
    assert result.machine.state_count == 2 and nm.compare(result.machine, parity)
    assert min(result.support.values()) > 0


@pytest.mark.parametrize("method", ["kmeans", "grid", "forgy", "gmm"])
def test_classic_methods_on_a_function_that_writes_outputs(method):
    """Its outputs serve for hidden vectors, and here each tells the state."""
    rows = {"p": {"a": ("q", "y"), "b": ("p", "x")}, "q": {"a": ("p", "x"), "b": ("q", "y")}}
    machine = nm.Mealy(rows)
    system = System(machine)
    result = nm.extract(system.network, method=method, max_steps=3000)
    assert nm.compare(result.machine, machine) and () not in system.asked


class Brackets(nm.Network):
    """Counts the depth, and remembers having gone below zero."""

    inputs = ("(", ")")

    def start(self):
        return np.zeros(2)

    def step(self, states, symbols):
        depth = states[:, 0] + 1 - 2 * symbols
        broken = (states[:, 1] > 0) | (depth < 0)
        return np.column_stack([np.where(broken, 0, depth), broken])

    def readout(self, states):
        return 0.5 - states.sum(axis=1)


@pytest.mark.slow
def test_deep_states_of_a_loose_network_that_random_words_miss():
    machine = silent_stages(1)
    result = nm.extract(Blurred(machine))
    assert nm.compare(result.machine, machine) and result.verdict == "faithful"


@pytest.mark.parametrize("seed", [0, 1, 4])
def test_a_counter_gets_an_honest_verdict(seed):
    network = Brackets()
    result = nm.extract(network, seed, max_steps=10**6)
    assert result.verdict == "approximate" and "not look finite-state" in str(result)
    assert network.accepts(result.counterexample) != result.machine.accepts(result.counterexample)
    assert "counter or a stack" in str(result) and len(result.states_by_depth) > 3
    assert all(states <= depth + 2 for depth, states in result.states_by_depth.items())
    assert len(result.candidates) > 2
    assert nm.verify(network, result.machine).status == "refuted"


def test_untrained_networks_get_an_honest_verdict():
    torch.manual_seed(0)
    constant, chaotic = Model("GRU"), Model("RNN", classes=3)
    with torch.no_grad():
        constant.last.bias.fill_(5)
        chaotic.core.weight_hh_l0.mul_(6)
    assert "is it trained?" in str(nm.extract(nm.from_torch(constant, "abc")))
    result = nm.extract(nm.from_torch(chaotic, "abc", "xyz"), max_steps=10**5, max_states=50)
    assert result.verdict == "approximate" and result.fidelity < 0.5
    assert result.machine.state_count <= 50


def test_a_mistake_in_ones_own_network_is_named():
    class Wrong(Brackets):
        outputs = ("x", "y", "z")

    with pytest.raises(nm.NeuromataError, match="readout"):
        nm.extract(Wrong())


def test_extraction_on_ones_own_words():
    """On words that never nest more than twice, a counter is a small machine."""
    shallow = nm.from_regex(r"(\((\(\))*\))*")
    words = [word for length in (4, 8, 12) for word in nm.sample_words(shallow, length, 30)]
    result = nm.extract(Brackets(), sample=nm.Sample(words))
    assert result.fidelity == 1 and result.machine.state_count <= 4


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize("name", shared_networks())
def test_trained_networks(name):
    network, target, _ = shared_network(name)
    result = nm.extract(network)
    if "mqtt" in name:
        # These two never learned three of the 18 states well; see docs/figures/extraction.md.
        # They have no gap, so which machine fits best depends on the processor's rounding.
        assert result.verdict == "approximate" and result.machine.state_count >= 14
    else:
        assert nm.compare(result.machine, target)
        # The Bluetooth network has a twelfth state of its own, so its gap is not clear.
        assert result.verdict != "approximate" or "ble" in name
    if (word := result.counterexample) is not None:
        assert behaviour(network, word) != behaviour(result.machine, word)


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize("folder", ["published", "more"])
def test_published_networks(folder):
    folder = SHARED / "networks" / folder
    for name, facts in json.loads((folder / "index.json").read_text()).items():
        nonlinearity = "relu" if facts["cell"] == "relu" else "tanh"
        result = nm.extract(nm.load_network(folder / name, facts["inputs"], None, nonlinearity))
        target = nm.load_machine(folder / facts["target"])
        assert nm.compare(result.machine, target, ignore_empty=True), name
        assert result.verdict != "approximate" and result.assumptions, name


def test_a_saturating_view_does_not_make_a_counter_exact():
    class Viewed(Brackets):
        def hidden(self, states):
            return np.minimum(states, 12)

    assert nm.extract(Viewed(), max_steps=10**5).verdict != "exact"


def test_too_small_a_budget_is_said():
    with pytest.raises(nm.LimitError, match="--max-states"):
        nm.extract(
            nm.compile_machine(nm.named_machine("tomita3")),
            method="kmeans",
            clusters=8,
            max_states=2,
        )
