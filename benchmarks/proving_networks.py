"""Ordinary GRUs and LSTMs for the seven Tomita languages, trained once and kept in build/.

Nothing in the training encourages discrete states, or knows that a proof will be tried.
"""

from itertools import product

import numpy as np
import torch
from measure import ROOT
from torch_models import Model

import neuromata as nm

CACHE = ROOT / "build" / "proving-networks"
WORDS, LENGTH, BATCH, MOST_EPOCHS = 2048, 15, 64, 80
PERFECT_EPOCHS = 5


def labelled_words(machine, generator):
    """Half are uniform, and half mostly avoid the sink. Every prefix has its label."""
    targets, accepting = machine.tables.targets, machine.tables.accepting
    sink = (targets == np.arange(len(targets))[:, None]).all(axis=1)
    words, states = np.zeros((WORDS, LENGTH), int), np.full(WORDS, machine.tables.start)
    labels = [accepting[states]]
    for place in range(LENGTH):
        symbols = generator.integers(2, size=WORDS)
        careful = (np.arange(WORDS) % 2 == 0) & (generator.random(WORDS) < 0.95)
        words[:, place] = symbols ^ (careful & sink[targets[states, symbols]])
        states = targets[states, words[:, place]]
        labels.append(accepting[states])
    return torch.tensor(words), torch.tensor(np.array(labels).T, dtype=torch.float32)


def trained(machine, cell, units, seed):
    """The model after five perfect epochs in a row, or None if it never gets there."""
    torch.manual_seed(seed)
    words, labels = labelled_words(machine, np.random.default_rng(seed))
    model, perfect = Model(cell, symbols=2, units=units), 0
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(MOST_EPOCHS):
        perfect += 1
        for rows in torch.randperm(WORDS).split(BATCH):
            logits = torch.cat([model.last.bias.expand(BATCH, 1), model(words[rows])[..., 0]], 1)
            optimizer.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(logits, labels[rows]).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            perfect *= bool(((logits > 0) == labels[rows]).all())
        if perfect == PERFECT_EPOCHS:
            return model
    return None


def tomita_networks(seed):
    """(name, network, machine) for each model that learned its training words."""
    CACHE.mkdir(parents=True, exist_ok=True)
    settings = product((8, 16, 24, 64), ("GRU", "LSTM"), range(1, 8))
    for number, (units, cell, language) in enumerate(settings):
        name = f"tomita{language}_{cell.lower()}{units}"
        machine = nm.complete(nm.named_machine(f"tomita{language}"))
        path, failed = (CACHE / f"{name}_{seed}.{end}" for end in ("safetensors", "failed"))
        if not (path.exists() or failed.exists()):
            if model := trained(machine, cell, units, 100 * seed + number):
                nm.save_network(nm.from_torch(model, machine.inputs), path)
            else:
                failed.touch()
        if path.exists():
            yield name, nm.load_network(path), machine
