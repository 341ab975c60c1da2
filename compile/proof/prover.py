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
"""The images for each attempt: about ten seconds of zonotopes, and a minute for all attempts."""


@dataclass(frozen=True)
class Proof:
    """A certificate that the checker has accepted, and all that it takes on trust."""

    certificate: Certificate
    assumptions: tuple[str, ...]


@dataclass
class Prover:
    """Tries to prove that `network` is `machine`, with regions named by `labelling`'s states."""

    network: Network
    labelling: Deterministic
    machine: Deterministic
    ignore_empty: bool = False
    budget: int = PROOF_STEPS
    tried: list[str] = field(default_factory=list)
    """Gets a line for each attempt, with how it ended."""
    ran_out: bool = False
    """Whether an attempt ended only for want of budget."""

    def prove(self, searches: Sequence[InvariantSearch]) -> Proof | None:
        """Return a portable proof if the searches find one, and else one for our own kernels."""
        return self.prove_with(searches, portable=True) or self.prove_with(searches, portable=False)

    def prove_with(self, searches: Sequence[InvariantSearch], portable: bool) -> Proof | None:
        """Return the first proof that the checker accepts.

        A `portable` one also covers the exports and PyTorch. Otherwise only each search's first
        attempt is made, with the smaller errors of our own kernels, and a failure is not recorded.
        """
        if not searches or (enclosure := support_for(self.network).enclosure) is None:
            return None
        step = enclosure(self.network, portable)
        table = answers_due(self.labelling, self.network.outputs)
        for search in searches:
            for attempt in islice(search(step, table, self.budget), None if portable else 1):
                name = attempt.name if portable else f"{attempt.name} for our kernels"
                try:
                    proof = self._checked(step, attempt)
                except NoInvariant as failure:
                    self.ran_out |= isinstance(failure, OutOfSteps)
                    if portable:
                        self.tried.append(f"{name}: {failure}")
                else:
                    self.tried.append(f"{name}: holds")
                    return proof
        return None

    def _checked(self, step: Enclosure[Any], attempt: ProofAttempt) -> Proof:
        """Return the attempt's proof, or raise `NoInvariant` if the checker accepts none."""
        with np.errstate(all="ignore"):
            invariant = attempt.find()
        if cause := flaw_in_proof(step, invariant, self.labelling, self.machine, self.ignore_empty):
            raise NoInvariant(cause)
        certificate = Certificate(
            self.labelling, invariant, fingerprint(self.network), self.ignore_empty, step.portable
        )
        return Proof(certificate, assumptions_of(step))


def quick_proof(
    network: Network, machine: Deterministic, ignore_empty: bool = False
) -> Proof | None:
    """Return a proof that the network is the machine, if one comes cheaply. It runs no word.

    The machine must write its outputs at the same steps as the network, as an extracted one does.
    None is no evidence against it, and is all that a model of unknown arithmetic gets.

    >>> import neuromata as nm
    >>> parity = nm.named_machine("parity")
    >>> quick_proof(nm.compile_machine(parity, architecture="gru"), parity).certificate
    <Certificate: boxes for <DFA: 2 states, 2 inputs>>
    """
    prover = Prover(network, machine_in_weights(network) or machine, machine, ignore_empty)
    support = support_for(network)
    return prover.prove(support.first) or prover.prove(support.quick)
