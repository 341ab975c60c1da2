"""`from_torch` on live modules: their forward is the truth, and only a stock one is provable."""

import copy
import threading
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import one_hot
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from torch_models import Custom, Model, scores_after

import neuromata as nm
from neuromata.neural.readouts import traits_of

WORDS = np.random.default_rng(0).integers(3, size=(9, 14))


def assert_answers(network, logits, words=WORDS):
    expected = logits.detach().reshape(len(words), -1, logits.shape[-1])[:, -1]
    np.testing.assert_allclose(scores_after(network, words), expected, atol=2e-5)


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


@pytest.mark.parametrize(
    "wrap",
    [
        lambda logits: (logits, torch.zeros(3)),
        lambda logits: (None, logits.new_zeros(len(logits), 9), logits),
        lambda logits: {"loss": None, "logits": logits},
        lambda logits: {"scores": logits},
        lambda logits: SimpleNamespace(logits=logits),
        lambda logits: logits.squeeze(),
        lambda logits: logits.sigmoid(),
        lambda logits: logits.reshape(-1, 1),
    ],
)
@pytest.mark.parametrize("between", [lambda h: h, torch.relu, lambda h: h.mean(1)])
def test_forms_of_result(wrap, between):
    module = Custom(lambda m, x: wrap(m.head(between(m.steps(x)))))
    network = nm.from_torch(module, "abc")
    for words in (WORDS, WORDS[:1], WORDS[:, :1], WORDS[:1, :1]):
        assert_answers(network, module.head(between(module.steps(torch.tensor(words)))), words)


@pytest.mark.parametrize("squash", [torch.softmax, torch.log_softmax])
def test_a_softmax_changes_no_answer(squash):
    module = Custom(lambda m, x: squash(m.head(m.steps(x)), -1), classes=3)
    network = nm.from_torch(module, "abc", "xyz")
    assert type(network) is nm.RecurrentNetwork
    assert (network.run_batch(WORDS) == module(torch.tensor(WORDS)).argmax(2).numpy()).all()


@pytest.mark.parametrize("between", [lambda h: h, torch.relu])
@pytest.mark.parametrize(
    ("options", "encode"),
    [
        ({"width": 5}, lambda x: one_hot(x, 5).float()),
        ({"width": 1}, lambda x: x[..., None].float()),
        ({"width": 3, "batch_first": False}, lambda x: one_hot(x.T, 3).float()),
    ],
)
def test_forms_of_input(options, encode, between):
    module = Custom(lambda m, x: m.head(between(m.rnn(x)[0])), **options)
    logits = module(encode(torch.tensor(WORDS)))
    expected = logits if module.rnn.batch_first else logits.transpose(0, 1)
    assert_answers(nm.from_torch(module, "abc"), expected)


def test_further_arguments_and_packing():
    class Packing(Custom):
        def forward(self, words, lengths, hidden):
            packed = pack_padded_sequence(self.embedding(words), lengths.cpu(), True, False)
            return self.head(pad_packed_sequence(self.rnn(packed, hidden)[0], True)[0])

    module = Packing(None)
    network = nm.from_torch(module, "abc")
    assert type(network) is nm.RecurrentNetwork
    assert_answers(network, module(torch.tensor(WORDS), torch.full((9,), 14), None))


def test_a_transformer_that_pools_over_its_mask():
    class Pooling(Custom):
        def forward(self, words, mask):
            vectors = self.layer(self.embedding(words), src_key_padding_mask=mask)
            shown = (~mask)[..., None].float()
            return self.head((vectors * shown).sum(1) / shown.sum(1).clamp(min=1e-9))

    module = Pooling(None, width=6)
    module.layer = nn.TransformerEncoderLayer(6, 2, 8, batch_first=True).eval()
    logits = module(torch.tensor(WORDS), torch.zeros(WORDS.shape, dtype=torch.bool))
    assert_answers(nm.from_torch(module, "abc"), logits)


def test_a_module_that_takes_one_word_at_a_time():
    module = Custom(lambda m, x: m.head(m.steps(x.view(1, -1)).mean(1)))
    logits = torch.cat([module(word) for word in torch.tensor(WORDS)])
    assert_answers(nm.from_torch(module, "abc"), logits)


