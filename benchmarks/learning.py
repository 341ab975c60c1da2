"""`learn` on fresh problems, beside AALpy's RPNI and EDSM. Times are CPU seconds on one thread."""

import signal
import time
from functools import partial
from statistics import median

import numpy as np
from aalpy.learning_algs import run_EDSM, run_RPNI
from measure import SHARED, from_aalpy, table

import neuromata as nm
from neuromata.experiments.tomita import PROTOCOL, training_sample

FIRST_SEED = 100
"""The defaults were chosen on smaller seeds."""
PEER_SECONDS = 10


def random_dfa(states, size, noise, seed):
    return nm.random_problem(states, size, noise=noise, seed=seed)


def tomita(names, size, noise, seed):
    name = names[seed % len(names)]
    target = nm.named_machine(name)
    if size is None:
        return nm.Problem(target, training_sample(name, seed), None)
    return nm.Problem(target, nm.make_sample(target, size, noise=noise, seed=seed), None)


def stamina(seed):
    sample = nm.load_sample(SHARED / f"corpus/stamina/{(2, 22, 42, 82)[seed % 4]}_training.txt.dat")
    order = np.random.default_rng(seed).permutation(len(sample))
    parts = (
        nm.Sample(
            [sample.words[n] for n in part],
            labels=[sample.labels[n] for n in part],
            inputs=sample.inputs,
        )
        for part in (order[len(order) // 5 :], order[: len(order) // 5])
    )
    return nm.Problem(None, *parts)


def protocol(name, seed):
    target = nm.load_machine(SHARED / f"corpus/dot/aalpy-{name}.dot")
    fresh = nm.make_sample(target, 2000, seed=seed + 1000)
    return nm.Problem(target, nm.make_sample(target, 2000, noise=0.01, seed=seed), fresh)


# What makes a problem of a seed, the number of runs, the accuracy that solves it, and the effort.
ROWS = {
    "50 states, 5,000 words, 10% wrong": (partial(random_dfa, 50, 5000, 0.1), 10, 0.99, 1),
    "30 states, 5,000 words, 20% wrong": (partial(random_dfa, 30, 5000, 0.2), 10, 0.99, 1),
    "100 states, 20,000 words, 10% wrong": (partial(random_dfa, 100, 20000, 0.1), 10, 0.99, 1),
    "32 states, 3,000 words": (partial(random_dfa, 32, 3000, 0), 10, 0.99, 1),
    "64 states, 2,499 words": (partial(random_dfa, 64, 2499, 0), 10, 0.99, 1),
    "512 states, 60,000 words": (partial(random_dfa, 512, 60000, 0), 5, 0.99, 1),
    "64 states, 1,521 words, effort 10": (partial(random_dfa, 64, 1521, 0), 10, 0.99, 10),
    "128 states, 4,382 words, effort 10": (partial(random_dfa, 128, 4382, 0), 2, 0.99, 10),
    "Tomita 1–7, 50 to 150 words": (partial(tomita, list(PROTOCOL), None, 0), 70, 1, 1),
    "Tomita 3, 4, 6, 7; 800 words, 5% wrong": (
        partial(tomita, [f"tomita{n}" for n in (3, 4, 6, 7)], 800, 0.05),
        20,
        1,
        1,
    ),
}
SHARED_ROWS = {
    "StaMinA 2, 22, 42, 82": (stamina, 4, 0.97, 1),
    "MQTT, 2,000 traces, 1% wrong": (
        partial(protocol, "mosquitto__two_client_will_retain"),
        3,
        0.995,
        1,
    ),
    "TCP client, 2,000 traces, 1% wrong": (partial(protocol, "TCP_Linux_Client"), 3, 0.995, 1),
}


def accuracy(machine, problem):
    """Exactly right or not; or the share of right outputs or labels; or the balanced rate."""
    unseen = problem.unseen
    if unseen is None:
        return float(nm.compare(machine, problem.target).equivalent)
    if unseen.outputs is not None:
        pairs = zip(map(machine.run, unseen.words), unseen.outputs, strict=True)
        return np.mean([a == b for said, due in pairs for a, b in zip(said, due, strict=True)])
    labels = np.array(unseen.labels)
    right = np.array([machine.accepts(word) for word in unseen.words]) == labels
    if problem.target is not None:
        return right.mean()
    return 2 / (1 / right[labels].mean() + 1 / right[~labels].mean())


def capped(run, seconds):
    """The result and the CPU seconds, or None for a run that takes longer."""

    def give_up(*_):
        raise TimeoutError

    signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    start = time.process_time()
    try:
        return run(), time.process_time() - start
    except TimeoutError:
        return None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def peer(algorithm, problem):
    sample = problem.sample
    if sample.conflicts():
        return "refuses contradictions"
    data = list(zip(sample.words, sample.labels, strict=True))
    if not (done := capped(lambda: algorithm(data, "dfa", print_info=False), PEER_SECONDS)):
        return f"over {PEER_SECONDS} s"
    return f"{accuracy(from_aalpy(done[0], sample.inputs), problem):.3f}, {done[1]:.2f} s"


def row(name, make, runs, enough, effort, peers=(run_RPNI, run_EDSM)):
    """Our figures over all runs, and then everyone's on the first problem."""
    scores, times = [], []
    for seed in range(FIRST_SEED, FIRST_SEED + runs):
        problem, start = make(seed), time.process_time()
        machine = nm.learn(problem.sample, effort=effort, threads=1).machine
        times.append(time.process_time() - start)
        scores.append(accuracy(machine, problem))
    return (
        name,
        f"{sum(score >= enough for score in scores)} of {runs}",
        f"{median(scores):.3f}, {min(scores):.3f}",
        f"{median(times):.2f} s, {max(times):.2f} s",
        f"{scores[0]:.3f}, {times[0]:.2f} s",
        *(peer(algorithm, make(FIRST_SEED)) for algorithm in peers),
    )


def main():
    import learning_logs

    nm.learn(random_dfa(8, 100, 0, 0).sample)
    rows = ROWS | (SHARED_ROWS if SHARED.exists() else {})
    header = ["Solved", "Accuracy: median, least", "Time: median, most", "First", "RPNI", "EDSM"]
    table("Labels and traces", ["Problem", *header], (row(n, *r) for n, r in rows.items()))
    learning_logs.main()
