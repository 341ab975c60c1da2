"""The network in training, and one step of DOLCE on it: `forward`, `backward` and `update`.

For each symbol x of a word, the network takes a second-order step from its state, and then replaces
the hidden vector h by the soft MAP estimate ĥ under the mixture of `mixture.py`:

    h = sigmoid(W_x · state + w_x)       W is "recurrent", and w is "bias"
    ĥ = Σ_i c_i · p(i|h)                 c is "centres"
    state = (1 − α) · h + α · ĥ          α is `blend`, which in the paper is always 1
    y = sigmoid(V · state + v)           V is "head", and v is "head_bias"

The cost is C = E − λ · Σ_i q_i · ln q_i. E is the error of the outputs y, and the entropy of the
priors q makes needless centres drop out. Words that share a prefix share its steps.
"""

import numpy as np

from neuromata.automata.arrays import Floats
from neuromata.neural.architectures.second_order import Codebook, SecondOrderNetwork
from neuromata.neural.kernels import backprop
from neuromata.neural.kernels.memory import aligned, aligned_zeros
from neuromata.neural.sigmoids import LOGISTIC
from neuromata.neural.training.batches import BatchedTree
from neuromata.neural.training.folded_weights import FoldedWeights
from neuromata.neural.training.mixture import GaussianMixture
from neuromata.neural.training.parameters import Parameters

_NETWORK = ("recurrent", "bias", "start", "head", "head_bias")
_BIASES = ("bias", "start", "head_bias")


