"""What a user may ask of a compiled network, beside its architecture."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal

from neuromata.automata.errors import NeuromataError, checked_seed
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.neural.sigmoids import LOGISTIC, Sigmoid


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords of `compile_machine`, checked. Each target says which ones it takes."""

    gain: float | Literal["tight"] | None = None
    sigmoid: Sigmoid = LOGISTIC
    epsilon0: float | None = None
    max_length: int | None = None
    mix: bool = False
    width: int | None = None
    seed: int = 0
    limits: Limits = DEFAULT_LIMITS

    def __post_init__(self) -> None:
        if self.gain not in (None, "tight"):
            if not (isinstance(self.gain, Real) and 0 < self.gain < math.inf):
                raise NeuromataError(
                    f"the gain must be a positive number or 'tight', not {self.gain!r}"
                )
            object.__setattr__(self, "gain", float(self.gain))
        for name in ("max_length", "width"):
            if (size := getattr(self, name)) is not None:
                if not isinstance(size, Integral) or size < 1:
                    raise NeuromataError(f"{name} must be a whole number from 1 up, not {size!r}")
                object.__setattr__(self, name, int(size))
        object.__setattr__(self, "seed", checked_seed(self.seed))
        object.__setattr__(self, "mix", bool(self.mix))

    @property
    def chosen(self) -> set[str]:
        """The options that were set, and that not every architecture has."""
        return {
            name
            for name, is_set in {
                "gain": self.gain not in (None, "tight"),
                "tight gain": self.gain == "tight",
                "sigmoid": self.sigmoid != LOGISTIC,
                "epsilon0": self.epsilon0 is not None,
            }.items()
            if is_set
        }

    def width_from(self, least: int, default: int | None = None) -> int:
        """The width to build, where the machine needs `least` units."""
        if self.width is not None and self.width < least:
            raise NeuromataError(
                f"this machine needs a width of at least {least:,}, not {self.width:,}"
            )
        return self.width or default or least
