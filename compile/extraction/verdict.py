"""What may be claimed of a machine: exact, faithful, drifts, or only approximate."""

from dataclasses import replace

from neuromata.automata.answer_table import UNSEEN, AnswerTable
from neuromata.automata.learning.active.refinement import Proposal
from neuromata.compile.extraction.result import StopReason
from neuromata.compile.extraction.search import MachineSearch
from neuromata.compile.proof.prover import quick_proof
from neuromata.compile.proof.registry import support_for
from neuromata.compile.translation import machine_of
from neuromata.neural.network import Network, read_start


def verdict_on(search: MachineSearch, proposal: Proposal, contradicted: bool, fits: bool) -> str:
    """Return the strongest verdict that the evidence supports.

    Args:
        contradicted: whether any answer that was ever received differs from the machine's.
        fits: whether the assessment finds its differences rare or unsure enough for drift.
    """
    tree, choice = search.tree, search.choice
    if tree.votes.flakes or search.halted_by is not None or not proposal.tested:
        return "approximate"
    if not contradicted:
        return "exact" if search.stop == StopReason.CLOSED else "faithful"
    ended = search.stop in (StopReason.GAP, StopReason.TESTED) and proposal is choice.leader
    clear = tree.has_margins and choice.has_clear_gap
    return "drifts" if ended and clear and fits else "approximate"


def prove_exact(network: Network, closed: AnswerTable) -> tuple[str, ...] | None:
    """Return the assumptions under which a network is the table of its states, or None if unproved.

    That the states closed is not yet a proof: another kernel rounds in another way, and could
    leave them.
    """
    if closed.distributions is not None:
        return ()
    if support_for(network).enclosure is None:
        return ("that a step gives the same result in any batch",)
    if ignore_empty := closed.first_label == UNSEEN:
        closed = replace(closed, first_label=int(read_start(network).labels[0]))
    proof = quick_proof(network, machine_of(closed, network), ignore_empty)
    return None if proof is None else proof.assumptions
