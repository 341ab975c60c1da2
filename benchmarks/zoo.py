"""A zoo of trained models that are no stock networks, each with the machine that it was taught.

`python benchmarks/zoo.py [NAME…]` trains them, and keeps them in the folder NEUROMATA_ZOO.
"""

from measure import SHARED  # isort: skip

import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
import zoo_models as models
from torch.nn import functional

import neuromata as nm

FOLDER = Path(os.environ.get("NEUROMATA_ZOO", Path(__file__).parents[1] / "build" / "zoo"))
BATCH = 64


@dataclass(frozen=True)
class Entry:
    """`bos` and `eos` are the tokens after the inputs'. Training words have up to `length`."""

    build: Callable
    target: Callable
    steps: int = 600
    rate: float = 0.01
    length: int = 20
    bos: bool = False
    eos: bool = False
    classes: int = 1


def named(name):
    return partial(nm.named_machine, name)


def pattern(regex, inputs):
    return lambda: nm.complete(nm.minimize(nm.from_regex(regex, inputs)))


def drawn(kind, states, inputs, outputs=2):
    return partial(nm.random_machine, kind, states, inputs, outputs, seed=1, minimal=True)


def delayed():
    """A Mealy machine that writes the symbol before the last but one, and at first a."""
    return nm.Mealy({x + y: {z: (y + z, x) for z in "ab"} for x in "ab" for y in "ab"})


def switches():
    """A Mealy machine of two switches. a and b each flip one, c clears both; it counts those on."""
    moves = {"a": lambda n: n ^ 1, "b": lambda n: n ^ 2, "c": lambda n: 0}
    return nm.Mealy(
        {
            str(n): {name: (str(move(n)), str(move(n).bit_count())) for name, move in moves.items()}
            for n in range(4)
        }
    )


def recurrent(cell, **options):
    return partial(models.Recurrent, cell=cell, **options)


def hugging_face(family, positions):
    return partial(models.hugging_face, family=family, positions=positions)


SHORT = {"length": 16, "bos": True, "rate": 0.005}
ZOO = {
    "mlp-gru": Entry(recurrent("GRU", head=models.mlp), drawn("dfa", 12, 2)),
    "mlp-lstm": Entry(recurrent("LSTM", head=models.mlp), drawn("mealy", 8, 3, 3)),
    "layernorm-cell": Entry(models.NormedCell, named("tomita3")),
    "layernorm-gru": Entry(
        recurrent("GRU", head=models.normed, units=48), drawn("dfa", 20, 2), 1200
    ),
    "start-gru": Entry(models.LearnedStart, named("tomita7")),
    "start-lstm": Entry(partial(models.LearnedStart, cell="LSTM"), drawn("mealy", 10, 2, 3)),
    "bos-eos-lstm": Entry(recurrent("LSTM", pool="last"), named("tomita4"), bos=True, eos=True),
    "bos-eos-one-hot": Entry(
        models.OneHot, drawn("dfa", 8, 2), 1000, bos=True, eos=True, classes=2
    ),
    "pool-max": Entry(recurrent("GRU", pool="amax"), pattern(".*abba.*", "ab")),
    "pool-mean": Entry(recurrent("LSTM", pool="mean"), named("tomita7"), 2000),
    "bidirectional-gru": Entry(
        recurrent("GRU", pool="ends", bidirectional=True), pattern("a.*bc.*a", "abc")
    ),
    "bidirectional-lstm": Entry(
        recurrent("LSTM", pool="ends", bidirectional=True), named("tomita3"), 1000, classes=2
    ),
    "transformer-dfa": Entry(models.CausalTransformer, named("tomita4"), 800, **SHORT),
    "transformer-mealy": Entry(models.CausalTransformer, delayed, **SHORT),
    "state-space-dfa": Entry(models.StateSpace, named("tomita5"), rate=0.02),
    "state-space-mealy": Entry(models.StateSpace, switches, rate=0.02),
    "hf-bert": Entry(
        hugging_face("bert", 14), pattern(".*a.*b.*c.*", "abc"), 1600, 0.002, 12, True, True, 2
    ),
    "hf-gpt2": Entry(
        hugging_face("gpt2", 13), pattern(".*a..", "ab"), 600, 0.003, 12, bos=True, classes=2
    ),
}


def special_tokens(entry, target):
    count = len(target.inputs)
    return {"bos": count if entry.bos else None, "eos": count + entry.bos if entry.eos else None}


