"""The smallest weight H that the worst case allows (Ñeco et al., section 4).

If the current state's unit is at least ε₁ and the N − 1 others at most ε₀, each unit's net input
is at least H·m from zero, on the right side, where m = ε₁ − (N − 1)·ε₀. The bands then hold for
ever if g(−H·m) ≤ ε₀ and g(H·m) ≥ ε₁. For the logistic function that is the paper's inequality.
"""

import functools
from typing import NamedTuple

import numpy as np

from neuromata.automata.errors import NeuromataError
from neuromata.neural.sigmoids import Sigmoid, sigmoid_named

MARGIN = 1.02
"""The bound is a tangency with no slack, so the default gain is this much larger."""

# For two units the infimum is a limit in which the bands meet. This keeps them apart.
_LEAST_NET_INPUT = 0.2


class Bound(NamedTuple):
    """The least safe gain, and the top of the low band that goes with it.

    >>> round(weight_bound(10).epsilon0, 3)
    0.021
    """

    gain: float
    epsilon0: float


def weight_bound(n: int, sigmoid: str | Sigmoid = "logistic") -> Bound:
    """Return (H, ε₀) for a network of `n` state units, as in the paper's Table 1.

    >>> round(weight_bound(10).gain, 3)
    4.863

    Raises:
        NeuromataError: if `n` is not a whole number from 1 up, or no gain suits the sigmoid.

    The source is section 4 of Ñeco, Forcada, Carrasco and Valdés-Muñoz, "Encoding of Sequential
    Translators in Discrete-Time Recurrent Neural Nets".
    """
    gain, low, _ = gain_and_bands(n, sigmoid_named(sigmoid))
    return Bound(gain, low)


@functools.lru_cache(maxsize=256)
def gain_and_bands(n: int, g: Sigmoid) -> tuple[float, float, float]:
    """Return the least safe H for `n` state units, with its ε₀ and ε₁.

    With u = H·m the best bands are g(∓u), so ever finer grids of u minimise H = u / m(u).
    """
    if not isinstance(n, int | np.integer) or not 1 <= n <= 10**18:
        raise NeuromataError(
            f"the number of units must be a whole number from 1 to 10^18, not {n!r}"
        )
    others = float(max(n, 2) - 1)
    net_inputs = np.geomspace(_LEAST_NET_INPUT, 1e12, 4001)
    for _ in range(5):
        spreads = g(net_inputs) - others * g(-net_inputs)
        if not (spreads > 0).any():
            raise NeuromataError(
                f"no gain encodes {n} states with {g.name}: {n - 1} units at its floor outweigh "
                "one at its ceiling"
            )
        best = int((spreads / net_inputs).argmax())
        u, m = float(net_inputs[best]), float(spreads[best])
        net_inputs = np.linspace(net_inputs[max(best - 1, 0)], net_inputs[: best + 2][-1], 101)
    # A hair above the tangency, so that the inequality also holds as floats compute it.
    return u / m * (1 + 1e-12), float(g(-u)), float(g(u))
