"""Probabilistic machines from language models, beside AALpy's Alergia; and scoring a long log."""

import time

import numpy as np
from aalpy.learning_algs import run_Alergia
from language_model_training import POSITIONS, trained
from measure import one_core, table
from probabilistic_machines import random_probabilistic_dfa

import neuromata as nm

# (states, seed); 0 states is Reber. The defaults were chosen on other models from the same source.
PROBLEMS = {
    "LSTM": [(0, 2), (5, 2), (8, 3), (10, 2), (15, 3)],
    "GPT-2": [(0, 0), (5, 0)],
}
EPSILONS = (0.001, 0.05, 0.5)  # far above that, it merges so little that it takes minutes
TOKENS = 50_000  # about as many as extraction draws


def cpu(run):
    start = time.process_time()
    return run(), time.process_time() - start


def drawn(network):
    """Words from the model, for a peer that learns from tokens alone."""
    generator, words, end = np.random.default_rng(0), [], len(network.inputs)
    while sum(map(len, words)) + len(words) < TOKENS:
        rows = np.zeros((500, 0), int)
        while len(rows) and rows.shape[1] < POSITIONS - 1:
            sums = network.evaluate(rows).scores[:, -1].cumsum(axis=1)
            codes = (sums[:, :-1] <= generator.random((len(rows), 1)) * sums[:, -1:]).sum(axis=1)
            words += [[network.inputs[code] for code in row] for row in rows[codes == end]]
            rows = np.column_stack([rows, codes])[codes < end]
    return words


def alergia(words, epsilon):
    """Its size, and its log-probability of a word. An unseen step counts as half a sighting."""
    chain = run_Alergia([["<start>", *word, "<end>"] for word in words], "mc", eps=epsilon)

    def log_probability(word):
        state, total = chain.initial_state, 0.0
        for event in (*word, "<end>"):
            moves = {target.output: (target, p) for target, p in state.transitions}
            state, p = moves.get(event, (state, 0.5 / TOKENS))
            total += np.log(p)
        return total

    return len(chain.states), log_probability


def extraction_row(architecture, states, seed):
    source, network = trained(architecture, states, seed)
    words = [word for word in source.sample(1000, seed=99) if len(word) < POSITIONS]

    def error(log_probability):
        return np.mean([abs(log_probability(w) - source.log_probability(w)) for w in words])

    own = {s.word: s.log_probability for s in nm.score(network, nm.Sample(words)).sessions}
    result, seconds = cpu(lambda: nm.extract(network))
    sample = drawn(network)
    peers = [alergia(sample, epsilon) for epsilon in EPSILONS]
    size, best = min(peers, key=lambda peer: error(peer[1]))
    learned = nm.learn(nm.Sample(sample, inputs=source.inputs)).machine
    return [
        f"{architecture}, {f'seed {seed}' if states else 'Reber'}",
        source.state_count,
        f"{error(own.get):.3f}",
        result.machine.state_count,
        f"{error(result.machine.log_probability):.3f}",
        f"{result.divergence:.4f}",
        f"{seconds:.1f}",
        f"{learned.state_count}, {error(learned.log_probability):.3f}",
        f"{size}, {error(best):.3f}",
    ]


def scoring_rows():
    machine = random_probabilistic_dfa(50, 20)
    words = machine.sample(1000)
    sample = nm.Sample(machine.sample(10**9 // sum(map(len, words))))
    events, network = sum(map(len, sample.words)), nm.compile_machine(machine)
    for name, run in {
        "`score`, the machine": lambda sample: nm.score(machine, sample),
        "`score`, its compiled network": lambda sample: nm.score(network, sample),
        "`log_probability`, word by word": lambda s: list(map(machine.log_probability, s.words)),
    }.items():
        run(nm.Sample(words))
        yield name, f"{events:,}", f"{cpu(lambda run=run: run(sample))[1]:.2f}"


def main():
    header = ["Model", "Source's states", "Model's error", "States", "Error", "KL per token"]
    header += ["CPU s", "`learn`", "Alergia"]
    with one_core():
        table("Scoring a log", ["Way", "Events", "CPU s"], scoring_rows())
        problems = [(name, *problem) for name, some in PROBLEMS.items() for problem in some]
        table("Extraction from language models", header, (extraction_row(*p) for p in problems))
