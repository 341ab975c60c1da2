"""The trainable network: its parameters, their gradient, and the update."""

import numpy as np

from neuromata.automata.arrays import Floats
from neuromata.neural.architectures.second_order import Codebook, SecondOrderNetwork
from neuromata.neural.kernels import backprop
from neuromata.neural.kernels.memory import aligned, aligned_zeros, padded
from neuromata.neural.kernels.mixture import Mixture
from neuromata.neural.sigmoids import LOGISTIC
from neuromata.neural.training.batches import BatchedTree
from neuromata.neural.training.features import Features

_NETWORK = ("recurrent", "bias", "start", "head", "head_bias")
_BIASES = ("bias", "start", "head_bias")
_ABSENT = -1e30


class Parameters:
    """Named views of one flat vector, so that the optimiser needs one loop."""

    def __init__(self, shapes: dict[str, tuple[int, ...]]) -> None:
        wide = {name: (*shape[:-1], padded(shape[-1])) for name, shape in shapes.items()}
        ends = np.cumsum([np.prod(shape) for shape in wide.values()])
        self.flat = aligned_zeros(int(ends[-1]))
        parts = zip(wide, np.split(self.flat, ends[:-1]), strict=True)
        self.padded = {name: part.reshape(wide[name]) for name, part in parts}
        self._views = {name: part[..., : shapes[name][-1]] for name, part in self.padded.items()}

    def __getitem__(self, name: str) -> Floats:
        return self._views[name]


