"""PyTorch's RNN, GRU and LSTM with a linear head, run without PyTorch."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from neuromata.automata.arrays import Array, Floats, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.neural import kernels
from neuromata.neural.architectures.fixed import Contents, FixedNetwork, checked_array, checked_step
from neuromata.neural.decoding import Decoder
from neuromata.neural.kernels.memory import aligned, aligned_zeros, padded
from neuromata.neural.traits import Traits

GATES = {"tanh": 1, "relu": 1, "gru": 3, "lstm": 4}
"""The number of blocks of rows in each cell's weights. The kernel numbers cells in this order."""


@dataclass(frozen=True, eq=False)
class Layer:
    """One layer's parameters, named and shaped as in PyTorch."""

    weight_ih: Floats
    weight_hh: Floats
    bias_ih: Floats
    bias_hh: Floats


def chosen_cell(gates: int, nonlinearity: str | None) -> str:
    """Return the name of the cell with this many gates. Only a plain RNN has a nonlinearity."""
    if nonlinearity not in (None, "tanh", "relu"):
        raise NeuromataError(f"the nonlinearity must be 'tanh' or 'relu', not {nonlinearity!r}")
    cell = next(name for name, count in GATES.items() if count == gates)
    if nonlinearity == "relu" and gates > 1:
        raise NeuromataError(f"this is a {cell.upper()}, which has no choice of nonlinearity")
    return "relu" if nonlinearity == "relu" else cell


