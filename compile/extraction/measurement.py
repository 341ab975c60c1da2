"""How far a machine can be trusted, measured on words that the search has not seen."""

from dataclasses import replace

import numpy as np

from neuromata.automata.alphabet import decode_word
from neuromata.automata.answer_table import UNSEEN, AnswerTable
from neuromata.automata.arrays import Ints
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.learning.active.observation_table import DISCOUNT
from neuromata.automata.learning.active.survey import UsualMargins
from neuromata.automata.learning.paths import Paths, cut, joined_rows, spliced, uniform_words
from neuromata.automata.learning.transcript import Transcript, prefixes_up_to
from neuromata.compile.extraction.growth import states_by_depth
from neuromata.compile.extraction.result import ANSWER_KEPT, FAITHFUL, Candidate, Extraction
from neuromata.compile.extraction.selection import Findings
from neuromata.compile.proof.prover import quick_proof
from neuromata.compile.proof.registry import support_for
from neuromata.compile.refutation.differences import first_differences
from neuromata.compile.refutation.drift import drift_word, shrink
from neuromata.compile.teachers import NetworkTeacher
from neuromata.compile.translation import machine_of
from neuromata.neural.decoding import Reading
from neuromata.neural.readouts import read_start

_LENGTHS = (5, 10, 20, 50, 100, 200)
_FRESH_TAIL = 10
_FEWEST_WORDS = 20
"""If the budget leaves fewer to measure on, nothing is known of the machine."""
_SPLICINGS, _LONGEST_SPLICE = 4, 20
"""Enough to nest words as deep as that length allows. Longer ones would measure drift instead."""
_SPARSE = 0.25
"""Where more of the fresh words are accepted, those are all the test that it takes."""
_OUTPUT_KEPT = 0.5
"""A transducer has many outputs, and a rare one may rest on a handful of words."""


def measured(
    teacher: NetworkTeacher, findings: Findings, sample: Ints | None, generator: np.random.Generator
) -> Extraction:
    machine, table = findings.best.machine, findings.best.table
    trial = _Trial(teacher, table, generator)
    words = trial.fitted(
        trial.fresh(1000, _FRESH_TAIL) if sample is None else sample, sample is not None
    )
    transcript = None if kind_of(teacher.network).epsilon_moves else Transcript.of(teacher, words)
    fidelity = _share(trial.differences(words, transcript) < 0)
    by_answer = {} if transcript is None else trial.by_answer(transcript, findings, sample is None)
    by_length = trial.by_length(sample, transcript)
    if (selection := findings.selection) is None:
        trial.differences(trial.fitted(findings.notable))
    else:
        trial.differences(selection.surveyed.words, selection.surveyed)
    assumed = None if trial.failing else _exactly(teacher, findings.closed)
    word = trial.counterexample(own_words=sample is not None) if assumed is None else None
    if word is not None and transcript is not None and sample is None:
        by_answer |= {name: 0.0 for name in trial.answer_to(word) if name not in by_answer}
    lost = min(by_answer.values(), default=1) < (
        ANSWER_KEPT if machine.is_acceptor else _OUTPUT_KEPT
    )
    poor = word is not None and (fidelity < FAITHFUL or lost)
    growth = states_by_depth(findings, poor, word is not None) if sample is None else None
    verdict = "drifts" if word is not None else "faithful" if assumed is None else "exact"
    if poor or growth or (len(words) < _FEWEST_WORDS and sample is None and assumed is None):
        verdict = "approximate"
    visited = table.states_along(words)
    support = np.bincount(visited[visited >= 0], minlength=len(table.targets)).tolist()
    return Extraction(
        machine,
        fidelity,
        None if word is None else decode_word(word, teacher.network.inputs),
        verdict,
        by_length,
        dict(zip(machine.states, support, strict=False)),
        _trade_off(findings, transcript, fidelity),
        fidelity_by_answer=by_answer,
        states_by_depth=growth,
        assumptions=assumed or (),
    )


def _exactly(teacher: NetworkTeacher, closed: AnswerTable | None) -> tuple[str, ...] | None:
    """What it takes for the network to be its closed table however it is run, or None.

    Another kernel rounds in another way, so it could leave the states that `step` keeps to.
    """
    if closed is None:
        return None
    network = teacher.network
    if support_for(network).enclosure is None:
        return ("that a step gives the same result in any batch",)
    if closed.first_label == UNSEEN:
        closed = replace(closed, first_label=int(read_start(network).labels[0]))
    proof = quick_proof(network, machine_of(closed, network), teacher.ignore_empty)
    return None if proof is None else proof.assumptions


