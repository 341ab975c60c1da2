"""LayerNorm. Each column is a token, padded to wide vectors."""

import numpy as np

from neuromata.automata.arrays import Floats
from neuromata.automata.jit import kernel
from neuromata.neural.kernels.vectors import WIDE, fma, load_wide, splat_wide, square_root, store


@kernel
def layer_norm(x: Floats, gain: Floats, bias: Floats, epsilon: float, out: Floats) -> None:
    units = np.float32(len(x))
    for column in range(0, x.shape[1], WIDE):
        total = squares = splat_wide(0.0)
        for unit in range(len(x)):
            total += load_wide(x, (unit, column))
        mean = total / units
        for unit in range(len(x)):
            centred = load_wide(x, (unit, column)) - mean
            squares = fma(centred, centred, squares)
        scale = 1.0 / square_root(squares / units + epsilon)
        for unit in range(len(x)):
            normed = (load_wide(x, (unit, column)) - mean) * scale
            store(out, (unit, column), fma(normed, gain[unit], bias[unit]))