class RecurrentNetwork(FixedNetwork):
    """A stock RNN, GRU or LSTM that starts from zero, with a linear head on its last layer.

    A state holds each layer's h and then, in an LSTM, each layer's c. An embedding is folded into
    the first layer, whose input is then one-hot.

    Args:
        partial: whether a step at which no logit is above 0 is a missing transition.
        unfolded: the embedding and the first `weight_ih`, before they were multiplied.
        ground_truth: for a compiled network, what each unit holds.
        assumptions: what was taken on trust about the model that it stands for.

    Raises:
        NeuromataError: if the weights are not finite, or their shapes do not fit.

    >>> last = Layer(np.array([[1, -1]]), np.zeros((1, 1)), np.zeros(1), np.zeros(1))
    >>> head = {"head_weight": np.ones((1, 1)), "head_bias": np.zeros(1)}
    >>> RecurrentNetwork(cell="tanh", layers=[last], inputs="ab", **head).accepts("ba")
    True
    """

    _type = "recurrent"
    _keywords = (
        *("inputs", "outputs", "kind", "cell", "gain", "partial"),
        *("layers", "head_weight", "head_bias", "unfolded"),
    )

    def __init__(
        self,
        *,
        cell: str,
        layers: Sequence[Layer],
        head_weight: Floats,
        head_bias: Floats,
        inputs: Iterable[str],
        outputs: Iterable[str] = (),
        kind: str | None = None,
        gain: float | None = None,
        partial: bool = False,
        unfolded: tuple[Floats, Floats] | None = None,
        ground_truth: Mapping[str, Any] | None = None,
        assumptions: Iterable[str] = (),
    ) -> None:
        super().__init__(inputs, outputs, assumptions, ground_truth)
        self.cell, self.partial = cell, bool(partial)
        self.gain = None if gain is None else float(gain)
        self._kind = kind or super().kind
        if self._kind not in (("mealy", "moore") if self.outputs else ("dfa",)):
            raise NeuromataError(f"a network with {len(self.outputs)} outputs cannot be a {kind}")
        self.units = units = layers[0].weight_hh.shape[-1]
        rows = GATES[cell] * units
        self.layers = tuple(
            Layer(
                checked_array(
                    layer.weight_ih, f"weight_ih_l{n}", (rows, units if n else len(self.inputs))
                ),
                checked_array(layer.weight_hh, f"weight_hh_l{n}", (rows, units)),
                checked_array(layer.bias_ih, f"bias_ih_l{n}", (rows,)),
                checked_array(layer.bias_hh, f"bias_hh_l{n}", (rows,)),
            )
            for n, layer in enumerate(layers)
        )
        self.head_weight = checked_array(head_weight, "the head's weight", (None, units))
        self.head_bias = checked_array(head_bias, "the head's bias", (len(head_weight),))
        if len(head_weight) not in ((len(self.outputs),) if self.outputs else (1, 2)):
            raise NeuromataError(
                f"the head has {len(head_weight)} classes, but {len(self.outputs)} outputs are "
                "named; give one name per class with --outputs (outputs=), or none for an acceptor"
            )
        if partial and not self.outputs:
            raise NeuromataError(
                "an acceptor rejects where it has no transition, so is not partial"
            )
        self.unfolded = unfolded and (
            checked_array(unfolded[0], "the embedding", (len(self.inputs), None)),
            checked_array(unfolded[1], "weight_ih_l0", (rows, unfolded[0].shape[1])),
        )
        self._size = units * len(layers) * (2 if cell == "lstm" else 1)

    @property
    def kind(self) -> str:
        return self._kind

    def _contents(self) -> Contents:
        """Return as tensors the state dict of a module with the attributes `rnn` and `head`."""
        tensors = {
            f"rnn.{name}_l{number}": values
            for number, layer in enumerate(self.layers)
            for name, values in vars(layer).items()
        }
        tensors |= {"head.weight": self.head_weight, "head.bias": self.head_bias}
        settings: dict[str, Any] = {"kind": self.kind, "cell": self.cell, "gain": self.gain}
        if self.partial:
            settings["partial"] = True
        return settings, tensors

    @classmethod
    def _arguments_from(cls, tensors: dict[str, Array]) -> dict[str, Any]:
        rest, layers = dict(tensors), list[Layer]()
        while not layers or f"rnn.weight_hh_l{len(layers)}" in rest:
            layers.append(Layer(*(rest.pop(f"rnn.{f.name}_l{len(layers)}") for f in fields(Layer))))
        head = {"head_weight": rest.pop("head.weight"), "head_bias": rest.pop("head.bias")}
        if rest:
            raise NeuromataError(f"the tensor {next(iter(rest))!r} is no part of the network")
        return {"layers": layers, **head}

    def _facts(self) -> dict[str, object]:
        facts = {"network": self.cell, "layers": len(self.layers), "units": self.units}
        return facts | {"gain": self.gain} if self.gain else facts

    @cached_property
    def _traits(self) -> Traits:
        return Traits(
            decoder=Decoder(self.is_acceptor, ("defined",) if self.partial else ()),
            step_cost=self._step_cost,
            architecture="rnn",
            assumptions=self._assumptions,
        )

    @cached_property
    def _stack(self) -> "kernels.recurrent.Stack":
        """The weights as the kernel reads them: transposed, with each gate padded to vectors."""

        def by_gate(values: Floats) -> Floats:
            gates = aligned(values.reshape(*values.shape[:-1], GATES[self.cell], self.units))
            rows = gates.reshape(*values.shape[:-1], GATES[self.cell] * padded(self.units))
            # Rows a power of two apart would all compete for one place in the cache.
            return aligned(np.pad(rows, [(0, 0)] * (rows.ndim - 1) + [(0, 1)]))

        first, later = self.layers[0], self.layers[1:]
        shape = len(later), *first.weight_hh.T.shape
        return kernels.recurrent.Stack(
            list(GATES).index(self.cell),
            self.units,
            by_gate(first.weight_ih.T + first.bias_ih),
            by_gate(np.reshape([layer.weight_ih.T for layer in later], shape)),
            by_gate(np.reshape([layer.bias_ih for layer in later], shape[::2])),
            by_gate(np.array([layer.weight_hh.T for layer in self.layers])),
            by_gate(np.array([layer.bias_hh for layer in self.layers])),
        )

    @cached_property
    def _head(self) -> tuple[Floats, Floats]:
        return aligned(self.head_weight.T), aligned(self.head_bias[None])

    def start(self) -> Floats:
        return np.zeros(self._size, np.float32)

    def step(self, states: Floats, symbols: Ints) -> Floats:
        states, symbols = checked_step(states, symbols, self._size, len(self.inputs))
        following, stack = np.empty_like(states), self._stack
        rows = min(kernels.recurrent.BLOCK, len(states))
        gates = aligned_zeros(2, rows, GATES[self.cell] * padded(self.units))
        kernels.recurrent.step_stack(
            stack, states, symbols, following, gates, aligned_zeros(2, rows, self.units)
        )
        return following

    def readout(self, states: Floats) -> Floats:
        rows, _ = checked_step(states, np.zeros(len(states), int), self._size, 1)
        scores = np.empty((len(rows), self._head[1].shape[1]), np.float32)
        kernels.recurrent.apply_head(rows, (len(self.layers) - 1) * self.units, *self._head, scores)
        logits = scores[:, : len(self.head_bias)]
        return np.hstack([logits, logits.max(axis=1, keepdims=True)]) if self.partial else logits

    def hidden(self, states: Floats) -> Floats:
        """Return the states. An LSTM's c is unbounded, so it counts as the tanh(c) that h shows."""
        if self.cell != "lstm":
            return states
        return np.hstack([states[:, : self._size // 2], np.tanh(states[:, self._size // 2 :])])
