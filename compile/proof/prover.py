"""Putting the searches' proposals before the checker, and keeping a record of each attempt."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from neuromata.automata.machine import Deterministic
from neuromata.compile.proof.certificate import Certificate, assumptions_of, fingerprint
from neuromata.compile.proof.registry import machine_in_weights, support_for
from neuromata.compile.proof.search.attempts import (
    InvariantSearch,
    NoInvariant,
    OutOfSteps,
    ProofAttempt,
)
from neuromata.compile.proof.trusted.checker import flaw_in_proof
from neuromata.compile.proof.trusted.enclosure import Enclosure
from neuromata.compile.proof.trusted.machines import answers_due
from neuromata.neural.network import Network

PROOF_STEPS = 12_000
"""About ten seconds of zonotopes, so that all attempts together stay within a minute."""


@dataclass(frozen=True)
class Proof:
    certificate: Certificate
    assumptions: tuple[str, ...]


@dataclass
class Prover:
    """Tries to prove that `network` is `machine`, with regions labelled by `labels`."""

    network: Network
    labels: Deterministic
    machine: Deterministic
    ignore_empty: bool = False
    budget: int = PROOF_STEPS
    tried: list[str] = field(default_factory=list)
    ran_out: bool = False
    """Whether an attempt ended only for want of budget."""

    def prove(self, searches: Sequence[InvariantSearch]) -> Proof | None:
        """A proof that also covers the exports and PyTorch, where the network has them."""
        return self._first_proof(searches, portable=True)

    def prove_for_kernels(self, searches: Sequence[InvariantSearch]) -> Proof | None:
        """Each search's first attempt again, with the smaller errors of our own kernels."""
        return self._first_proof(searches, portable=False)

    def prove_somehow(self, searches: Sequence[InvariantSearch]) -> Proof | None:
        return self.prove(searches) or self.prove_for_kernels(searches)

    def _first_proof(self, searches: Sequence[InvariantSearch], portable: bool) -> Proof | None:
        if not searches or (enclosure := support_for(self.network).enclosure) is None:
            return None
        step = enclosure(self.network, portable)
        table = answers_due(self.labels, self.network.outputs)
        for search in searches:
            for attempt in islice(search(step, table, self.budget), None if portable else 1):
                proof, cause = self._judged(step, attempt)
                if proof or portable:
                    self.tried.append(
                        f"{attempt.name}{' for our kernels' * (not portable)}: {cause}"
                    )
                if proof:
                    return proof
        return None

    def _judged(self, step: Enclosure[Any], attempt: ProofAttempt) -> tuple[Proof | None, str]:
        try:
            with np.errstate(all="ignore"):
                invariant = attempt.find()
        except NoInvariant as failure:
            self.ran_out |= isinstance(failure, OutOfSteps)
            return None, str(failure)
        if cause := flaw_in_proof(step, invariant, self.labels, self.machine, self.ignore_empty):
            return None, cause
        certificate = Certificate(
            self.labels, invariant, fingerprint(self.network), self.ignore_empty, step.portable
        )
        return Proof(certificate, assumptions_of(step)), "holds"


def quick_proof(
    network: Network, machine: Deterministic, ignore_empty: bool = False
) -> Proof | None:
    """A proof that the network is the machine, if one comes cheaply. It runs no word.

    The machine must keep step with the network, as an extracted one does. None says nothing
    against it, and is all that a model of unknown arithmetic gets.

    >>> import neuromata as nm
    >>> parity = nm.named_machine("parity")
    >>> quick_proof(nm.compile_machine(parity, architecture="gru"), parity).certificate
    <Certificate: boxes for <DFA: 2 states, 2 inputs>>
    """
    prover = Prover(network, machine_in_weights(network) or machine, machine, ignore_empty)
    support = support_for(network)
    return prover.prove_somehow(support.first) or prover.prove_somehow(support.quick)
