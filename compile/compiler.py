"""From a machine to a network: choosing the architecture, the gain and the bands."""

import math
from typing import Literal

from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Machine
from neuromata.compile.targets.bound import MARGIN, solve
from neuromata.compile.targets.elman import encode_elman
from neuromata.compile.targets.h_scheme import encode, unit_count
from neuromata.neural.architectures.compiled import CompiledNetwork
from neuromata.neural.architectures.recurrent import RecurrentNetwork
from neuromata.neural.sigmoids import LOGISTIC, Sigmoid, sigmoid_named

_BAND_TOLERANCE = 1e-6
"""float32 cannot tell 1 − ε₀ from 1 in a large network, so both bands are this much wider."""


def compile_machine(
    machine: Machine,
    gain: float | Literal["tight"] | None = None,
    *,
    architecture: Literal["second-order", "elman"] = "second-order",
    sigmoid: str | Sigmoid = "logistic",
    epsilon0: float | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> CompiledNetwork | RecurrentNetwork:
    """A network that behaves as the machine does. State unit i stands for `machine.states[i]`.

    Args:
        gain: the weight H. By default the paper's bound plus 2%, which is right on words of
            every length. "tight" finds the smallest that can be proved for this machine.
        architecture: "elman" gives a stock tanh RNN in place of the paper's network.
        epsilon0: the top of the low band, by default the bound's. 0.5 leaves nothing forbidden,
            and is what "tight" uses.
    """
    machine, g = determinize(machine, limits=limits), sigmoid_named(sigmoid)
    if gain not in (None, "tight") and (isinstance(gain, str) or not 0 < gain < math.inf):
        raise NeuromataError(f"the gain must be a positive number or 'tight', not {gain!r}")
    if architecture == "elman":
        if gain == "tight" or g != LOGISTIC or epsilon0 is not None:
            raise NeuromataError("the elman architecture takes no tight gain, sigmoid or ε₀")
        return encode_elman(machine, gain, limits)
    if architecture != "second-order":
        raise NeuromataError(f"the architecture is 'second-order' or 'elman', not {architecture!r}")

    units = unit_count(machine)
    # Below three units the bound's bands all but touch, so those of three serve by default.
    least, safe = solve(units, g), solve(max(units, 3), g)
    default = safe[0] * MARGIN
    _, low, high = least if isinstance(gain, float | int) and gain < safe[0] else safe
    bands = low + _BAND_TOLERANCE, high - _BAND_TOLERANCE
    middle = (g.floor + g.ceiling) / 2
    if epsilon0 is not None:
        if not g.floor < epsilon0 <= middle:
            raise NeuromataError(f"ε₀ must be above {g.floor:g} and at most {middle:g}")
        bands = epsilon0, 2 * middle - epsilon0
    if gain == "tight":
        from neuromata.compile.targets.tight import tightest

        return tightest(machine, default, bands if epsilon0 else (middle, middle), g)
    if gain is not None and gain < least[0]:
        warn(
            f"the gain {gain:g} is below the bound {least[0]:.4f} for {units} units, so long words "
            "may come out wrong; check the network with verify"
        )
    return encode(machine, default if gain is None else gain, bands, g)