def test_named_tokens_with_bos_and_eos():
    module = Custom(lambda m, x: m.head(m.steps(x)), symbols=9)
    network = nm.from_torch(module, {"a": 7, "b": 2, "c": 4}, bos=np.int64(0), eos=[1, 8])
    tokens = [[0, *([7, 2, 4][n] for n in word), 1, 8] for word in WORDS]
    assert_answers(network, module(torch.tensor(tokens)))
    assert_answers(network, module(torch.tensor([[0, 1, 8]])), WORDS[:1, :0])
    assert not network.stepwise
    plain = nm.from_torch(module, {"a": 7, "b": 2, "c": 4})
    assert type(plain) is nm.RecurrentNetwork
    assert_answers(plain, module(torch.tensor(tokens)[:, 1:-2]))


def test_kinds_and_causality():
    steps = Custom(lambda m, x: m.head(m.steps(x).relu()), symbols=5, classes=3)
    tagger = nm.from_torch(steps, "abc", "xyz", bos=3, eos=4)
    assert (tagger.kind, tagger.stepwise) == ("mealy", True)
    logits = steps(torch.tensor(np.pad(WORDS, ((0, 0), (1, 1)), constant_values=((0, 0), (3, 4)))))
    assert (tagger.run_batch(WORDS) == logits[:, 1:-1].argmax(2).numpy()).all()
    pooled = Custom(lambda m, x: m.head(m.steps(x).mean(1)), classes=3)
    assert nm.from_torch(pooled, "abc", "xyz").kind == "moore"
    both_ways = Custom(lambda m, x: m.head(m.steps(x)), bidirectional=True)
    assert not nm.from_torch(both_ways, "abc").stepwise
    faintly = Custom(lambda m, x: m.head(m.steps(x)) + 1e-7 * x.sum(1)[:, None, None] ** 1.5)
    assert not nm.from_torch(faintly, "abc").stepwise


def test_the_empty_word():
    with pytest.raises(nm.WordError, match="no answer for the empty word"):
        nm.from_torch(OTHERS["relu"], "abc").accepts("")
    with pytest.raises(nm.WordError, match=r"word 2.*empty"):
        nm.from_torch(OTHERS["relu"], "abc").run_batch([[0], [-1]])
    module = Custom(lambda m, x: m.head(torch.cat([torch.ones(len(x), 1, 6), m.steps(x)], 1)))
    network = nm.from_torch(module, "abc")
    assert_answers(network, module.head(torch.ones(1, 6)), WORDS[:1, :0])
    assert network.trace("ab").shape == (3, 12)


def test_hidden_vectors_are_the_layers_own():
    module = OTHERS["relu"]
    steps = module.steps(torch.tensor([[0, 2, 1]]))[0].detach()
    trace = nm.from_torch(module, "abc").trace("acb")
    np.testing.assert_allclose(trace[1:], torch.cat([steps, steps.relu()], 1), atol=1e-6)


def test_the_length_limit_is_found_or_kept():
    places = nn.Embedding(37, 6)
    module = Custom(lambda m, x: m.head(m.steps(x) + places(torch.arange(x.shape[1]))), symbols=4)
    assert nm.describe(nm.from_torch(module, "abc", bos=3))["max_length"] == 36
    seen = []
    watched = Custom(lambda m, x: seen.append(x.shape[1]) or m.head(m.steps(x)))
    for limit in (1, 2, 5):
        network = nm.from_torch(watched, "abc", max_length=limit)
        assert_answers(
            network, watched.head(watched.steps(torch.tensor(WORDS[:, :1]))), WORDS[:, :1]
        )
        with pytest.raises(nm.WordError, match=f"at most {limit}"):
            network.accepts("a" * (limit + 1))
        assert max(seen) == limit


def test_the_users_module_is_left_as_it_was():
    def body(m, x):
        m.latest = m.steps(x)
        return m.head(m.norm(m.drop(m.latest).transpose(1, 2)).mean(2)) + 0 * torch.rand(1)

    module = Custom(body)
    module.drop, module.norm, module.lock = nn.Dropout(), nn.BatchNorm1d(6), threading.Lock()
    module(torch.tensor(WORDS))
    module.embedding.max_norm = 0.1
    module.head.eval().requires_grad_(False)

    def facts():
        parts = [(m.training, len(m._forward_hooks), sorted(vars(m))) for m in module.modules()]
        weights = [
            (t.tolist(), t.requires_grad) for t in module.state_dict(keep_vars=True).values()
        ]
        return parts, weights, torch.get_rng_state().tolist(), id(module.latest)

    before = facts()
    network = nm.from_torch(module, "abc")
    network.trace("abc")
    assert facts() == before
    logits = module.eval()(torch.tensor(WORDS))
    nn.init.zeros_(module.head.weight)
    assert_answers(network, logits)


