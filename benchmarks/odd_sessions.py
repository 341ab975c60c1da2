"""Finding the odd sessions of a log, beside the nearest known event counts and AALpy's Alergia."""

import math
import time

import numpy as np
from aalpy.learning_algs import run_Alergia
from learning import FIRST_SEED
from measure import SHARED, table
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score
from warehouse import faulty_orders, orders

import neuromata as nm

RATE, RUNS = 0.005, 5


def hdfs(seed):
    """The sessions to learn from, other usual ones, and the odd ones."""
    usual, odd = (
        nm.load_sample(SHARED / f"logs/hdfs_{n}.txt").words for n in ("normal", "abnormal")
    )
    usual = [usual[n] for n in np.random.default_rng(seed).permutation(len(usual))]
    return usual[len(usual) // 5 :], usual[: len(usual) // 5], odd


def warehouse(fault):
    return lambda seed: (
        orders(4000, seed),
        orders(3000, seed + 1000),
        faulty_orders(500, fault, seed + 2000),
    )


def nearest_counts(known, words):
    """The L1 distance to the nearest known vector of counts, as a share of the two lengths."""
    events = sorted(set().union(*known, *words))
    old, new = (np.array([[w.count(e) for e in events] for w in ws]) for ws in (known, words))
    return cdist(new, np.unique(old, axis=0), "braycurtis").min(axis=1)


def alergia(known, words):
    """The surprise at the least likely step, which is greatest where the chain has none."""
    chain = run_Alergia([["^", *word, "$"] for word in known], "mc", 0.05)
    steps = {s: {t.output: (t, p) for t, p in s.transitions} for s in chain.states}

    def surprise(word):
        state, least = chain.initial_state, 1.0
        for event in (*word, "$"):
            state, chance = steps[state].get(event, (state, 1e-12))
            least = min(least, chance)
        return -math.log(least)

    return np.array(list(map(surprise, words)))


def ranking(scores, usual):
    """The recall at the threshold that suits these very sessions best, and the area."""
    threshold = np.sort(scores[:usual])[-int(RATE * usual) - 1]
    return (scores[usual:] > threshold).mean(), roc_auc_score(
        np.arange(len(scores)) >= usual, scores
    )


def run(known, usual, odd):
    words, start = [*usual, *odd], time.process_time()
    machine = nm.learn(nm.Sample(known), threads=1, false_alarms=RATE).machine
    seconds = time.process_time() - start
    ours = nm.score(machine, nm.Sample(words, labels=[1] * len(usual) + [0] * len(odd)))
    places = np.argsort([session.example for session in ours.sessions])
    oddness = np.array([session.oddness for session in ours.sessions]).clip(max=1e300)[places]
    rankings = oddness, nearest_counts(known, words), alergia(known, words)
    own = ours.recall, ours.false_alarm_rate, ours.perplexity, seconds
    return *own, *(figure for scores in rankings for figure in ranking(scores, len(usual)))


def row(name, make):
    figures = np.array([run(*make(seed)) for seed in range(FIRST_SEED, FIRST_SEED + RUNS)])
    recall, alarms, perplexity, seconds, *rankings = figures.mean(axis=0)
    return (
        name,
        f"{recall:.3f}, {figures[:, 0].min():.3f}",
        f"{alarms:.2%}, {figures[:, 1].max():.2%}",
        *(f"{rankings[n]:.3f}, {rankings[n + 1]:.4f}" for n in (0, 2, 4)),
        f"{perplexity:.2f}",
        f"{seconds:.0f} s",
    )


def main():
    logs = {"HDFS": hdfs} if SHARED.exists() else {}
    logs["Orders, two events swapped"] = warehouse("order")
    logs["Orders, an event missing"] = warehouse("missing")
    header = ["Log", "Recall: mean, least", "False alarms: mean, most"]
    header += ["Our ranking", "Nearest counts", "Alergia", "Perplexity", "Learning"]
    table("Odd sessions", header, (row(*log) for log in logs.items()))
