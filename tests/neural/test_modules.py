"""`from_torch` on live modules: how they are called, and that their forward is the truth."""

import threading
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import one_hot
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from torch_models import WORDS, Custom, Model, assert_answers, scores_after

import neuromata as nm

RELU = Custom(lambda m, x: m.head(m.steps(x).relu()))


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
        nm.from_torch(RELU, "abc").accepts("")
    with pytest.raises(nm.WordError, match=r"word 2.*empty"):
        nm.from_torch(RELU, "abc").run_batch([[0], [-1]])
    module = Custom(lambda m, x: m.head(torch.cat([torch.ones(len(x), 1, 6), m.steps(x)], 1)))
    network = nm.from_torch(module, "abc")
    assert_answers(network, module.head(torch.ones(1, 6)), WORDS[:1, :0])
    assert network.trace("ab").shape == (3, 12)


def test_hidden_vectors_are_the_layers_own():
    module = RELU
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


@pytest.mark.parametrize("names", [["10"], ["xy"], [{"0": 1, "1": 0}], ["01", "xy"]])
def test_other_names_for_a_module_of_ours_are_not_ignored(names):
    module = nm.to_torch(nm.compile_machine(nm.named_machine("parity")))
    assert nm.from_torch(module, {"0": 0, "1": 1}).accepts("101")
    with pytest.raises(nm.NeuromataError, match="names its own"):
        nm.from_torch(module, *names)


@pytest.mark.parametrize(
    ("module", "arguments", "message"),
    [
        (len, {}, "from_function"),
        (Custom(lambda m, text: text.split()), {}, "failed on tokens.*wrap the module"),
        (RELU, {"device": "abacus"}, "the device 'abacus' cannot be used"),
        (RELU, {"device": "meta"}, "the device 'meta' cannot be used"),
        (Custom(lambda m, x: m.head(m.steps(x)) + torch.rand(1)), {"max_length": 9}, "run twice"),
        (Custom(lambda m, x: m.head(m.steps(x)).tolist()), {}, "logits have the shape"),
        (RELU, {"inputs": "abcd"}, "failed on tokens.*check inputs"),
        (RELU, {"inputs": {"a", "b"}}, "token order"),
        (RELU, {"inputs": {"a": -1}}, "whole number"),
        (RELU, {"outputs": "xyz"}, "1 classes, but 3 outputs"),
        (RELU, {"bos": "<s>"}, "bos must be a whole number"),
        (RELU, {"max_length": 0}, "max_length must"),
        (Model("GRU", classes=3), {"language_model": True}, "bos="),
    ],
)
def test_refusals(module, arguments, message):
    with pytest.raises(nm.NeuromataError, match=message):
        nm.from_torch(module, **{"inputs": "abc"} | arguments)
