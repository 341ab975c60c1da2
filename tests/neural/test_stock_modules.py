"""Which modules are stock networks, and so provable. Any other is run as it is."""

import copy

import pytest
import torch
from torch import nn
from torch.nn.functional import one_hot
from torch_models import WORDS, Custom, Model, assert_answers

import neuromata as nm
from neuromata.neural.network import traits_of


def with_zero_row(m, x):
    return m.head(torch.cat([torch.zeros(len(x), 1, 6), m.steps(x)], 1))


def flattened(m, x):
    batch, length = x.shape
    return m.head(m.steps(x).reshape(batch * length, -1)).view(batch, length, -1)


def guarded(m, x):
    if x.size(1) == 0:
        return m.head(torch.zeros(x.size(0), 6))
    return m.head(m.steps(x)[:, x.size(1) - 1])


STOCK = {
    "each step": Custom(lambda m, x: m.head(m.steps(x))),
    "last step": Custom(lambda m, x: m.head(m.steps(x)[:, -1, :]), "RNN", nonlinearity="relu"),
    "h_n": Custom(lambda m, x: m.head(m.rnn(m.embedding(x))[1][0][-1]), "LSTM", num_layers=2),
    "explicit zeros": Custom(
        lambda m, x: m.head(m.rnn(m.embedding(x), torch.zeros(1, x.size(0), 6))[0]), classes=2
    ),
    "time first": Custom(lambda m, x: m.head(m.steps(x.T)[-1]), batch_first=False),
    "one-hot": Custom(lambda m, x: m.head(m.rnn(one_hot(x, 4).float())[0])),
    "dropout": Custom(lambda m, x: m.head(nn.functional.dropout(m.steps(x), 0.5, m.training))),
    "tied": Custom(lambda m, x: nn.functional.linear(m.steps(x), m.embedding.weight[:2]), units=4),
    "zero row": Custom(with_zero_row),
    "padded": Custom(lambda m, x: m.head(nn.functional.pad(m.steps(x), (0, 0, 1, 0)))[..., :]),
    "flattened": Custom(flattened),
    "guard for the empty word": Custom(guarded),
}


@pytest.mark.parametrize("name", STOCK)
def test_a_stock_module_becomes_a_recurrent_network(name):
    network = nm.from_torch(STOCK[name], "abc")
    assert type(network) is nm.RecurrentNetwork
    assert_answers(network, copy.deepcopy(STOCK[name]).eval()(torch.tensor(WORDS)))
    assert "forward is this stock" in traits_of(network).assumptions[0]


def late_branch(m, x):
    return m.head(m.steps(x)) * -1 if x.shape[1] > 2000 else m.head(m.steps(x))


def caught_branch(m, x):
    try:
        long = x.shape[1] >= 2000
    except Exception:
        long = False
    return -m.head(m.steps(x)) if long else m.head(m.steps(x))


def counted(m, x):
    steps = m.steps(x)
    for _ in range(2000, len(x[0])):
        steps = -steps
    return m.head(steps)


def edited(change, **options):
    module = Custom(lambda m, x: m.head(m.steps(x)), **options)
    change(module)
    return module


def started(m, x):
    return m.head(m.rnn(m.embedding(x), torch.full((1, len(x), 6), 1e-6))[0])


def silent_lstm():
    module = Custom(lambda m, x: m.head(m.rnn(m.embedding(x))[1][1][-1]), "LSTM")
    for weight in module.rnn.parameters():
        nn.init.zeros_(weight)
    return module


