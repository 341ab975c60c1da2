import argparse
import copy
import json

import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch
from helpers import FIXTURES, behaviour, machines, words_up_to
from hypothesis import given
from torch_models import Model

import neuromata as nm
from neuromata.neural import files
from neuromata.neural.architectures.fixed import FixedNetwork, checked_array
from neuromata.neural.network import start_states


@given(machines())
def test_saving_keeps_everything(tmp_path, machine):
    compiled = nm.compile_machine(machine)
    for network in (compiled, compiled.dense()):
        nm.save_network(network, tmp_path / "n.safetensors")
        back = nm.load_network(tmp_path / "n.safetensors")
        assert nm.describe(back) == nm.describe(network)
        assert (back.trace("abba") == network.trace("abba")).all()
        assert all(behaviour(back, word) == behaviour(machine, word) for word in words_up_to(2))


@pytest.mark.parametrize(
    ("name", "machine"),
    [("compiled", "bit-stuffing"), ("dense", "login"), ("trained", "parity"), ("elman", "tomita4")],
)
def test_version_1_files_still_open(name, machine):
    network = nm.load_network(FIXTURES / f"network-v1-{name}.safetensors")
    assert nm.verify(network, nm.named_machine(machine)).status == "proved"


def edited(path, change):
    nm.save_network(nm.compile_machine(nm.named_machine("login")), path)
    with safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata()
    tensors, settings = safetensors.numpy.load_file(path), json.loads(metadata["neuromata"])
    change(tensors, settings)
    safetensors.numpy.save_file(tensors, path, metadata | {"neuromata": json.dumps(settings)})
    return path


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t, s: t["initial_state"].fill(np.nan), "NaN"),
        (lambda t, s: t["feeds"].fill(99), "outside"),
        (lambda t, s: t.pop("feeds"), "damaged"),
        (lambda t, s: s.update(gain=float("nan")), "gain"),
        (lambda t, s: s.update(version=2), "upgrade"),
        (lambda t, s: s.update(controls=["advance"]), "controls"),
    ],
)
def test_a_damaged_file(tmp_path, change, message):
    with pytest.raises(nm.NeuromataError, match=rf"n\.safetensors: .*{message}"):
        nm.load_network(edited(tmp_path / "n.safetensors", change))


def test_truncated_and_foreign_files(file):
    whole = edited(file("whole.safetensors", ""), lambda *_: None).read_bytes()
    foreign = safetensors.numpy.save({"conv.weight": np.zeros((2, 2))})
    for content in (whole[:-5], whole[:20], b"", b"digraph {}", b"PK\x03\x04 cut", foreign):
        with pytest.raises(nm.NeuromataError, match=r"truncated|no recurrent layer"):
            nm.load_network(file("n.safetensors", content))


@pytest.mark.parametrize(
    "options",
    [
        {"cell": "RNN"},
        {"cell": "RNN", "nonlinearity": "relu", "num_layers": 2, "classes": 2},
        {"cell": "GRU", "num_layers": 3, "embedding": 5, "classes": 4},
        {"cell": "GRU", "bias": False, "head_bias": False, "embedding": 20, "classes": 5},
        {"cell": "LSTM", "num_layers": 2, "units": 33, "embedding": 33},
        {"cell": "LSTM", "units": 3, "classes": 3},
    ],
)
def test_imported_steps_match_pytorch(options, tmp_path):
    torch.manual_seed(0)
    model, words = Model(**options), torch.randint(3, (45, 25))
    safetensors.torch.save_file(model.state_dict(), tmp_path / "m.safetensors")
    optimizer = torch.optim.Adam(model.parameters()).state_dict()
    torch.save({"epoch": 3, "model": model.state_dict(), "optimizer": optimizer}, tmp_path / "m.pt")
    table = "none" if options.get("units") == 3 else None  # all its matrices are square
    networks = [
        nm.load_network(path, "abc", None, options.get("nonlinearity", "tanh"), embedding=table)
        for path in tmp_path.iterdir()
    ]
    nm.save_network(networks[0], tmp_path / "again.safetensors")
    for network in (
        *networks,
        nm.from_torch(model, "abc"),
        nm.load_network(tmp_path / "again.safetensors"),
    ):
        states = start_states(network, len(words))
        for column, logits in zip(words.T.numpy(), model(words).detach().unbind(1), strict=True):
            states = network.step(states, column)
            np.testing.assert_allclose(network.readout(states), logits, atol=5e-6)


