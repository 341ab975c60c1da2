"""Collecting a model's mistakes: on the words of an audit, on their prefixes, and by a search."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, compress

import numpy as np

from neuromata.automata.answer_table import UNSEEN
from neuromata.automata.arrays import Bools, Ints
from neuromata.automata.kind_traits import END
from neuromata.automata.learning.teacher import Budget
from neuromata.automata.tables import NONE
from neuromata.compile.asking.teachers import teacher_for
from neuromata.compile.assessment.markers import Marker, Mistake
from neuromata.compile.assessment.plan import AuditPlan
from neuromata.compile.refutation.drift import search_drift, steps_for
from neuromata.compile.refutation.exhaustive import Exhaustive

_SCORES_PER_CALL = 2**23
"""32 MB of a model's numbers are held at once."""
_MOST_RETRIED_WORDS = 10


class Mistakes:
    """Marks words, and keeps the mistakes that it finds.

    `progress` is told the symbols asked so far, and about how many there will be.
    """

    def __init__(
        self, marker: Marker, plan: AuditPlan, progress: Callable[[int, int], None] | None
    ) -> None:
        self._marker, self._plan, self._progress, self._asked = marker, plan, progress, 0
        self.visited = np.zeros(marker.machine.state_count, bool)
        """Whether some word has passed each state."""
        self._mistakes: list[Mistake] = []
        self._firsts: list[Mistake] = []
        """For a model of whole words: mistakes whose word has no wrong answer before its end."""

    def mark(self, words: Ints) -> Bools:
        """Return whether the model is right on each word, and keep the mistakes."""
        right, mistakes = self._marked(words)
        self._mistakes += mistakes
        return right

    def _marked(self, words: Ints) -> tuple[Bools, list[Mistake]]:
        """Return the marks and the mistakes, without keeping those."""
        network, found = self._marker.network, []
        scores = words.size * max(len(network.outputs), len(network.inputs))
        for some in np.array_split(words, min(len(words), 1 + scores // _SCORES_PER_CALL)):
            states = self._marker.table.states_along(some)
            self.visited[states[states >= 0]] = True
            found.append(self._marker.marked(some, states))
            self._asked += some.size
            if self._progress is not None:
                total = self._plan.symbols + self._plan.extra_symbols
                self._progress(self._asked, max(self._asked, total))
        rights, mistakes = zip(*found, strict=True)
        return np.concatenate(rights), list(chain(*mistakes))

    def scan_prefixes(self) -> None:
        """Find where failing words first go wrong, for a model that answers only whole words.

        It is asked the prefixes of the shortest failing words, as far as the plan pays for.
        """
        if self._marker.teacher.stepwise:
            return
        mistakes = sorted(self._mistakes, key=lambda each: len(each.word))
        prices = np.cumsum([len(each.word) * (len(each.word) - 1) // 2 for each in mistakes])
        pending, length = mistakes[: prices.searchsorted(self._plan.extra_symbols, "right")], 0
        while pending:
            length += 1
            self._firsts += [each for each in pending if len(each.word) == length]
            if pending := [each for each in pending if len(each.word) > length]:
                right, found = self._marked(np.array([each.word[:length] for each in pending]))
                self._firsts, pending = self._firsts + found, list(compress(pending, right))

    def shortest(self, ignore_empty: bool) -> tuple[Mistake | None, int]:
        """Return the shortest mistake found, and the length up to which there is none."""
        network, table, plan = self._marker.network, self._marker.table, self._plan
        has_no_empty = not self._marker.teacher.answers_empty or table.first_label == UNSEEN
        ignore_empty, longest = ignore_empty or has_no_empty, plan.lengths[-1]
        known = sorted((each.word for each in chain(self._firsts, self._mistakes)), key=len)
        shorter = min(longest, len(known[0]) - 1) if known else longest
        walk = Exhaustive(network, table, ignore_empty)

        def candidates() -> Iterator[Ints]:
            if (word := walk.check(shorter, plan.search_symbols)) is not None:
                yield np.array(word, int)
            elif walk.length < shorter and not walk.complete:
                steps = steps_for(self._marker.teacher, plan.search_symbols)
                teacher = teacher_for(network, Budget(3 * steps), ignore_empty)  # the rest shrinks
                teacher.max_length, generator = longest, np.random.default_rng(plan.seed)
                if (found := search_drift(teacher, table, steps, generator, known)) is not None:
                    yield found
            yield from known[:_MOST_RETRIED_WORDS]

        # A word may fail in a batch and not alone, by rounding or as a flake.
        confirmed = chain.from_iterable(self._marked(word[None])[1] for word in candidates())
        return next(confirmed, None), walk.length

    def places(self, shortest: Mistake | None) -> tuple[dict[str, int], dict[tuple[str, str], int]]:
        """Count the first wrong answers by state and by transition, commonest first.

        If the audit's own words show none, the `shortest` mistake is counted.
        """
        marker = self._marker
        firsts = self._mistakes if marker.teacher.stepwise else self._firsts
        if not firsts and shortest:
            firsts = [shortest]
        steps = Counter((each.source, each.symbol) for each in firsts if each.symbol != NONE)
        names, symbols = marker.machine.states, (*marker.network.inputs, END)
        states = Counter[str]()
        for step, count in steps.items():
            states[names[marker.state_to_blame(*step)]] += count
        transitions = {(names[s], symbols[x]): count for (s, x), count in steps.most_common()}
        return dict(states.most_common()), transitions