class Model:
    """A second-order network and its Gaussian mixture, on one prefix tree.

    Centre i has the variance σ_i² = exp(a_i) / β and the prior q_i ∝ exp(−b_i²).
    """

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
        self.values, self.gradient, self.rest, self.decay = (Parameters(shapes) for _ in range(4))
        self.blend, self.beta, self.corners, self.squared, self.entropy_cost = (
            0.0,
            1.0,
            False,
            False,
            0.0,
        )
        self.live = np.ones(centres, bool)
        self.frozen: list[str] = []
        self.reset_optimizer()

        self._quadratic, self._by_quadratic = (
            Mixture(*(aligned_zeros(rows, centres) for rows in (units, 1, 1))) for _ in range(2)
        )
        self._quadratic.constant[:] = _ABSENT
        self._linear_back = aligned_zeros(centres, units)
        nodes = len(tree.parents)
        self._hidden, self._outputs = aligned_zeros(nodes, units), aligned_zeros(nodes, outputs)
        self._choose_features()
        self._masks = aligned(np.ones(units)), aligned(np.ones(outputs))
        self._ends = np.searchsorted(
            tree.depths[tree.order][tree.levels.segments[:, 0]],
            np.arange(tree.depths.max() + 1),
            "right",
        )
        self._trials_so_far = tree.levels.trials.cumsum(dtype=float)
        self.depth = len(self._ends) - 1
        """Only prefixes up to this length are trained on."""

    def _choose_features(self) -> None:
        """Make the kernels' arguments for the present blend."""
        nodes, outputs = len(self._hidden), self.tree.output_units
        self._features = made = Features(
            self.values.padded, self.gradient.padded, outputs, self.blend
        )
        values, gradient = (
            [each.padded[n] for n in _BIASES] for each in (self.values, self.gradient)
        )
        self._weights = backprop.Weights(made.recurrent, made.head, *values)
        self._gradients = backprop.Weights(made.by_recurrent, made.by_head, *gradient)
        self._transposes = backprop.Transposes(
            made.recurrent_back, made.head_back, self._linear_back
        )
        slots = int(self.tree.levels.slots.max()) + 1
        by_row = (aligned_zeros(rows, made.count) for rows in (nodes, slots))
        self._activity = backprop.Activity(
            self._hidden, self._outputs, aligned_zeros(nodes), *by_row
        )
        widths = made.count, made.count, self.units, self.centres, outputs
        rows = (aligned_zeros(backprop.SEGMENT, width) for width in widths)
        self._scratch = backprop.Scratch._make([*rows, aligned_zeros(backprop.SEGMENT)])

    def randomize(self, generator: np.random.Generator, spread: float) -> None:
        for name in _NETWORK:
            self.values[name][:] = generator.uniform(-spread, spread, self.values[name].shape)
        self.values["centres"][:] = generator.random(self.values["centres"].shape)
        # At b = 0 the priors would have no gradient.
        self.values["b"][:] = 1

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

    def reset_optimizer(self) -> None:
        self._moments, self._updates = aligned_zeros(2, len(self.values.flat)), 0

    @property
    def hidden(self) -> Floats:
        """h at each node in `tree.order`, from the last pass."""
        return self._hidden[:, : self.units]

    @property
    def outputs(self) -> Floats:
        return self._outputs[:, : self.tree.output_units]

    def _mixture(self) -> tuple[Floats, Floats, Floats]:
        """1 / 2σ², ln q, and ln (q·σ⁻ⁿ) up to a constant."""
        a, b = self.values["a"], self.values["b"]
        log_prior = np.where(self.live, -b * b, np.float32(_ABSENT))
        log_prior -= np.logaddexp.reduce(log_prior)
        return self.beta / 2 * np.exp(-a), log_prior, log_prior - self.units / 2 * a

    def priors(self) -> Floats:
        return np.exp(self._mixture()[1])

    def forward(self) -> float:
        """E, the mean squared error of an observation."""
        quadratic, centres = self._quadratic, self.values["centres"]
        if not self._features.suits(self.blend):
            self._choose_features()
        self._features.fold(self.blend)
        if self.blend:
            self._terms = precision, _, offset = self._mixture()
            self._linear_back[:, : self.units] = linear = 2 * precision[:, None] * centres
            quadratic.linear[:, : self.centres] = linear.T
            quadratic.precision[0, : self.centres] = precision
            quadratic.constant[0, : self.centres] = offset - np.vecdot(linear, centres) / 2
        levels = self.tree.levels
        levels = levels._replace(segments=levels.segments[: self._ends[self.depth]])
        present = self._features.has_hidden, self._features.has_posterior
        mode = backprop.Mode(*present, self.corners, self.tree.on_edges, self.squared, *self._masks)
        weights = self._weights, quadratic, self._transposes
        self._arguments = levels, *weights, mode, self._activity, self._scratch
        error = backprop.forward(*self._arguments)
        self._observations = max(1.0, float(self._trials_so_far[levels.segments[-1, 1] - 1]))
        return max(error, 0.0) / self._observations

    def backward(self) -> None:
        """The gradient of the mean loss plus λ times the entropy of q, after `forward`."""
        self.gradient.flat[:] = 0
        for part in self._by_quadratic:
            part.fill(0)
        backprop.backward(*self._arguments, self._gradients, self._by_quadratic)
        self._features.unfold(self.blend)
        if self.blend:
            self._mixture_gradient()
        self.gradient.flat /= np.float32(self._observations)

    def _mixture_gradient(self) -> None:
        grad, count, centres = self._by_quadratic, self.centres, self.values["centres"]
        precision, log_prior, _ = self._terms
        by_linear, by_constant = grad.linear[:, :count].T, grad.constant[0, :count]
        pull = by_linear - by_constant[:, None] * centres
        self.gradient["centres"][:] += 2 * precision[:, None] * pull
        by_precision = grad.precision[0, :count] + np.vecdot(by_linear + pull, centres)
        self.gradient["a"][:] = -precision * by_precision - self.units / 2 * by_constant
        prior = np.exp(log_prior)
        by_entropy = -prior * (log_prior - prior @ log_prior)
        by_log_prior = by_constant + self.entropy_cost * self._observations * by_entropy
        self.gradient["b"][:] = -2 * self.values["b"] * by_log_prior

    def update(self, rate: float) -> None:
        self._updates += 1
        for name in self.frozen:
            self.gradient[name][:] = 0
        vectors = (
            self.values.flat,
            self.gradient.flat,
            self._moments,
            self.rest.flat,
            self.decay.flat,
        )
        backprop.adam(*vectors, rate, self._updates)

    def codebook(self) -> Codebook:
        """The hard MAP estimate over the live centres."""
        precision, _, offset = self._mixture()
        return Codebook(self.values["centres"][self.live], precision[self.live], offset[self.live])

    def network(self, codebook: Codebook | None = None) -> SecondOrderNetwork:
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
