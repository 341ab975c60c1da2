"""Verdicts on trained networks, and the smallest provable gains."""

from statistics import median

from measure import SHARED, one_core, table, timed, trained_networks

import neuromata as nm


def verdicts():
    refuted = []
    for name, network, target, drifts in trained_networks():
        verdict, seconds = timed(lambda network=network, target=target: nm.verify(network, target))
        if drifts:
            refuted.append(
                (verdict.status == "refuted", len(verdict.counterexample or ()), seconds)
            )
        else:
            boxes = f", {len(verdict.certificate.invariant.states)} boxes" if verdict else ""
            yield name, verdict.status + boxes, f"{seconds:.1f}"
    if refuted:
        found, lengths, seconds = zip(*refuted, strict=True)
        words = f"by words of {min(lengths)} to {max(lengths)} symbols"
        yield (
            f"the {len(found)} that drift",
            f"{sum(found)} refuted, {words}",
            f"{median(seconds):.2f} (median)",
        )


def tight(machine):
    network, seconds = timed(lambda: nm.compile_machine(machine, "tight"))
    assert nm.verify(network, machine)
    return network.gain / nm.weight_bound(network.units).gain, seconds


def gains():
    for states in (7, 10, 20, 30):
        machines = [
            nm.random_machine(kind, states, seed=n)
            for kind in ("dfa", "mealy", "extended_mealy")
            for n in range(4)
        ]
        ratios, seconds = zip(*map(tight, machines), strict=True)
        yield f"12 random, {states} states", f"{median(ratios):.3f}", f"{median(seconds):.1f}"
    for name in (
        "OpenSSL",
        "JSSE",
        "TCP_Linux",
        "CYW43455",
        "mosquitto",
        "tcp_server",
        "learnlib-BitVise",
        "m106",
    ):
        for path in SHARED.glob(f"corpus/dot/*{name}*.dot"):
            ratio, seconds = tight(machine := nm.load_machine(path))
            yield (
                f"{name.removeprefix('learnlib-')}, {machine.state_count} states",
                f"{ratio:.3f}",
                f"{seconds:.1f}",
            )


def main():
    with one_core():
        table("Verdicts on trained networks", ["Network", "Verdict", "Seconds"], verdicts())
        table("Tight gains", ["Machines", "Gain over the paper's bound", "Seconds"], gains())
