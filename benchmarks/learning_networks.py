"""`train` by gradient descent alone, with and without repair, on fresh samples."""

import time
import warnings
from dataclasses import replace
from statistics import median

import numpy as np
from measure import cpu_timed, table, uniform_sample

import neuromata as nm
from neuromata.experiments.executors import open_executor
from neuromata.experiments.tomita import PROTOCOL, training_sample
from neuromata.neural.training.batches import BatchedTree

FIRST_SEED = 100


def dolce(sample, seed, **options):
    return nm.extract(
        nm.train(sample, seed=seed, fallback=False, threads=1, **options).network
    ).machine


LEARNERS = {
    "default": dolce,
    "without repair": lambda sample, seed: dolce(
        sample, seed, settings=nm.TrainingSettings(repair=False, restarts=4)
    ),
}
TASKS = {
    "Tomita 1–7, 50 to 150 words": [("clean", name, n) for name in PROTOCOL for n in range(10)],
    "Tomita 3, 4, 6, 7; 800 words, 5% flipped": [
        ("noisy", f"tomita{t}", n) for t in (3, 4, 6, 7) for n in range(5)
    ],
    "16 random states, 3,000 words": [("random", 16, n) for n in range(10)],
    "32 random states, 3,000 words": [("random", 32, n) for n in range(10)],
}


def attempt(job):
    warnings.simplefilter("ignore")
    learner, (task, name, number) = job
    seed = FIRST_SEED + number
    if task == "random":
        target = nm.random_machine("dfa", name, seed=seed, minimal=True)
        sample = uniform_sample(target, 3000, seed=seed)
    else:
        target = nm.named_machine(name)
        sample = (
            training_sample(name, seed)
            if task == "clean"
            else uniform_sample(target, 800, noise=0.05, seed=seed)
        )
    machine, seconds = cpu_timed(lambda: LEARNERS[learner](sample, seed))
    return nm.compare(machine, target).equivalent, machine.state_count, seconds


def cell(pool, learner, jobs):
    results = pool.map(attempt, [(learner, job) for job in jobs])
    exact, states, seconds = zip(*results, strict=True)
    return f"**{sum(exact)}/{len(jobs)}**, {median(states):g} states, {median(seconds):.2f} s"


def revise(job):
    """Whether a 12-state DFA is found from a prior with two wrong edges, and from nothing."""
    warnings.simplefilter("ignore")
    size, seed = job
    target, generator = (
        nm.random_machine("dfa", 12, seed=seed, minimal=True),
        np.random.default_rng(seed),
    )
    targets = target.tables.targets.copy()
    wrong = generator.choice(targets.size, 2, replace=False)
    targets.flat[wrong] = (targets.flat[wrong] + generator.integers(1, 12, 2)) % 12
    prior = nm.DFA.from_tables(replace(target.tables, targets=targets), target.inputs)
    sample = uniform_sample(target, size, max_length=10, seed=seed)
    return [
        nm.compare(dolce(sample, seed, prior=start), target).equivalent for start in (prior, None)
    ]


def reber_words(count, generator):
    """Walks through the Reber grammar, with 5% of the symbols replaced at random."""
    reber, words = nm.named_machine("reber"), []
    for _ in range(count):
        state, word = reber.start, []
        while choices := list(reber.graph.out_edges(state, keys=True)):
            _, state, symbol = choices[generator.integers(len(choices))]
            word.append(generator.choice(reber.inputs) if generator.random() < 0.05 else symbol)
        words.append(word)
    return words


def predict(method):
    """The share of wrong guesses at the next symbol, on fresh words."""
    generator = np.random.default_rng(FIRST_SEED)
    sample, fresh = (
        nm.Sample(reber_words(300, generator)),
        BatchedTree.of(nm.Sample(reber_words(3000, generator))),
    )
    network = nm.train(sample, method, threads=1).network
    return method, f"{fresh.errors(network) / fresh.size:.3f}"


def prediction(pool):
    rows = pool.map(predict, ["dolce", "none"])
    table("Next-symbol prediction from 300 noisy Reber words", ["Method", "Error rate"], rows)


def fallback(states, size, noise):
    problem = nm.random_problem(states, size, noise=noise, seed=FIRST_SEED)
    start = time.process_time()
    training = nm.train(problem.sample, threads=1)
    seconds, unseen = time.process_time() - start, problem.unseen
    right = np.mean(np.array([*map(training.network.accepts, unseen.words)]) == unseen.labels)
    name = f"{states} states, {size:,} words, {noise:.0%} wrong"
    return name, training.found_by, f"{right:.3f}", f"{seconds:.0f} s"


def main():
    problems = (30, 5000, 0.2), (50, 5000, 0.1), (64, 2499, 0), (100, 20000, 0.1)
    header = ["Problem", "Found by", "Accuracy", "CPU time"]
    table("The default, at scale", header, (fallback(*problem) for problem in problems))
    with open_executor() as pool:
        rows = (
            (name, *(cell(pool, learner, jobs) for learner in LEARNERS))
            for name, jobs in TASKS.items()
        )
        table("Exact machines, median size and median time on one core", ["Task", *LEARNERS], rows)
        seeds = range(FIRST_SEED, FIRST_SEED + 10)
        rows = (
            (n, *np.sum(list(pool.map(revise, [(n, s) for s in seeds])), 0))
            for n in (50, 100, 200, 400)
        )
        table("Revision: exact machines of 10", ["Words", "From the prior", "From nothing"], rows)
        prediction(pool)
