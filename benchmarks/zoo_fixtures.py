"""Trains the three tiny stock networks in tests/fixtures/trained again."""

from measure import ROOT  # isort: skip

import json

import safetensors.torch
import torch
import zoo

import neuromata as nm

FOLDER = ROOT / "tests" / "fixtures" / "trained"
TARGETS = {"RNN": "tomita4", "GRU": "tomita7", "LSTM": "login"}


class Stock(torch.nn.Module):
    """Its first logits are the zero state's, so that an acceptor learns the empty word."""

    def __init__(self, cell, symbols, classes, units=8):
        super().__init__()
        self.rnn = getattr(torch.nn, cell)(symbols, units, batch_first=True)
        self.head = torch.nn.Linear(units, classes)

    def forward(self, tokens):
        steps = self.rnn(torch.eye(self.rnn.input_size)[tokens])[0]
        return self.head(torch.nn.functional.pad(steps, (0, 0, 1, 0)))


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for cell, name in TARGETS.items():
        torch.manual_seed(0)
        entry, target = zoo.Entry(Stock, zoo.named(name), 800, 0.03), nm.named_machine(name)
        outputs = None if target.is_acceptor else target.outputs
        module = Stock(cell, len(target.inputs), len(outputs) if outputs else 1)
        zoo.train(module, entry, target)
        names = {"inputs": json.dumps(target.inputs), "outputs": json.dumps(outputs)}
        path = FOLDER / f"{name}-{cell.lower()}.safetensors"
        safetensors.torch.save_file(module.state_dict(), path, names)
        print(path.name, zoo.accuracy(module, entry, target))
