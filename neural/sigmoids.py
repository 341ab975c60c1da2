"""The paper's class of activation functions: positive, bounded and strictly growing."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neuromata.automata.alphabet import listed
from neuromata.automata.arrays import Floats
from neuromata.automata.errors import NeuromataError


@dataclass(frozen=True)
class Sigmoid:
    """`function` maps float64 arrays into [floor, ceiling]. Only named ones can be saved."""

    name: str
    function: Callable[[Floats], Floats]
    floor: float = 0.0
    ceiling: float = 1.0

    def __post_init__(self) -> None:
        values = self(np.linspace(-50, 50, 1001))
        inside = self.floor <= values[0] < values[-1] <= self.ceiling
        if not (self.floor >= 0 and inside and (np.diff(values) >= 0).all()):
            raise NeuromataError(f"{self.name} must grow from a floor ≥ 0 to its ceiling")

    def __call__(self, z: Floats | float) -> Floats:
        with np.errstate(over="ignore"):
            return self.function(np.asarray(z, np.float64))


def _logistic(z: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-z)))


def _gompertz(z: Floats) -> Floats:
    return np.asarray(np.exp(-np.exp(-z)))


LOGISTIC = Sigmoid("logistic", _logistic)
SIGMOIDS = {"logistic": LOGISTIC, "gompertz": Sigmoid("gompertz", _gompertz)}


def sigmoid_named(sigmoid: str | Sigmoid) -> Sigmoid:
    if isinstance(sigmoid, Sigmoid):
        return sigmoid
    if sigmoid not in SIGMOIDS:
        raise NeuromataError(f"no sigmoid is called {sigmoid!r}; choose from {listed(SIGMOIDS)}")
    return SIGMOIDS[sigmoid]
