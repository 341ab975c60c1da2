"""Other names for what `batch.py` and `network.py` define."""

from neuromata.neural.batch import Batch
from neuromata.neural.network import failure
from neuromata.neural.network import states_along as cycles

__all__ = ["Batch", "cycles", "failure"]
