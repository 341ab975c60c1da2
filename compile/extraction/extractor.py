"""`extract`: the machine inside a network, and how far to trust it."""

from dataclasses import dataclass, field, replace

import numpy as np

from neuromata.automata.algorithms.reshape import reachable
from neuromata.automata.alphabet import (
    Word,
    decode_word,
    encode_word,
    format_word,
    listed,
    numbered,
)
from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Ints
from neuromata.automata.errors import NeuromataError, checked_seed
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.kinds import DFA
from neuromata.automata.learning.paths import Paths, as_rows
from neuromata.automata.machine import Deterministic
from neuromata.automata.sample import Sample
from neuromata.automata.tables import NONE, Tables
from neuromata.automata.threads import one_blas_thread
from neuromata.compile.extraction import crisp
from neuromata.compile.extraction.candidates import Candidates, Found, front
from neuromata.compile.extraction.classic import CLASSIC
from neuromata.compile.extraction.loose import LooseSearch
from neuromata.compile.extraction.probe import Probe
from neuromata.compile.refutation.differences import affordable, first_differences
from neuromata.compile.refutation.drift import search_drift
from neuromata.neural.network import Network, checked_network
from neuromata.neural.readouts import scores_of

_LENGTHS = (5, 10, 20, 50, 100, 200)
_FRESH_TAIL = 10
_FAITHFUL = 0.97
_DRIFT_STEPS = 400_000
_LEAST_PROBABILITY = 0.005


@dataclass(frozen=True)
class Candidate:
    """A point on the trade-off between size and fidelity, as measured during the search."""

    machine: Deterministic
    fidelity: float


@dataclass(frozen=True)
class Extraction:
    """What `extract` found. `str()` of it says so in plain words."""

    machine: Deterministic
    fidelity: float
    """The share of fresh words on which network and machine agree after every symbol."""
    counterexample: Word | None
    verdict: str
    """"exact": the network has finitely many states and all were seen. "faithful": no
    difference was found. "drifts": it differs on rare or long words. "approximate": no machine
    within the budget explains it."""
    fidelity_by_length: dict[int, float]
    support: dict[str, int] = field(repr=False)
    """How often the fresh words were in each state."""
    candidates: tuple[Candidate, ...] = field(repr=False)
    """Smallest first."""
    probabilities: dict[tuple[str, str], float] | None = field(default=None, repr=False)
    """For a next-symbol predictor: the chance of each (state, input). What is left is the end."""
    budget_spent: bool = False

    def __str__(self) -> str:
        states = self.machine.state_count
        size = f"{states:,} state{'s' * (states != 1)}"
        text = {
            "exact": f"The network takes finitely many states, and is this machine of {size}.",
            "faithful": f"A machine of {size} agrees with the network on every word tried.",
            "drifts": f"A machine of {size} explains the network, which at times drifts from it.",
            "approximate": (
                f"The network does not look finite-state: the best machine found, of {size}, "
                "is only an approximation."
            ),
        }[self.verdict]
        if self.budget_spent:
            best = f"The best machine so far has {size}." if self.verdict == "approximate" else text
            text = f"{best} The search stopped at its budget; see --max-steps and --max-states."
        elif states == 1:
            text += " With one state, its answer never depends on the past: is it trained?"
        if self.counterexample is not None:
            text += f" They differ on: {format_word(self.counterexample)}"
        return text


def extract(
    network: Network,
    seed: int = 0,
    *,
    method: str = "auto",
    clusters: int | None = None,
    sample: Sample | None = None,
    max_states: int = 20_000,
    max_steps: int = 20_000_000,
) -> Extraction:
    """The smallest machine that explains a network, found by clustering its hidden vectors.

    Args:
        method: "auto", or for comparison "kmeans", "grid", "forgy" or "gmm".
        clusters: for those four, the number of clusters or grid levels; by default several.
        sample: cluster and measure on these words, and not on random ones.
        max_states, max_steps: budgets for clusters, and for steps of the network.
    """
    checked_network(network)
    if method != "auto" and method not in CLASSIC:
        raise NeuromataError(
            f"no method is called {method!r}; choose from {listed(['auto', *CLASSIC])}"
        )
    if clusters is not None and (method == "auto" or clusters < 1):
        raise NeuromataError("a number of clusters must be positive, and needs a classic method")
    if method != "auto" and kind_of(network).epsilon_moves:
        raise NeuromataError("only the method 'auto' can follow ε-moves")
    if max_states < 1 or max_steps < 1:
        raise NeuromataError("the budgets must be positive")
    words = None
    if sample is not None:
        if not isinstance(sample, Sample) or not any(sample.words):
            raise NeuromataError("the sample must be a Sample with some symbols in it")
        words = as_rows([encode_word(word, numbered(network.inputs)) for word in sample.words])
    probe = Probe(network, words, checked_seed(seed), max_states, max_steps)
    candidates, by_itself = Candidates(network, max_states), method == "auto" or not network.inputs
    search = LooseSearch(probe, candidates)
    with one_blas_thread():
        exact = crisp.exact(probe, candidates) if by_itself else None
        tight = crisp.tight(probe, candidates) if by_itself and not exact else None
        found = exact or (tight and search.confirmed(tight))
        ranked = [found] if found else search.run(method, clusters)
        result = _measured(probe, ranked)
        may_count = result.verdict == "drifts" and not found and sample is None
        if exact and result.counterexample is None:
            result = replace(result, verdict="exact")
        elif may_count and search.keeps_growing(ranked[0]):
            result = replace(result, verdict="approximate")
    return (
        _with_probabilities(network, ranked[0].script, result)
        if kind_of(network).predicts
        else result
    )


