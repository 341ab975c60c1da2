"""Three tiny networks that PyTorch trained (benchmarks/zoo_fixtures.py), from file to verdict."""

import pytest
import torch
from helpers import FIXTURES
from torch_models import shared_scores

import neuromata as nm


@pytest.mark.parametrize(
    ("name", "cell"), [("tomita4", "rnn"), ("tomita7", "gru"), ("login", "lstm")]
)
def test_a_trained_network_is_imported_extracted_and_decided(name, cell):
    path, target = FIXTURES / "trained" / f"{name}-{cell}.safetensors", nm.named_machine(name)
    network = nm.load_network(path, nonlinearity="tanh")
    assert nm.compare(nm.extract(network).machine, target)

    # Each learned its target on short words, and loses count on longer ones.
    verdict = nm.verify(network, target)
    assert verdict.status == "refuted"
    word, facts = verdict.counterexample, {"cell": cell, "hidden": 8, "layers": 1}
    logits = shared_scores(path, facts | {"inputs": target.inputs}, word)
    if target.is_acceptor:
        assert bool(logits > 0) == network.accepts(word) != target.accepts(word)
    else:
        assert target.outputs[torch.argmax(logits)] == network.run(word)[-1] != target.run(word)[-1]