def test_a_module_that_reaches_its_layers_through_a_closure():
    module = Custom(lambda _, x: module.head(module.drop(module.steps(x)).mean(1)))
    module.drop, module.embedding.max_norm = nn.Dropout(), 0.1
    weights = module.embedding.weight.tolist()
    network = nm.from_torch(module, "abc")
    scores = scores_after(network, WORDS)
    assert all(part.training and not part._forward_pre_hooks for part in module.modules())
    assert module.embedding.weight.tolist() == weights
    np.testing.assert_allclose(scores, module.eval()(torch.tensor(WORDS)).detach(), atol=1e-6)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("traced", [False, True])
def test_no_input_is_taken_for_the_padding(traced):
    module = Custom(lambda m, x: m.head(m.steps(x)))
    module.embedding = nn.Embedding(3, 4, padding_idx=0)
    given = torch.jit.trace(module, torch.tensor(WORDS)) if traced else module
    with pytest.raises(nm.NeuromataError, match=r"'a' would be the token 0.*--tokens"):
        nm.from_torch(given, "ab")
    assert_answers(
        nm.from_torch(given, {"a": 1, "b": 2}), module(torch.tensor(WORDS % 2 + 1)), WORDS % 2
    )
    assert_answers(nm.from_torch(given, ["<pad>", "a", "b"]), module(torch.tensor(WORDS)))


def test_a_module_stays_on_its_device_and_a_copy_goes_where_it_is_told():
    moves = []

    class Watched(Custom):
        def to(self, device):
            moves.append((self, device))
            return self

    module = Watched(lambda m, x: m.head(m.steps(x).relu()))
    nm.from_torch(module, "abc")
    assert not moves
    assert_answers(nm.from_torch(module, "abc", device="cpu"), module(torch.tensor(WORDS)))
    assert [(moved is module, str(device)) for moved, device in moves] == [(False, "cpu")]


def test_axes_of_equal_size_are_not_confused():
    module = Custom(lambda m, x: m.head(m.steps(x).mean(0)), classes=2, batch_first=False)
    words = np.array([[0, 1], [2, 2]])
    assert_answers(nm.from_torch(module, "abc"), module(torch.tensor(words.T)), words)
    for_the_loss = Custom(lambda m, x: m.head(m.steps(x).relu()).transpose(1, 2), classes=2)
    expected = for_the_loss(torch.tensor(words)).transpose(1, 2)
    assert_answers(nm.from_torch(for_the_loss, "abc"), expected, words)


def test_a_language_model_keeps_what_falls_outside_its_inputs():
    module = Custom(lambda m, x: m.head(m.steps(x)), symbols=7, classes=7)
    network = nm.from_torch(module, {"a": 1, "b": 3}, bos=[5, 6], eos=0, language_model=True)
    assert (network.kind, network.outputs, network.stepwise) == (
        "predictor",
        ("a", "b", "<end>"),
        True,
    )
    expected = module(torch.tensor([[5, 6, 3, 1]])).softmax(2)[:, 1:, [1, 3, 0]].detach()
    np.testing.assert_allclose(network.evaluate(np.array([[1, 0]])).scores, expected, atol=1e-6)
    endless = nm.from_torch(module, "ab", bos=5, language_model=True)
    assert not endless.evaluate(np.array([[1, 0]])).scores[..., -1].any()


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


@pytest.mark.parametrize(
    ("module", "arguments", "message"),
    [
        (len, {}, "from_function"),
        (Custom(lambda m, text: text.split()), {}, "failed on tokens.*wrap the module"),
        (OTHERS["relu"], {"device": "abacus"}, "the device 'abacus' cannot be used"),
        (OTHERS["relu"], {"device": "meta"}, "the device 'meta' cannot be used"),
        (Custom(lambda m, x: m.head(m.steps(x)) + torch.rand(1)), {"max_length": 9}, "run twice"),
        (Custom(lambda m, x: m.head(m.steps(x)).tolist()), {}, "logits have the shape"),
        (OTHERS["relu"], {"inputs": "abcd"}, "failed on tokens.*check inputs"),
        (OTHERS["relu"], {"inputs": {"a", "b"}}, "token order"),
        (OTHERS["relu"], {"inputs": {"a": -1}}, "whole number"),
        (OTHERS["relu"], {"outputs": "xyz"}, "1 classes, but 3 outputs"),
        (OTHERS["relu"], {"bos": "<s>"}, "bos must be a whole number"),
        (OTHERS["relu"], {"max_length": 0}, "max_length must"),
        (Model("GRU", classes=3), {"language_model": True}, "bos="),
    ],
)
def test_refusals(module, arguments, message):
    with pytest.raises(nm.NeuromataError, match=message):
        nm.from_torch(module, **{"inputs": "abc"} | arguments)
