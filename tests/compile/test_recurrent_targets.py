"""The Elman network, the GRU and the LSTM, in stock PyTorch and in our own kernels."""

import json

import numpy as np
import pytest
import safetensors.torch
import torch
from helpers import behaviour, machines, words_up_to
from hypothesis import given, settings
from hypothesis import strategies as st
from protocols import PROTOCOLS, answers_along
from stock import CELLS, recurrent_in_pytorch

import neuromata as nm


def check_in_pytorch(machine, architecture, path, length, dtype=torch.float32, **options):
    nm.save_network(nm.compile_machine(machine, architecture=architecture, **options), path)
    word = np.random.default_rng(0).integers(len(machine.inputs), size=length)
    _, logits = recurrent_in_pytorch(path, architecture, word, dtype)
    said = logits[:, 0] > 0 if machine.is_acceptor else logits.argmax(1)
    assert said.tolist() == answers_along(machine, word)


@pytest.mark.parametrize("architecture", CELLS)
@pytest.mark.parametrize(("kind", "states"), [("dfa", 1), ("dfa", 40), ("mealy", 9), ("moore", 20)])
@pytest.mark.parametrize("mix", [False, True])
def test_stock_pytorch_runs_it(architecture, kind, states, mix, tmp_path):
    machine, path = nm.random_machine(kind, states, 3, 4, seed=states), tmp_path / "n.safetensors"
    check_in_pytorch(machine, architecture, path, 500, mix=mix)
    with safetensors.safe_open(path, "pt") as file:
        assert json.loads(file.metadata()["inputs"]) == ["a", "b", "c"]
    network = nm.load_network(path)
    assert mix or network.units <= machine.transition_count + 1
    assert nm.verify(network, machine).status == "proved"


@pytest.mark.parametrize("architecture", CELLS)
@pytest.mark.parametrize("path", PROTOCOLS, ids=lambda path: path.stem)
def test_protocols(architecture, path, tmp_path):
    check_in_pytorch(nm.load_machine(path), architecture, tmp_path / "n.safetensors", 300)


@pytest.mark.parametrize("architecture", ["gru", "lstm"])
def test_the_plain_gated_code_survives_bfloat16(architecture, tmp_path):
    machine = nm.random_machine("mealy", 30, 3, 4)
    check_in_pytorch(machine, architecture, tmp_path / "n.safetensors", 300, torch.bfloat16)


@settings(max_examples=60)
@given(
    machines(["dfa", "nfa", "mealy", "moore"]),
    st.sampled_from(list(CELLS)),
    st.booleans(),
    st.sampled_from([None, 40]),
)
def test_partial_machines_too(machine, architecture, mix, width):
    network = nm.compile_machine(machine, architecture=architecture, mix=mix, width=width)
    assert width in (None, network.units)
    assert all(behaviour(network, word) == behaviour(machine, word) for word in words_up_to(3))


@pytest.mark.parametrize("architecture", CELLS)
def test_after_a_missing_transition_no_logit_is_positive(architecture, tmp_path):
    machine = nm.Mealy({"p": {"a": ("q", "x")}, "q": {"a": ("p", "y"), "b": ("q", "x")}})
    path = tmp_path / "n.safetensors"
    nm.save_network(nm.compile_machine(machine, architecture=architecture), path)
    _, logits = recurrent_in_pytorch(path, architecture, [0, 1, 0, 1, 0])
    assert (logits > 0).tolist() == [[1, 0], [1, 0], [0, 1], [0, 0], [0, 0]]
    with pytest.raises(nm.WordError, match="no transition on 'b', at position 4"):
        nm.load_network(path).run("ababa")
    assert nm.verify(nm.load_network(path), machine).status == "proved"


@pytest.mark.parametrize("architecture", CELLS)
@pytest.mark.parametrize("mix", [False, True])
def test_the_ground_truth_reads_the_state(architecture, mix, tmp_path):
    machine, path = nm.random_machine("mealy", 7, 3, 2), tmp_path / "n.safetensors"
    nm.save_network(nm.compile_machine(machine, architecture=architecture, mix=mix, width=64), path)
    truth, word = nm.load_network(path).ground_truth, np.random.default_rng(0).integers(3, size=99)
    hidden, _ = recurrent_in_pytorch(path, architecture, word)
    if mix:
        on = np.array([list(map(int, row)) for row in truth["basis"]])
        assert 0.3 < on.mean() < 0.7
        hidden = hidden @ np.linalg.pinv(np.array(truth["levels"])[on])
    steps = [truth["steps"][unit] for unit in hidden[:, : len(truth["steps"])].argmax(1)]
    edges, state = {edge[:2]: edge[2:] for edge in machine.transitions()}, machine.starts[0]
    for symbol, step in zip(word, steps, strict=True):
        output, state = edges[state, machine.inputs[symbol]]
        assert step == {"input": machine.inputs[symbol], "output": output, "state": state}


@pytest.mark.parametrize("architecture", CELLS)
def test_the_least_width_and_no_inputs(architecture):
    machine = nm.random_machine("moore", 12, 5, 3)
    least = nm.compile_machine(machine, architecture=architecture).units
    network = nm.compile_machine(machine, architecture=architecture, mix=True, width=np.int8(least))
    assert network.run("abcde" * 50) == machine.run("abcde" * 50)
    with pytest.raises(nm.NeuromataError, match=f"at least {least}"):
        nm.compile_machine(machine, architecture=architecture, width=least - 1)
    for mix in (False, True):
        lonely = nm.DFA({"q": {}}, accepting=["q"])
        assert nm.compile_machine(lonely, architecture=architecture, mix=mix).accepts("")


@pytest.mark.parametrize("architecture", CELLS)
def test_what_is_refused(architecture):
    parity = nm.named_machine("parity")
    with pytest.raises(nm.NeuromataError, match="ε-moves"):
        nm.compile_machine(nm.named_machine("bit-stuffing"), architecture=architecture)
    with pytest.raises(nm.LimitError, match="weights"):
        nm.compile_machine(nm.random_machine("dfa", 50_000), architecture=architecture)
    with pytest.raises(nm.NeuromataError, match="takes no tight gain"):
        nm.compile_machine(parity, "tight", architecture=architecture)
    with pytest.warns(nm.NeuromataWarning, match="below the bound"):
        nm.compile_machine(parity, np.float32(0.5), architecture=architecture)