class Model:
    """A second-order network and its Gaussian mixture, on one prefix tree."""

    def __init__(self, tree: BatchedTree, units: int, centres: int) -> None:
        self.tree, self.units, self.centres = tree, units, centres
        inputs, outputs = len(tree.inputs), tree.output_units
        heads = inputs if tree.on_edges else 1
        shapes = {
            "recurrent": (inputs, units, units),
            "bias": (inputs, units),
            "start": (1, units),
            "head": (heads, units, outputs),
            "head_bias": (heads, outputs),
            "centres": (centres, units),
            "a": (centres,),
            "b": (centres,),
        }
        self.values, self.gradient = Parameters(shapes), Parameters(shapes)
        self.decay, self.rest = Parameters(shapes), Parameters(shapes)
        """The weight decay of each parameter, and the value towards which it pulls."""
        self.frozen: list[str] = []
        """The names of the parameters that `update` leaves alone."""
        self.mixture = GaussianMixture(self.values)
        self.blend = 0.0
        """α, the share of ĥ in the state."""
        self.beta = 1.0
        """β, which sharpens all the mixture's Gaussians."""
        self.entropy_cost = 0.0
        """λ, the weight of the priors' entropy in the cost."""
        self.squared = False
        """Whether the cost has the squared error, as in the paper, and not the cross-entropy."""
        self.corners = False
        """Whether h is rounded to a corner of the unit cube."""
        self.depth = int(tree.depths.max())
        """Only prefixes up to this length are trained on."""
        self.reset_optimizer()
        nodes = len(tree.parents)
        self._hidden, self._outputs = aligned_zeros(nodes, units), aligned_zeros(nodes, outputs)
        self._masks = aligned(np.ones(units)), aligned(np.ones(outputs))
        self._allocate()

    def forward(self) -> float:
        """Compute h, p(i|h) and y at every prefix, and return E: the mean squared error."""
        if not self._folded.suits(self.blend):
            self._allocate()
        self._folded.fold(self.blend)
        if self.blend:
            self.mixture.expand(self.beta)
        levels, self._observations = self.tree.up_to(self.depth)
        present = self._folded.has_hidden, self._folded.has_posterior
        mode = backprop.Mode(*present, self.corners, self.tree.on_edges, self.squared, *self._masks)
        weights = self._weights, self.mixture.quadratic, self._transposes
        self._arguments = levels, *weights, mode, self._activity, self._scratch
        return max(backprop.forward(*self._arguments), 0.0) / self._observations

    def backward(self) -> None:
        """Fill `gradient` with that of the cost C, by backpropagation through time."""
        self.gradient.flat[:] = 0
        for part in self.mixture.by_quadratic:
            part.fill(0)
        # The kernel sums over the observations, so λ is scaled alike until the mean is taken.
        backprop.backward(*self._arguments, self._gradients, self.mixture.by_quadratic)
        self._folded.unfold(self.blend)
        if self.blend:
            self.mixture.backward(self.gradient, self.entropy_cost * self._observations)
        self.gradient.flat /= np.float32(self._observations)

    def update(self, rate: float) -> None:
        """Move the parameters down the gradient, by Adam with weight decay."""
        self._updates += 1
        for name in self.frozen:
            self.gradient[name][:] = 0
        vectors = self.values.flat, self.gradient.flat, self._moments
        backprop.adam(*vectors, self.rest.flat, self.decay.flat, rate, self._updates)

    def reset_optimizer(self) -> None:
        self._moments, self._updates = aligned_zeros(2, len(self.values.flat)), 0

    def randomize(self, generator: np.random.Generator, spread: float) -> None:
        """Draw the weights from ±`spread` and the centres from the unit cube, with equal priors."""
        for name in _NETWORK:
            self.values[name][:] = generator.uniform(-spread, spread, self.values[name].shape)
        self.mixture.c[:] = generator.random(self.mixture.c.shape)
        # At b = 0 the priors would have no gradient.
        self.mixture.b[:] = 1

    def start_from(self, network: SecondOrderNetwork) -> None:
        """Give the first units these weights, towards which decay pulls. The rest are spare."""
        known, values = slice(network.units), self.values
        # Spare units start quiet, so that they do not drown the known ones.
        values["recurrent"][:, network.units :, known] = values["head"][:, network.units :] = 0
        values["bias"][:, known] = values["head_bias"][:] = 0
        for weights in (values, self.rest):
            weights["recurrent"][:, known, known] = network.state_weights.T
            weights["head"][:, known] = network.output_weights.T
        values["start"][0, known] = np.where(network.initial_state > 0.5, 8, -8)

    def hidden(self, most: int) -> Floats:
        """Return at most so many of the last pass's h, evenly spaced. The start's comes first."""
        return self._hidden[:: len(self._hidden) // most + 1, : self.units].copy()

    def network(self, codebook: Codebook | None = None) -> SecondOrderNetwork:
        """Return the network with the present weights, which quantises h by the codebook."""
        values, tree = self.values, self.tree
        start = LOGISTIC(values["start"])
        if codebook is not None:
            start = codebook.centres[codebook.nearest(start)]
        heads = slice(None) if tree.on_edges else 0
        return SecondOrderNetwork(
            inputs=tree.inputs,
            outputs=tree.outputs,
            kind=tree.kind,
            state_weights=values["recurrent"].T,
            state_bias=values["bias"].T,
            output_weights=values["head"][heads].T,
            output_bias=values["head_bias"][heads].T,
            initial_state=start[0] > 0.5 if self.corners else start[0],
            codebook=codebook,
            corners=self.corners,
        )

    def _allocate(self) -> None:
        """Make the kernels' arguments, whose sizes depend on whether α is 0, 1 or between."""
        nodes, outputs = len(self._hidden), self.tree.output_units
        values, gradient = self.values.padded, self.gradient.padded
        self._folded = folded = FoldedWeights(values, gradient, outputs, self.blend)
        biases, by_biases = ([each[name] for name in _BIASES] for each in (values, gradient))
        self._weights = backprop.Weights(folded.recurrent, folded.head, *biases)
        self._gradients = backprop.Weights(folded.by_recurrent, folded.by_head, *by_biases)
        self._transposes = backprop.Transposes(
            folded.recurrent_back, folded.head_back, self.mixture.linear_transposed
        )
        slots = int(self.tree.levels.slots.max()) + 1
        self._activity = backprop.Activity(
            hidden=self._hidden,
            output=self._outputs,
            norms=aligned_zeros(nodes),
            features=aligned_zeros(nodes, folded.count),
            by_features=aligned_zeros(slots, folded.count),
        )
        widths = folded.count, folded.count, self.units, self.centres, outputs
        rows = (aligned_zeros(backprop.SEGMENT, width) for width in widths)
        self._scratch = backprop.Scratch._make([*rows, aligned_zeros(backprop.SEGMENT)])
