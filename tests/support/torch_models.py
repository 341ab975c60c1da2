"""Ordinary PyTorch models, as the reference for imported networks."""

import warnings

import numpy as np
import torch

WORDS = np.random.default_rng(0).integers(3, size=(9, 14))


class Model(torch.nn.Module):
    def __init__(
        self, cell, symbols=3, units=20, classes=1, embedding=0, head_bias=True, **options
    ):
        super().__init__()
        self.symbols = symbols
        self.lookup = torch.nn.Embedding(symbols, embedding) if embedding else None
        self.core = getattr(torch.nn, cell)(
            embedding or symbols, units, batch_first=True, **options
        )
        self.last = torch.nn.Linear(units, classes, bias=head_bias)

    def forward(self, words):
        inputs = self.lookup(words) if self.lookup else torch.eye(self.symbols)[words]
        return self.last(self.core(inputs)[0])


def shared_scores(path, facts, word):
    """The logits that PyTorch itself gives after a word, for a network in ../shared."""
    from safetensors.torch import load_file

    weights = load_file(path)
    table = weights.get("embedding.weight", torch.eye(len(facts["inputs"])))
    rnn = getattr(torch.nn, facts["cell"].upper())(table.shape[1], facts["hidden"], facts["layers"])
    rnn.load_state_dict({k[4:]: v for k, v in weights.items() if k.startswith("rnn.")})
    with torch.no_grad():
        last = rnn(table[[facts["inputs"].index(symbol) for symbol in word]])[0][-1]
    return weights["head.weight"] @ last + weights["head.bias"]


class Custom(torch.nn.Module):
    """The parts of a stock network, with `body(self, *arguments)` for a forward."""

    def __init__(self, body, cell="GRU", symbols=3, classes=1, width=4, units=6, **options):
        super().__init__()
        torch.manual_seed(0)
        self.body = body
        self.embedding = torch.nn.Embedding(symbols, width)
        self.rnn = getattr(torch.nn, cell)(width, units, **{"batch_first": True} | options)
        self.head = torch.nn.Linear(units * (1 + self.rnn.bidirectional), classes)

    def steps(self, words):
        return self.rnn(self.embedding(words))[0]

    def forward(self, words):
        return self.body(self, words)


def scores_after(network, words):
    """A network's scores after each of (words, length) indices."""
    return network.readout(network.process(words).states)


def exported(module, example, path, axes=(0, 1), names=("x",)):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        dynamic = {name: {axis: f"axis{axis}" for axis in axes} for name in names}
        torch.onnx.export(
            module, example, path, input_names=list(names), dynamic_axes=dynamic, dynamo=False
        )
    return path


def tiny(name, **settings):
    """A Hugging Face model of this class, with random weights."""
    import transformers

    build = getattr(transformers, name)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "vocab_size": 9}
    torch.manual_seed(0)
    return build(build.config_class(**{"max_position_embeddings": 12} | sizes | settings)).eval()


def assert_answers(network, logits, words=WORDS):
    expected = logits.detach().reshape(len(words), -1, logits.shape[-1])[:, -1]
    np.testing.assert_allclose(scores_after(network, words), expected, atol=2e-5)
