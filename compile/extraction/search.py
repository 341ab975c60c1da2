"""The stages that propose machines, in order. docs/mathematics.md explains them."""

from dataclasses import replace

import numpy as np

from neuromata.automata.answer_table import UNSEEN, AnswerTable
from neuromata.automata.arrays import Ints
from neuromata.automata.errors import LimitError
from neuromata.automata.learning.active.learner import ActiveLearner
from neuromata.automata.learning.active.observation_table import TooManyStatesError
from neuromata.automata.learning.active.survey import survey
from neuromata.automata.learning.paths import Paths, joined_rows
from neuromata.automata.learning.transcript import Transcript
from neuromata.compile.extraction import classic
from neuromata.compile.extraction.closure import exact_closure
from neuromata.compile.extraction.crisp import crisp_findings, findings_of
from neuromata.compile.extraction.fitting import refine, repair
from neuromata.compile.extraction.selection import Contender, Findings, Selection
from neuromata.compile.teachers import NetworkTeacher

_MOST_TRANSITIONS, _FEWEST_STATES = 4000, 100
"""An observation table for more would take minutes to fill."""
_PATIENCE = 8
"""Once so many larger machines have lost, the rest only memorise more of the drift."""
_SURE = 0.9
"""A confidence above this differs from the usual one only by rounding."""
_WEAKEST = 0.4
"""Of the leader's strength. Once a machine of differences this weak has lost, so will the rest."""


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
            return replace(findings_of(teacher, table), closed=table)
        closed, final = crisp_findings(teacher, max_states, generator)
        if closed is not None and final:
            return closed
    selection = _opened(teacher, sample, closed, max_states, generator)
    if closed is not None:
        selection.enter(closed.best.table)
    faithful = False
    with teacher.budget.share(0.8 if sample is None else 0.4):
        if method == "auto":
            faithful = _learn_actively(selection)
        else:
            _cluster_classically(selection, sample, method, clusters)
    with teacher.budget.share(0.5):
        if not faithful:
            selection.decide()
        if not faithful and method == "auto":
            repair(selection, selection.leader)
    if sample is not None and method == "auto" and teacher.has_hidden:
        with teacher.budget.share(0.7):
            refine(selection, sample)
    contenders = selection.contenders or [selection.leader]
    return Findings(selection.leader, contenders, selection.surveyed.words, selection=selection)


def _opened(
    teacher: NetworkTeacher,
    sample: Ints | None,
    closed: Findings | None,
    max_states: int,
    generator: np.random.Generator,
) -> Selection:
    """A selection with words of every answer, led for a start by the machine of one state."""
    singles = np.arange(teacher.inputs)[:, None]
    words = [singles, survey(teacher, teacher.quick_steps, generator) if sample is None else sample]
    if closed is not None and sample is None:
        words += [Paths(closed.best.table).covering_words(4 * closed.best.size, 2, generator)]
    surveyed = Transcript.of(teacher, teacher.affordable(joined_rows(words), 0.3))
    if len(surveyed) < teacher.inputs:
        raise LimitError("--max-steps (max_steps=) is too low even to try each input once")
    first, said = (
        teacher.observe(teacher.root()).labels[0],
        surveyed.seen.labels[: teacher.inputs, 1],
    )
    if not teacher.on_edges:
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
    teacher, seen = selection.teacher, selection.surveyed.seen
    learner = ActiveLearner(teacher, selection.confidence, selection.surveyed, selection.generator)
    wary = selection.own_words or ((selection.confidence(seen) < _SURE) & (seen.margins > 0)).any()
    most = min(selection.max_states, max(_FEWEST_STATES, _MOST_TRANSITIONS // teacher.inputs))
    try:
        for found in learner.rounds(most):
            entered, leader = selection.enter(found.table, found.threshold), selection.leader
            too_weak = wary and entered.strength < _WEAKEST * leader.strength
            if found.left == 0 and entered.size >= leader.size and not too_weak:
                if not selection.own_words or selection.common.error(selection.decide().table):
                    selection.leader = entered
                return True
            if wary and _hopeless(selection, entered, min(found.left or 1, found.threshold)):
                break
    except TooManyStatesError:
        teacher.budget.ran_out = True
    return False


def _hopeless(selection: Selection, entered: Contender, strength: float) -> bool:
    """Whether finer machines, of differences of this strength, have no chance against the leader.

    A poor leader may yet be overtaken from far behind, so only a much larger loser ends the search.
    """
    leader = selection.decide()
    if not selection.has_decent_leader():
        return entered.size > 4 * leader.size + 50
    losers = sum(each.size > leader.size for each in selection.contenders)
    return strength < _WEAKEST * leader.strength or losers >= _PATIENCE


def _cluster_classically(
    selection: Selection, sample: Ints | None, method: str, clusters: int | None
) -> None:
    """Twice, the second time on words through the states that the first time found."""
    teacher, generator = selection.teacher, selection.generator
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
