"""Random learning problems with known answers, as the competitions made them."""

import math
import random
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from neuromata.automata.algorithms.minimization import minimize
from neuromata.automata.arrays import Ints
from neuromata.automata.errors import NeuromataError, checked_seed
from neuromata.automata.kinds import DFA
from neuromata.automata.limits import DEFAULT_LIMITS
from neuromata.automata.sample import Sample
from neuromata.automata.tables import Tables

_UNSEEN_WORDS = 1800
"""A problem has as many unseen words as Abbadingo's test sets have."""


@dataclass(frozen=True, eq=False)
class Problem:
    """A machine to find, a sample to find it from, and other words with their right labels.

    >>> problem = random_problem(8, 50)
    >>> tuple(map(problem.target.accepts, problem.unseen.words)) == problem.unseen.labels
    True
    """

    target: DFA
    sample: Sample
    unseen: Sample


def random_problem(states: int, size: int, *, noise: float = 0.0, seed: int = 0) -> Problem:
    """Return a random binary DFA of about n = `states` states, and `size` distinct words of it.

    The machine is what the start reaches of 5n/4 nodes with uniform edges and labels, if its depth
    is 2·log₂n − 2. The words are uniform among all of up to 2·log₂n + 3 symbols, and a share
    `noise` of their labels is flipped. This is the recipe of Lang, Pearlmutter and Price, *Results
    of the Abbadingo One DFA Learning Competition* (1998).

    Raises:
        NeuromataError: if there are fewer than 4 states, or too few such words.

    >>> problem = random_problem(16, 400, noise=0.1)
    >>> len(problem.sample), len(problem.unseen), problem.target.inputs
    (400, 1800, ('0', '1'))
    """
    if not (isinstance(states, Integral) and isinstance(size, Integral) and 0 <= noise <= 1):
        raise NeuromataError("a problem needs whole numbers of states and words, and 0 ≤ noise ≤ 1")
    states, size = int(states), int(size)
    longest = round(2 * math.log2(max(states, 1))) + 3
    words = 2 ** (longest + 1) - 1
    if states < 4 or not 0 < size < words:
        raise NeuromataError(f"a problem needs 4 states or more, and 1 to {words - 1:,} words")
    DEFAULT_LIMITS.check("states", states, f"the problem has {states:,} states")
    generator, nodes = np.random.default_rng(checked_seed(seed)), 5 * states // 4
    while _depth(targets := generator.integers(nodes, size=(nodes, 2))) != longest - 5:
        pass
    accepting = generator.random(nodes) < 0.5
    while len(set(accepting[_reached(targets)[-1]].tolist())) < 2:
        accepting = generator.random(nodes) < 0.5
    target = DFA.from_tables(Tables(targets, accepting), "01")
    # Counting from 1 in binary, less the leading 1, gives every word once.
    ranks = random.Random(int(seed)).sample(range(1, words + 1), min(size + _UNSEEN_WORDS, words))
    drawn = [bin(rank)[3:] for rank in ranks]
    labels = np.array([target.accepts(word) for word in drawn])
    labels[generator.permutation(size)[: round(noise * size)]] ^= True
    parts = (slice(size), slice(size, None))
    sample, unseen = (Sample(drawn[part], labels=labels[part], inputs="01") for part in parts)
    return Problem(minimize(target), sample, unseen)


def _reached(targets: Ints) -> list[Ints]:
    """Return the states that 0 reaches in at most 0, 1, … steps, for as long as they grow."""
    reached: list[Ints] = [np.zeros(1, int)]
    while len(further := np.union1d(reached[-1], targets[reached[-1]])) > len(reached[-1]):
        reached.append(further)
    return reached


def _depth(targets: Ints) -> int:
    return len(_reached(targets)) - 1
