"""The stages that propose machines. `docs/mathematics.md` explains them, and why each is there."""

from dataclasses import dataclass, replace

import numpy as np

from neuromata.automata.answer_table import UNSEEN, AnswerTable
from neuromata.automata.arrays import Ints
from neuromata.automata.errors import LimitError
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.learning.active.learner import ActiveLearner
from neuromata.automata.learning.active.observation_table import TooManyStatesError
from neuromata.automata.learning.active.survey import survey
from neuromata.automata.learning.description import DescriptionLength
from neuromata.automata.learning.edge_search import completed, improved
from neuromata.automata.learning.paths import Paths, joined_rows
from neuromata.automata.learning.transcript import Transcript
from neuromata.compile.extraction import classic
from neuromata.compile.extraction.closure import closures, exact_closure
from neuromata.compile.extraction.selection import Contender, Selection, contender
from neuromata.compile.refutation.differences import first_differences
from neuromata.compile.teachers import NetworkTeacher

_MOST_TRANSITIONS = 4000
"""An observation table for more would take minutes to fill."""
_WEAKEST = 0.4
"""Of the leader's strength. Once a machine of differences this weak has lost, so will the rest."""


@dataclass(frozen=True, eq=False)
class Findings:
    best: Contender
    contenders: list[Contender]
    notable: Ints
    """Words that random ones would miss."""
    closed: AnswerTable | None = None
    """The network's own table, where it took only a few distinct states."""
    selection: Selection | None = None


def search(
    teacher: NetworkTeacher,
    sample: Ints | None,
    max_states: int,
    generator: np.random.Generator,
    method: str = "auto",
    clusters: int | None = None,
) -> Findings:
    closed = None
    if method == "auto" or not teacher.inputs:
        if (table := exact_closure(teacher, max_states)) is not None:
            return replace(_findings(teacher, table), closed=table)
        closed, final = _crisp(teacher, max_states, generator)
        if closed is not None and final:
            return closed
    selection = _opened(teacher, sample, closed, max_states, generator)
    if closed is not None:
        selection.enter(closed.best.table)
    faithful = False
    if method != "auto":
        _cluster_classically(selection, sample, method, clusters)
    else:
        with teacher.budget.share(0.6):
            faithful = _learn_actively(selection)
    with teacher.budget.share(0.6):
        if not faithful:
            selection.decide()
        if not faithful and method == "auto":
            _repair(selection)
    contenders = selection.contenders or [selection.leader]
    return Findings(selection.leader, contenders, selection.surveyed.words, selection=selection)


def _findings(teacher: NetworkTeacher, table: AnswerTable) -> Findings:
    """The machine drops a transition on which the network has no answer, so its word is noted."""
    best = contender(teacher, table)
    stopping = teacher.stops(table.labels[:, : table.inputs]) & ~table.moving[:, None]
    return Findings(best, [best], Paths(table).through(np.argwhere(stopping)[:100]))


def _crisp(
    teacher: NetworkTeacher, max_states: int, generator: np.random.Generator
) -> tuple[Findings | None, bool]:
    """The machine of the breadth-first clusters, and whether to look no further.

    Crisp clusters may only show the last few inputs, but then minimising merges most of them.
    Nothing else can follow ε-moves, so for those the best such machine has to do.
    """
    only_way, tried = kind_of(teacher.network).epsilon_moves or not teacher.inputs, []
    with teacher.budget.share(0.7 if only_way else 0.2, needed=only_way):
        for closure in closures(teacher, max_states, generator) if teacher.has_hidden else ():
            found = _findings(teacher, closure.table)
            kept = 2 * found.best.size > len(closure.table.targets)
            unit_each = 2 * found.best.size > teacher.units
            if only_way or closure.crisp or unit_each:
                words = Paths(found.best.table).covering_words(1000, 30, generator)
                words = teacher.affordable(
                    words, min(0.3, teacher.quick_steps / (teacher.budget.left + 1))
                )
                error = np.count_nonzero(first_differences(teacher, found.best.table, words) >= 0)
                if not error:
                    return found, only_way or kept or unit_each
                tried.append((error / len(words), found))
    if only_way and not tried:
        raise LimitError(
            "the network's states do not close; it may not be finite-state, or --max-states "
            "(max_states=) or --max-steps (max_steps=) is too low"
        )
    return (min(tried, key=lambda each: each[0])[1], True) if only_way else (None, False)


