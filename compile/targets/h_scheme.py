"""The paper's H-weight scheme (Ñeco et al., section 4).

Each state has a unit, and only the current state's is high. On input k, the unit of state j has the
weight +H into the unit of δ(q_j, σ_k) and into that of its output, and −H into all others.
"""

import numpy as np

from neuromata.automata.alphabet import fresh_name
from neuromata.automata.arrays import Bools, Ints
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.machine import Deterministic
from neuromata.automata.tables import NONE
from neuromata.compile.targets.steps import completed
from neuromata.neural.architectures.compiled import CompiledNetwork
from neuromata.neural.sigmoids import Sigmoid


def encode(
    machine: Deterministic, gain: float, bands: tuple[float, float], sigmoid: Sigmoid
) -> CompiledNetwork:
    """Return the machine's network for this gain H and these bands (ε₀, ε₁)."""
    # A missing transition would turn every unit low, so it enters a sink, which has a unit too.
    tables, names = completed(machine), machine.states
    if not machine.is_complete:
        names = (*names, fresh_name("sink", set(names)))
    delta, units = tables.targets, len(names)
    possible = delta >= 0

    # W^xxu: δ(q_j, σ_k) = q_i, and W^yxu: λ(q_j, σ_k) = γ_i. An acceptor's one output is "accept".
    shown, outputs = tables.shows, len(machine.outputs)
    if machine.is_acceptor:
        shown, outputs = np.where(tables.accepting, 0, NONE), 1
    lam = tables.edge_outputs() if shown is None else np.where(possible, shown[delta], NONE)
    first_output = NONE if shown is None else shown[tables.start]

    # Each control unit: the transitions that raise it, and whether it starts high.
    controls: dict[str, tuple[Bools, bool]] = {}

    def on_entering(states: Bools) -> tuple[Bools, bool]:
        return possible & states[delta], bool(states[tables.start])

    if kind_of(machine).epsilon_moves:
        reads = delta[:, -1] < 0
        controls["advance"] = on_entering(reads)  # W^Uxu: δ(q_j, σ_k) ∉ Q_ε
        controls["write"] = lam >= 0, False  # W^Yxu: λ(q_j, σ_k) ≠ ε
        if (reads & ~tables.accepting)[: machine.state_count].any():
            controls["accepting"] = on_entering(tables.accepting)
    if units > machine.state_count and not machine.is_acceptor:
        controls["defined"] = on_entering(np.arange(units) < machine.state_count)

    feeds: list[Ints] = [delta, np.where(lam >= 0, units + lam, NONE)]
    for unit, (raised, _) in enumerate(controls.values(), units + outputs):
        feeds.append(np.where(raised, np.int32(unit), np.int32(NONE)))
    first_scores = [*(np.arange(outputs) == first_output), *(high for _, high in controls.values())]
    return CompiledNetwork(
        feeds=np.stack([feed.T for feed in feeds], axis=1),
        gain=gain,
        inputs=machine.inputs,
        outputs=machine.outputs,
        kind=machine.kind,
        controls=controls,
        initial_state=np.where(np.arange(units) == tables.start, sigmoid.ceiling, sigmoid.floor),
        initial_scores=np.where(first_scores, sigmoid.ceiling, sigmoid.floor),
        bands=bands,
        sigmoid=sigmoid,
        unit_names=names,
    )
