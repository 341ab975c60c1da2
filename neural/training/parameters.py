"""All the numbers that are trained, in one vector."""

import numpy as np

from neuromata.automata.arrays import Floats
from neuromata.neural.kernels.memory import aligned_zeros, padded


class Parameters:
    """Named views of one flat vector, so that the optimiser needs one loop."""

    def __init__(self, shapes: dict[str, tuple[int, ...]]) -> None:
        wide = {name: (*shape[:-1], padded(shape[-1])) for name, shape in shapes.items()}
        ends = np.cumsum([np.prod(shape) for shape in wide.values()])
        self.flat = aligned_zeros(int(ends[-1]))
        parts = zip(wide, np.split(self.flat, ends[:-1]), strict=True)
        self.padded = {name: part.reshape(wide[name]) for name, part in parts}
        """The views as the kernels take them, with rows of whole vectors."""
        self._views = {name: part[..., : shapes[name][-1]] for name, part in self.padded.items()}

    def __getitem__(self, name: str) -> Floats:
        return self._views[name]