def _opened(
    teacher: NetworkTeacher,
    sample: Ints | None,
    closed: Findings | None,
    max_states: int,
    generator: np.random.Generator,
) -> Selection:
    """A selection with words of every answer, led for a start by the machine of one state."""
    singles = np.arange(teacher.inputs)[:, None]
    words = [singles, survey(teacher, generator) if sample is None else sample]
    if closed is not None and sample is None:
        words += [Paths(closed.best.table).covering_words(4 * closed.best.size, 2, generator)]
    surveyed = Transcript.of(teacher, teacher.affordable(joined_rows(words), 0.3))
    if len(surveyed) < teacher.inputs:
        raise LimitError("--max-steps (max_steps=) is too low even to try each input once")
    first, said = surveyed.seen.labels[0, 0], surveyed.seen.labels[: teacher.inputs, 1]
    if not teacher.on_edges:
        first = teacher.observe(teacher.root()).labels[0]
        first = said[0] if first == UNSEEN else first
        said = np.full_like(said, first)
    lone = AnswerTable(
        -teacher.stops(said)[None].astype(int), said[None], 0, int(first), teacher.inputs
    )
    return Selection(teacher, surveyed, sample is not None, lone, max_states, generator)


def _learn_actively(selection: Selection) -> bool:
    """Returns whether it came to a machine from which no difference could be found.

    A network that is equally sure of everything shows no drift, so it is followed to the end.
    """
    teacher, surveyed = selection.teacher, selection.surveyed
    learner = ActiveLearner(teacher, selection.confidence, surveyed, selection.generator)
    unsure = (selection.confidence(surveyed.seen) < 0.9) & (surveyed.seen.margins > 0)
    most = min(selection.max_states, max(100, _MOST_TRANSITIONS // teacher.inputs))
    try:
        for round in learner.rounds(most):
            entered = selection.enter(round.table, round.threshold)
            weakest = _WEAKEST * selection.leader.strength * unsure.any()
            if (
                round.left == 0
                and entered.size >= selection.leader.size
                and entered.strength >= weakest
            ):
                selection.leader = entered
                return True
            if unsure.any():
                leader = selection.decide()
                weak = round.threshold if round.left is None else min(round.left, round.threshold)
                hopeless = weak < _WEAKEST * leader.strength or entered.size > 2 * leader.size + 8
                if hopeless and selection.has_decent_leader():
                    break
    except TooManyStatesError:
        teacher.budget.ran_out |= most == selection.max_states
    return False


def _repair(selection: Selection) -> None:
    """An unsure answer can misplace an edge or open a needless state. Moving edges mends both."""
    leader = selection.leader
    evidence = selection.evidence(leader)
    if evidence.error(leader.table):
        measure = DescriptionLength(evidence.tree, state_price=1 / sum(selection.worth(leader)))
        mended = improved(measure, completed(leader.table.targets))
        selection.enter(evidence.table(mended, leader.table), leader.strength)
        selection.decide()


def _cluster_classically(
    selection: Selection, sample: Ints | None, method: str, clusters: int | None
) -> None:
    """Twice, the second time on words through the states that the first time found."""
    teacher, generator = selection.teacher, selection.generator
    with teacher.budget.share(0.6):
        for _ in range(2):
            guide = selection.decide().table
            for table in classic.tables(teacher, guide, sample, method, clusters, generator):
                selection.enter(table)
            if not selection.contenders:
                raise LimitError(
                    f"no machine fits within --max-states (max_states=) {selection.max_states}"
                )
            if selection.leader not in selection.contenders:
                selection.leader = selection.contenders[0]
