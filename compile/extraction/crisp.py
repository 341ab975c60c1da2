"""Whether closed clusters settle the matter, as they do for compiled and DOLCE networks."""

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.errors import LimitError
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.learning.paths import Paths
from neuromata.compile.extraction.closure import closures
from neuromata.compile.extraction.selection import Findings, contender
from neuromata.compile.proof.prover import quick_proof
from neuromata.compile.refutation.differences import first_differences
from neuromata.compile.teachers import NetworkTeacher


def findings_of(teacher: NetworkTeacher, table: AnswerTable) -> Findings:
    """The machine drops a transition on which the network has no answer, so its word is noted."""
    best = contender(teacher, table)
    stopping = teacher.stops(table.labels[:, : table.inputs]) & ~table.moving[:, None]
    return Findings(best, [best], Paths(table).through(np.argwhere(stopping)[:100]))


def crisp_findings(
    teacher: NetworkTeacher, max_states: int, generator: np.random.Generator
) -> tuple[Findings | None, bool]:
    """The machine of the breadth-first clusters, and whether to look no further.

    Crisp clusters may show only the last few inputs, or miss a rare word. So they settle it only
    with about a state for each unit, or with a proof. Nothing else can follow ε-moves, so for
    those the best such machine has to do.
    """
    only_way, tried = kind_of(teacher.network).epsilon_moves or not teacher.inputs, []
    with teacher.budget.share(0.7 if only_way else 0.2, needed=only_way):
        for closure in closures(teacher, max_states, generator) if teacher.has_hidden else ():
            found = findings_of(teacher, closure.table)
            unit_each = 2 * found.best.size > teacher.units
            if only_way or closure.crisp or unit_each:
                words = Paths(found.best.table).covering_words(1000, 30, generator)
                words = teacher.affordable(
                    words, min(0.3, teacher.quick_steps / (teacher.budget.left + 1))
                )
                error = np.count_nonzero(first_differences(teacher, found.best.table, words) >= 0)
                if not error:
                    return found, only_way or unit_each or _proved(teacher, found)
                tried.append((error / len(words), found))
    if only_way and not tried:
        raise LimitError(
            "the network's states do not close; it may not be finite-state, or --max-states "
            "(max_states=) or --max-steps (max_steps=) is too low"
        )
    return (min(tried, key=lambda each: each[0])[1], True) if only_way else (None, False)


def _proved(teacher: NetworkTeacher, found: Findings) -> bool:
    return quick_proof(teacher.network, found.best.machine, teacher.ignore_empty) is not None
