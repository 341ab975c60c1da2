"""A causal model's prefixes are computed once, and give what whole runs give."""

import numpy as np
import pytest
import torch
from torch_models import Custom, tiny

import neuromata as nm
from neuromata.automata.learning.word_rows import cut
from neuromata.neural.adapters import prefix_cache
from neuromata.neural.network import traits_of

TOKENS, PROMPT = {"a": 5, "b": 6, "c": 7}, [3, 4, 8, 4, 3]
LARGE = {"max_position_embeddings": 40, "num_hidden_layers": 2, "initializer_range": 0.5}
LLAMA = LARGE | {"intermediate_size": 8, "num_key_value_heads": 1}


class Stateful(Custom):
    def forward(self, words, hidden=None):
        steps, hidden = self.rnn(self.embedding(words), hidden)
        return self.head(self.body(steps)), hidden


MODELS = {
    "GPT-2": lambda: tiny("GPT2LMHeadModel", **LARGE),
    "Llama": lambda: tiny("LlamaForCausalLM", **LLAMA),
    "a sliding window": lambda: tiny("MistralForCausalLM", sliding_window=4, **LLAMA),
    "ALiBi": lambda: tiny("BloomForCausalLM", **LARGE),
    "RoBERTa": lambda: tiny("RobertaForCausalLM", is_decoder=True, **LLAMA),
    "Mamba": lambda: tiny("MambaForCausalLM", **LARGE),
    "an LSTM": lambda: Stateful(torch.relu, "LSTM", symbols=9, classes=9, num_layers=2),
}


def counted(network):
    """A list that gets the number of tokens of each run."""
    sizes = []
    table = next(m for m in network.runner.module.modules() if isinstance(m, torch.nn.Embedding))
    table.register_forward_hook(lambda _, given, __: sizes.append(given[0].numel()))
    return sizes


def ragged(generator, count=12, longest=20):
    words = generator.integers(3, size=(count, longest))
    words[: count // 2, :4] = 0
    return cut(words, generator.integers(1, longest + 1, size=count))


def whole_runs(module, words):
    runs = (module(torch.tensor([[*PROMPT, *(5 + word[word >= 0])]])) for word in words)
    return torch.cat(
        [run[0][0, len(PROMPT) :].softmax(1)[:, [5, 6, 7, 2]] for run in runs]
    ).detach()


def predictor(module):
    return nm.from_torch(module, TOKENS, bos=PROMPT, eos=2, language_model=True)


@pytest.mark.parametrize("name", MODELS)
def test_each_prefix_is_run_once(name):
    module, generator, prefixes = MODELS[name](), np.random.default_rng(0), set()
    network = predictor(module)
    sizes = counted(network)
    for _ in range(3):
        words = ragged(generator)
        found = network.evaluate_all(words, along=True).scores
        np.testing.assert_allclose(found, whole_runs(module, words), atol=1e-4)
        prefixes |= {tuple(w[: n + 1]) for w in words.tolist() for n in range(20) if w[n] >= 0}
    assert len(prefixes) / 2 < sum(sizes) <= len(PROMPT) + len(prefixes)


@pytest.mark.parametrize("name", ["GPT-2", "an LSTM"])
def test_memory_is_bounded_and_the_answers_stay(name, monkeypatch):
    module, generator = MODELS[name](), np.random.default_rng(1)
    roomy = predictor(module)
    monkeypatch.setattr(prefix_cache, "_MOST_BYTES", 130 * roomy._cache._resumer.slot_bytes)
    monkeypatch.setattr(prefix_cache, "_MOST_NODES", 600)
    tight = predictor(module)
    assert tight.extends and max(len(leaf.pool) for leaf in tight._cache._resumer._pooled) <= 130
    for _ in range(8):
        words = ragged(generator)
        ours, due = (each.evaluate_all(words, True, hidden=True) for each in (tight, roomy))
        np.testing.assert_allclose(ours.scores, whole_runs(module, words), atol=1e-4)
        np.testing.assert_allclose(ours.hidden, due.hidden, atol=1e-4)
    whole = np.vstack([roomy._prefix_scores(w[None, w >= 0], hidden=True).hidden for w in words])
    np.testing.assert_allclose(ours.hidden, whole, atol=1e-4)


def test_a_state_that_does_not_hold_the_whole_past_is_not_used():
    module = Stateful(lambda steps: steps.cumsum(1), symbols=9, classes=9)
    network, words = predictor(module), ragged(np.random.default_rng(0))
    assert not network.extends
    found = network.evaluate_all(words, along=True).scores
    np.testing.assert_allclose(found, whole_runs(module, words), atol=1e-5)


def test_a_causal_classifier_is_extended_too():
    module = tiny("GPT2ForSequenceClassification", **LARGE)
    network, words = nm.from_torch(module, TOKENS), ragged(np.random.default_rng(0))
    due = torch.cat([module(torch.tensor(5 + word[word >= 0])[None]).logits for word in words])
    assert network.extends
    np.testing.assert_allclose(network.evaluate_all(words).scores, due.detach(), atol=1e-4)


def test_a_cached_classifier_is_assumed_to_be_causal():
    network = nm.from_torch(tiny("GPT2ForSequenceClassification", **LARGE), TOKENS)
    assert "is causal on all words" in " ".join(traits_of(network).assumptions)


@pytest.mark.parametrize("name", ["GPT-2", "an LSTM"])
def test_a_cached_prompt_adds_nothing_to_the_cost_of_a_step(name):
    module = MODELS[name]()
    bare = nm.from_torch(module, TOKENS, bos=3, eos=2, language_model=True)
    assert traits_of(predictor(module)).step_cost == traits_of(bare).step_cost


def test_an_extraction_runs_no_more_tokens_than_its_steps_and_the_prompt_once():
    network = predictor(MODELS["GPT-2"]())
    sizes = counted(network)
    result = nm.extract(network, max_steps=10_000)
    assert result.cut_at == 20 and sum(sizes) <= result.steps + len(PROMPT)


def test_scoring_runs_a_long_prompt_once():
    network = predictor(module := MODELS["Llama"]())
    sizes, words = counted(network), np.array([[0, 1], [1, 1], [2, 0]])
    found = network.evaluate(words).scores[:, 1:].reshape(-1, 4)
    np.testing.assert_allclose(found, whole_runs(module, words), atol=1e-5)
    assert sum(sizes) <= len(PROMPT) + words.size


def test_a_run_that_fails_leaves_nothing_half_written():
    network, words = predictor(module := MODELS["GPT-2"]()), ragged(np.random.default_rng(0))
    hook = network.runner.module.lm_head.register_forward_hook(lambda *_: 1 / 0)
    with pytest.raises(nm.NeuromataError, match="ZeroDivisionError"):
        network.evaluate_all(words)
    hook.remove()
    found = network.evaluate_all(words, along=True).scores
    np.testing.assert_allclose(found, whole_runs(module, words), atol=1e-5)
