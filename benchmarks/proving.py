"""Verdicts on trained networks, proofs of compiled ones, and the smallest provable gains."""

import time
from statistics import median

from measure import SHARED, one_core, table, trained_networks
from proving_networks import tomita_networks

import neuromata as nm

SEED = 1
"""Of the trained set. The searches' settings were chosen on seed 0."""


def timed(run, *arguments, **options):
    start = time.process_time()
    return run(*arguments, **options), time.process_time() - start


def verdicts(networks):
    """A row for each network in which no drift is found, and then the sums."""
    lengths, seconds, proved, left = [], [], 0, 0
    for name, network, machine, *_ in networks:
        verdict, spent = timed(nm.verify, network, machine)
        if verdict.counterexample is not None:
            lengths.append(len(verdict.counterexample))
            seconds.append(spent)
            continue
        proved, left = proved + bool(verdict), left + 1
        boxes = verdict and len(verdict.certificate.invariant.states)
        detail = f"{boxes} boxes" if verdict else f"right up to length {verdict.checked_length}"
        yield name, f"{verdict.status}, {detail}", f"{spent:.1f}"
    if lengths:
        words = f"refuted, by words of {min(lengths)} to {max(lengths)} symbols"
        yield f"the {len(lengths)} that drift", words, f"{median(seconds):.1f} (median)"
        yield f"the {left} others", f"{proved} proved", ""


def stock_networks():
    for states, inputs in ((1000, 2), (100, 20)):
        names = [str(number) for number in range(inputs)]
        machine = nm.random_machine("mealy", states, names, outputs=names + list("abcdefgh"))
        for architecture in ("gru", "lstm"):
            network = nm.compile_machine(machine, architecture=architecture)
            verdict, seconds = timed(nm.verify, network, machine)
            size = f"{states:,} states, {inputs} inputs"
            yield size, architecture, f"{network.units:,}", verdict.status, f"{seconds:.1f}"


def transformers():
    machines = {name: nm.named_machine(name) for name in ("parity", "tomita3", "login")}
    for name in ("OpenSSL", "mosquitto"):
        for path in SHARED.glob(f"corpus/dot/aalpy-{name}*.dot"):
            machines[name] = nm.load_machine(path)
    for name, machine in machines.items():
        cells = []
        for length, mix in ((16, False), (256, False), (1024, False), (256, True), (1024, True)):
            network = nm.compile_machine(
                machine, architecture="transformer", max_length=length, mix=mix
            )
            verdict, seconds = timed(nm.verify, network, machine)
            cells.append(f"{verdict.checked_length} in {seconds:.1f} s")
        yield name, len(machine.inputs), *cells


def tight(machine):
    network, seconds = timed(nm.compile_machine, machine, "tight")
    assert nm.verify(network, machine)
    return network.gain / nm.weight_bound(network.units).gain, seconds


def gains():
    for states, seeds in ((10, 4), (30, 4), (100, 1), (1000, 1)):
        machines = [
            nm.random_machine(kind, states, seed=seed)
            for kind in ("dfa", "mealy", "extended_mealy")
            for seed in range(seeds)
        ]
        ratios, seconds = zip(*map(tight, machines), strict=True)
        name = f"{len(machines)} random, {states:,} states"
        yield name, f"{median(ratios):.3f}", f"{median(seconds):.1f}"
    for name in ("OpenSSL", "TCP_Linux", "mosquitto", "tcp_server"):
        for path in SHARED.glob(f"corpus/dot/*{name}*.dot"):
            ratio, seconds = tight(machine := nm.load_machine(path))
            yield f"{name}, {machine.state_count} states", f"{ratio:.3f}", f"{seconds:.1f}"


def main():
    with one_core():
        header = ["Network", "Verdict", "CPU seconds"]
        table("Freshly trained networks", header, verdicts(tomita_networks(SEED)))
        table("The shared networks", header, verdicts(trained_networks()))
        header = ["Machine", "Architecture", "Units", "Verdict", "CPU seconds"]
        table("Compiled stock networks", header, stock_networks())
        header = ["Machine", "Inputs", "16 places", "256", "1,024", "256, mixed", "1,024, mixed"]
        table("Compiled transformers: the length checked", header, transformers())
        table("Tight gains", ["Machines", "Gain over the paper's bound", "CPU seconds"], gains())
