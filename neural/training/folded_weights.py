"""The weights as the training kernels take them: on a node's features, and not on its state.

The state (1 − α)·h + α·Σ_i c_i·p(i|h) is linear in the *features* h and p(·|h). To *fold* is to
multiply the weights by that linear map. Once a pass, it spares a matrix product at each node.
"""

import numpy as np

from neuromata.automata.arrays import Floats
from neuromata.neural.kernels import folding
from neuromata.neural.kernels.memory import aligned_zeros, padded


class FoldedWeights:
    """The weights on one choice of features: h alone at α = 0, p alone at α = 1, or both.

    `by_x` is the gradient by x, and `x_back` is x as the backward pass reads it.
    """

    def __init__(
        self, values: dict[str, Floats], gradient: dict[str, Floats], outputs: int, blend: float
    ) -> None:
        """`values` and `gradient` are the padded parameters, which change between passes."""
        self.has_hidden, self.has_posterior = blend < 1, blend > 0
        self._values, self._gradient = values, gradient
        inputs, units, _ = values["recurrent"].shape
        heads, self._first_centre = len(values["head"]), padded(units) if self.has_hidden else 0
        self.count = count = self._first_centre + len(values["centres"]) if blend else units
        """The number of features."""
        # Without a posterior the features are the state, and the map has no rows.
        self._to_state, self._by_map = aligned_zeros(2, count if self.has_posterior else 0, units)
        diagonal = self._to_state.ravel()[:: padded(units) + 1]
        self._diagonal = diagonal[: units if self.has_hidden else 0]
        self.recurrent, self.by_recurrent = values["recurrent"], gradient["recurrent"]
        self.head_back, self._by_head_back = values["head"], gradient["head"]
        if self.has_posterior:
            self.recurrent, self.by_recurrent = aligned_zeros(2, inputs, count, units)
            self.head_back, self._by_head_back = aligned_zeros(2, heads, count, outputs)
        self.recurrent_back = aligned_zeros(inputs, units, count)
        self.head, self.by_head = aligned_zeros(2, heads, outputs, count)
        self._spare = aligned_zeros(units, units), aligned_zeros(outputs, units)

    def suits(self, blend: float) -> bool:
        """Return whether this α needs the same features."""
        return (self.has_hidden, self.has_posterior) == (blend < 1, blend > 0)

    def fold(self, blend: float) -> None:
        """Compute the weights on the features from the present parameters."""
        values = self._values
        if self.has_posterior:
            self._diagonal.fill(1 - blend)
            np.multiply(values["centres"], blend, self._to_state[self._first_centre :])
        folding.fold(self._to_state, values["recurrent"], self.recurrent, self.recurrent_back)
        folding.fold(self._to_state, values["head"], self.head_back, self.head)

    def unfold(self, blend: float) -> None:
        """Carry the gradients back to the parameters, and leave those by the features at zero."""
        self._by_head_back[..., : self.head.shape[1]] = self.by_head[..., : self.count].mT
        self.by_head.fill(0)
        if not self.has_posterior:
            return
        folded = self.by_recurrent, self._by_head_back
        for name, by_folded, spare in zip(("recurrent", "head"), folded, self._spare, strict=True):
            weights, by_weights = self._values[name], self._gradient[name]
            folding.unfold(self._to_state, weights, by_folded, by_weights, self._by_map, spare)
        np.multiply(self._by_map[self._first_centre :], blend, self._gradient["centres"])
        self._by_map.fill(0)
        self.by_recurrent.fill(0)
