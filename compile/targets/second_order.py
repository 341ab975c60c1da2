"""A machine as the paper's second-order network.

This module chooses the gain and the bands, and `h_scheme.py` writes the weights. A probabilistic
machine goes to `predictor.py` instead, and mixing or padding to `second_order_codes.py`.
"""

from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.machine import Deterministic
from neuromata.automata.probabilistic import dropping_probabilities
from neuromata.compile.targets.h_scheme import encode
from neuromata.compile.targets.options import Options
from neuromata.compile.targets.predictor import compile_predictor
from neuromata.compile.targets.second_order_codes import widened_network
from neuromata.neural.bound import MARGIN, gain_and_bands
from neuromata.neural.network import Network

TAKES = {"gain", "tight gain", "sigmoid", "epsilon0"}

_BAND_TOLERANCE = 1e-6
"""float32 cannot tell 1 − ε₀ from 1 in a large network, so both bands are this much wider."""


def build(machine: Deterministic, options: Options) -> Network:
    """Return the network, with the gain and the bands that the options ask for."""
    if machine.is_probabilistic:
        if options.mix or options.width:
            raise NeuromataError(
                "a second-order predictor cannot be mixed or padded; a transformer can"
            )
        if not options.chosen:
            return compile_predictor(machine, options.limits)
        machine = dropping_probabilities(machine, "a predictor's gain, sigmoid and bands are fixed")
    units = machine.state_count + (not machine.is_complete)
    if options.mix or options.width not in (None, units):
        return widened_network(machine, options)
    gain, g, epsilon0 = options.gain, options.sigmoid, options.epsilon0
    # Below three units the bound's bands all but touch, so those of three serve by default.
    safe, low, high = gain_and_bands(max(units, 3), g)
    least, default = safe, safe * MARGIN
    if isinstance(gain, float) and gain < safe:
        least, low, high = gain_and_bands(units, g)
    bands = low + _BAND_TOLERANCE, high - _BAND_TOLERANCE
    middle = (g.floor + g.ceiling) / 2
    if epsilon0 is not None:
        if not g.floor < epsilon0 <= middle:
            raise NeuromataError(f"ε₀ must be above {g.floor:g} and at most {middle:g}")
        bands = epsilon0, 2 * middle - epsilon0
    if gain == "tight":
        from neuromata.compile.targets.tight import tightest

        return tightest(machine, default, bands if epsilon0 else (middle, middle), g)
    if gain is not None and gain < least:
        warn(
            f"the gain {gain:g} is below the bound {least:.4f} for {units} units, so long words "
            "may come out wrong; check the network with verify"
        )
    return encode(machine, default if gain is None else gain, bands, g)
