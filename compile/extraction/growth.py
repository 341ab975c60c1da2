"""Telling a counter or a stack from a machine that drifts.

No machine explains a counter, but one that is a step deeper always mends most of the errors of the
last. Drift is not mended so cheaply, and a quirk is mended only once.
"""

from itertools import pairwise

from neuromata.automata.learning.paths import Paths
from neuromata.compile.extraction.search import Findings
from neuromata.compile.extraction.selection import Contender, Selection

_DEEPENINGS = 3


def states_by_depth(findings: Findings, poor: bool) -> dict[int, int] | None:
    """The size at each depth, if ever deeper machines keep doing better.

    Every machine is found by deepening. So unless the best one is `poor`, only those past it count.
    """
    if (selection := findings.selection) is None:
        return None
    chain: dict[int, Contender] = {}
    for each in findings.contenders:
        if (depth := Paths(each.table).depth) >= max(chain, default=0):
            chain[depth] = each
    better = 0
    with selection.teacher.budget.share(0.5, needed=False):
        for shallow, deep in pairwise(chain.values()):
            if poor or deep.size > findings.best.size:
                better += _mends_most(selection, shallow, deep)
    return {depth: each.size for depth, each in chain.items()} if better >= _DEEPENINGS else None


def _mends_most(selection: Selection, shallow: Contender, deep: Contender) -> bool:
    transcript = selection.evidence(deep).transcript
    before, after = (transcript.wrong(each.table).any(axis=1).sum() for each in (shallow, deep))
    return bool(before > 2 * after + 5)
