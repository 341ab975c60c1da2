"""The active learner: ever finer machines, as ever weaker differences count."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.learning.active import separating_words
from neuromata.automata.learning.active.conformance import conformance_words
from neuromata.automata.learning.active.observation_table import (
    DISCOUNT,
    Clustering,
    Confidence,
    ObservationTable,
)
from neuromata.automata.learning.active.separating_words import Pair, Separation
from neuromata.automata.learning.paths import (
    Paths,
)
from neuromata.automata.learning.teacher import Teacher
from neuromata.automata.learning.transcript import Transcript, prefixes_up_to

_NEW_WORDS = 8
"""Separating words taken in a round. More would mostly say the same."""
_BEAM_WIDTH = 12
_TESTS_PER_TRANSITION = 30, 400
"""With and without a beam, which finds what rare words show far sooner than tests do. Each
separating word adds a few, as a test tries only one."""
_FEWEST_TESTS = 1500


@dataclass(frozen=True, eq=False)
class Round:
    table: AnswerTable
    threshold: float
    """Its states differ by more than this strength."""
    left: float | None
    """The strength of the strongest difference that it overlooks, once all searches are done."""


class ActiveLearner:
    """`known` words are checked first whenever a counterexample is wanted."""

    def __init__(
        self,
        teacher: Teacher,
        confidence: Confidence,
        known: Transcript,
        generator: np.random.Generator,
    ) -> None:
        self.teacher, self.generator, self.known = teacher, generator, known
        self.observations = ObservationTable(teacher, confidence)
        self._separations: dict[Pair, Separation] = {}
        self._beamed: set[Pair] = set()
        self._tested: set[bytes] = set()

    def rounds(self, most_states: int) -> Iterator[Round]:
        """Ends when no difference is left. Raises `TooManyStatesError` past `most_states`."""
        threshold, tried = DISCOUNT, set[Separation]()
        while True:
            clustering = self.observations.closed(threshold, most_states)
            yield Round(clustering.table, threshold, None)
            found = self._differences(clustering, threshold, tried)
            if strong := [each for each in found if each.strength > threshold][-_NEW_WORDS:]:
                tried.update(strong)
                # A word's endings tell apart the states that it passes.
                endings = (each.word[n:] for each in strong for n in range(len(each.word)))
                self.observations.add_columns(endings)
                continue
            yield Round(clustering.table, threshold, found[-1].strength if found else 0)
            if not found:
                return
            threshold = DISCOUNT * min(threshold, found[-1].strength / DISCOUNT**0.5)
            tried = {each for each in tried if each.strength > threshold / DISCOUNT**2}

    def _differences(
        self, clustering: Clustering, threshold: float, tried: set[Separation]
    ) -> list[Separation]:
        """Those that this clustering overlooks, weakest first. Searching stops at a strong one."""
        targets = clustering.table.targets
        rows, states = clustering.successors[targets >= 0], targets[targets >= 0]
        pairs = {
            (row, centre): state
            for row, centre, state in np.column_stack(
                [rows, clustering.centres[states], states]
            ).tolist()
            if row != centre
        }
        found: list[Separation] = []
        for new in self._searches(clustering, pairs):
            for each in new:
                best = self._separations.get(each.pair, each)
                self._separations[each.pair] = each if best in tried else max(each, best)
            known = (self._separations.get(pair) for pair in pairs)
            found = sorted(each for each in known if each and each.strength and each not in tried)
            if found and found[-1].strength > threshold:
                break
        return found

    def _searches(
        self, clustering: Clustering, pairs: dict[Pair, int]
    ) -> Iterator[list[Separation]]:
        """Cheapest first."""
        table, teacher = clustering.table, self.teacher
        yield []
        if width := self._beam_width(table):
            new = {pair: state for pair, state in pairs.items() if pair not in self._beamed}
            self._beamed.update(new)
            yield separating_words.from_hidden_vectors(self.observations, clustering, new, width)
        if (key := table.targets.tobytes() + clustering.centres.tobytes()) in self._tested:
            return
        yield self._explained(clustering, self.known)
        longer = sum(len(word) > 1 for word in self.observations.columns)
        each = _TESTS_PER_TRANSITION[not width] + 5 * longer
        size = max(_FEWEST_TESTS, each * table.targets.size)
        free_steps = teacher.stepwise and not teacher.has_hidden
        for share in (1 / 256, 1 / 64, 1 / 16, 1 / 4, 1):
            words = conformance_words(
                table, self.observations.columns, int(share * size), self.generator, free_steps
            )
            tests = Transcript.of(teacher, teacher.affordable(words, 0.5))
            failed = tests[tests.first_differences(table) >= 0][: 4 * _NEW_WORDS]
            self.known = Transcript.joined([self.known, failed])
            yield self._explained(clustering, tests)
        self._tested.add(key)
        # Finding nothing in a small part of the tests is no reason to be content.
        teacher.budget.ran_out |= 20 * len(tests) < size

    def _beam_width(self, table: AnswerTable) -> int:
        """As wide as an eighth of the budget allows for all transitions."""
        teacher = self.teacher
        price = (
            2 * separating_words.LONGEST * teacher.inputs * teacher.price(Paths(table).depth + 3)
        )
        affordable = teacher.budget.left // (8 * price * table.targets.size)
        return int(min(_BEAM_WIDTH, affordable)) * teacher.has_hidden

    def _explained(self, clustering: Clustering, transcript: Transcript) -> list[Separation]:
        """From the strongest counterexamples."""
        wrong = transcript.wrong(clustering.table)
        wrong[:, :2] = False
        strengths = self.observations.strength(transcript.seen, np.arange(wrong.shape[1])) * wrong
        lengths = np.where(wrong.any(axis=1), strengths.argmax(axis=1), -1)
        rows = np.argsort(-strengths.max(axis=1), kind="stable")[: 20 * _NEW_WORDS]
        failing = prefixes_up_to(transcript.words[rows], lengths[rows])
        order = np.argsort([-strengths[rows, len(w)].max() for w in failing], kind="stable")
        words = list({failing[n].tobytes(): failing[n] for n in order}.values())[: 2 * _NEW_WORDS]
        return separating_words.from_counterexamples(self.observations, clustering, words)
