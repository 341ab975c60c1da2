"""Two names of `weight_files.py`, for `neural/files.py`."""

from neuromata.neural.adapters.weight_files import NONLINEARITY, StoredWeights

__all__ = ["NONLINEARITY", "StoredWeights"]
