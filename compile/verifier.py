"""`verify`: prove that a network is a machine, refute it with a word, or say how far they agree.

It first finds a labelling: a machine that is equivalent to the user's, and that says what the
network must answer at each step. Then attempts at a proof (`proof/`) alternate with searches for a
counterexample (`refutation/`), cheapest first, until one of them settles the question.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from neuromata.automata.algorithms.comparison import compare
from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.algorithms.operands import within
from neuromata.automata.alphabet import Word, decode_word
from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.errors import NeuromataError, checked_seed
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.learning.teacher import Budget
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic, Machine
from neuromata.automata.probabilistic import without_probabilities
from neuromata.compile.asking.teachers import teacher_for
from neuromata.compile.labelling import labellings
from neuromata.compile.proof.prover import PROOF_STEPS, Proof, Prover
from neuromata.compile.proof.registry import support_for
from neuromata.compile.proof.trusted.machines import answers_due
from neuromata.compile.proof.verdict import Verdict
from neuromata.compile.refutation.drift import search_drift, steps_for
from neuromata.compile.refutation.exhaustive import (
    Exhaustive,
    Progress,
    default_budget,
    length_covering,
)
from neuromata.compile.refutation.interfaces import check_kinds, check_names
from neuromata.compile.refutation.whole_words import confirmed, random_words, short_words
from neuromata.neural.checkpoints.base import Checkpoint
from neuromata.neural.network import Network, check_reading, checked_network, traits_of
from neuromata.neural.word_model import WordModel

SEARCH_STEPS = 2_000_000
"""A second or two on a small recurrent network."""
_FIRST_LOOK_DIVISOR = 50
"""Most networks that differ do so soon, so one part in this many of a search comes first."""
_USUAL_STEP_COST = 1000
"""Nanoseconds. The search for drift takes fewer steps of a network whose steps cost more."""
_NO_NEAR_TIES = "no checked answer hangs on rounding, which can differ between batches and exports"


def verify(
    network: Network,
    machine: Machine,
    ignore_empty: bool = False,
    *,
    up_to: int | None = None,
    seed: int = 0,
    search_steps: int = SEARCH_STEPS,
    proof_steps: int = PROOF_STEPS,
    progress: Progress | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Verdict:
    """Decide whether network and machine give the same answer on every word.

    Any model can be refuted, or checked on all short words. Only our own architectures and stock
    RNNs, GRUs and LSTMs can be proved.

    >>> import neuromata as nm
    >>> parity = nm.named_machine("parity")
    >>> verify(nm.compile_machine(parity), parity).status
    'proved'

    Args:
        ignore_empty: leave out the empty word, on which many networks were never trained.
        up_to: short of a proof, try every word up to this length, however long that takes.
            By default, a million words, or fewer for a large model: about a minute's work, and
            a few seconds' for one that we compiled to a folder. The work is counted
            and not timed, so the length is the same on any computer.
        search_steps: steps of the network to spend on looking for drift along long words. It
            also scales the default for short words, and 0 turns both off.
        proof_steps: images of regions to spend on each attempt at an invariant.
        progress: called with the words tried, their total, and a line of text.

    Raises:
        NeuromataError: the two cannot be compared, as when only one is an acceptor.
    """
    checked_network(network)
    machine = within(machine, network.inputs, limits)
    machine = without_probabilities(determinize(machine, limits=limits))
    if isinstance(network, WordModel):
        network.expect_outputs(machine.outputs)
    _check_interfaces(network, machine)
    if up_to is not None and not (isinstance(up_to, Integral) and up_to >= 0):
        raise NeuromataError(f"up_to must be a length from 0 up, not {up_to!r}")
    answers_empty = traits_of(network).answers_empty or kind_of(network).outputs_on_edges
    verification = _Verification(
        network,
        machine,
        bool(ignore_empty or not answers_empty),
        None if up_to is None else int(up_to),
        int(search_steps),
        int(proof_steps),
        checked_seed(seed),
        progress,
        limits,
    )
    with np.errstate(all="ignore"):
        verdict = next(verdict for verdict in verification.stages() if verdict is not None)
    check_reading(network)
    return verdict


@dataclass
class _Verification:
    """One call of `verify`: its arguments, and then what has been found so far.

    Each stage returns a verdict if it settles the question, and otherwise None.
    """

    network: Network
    machine: Deterministic
    ignore_empty: bool
    up_to: int | None
    search_steps: int
    proof_steps: int
    seed: int
    progress: Progress | None
    limits: Limits
    tried: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    checked_length: float = -1
    table: AnswerTable = field(init=False)
    walk: Exhaustive = field(init=False)

    def stages(self) -> Iterator[Verdict | None]:
        """Yield the result of each stage, cheapest first. The last is always a verdict."""
        for labelling in labellings(self.network, self.machine, self.seed):
            self.table = answers_due(labelling, self.network.outputs)
            self.walk = Exhaustive(
                self.network, self.table, self.ignore_empty, self.progress, announces=True
            )
            found = compare(labelling, self.machine, self.ignore_empty, limits=self.limits)
            if found.counterexample is None:
                yield from self._step_by_step(labelling)
                break
            yield self._try_difference(labelling, found.counterexample)
        else:
            yield from self._word_by_word()
        unknown = self._verdict("unknown", advice=tuple(self.advice))
        yield replace(unknown, assumptions=(*unknown.assumptions, _NO_NEAR_TIES))

    def _step_by_step(self, labelling: Deterministic) -> Iterator[Verdict | None]:
        """Yield the stages for a labelling that is equivalent to the user's machine."""
        support, steps = support_for(self.network), self.search_steps
        prover = self._prover(labelling, self.machine)
        yield self._proved(prover.prove(support.first))
        yield self._try_short_words(self._length_for(steps // _FIRST_LOOK_DIVISOR**2))
        yield self._try_long_words(steps // _FIRST_LOOK_DIVISOR)
        yield self._proved(prover.prove_with(support.quick, portable=True))
        yield self._try_short_words(self._length_for(steps))
        yield self._try_long_words(steps)
        yield self._proved(prover.prove_with(support.slow, portable=True))
        yield self._proved(prover.prove_with(support.quick, portable=False))
        if self.up_to is not None:
            yield self._try_short_words(self.up_to)
        self.tried.append(self.walk.summary)
        if support.enclosure is None:
            self.tried.append("no invariant, as the model's arithmetic is unknown")
        if not self.walk.complete:
            self.advice += self.walk.advice
            self.advice.append("--search-steps (search_steps=) looks further along long words")
        if prover.ran_out:
            self.advice.append("--proof-steps (proof_steps=) lets the attempts that ran out go on")

    def _word_by_word(self) -> Iterator[Verdict | None]:
        """Yield a stage for each of some words. With no labelling, only whole answers compare."""
        self.tried.append("short and random words, one by one: no machine in step was found")
        longest = traits_of(self.network).max_length
        for word in short_words(self.network, self.machine, self.up_to):
            if longest is not None and len(word) > longest:
                self.checked_length = longest
                return
            self.checked_length = max(self.checked_length, len(word) - 1)
            if self.up_to is None or len(word) <= self.up_to:
                yield self._try_word(word)
        yield from map(self._try_word, random_words(self.machine, self.seed))

    def _prover(self, labelling: Deterministic, machine: Deterministic) -> Prover:
        return Prover(
            self.network, labelling, machine, self.ignore_empty, self.proof_steps, self.tried
        )

    def _length_for(self, steps: int) -> int:
        """Return how far to check short words. They get half these steps, at one for each word."""
        return length_covering(steps // 2, len(self.network.inputs))

    def _try_short_words(self, length: int) -> Verdict | None:
        """Try all words up to this length, as far as `up_to` or else the default allows."""
        if self.up_to is None:
            length = min(length, self._length_for(self.search_steps))
            found = self.walk.check(length, default_budget(self.network))
        else:
            found = self.walk.check(min(length, self.up_to))
        self.checked_length = max(self.checked_length, self.walk.length)
        return None if found is None else self._try_word(decode_word(found, self.network.inputs))

    def _try_long_words(self, symbols: int) -> Verdict | None:
        """Search for drift with about this many symbols, and fewer if the network is slow."""
        if isinstance(self.network, Checkpoint):
            symbols //= 2  # attention makes the steps of a long word about twice as slow
        if symbols <= 0 or self.walk.complete:
            return None
        # The larger budget leaves room to shrink what is found.
        teacher = teacher_for(self.network, Budget(10 * symbols), self.ignore_empty)
        symbols = min(symbols, symbols * _USUAL_STEP_COST // traits_of(self.network).step_cost)
        generator = np.random.default_rng(self.seed)
        found = search_drift(teacher, self.table, steps_for(teacher, symbols), generator)
        outcome = "no difference" if found is None else "a difference"
        self.tried.append(f"a search for drift, of {teacher.budget.spent:,} steps: {outcome}")
        if found is None:
            return None
        return self._try_word_or_shorter(decode_word(found, self.network.inputs))

    def _try_difference(self, labelling: Deterministic, word: Word) -> Verdict | None:
        """Try a shortest word on which the labelling differs from the user's machine."""
        if not self._prover(labelling, labelling).prove(support_for(self.network).first):
            return self._try_word_or_shorter(word)
        # The network is proved to be the labelling, so no shorter word can differ.
        self.checked_length = len(word) - 1
        return self._try_word(word)

    def _try_word_or_shorter(self, word: Word) -> Verdict | None:
        shorter = self._try_short_words(len(word) - 1)
        return self._try_word(word) if shorter is None else shorter

    def _try_word(self, word: Word) -> Verdict | None:
        if (found := confirmed(self.network, self.machine, word, self.ignore_empty)) is None:
            return None
        counterexample, answers = found
        return self._verdict("refuted", counterexample=counterexample, answers=answers)

    def _proved(self, proof: Proof | None) -> Verdict | None:
        if proof is None:
            return None
        proved = self._verdict("proved", certificate=proof.certificate)
        return replace(proved, assumptions=proof.assumptions, checked_length=math.inf)

    def _verdict(self, status: str, **fields: Any) -> Verdict:
        traits = traits_of(self.network)
        return Verdict(
            status,
            tried=tuple(self.tried),
            assumptions=traits.assumptions,
            checked_length=self.checked_length,
            ignores_empty=self.ignore_empty,
            max_length=traits.max_length,
            subject=traits.subject,
            **fields,
        )


def _check_interfaces(network: Network, machine: Deterministic) -> None:
    """Raise `NeuromataError` if the two cannot be compared."""
    if kind_of(network).predicts:
        raise NeuromataError(
            "verify cannot prove probabilities; for a next-symbol predictor, extract its machine "
            "and compare that"
        )
    check_kinds(network, machine)
    if support_for(network).named_by_user:
        check_names(network, machine, "inputs")
        check_names(network, machine, "outputs")
