"""Telling a counter or a stack from a machine that drifts.

No machine explains a counter, but one that is a step deeper always mends most of the errors of the
last. Drift is not mended so cheaply, and a quirk is mended only once.
"""

from itertools import islice, pairwise

from neuromata.automata.learning.paths import Paths
from neuromata.compile.extraction.selection import Contender, Findings, Selection

_DEEPENINGS, _MOST_TRIED = 3, 12
_SUDDEN = 0.6
"""A drop in strength by more than three symbols' discount."""
_CHANCE = 3
"""So few errors more may be luck."""


def states_by_depth(findings: Findings, poor: bool, refuted: bool) -> dict[int, int] | None:
    """The size at each depth, if ever deeper machines keep doing better.

    Every machine is found by deepening. So only a run from the best one on counts, unless that
    one is `poor`, or the budget ran out soon after it. If it is not even `refuted`, it takes
    twice as many.
    """
    selection = findings.selection
    if selection is None or not (refuted or selection.teacher.budget.ran_out):
        return None
    depths = {each: Paths(each.table).depth for each in (findings.best, *findings.contenders)}
    beyond = {depth for depth in depths.values() if depth > depths[findings.best]}
    doubted = poor or (selection.teacher.budget.ran_out and len(beyond) <= _DEEPENINGS)
    best, chain = findings.best, dict[int, Contender]()
    for each in findings.contenders:
        if doubted or each is best or each.size > best.size:
            deepest = max(chain, default=-1)
            chain.setdefault(max(depths[each], deepest), each)
    better: list[Contender] = []
    with selection.teacher.budget.share(0.5, needed=False):
        for shallow, deep in islice(pairwise(chain.values()), _MOST_TRIED):
            if _mends_most(selection, shallow, deep):
                better.append(deep)
            elif not doubted:
                break
    if len(better) < _DEEPENINGS * (1 if refuted else 2):
        return None
    return {depth: each.size for depth, each in chain.items() if each.size <= better[-1].size}


def _mends_most(selection: Selection, shallow: Contender, deep: Contender) -> bool:
    """A counter is as sure of each depth as of the last, where drift comes with a drop."""
    if deep.strength < _SUDDEN * shallow.strength:
        return False
    transcript = selection.evidence(deep).transcript
    before, after = (transcript.wrong(each.table).any(axis=1).sum() for each in (shallow, deep))
    return bool(before > 2 * after + _CHANCE)
