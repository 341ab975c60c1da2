"""A model's own decision is ours, whether it gives logits, probabilities or their logarithms."""

import math

import numpy as np
import pytest
import torch
from torch.nn.functional import log_softmax, logsigmoid, softplus
from torch_models import Custom, exported, scores_after

import neuromata as nm
from neuromata.neural.network import traits_of

WORDS = np.random.default_rng(0).integers(3, size=(60, 5))
HALF, LOG_HALF = 0.5, math.log(0.5)


def two_classes(logit):
    return torch.cat([0 * logit, logit], -1)


ENDINGS = {
    "logsigmoid": (logsigmoid, LOG_HALF),
    "a column of log_softmax": (lambda z: log_softmax(two_classes(z), -1)[:, 1], LOG_HALF),
    "a column of softmax": (lambda z: two_classes(z).softmax(-1)[:, 1], HALF),
    "log": (lambda z: (z.sigmoid() + 1e-9).log(), LOG_HALF),
    "clamp": (lambda z: z.sigmoid().clamp(1e-4, 1 - 1e-4), HALF),
    "double": (lambda z: z.sigmoid().double(), HALF),
    "detach": (lambda z: z.sigmoid().detach(), HALF),
    "t": (lambda z: z.sigmoid().t(), HALF),
    "flatten": (lambda z: z.sigmoid().flatten(), HALF),
    "no_grad": (torch.no_grad()(torch.sigmoid), HALF),
    "by tanh": (lambda z: 0.5 + 0.5 * z.tanh(), HALF),
    "tanh": (torch.tanh, 0),
    "a bool": (lambda z: z > 0, HALF),
}


def model(ending, gain=1.0):
    """It accepts about half of the words. At a gain of 1 it is as unsure as an untrained one."""
    module = Custom(lambda m, x: ending(m.head(m.steps(x)[:, -1].relu())))
    with torch.no_grad():
        module.head.weight *= gain
        module.head.bias -= module.head(module.steps(torch.tensor(WORDS))[:, -1].relu()).mean()
    return module


def assert_decides_as(network, module, threshold):
    due = (module(torch.tensor(WORDS)).flatten() > threshold).tolist()
    assert network.process(WORDS).accepted.tolist() == due and len(set(due)) == 2


@pytest.mark.parametrize("name", ENDINGS)
def test_a_modules_last_operations_do_not_matter(name):
    ending, threshold = ENDINGS[name]
    assert_decides_as(nm.from_torch(model(ending), "abc"), model(ending), threshold)


@pytest.mark.parametrize("name", ["logsigmoid", "log", "double", "flatten", "clamp", "tanh"])
def test_nor_do_an_onnx_files(tmp_path, name):
    ending, threshold = ENDINGS[name]
    path = exported(model(ending), torch.tensor(WORDS[:1]), tmp_path / "m.onnx")
    assert_decides_as(nm.load_network(path, "abc"), model(ending), threshold)


def test_a_probability_that_is_second_in_a_tuple():
    network = nm.from_torch(model(lambda z: (z.expand(-1, 9), z.sigmoid())), "abc")
    assert_decides_as(network, model(torch.sigmoid), HALF)
    assert "gives probabilities" in " ".join(traits_of(network).assumptions)


@pytest.mark.parametrize("shift", [0.3, -0.3, 5])
def test_logits_that_look_like_something_else_stay_logits(shift):
    module = model(lambda z: z + shift, gain=0.1)
    due = module(torch.tensor(WORDS)).detach()
    np.testing.assert_allclose(scores_after(nm.from_torch(module, "abc"), WORDS), due, atol=1e-5)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("name", ["logsigmoid", "clamp"])
def test_without_weights_to_vary_only_sure_values_decide(name):
    (ending, threshold), example = ENDINGS[name], torch.tensor(WORDS)
    sure, unsure = (model(ending, gain).eval() for gain in (100, 1))
    frozen = [torch.jit.freeze(torch.jit.trace(each, example)) for each in (sure, unsure)]
    assert_decides_as(nm.from_torch(frozen[0], "abc"), sure, threshold)
    with pytest.raises(nm.NeuromataError, match=r"may be logits or .*probabilities.*--scores"):
        nm.from_torch(frozen[1], "abc")
    scores = "probabilities" if threshold == HALF else "log-probabilities"
    assert_decides_as(nm.from_torch(frozen[1], "abc", scores=scores), unsure, threshold)


@pytest.mark.parametrize(
    "ending",
    [
        softplus,
        torch.exp,
        lambda z: 100 * z.sigmoid(),
        lambda z: two_classes(z).softmax(-1).max(-1),
    ],
)
def test_numbers_that_can_only_accept_are_refused(ending):
    with pytest.raises(nm.NeuromataError, match="--scores"):
        nm.from_torch(model(ending), "abc")


@pytest.mark.parametrize(
    ("table", "ending"),
    [([0.1, 0.9], torch.log), ([0.0, 0.9], torch.clone), ([0.2, 0.7], torch.clone)],
)
def test_weights_that_are_probabilities_give_no_machine_of_one_state(table, ending):
    module = Custom(lambda m, x: ending(m.embedding(x)[:, -2:, 0].mean(1)))
    module.embedding = torch.nn.Embedding.from_pretrained(torch.tensor(table)[:, None])
    with pytest.raises(nm.NeuromataError, match="--scores"):
        nm.extract(nm.from_torch(module, "ab"), max_steps=2000)


def test_a_count_is_no_probability():
    class Ones(torch.nn.Module):
        def forward(self, tokens):
            return tokens[:, 15:].float().sum(1)

    network = nm.from_torch(Ones(), "ab")
    assert network.accepts("b" * 20) and not network.accepts("a" * 20)


def test_a_language_model_that_ends_in_a_softmax():
    module = Custom(lambda m, x: m.head(m.steps(x)).softmax(2).clamp(min=1e-9), classes=3)
    network = nm.from_torch(module, "ab", bos=2, eos=2, language_model=True)
    due = module(torch.tensor([[2, 1, 0]]))[:, -1].detach()
    np.testing.assert_allclose(scores_after(network, [[1, 0]]), due, atol=1e-6)
