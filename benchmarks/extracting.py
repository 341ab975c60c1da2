"""Extraction from trained networks and counters, against k-means and AALpy."""

from measure import SHARED, cpu_timed, from_aalpy, one_core, table, trained_networks, uniform_sample  # isort: skip

import json
import random
from statistics import median

import counters
import numpy as np
import torch
from aalpy import SUL, RandomWMethodEqOracle, run_KV
from helpers import combination_lock, perturbed
from zoo import taysir, taysir_language_model, trained_zoo

import neuromata as nm
from neuromata.neural.network import read_states, start_states

NETWORKS = SHARED / "networks"


class Stepped(SUL):
    """A network for AALpy."""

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
    system, inputs = Stepped(network), list(network.inputs)
    oracle = RandomWMethodEqOracle(inputs, system, walks_per_state=50, walk_len=5)
    kind = "dfa" if network.is_acceptor else "mealy"
    found = run_KV(inputs, system, oracle, kind, max_learning_rounds=60, print_level=0)
    return from_aalpy(found, inputs)


# Not the default, on which most of the tuning was done.
SEED = 5
METHODS = {
    "default": lambda net: nm.extract(net, SEED).machine,
    "k-means, k = 50": lambda net: nm.extract(net, SEED, method="kmeans", clusters=50).machine,
    "AALpy's KV": kv,
}


def own():
    return [(network, target) for _, network, target, _ in trained_networks()]


def published():
    for folder in (NETWORKS / "published", NETWORKS / "more"):
        for name, facts in json.loads((folder / "index.json").read_text()).items():
            nonlinearity = "relu" if facts["cell"] == "relu" else "tanh"
            network = nm.load_network(folder / name, facts["inputs"], None, nonlinearity)
            yield network, nm.load_machine(folder / facts["target"])


def recurrent():
    """The published networks were never trained on the empty word."""
    for models, which, empty in (
        (own, "the 22, tuning", False),
        (published, "the 44, held out", True),
    ):
        for name, method in METHODS.items():
            results = [(*cpu_timed(lambda n=n, m=method: m(n)), target) for n, target in models()]
            exact = sum(bool(nm.compare(m, target, ignore_empty=empty)) for m, _, target in results)
            seconds = [seconds for _, seconds, _ in results]
            yield which, name, exact, f"{median(seconds):.2f}", f"{max(seconds):.1f}"


def zoo():
    for name, network, target, accuracy in trained_zoo():
        result, seconds = cpu_timed(lambda network=network: nm.extract(network, SEED))
        exact = "yes" if nm.compare(result.machine, target, ignore_empty=True) else "no"
        yield name, target.state_count, f"{accuracy:.4f}", exact, result.verdict, f"{seconds:.1f}"


def clusters():
    """Networks whose hidden vectors close into clusters."""
    for size in (8, 500, 5000, 20_000):
        machine = nm.random_machine("mealy", size)
        yield f"compiled, {size:,} states", nm.compile_machine(machine), machine
    for size in (20, 200, 1000):
        lock = combination_lock(size)
        yield f"noisy lock of {size:,} symbols", perturbed(nm.compile_machine(lock), 0.3), lock
    machine = nm.named_machine("tomita4")
    yield "DOLCE, Tomita 4", nm.train(uniform_sample(machine, 300)).network, machine


def closed():
    for name, network, machine in clusters():
        result, seconds = cpu_timed(lambda network=network: nm.extract(network, SEED))
        yield name, "yes" if nm.compare(result.machine, machine) else "no", f"{seconds:.2f}"


def counting():
    for number, name in enumerate(counters.LANGUAGES):
        lstm, accuracy = counters.as_lstm(name)
        row = [name, "tuning" if number < counters.TUNING else "held out"]
        for network in (counters.as_function(name), lstm):
            result, seconds = cpu_timed(lambda network=network: nm.extract(network, SEED))
            row += [result.verdict + ", counts" * bool(result.states_by_depth), f"{seconds:.0f}"]
        yield *row, f"{accuracy:.3f}"


def taysir_error(task, split):
    """Half of the words are the sample, and the other half judge."""
    network, words, labels = taysir(task)
    given, judging = np.array_split(np.random.default_rng(split).permutation(len(words)), 2)
    sample = nm.Sample([words[n] for n in given])
    result, seconds = cpu_timed(lambda: nm.extract(network, SEED, sample=sample))
    error = np.mean([result.machine.accepts(words[n]) != labels[n] for n in judging])
    return result.machine.state_count, f"{error:.4f}", f"{seconds:.0f}"


def taysir_squared_errors():
    network, words, own, winners = taysir_language_model()
    half = len(words) // 2
    for name, sample, first in (("none", None, 0), ("half", nm.Sample(words[:half]), half)):
        result, seconds = cpu_timed(lambda s=sample: nm.extract(network, SEED, sample=s))
        ours = np.exp([result.machine.log_probability(word) for word in words])
        errors = (f"{np.mean((each - own)[first:] ** 2):.1e}" for each in (ours, winners))
        yield name, result.machine.state_count, *errors, f"{seconds:.0f}"


def sparse():
    for file, facts in json.loads((NETWORKS / "sparse" / "index.json").read_text()).items():
        result = nm.extract(nm.load_network(NETWORKS / "sparse" / file, facts["inputs"]), SEED)
        kept = sum(result.machine.accepts(word.split()) for word in facts["accepted"])
        name, listed = "_".join(file.split("_")[:3]), f"{kept}/{len(facts['accepted'])}"
        yield name, result.machine.state_count, listed, result.verdict


def main():
    torch.set_num_threads(1)
    with one_core():
        # This compiles the kernels, so that no row pays for that.
        nm.extract(counters.as_lstm("more a than b")[0])
        table("Clusters", ["Network", "Exact", "Seconds"], closed())
        table("The zoo", ["Model", "States", "Accuracy", "Exact", "Verdict", "Seconds"], zoo())
        header = ["Language", "Half", "Function", "Seconds", "LSTM", "Seconds", "LSTM's accuracy"]
        table("Models that count or nest", header, counting())
        if not SHARED.is_dir():
            print("\nThe rest is skipped: it needs the networks in ../shared.")
            return
        header = ["Networks", "Method", "Exact", "Median, s", "Longest, s"]
        table("RNNs, GRUs and LSTMs", header, recurrent())
        rows = ((t, s, *taysir_error(t, s)) for t in ("1.2", "1.9") for s in (1, 2, 3))
        table("TAYSIR", ["Task", "Split", "States", "Error", "Seconds"], rows)
        header = ["Sample", "States", "Error", "The winner's", "Seconds"]
        table("TAYSIR 2.1", header, taysir_squared_errors())
        table("Sparse languages", ["Network", "States", "Listed words", "Verdict"], sparse())