class _Trial:
    """Puts words to network and machine, and keeps those on which they differ."""

    def __init__(
        self, teacher: NetworkTeacher, table: AnswerTable, generator: np.random.Generator
    ) -> None:
        self.teacher, self.table, self.generator = teacher, table, generator
        self.failing: list[Ints] = []
        self.names = (
            ("reject", "accept") if teacher.network.is_acceptor else teacher.network.outputs
        )

    def fresh(self, count: int, tail: int) -> Ints:
        """Half are uniform. The rest first go to a state, as uniform words miss the deep ones."""
        uniform = uniform_words(self.table.inputs, count, tail, self.generator)
        words = joined_rows(
            [uniform, Paths(self.table).covering_words(count, tail, self.generator)]
        )
        words = self.generator.permutation(words)[:, : self.teacher.max_length]
        if self.teacher.stepwise or tail > _FRESH_TAIL:
            return words
        lengths = (words >= 0).sum(axis=1)
        return cut(words, lengths - self.generator.integers(lengths.clip(0, tail) + 1))

    def fitted(self, words: Ints, all_if_possible: bool = False) -> Ints:
        """As many as a third of the budget allows, and no more than take a moment."""
        teacher = self.teacher
        moment = teacher.quick_steps / (teacher.budget.left + 1)
        return teacher.affordable(words, 1 / 3 if all_if_possible else min(1 / 3, moment))

    def differences(self, words: Ints, transcript: Transcript | None = None) -> Ints:
        found = np.zeros(0, int)
        with self.teacher.budget.share(1):
            found = (
                first_differences(self.teacher, self.table, words)
                if transcript is None
                else transcript.first_differences(self.table)
            )
            self.failing += prefixes_up_to(words, found)[:1]
        return found

    def by_length(self, sample: Ints | None, transcript: Transcript | None) -> dict[int, float]:
        if sample is not None and transcript is not None:
            words = transcript.words
        else:
            words, transcript = self.fresh(150, _LENGTHS[-1]) if sample is None else sample, None
            if not self.teacher.stepwise:
                words = cut(words, np.resize(_LENGTHS, len(words)))
            words = self.fitted(words)
        found = self.differences(words, transcript)
        lengths, shares = (words[: len(found)] >= 0).sum(axis=1), {}
        for length, longer in zip(_LENGTHS, [*_LENGTHS[1:], np.inf], strict=True):
            # Where only a word's end is seen, it says nothing of its prefixes.
            until = length if self.teacher.stepwise else longer
            if (rows := (lengths >= length) & (self.teacher.stepwise | (lengths < longer))).any():
                shares[length] = _share(((found < 0) | (found > until))[rows])
        return shares

    def by_answer(self, fresh: Transcript, findings: Findings, search: bool) -> dict[str, float]:
        """The lower of the shares on the fresh words, and on words searched for each answer."""
        teacher, parts = self.teacher, [fresh]
        if search and findings.selection is not None:
            with teacher.budget.share(0.5, needed=False):
                parts.append(Transcript.of(teacher, self.fitted(findings.notable)))
                accepted = Reading.of(fresh.seen.labels[fresh.distinct()]).output == 1
                if teacher.network.is_acceptor and _share(accepted) < _SPARSE:
                    parts.append(self._spliced(Transcript.joined(parts)))
        for part in parts[1:]:
            self.differences(part.words, part)
        names = self.names
        confidence, shares = UsualMargins(Transcript.joined(parts)), dict[str, float]()
        for number, part in enumerate(parts):
            # Each distinct prefix counts once, by how sure the network is of it.
            weights, labels = part.distinct() * confidence(part.seen) ** 2, part.seen.labels
            if number == 1:
                # The survey's long words are the network's oddest, where it drifts most.
                weights *= DISCOUNT ** (2.0 * np.arange(labels.shape[1]))
            right = self.table.labels_along(part.words) == labels
            for output in np.unique(outputs := Reading.of(labels).output):
                if output >= 0 and (total := weights[outputs == output].sum()):
                    share = float((weights * right)[outputs == output].sum() / total)
                    shares[names[output]] = min(share, shares.get(names[output], 1))
        return {name: shares[name] for name in names if name in shares}

    def _spliced(self, known: Transcript) -> Transcript:
        """Accepted words put into one another, again and again, which nests them ever deeper."""
        confidence = UsualMargins(known)
        for _ in range(_SPLICINGS):
            accepted = (Reading.of(known.seen.labels).output == 1) & (confidence(known.seen) > 0.5)
            rows, lengths = np.nonzero(known.distinct() & accepted)
            words = spliced(
                self.table, cut(known.words[rows], lengths), 1500 * bool(len(rows)), self.generator
            )
            words = self.fitted(
                words[(words >= 0).sum(axis=1) <= _LONGEST_SPLICE, :_LONGEST_SPLICE]
            )
            if not words.size:
                break
            known = Transcript.of(self.teacher, words).ends()
        # Where splices are all in the language, those that the network rejects are only its drift.
        return known.only(Reading.of(known.seen.labels).output == 1)

    def answer_to(self, word: Ints) -> list[str]:
        """The network's, if it has one and the budget allows asking."""
        with self.teacher.budget.share(1, needed=False):
            output = Reading.of(self.teacher.after(self.teacher.root(), word[None]).labels).output[
                0
            ]
            return [self.names[output]] if output >= 0 else []
        return []

    def counterexample(self, own_words: bool) -> Ints | None:
        """One of the user's own words is more use to them whole than shrunk."""
        teacher, steps = self.teacher, self.teacher.quick_steps
        if not self.failing:
            return drift_word(teacher, self.table, steps, self.generator)
        word = min(self.failing, key=len)
        return word if own_words else shrink(teacher, self.table, word, self.generator)


def _share(agreements: np.ndarray) -> float:
    return float(agreements.mean()) if len(agreements) else 0.0


def _trade_off(
    findings: Findings, fresh: Transcript | None, fidelity: float
) -> tuple[Candidate, ...]:
    """The best machine, and those that no other beats on both size and fidelity."""
    best = findings.best
    marked = [
        Candidate(each.machine, _share(fresh.first_differences(each.table) < 0))
        for each in findings.contenders
        if each.size != best.size and fresh is not None
    ]
    kept: list[Candidate] = []
    marked.append(Candidate(best.machine, fidelity))
    for each in sorted(marked, key=lambda each: (each.machine.state_count, -each.fidelity)):
        if each.machine is best.machine or each.fidelity > max(
            (c.fidelity for c in kept), default=-1
        ):
            kept.append(each)
    return tuple(kept)
