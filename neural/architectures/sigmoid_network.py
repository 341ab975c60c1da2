"""What `CompiledNetwork` and `SecondOrderNetwork` share, which is all but their weights.

Both are the paper's second-order network: on each input, every state unit and every readout unit
is a sigmoid of a weighted sum of the state units. The same kernels run both.
"""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from neuromata.automata.alphabet import checked_names, listed
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import PathLike
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.limits import Limits
from neuromata.automata.threads import core_count, over_rows
from neuromata.neural import kernels
from neuromata.neural.architectures.fixed import Contents, FixedNetwork, checked_array, checked_step
from neuromata.neural.architectures.onnx_graph import Graph
from neuromata.neural.decoding import CONTROLS, SILENT, Decoder, Layout
from neuromata.neural.kernels.memory import WIDTH, aligned_zeros, padded
from neuromata.neural.sigmoids import LOGISTIC, SIGMOIDS, Sigmoid, sigmoid_named
from neuromata.neural.traits import Traits

_KINDS = ("dfa", "mealy", "moore", "extended_mealy", "predictor")
_UNIT_STEPS_PER_THREAD = 2_000_000
"""A thread is worth starting for about this many steps of one unit."""


class SigmoidNetwork(FixedNetwork):
    """A second-order network. A state holds the state units x, and then that step's readout y."""

    _keywords: ClassVar[tuple[str, ...]] = (
        *("inputs", "outputs", "kind", "controls", "bands", "sigmoid", "unit_names"),
        *("initial_state", "initial_scores"),
    )

    def __init__(
        self,
        *,
        inputs: Iterable[str],
        outputs: Iterable[str] | None,
        initial_state: ArrayLike,
        initial_scores: ArrayLike | None,
        kind: str | None,
        controls: Iterable[str],
        bands: tuple[float, float] | None,
        sigmoid: str | Sigmoid,
        unit_names: Iterable[str] | None,
        assumptions: Iterable[str] = (),
        ground_truth: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(inputs, () if outputs is None else outputs, assumptions, ground_truth)
        self.controls = checked_names(controls, "control")
        if not set(self.controls) <= set(CONTROLS):
            raise NeuromataError(f"controls must be among {listed(CONTROLS)}")
        extended = bool(set(self.controls) - {"defined"})
        self._kind = kind or ("extended_mealy" if extended else super().kind)
        if self._kind not in _KINDS or extended != (self._kind == "extended_mealy"):
            raise NeuromataError(f"the kind {kind!r} does not fit the controls {self.controls}")
        if extended and not {"advance", "write"} <= set(self.controls):
            raise NeuromataError("an extended Mealy network needs the controls advance and write")
        if self.is_acceptor and (self.outputs or self.controls):
            raise NeuromataError("an acceptor has no named outputs and no controls")
        self.sigmoid = g = sigmoid_named(sigmoid)
        self.bands = None if bands is None else (float(bands[0]), float(bands[1]))
        if self.bands and not g.floor <= self.bands[0] <= self.bands[1] < g.ceiling:
            raise NeuromataError(
                f"the bands {bands} must be ordered and within the sigmoid's range"
            )
        self.initial_state = checked_array(initial_state, "initial_state", (None,))
        self.units = len(self.initial_state)
        if not self.units:
            raise NeuromataError("a network needs at least one state unit")
        output_units = 1 if self.is_acceptor else len(self.outputs)
        self._readouts = output_units + len(self.controls)
        if initial_scores is None:
            high = [False] * output_units + [name != "write" for name in self.controls]
            initial_scores = np.where(high, g.ceiling, g.floor)
        self.initial_scores = checked_array(initial_scores, "initial_scores", (self._readouts,))
        self.unit_names = None if unit_names is None else checked_names(unit_names, "unit")
        if self.unit_names is not None and len(self.unit_names) != self.units:
            raise NeuromataError(f"unit_names must name {self.units} units")

    @property
    def kind(self) -> str:
        return self._kind

    @property
    def _lines(self) -> int:
        """The number of input lines: one for each symbol, and a last one for ε if it is needed."""
        return len(self.inputs) + ("advance" in self.controls)

    @property
    def _interface(self) -> dict[str, Any]:
        """The constructor's arguments other than weights."""
        return {name: getattr(self, name) for name in SigmoidNetwork._keywords}

    @cached_property
    def _traits(self) -> Traits:
        middle = (self.sigmoid.floor + self.sigmoid.ceiling) / 2
        low, high = self.bands or (middle, middle)
        return Traits(
            decoder=Decoder(self.is_acceptor, self.controls, low, high, self.bands is not None),
            step_cost=self._step_cost,
            memory=self.units,
            architecture="rnn",
            most_epsilon_moves=max(1000, self.units + self._readouts),
            least_probability=self._least_probability,
            assumptions=self._assumptions,
        )

    @property
    def _least_probability(self) -> float:
        return Traits.least_probability

    def _contents(self) -> Contents:
        settings, tensors = super()._contents()
        return settings | {"sigmoid": self.sigmoid.name}, tensors

    def _save_weights(self, path: PathLike) -> None:
        if SIGMOIDS.get(name := self.sigmoid.name) != self.sigmoid:
            raise NeuromataError(
                f"{path}: a file holds no code, so it cannot hold your sigmoid {name!r}"
            )
        super()._save_weights(path)

    def _facts(self) -> dict[str, object]:
        facts: dict[str, object] = {}
        if self.bands:
            facts["epsilon0"], facts["epsilon1"] = self.bands
        facts["sigmoid"] = self.sigmoid.name
        return facts | {"controls": list(self.controls)} if self.controls else facts

    @abstractmethod
    def _dense_arguments(self, limits: Limits) -> dict[str, Any]:
        """Return the arguments for the same network as a `SecondOrderNetwork`."""

    @abstractmethod
    def _onnx_step(self, graph: Graph) -> tuple[str, str]:
        """Add a step from the states "x" on the inputs "k". Return the names of x′ and of y."""

    @property
    @abstractmethod
    def _weights(self) -> "kernels.second_order.Structure | kernels.second_order.Dense":
        """The weights as the kernels read them."""

    @cached_property
    def _layout(self) -> Layout:
        return self._traits.decoder.layout(
            self._readouts, len(self.inputs), self._traits.most_epsilon_moves
        )

    def _scratch(self) -> tuple[Floats, Floats, Floats | None]:
        """Return a kernel's working vector, its sums with spare ones, and any float64 sums."""
        size = padded(self.units) + padded(self._readouts)
        return aligned_zeros(size), aligned_zeros(size + WIDTH), None

    def start(self) -> Floats:
        return np.concatenate([self.initial_state, self.initial_scores])

    def step(self, states: Floats, symbols: Ints) -> Floats:
        states, symbols = checked_step(states, symbols, self.units + self._readouts, self._lines)
        following = np.empty_like(states)
        kernels.second_order.step_rows(self._weights, states, symbols, following, *self._scratch())
        # The kernels know only the logistic function, and leave any other to be applied here.
        return following if self.sigmoid == LOGISTIC else self.sigmoid(following).astype(np.float32)

    def readout(self, states: Floats) -> Floats:
        return states[:, self.units :]

    def hidden(self, states: Floats) -> Floats:
        return states[:, : self.units]

    def _threads(self, words: Ints, threads: int | None) -> int:
        unit_steps = words.size * (self.units + 32)
        return min(threads or core_count(), unit_steps // _UNIT_STEPS_PER_THREAD)

    def _drive(
        self, words: Ints, lengths: Ints, states: Floats, threads: int | None
    ) -> tuple[Ints, Ints, Ints]:
        """Run whole words in a kernel, on several threads if the batch is large."""
        if self.sigmoid != LOGISTIC:
            return super()._drive(words, lengths, states, threads)
        report = np.zeros((len(words), 3), np.int64)
        read, written, stops = report.T

        def run(room: int) -> Ints:
            outputs = np.full((len(words), room), SILENT, np.int32)

            def work(rows: slice) -> None:
                arrays = words[rows], lengths[rows], states[rows], outputs[rows], report[rows]
                kernels.second_order.run_words(
                    self._weights, self._layout, *arrays, *self._scratch()
                )

            over_rows(work, len(words), self._threads(words, threads))
            return outputs

        if not kind_of(self).epsilon_moves:
            return run(words.shape[1]), read, stops
        # With ε-moves a word may write any number of outputs. If the guess is too low, run again.
        before = states.copy()
        outputs = run(2 * words.shape[1] + 8)
        if (needed := written.max(initial=0)) > outputs.shape[1]:
            states[:] = before
            outputs = run(needed)
        return outputs[:, :needed], read, stops
