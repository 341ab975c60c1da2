"""The settings of `train`."""

import math
from dataclasses import dataclass, fields

import numpy as np

from neuromata.automata.errors import NeuromataError


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
    """How `train` works. The defaults serve all tasks, and `paper()` is the method as printed.

    Raises:
        NeuromataError: if a setting has the wrong type or sign.

    >>> TrainingSettings(units=16).centres
    64
    """

    units: int = 32
    centres: int = 64
    """The paper's T. Later restarts double it, and the units, unless `grow` is off."""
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
    """The paper's λ, which weighs the priors' entropy and so makes centres drop out."""
    sharpness: float = 0.2
    """The mixture sharpens as the error E falls, by β = sharpness / E."""
    curriculum: bool = True
    """Whether the warm-up begins with the short words."""
    bias: bool = True
    squared_error: bool = False
    repair: bool = True
    """Whether the clustered network's edges are then moved to shorten its description."""
    trust_labels: bool = False
    """Whether no example may be explained as mislabelled."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, np.generic):
                vars(self)[field.name] = value = value.item()
            least = 0 if field.name in ("warmup_steps", "weight_decay", "entropy_cost") else 1e-12
            if field.type is bool:
                valid = isinstance(value, bool)
            else:
                number = int if field.type is int else int | float
                valid = isinstance(value, number) and least <= value < math.inf
            if not valid:
                raise NeuromataError(f"the setting {field.name} cannot be {value!r}")

    @classmethod
    def paper(cls) -> "TrainingSettings":
        """Return the paper's settings: no warm-up, random centres, squared error and no biases.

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
