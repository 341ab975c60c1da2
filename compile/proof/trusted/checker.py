"""The checker, which decides whether a proof holds.

An invariant is a set of regions of hidden space, each labelled with a state of a machine. If it
holds the initial vector, every step from a region says what the machine says, and every such
step ends in a region of the machine's next state, then by induction network and machine agree
on every word.
"""

from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.compile.proof.trusted.enclosure import Enclosure
from neuromata.compile.proof.trusted.machines import answers_due, behave_alike
from neuromata.neural.network import read_start, traits_of

if TYPE_CHECKING:
    from neuromata.automata.machine import Deterministic

ANOTHER_MACHINE = "it proves another machine"


class Invariant(Protocol):
    """Regions of hidden space, each labelled with a state: `Boxes` or `Bands`."""

    def flaw(self, step: Enclosure[Any], table: AnswerTable) -> str | None:
        """Return which of the three conditions may fail, or None if all hold."""


def flaw_in_proof(
    step: Enclosure[Any],
    invariant: Invariant,
    labelling: "Deterministic",
    machine: "Deterministic",
    ignore_empty: bool = False,
) -> str | None:
    """Return why this does not prove that the network is `machine`, or None if it does.

    The regions carry the states of `labelling`, which must have the network's outputs at each step.
    """
    network = step.network
    if (labelling.inputs, labelling.kind) != (network.inputs, network.kind):
        return "the proof's machine does not have the network's interface"
    if cause := flaw(step, invariant, answers_due(labelling, network.outputs), ignore_empty):
        return cause
    return None if behave_alike(labelling, machine, ignore_empty) else ANOTHER_MACHINE


def flaw(
    step: Enclosure[Any], invariant: Invariant, table: AnswerTable, ignore_empty: bool = False
) -> str | None:
    """Return why this does not prove that the network follows the table, or None if it does."""
    # With ε-moves, the first readout also decides what happens on longer words.
    first_counts = not ignore_empty or "advance" in step.decoder.controls
    if first_counts and read_start(step.network).labels[0] != table.first_label:
        return "the answer before the first symbol is wrong"
    if table.moving.sum() > traits_of(step.network).most_epsilon_moves:
        return "the network would give up on so many ε-moves"
    with np.errstate(all="ignore"):
        return invariant.flaw(step, table)
