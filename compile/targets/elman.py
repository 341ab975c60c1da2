"""A machine as a stock tanh RNN. The derivation is in docs/mathematics.md.

A first-order unit cannot multiply state by input, so a unit stands for a kind of step: "read a,
wrote x, entered q". It turns on if the input is a AND the network was in one of the states that
take such a step.
"""

import numpy as np

from neuromata.automata.algorithms.reshape import complete
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.limits import Limits
from neuromata.automata.machine import Deterministic
from neuromata.compile.targets.bound import MARGIN, weight_bound
from neuromata.neural.architectures.recurrent import Layer, RecurrentNetwork
from neuromata.neural.rounding import ROUNDOFF, TANH_ABSOLUTE

_SATURATED = 16.0
"""tanh of this is exactly 1 in float32."""


def encode_elman(machine: Deterministic, gain: float | None, limits: Limits) -> RecurrentNetwork:
    if kind_of(machine).epsilon_moves or not (machine.is_acceptor or machine.is_complete):
        raise NeuromataError(
            "a stock RNN writes exactly one output for every symbol, so it cannot hold ε-moves or "
            "a transducer's missing transitions; complete the machine with an error output"
        )
    tables = complete(machine).tables
    states, width = tables.targets.shape
    shown = tables.accepting.astype(int) if machine.is_acceptor else tables.shows
    written = tables.edge_outputs() if shown is None else shown[tables.targets]
    steps = np.stack([tables.targets, np.tile(np.arange(width), (states, 1)), written], axis=-1)
    kinds, unit_of = np.unique(steps.reshape(-1, 3), axis=0, return_inverse=True)
    entered, symbol, output = kinds.T
    units = len(kinds)
    limits.check("dense_weights", (units + 1) ** 2, f"the RNN has {(units + 1) ** 2:,} weights")
    gain = _checked_gain(gain, units)

    follows = np.zeros((units, states), bool)
    follows[unit_of.ravel(), np.repeat(np.arange(states), width)] = True
    recurrent, bias = _activity(follows[:, entered], follows[:, tables.start])
    on_symbol = np.float32(2) * (symbol[:, None] == np.arange(width))
    classes = np.array([1]) if machine.is_acceptor else np.arange(len(machine.outputs))
    first = -1 if shown is None else shown[tables.start]
    head, head_bias = _activity(classes[:, None] == output, classes == first)
    layer = Layer(
        weight_ih=np.vstack([gain * on_symbol, np.zeros(width, np.float32)]),
        weight_hh=np.vstack([gain * recurrent, np.zeros(units + 1, np.float32)]),
        bias_ih=np.zeros(units + 1),
        bias_hh=np.append(gain * (bias - 3), _SATURATED),
    )
    return RecurrentNetwork(
        cell="tanh",
        layers=[layer],
        head_weight=head,
        head_bias=head_bias - 1,
        inputs=machine.inputs,
        outputs=machine.outputs,
        kind=machine.kind,
        gain=gain,
    )


def _activity(members: np.ndarray, at_start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights and a bias that give 2 if one of the member units is on, and 0 if none is.

    A last unit s is 0 at the start and 1 ever after. So h + s is 2 for a unit that is on and 0
    for one that is off, also in the zero initial state, and 2·(1 − s) stands in for the start.
    """
    started = members.sum(axis=1) - 2 * at_start
    return np.column_stack([members, started.astype(np.float32)]), 2.0 * at_start


def _checked_gain(gain: float | None, units: int) -> float:
    bound = weight_bound(max(3, 2 * units)).gain / 2
    if gain is None:
        rounding = 4 * (units + 4) * ((units + 4) * ROUNDOFF + TANH_ABSOLUTE)
        # Where worst-case rounding would eat the margin, saturate: sums of ±16 are exact.
        return bound * MARGIN / (1 - rounding) if rounding < 0.25 else _SATURATED
    if gain < bound:
        warn(f"the gain {gain:g} is below the bound {bound:.4f}; check the network with verify")
    return gain
