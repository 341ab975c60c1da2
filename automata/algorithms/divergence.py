"""How far apart two probabilistic DFAs are, computed from their tables and not from samples.

Run side by side, the two are a Markov chain on pairs of states. By the chain rule, their
Kullback-Leibler divergence is the sum, over the pairs, of the expected number of visits times the
divergence of the two next-symbol distributions there (Carrasco 1997, "Accurate computation of the
relative entropy between stochastic regular grammars").
"""

import heapq
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from neuromata.automata.algorithms.reshape import joint_inputs, paired, widened, with_sink
from neuromata.automata.alphabet import Word, decode_word, format_word
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Machine
from neuromata.automata.probabilistic import ProbabilisticDFA
from neuromata.automata.reachability import live, reachable
from neuromata.automata.tables import Tables

# Steps whose log-probabilities are this close count as equal. Files and float32 round as much.
TOLERANCE = 1e-5
# Where words never end, the average per symbol is taken over about this many symbols.
_HORIZON = 1e6
# The search for words visits at most this many prefixes, which takes about a second.
_MOST_PREFIXES = 20_000


@dataclass(frozen=True)
class Divergence:
    """KL(a ‖ b) in nats: the extra surprise of one who expects b's words and meets a's.

    >>> coin = ProbabilisticDFA({"p": {"a": ("p", 0.5)}})
    >>> divergence(coin, coin)
    Divergence(per_word=0.0, per_symbol=0.0, words=())
    """

    per_word: float | None
    """Infinite if b lacks one of a's words. None if a's words may never end."""
    per_symbol: float
    """A word's end counts as a symbol. Where words never end, this is the long-run average."""
    words: tuple[tuple[Word, float, float], ...]
    """Those whose probabilities differ most, each with its log-probability in a and in b. Where
    `per_word` is None, they are beginnings of words."""

    def __str__(self) -> str:
        per_word = "" if self.per_word is None else f"{self.per_word:.4g} nats per word, "
        lines = [f"KL divergence: {per_word}{self.per_symbol:.4g} nats per symbol"]
        if self.words:
            lines.append("their probabilities differ most on:")
        for word, first, second in self.words:
            text = format_word(word) + (" …" if self.per_word is None else "")
            lines.append(f"  {text}: {math.exp(first):.4g} against {math.exp(second):.4g}")
        return "\n".join(lines)


@dataclass(frozen=True)
class _Side:
    """A machine over the joint alphabet, with a last state for what it gives no probability."""

    tables: Tables
    targets: Ints
    probabilities: Floats
    logs: Floats
    start: int


def divergence(
    a: Machine, b: Machine, *, words: int = 5, limits: Limits = DEFAULT_LIMITS
) -> Divergence:
    """Return the KL divergence of two probabilistic DFAs, and the `words` that differ most.

    >>> fair, biased = (ProbabilisticDFA({"p": {"a": ("p", p)}}) for p in (0.5, 0.75))
    >>> print(divergence(fair, biased, words=2))
    KL divergence: 0.2877 nats per word, 0.1438 nats per symbol
    their probabilities differ most on:
      ε: 0.5 against 0.25
      a: 0.25 against 0.1875

    Raises:
        NeuromataError: if either has no probabilities.
        LimitError: if they have too many pairs of states.
    """
    inputs, left, right = _sides(a, b)
    ends = bool(live(left.tables)[reachable(left.tables)].all())
    total, steps = _expected_totals(left, right, 1 if ends else 1 - 1 / _HORIZON, limits)
    found = _most_different(left, right, words, ends)
    named = tuple((decode_word(word, inputs), first, second) for word, first, second in found)
    return Divergence(total if ends else None, total / steps, named)


def first_difference(a: Machine, b: Machine) -> Word | None:
    """Return a shortest word whose probabilities differ, or else such a prefix, or else None.

    >>> first_difference(*(ProbabilisticDFA({"p": {"a": ("p", p)}}) for p in (0.5, 0.75)))
    ()
    """
    inputs, left, right = _sides(a, b)
    queue = [(left.start, right.start, 0.0, 0, 0)]
    # A suffix can cancel only one log-ratio, so two distinct ones per pair are enough to keep.
    ratios = {(left.start, right.start): [0.0]}

    def word_to(number: int) -> Word:
        word = []
        while number:
            number, column = queue[number][3:]
            word.append(column)
        return decode_word(word[::-1], inputs)

    for number, (p, q, ratio, _, _) in enumerate(queue):
        for column in np.flatnonzero(left.probabilities[p] + right.probabilities[q]).tolist()[::-1]:
            step = left.logs.item(p, column) - right.logs.item(q, column)
            following = ratio + step if abs(step) > TOLERANCE else ratio
            if column == len(inputs):
                if abs(following) > TOLERANCE:
                    return word_to(number)
                continue
            pair = left.targets.item(p, column), right.targets.item(q, column)
            known = ratios.setdefault(pair, [])
            if len(known) < 2 and all(abs(following - other) > TOLERANCE for other in known):
                known.append(following)
                queue.append((*pair, following, number, column))
    return next((word_to(n) for n, entry in enumerate(queue) if entry[2]), None)


