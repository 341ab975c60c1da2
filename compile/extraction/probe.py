"""The network under study: which words to put to it, and what that has cost so far."""

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Ints
from neuromata.automata.learning.paths import Paths, as_rows
from neuromata.compile.extraction.breadth_first import Sketch
from neuromata.compile.extraction.exam import Exam
from neuromata.compile.extraction.pool import Pool
from neuromata.compile.refutation.differences import affordable, first_differences
from neuromata.neural.network import Network

_POOL_STEPS = 60_000
_EXAM_TAIL = 7


class Probe:
    """With a `sample`, pools and exams use its words. Otherwise a guide's states are covered."""

    def __init__(
        self, network: Network, sample: Ints | None, seed: int, max_states: int, max_steps: int
    ) -> None:
        self.network, self.sample, self.seed = network, sample, seed
        self.max_states, self.max_steps = max_states, max_steps
        self.sketch, self.inputs = Sketch(network, seed), len(network.inputs)
        self.steps = 0
        self.exhausted = False
        """Whether a budget ended the search."""
        self._generator = np.random.default_rng(seed)

    def uniform(self, count: int, length: int) -> Ints:
        shape = count, length * bool(self.inputs)
        return self._generator.integers(max(self.inputs, 1), size=shape)

    def covering(self, guide: AnswerTable, least: int, per_state: int, tail: int) -> Ints:
        count = max(least, per_state * min(len(guide.targets), 100))
        return Paths(guide).covering_words(count, tail, self._generator)

    def exam(self, words: Ints) -> Exam:
        exam = Exam(self.network, words)
        self.steps += len(exam.parents)
        return exam

    def pool(self, words: Ints, decay: float) -> Pool:
        pool = Pool.gather(self.network, self.sketch, words, decay, self.sample is not None)
        self.steps += len(pool.points)
        return pool

    def differences(self, script: AnswerTable, words: Ints) -> Ints:
        self.steps += int((words >= 0).sum())
        return first_differences(self.network, script, words)

    def error_on_long_words(self, script: AnswerTable) -> float:
        words = self.covering(
            script, affordable(self.network, Paths(script).depth + 30, 1000), 0, 30
        )
        return float((self.differences(script, words) >= 0).mean())

    def exam_words(self, guide: AnswerTable | None, per_state: int = 300) -> Ints:
        if self.sample is not None:
            return self._generator.permutation(self.sample)[:3000]
        if guide is None:
            return self.uniform(1500, 12)
        return as_rows([*self.uniform(500, 12), *self.covering(guide, 2000, per_state, _EXAM_TAIL)])

    def pool_words(self, guides: tuple[AnswerTable, AnswerTable] | None) -> Ints:
        """The guides are the best machine so far, and the most accurate one."""
        prefixes = int(np.clip(_POOL_STEPS // (self.inputs + 1), 300, 4000))
        if self.sample is not None:
            words = self._generator.permutation(self.sample)
            return words[: 1 + np.searchsorted((words >= 0).sum(axis=1).cumsum(), 10 * prefixes)]
        if guides is None:
            return self.uniform(prefixes // 8, 12)
        best, finest = guides
        covering = [
            *self.covering(best, prefixes // 8, 30, 5),
            *self.covering(finest, prefixes // 16, 5, 5),
        ]
        return as_rows([*self.uniform(prefixes // 24, 10), *covering, *self._near_failures(best)])

    def _near_failures(self, guide: AnswerTable) -> list[Ints]:
        """Words that go on from near where the guide fails, through the states that it lacks."""
        words = self.covering(guide, 4000, 600, 6)
        found = self.differences(guide, words)
        rows = np.flatnonzero(found > 0)
        failing = [words[row, : found[row]] for row in rows[np.argsort(found[rows])][:100]]
        tails = self.uniform(3 * len(failing), 3)
        return [
            np.append(word[: max(0, len(word) - back)], tails[3 * number + back])
            for number, word in enumerate(failing)
            for back in range(3)
        ]
