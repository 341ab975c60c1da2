"""Converting between weights on the state and weights on the features that it is linear in.

`fold` multiplies the weights by that linear map, and `unfold` carries the gradients back. Weights
are [input, from, to]. The map `to_state` has a row per feature and a column per unit.
"""

from neuromata.automata.arrays import Floats
from neuromata.automata.jit import inlined, kernel
from neuromata.neural.kernels.rows import clear, product


@inlined
def _transpose(source: Floats, out: Floats) -> None:
    for i in range(len(out)):
        for j in range(len(source)):
            out[i, j] = source[j, i]


@kernel
def fold(to_state: Floats, weights: Floats, folded: Floats, transposed: Floats) -> None:
    """Fill `folded` and its transpose. An empty `to_state` means that features are the state."""
    for k in range(len(weights)):
        if len(to_state):
            clear(folded[k])
            product(to_state, weights[k], folded[k])
        _transpose(folded[k], transposed[k])


@kernel
def unfold(
    to_state: Floats,
    weights: Floats,
    by_folded: Floats,
    by_weights: Floats,
    by_map: Floats,
    spare: Floats,
) -> None:
    """Add the gradients by the weights and by `to_state`. `spare` is shaped (to, unit)."""
    for k in range(len(weights)):
        product(to_state.T[: weights.shape[1]], by_folded[k], by_weights[k])
        _transpose(weights[k], spare)
        product(by_folded[k], spare, by_map)
