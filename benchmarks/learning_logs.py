"""`learn` on unlabelled words, beside the true source and AALpy's Alergia."""

import math
import time
from statistics import median

import numpy as np
from aalpy.learning_algs import run_Alergia
from learning import FIRST_SEED, capped
from measure import in_new_process, table
from probabilistic_machines import random_probabilistic_dfa

import neuromata as nm

ALERGIA_SECONDS = 10
ALERGIA_SETTINGS = 1e-6, 1e-3, 0.05, 0.5
BACKOFFS = 1e-4, 1e-3, 1e-2, 0.05


class HiddenMarkov:
    """Each state emits 40% of the symbols, or the end, and moves to a fifth of the states."""

    def __init__(self, states, inputs, seed):
        generator, self.inputs = np.random.default_rng(seed), tuple(map(str, range(inputs)))

        def rows(width, density):
            allowed = generator.random((states, width)) < density
            allowed[np.arange(states), generator.integers(min(width, inputs), size=states)] = True
            chances = generator.exponential(size=allowed.shape) * allowed
            return chances / chances.sum(axis=1, keepdims=True)

        while True:
            self.emits, self.moves = rows(inputs + 1, 0.4), rows(states, 0.2)
            going = (1 - self.emits[:, -1:]) * self.moves
            if 0.8 < np.abs(np.linalg.eigvals(going)).max() < 0.95:
                return

    def sample(self, size, seed):
        generator, words = np.random.default_rng(seed), [[] for _ in range(size)]
        live, states = np.arange(size), np.zeros(size, int)

        def draw(chances):
            return (chances.cumsum(axis=1)[:, :-1] < generator.random((len(chances), 1))).sum(1)

        while len(live):
            symbols = draw(self.emits[states])
            going = symbols < len(self.inputs)
            live, states = live[going], draw(self.moves[states[going]])
            for word, symbol in zip(live.tolist(), symbols[going].tolist(), strict=True):
                words[word].append(self.inputs[symbol])
        return words

    def log_probability(self, word):
        belief = np.eye(len(self.moves))[0]
        for symbol in word:
            belief = (belief * self.emits[:, int(symbol)]) @ self.moves
        return math.log(belief @ self.emits[:, -1])


def excess(log_probability, source, words):
    """By what share the perplexity for each event exceeds the source's, in per cent."""
    gap = sum(source.log_probability(word) - log_probability(word) for word in words)
    return 100 * math.expm1(gap / sum(len(word) + 1 for word in words))


def pautomac_gap(machine, source, words):
    """The competition's score less the source's: a perplexity over the distinct test words."""
    words = list(dict.fromkeys(map(tuple, words)))[:1000]
    true, ours = (np.array([m.log_probability(word) for word in words]) for m in (source, machine))
    true, ours = true - np.logaddexp.reduce(true), ours - np.logaddexp.reduce(ours)
    return math.exp(-np.exp(true) @ ours) - math.exp(-np.exp(true) @ true)


def learned(source, size, seed):
    sample, start = (
        nm.Sample(source.sample(size, seed=seed), inputs=source.inputs),
        time.process_time(),
    )
    return sample, nm.learn(sample, threads=1).machine, time.process_time() - start


def deterministic(states, inputs, runs=3):
    results = []
    for seed in range(FIRST_SEED, FIRST_SEED + runs):
        source = random_probabilistic_dfa(states, inputs, seed=seed)
        sample, machine, seconds = learned(source, 20_000, seed)
        fresh, events = source.sample(5000, seed=seed + 1000), sum(map(len, sample.words)) + 20_000
        # What counting alone loses, given the true machine: half a nat for each free probability.
        free = len(source.probabilities) + len(source.accepting) - states
        gaps = excess(machine.log_probability, source, fresh), 50 * free / events
        results.append((machine.state_count, *gaps, pautomac_gap(machine, source, fresh), seconds))
    sizes, gaps, floors, scores, times = zip(*results, strict=True)
    return (
        f"{states} states, {inputs} symbols",
        ", ".join(map(str, sizes)),
        *(", ".join(f"{value:.3f}%" for value in values) for values in (gaps, floors)),
        f"{median(scores):.3f}",
        f"{max(times):.1f} s",
    )


def backed_off(chain, inputs, share):
    """Alergia's chain, mixed with a uniform guess. A step that it lacks goes by the symbol."""
    steps = {s: {t.output: (t, p) for t, p in s.transitions} for s in chain.states}
    first = {state.output: state for state in reversed(chain.states)}

    def log_probability(word):
        state, total = chain.initial_state, 0.0
        for symbol in (*word, "$"):
            state, chance = steps[state].get(symbol, (first.get(symbol, state), 0))
            total += math.log((1 - share) * chance + share / (len(inputs) + 1))
        return total

    return log_probability


def hidden(states, inputs, size):
    """Alergia's ε and its smoothing are the best ones for the test words themselves."""
    source = HiddenMarkov(states, inputs, FIRST_SEED)
    sample, machine, seconds = learned(source, size, FIRST_SEED)
    fresh, data = source.sample(1000, FIRST_SEED + 1000), [["^", *w, "$"] for w in sample.words]
    true = {tuple(word): source.log_probability(word) for word in fresh}
    source.log_probability = lambda word: true[tuple(word)]
    runs = [
        capped(lambda e=e: run_Alergia(data, "mc", e), ALERGIA_SECONDS) for e in ALERGIA_SETTINGS
    ]
    gap, count, took = min(
        (excess(backed_off(chain, source.inputs, share), source, fresh), len(chain.states), took)
        for chain, took in filter(None, runs)
        for share in BACKOFFS
    )
    ours = excess(machine.log_probability, source, fresh)
    return (
        f"{states} states, {inputs} symbols, {size:,} words",
        f"{ours:.2f}%, {machine.state_count} states, {seconds:.1f} s",
        f"{pautomac_gap(machine, source, fresh):.3f}",
        f"{gap:.2f}%, {count} states, {took:.1f} s"
        + f"; {runs.count(None)} too slow" * (None in runs),
    )


def million(source):
    setup = f"""
import sys; sys.path.append({str(__file__.rpartition("/")[0])!r})
from learning_logs import HiddenMarkov, random_probabilistic_dfa
words, events = [], 0
for word in {source}.sample(300_000, seed=0):
    if (events := events + len(word)) <= 10**6:
        words.append(word)
assert events > 10**6
nm.learn(nm.Sample(words[:50]))
time.perf_counter = time.process_time
"""
    seconds, megabytes = in_new_process(setup, "nm.learn(nm.Sample(words), threads=1)")
    return f"`{source}`", f"{seconds:.1f} s", f"{megabytes:.0f} MB"


def main():
    header = ["Source", "States found", "Excess perplexity", "Floor", "PAutomaC gap", "Most time"]
    sizes = (10, 4), (25, 20), (40, 10), (70, 4), (70, 20)
    table("Random probabilistic DFAs, 20,000 words", header, (deterministic(*s) for s in sizes))
    sizes = (5, 4, 2000), (10, 6, 20_000), (30, 12, 20_000)
    header = ["Source", "Excess perplexity", "PAutomaC gap", "Alergia at its best"]
    table("Hidden Markov models", header, (hidden(*size) for size in sizes))
    sources = "random_probabilistic_dfa(70, 20)", "HiddenMarkov(30, 12, 0)"
    table("A million events", ["Source", "Time", "Peak memory"], map(million, sources))
