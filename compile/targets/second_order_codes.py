"""A second-order network whose state is a code over many units: mixed, padded, or both.

The H-weight scheme needs only that the current state can be read linearly, as a one-hot vector.
So any linearly independent codes serve, with the weights multiplied by their inverse.
"""

import math

import numpy as np

from neuromata.automata.arrays import Bools, Floats
from neuromata.automata.errors import NeuromataError
from neuromata.automata.machine import Deterministic
from neuromata.compile.targets.h_scheme import encode
from neuromata.compile.targets.options import Options
from neuromata.compile.targets.steps import as_digits, completed_names
from neuromata.neural.architectures.second_order import SecondOrderNetwork
from neuromata.neural.bound import MARGIN, weight_bound
from neuromata.neural.rounding import ROUNDOFF, SIGMOID_ABSOLUTE
from neuromata.neural.sigmoids import LOGISTIC

_MOST_ROUNDED_SHARE = 0.5
"""The share of a net input that rounding may take."""


def widened_network(machine: Deterministic, options: Options) -> SecondOrderNetwork:
    """Return the machine as a dense network, mixed or padded, whose outputs are read at ½."""
    if options.chosen:
        raise NeuromataError(
            f"a mixed or padded second-order network takes no {' or '.join(sorted(options.chosen))}"
        )
    plain = encode(machine, 1.0, (0.5, 0.5), LOGISTIC)
    states = plain.units
    width = options.width_from(states, codes=states)
    size = width * (width + len(plain.initial_scores)) * len(plain.feeds)
    options.limits.check("dense_weights", size, f"the network has {size:,} weights")
    on, inverse = _code(states, width, options)

    dense = plain.dense(limits=options.limits)
    signs = np.where(on, 1.0, -1.0)[plain.feeds[:, 0]].transpose(2, 1, 0)
    # From (to, state, input) to (to, unit, input).
    weights = inverse.T @ np.concatenate([signs, dense.output_weights])
    spread = float(np.abs(weights).sum(axis=1).max(initial=0))
    rounding = 2 * spread * ((width + 4) * ROUNDOFF + SIGMOID_ABSOLUTE)
    if rounding > _MOST_ROUNDED_SHARE:
        raise NeuromataError(
            f"float32 is too coarse to read {states:,} states from {width:,} units; "
            "choose another width or seed"
        )
    weights *= weight_bound(max(3, math.ceil(spread))).gain * MARGIN / (1 - rounding)
    truth = {"states": list(completed_names(machine)), "levels": [0, 1], "mixed": options.mix}
    return dense.replace(
        state_weights=weights[:width],
        output_weights=weights[width:],
        state_bias=None,
        initial_state=on[plain.initial_state.argmax()],
        unit_names=None,
        ground_truth=truth | ({"basis": as_digits(on)} if options.mix else {}),
    )


def _code(states: int, width: int, options: Options) -> tuple[Bools, Floats]:
    """Return which units are on in each state, and the map from the units back to the states."""
    random = np.random.default_rng(options.seed)
    while True:
        on = random.integers(2, size=(states, width), dtype=bool)
        if not options.mix:
            on[:, :states] = np.eye(states)
            return on, np.eye(states, width)
        if np.linalg.matrix_rank(on.astype(float)) == states:
            return on, np.linalg.pinv(on.T.astype(float))