def test_half_precision_files(tmp_path):
    model = Model("GRU", embedding=4).bfloat16()
    safetensors.torch.save_file(model.state_dict(), tmp_path / "m.safetensors")
    loaded = nm.load_network(tmp_path / "m.safetensors", "abc")
    assert np.allclose(loaded.trace("abc"), nm.from_torch(model, "abc").trace("abc"), atol=1e-6)


@pytest.mark.parametrize(
    ("content", "inputs", "message"),
    [
        (lambda: Model("GRU"), "abc", "whole module.*state_dict"),
        (lambda: Model("GRU", bidirectional=True).state_dict(), "abc", "bidirectional.*from_torch"),
        (
            lambda: Model("GRU").state_dict() | {"norm.weight": torch.ones(20)},
            "abc",
            "unexplained.*norm",
        ),
        (lambda: Model("GRU").state_dict(), "ab", "reads 3 symbols, but 2"),
        (lambda: Model("GRU").state_dict() | {"last.bias": torch.tensor([np.nan])}, "abc", "NaN"),
        (
            lambda: {"a": Model("GRU").state_dict(), "b": Model("RNN").state_dict()},
            "abc",
            "2 state dicts",
        ),
    ],
)
def test_refusals_give_the_remedy(tmp_path, content, inputs, message):
    torch.save(content(), tmp_path / "m.pt")
    with pytest.raises(nm.NeuromataError, match=message):
        nm.load_network(tmp_path / "m.pt", inputs)


def test_the_nonlinearity_is_never_guessed(tmp_path):
    weights, path = Model("RNN").state_dict(), tmp_path / "m.pt"
    torch.save(weights, path)
    with pytest.raises(nm.NeuromataError, match=r"tanh or ReLU.*--nonlinearity"):
        nm.load_network(path, "abc")
    for settings in ({"nonlinearity": "relu"}, argparse.Namespace(nonlinearity="relu")):
        torch.save({"model": weights, "args": settings}, path)
        assert nm.load_network(path, "abc").cell == "relu"
    torch.save({"model": Model("GRU").state_dict(), "args": settings}, path)
    assert nm.load_network(path, "abc").cell == "gru"
    safetensors.torch.save_file(weights, tmp_path / "m.safetensors", {"nonlinearity": "tanh"})
    assert nm.load_network(tmp_path / "m.safetensors", "abc").cell == "tanh"


class Leaky(FixedNetwork):
    """All that a new architecture needs, to be stored in a file."""

    _type, _keywords = "leaky", ("inputs", "outputs", "drive", "leak")

    def __init__(self, *, inputs, outputs, drive, leak, assumptions=(), ground_truth=None):
        super().__init__(inputs, outputs, assumptions, ground_truth)
        self.drive, self.leak = checked_array(drive, "drive", (len(inputs), 1)), leak

    def start(self):
        return np.zeros(1)

    def step(self, states, symbols):
        return np.tanh(self.leak * states + self.drive[symbols])

    def readout(self, states):
        return states


def test_a_new_architecture_needs_only_its_class_and_an_entry(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "IN_FILES", (*files.IN_FILES, Leaky))
    network = Leaky(inputs="ab", outputs=(), drive=[[2], [-2]], leak=0.5, assumptions=["so"])
    nm.save_network(network, tmp_path / "n.safetensors")
    for back in (nm.load_network(tmp_path / "n.safetensors"), copy.deepcopy(network)):
        assert (back.trace("abba") == network.trace("abba")).all()
        assert nm.describe(back) == nm.describe(network)


@pytest.mark.parametrize(
    ("subject", "message"),
    [
        (nm.named_machine("parity"), "expected a neuromata.Network, not DFA"),
        (nm.from_function(lambda words: [True] * len(words), "a"), r"n\.safetensors: .*no weights"),
    ],
)
def test_what_has_no_weights_is_not_saved(subject, message, tmp_path):
    with pytest.raises(nm.NeuromataError, match=message):
        nm.save_network(subject, tmp_path / "n.safetensors")
    assert not any(tmp_path.iterdir())
