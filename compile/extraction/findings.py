"""Building an `Extraction`: one machine of a finished search is assessed, judged and described."""

import sys
from typing import TypeAlias, TypeVar

import numpy as np

from neuromata.automata.alphabet import Word, decode_word
from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.kind_traits import DECISIONS
from neuromata.automata.learning.active.refinement import Proposal
from neuromata.automata.learning.active.votes import NondeterminismError
from neuromata.automata.learning.word_rows import lengths_of
from neuromata.automata.machine import Deterministic
from neuromata.compile.assessment.assessment import RELIABLE
from neuromata.compile.extraction.fidelity import FidelityMeter
from neuromata.compile.extraction.result import (
    LEAST_ANSWER_FIDELITY,
    Candidate,
    Extraction,
    StopReason,
)
from neuromata.compile.extraction.search import MachineSearch
from neuromata.compile.extraction.usage import generation_length
from neuromata.compile.extraction.verdict import verdict_on
from neuromata.compile.refutation.drift import shrink
from neuromata.compile.translation import minimal_machine, table_of
from neuromata.neural.decoding import Reading
from neuromata.neural.network import Network

_BySize: TypeAlias = dict[int, tuple[Proposal, Deterministic]]
_Number = TypeVar("_Number", int, float)

_SURE_CONFIDENCE = 0.1
"""A counterexample of less confidence is reported only if there is no other."""


def findings(
    network: Network, search: MachineSearch, states: int | None, kept_back: Ints | None
) -> Extraction:
    """Return the result for the chosen machine, or for the candidate with so many `states`."""
    tree, teacher, checked = search.tree, search.tree.teacher, search.oracle.checked_length
    by_size, size = _minimal_machines(network, search, states)
    proposal, machine = by_size[size]
    table = minimal = table_of(machine, network)
    if teacher.epsilon_moves:
        # The minimal machine behaves the same, but may leave out moves that the network needs.
        table, by_size = proposal.table, {}
    whole = teacher.predicts or not machine.is_acceptor
    meter = FidelityMeter(tree, table, kept_back, whole, checked, search.generator)
    fidelity, divergence = meter.figures(table)
    by_answer = _by_name(network, meter.by_answer())
    by_length = meter.by_length()
    reliable = by_length.reliable_length

    wrong = tree.counterexamples(table)
    shortest = int(tree.nodes.depths[wrong].min()) if len(wrong) else sys.maxsize
    # With ε-moves a node's depth is not its word's length.
    checked = 0 if teacher.epsilon_moves and len(wrong) else min(checked, shortest - 1)
    # Among a transducer's many outputs, some have only a few fresh words.
    least = LEAST_ANSWER_FIDELITY if machine.is_acceptor else 1 / 2
    loses_answer = any(share < least for share in by_answer.values())
    if loses_answer and reliable is not None:
        # Random words may never have the answer that it loses, so they say little.
        reliable = min(reliable, max(shortest - 1, 0))
    fits = fidelity >= RELIABLE and not loses_answer and by_length.holds_on_short_words
    # A gap may come from depth alone, as where a count ends. Then the differences are sure ones,
    # and long words are full of them.
    if not (by_length.tried_long_words and reliable == max(by_length.shares, default=None)):
        fits = fits and tree.shows_drift(table)
    verdict = verdict_on(search, proposal, len(wrong) > 0, fits)

    longest = int(lengths_of(meter.words).max(initial=0))
    is_cut = teacher.predicts and kept_back is None and longest == generation_length(teacher)
    flaky_word, flaky_answers = _flaky_word(network, search)
    return Extraction(
        machine,
        fidelity,
        _counterexample(network, search, table, wrong),
        verdict,
        by_length.shares,
        dict(zip(machine.states, meter.support(minimal).tolist(), strict=False)),
        _candidates(network, meter, by_size, Candidate(machine, fidelity, divergence)),
        dict(machine.probabilities) if machine.is_probabilistic else None,
        budget_spent=search.stop in (StopReason.STEPS, StopReason.STATES),
        fidelity_by_answer=by_answer,
        states_by_depth=search.counter_states() if verdict == "approximate" else None,
        assumptions=search.assumptions if verdict == "exact" else (),
        divergence=divergence,
        outside=meter.outside() if teacher.predicts and not teacher.recurrent else None,
        stopped=search.stop.value,
        fresh_words=len(meter.words),
        checked_length=checked if checked > 0 else None,
        reliable_length=reliable,
        strengths=search.choice.strengths() if tree.has_margins else {},
        flake_rate=tree.votes.rate,
        flaky_word=flaky_word,
        flaky_answers=flaky_answers,
        error=str(search.halted_by) if search.stop == StopReason.FAILED else None,
        cut_at=longest if is_cut and verdict != "exact" else None,
    )


