"""Gathering candidate machines for a network, and choosing the one that explains it best."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from neuromata.automata.algorithms.minimization import minimize
from neuromata.automata.arrays import Ints
from neuromata.automata.errors import LimitError, NeuromataError
from neuromata.automata.machine import Deterministic
from neuromata.compile.extraction import classic
from neuromata.compile.extraction.breadth_first import Sketch, explore
from neuromata.compile.extraction.exam import Exam
from neuromata.compile.extraction.pool import Pool
from neuromata.compile.extraction.refinement import refine
from neuromata.compile.script import Script, affordable, as_rows, first_differences
from neuromata.neural.network import Network

_RADII = (0.4, 0.25, 0.12)
_TIGHT = 0.6
"""Clusters are tight if their spread is under this share of their separation."""
_EXACT_VECTORS = 600
_DECAY = 0.7
_ROUNDS = 8
_TAIL = 7
_SMALLER = 3
_MOST_SHRINKING = 12
_GROWTH_STEPS = 4
_RARELY = 0.5
"""A state that shows itself on fewer of the words through it than this may be mere drift."""
_POOL_STEPS = 60_000
_FLOOR, _SIZE_COST = 0.01, 1.6


@dataclass(frozen=True, eq=False)
class Found:
    machine: Deterministic
    script: Script
    error: float = 0.0


@dataclass
class Search:
    network: Network
    seed: int
    max_states: int
    max_steps: int
    sample: Ints | None
    steps: int = 0
    exhausted: bool = False
    """Whether a budget ended the search."""
    _machines: dict[bytes, Found] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._generator = np.random.default_rng(self.seed)
        self._sketch = Sketch(self.network, self.seed)
        self._inputs = len(self.network.inputs)

    def _add(self, script: Script, merge: bool = True) -> Found:
        try:
            machine = script.machine(self.network)
        except NeuromataError as error:
            raise NeuromataError(f"the network behaves like no machine: {error}") from None
        if merge:
            machine = minimize(machine)
        script = Script.of(machine, self.network)
        key = script.targets.tobytes() + script.labels.tobytes()
        return self._machines.setdefault(key, Found(machine, script))

    def _uniform(self, count: int, length: int) -> Ints:
        return self._generator.integers(
            max(self._inputs, 1), size=(count, length * bool(self._inputs))
        )

    def exact(self) -> Found | None:
        """The network's own machine, if it only ever takes a few distinct states."""
        most = min(self._most_clusters, _EXACT_VECTORS, 150_000 // max(self._inputs, 1))
        # Not by `hidden`, which may lose something, as an LSTM's tanh(c) does.
        found = explore(self.network, self.network._memory, 0, most)
        # Two states that predict the same next symbol may still give it different odds.
        return self._add(found.script, merge=self.network.kind != "predictor") if found else None

    @property
    def _most_clusters(self) -> int:
        return min(self.max_states, self.max_steps // max(self._inputs, 1))

    def tight(self) -> Found | None:
        """The machine of the breadth-first clusters, if they are crisp and the network agrees."""
        network = self.network
        vectors, seen = network._starts(64), [self._sketch(network._starts(1))]
        for column in self._uniform(64, 6).T:
            lines = np.where(network._read(vectors).advance, column, self._inputs)
            seen.append(self._sketch(vectors := network.step(vectors, lines)))
        points = np.vstack(seen)
        scale = max(np.linalg.norm(points - points[n], axis=1).max() for n in (0, -1))
        units = network.hidden(network._starts(1)).shape[1]
        most = min(self._most_clusters, 4 * units + 64)
        only_way, tried = network.kind == "extended_mealy", list[Found]()
        for radius in _RADII:
            if (found := explore(network, self._sketch, radius * scale + 1e-6, most)) is None:
                self.exhausted = most < units and not tried
                break
            self.steps += found.script.targets.size
            # Crisp: far apart for their spread, or nearly a state for each unit, as if compiled.
            candidate = self._add(found.script)
            crisp = (
                found.spread < _TIGHT * found.separation
                or candidate.machine.state_count > units / 2
            )
            if crisp or only_way:
                tried.append(replace(candidate, error=self._disagreement(candidate.script)))
                if not tried[-1].error:
                    return candidate
        if only_way and not tried:
            raise LimitError(
                f"the network's states do not close within {most:,} clusters; it may not be "
                "finite-state, or --max-states (max_states=) is too low"
            )
        return by_merit(tried)[0] if only_way else None

    def _disagreement(self, script: Script) -> float:
        count = affordable(self.network, script.depth + 30, 1000)
        words = script.covering_words(count, 30, self._generator)
        self.steps += int((words >= 0).sum())
        return float((first_differences(self.network, script, words) >= 0).mean())

    def loose(self, method: str, clusters: int | None) -> list[Found]:
        """All candidates from partitions of pooled vectors, best first.

        Each round's words cover the states of the last round's best machine, and those on which
        that machine fails.
        """
        ranked: list[Found] = []
        winners: list[Deterministic] = []
        for _ in range(_ROUNDS if method == "auto" else 2):
            guide = ranked[0].script if ranked else None
            words = self._pool_words(ranked)
            pool = Pool.gather(self.network, self._sketch, words, _DECAY, self.sample is not None)
            exam = Exam(self.network, self._exam_words(guide))
            self.steps += len(pool.points) + len(exam.parents)
            if method == "auto":
                self._refine(pool, exam)
                ranked = self._ranked(exam)
                if ranked[0].error:
                    self._mend(ranked, words, exam)
            else:
                for partition in classic.partitions(pool, method, clusters, self.seed):
                    self._add(pool.script(partition))
            ranked = self._unbiased(self._ranked(exam))
            winners.append(ranked[0].machine)
            if sum(machine is winners[-1] for machine in winners) > 1 + (ranked[0].error > 0) + (
                ranked[0].error > _FLOOR / 2
            ):
                break
            if self.steps >= self.max_steps:
                self.exhausted = True
                break
        return ranked

    def keeps_growing(self, found: Found) -> bool:
        """Whether, time after time, a slightly larger machine mends most of the errors.

        That is how a counter looks. Drift is not mended so cheaply, and a quirk is mended once.
        """
        for _ in range(_GROWTH_STEPS):
            tail, size = 4 * found.script.depth + 8, found.machine.state_count
            exam = Exam(self.network, self._covering(found.script, 500, 0, tail))
            if not (error := exam.error(found.script)) or self.steps >= self.max_steps:
                return False
            words = self._covering(found.script, 150, 0, tail)
            pool = Pool.gather(self.network, self._sketch, words, 1 - 2 / tail, own_words=False)
            self.steps += len(pool.points) + len(exam.parents)
            grown = (self._add(pool.script(parts)) for parts in refine(pool, 2 * size + 8))
            larger = (each for each in grown if size < each.machine.state_count <= 1.5 * size + 3)
            if (
                better := next((f for f in larger if exam.error(f.script) < error / 2), None)
            ) is None:
                return False
            found = better
        return True

    def _mend(self, ranked: list[Found], words: Ints, exam: Exam) -> None:
        lesson = Exam(self.network, as_rows([*words, *self._exam_words(ranked[0].script)[-1500:]]))
        self.steps += len(lesson.parents)
        larger = [f for f in front(ranked) if f.machine.state_count > ranked[0].machine.state_count]
        for found in [ranked[0], *larger[:2], *larger[2:][-1:]]:
            for script in lesson.mended(found.script):
                self._add(script)
        # The lesson dwells on failures, and so on drift. Fair words take that out again.
        for found in self._ranked(exam)[:2]:
            for script in exam.mended(found.script):
                self._add(script)
        ranked = self._ranked(exam)
        self._shrink(ranked[0], exam, _SMALLER)
        # A much better machine has states that the exam hardly visits, so it gets its own.
        if better := [found for found in front(ranked) if found.error < ranked[0].error / 3]:
            extra = better[0].machine.state_count - ranked[0].machine.state_count
            own = Exam(self.network, self._exam_words(better[0].script))
            self._shrink(better[0], own, min(extra - 1, _MOST_SHRINKING))

    def _shrink(self, found: Found, exam: Exam, steps: int) -> None:
        """Add the candidates that come of dropping the least missed state, again and again."""
        for _ in range(steps):
            if smaller := list(exam.one_state_less(found.script)):
                found = self._add(min(smaller, key=exam.error))

    def _unbiased(self, ranked: list[Found]) -> list[Found]:
        """Words that cover a state make it look needed, even if it only stands for drift.

        So a larger machine must also win on the words that cover a smaller rival.
        """
        size = ranked[0].machine.state_count
        rivals = [
            f
            for f in front(ranked)
            if f.machine.state_count < size and (f.error - ranked[0].error) * size < _RARELY
        ]
        for rival in rivals[-_SMALLER:] if self.sample is None else ():
            exam = Exam(self.network, self._exam_words(rival.script))
            self.steps += len(exam.parents)
            if (again := self._ranked(exam))[0].machine.state_count in range(
                rival.machine.state_count, size
            ):
                return again
        return ranked

    def _refine(self, pool: Pool, exam: Exam) -> None:
        """Split until the error is gone, or has long stopped paying for the clusters."""
        best, best_at = math.inf, 0
        for partition in refine(pool, min(self.max_states, 400)):
            found, count = self._add(pool.script(partition)), int(partition.max()) + 1
            error = exam.error(found.script)
            if error + _FLOOR < 0.8 * (best + _FLOOR):
                best, best_at = error, count
            if not error or count > 2 * best_at + (40 if error < 0.1 else 100):
                break

    def _ranked(self, exam: Exam) -> list[Found]:
        marked = {
            key: replace(found, error=exam.error(found.script))
            for key, found in self._machines.items()
            if found.machine.state_count <= self.max_states
        }
        if not marked:
            raise LimitError(f"no machine fits within --max-states (max_states=) {self.max_states}")
        ranked = by_merit(marked.values())
        best_of_size = {found.machine.state_count: found for found in reversed(ranked)}
        kept = {id(found) for found in (*best_of_size.values(), *ranked[:8])}
        self._machines = {key: found for key, found in marked.items() if id(found) in kept}
        return ranked

    def _pool_words(self, ranked: list[Found]) -> Ints:
        prefixes = int(np.clip(_POOL_STEPS // (self._inputs + 1), 300, 4000))
        if self.sample is not None:
            words = self._generator.permutation(self.sample)
            return words[: 1 + np.searchsorted((words >= 0).sum(axis=1).cumsum(), 3 * prefixes)]
        if not ranked:
            return self._uniform(prefixes // 8, 12)
        best, finest = ranked[0].script, front(ranked)[-1].script
        covering = [
            *self._covering(best, prefixes // 8, 30, 5),
            *self._covering(finest, prefixes // 16, 5, 5),
        ]
        return as_rows([*self._uniform(prefixes // 24, 10), *covering, *self._failures(best)])

    def _covering(self, guide: Script, least: int, per_state: int, tail: int) -> Ints:
        count = max(least, per_state * min(len(guide.targets), 100))
        return guide.covering_words(count, tail, self._generator)

    def _failures(self, guide: Script) -> list[Ints]:
        """Words that go on from near where the guide fails, through the states that it lacks."""
        words = self._covering(guide, 4000, 600, 6)
        found = first_differences(self.network, guide, words)
        self.steps += int((words >= 0).sum())
        rows = np.flatnonzero(found > 0)
        failing = [words[row, : found[row]] for row in rows[np.argsort(found[rows])][:100]]
        tails = self._uniform(3 * len(failing), 3)
        return [
            np.append(word[: max(0, len(word) - back)], tails[3 * number + back])
            for number, word in enumerate(failing)
            for back in range(3)
        ]

    def _exam_words(self, guide: Script | None) -> Ints:
        if self.sample is not None:
            return self._generator.permutation(self.sample)[:3000]
        if guide is None:
            return self._uniform(1500, 12)
        return as_rows([*self._uniform(500, 12), *self._covering(guide, 2000, 300, _TAIL)])


def front(candidates: list[Found]) -> list[Found]:
    """Those that no other beats on both size and error, smallest first."""
    kept: list[Found] = []
    for found in sorted(candidates, key=lambda found: (found.machine.state_count, found.error)):
        if not kept or found.error < kept[-1].error:
            kept.append(found)
    return kept


def by_merit(candidates: Iterable[Found]) -> list[Found]:
    """Best first, by error plus a price for size.

    What no candidate explains is drift or noise, and a machine could shave that by memorising.
    So the more of it there is, the more a state must gain.
    """
    everything = list(candidates)
    price = _SIZE_COST * (min(found.error for found in everything) + _FLOOR)
    return sorted(everything, key=lambda f: f.error + price * math.log(f.machine.state_count + 2))
