"""What a user may ask of a compiled network, beside its architecture."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal

from neuromata.automata.errors import NeuromataError, checked_seed
from neuromata.automata.limits import Limits
from neuromata.neural.sigmoids import LOGISTIC, Sigmoid


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords of `compile_machine`, checked. Each target says which ones it takes."""

    gain: float | Literal["tight"] | None
    sigmoid: Sigmoid
    epsilon0: float | None
    max_length: int | None
    mix: bool
    width: int | None
    seed: int
    limits: Limits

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
        """The names of the options that were set, among those that not every architecture has."""
        is_set = {
            "gain": self.gain not in (None, "tight"),
            "tight gain": self.gain == "tight",
            "sigmoid": self.sigmoid != LOGISTIC,
            "epsilon0": self.epsilon0 is not None,
        }
        return {name for name in is_set if is_set[name]}

    def width_from(self, least: int, codes: int | None = None) -> int:
        """Return the width to build, where the machine needs at least `least` units.

        If mixing draws this many random `codes`, the default has half as many units again, which
        keeps them well-conditioned.
        """
        if self.width is None:
            return 3 * codes // 2 + 2 if self.mix and codes is not None else least
        if self.width < least:
            raise NeuromataError(
                f"this machine needs a width of at least {least:,}, not {self.width:,}"
            )
        return self.width
