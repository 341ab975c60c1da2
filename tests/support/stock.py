"""Compiled networks in stock PyTorch and transformers, with none of our code."""

import numpy as np
import safetensors.torch
import torch

CELLS = {"elman": torch.nn.RNN, "gru": torch.nn.GRU, "lstm": torch.nn.LSTM}


def recurrent_in_pytorch(path, architecture, word, dtype=torch.float32):
    """The hidden vectors and logits after each symbol."""
    weights = safetensors.torch.load_file(path)
    (classes, units), symbols = weights["head.weight"].shape, weights["rnn.weight_ih_l0"].shape[1]
    model = torch.nn.ModuleDict(
        {"rnn": CELLS[architecture](symbols, units), "head": torch.nn.Linear(units, classes)}
    )
    model.load_state_dict(weights)
    with torch.no_grad():
        hidden = model.to(dtype)["rnn"](torch.eye(symbols, dtype=dtype)[word])[0]
        return hidden.float().numpy(), model["head"](hidden).float().numpy()


def run_stock(model, words):
    first = np.full((len(words), 1), model.config.bos_token_id)
    with torch.no_grad():
        return model(torch.tensor(np.hstack([first, words])), output_hidden_states=True)