def _sides(a: Machine, b: Machine) -> tuple[Word, _Side, _Side]:
    if not (isinstance(a, ProbabilisticDFA) and isinstance(b, ProbabilisticDFA)):
        names = f"{type(a).__name__} and {type(b).__name__}"
        raise NeuromataError(f"a divergence needs two probabilistic DFAs, not {names}")
    inputs, sides = joint_inputs(a.inputs, b.inputs), []
    for tables in (widened(a, inputs), widened(b, inputs)):
        assert tables.probabilities is not None
        table = np.pad(tables.probabilities, ((0, 1), (0, 0)))
        with np.errstate(divide="ignore"):
            logs = np.log(table)
        sides.append(_Side(tables, with_sink(tables.targets), table, logs, tables.start))
    return inputs, sides[0], sides[1]


def _expected_totals(left: _Side, right: _Side, survival: float, limits: Limits) -> list[float]:
    """Return a run's expected divergence and length, if `survival` of the runs take each step."""
    from scipy import sparse
    from scipy.sparse import linalg
    from scipy.special import rel_entr

    p, q, targets = paired(left.tables, right.tables, limits)
    count, width = targets.shape
    chances = left.probabilities[p]
    local = rel_entr(chances, right.probabilities[q]).sum(axis=1)
    if np.isinf(local).any():
        return [math.inf, 1.0]
    sources = np.repeat(np.arange(count), width)
    flow = sparse.csc_array((chances[:, :-1].ravel(), (targets.ravel(), sources)), (count, count))
    system, first = sparse.eye_array(count) - survival * flow, np.eye(1, count)[0]
    # Iteration is quick on well-connected machines, and a direct solve on the others.
    visits, unsettled = linalg.gmres(system, first, rtol=1e-9, restart=50, maxiter=10)
    if unsettled:
        visits = linalg.spsolve(system.tocsc(), first)
    return [max(0.0, float(visits @ local)), float(visits.sum())]


def _best_endings(side: _Side) -> Floats:
    """Return, for each state, the log-probability of its likeliest path to the end."""
    from scipy import sparse

    count = len(side.targets)
    targets = np.column_stack([side.targets, np.full(count, count)])
    sources, columns = np.nonzero(side.probabilities)
    costs, targets = -side.logs[sources, columns], targets[sources, columns]
    # A sparse matrix adds up parallel edges, so only the cheapest of them is given.
    order = np.argsort(costs)
    kept = order[np.unique((targets * count + sources)[order], return_index=True)[1]]
    edges = targets[kept].astype(np.int32), sources[kept].astype(np.int32)
    graph = sparse.csr_array((np.abs(costs[kept]), edges), (count + 1,) * 2)
    distances: Floats = sparse.csgraph.dijkstra(graph, indices=count)
    return -distances[:-1]


def _most_different(
    left: _Side, right: _Side, count: int, whole: bool
) -> list[tuple[list[int], float, float]]:
    """Find the words whose probabilities differ most, or the prefixes if not `whole`.

    The search is best first. A prefix's bound is the probability of the likeliest word that begins
    with it, in either machine.
    """
    ahead = [_best_endings(s) if whole else np.zeros(len(s.targets)) for s in (left, right)]
    # A path is a linked list, (symbol, the path before), so that prefixes are never copied.
    pending: list[tuple[Any, ...]] = [(0.0, 0, left.start, right.start, 0.0, 0.0, ())]
    best: list[tuple[Any, ...]] = []
    made = 0
    for _ in range(_MOST_PREFIXES if count > 0 else 0):
        if not pending or (len(best) == count and -pending[0][0] <= best[0][0]):
            break
        _, number, p, q, x, y, path = heapq.heappop(pending)
        xs, ys = x + left.logs[p], y + right.logs[q]
        if whole:
            x, y = xs.item(-1), ys.item(-1)
        if abs(x - y) > TOLERANCE:
            gap = max(x, y) + math.log(-math.expm1(-abs(x - y)))
            keep = heapq.heappush if len(best) < count else heapq.heappushpop
            keep(best, (gap, -number, path, x, y))
        ps, qs = left.targets[p], right.targets[q]
        bounds = np.maximum(xs[:-1] + ahead[0][ps], ys[:-1] + ahead[1][qs])
        for c in np.flatnonzero(bounds > (best[0][0] if len(best) == count else -np.inf)).tolist():
            made += 1
            entry = -bounds.item(c), made, ps[c], qs[c], xs.item(c), ys.item(c), (c, path)
            heapq.heappush(pending, entry)
    return [(_unlinked(path), x, y) for _, _, path, x, y in sorted(best, reverse=True)]


def _unlinked(path: tuple[Any, ...]) -> list[int]:
    word = []
    while path:
        symbol, path = path
        word.append(symbol)
    return word[::-1]
