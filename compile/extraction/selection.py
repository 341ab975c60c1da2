"""Choosing among machines: the shortest description of what the network says wins.

Uniform words never reach deep states, so a challenger also gets words through all its own. Those
flatter a state that only stands for drift. But a network is less sure of its drift, so every answer
counts by its confidence, and the challenger's words count for little if its states rest on weak
differences. So they do if it errs on them more than the leader on its own, as drift has no end.
"""

from dataclasses import dataclass, replace

import numpy as np

from neuromata.automata.algorithms.minimization import minimize
from neuromata.automata.answer_table import UNSEEN, AnswerTable
from neuromata.automata.arrays import Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.learning.active.observation_table import DISCOUNT
from neuromata.automata.learning.active.survey import RARE, UsualMargins
from neuromata.automata.learning.paths import joined_rows, led_to
from neuromata.automata.learning.transcript import Transcript
from neuromata.automata.machine import Deterministic
from neuromata.compile.extraction.evidence import Evidence
from neuromata.compile.teachers import NetworkTeacher
from neuromata.compile.translation import machine_of, table_of

_SMALLER_WORDS, _LARGER_WORDS = 10, 150
"""What the two machines' words are worth in all, in words per transition. The larger one's is
multiplied by its strength to the fourth power."""
_SURVEY_WORDS = 1000
_TAIL = 7
_ORDINARY_ERROR = 0.02
"""A machine that lacks a state or two errs this much more than one that lacks none."""
_DOUBT = 1.5
"""On a machine's bits. Errors come in families, so a gain that only just pays is often luck."""
_LUCK_BITS = 25
"""About two errors, by which a machine must beat a leader of its own size."""
_DECENT = 0.05
"""A leader that errs on fewer words than this has the structure, and what is left may be drift."""


@dataclass(frozen=True, eq=False)
class Contender:
    machine: Deterministic
    table: AnswerTable
    strength: float = 1.0
    """Of the weakest difference between its states."""

    @property
    def size(self) -> int:
        return self.machine.state_count


def contender(teacher: NetworkTeacher, table: AnswerTable) -> Contender:
    """The minimal machine. Where the empty word is left out, it has the answer that suits it."""
    firsts = [table.first_label]
    if table.first_label == UNSEEN:
        firsts = np.unique(table.labels[table.targets >= 0]).tolist()
    try:
        machines = [machine_of(replace(table, first_label=n), teacher.network) for n in firsts]
    except NeuromataError as error:
        raise NeuromataError(f"the network behaves like no machine: {error}") from None
    if not machines:
        raise NeuromataError("the network behaves like no machine: it answers no word")
    machine = min(map(minimize, machines), key=lambda machine: machine.state_count)
    return Contender(machine, table_of(machine, teacher.network))


