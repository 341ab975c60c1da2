"""The paper's class of activation functions: positive, bounded and strictly growing."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neuromata.automata.alphabet import listed
from neuromata.automata.arrays import Floats
from neuromata.automata.errors import NeuromataError

_NEAR = np.linspace(-50, 50, 1001)
_FAR = np.geomspace(50, 3.4e38, 400)
"""The arguments on which a function is tried, out to the largest float32."""
_SLACK = 1e-12
"""What float64 rounding may do to a function that is right on paper."""


@dataclass(frozen=True)
class Sigmoid:
    """An activation function of your own, for `compile_machine` and `SecondOrderNetwork`.

    `function` maps float64 arrays into [floor, ceiling], and grows. Only named ones can be saved.

    >>> soft = Sigmoid("soft", lambda z: 0.5 + 0.5 * z / (1 + abs(z)))
    >>> float(soft(1.0))
    0.75

    Raises:
        NeuromataError: if it falls or leaves its range, anywhere that it is tried.
    """

    name: str
    function: Callable[[Floats], Floats]
    floor: float = 0.0
    ceiling: float = 1.0

    def __post_init__(self) -> None:
        with np.errstate(all="ignore"):
            near = self.function(_NEAR)
            values = np.concatenate([self.function(-_FAR[::-1]), near, self.function(_FAR)])
        # A formula such as exp(z) / (1 + exp(z)) overflows far out, where no network goes.
        values = np.concatenate([[self.floor], values[~np.isnan(values)], [self.ceiling]])
        grows = near[0] < near[-1] and (np.diff(values) >= -_SLACK).all()
        if not (self.floor >= 0 and grows and np.isfinite(near).all()):
            raise NeuromataError(
                f"{self.name} must grow from a floor ≥ 0 to its ceiling, and stay between the two"
            )

    def __call__(self, z: Floats | float) -> Floats:
        """Apply the function and clip it, so that proofs can rely on its range everywhere."""
        with np.errstate(over="ignore"):
            return np.clip(self.function(np.asarray(z, np.float64)), self.floor, self.ceiling)


def _logistic(z: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-z)))


def _gompertz(z: Floats) -> Floats:
    return np.asarray(np.exp(-np.exp(-z)))


LOGISTIC = Sigmoid("logistic", _logistic)
SIGMOIDS = {"logistic": LOGISTIC, "gompertz": Sigmoid("gompertz", _gompertz)}


def sigmoid_named(sigmoid: str | Sigmoid) -> Sigmoid:
    """Return the sigmoid of this name. A `Sigmoid` is returned as it is."""
    if isinstance(sigmoid, Sigmoid):
        return sigmoid
    if sigmoid not in SIGMOIDS:
        raise NeuromataError(f"no sigmoid is called {sigmoid!r}; choose from {listed(SIGMOIDS)}")
    return SIGMOIDS[sigmoid]