OTHERS = {
    "relu": Custom(lambda m, x: m.head(m.steps(x).relu())),
    "mean": Custom(lambda m, x: m.head(m.steps(x).mean(1))),
    "max": Custom(lambda m, x: m.head(m.steps(x).max(1).values)),
    "scaled embedding": Custom(lambda m, x: m.head(m.rnn(m.embedding(x) * 2)[0])),
    "head on c": Custom(lambda m, x: m.head(m.rnn(m.embedding(x))[1][1][-1]), "LSTM"),
    "head on a c that equals h so far": silent_lstm(),
    "head on the first layer": Custom(
        lambda m, x: m.head(m.rnn(m.embedding(x))[1][0]), num_layers=2
    ),
    "first step": Custom(lambda m, x: m.head(m.steps(x)[:, 0])),
    "reversed": Custom(lambda m, x: m.head(m.steps(x.flip(1))[:, -1])),
    "bidirectional": Custom(lambda m, x: m.head(m.steps(x)[:, -1]), bidirectional=True),
    "max_norm": edited(lambda m: setattr(m.embedding, "max_norm", 0.5)),
    "a hook": edited(lambda m: m.head.register_forward_hook(lambda *a: a[2].clamp(max=50))),
    "a tiny h0": Custom(started),
    "a clamp that no probe reaches": Custom(lambda m, x: m.head(m.steps(x).clamp(max=50))),
    "a window that no probe fills": Custom(lambda m, x: m.head(m.steps(x[:, -2000:])[:, -1])),
    "a branch on the length": Custom(late_branch),
    "a branch that catches errors": Custom(caught_branch),
    "a loop over the length": Custom(counted),
    "a branch on the tokens": Custom(
        lambda m, x: m.head(m.steps(x))[:, -1] if x.sum() < 10**7 else torch.zeros(len(x), 1)
    ),
    "two linear layers": edited(
        lambda m: setattr(m, "head", nn.Sequential(nn.Linear(6, 1), nn.Linear(1, 1, bias=False)))
    ),
    "another answer for the empty word": Custom(
        lambda m, x: m.head(m.steps(x)[:, -1]) if x.shape[1] else torch.ones(len(x), 1)
    ),
}


@pytest.mark.parametrize("name", OTHERS)
def test_any_other_module_is_run_as_it_is(name):
    network = nm.from_torch(OTHERS[name], "abc")
    assert not isinstance(network, nm.RecurrentNetwork)
    assert_answers(network, copy.deepcopy(OTHERS[name])(torch.tensor(WORDS)))


def test_a_relu_before_the_head_is_not_proved_away():
    module = Custom(lambda m, x: m.head(m.steps(x).relu()), "RNN", symbols=2, width=1, units=1)
    module.load_state_dict(
        {name: torch.zeros_like(weight) for name, weight in module.state_dict().items()}
        | {"embedding.weight": torch.tensor([[-3.0], [3.0]]), "rnn.weight_ih_l0": torch.ones(1, 1)}
        | {"head.weight": torch.ones(1, 1), "head.bias": torch.tensor([0.5])}
    )
    without_relu = nm.from_regex("([ab]*b)?")
    assert nm.verify(nm.from_torch(module, "ab"), without_relu).status == "refuted"


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning")
def test_traced_modules():
    stock = Model("RNN", embedding=4, nonlinearity="relu")
    traced = torch.jit.trace(stock, torch.tensor(WORDS))
    for network in (nm.from_torch(traced, "abc"), nm.load_network(traced, "abc", None, "relu")):
        assert network.cell == "relu"
        assert_answers(network, stock(torch.tensor(WORDS)))
    for name in ("relu", "a window that no probe fills", "head on a c that equals h so far"):
        network = nm.from_torch(torch.jit.trace(OTHERS[name], torch.tensor(WORDS)), "abc")
        assert not isinstance(network, nm.RecurrentNetwork)
        assert_answers(network, OTHERS[name](torch.tensor(WORDS)))


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_a_cast_is_an_assumption(dtype):
    network = nm.from_torch(Model("GRU", embedding=4).to(dtype), "abc")
    assert str(dtype)[6:] in " ".join(traits_of(network).assumptions)


def test_without_a_forward_the_weights_are_all_there_is():
    stock = STOCK["each step"]
    parts = {name: getattr(stock, name) for name in ("embedding", "rnn", "head")}
    network = nm.from_torch(nn.ModuleDict(parts), "abc")
    assert_answers(network, stock(torch.tensor(WORDS)))
    assert "straight on the last h" in " ".join(traits_of(network).assumptions)
    square = {"first": nn.Linear(4, 4, bias=False), "rnn": stock.rnn, "head": stock.head}
    with pytest.raises(nm.NeuromataError, match=r"unexplained.*first"):
        nm.from_torch(nn.ModuleDict(square), "abcd")
    with pytest.raises(nm.NeuromataError, match="where 'between' acts"):
        nm.from_torch(nn.ModuleDict(parts | {"between": nn.ReLU()}), "abc")
