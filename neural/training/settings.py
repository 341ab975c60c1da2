"""How to train."""

import math
from dataclasses import dataclass, fields

import numpy as np

from neuromata.automata.errors import NeuromataError


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
    """The defaults serve all tasks. `TrainingSettings.paper()` is the method as printed.

    Raises:
        NeuromataError: if a setting has the wrong type or sign.

    >>> TrainingSettings(units=16).centres
    64
    """

    units: int = 32
    centres: int = 64
    """T. Later restarts double it, and the units, unless `grow` is off."""
    grow: bool = True
    restarts: int = 12
    """The most runs from fresh weights."""
    fits: int = 4
    """Stop once this many runs have converged, and keep the smallest."""
    warmup_steps: int = 1500
    """The most steps before clustering begins."""
    steps: int = 450
    """The most steps with clustering."""
    warmup_rate: float = 0.02
    rate: float = 0.005
    weight_decay: float = 0.1
    entropy_cost: float = 0.003
    """λ."""
    sharpness: float = 0.2
    """β = sharpness / E."""
    curriculum: bool = True
    """Begin with the short words."""
    bias: bool = True
    squared_error: bool = False
    repair: bool = True
    """Mend the mixture's hard network edge by edge, by description length."""
    trust_labels: bool = False
    """Never explain an example as mislabelled."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, np.generic):
                vars(self)[field.name] = value = value.item()
            least = 0 if field.name in ("warmup_steps", "weight_decay", "entropy_cost") else 1e-12
            fits = isinstance(value, int | float if field.type is float else field.type)  # type: ignore[arg-type]
            if not fits or (field.type is not bool and not least <= value < math.inf):
                raise NeuromataError(f"the setting {field.name} cannot be {value!r}")

    @classmethod
    def paper(cls) -> "TrainingSettings":
        """Clustering from the first step, random centres, squared error and no biases.

        >>> TrainingSettings.paper().repair
        False
        """
        return cls(
            units=16,
            centres=16,
            fits=1,
            warmup_steps=0,
            steps=3000,
            rate=0.02,
            weight_decay=0.0,
            sharpness=0.5,
            curriculum=False,
            bias=False,
            squared_error=True,
            repair=False,
            trust_labels=True,
        )
