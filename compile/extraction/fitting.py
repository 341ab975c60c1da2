"""Fitting a machine to a network that it still differs from."""

from neuromata.automata.arrays import Ints
from neuromata.automata.learning.description import DescriptionLength
from neuromata.automata.learning.edge_search import EdgeSearch, completed
from neuromata.automata.learning.paths import crossed, joined_rows
from neuromata.compile.extraction.evidence import Evidence
from neuromata.compile.extraction.refinement import Walks, refined
from neuromata.compile.extraction.selection import Contender, Selection

_NEGLIGIBLE = 0.005
"""Fewer errors are drift, and moving edges to shave them spoils edges that few words take."""
_REPAIR_STEPS = 300_000_000
"""A few seconds' worth."""
_CROSSED_WORDS, _MOST_POINTS = 12_000, 400_000
"""Their hidden vectors then take under 300 MB."""
_END_WEIGHT = 10
"""A word's end is what the user asked about; its prefixes only show the way there."""
_MOST_CLUSTERS = 200
"""A larger approximation explains the network no better than its weights do."""


def repair(selection: Selection, subject: Contender) -> None:
    """An unsure answer can misplace an edge or open a needless state. Moving edges mends both."""
    evidence = selection.evidence(subject)
    if evidence.error(subject.table) > (0 if selection.own_words else _NEGLIGIBLE):
        measure = DescriptionLength(evidence.tree, state_price=1 / sum(selection.worth(subject)))
        edges = EdgeSearch(measure, completed(subject.table.targets), _REPAIR_STEPS)
        edges.descend()
        selection.enter(evidence.table(measure.of(edges.targets), subject.table), subject.strength)
        selection.decide()


def refine(selection: Selection, sample: Ints) -> None:
    """Where no machine fits the user's words, fit one to many more words of their kind."""
    teacher, before, own_words = selection.teacher, selection.leader, selection.common
    if not own_words.error(before.table):
        return
    words = joined_rows([sample, crossed(sample, _CROSSED_WORDS, selection.generator)])
    words = words[:, : teacher.max_length]
    lengths = (words >= 0).sum(axis=1)
    prices = lengths * teacher.price(lengths // 2 + 1)
    words = words[(prices.cumsum() < teacher.budget.left) & (lengths.cumsum() < _MOST_POINTS)]
    if not words.size:
        return
    walks = Walks.along(teacher, words)
    selection.reopen(Evidence.of(teacher, walks.transcript, _END_WEIGHT))
    tables = list(refined(walks, _END_WEIGHT, min(selection.max_states, _MOST_CLUSTERS)))
    if entered := [selection.enter(table) for table in tables]:
        selection.decide()
        repair(selection, entered[-1])
    # A network may answer nonsense to words unlike those that it was trained on.
    if own_words.error(selection.leader.table) >= own_words.error(before.table):
        selection.leader = before
