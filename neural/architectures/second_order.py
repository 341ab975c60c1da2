"""Second-order networks with any weights: the paper's, perturbed ones and trained ones."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neuromata.automata.arrays import Array, Floats, Ints
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.limits import Limits
from neuromata.neural import kernels
from neuromata.neural.architectures.fixed import Contents, checked_array
from neuromata.neural.architectures.onnx_graph import Graph
from neuromata.neural.architectures.sigmoid_network import SigmoidNetwork
from neuromata.neural.clustering import squared_distances
from neuromata.neural.kernels.memory import aligned
from neuromata.neural.sigmoids import LOGISTIC, Sigmoid

WEIGHTS = ("state_weights", "state_bias", "output_weights", "output_bias")
CODEBOOK = ("centres", "precisions", "offsets")


@dataclass(frozen=True, eq=False)
class Codebook:
    """A quantiser. It replaces h by the centre with the largest `offset − precision·|h − centre|²`.

    >>> Codebook.plain(np.array([[0.0], [1.0]])).nearest(np.array([[0.2], [0.9]])).tolist()
    [0, 1]
    """

    centres: Floats
    precisions: Floats
    offsets: Floats

    @classmethod
    def plain(cls, centres: Floats) -> "Codebook":
        """Return the codebook in which the nearest centre wins."""
        return cls(centres, np.ones(len(centres)), np.zeros(len(centres)))

    def merits(self, points: Floats) -> Floats:
        """Return that figure for each point and centre."""
        return self.offsets - self.precisions * squared_distances(points, self.centres)

    def nearest(self, points: Floats) -> Ints:
        """Return the number of the centre that replaces each point."""
        return np.asarray(self.merits(points).argmax(axis=1))


class SecondOrderNetwork(SigmoidNetwork):
    """On input k, the next state is x'[i] = g(Σ_j W[i,j,k]·x[j]). Outputs are made likewise.

    Args:
        outputs: None for an acceptor, which has one output unit and accepts above ½.
        state_weights: W[i, j, k], from unit j to unit i on input k.
        output_weights: W[m, j, k] on the previous state, or W[m, j] on the new one.
        state_bias, output_bias: shaped like the weights without j.
        initial_scores: the readout before the first symbol, for weights on the previous state.
        controls: the control units that follow the output units. With "advance", the weights
            have a last input line for ε.
        bands: (ε₀, ε₁). Exactly one output must then be high; without them, the largest wins.
        codebook, corners: quantise each new state to a centre, or to a corner of the unit cube.
        assumptions: what was taken on trust about where the weights came from.
        ground_truth: what the units of a compiled network hold.

    >>> toggle = SecondOrderNetwork(
    ...     inputs="a", outputs="xy", initial_state=[1, 0],
    ...     state_weights=[[[-9], [9]], [[9], [-9]]], output_weights=[[[9], [-9]], [[-9], [9]]],
    ... )
    >>> toggle.run("aaa")
    ('x', 'y', 'x')

    Raises:
        NeuromataError: if the shapes do not fit each other, or a weight is not finite.
    """

    _type = "dense"
    _keywords = (*SigmoidNetwork._keywords, *WEIGHTS, "codebook", "corners")

    def __init__(
        self,
        *,
        inputs: Iterable[str],
        outputs: Iterable[str] | None = None,
        state_weights: ArrayLike,
        output_weights: ArrayLike,
        initial_state: ArrayLike,
        state_bias: ArrayLike | None = None,
        output_bias: ArrayLike | None = None,
        initial_scores: ArrayLike | None = None,
        kind: str | None = None,
        controls: Iterable[str] = (),
        bands: tuple[float, float] | None = None,
        sigmoid: str | Sigmoid = "logistic",
        unit_names: Iterable[str] | None = None,
        codebook: Codebook | None = None,
        corners: bool = False,
        assumptions: Iterable[str] = (),
        ground_truth: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(
            inputs=inputs,
            outputs=outputs,
            initial_state=initial_state,
            initial_scores=initial_scores,
            kind=kind,
            controls=controls,
            bands=bands,
            sigmoid=sigmoid,
            unit_names=unit_names,
            assumptions=assumptions,
            ground_truth=ground_truth,
        )
        units, lines, readouts = self.units, self._lines, self._readouts
        self.state_weights = checked_array(state_weights, "state_weights", (units, units, lines))
        self.state_bias = _bias(state_bias, "state_bias", (units, lines))
        by_input = () if np.ndim(output_weights) == 2 else (lines,)
        if np.ndim(output_weights) and np.shape(output_weights)[0] > readouts:
            raise NeuromataError(
                f"output_weights has more than the {readouts} rows of the outputs; name the "
                "control units with controls=, or use a compiled network's dense().replace(…)"
            )
        if by_input and initial_scores is None and kind_of(self).outputs_on_states:
            raise NeuromataError("a Moore network needs initial_scores, its first output")
        if by_input and initial_scores is None and self.is_acceptor:
            warn("without initial_scores, this acceptor rejects the empty word")
        self.output_weights = checked_array(
            output_weights, "output_weights", (readouts, units, *by_input)
        )
        self.output_bias = _bias(output_bias, "output_bias", (readouts, *by_input))
        self.corners, self.codebook = bool(corners), codebook and _checked_codebook(codebook, units)
        if self.sigmoid != LOGISTIC and (corners or codebook or not by_input):
            raise NeuromataError(
                "quantisers and outputs from the new state need the logistic function"
            )
        if corners and codebook:
            raise NeuromataError("quantise with a codebook or with corners, not with both")
        if not by_input:
            scores = LOGISTIC(
                self.output_weights.astype(float) @ self.initial_state + self.output_bias
            )
            vars(self)["initial_scores"] = checked_array(scores, "initial_scores", (readouts,))

    @property
    def _least_probability(self) -> float:
        # `train` leaves a codebook, and gives at most 10⁻⁶ to what it has not seen.
        return 2e-6 if self.codebook else super()._least_probability

    def _dense_arguments(self, limits: Limits) -> dict[str, Any]:
        return self._arguments

    def _contents(self) -> Contents:
        settings, tensors = super()._contents()
        book = settings.pop("codebook")
        return settings, (tensors | vars(book) if book else tensors)

    @classmethod
    def _arguments_from(cls, tensors: dict[str, Array]) -> dict[str, Any]:
        arguments: dict[str, Any] = dict(tensors)
        if "centres" in arguments:
            arguments["codebook"] = Codebook(*map(arguments.pop, CODEBOOK))
        return arguments

    def _facts(self) -> dict[str, object]:
        facts: dict[str, object] = {"network": "second-order", "units": self.units}
        if self.codebook is not None:
            facts["centres"] = len(self.codebook.centres)
        return facts | super()._facts()

    def replace(self, **changes: Any) -> "SecondOrderNetwork":
        """Return a copy with some of the constructor's arguments changed. It raises as that does.

        >>> import neuromata as nm
        >>> dense = nm.compile_machine(nm.named_machine("parity")).dense()
        >>> dense.replace(state_weights=2 * dense.state_weights).accepts("11")
        True
        """
        return SecondOrderNetwork(**self._arguments | self._notes | changes)

    def _onnx_step(self, graph: Graph) -> tuple[str, str]:
        one_hot = graph("OneHot", "k", np.int64(self._lines), np.array([0, 1], np.float32))
        # u ⊗ x, so that the second-order sum is one matrix product.
        products = graph("Mul", graph("Unsqueeze", one_hot, [2]), graph("Unsqueeze", "x", [1]))
        pairs = graph("Flatten", products)

        def layer(weights: Floats, bias: Floats) -> str:
            by_pair = weights.T.reshape(-1, len(weights))
            sums = graph("Gemm", pairs, by_pair, graph("Gather", bias.T, "k"))
            return graph.activate(self.sigmoid, sums)

        state = layer(self.state_weights, self.state_bias)
        if book := self.codebook:
            offsets = graph("Sub", graph("Unsqueeze", state, [1]), book.centres)
            distances = graph("ReduceSumSquare", offsets, axes=[2], keepdims=0)
            merits = graph("Sub", book.offsets, graph("Mul", distances, book.precisions))
            state = graph("Gather", book.centres, graph("ArgMax", merits, axis=1, keepdims=0))
        if self.corners:
            state = graph.cast(graph("Greater", state, np.float32(0.5)), np.float32)
        if self.output_weights.ndim == 3:
            return state, layer(self.output_weights, self.output_bias)
        sums = graph("Gemm", state, self.output_weights.T, self.output_bias)
        return state, graph("Sigmoid", sums)

    @cached_property
    def _weights(self) -> "kernels.second_order.Dense":
        def by_input(weights: Floats, bias: Floats) -> Floats:
            columns = np.pad(np.atleast_3d(weights), [(0, 0), (0, self.units % 2), (0, 0)])
            joined = np.concatenate([columns, bias.reshape(len(bias), 1, columns.shape[2])], axis=1)
            return aligned(joined.T)

        book = self.codebook or Codebook(np.zeros((0, self.units)), np.zeros(0), np.zeros(0))
        return kernels.second_order.Dense(
            by_input(self.state_weights, self.state_bias),
            by_input(self.output_weights, self.output_bias),
            self.output_weights.ndim == 2,
            aligned(book.centres),
            book.precisions.astype(float),
            book.offsets.astype(float),
            self.corners,
            self.units,
            self.sigmoid == LOGISTIC,
        )


def _bias(values: ArrayLike | None, name: str, shape: tuple[int, ...]) -> Floats:
    return checked_array(np.zeros(shape) if values is None else values, name, shape)


def _checked_codebook(book: Codebook, units: int) -> Codebook:
    centres = checked_array(book.centres, "centres", (None, units))
    precisions = checked_array(book.precisions, "precisions", (len(centres),))
    if not len(centres) or (precisions <= 0).any():
        raise NeuromataError("a codebook needs at least one centre, and positive precisions")
    return Codebook(centres, precisions, checked_array(book.offsets, "offsets", (len(centres),)))
