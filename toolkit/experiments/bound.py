"""Table 1 of Ñeco et al., beside our solution of their inequality."""

from dataclasses import dataclass

from neuromata.neural.bound import weight_bound

_PRINTED = {
    2: ("2+", "0.5-"),
    3: ("3.113", "0.1220"),
    4: ("3.589", "0.0753"),
    5: ("3.922", "0.0538"),
    6: ("4.181", "0.0416"),
    7: ("4.392", "0.0336"),
    10: ("4.863", "0.0210"),
    30: ("6.224", "0.0054"),
}


@dataclass(frozen=True)
class BoundRow:
    units: int
    paper_gain: str
    gain: float
    paper_epsilon0: str
    epsilon0: float


def bound_table() -> list[BoundRow]:
    return [
        BoundRow(units, gain, weight_bound(units).gain, epsilon0, weight_bound(units).epsilon0)
        for units, (gain, epsilon0) in _PRINTED.items()
    ]