def _measured(probe: Probe, ranked: list[Found]) -> Extraction:
    network, own_words, seed = probe.network, probe.sample, probe.seed
    machine, script = ranked[0].machine, ranked[0].script
    generator = np.random.default_rng([seed, 1])

    def fresh(wanted: int, tail: int) -> Ints:
        """Half are uniform. The rest first go to a state, as uniform words miss the deep ones."""
        count, tail = (
            affordable(network, Paths(script).depth + tail, wanted),
            tail * bool(script.inputs),
        )
        uniform = generator.integers(max(script.inputs, 1), size=(count, tail))
        return as_rows([*uniform, *Paths(script).covering_words(count, tail, generator)])

    words = fresh(1000, _FRESH_TAIL) if own_words is None else own_words
    differences = first_differences(network, script, words)
    long = fresh(150, _LENGTHS[-1]) if own_words is None else own_words
    lasting, lengths = first_differences(network, script, long), (long >= 0).sum(axis=1)
    by_length = {
        length: float(((lasting < 0) | (lasting > length))[lengths >= length].mean())
        for length in _LENGTHS
        if (lengths >= length).any()
    }
    word = (
        None
        if own_words is not None and (differences >= 0).any()
        else search_drift(network, script, _DRIFT_STEPS, seed).word
    )
    for rows, found in ((words, differences), (long, lasting)):
        if word is None and (failing := np.flatnonzero(found >= 0)).size:
            row = failing[found[failing].argmin()]
            word = rows[row, : found[row]].tolist()
    fidelity = float((differences < 0).mean())
    verdict = "faithful" if word is None else "drifts" if fidelity >= _FAITHFUL else "approximate"
    visited = script.states_along(words)
    support = np.bincount(visited[visited >= 0], minlength=len(script.targets)).tolist()
    trade_off = front(ranked)
    if all(found is not ranked[0] for found in trade_off):
        trade_off = sorted([*trade_off, ranked[0]], key=lambda found: found.size)
    return Extraction(
        machine,
        fidelity,
        None if word is None else decode_word(word, network.inputs),
        verdict,
        by_length,
        dict(zip(machine.states, support, strict=False)),
        tuple(Candidate(found.machine, 1 - float(found.error)) for found in trade_off),
        budget_spent=probe.exhausted,
    )


def _with_probabilities(network: Network, script: AnswerTable, result: Extraction) -> Extraction:
    """A predictor's machine: the steps that it thinks possible, with their probabilities."""
    vectors = np.tile(network.start(), (len(script.targets), 1))
    for state, (before, symbol) in list(Paths(script).ways_in.items())[1:]:
        vectors[state] = network.step(vectors[before][None], np.array([symbol]))[0]
    scores = scores_of(network, vectors).astype(float)
    chances = scores / scores.sum(axis=1, keepdims=True)
    likely = chances >= min(_LEAST_PROBABILITY, 0.1 / chances.shape[1])
    tables = Tables(np.where(likely[:, :-1], script.targets, NONE), likely[:, -1], script.start)
    kept = reachable(tables)
    names = [result.machine.states[state] for state in kept]
    machine = DFA.from_tables(tables.rows(kept), network.inputs, states=names)
    probabilities = {
        (names[row], network.inputs[column]): float(chances[kept[row], column])
        for row, column in np.argwhere(machine.tables.targets >= 0)
    }
    support = {name: result.support[name] for name in names}
    return replace(result, machine=machine, probabilities=probabilities, support=support)