class Selection:
    """With `own_words`, the user's, all machines meet on those alone, and every answer counts."""

    def __init__(
        self,
        teacher: NetworkTeacher,
        surveyed: Transcript,
        own_words: bool,
        first: AnswerTable,
        max_states: int,
        generator: np.random.Generator,
    ) -> None:
        self.teacher, self.surveyed, self.generator = teacher, surveyed, generator
        self.confidence, self.max_states = UsualMargins(surveyed), max_states
        self.leader = contender(teacher, first)
        self.contenders: list[Contender] = []
        self.own_words = own_words
        if own_words:
            self.common = Evidence.of(teacher, Transcript.joined([surveyed, self._balanced()]))
        else:
            self.common = self._weighed(self._balanced())
        self._waiting: list[Contender] = []
        self._known: dict[bytes, Contender] = {}
        self._covers: dict[Contender, Evidence] = {}

    def enter(self, table: AnswerTable, strength: float = 1.0) -> Contender:
        """Equal machines enter once. Nothing is asked of the network before `decide`."""
        new = replace(contender(self.teacher, table), strength=strength)
        key = new.table.targets.tobytes() + new.table.labels.tobytes()
        if self._known.setdefault(key, new) is new and new.size <= self.max_states:
            self.contenders.append(new)
            self._waiting.append(new)
        return self._known[key]

    def decide(self) -> Contender:
        """Each that has entered since the last time challenges the leader."""
        while self._waiting:
            pair = self.leader, self._waiting.pop(0)
            self.leader = min(pair, key=lambda each: self._bits(each, *pair))
        return self.leader

    def reopen(self, common: Evidence) -> None:
        """Let all machines meet again, on other words of the user's kind."""
        self.common, self._waiting = common, list(self.contenders)

    def has_decent_leader(self) -> bool:
        if self.own_words:
            return not self.common.error(self.leader.table)
        parts = self.common, self.evidence(self.leader)
        return max(part.error(self.leader.table) for part in parts) < _DECENT

    def evidence(self, subject: Contender) -> Evidence:
        """Words through each of its states."""
        if self.own_words:
            return self.common
        if subject not in self._covers:
            count = int(np.clip(20 * subject.table.targets.size, 1000, 5000))
            words = self.teacher.covering_words(subject.table, count, _TAIL, self.generator)
            words = self.generator.permutation(
                joined_rows([words, self._rare(subject.table, words)])
            )
            asked = Transcript.of(self.teacher, self.teacher.affordable(words, 0.04))
            self._covers[subject] = self._weighed(asked)
        return self._covers[subject]

    def worth(self, subject: Contender) -> tuple[float, float]:
        """What each of its words counts for: as the smaller of two machines, and as the larger."""
        if self.own_words:
            return 0, 1
        each = subject.table.targets.size / max(len(self.evidence(subject).transcript), 1)
        return _SMALLER_WORDS * each, _LARGER_WORDS * subject.strength**4 * each

    def _bits(self, subject: Contender, *pair: Contender) -> float:
        """The machine is paid for once, on the words that use most of it."""
        if self.own_words:
            return self.common.bits(subject.table, 1)
        if pair[0].size == pair[1].size:
            return _LUCK_BITS * (subject is not self.leader) + sum(
                part.bits(subject.table, 0) for part in (self.common, *map(self.evidence, pair))
            )
        smaller, larger = sorted(pair, key=lambda each: each.size)
        (less, _), (_, more) = self.worth(smaller), self.worth(larger)
        usual, own = (self.evidence(each).error(each.table) for each in (smaller, larger))
        more *= ((usual + _ORDINARY_ERROR) / max(own, usual + _ORDINARY_ERROR)) ** 2
        return (
            self.common.bits(subject.table, 0)
            + less * self.evidence(smaller).bits(subject.table, 0)
            + more * self.evidence(larger).bits(subject.table, _DOUBT / more)
        )

    def _rare(self, table: AnswerTable, words: Ints) -> Ints:
        """Words that the table gives its rarest answer, if uniform tails all but miss that."""
        ends = table.labels_along(words)[np.arange(len(words)), (words >= 0).sum(axis=1)]
        shares = {label: np.mean(ends == label) for label in np.unique(table.labels).tolist()}
        rarest = min(shares, key=shares.__getitem__)
        if self.teacher.on_edges or shares[rarest] > RARE:
            return words[:0]
        return led_to(
            table, self.teacher.covering_words(table, len(words) // 4, 1, self.generator), rarest
        )

    def _balanced(self) -> Transcript:
        """The ends of the surveyed words, equally many of each answer, and mostly its shortest."""
        ends = self.surveyed.ends()
        said = ends.seen.labels.max(axis=1)
        answers = np.unique(said, return_inverse=True)[1]
        chances = DISCOUNT ** (2.0 * (ends.words >= 0).sum(axis=1)).clip(max=1000)
        chances /= np.bincount(answers, chances)[answers] * (answers.max() + 1)
        return ends[self.generator.choice(len(ends), _SURVEY_WORDS, p=chances)]

    def _weighed(self, transcript: Transcript) -> Evidence:
        """Counts are whole, so an answer is weighed by keeping it with that chance."""
        chances = self.confidence(transcript.seen) ** 2
        return Evidence.of(
            self.teacher, transcript.only(self.generator.random(chances.shape) < chances)
        )


@dataclass(frozen=True, eq=False)
class Findings:
    """What a search hands on to be measured."""

    best: Contender
    contenders: list[Contender]
    notable: Ints
    """Words that random ones would miss."""
    closed: AnswerTable | None = None
    """The network's own table, where it took only a few distinct states."""
    selection: Selection | None = None
    """None where closing clusters settled it."""
