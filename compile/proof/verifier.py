"""`verify`: prove that a network is a machine, refute it with a word, or say how far they agree."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from neuromata.automata.algorithms.comparison import compare
from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.algorithms.operands import within
from neuromata.automata.alphabet import Word, decode_word, listed
from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.errors import NeuromataError, checked_seed
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic, Machine
from neuromata.automata.probabilistic import without_probabilities
from neuromata.compile.proof import labelling
from neuromata.compile.proof.prover import PROOF_STEPS, Proof, Prover
from neuromata.compile.proof.registry import support_for
from neuromata.compile.proof.trusted.machines import answers_due
from neuromata.compile.proof.verdict import Verdict
from neuromata.compile.refutation.answers import confirmed, random_words, short_words
from neuromata.compile.refutation.drift import search_drift
from neuromata.compile.refutation.exhaustive import Exhaustive, Progress, length_covering
from neuromata.neural.network import Network, check_reading, checked_network
from neuromata.neural.readouts import traits_of
from neuromata.neural.word_model import WordModel

SEARCH_STEPS = 2_000_000
"""A second or two on a small recurrent network."""
_FIRST_LOOK = 50
"""Most networks that differ do so soon, so one part in this many of a search comes first."""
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
    has_no_answer = not (traits_of(network).answers_empty or kind_of(network).outputs_on_edges)
    settings = None if up_to is None else int(up_to), int(search_steps), int(proof_steps)
    ignore_empty = bool(ignore_empty or has_no_answer)
    case = _Case(network, machine, ignore_empty, *settings, checked_seed(seed), progress, limits)
    with np.errstate(all="ignore"):
        verdict = next(verdict for verdict in case.attempts() if verdict is not None)
    check_reading(network)
    return verdict


@dataclass
class _Case:
    """One call of `verify`: its arguments, and then what has been found so far."""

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
    checked: float = -1
    table: AnswerTable = field(init=False)
    walk: Exhaustive = field(init=False)

    def attempts(self) -> Iterator[Verdict | None]:
        """Cheapest first. Each gives a verdict or None, and the last always a verdict."""
        for labels in labelling.guesses(self.network, self.machine, self.seed):
            self.table = answers_due(labels, self.network.outputs)
            self.walk = Exhaustive(self.network, self.table, self.ignore_empty, self.progress)
            found = compare(labels, self.machine, self.ignore_empty, limits=self.limits)
            if found.counterexample is None:
                yield from self._in_step(labels)
                break
            yield self._refuted_by_labels(labels, found.counterexample)
        else:
            yield from self._word_by_word()
        yield self._verdict("unknown", advice=tuple(self.advice), more=(_NO_NEAR_TIES,))

    def _in_step(self, labels: Deterministic) -> Iterator[Verdict | None]:
        support = support_for(self.network)
        prover = self._prover(labels, self.machine)
        yield self._proved(prover.prove_somehow(support.first))
        yield self._walked(min(self._length(self.search_steps // _FIRST_LOOK**2), self._reach))
        yield self._searched(self.search_steps // _FIRST_LOOK)
        yield self._proved(prover.prove(support.quick))
        yield self._walked(min(self._length(self.search_steps), self._reach))
        yield self._searched(self.search_steps)
        yield self._proved(prover.prove(support.slow) or prover.prove_for_kernels(support.quick))
        yield self._walked(self._reach)
        self.tried.append(self.walk.account)
        if support.enclosure is None:
            self.tried.append("no invariant, as the model's arithmetic is unknown")
        if not self.walk.complete:
            self.advice += self.walk.advice
            self.advice.append("--search-steps (search_steps=) looks further along long words")
        if prover.ran_out:
            self.advice.append("--proof-steps (proof_steps=) lets the attempts that ran out go on")

    def _prover(self, labels: Deterministic, machine: Deterministic) -> Prover:
        return Prover(
            self.network, labels, machine, self.ignore_empty, self.proof_steps, self.tried
        )

    def _length(self, steps: int) -> int:
        """Short words get half as many steps as long ones, and a word of the tree costs one."""
        return length_covering(steps // 2, len(self.network.inputs))

    @property
    def _reach(self) -> int:
        return self._length(self.search_steps) if self.up_to is None else self.up_to

    def _walk(self, length: int) -> Word | None:
        found = self.walk.check(length, budgeted=self.up_to is None)
        self.checked = max(self.checked, self.walk.length)
        return None if found is None else decode_word(found, self.network.inputs)

    def _walked(self, length: int) -> Verdict | None:
        return None if (word := self._walk(length)) is None else self._refuted(word)

    def _searched(self, steps: int) -> Verdict | None:
        steps = self.walk.affordable(steps)
        if steps <= 0 or self.walk.complete:
            return None
        search = search_drift(self.network, self.table, steps, self.seed, self.ignore_empty)
        outcome = "no difference" if search.word is None else "a difference"
        self.tried.append(f"a search for drift, of {search.steps:,} steps: {outcome}")
        if search.word is None:
            return None
        return self._refuted_soonest(decode_word(search.word, self.network.inputs))

    def _refuted_by_labels(self, labels: Deterministic, word: Word) -> Verdict | None:
        """`word` is a shortest on which the labels differ, so also for a network that is they."""
        if not self._prover(labels, labels).prove_somehow(support_for(self.network).first):
            return self._refuted_soonest(word)
        self.checked = len(word) - 1
        return self._refuted(word)

    def _refuted_soonest(self, word: Word) -> Verdict | None:
        shorter = self._walked(min(len(word) - 1, self._reach))
        return self._refuted(word) if shorter is None else shorter

    def _word_by_word(self) -> Iterator[Verdict | None]:
        """With no table to hold each step against, only whole answers can be compared."""
        self.tried.append("short and random words, one by one: no machine in step was found")
        longest = traits_of(self.network).max_length
        for word in short_words(self.network, self.machine, self.up_to):
            if longest is not None and len(word) > longest:
                self.checked = longest
                return
            self.checked = max(self.checked, len(word) - 1)
            yield self._refuted(word) if self.up_to is None or len(word) <= self.up_to else None
        yield from map(self._refuted, random_words(self.machine, self.seed))

    def _refuted(self, word: Word) -> Verdict | None:
        found = confirmed(self.network, self.machine, word, self.ignore_empty)
        return found and self._verdict("refuted", counterexample=found[0], answers=found[1])

    def _proved(self, proof: Proof | None) -> Verdict | None:
        if proof is None:
            return None
        proved = self._verdict("proved", certificate=proof.certificate)
        return replace(proved, assumptions=proof.assumptions, checked_length=math.inf)

    def _verdict(self, status: str, more: tuple[str, ...] = (), **fields: Any) -> Verdict:
        traits = traits_of(self.network)
        return Verdict(
            status,
            tried=tuple(self.tried),
            assumptions=(*traits.assumptions, *more),
            checked_length=self.checked,
            ignores_empty=self.ignore_empty,
            max_length=traits.max_length,
            subject=traits.subject,
            **fields,
        )


def _check_interfaces(network: Network, machine: Deterministic) -> None:
    if kind_of(network).predicts:
        raise NeuromataError(
            "verify cannot prove probabilities; for a next-symbol predictor, extract its machine "
            "and compare that"
        )
    if network.is_acceptor != machine.is_acceptor:
        raise NeuromataError(
            f"the model's kind is {network.kind} and the machine's {machine.kind}; an acceptor "
            "cannot be a transducer (to read a head as outputs, name them with --outputs)"
        )
    for side in ("inputs", "outputs") if support_for(network).named_by_user else ():
        ours, theirs = getattr(network, side), getattr(machine, side)
        if ours and theirs and set(ours).isdisjoint(theirs):
            raise NeuromataError(
                f"the model's {side} ({listed(ours, 4)}) share no name with the machine's "
                f"({listed(theirs, 4)}); name them in order with --{side} ({side}=)"
            )
