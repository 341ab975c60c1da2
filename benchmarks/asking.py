"""Protocol models as functions: what extraction asks of them, beside AALpy's L#."""

from measure import SHARED, cpu_timed, from_aalpy, one_core, table  # isort: skip

import random
from statistics import geometric_mean, median
from unittest.mock import patch

from aalpy import SUL, Oracle
from aalpy.learning_algs import run_Lsharp
from aalpy.oracles import RandomWpMethodEqOracle

import neuromata as nm
from neuromata.automata.learning.active.tree import AnswerTree
from neuromata.compile.extraction.choice import Choice
from neuromata.compile.translation import machine_of

SEEDS, FLAKES = range(1, 6), 0.02
HALVES = {
    "tuning": {
        "TLS, JSSE": "corpus/dot/aalpy-JSSE_1.8.0_25_server_regular",
        "DTLS, wolfSSL": "protocols/wolfssl-4.0.0_psk",
        "MQTT, emqtt": "protocols/emqtt__two_client",
        "DTLS, Scandium": "protocols/scandium-2.0.0_ecdhe_cert_req",
        "TCP server, Linux": "corpus/dot/aalpy-tcp_server_ubuntu_trans",
    },
    "held out": {
        "TLS, OpenSSL": "corpus/dot/aalpy-OpenSSL_1.0.2_server_regular",
        "TLS, GnuTLS": "protocols/GnuTLS_3.3.12_client_full",
        "MQTT, mosquitto": "corpus/dot/aalpy-mosquitto__two_client_will_retain",
        "TCP client, Linux": "corpus/dot/aalpy-TCP_Linux_Client",
        "TCP server, Windows": "protocols/TCP_Windows8_Server",
    },
}
BITVISE = {"SSH, BitVise": "corpus/dot/learnlib-BitVise"}


class Counted(SUL):
    """A Mealy machine for either learner, which counts what it is asked."""

    def __init__(self, machine):
        super().__init__()
        self.machine, self.words, self.symbols = machine, 0, 0
        self.moves = {(t.source, t.input): (t.target, t.output) for t in machine.transitions()}

    @property
    def cost(self):
        return self.words + self.symbols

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


class UntilRight(Oracle):
    """Random Wp tests, which go on for as long as the hypothesis is wrong and no longer."""

    def __init__(self, machine, system):
        super().__init__(list(machine.inputs), system)
        self.machine = machine

    def find_cex(self, hypothesis):
        if nm.compare(from_aalpy(hypothesis, self.alphabet), self.machine):
            return None
        tests = RandomWpMethodEqOracle(self.alphabet, self.sul, expected_length=4, num_tests=10**9)
        return tests.find_cex(hypothesis)


def l_sharp_cost(machine, seed):
    random.seed(seed)
    system = Counted(machine)
    run_Lsharp(list(machine.inputs), system, UntilRight(machine, system), "mealy", print_level=0)
    return system.words + system.symbols


def as_function(machine):
    system = Counted(machine)
    return system, nm.from_function(system, machine.inputs, machine.outputs)


class Right(Exception):
    pass


def words_until_right(machine, seed):
    """Seen from inside: a first guess at the least `max_steps`."""
    (system, network), add = as_function(machine), Choice.add

    def watched(choice, proposal):
        large = len(proposal.table.targets) >= machine.state_count
        if large and nm.compare(machine_of(proposal.table, network), machine):
            raise Right
        add(choice, proposal)

    try:
        with patch.object(Choice, "add", watched):
            nm.extract(network, seed, max_steps=10**6)
    except Right:
        return system.words
    return None


def our_cost(machine, seed):
    """From outside: all that a whole run asks, with `max_steps` raised until it is right."""
    steps = words_until_right(machine, seed)
    while steps is not None:
        steps, (system, network) = int(steps * 1.045) + 2, as_function(machine)
        if nm.compare(nm.extract(network, seed, max_steps=steps).machine, machine):
            return system.words + system.symbols
    return float("inf")


def models(files):
    return ((name, nm.load_machine(SHARED / f"{file}.dot")) for name, file in files.items())


def thrift():
    ratios = {half: [] for half in HALVES}
    for half, files in HALVES.items():
        for name, machine in models(files):
            costs = [median(f(machine, seed) for seed in SEEDS) for f in (our_cost, l_sharp_cost)]
            ratios[half].append(ratio := costs[0] / costs[1])
            yield name, half, machine.state_count, *(f"{n:,}" for n in costs), f"{ratio:.2f}"
    ratios["all"] = ratios["tuning"] + ratios["held out"]
    for half, some in ratios.items():
        yield "Geometric mean", half, "", "", "", f"{geometric_mean(some):.2f}"


def defaults():
    for name, machine in models(HALVES["tuning"] | HALVES["held out"] | BITVISE):
        exact, figures = 0, []
        for seed in SEEDS:
            system, network = as_function(machine)
            result, seconds = cpu_timed(lambda n=network, s=seed: nm.extract(n, s))
            exact += bool(nm.compare(result.machine, machine))
            figures.append((system.words, system.symbols, seconds))
        medians = (f"{median(column):,.0f}" for column in zip(*figures, strict=True))
        yield name, machine.state_count, f"{exact}/{len(SEEDS)}", *medians


class Flaky(Counted):
    """Each output is another of the machine's at the rate `FLAKES`."""

    def __init__(self, machine, seed):
        super().__init__(machine)
        self.random = random.Random(seed)

    def step(self, symbol):
        output = super().step(symbol)
        if self.random.random() < FLAKES:
            return self.random.choice([other for other in self.machine.outputs if other != output])
        return output


def flakes():
    for name, machine in models(HALVES["tuning"] | HALVES["held out"] | BITVISE):
        exact, figures = 0, []
        for seed in SEEDS:
            clean, flaky = Counted(machine), Flaky(machine, seed)
            with patch.object(AnswerTree, "_again", counting(AnswerTree._again, clean)) as again:
                nm.extract(nm.from_function(clean, machine.inputs), seed)
            result = nm.extract(nm.from_function(flaky, machine.inputs), seed)
            exact += bool(nm.compare(result.machine, machine))
            figures.append((again.cost / clean.cost, flaky.cost / clean.cost, result.flake_rate))
        repeats, ratio, rate = map(median, zip(*figures, strict=True))
        yield name, f"{repeats:.2%}", f"{exact}/{len(SEEDS)}", f"{ratio:.2f}", f"{rate:.2%}"


def counting(method, system):
    """The method, with the `cost` that the system has had within it."""

    def counted(*arguments):
        before, result = system.cost, method(*arguments)
        counted.cost += system.cost - before
        return result

    counted.cost = 0
    return counted


def main():
    if not SHARED.is_dir():
        print("\nThe protocols are skipped: they are in ../shared.")
        return
    with one_core():
        header = ["Model", "States", "Exact", "Words", "Symbols", "Seconds"]
        table("Protocols with the defaults", header, defaults())
        header = ["Model", "Repeats, if clean", "Exact", "Cost over clean", "Stated rate"]
        table(f"Protocols with {FLAKES:.0%} of their outputs wrong", header, flakes())
        header = ["Model", "Half", "States", "Ours", "L#", "Ratio"]
        table("Words plus symbols until the machine is right", header, thrift())