def _minimal_machines(
    network: Network, search: MachineSearch, states: int | None
) -> tuple[_BySize, int]:
    """Return a proposal and its minimal machine for each size, and the size for the result."""
    by_size, choice = {}, search.choice

    def add(proposal: Proposal) -> int:
        machine = minimal_machine(choice.with_mean_distributions(proposal.table), network)
        by_size[machine.state_count] = proposal, machine
        return machine.state_count

    best = choice.chosen()
    for proposal in choice.finalists():
        if proposal is not best:
            add(proposal)
    chosen = add(best)  # last, to take the place of any other of its size
    if states is not None and states not in by_size and states < chosen and search.can_learn:
        search.propose_coarser([states])
        add(choice.proposals[-1])
    if states is not None and states not in by_size:
        raise NeuromataError(f"no candidate has {states} states; their sizes are {sorted(by_size)}")
    return by_size, states or chosen


def _candidates(
    network: Network, meter: FidelityMeter, by_size: _BySize, own: Candidate
) -> tuple[Candidate, ...]:
    """Return the result's `own` machine, and each other that does better than all smaller ones."""
    if not len(meter.words):
        return (own,)
    others = (machine for _, machine in by_size.values() if machine is not own.machine)
    measured = [Candidate(each, *meter.figures(table_of(each, network))) for each in others]
    found, best = [], -np.inf
    for each in sorted([own, *measured], key=lambda each: each.machine.state_count):
        merit = each.fidelity if each.divergence is None else -each.divergence
        if merit > best or each is own:
            found.append(each)
        best = max(best, merit)
    return tuple(found)


def _counterexample(
    network: Network, search: MachineSearch, table: AnswerTable, wrong: Ints
) -> Word | None:
    """Return the shortest `wrong` word that the model is sure of, shortened if that is cheap."""
    if not len(wrong):
        return None
    tree, teacher = search.tree, search.tree.teacher
    unsure = tree.nodes.confidences[wrong] < _SURE_CONFIDENCE
    word = tree.words(wrong[np.lexsort((tree.nodes.depths[wrong], unsure))[:1]])[0]
    word = word[word < table.inputs]
    if not (teacher.live or teacher.predicts):
        word = shrink(teacher, table, word, search.generator)
    return decode_word(word, network.inputs)


def _flaky_word(network: Network, search: MachineSearch) -> tuple[Word | None, dict[str, int]]:
    """Return a word whose answer did not repeat, if any, and how often it had each answer."""
    tree, cause = search.tree, search.halted_by
    if isinstance(cause, NondeterminismError):
        node, tally = cause.node, cause.tally
    elif tree.votes.flakes:
        node = next(iter(tree.votes.minorities))
        tally = tree.votes.tally(node, int(tree.nodes.labels[node]))
    else:
        return None, {}
    word = decode_word(tree.words(np.array([node]))[0], network.inputs)
    return word, _by_name(network, dict(tally.most_common()))


def _by_name(network: Network, values: dict[int, _Number]) -> dict[str, _Number]:
    """Key the values by the names of their labels' answers, and drop labels that name none."""
    names = DECISIONS if network.is_acceptor else network.outputs
    outputs = Reading.of(np.array(list(values), int)).output.tolist()
    return {names[n]: value for n, value in zip(outputs, values.values(), strict=True) if n >= 0}
