"""Extraction from trained networks and from functions, against k-means and AALpy."""

from measure import SHARED, cpu_timed, from_aalpy, one_core, table, trained_networks  # isort: skip

import json
import random
from statistics import median

import numpy as np
import torch
from aalpy import SUL, RandomWMethodEqOracle, run_KV
from aalpy.learning_algs import run_Lsharp
from zoo import taysir, trained_zoo

import neuromata as nm
from neuromata.neural.readouts import read_states, start_states

NETWORKS = SHARED / "networks"
PROTOCOLS = {
    "TLS, OpenSSL": "OpenSSL_1.0.2_server_regular",
    "TLS, JSSE": "JSSE_1.8.0_25_server_regular",
    "MQTT": "mosquitto__two_client_will_retain",
    "Linux TCP client": "TCP_Linux_Client",
}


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


class Counted(SUL):
    """A Mealy machine for either learner, which counts what it is asked."""

    def __init__(self, machine):
        super().__init__()
        self.machine, self.words, self.symbols = machine, 0, 0
        self.moves = {(t.source, t.input): (t.target, t.output) for t in machine.transitions()}

    def pre(self):
        self.state, self.words = self.machine.start, self.words + 1

    def post(self):
        pass

    def step(self, symbol):
        self.symbols += 1
        self.state, output = self.moves[self.state, symbol]
        return output

    def __call__(self, words):
        return [self.pre() or list(map(self.step, word)) for word in words]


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
            nonlinearity = "relu" if facts["cell"] == "relu" else None
            network = nm.load_network(folder / name, facts["inputs"], None, nonlinearity)
            yield network, nm.load_machine(folder / facts["target"])


def recurrent():
    for name, method in METHODS.items():
        results = [(*cpu_timed(lambda n=n, m=method: m(n)), target) for n, target in own()]
        exact = sum(nm.compare(machine, target).equivalent for machine, _, target in results)
        # The published networks were never trained on the empty word.
        others = [bool(nm.compare(method(n), t, ignore_empty=True)) for n, t in published()]
        seconds = [seconds for _, seconds, _ in results]
        counts = f"{exact}/{len(results)}", f"{sum(others)}/{len(others)}"
        yield name, *counts, f"{median(seconds):.2f}", f"{max(seconds):.1f}"


def zoo():
    for name, network, target, accuracy in trained_zoo():
        result, seconds = cpu_timed(lambda network=network: nm.extract(network, SEED))
        exact = "yes" if nm.compare(result.machine, target, ignore_empty=True) else "no"
        yield name, target.state_count, f"{accuracy:.4f}", exact, result.verdict, f"{seconds:.1f}"


def taysir_error(task, split):
    """Half of the words are the sample, and the other half judge."""
    network, words, labels = taysir(task)
    given, judging = np.array_split(np.random.default_rng(split).permutation(len(words)), 2)
    sample = nm.Sample([words[n] for n in given])
    result, seconds = cpu_timed(lambda: nm.extract(network, SEED, sample=sample))
    error = np.mean([result.machine.accepts(words[n]) != labels[n] for n in judging])
    return result.machine.state_count, f"{error:.4f}", f"{seconds:.0f}"


def sparse_networks():
    for name, facts in json.loads((NETWORKS / "sparse" / "index.json").read_text()).items():
        network = nm.load_network(NETWORKS / "sparse" / name, facts["inputs"])
        yield "_".join(name.split("_")[:3]), network, [word.split() for word in facts["accepted"]]


def sparse():
    for name, network, words in sparse_networks():
        result = nm.extract(network, SEED)
        kept = sum(map(result.machine.accepts, words))
        verdict = result.verdict + ", a counter or a stack" * bool(result.states_by_depth)
        yield name, result.machine.state_count, f"{kept}/{len(words)}", verdict


def functions():
    for name, file in PROTOCOLS.items():
        machine = nm.load_machine(SHARED / "corpus" / "dot" / f"aalpy-{file}.dot")
        inputs, row = list(machine.inputs), [name, machine.state_count]

        def ours(system, seed, machine=machine):
            return nm.extract(
                nm.from_function(system, machine.inputs, machine.outputs), seed
            ).machine

        def l_sharp(system, seed, inputs=inputs):
            random.seed(seed)
            oracle = RandomWMethodEqOracle(inputs, system, walks_per_state=300, walk_len=12)
            return from_aalpy(run_Lsharp(inputs, system, oracle, "mealy", print_level=0), inputs)

        for learner in (ours, l_sharp):
            systems = {seed: Counted(machine) for seed in (1, 2, 3)}
            exact = sum(bool(nm.compare(learner(s, seed), machine)) for seed, s in systems.items())
            words, symbols = np.mean([(s.words, s.symbols) for s in systems.values()], axis=0)
            row += [f"{exact}/3", f"{words:,.0f}", f"{symbols:,.0f}"]
        yield row


def main():
    torch.set_num_threads(1)
    with one_core():
        table("The zoo", ["Model", "States", "Accuracy", "Exact", "Verdict", "Seconds"], zoo())
        if not SHARED.is_dir():
            print("\nThe rest is skipped: it needs the networks in ../shared.")
            return
        header = ["Method", "Exact", "Published", "Median, s", "Longest, s"]
        table("RNNs, GRUs and LSTMs", header, recurrent())
        rows = ((t, s, *taysir_error(t, s)) for t in ("1.2", "1.9") for s in (1, 2, 3))
        table("TAYSIR", ["Task", "Split", "States", "Error", "Seconds"], rows)
        table("Sparse languages", ["Network", "States", "Listed words", "Verdict"], sparse())
        header = ["Model", "States", "Exact", "Words", "Symbols", "L#: exact", "Words", "Symbols"]
        table("Protocols as functions", header, functions())
