"""Extraction from trained networks, against k-means and AALpy's KV."""

from measure import SHARED, from_aalpy, one_core, table, timed, trained_networks  # isort: skip

import json
import random
from statistics import median

import numpy as np
import torch
from aalpy import SUL, RandomWMethodEqOracle, run_KV
from torch_models import Model

import neuromata as nm
from neuromata.automata.learning.paths import Paths
from neuromata.compile.refutation.differences import first_differences
from neuromata.compile.translation import table_of
from neuromata.neural.readouts import read_states, start_states


class Teacher(SUL):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def pre(self):
        self.state = start_states(self.network, 1)

    def post(self):
        pass

    def step(self, symbol):
        network = self.network
        if symbol is not None:
            self.state = network.step(self.state, np.array([network.inputs.index(symbol)]))
        output = read_states(network, self.state).output[0]
        return bool(output) if network.is_acceptor else network.outputs[output]


def kv(network):
    """Light testing, as harder testing makes KV learn the drift."""
    random.seed(0)
    teacher, inputs = Teacher(network), list(network.inputs)
    oracle = RandomWMethodEqOracle(inputs, teacher, walks_per_state=50, walk_len=5)
    kind = "dfa" if network.is_acceptor else "mealy"
    return from_aalpy(
        run_KV(inputs, teacher, oracle, kind, max_learning_rounds=60, print_level=0), inputs
    )


METHODS = {
    "default": lambda network: nm.extract(network).machine,
    "k-means, k = 10": lambda network: nm.extract(network, method="kmeans", clusters=10).machine,
    "k-means, k = 50": lambda network: nm.extract(network, method="kmeans", clusters=50).machine,
    "AALpy's KV": kv,
}


def published():
    folder = SHARED / "networks" / "published"
    for name, facts in json.loads((folder / "index.json").read_text()).items():
        network = nm.load_network(
            folder / name, facts["inputs"], None, "relu" if facts["cell"] == "relu" else None
        )
        yield network, nm.load_machine(folder / facts["target"])


def row(name):
    results = [
        (*timed(lambda n=n: METHODS[name](n)), target) for _, n, target, _ in trained_networks()
    ]
    exact = sum(nm.compare(machine, target).equivalent for machine, _, target in results)
    others = 0
    for network, target in published():
        # They were never trained on the empty word.
        words = nm.from_regex(".+", network.inputs)
        others += nm.compare(
            nm.intersection(METHODS[name](network), words), nm.intersection(target, words)
        ).equivalent
    sizes = [machine.state_count / target.state_count for machine, _, target in results]
    seconds = [seconds for _, seconds, _ in results]
    return (
        name,
        f"**{exact}/{len(results)}**",
        f"{others}/4",
        f"{np.mean(sizes):.2f}",
        f"{median(seconds):.2f}",
        f"{max(seconds):.1f}",
    )


def mqtt():
    """Where the extracted machine and the target differ, whose side does the network take?"""
    for name, network, target, _ in trained_networks():
        if "mqtt" in name:
            machine = nm.extract(network).machine
            ours, theirs = table_of(machine, network), table_of(target, network)
            words = Paths(ours).covering_words(30_000, 8, np.random.default_rng(0))
            errors = (
                f"{(first_differences(network, s, words) >= 0).mean():.4f}" for s in (ours, theirs)
            )
            yield name, machine.state_count, *errors


def tcp_server():
    """A GRU trained on traces of the 57-state TCP server."""
    target = nm.load_machine(SHARED / "corpus/dot/aalpy-tcp_server_ubuntu_trans.dot")
    script, teacher = table_of(target, nm.compile_machine(target)), nm.compile_machine(target)
    torch.manual_seed(0)
    model, generator = (
        Model("GRU", len(target.inputs), 96, len(target.outputs)),
        np.random.default_rng(0),
    )
    optimizer, steps = torch.optim.Adam(model.parameters()), 8000
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=steps)
    for _ in range(steps):
        words = Paths(script).covering_words(64, 20, generator)[:, :20]
        logits, wanted = model(torch.tensor(words)), torch.tensor(teacher.run_batch(words)).long()
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits.transpose(1, 2), wanted).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        schedule.step()
    network = nm.from_torch(model, target.inputs, target.outputs)
    words = Paths(script).covering_words(5000, 8, generator)
    yield (
        "the GRU itself",
        "",
        "",
        f"{(first_differences(network, script, words) < 0).mean():.3f}",
        "",
    )
    sample = nm.make_sample(target, 20_000, max_length=20)
    methods = METHODS | {
        "default, on 20,000 traces": lambda n: nm.extract(n, sample=sample).machine
    }
    for name, method in methods.items():
        machine, seconds = timed(lambda method=method: method(network))
        agreement = (first_differences(teacher, table_of(machine, teacher), words) < 0).mean()
        yield (
            name,
            machine.state_count,
            bool(nm.compare(machine, target)),
            f"{agreement:.3f}",
            f"{seconds:.1f}",
        )


def main():
    if not SHARED.is_dir():
        print("\nExtraction is skipped: it needs the networks in ../shared.")
        return
    torch.set_num_threads(1)
    with one_core():
        nm.extract(next(trained_networks())[1])
        header = [
            "Method",
            "Exact",
            "Published",
            "Mean size over the target's",
            "Median, s",
            "Longest, s",
        ]
        table("Extraction", header, map(row, METHODS))
        header = [
            "Network",
            "States extracted",
            "Error of that machine",
            "Error of the 18-state target",
        ]
        table("The two misses", header, mqtt())
        table(
            "The TCP server",
            ["Method", "States", "Exact", "Agreement with the server", "Seconds"],
            tcp_server(),
        )