def random_words(generator, count, length, symbols):
    """Half are uniform. The others each favour some symbols, or repeat the last one."""
    favoured = generator.dirichlet(np.full(symbols, 0.7), count).cumsum(axis=1)
    words = (generator.random((count, length, 1)) > favoured[:, None, :-1]).sum(axis=2)
    words[: count // 2] = generator.integers(symbols, size=(count // 2, length))
    for place in range(1, length):
        repeats = (generator.random(count) < 0.6) & (np.arange(count) % 4 == 3)
        words[repeats, place] = words[repeats, place - 1]
    return words


def answers(target, words):
    """The target's answer to each prefix, from the empty one on."""
    states, inputs = ({name: n for n, name in enumerate(x)} for x in (target.states, target.inputs))
    following, said = np.zeros((2, len(states), len(inputs)), int)
    for edge in target.transitions():
        cell = states[edge.source], inputs[edge.input]
        following[cell] = states[edge.target]
        accepts = edge.target in target.accepting
        said[cell] = accepts if target.is_acceptor else target.outputs.index(edge.output)
    current = np.full(len(words), states[target.start])
    columns = [np.full(len(words), int(target.start in target.accepting))]
    for symbols in words.T:
        columns.append(said[current, symbols])
        current = following[current, symbols]
    return torch.tensor(np.stack(columns, axis=1))


def logits_and_labels(module, entry, target, words):
    """By PyTorch alone: a row of logits, and the right class, for each answer that it gives."""
    bos, eos = special_tokens(entry, target).values()
    tokens = functional.pad(torch.tensor(words), (int(entry.bos), 0), value=bos)
    tokens = functional.pad(tokens, (0, int(entry.eos)), value=eos)
    if isinstance(module, models.OneHot):
        logits = module(functional.one_hot(tokens, module.rnn.input_size).float())[0]
    else:
        logits = module(tokens)
        logits = getattr(logits, "logits", logits)
    logits = logits[:, None] if logits.dim() == 2 else logits
    places = min(logits.shape[1], words.shape[1] + target.is_acceptor)
    if logits.shape[2] == 1:
        logits = functional.pad(logits, (1, 0))
    return logits[:, -places:], answers(target, words)[:, -places:]


def train(module, entry, target):
    generator, optimizer = np.random.default_rng(0), torch.optim.Adam(module.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, entry.rate, total_steps=entry.steps)
    shortest = 0 if entry.bos and target.is_acceptor else 1
    stepwise = logits_and_labels(module, entry, target, np.zeros((1, 2), int))[0].shape[1] > 1
    for _ in range(entry.steps):
        length = entry.length if stepwise else generator.integers(shortest, entry.length + 1)
        words = random_words(generator, BATCH, length, len(target.inputs))
        logits, labels = logits_and_labels(module, entry, target, words)
        optimizer.zero_grad()
        functional.cross_entropy(logits.flatten(0, 1), labels.flatten()).backward()
        torch.nn.utils.clip_grad_norm_(module.parameters(), 1)
        optimizer.step()
        schedule.step()


def accuracy(module, entry, target):
    """The share of fresh words, 200 of each trained length, on which every answer is right."""
    generator, right = np.random.default_rng(1), []
    for length in range(1, entry.length + 1):
        words = random_words(generator, 200, length, len(target.inputs))
        with torch.no_grad():
            logits, labels = logits_and_labels(module, entry, target, words)
        right.append((logits.argmax(dim=2) == labels).all(dim=1).float().mean().item())
    return float(np.mean(right))


def trained_module(name):
    entry, path = ZOO[name], FOLDER / f"{name}.safetensors"
    target = entry.target()
    torch.manual_seed(0)
    classes = entry.classes if target.is_acceptor else len(target.outputs)
    module = entry.build(len(target.inputs) + entry.bos + entry.eos, classes)
    if path.exists():
        safetensors.torch.load_model(module, path)
    else:
        train(module, entry, target)
        FOLDER.mkdir(parents=True, exist_ok=True)
        safetensors.torch.save_model(module, str(path))
    return module.eval(), target


def trained_zoo(names=None):
    """Yields (name, network, target machine, held-out accuracy)."""
    for name in names or ZOO:
        module, target = trained_module(name)
        outputs = None if target.is_acceptor else target.outputs
        network = nm.from_torch(module, target.inputs, outputs, **special_tokens(ZOO[name], target))
        yield name, network, target, accuracy(module, ZOO[name], target)


def taysir(task):
    """The network of task "1.2" or "1.9", its words as tuples, and whether it accepts each."""
    folder = SHARED / "networks" / "taysir"
    module = models.Taysir(safetensors.torch.load_file(folder / f"{task}.safetensors"))
    count = module.stack[0].input_size - 2
    network = nm.from_torch(module, map(str, range(count)), bos=count, eos=count + 1)
    rows = [line.split("\t") for line in (folder / f"{task}.tsv").read_text().splitlines()]
    return network, [tuple(word.split()) for word, _ in rows], [label == "1" for _, label in rows]


def taysir_language_model():
    """The network of task 2.1, its words, and the probabilities that it and the winner give."""
    folder = SHARED / "networks" / "taysir"
    module = models.TaysirLanguageModel(safetensors.torch.load_file(folder / "2.1.safetensors"))
    network = nm.from_torch(module, map(str, range(20)), bos=20, eos=21, language_model=True)
    rows = [line.split("\t") for line in (folder / "2.1.tsv").read_text().splitlines()[1:]]
    words, own, winners = zip(*rows, strict=True)
    return network, [tuple(word.split()) for word in words], *np.array([own, winners], float)


if __name__ == "__main__":
    torch.set_num_threads(1)
    start = time.process_time()
    for name, network, target, share in trained_zoo(sys.argv[1:]):
        seconds, start = time.process_time() - start, time.process_time()
        print(f"{name:20}{target.state_count:3} states  {share:.4f}  {seconds:5.1f} s  {network}")
