"""Small PyTorch models of the kinds that people really train, none of them a stock network."""

import torch
from torch import nn


def mlp(width, classes):
    return nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, classes))


def linear(width, classes):
    return nn.Linear(width, classes)


def normed(width, classes):
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, classes))


class Recurrent(nn.Module):
    """`pool` reduces the steps to one vector for the word; without it each step has logits."""

    def __init__(self, tokens, classes, cell="GRU", head=linear, pool=None, units=32, **options):
        super().__init__()
        self.embedding = nn.Embedding(tokens, 8)
        self.rnn = getattr(nn, cell)(8, units, batch_first=True, **options)
        self.head, self.pool = head(units * (1 + self.rnn.bidirectional), classes), pool

    def forward(self, tokens):
        steps = self.rnn(self.embedding(tokens))[0]
        if self.pool == "last":
            steps = steps[:, -1]
        elif self.pool == "ends":
            ahead, back = steps.chunk(2, dim=-1)
            steps = torch.cat([ahead[:, -1], back[:, 0]], dim=-1)
        elif self.pool:
            steps = getattr(steps, self.pool)(dim=1)
        return self.head(steps)


class OneHot(nn.Module):
    """Takes one-hot floats, and returns the word's logits with the last state."""

    def __init__(self, tokens, classes, units=32):
        super().__init__()
        self.rnn, self.head = nn.GRU(tokens, units, batch_first=True), nn.Linear(units, classes)

    def forward(self, one_hot):
        state = self.rnn(one_hot)[1]
        return self.head(state[-1]), state


class LearnedStart(nn.Module):
    def __init__(self, tokens, classes, cell="GRU", units=32):
        super().__init__()
        self.embedding, self.head = nn.Embedding(tokens, 8), nn.Linear(units, classes)
        self.rnn = getattr(nn, cell)(8, units, batch_first=True)
        self.start = nn.Parameter(torch.randn(1 + (cell == "LSTM"), 1, 1, units) / 2)

    def forward(self, tokens):
        start = self.start.expand(-1, -1, len(tokens), -1).contiguous()
        state = tuple(start) if len(start) == 2 else start[0]
        return self.head(self.rnn(self.embedding(tokens), state)[0])


class NormedCell(nn.Module):
    """An Elman cell with LayerNorm inside the loop. It answers the empty word too."""

    def __init__(self, tokens, classes, units=32):
        super().__init__()
        self.embedding, self.recurrence = nn.Embedding(tokens, units), nn.Linear(units, units)
        self.norm, self.head = nn.LayerNorm(units), nn.Linear(units, classes)

    def forward(self, tokens):
        states = [torch.zeros(len(tokens), self.recurrence.in_features)]
        for column in self.embedding(tokens).unbind(1):
            states.append(torch.tanh(self.norm(column + self.recurrence(states[-1]))))
        return self.head(torch.stack(states, 1))


class CausalTransformer(nn.Module):
    def __init__(self, tokens, classes, positions=17, width=32):
        super().__init__()
        self.embedding, self.places = nn.Embedding(tokens, width), nn.Embedding(positions, width)
        layer = nn.TransformerEncoderLayer(width, 4, 64, 0.0, batch_first=True, norm_first=True)
        self.layers = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.head = normed(width, classes)

    def forward(self, tokens):
        length = tokens.shape[1]
        mask = nn.Transformer.generate_square_subsequent_mask(length)
        steps = self.embedding(tokens) + self.places(torch.arange(length))
        return self.head(self.layers(steps, mask, is_causal=True))


class StateSpace(nn.Module):
    """A diagonal linear recurrence whose rates, from −1 to 1, depend on the input."""

    def __init__(self, tokens, classes, units=32):
        super().__init__()
        self.rates, self.drives = nn.Embedding(tokens, units), nn.Embedding(tokens, units)
        self.head = mlp(units, classes)

    def forward(self, tokens):
        rates, drives = torch.tanh(2 * self.rates(tokens)), self.drives(tokens)
        states = [torch.ones(len(tokens), rates.shape[-1])]
        for rate, drive in zip(rates.unbind(1), drives.unbind(1), strict=True):
            states.append(rate * states[-1] + (1 - rate.abs()) * drive)
        return self.head(torch.stack(states[1:], 1))


def hugging_face(tokens, classes, family, positions):
    from transformers import AutoConfig, AutoModelForSequenceClassification

    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
    sizes |= {"max_position_embeddings": positions, "initializer_range": 0.1}
    own = {
        "bert": {"intermediate_size": 64, "hidden_dropout_prob": 0.0}
        | {"attention_probs_dropout_prob": 0.0},
        "gpt2": {"n_inner": 64, "resid_pdrop": 0.0, "embd_pdrop": 0.0, "attn_pdrop": 0.0}
        | {"bos_token_id": None, "eos_token_id": None, "use_cache": False},
    }
    config = AutoConfig.for_model(
        family,
        vocab_size=tokens + 1,
        pad_token_id=tokens,
        num_labels=classes,
        **sizes,
        **own[family],
    )
    return AutoModelForSequenceClassification.from_config(config)


class Taysir(nn.Module):
    """The architecture of a TAYSIR 2023 classifier, read off its state dict."""

    def __init__(self, weights):
        super().__init__()
        self.stack, self.head = nn.ModuleList(), nn.Sequential()
        while (matrix := weights.get(f"stack.{len(self.stack)}.weight_ih_l0")) is not None:
            both = f"stack.{len(self.stack)}.weight_ih_l0_reverse" in weights
            self.stack.append(nn.RNN(*matrix.T.shape, batch_first=True, bidirectional=both))
        while (matrix := weights.get(f"head.{len(self.head)}.weight")) is not None:
            self.head.append(nn.Linear(*matrix.T.shape))
        self.load_state_dict(weights)

    def forward(self, one_hot):
        steps = one_hot
        for layer in self.stack:
            steps, last = layer(steps)
        return self.head(torch.cat(tuple(last), dim=-1))


class TaysirLanguageModel(Taysir):
    """The same layers, read after every token. The softmax is of sigmoids, as published."""

    def forward(self, one_hot):
        steps = one_hot
        for layer in self.stack:
            steps, _ = layer(steps)
        return self.head(steps).sigmoid().softmax(dim=-1)
