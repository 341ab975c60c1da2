"""Other names for what `neural/bound.py` defines."""

from neuromata.neural.bound import MARGIN, weight_bound

__all__ = ["MARGIN", "weight_bound"]
