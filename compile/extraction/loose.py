"""Extraction where clusters are loose, as in ordinary trained networks."""

import math
from dataclasses import dataclass, replace

from neuromata.automata.arrays import Ints
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.learning.paths import Paths, as_rows
from neuromata.automata.machine import Deterministic
from neuromata.compile.extraction import classic
from neuromata.compile.extraction.candidates import SMALL_ERROR, Candidates, Found, front
from neuromata.compile.extraction.crisp import as_if_compiled
from neuromata.compile.extraction.exam import Exam
from neuromata.compile.extraction.pool import Pool
from neuromata.compile.extraction.probe import Probe
from neuromata.compile.extraction.refinement import refine
from neuromata.compile.extraction.separation import separated

_DECAY = 0.7
"""Of random words. The user's own are what the network knows, so they count in full."""
_ROUNDS = 8
_MOST_CLUSTERS = 400
_RIVALS = 3
_MOST_SHRINKING = 12
_GROWTH_STEPS = 4
_WORDS_PER_STATE = 1000
_CLEAN = SMALL_ERROR / 4
"""A machine that errs less than this leaves too little for any further state to pay."""
_RARELY = 0.5
"""A state that shows itself on fewer of the words through it than this may be mere drift."""


@dataclass
class LooseSearch:
    probe: Probe
    candidates: Candidates

    @property
    def _decay(self) -> float:
        return _DECAY if self.probe.sample is None else 1.0

    def run(self, method: str, clusters: int | None) -> list[Found]:
        """All candidates, best first."""
        probe, candidates = self.probe, self.candidates
        if method != "auto" or not probe.inputs:
            return self._pooled(method, clusters)
        chain = self._chain()
        if chain and (sure := self._challenged(chain[0], chain[1:])).error < _CLEAN:
            # One pool, only for the coarser machines of the trade-off.
            exam = probe.exam(probe.exam_words(sure.script))
            self._refine(probe.pool(probe.pool_words(None), self._decay), exam, sure.size)
            return candidates.ranked(exam, leader=sure)
        best, *_ = ranked = self._pooled(method, clusters)
        winner = self._challenged(best, chain)
        if winner.machine is best.machine:
            return ranked
        return candidates.ranked(probe.exam(probe.exam_words(winner.script)), leader=winner)

    def confirmed(self, found: Found) -> Found:
        """The machine of crisp clusters, unless those only show the last few inputs."""
        network = self.probe.network
        if kind_of(network).epsilon_moves or not network.inputs or as_if_compiled(found, network):
            return found
        larger = [other for other in self._chain() if other.size > found.size]
        return self._challenged(found, larger) if larger else found

    def _chain(self) -> list[Found]:
        return list(dict.fromkeys([self.candidates.add(found) for found in separated(self.probe)]))

    def _challenged(self, best: Found, chain: list[Found]) -> Found:
        """The winner, with its error on words through its own states.

        Deep states are too rare to pay their price. They count if they mend most errors on the
        words through them, and if those words do not fail much more often, as drift's would.
        """
        best = replace(best, error=self._own_exam(best).error(best.script))
        for found in chain:
            if found.size >= best.size and found.machine is not best.machine:
                exam = self._own_exam(found)
                error, before = exam.error(found.script), exam.error(best.script)
                steady = error < max(2 * best.error + _CLEAN, before / 20)
                if steady and before > 3 * error + _CLEAN / 8:
                    best = replace(found, error=error)
        return best

    def _own_exam(self, found: Found) -> Exam:
        return self.probe.exam(self.probe.exam_words(found.script, _WORDS_PER_STATE))

    def _pooled(self, method: str, clusters: int | None) -> list[Found]:
        """Add the candidates from partitions of pooled vectors, and rank all.

        Each round's words cover the states of the last round's best machine, and those on which
        that machine fails.
        """
        probe, candidates = self.probe, self.candidates
        ranked: list[Found] = []
        winners: list[Deterministic] = []
        for _ in range(_ROUNDS if method == "auto" else 2):
            words = probe.pool_words(
                (ranked[0].script, front(ranked)[-1].script) if ranked else None
            )
            pool = probe.pool(words, self._decay)
            exam = probe.exam(probe.exam_words(ranked[0].script if ranked else None))
            if method == "auto":
                self._refine(pool, exam)
                self._mend(words, exam)
            else:
                for partition in classic.partitions(pool, method, clusters, probe.seed):
                    candidates.add(pool.script(partition))
            best, *_ = ranked = self._unbiased(candidates.ranked(exam))
            winners.append(best.machine)
            # The more a winner leaves unexplained, the more often it has to win.
            needed = 2 + (best.error > 0) + (best.error > SMALL_ERROR / 2)
            if sum(machine is best.machine for machine in winners) >= needed:
                break
            if probe.steps >= probe.max_steps:
                probe.exhausted = True
                break
        return ranked

    def _refine(self, pool: Pool, exam: Exam, most: int = _MOST_CLUSTERS) -> None:
        """Split until the error is gone, or has long stopped paying for the clusters."""
        best, best_at = math.inf, 0
        for partition in refine(pool, min(self.probe.max_states, most)):
            error = exam.error(self.candidates.add(pool.script(partition)).script)
            count = int(partition.max()) + 1
            if error + SMALL_ERROR < 0.8 * (best + SMALL_ERROR):
                best, best_at = error, count
            if not error or count > 2 * best_at + (40 if error < 0.1 else 100):
                break

    def _mend(self, words: Ints, exam: Exam) -> None:
        probe, candidates = self.probe, self.candidates
        best, *_ = ranked = candidates.ranked(exam)
        if not best.error:
            return
        lesson = probe.exam(as_rows([*words, *probe.exam_words(best.script)[-1500:]]))
        larger = [found for found in front(ranked) if found.size > best.size]
        self._add_mended([best, *larger[:2], *larger[2:][-1:]], lesson)
        # The lesson dwells on failures, and so on drift. Fair words take that out again.
        self._add_mended(candidates.ranked(exam)[:2], exam)
        best, *_ = ranked = candidates.ranked(exam)
        self._shrink(best, exam, _RIVALS)
        # A much better machine has states that the exam hardly visits, so it gets its own.
        if better := next((found for found in front(ranked) if found.error < best.error / 3), None):
            own = probe.exam(probe.exam_words(better.script))
            self._shrink(better, own, min(better.size - best.size - 1, _MOST_SHRINKING))

    def _add_mended(self, patients: list[Found], exam: Exam) -> None:
        for found in patients:
            for script in exam.mended(found.script):
                self.candidates.add(script)

    def _shrink(self, found: Found, exam: Exam, steps: int) -> None:
        """Add the candidates that come of dropping the least missed state, again and again."""
        for _ in range(steps):
            if smaller := list(exam.one_state_less(found.script)):
                found = self.candidates.add(min(smaller, key=exam.error))

    def _unbiased(self, ranked: list[Found]) -> list[Found]:
        """Words that cover a state make it look needed, even if it only stands for drift.

        So a larger machine must also win on the words that cover a smaller rival.
        """
        best, probe = ranked[0], self.probe
        close = (
            found for found in front(ranked) if (found.error - best.error) * best.size < _RARELY
        )
        rivals = [found for found in close if found.size < best.size and probe.sample is None]
        for rival in rivals[-_RIVALS:]:
            again = self.candidates.ranked(probe.exam(probe.exam_words(rival.script)))
            if rival.size <= again[0].size < best.size:
                return again
        return ranked

    def keeps_growing(self, found: Found) -> bool:
        """Whether, time after time, a slightly larger machine mends most of the errors.

        That is how a counter looks. Drift is not mended so cheaply, and a quirk is mended once.
        """
        probe = self.probe
        for _ in range(_GROWTH_STEPS):
            tail, size = 4 * Paths(found.script).depth + 8, found.size
            exam = probe.exam(probe.covering(found.script, 500, 0, tail))
            if not (error := exam.error(found.script)) or probe.steps >= probe.max_steps:
                return False
            pool = probe.pool(probe.covering(found.script, 150, 0, tail), 1 - 2 / tail)
            for partition in refine(pool, 2 * size + 8):
                found = self.candidates.add(pool.script(partition))
                if size < found.size <= 1.5 * size + 3 and exam.error(found.script) < error / 2:
                    break
            else:
                return False
        return True
