"""A builder of ONNX graphs, in which an architecture writes its step for `export_onnx`."""

import json
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np

from neuromata.automata.errors import NeuromataError, import_extra
from neuromata.neural.sigmoids import LOGISTIC, SIGMOIDS, Sigmoid

_OPSET, _IR_VERSION = 17, 8

Signature = Mapping[str, tuple[type, Sequence[int | str]]]
"""The element type and the shape of each of a graph's inputs, or of its outputs."""


class Graph:
    """Collects nodes. An argument is a value's name, or an array that becomes a constant."""

    def __init__(self, name: str) -> None:
        self._onnx = import_extra("onnx", "onnx")
        self._name, self._numbers = name, count()
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def __call__(self, operator: str, *arguments: Any, to_name: str = "", **attributes: Any) -> str:
        """Add a node with one output, and return that output's name."""
        output = to_name or self._fresh_name()
        self.node(operator, arguments, [output], **attributes)
        return output

    def node(self, operator: str, arguments: Any, outputs: list[str], **attributes: Any) -> None:
        names = [a if isinstance(a, str) else self._constant(a) for a in arguments]
        self._nodes.append(self._onnx.helper.make_node(operator, names, outputs, **attributes))

    def cast(self, value: str, dtype: type) -> str:
        return self("Cast", value, to=self._type(dtype))

    def columns(self, value: str, first: int, stop: int, to_name: str = "") -> str:
        return self("Slice", value, [first], [stop], [-1], to_name=to_name)

    def activate(self, sigmoid: Sigmoid, value: str) -> str:
        if sigmoid == LOGISTIC:
            return self("Sigmoid", value)
        if sigmoid == SIGMOIDS["gompertz"]:
            return self("Exp", self("Neg", self("Exp", self("Neg", value))))
        raise NeuromataError(f"the sigmoid {sigmoid.name!r} has no ONNX form")

    def finished(self, inputs: Signature, outputs: Signature) -> Any:
        """Return the nodes as a `GraphProto`."""
        helper = self._onnx.helper

        def declared(values: Signature) -> list[Any]:
            return [
                helper.make_tensor_value_info(name, self._type(dtype), shape)
                for name, (dtype, shape) in values.items()
            ]

        ends = declared(inputs), declared(outputs)
        return helper.make_graph(self._nodes, self._name, *ends, self._constants)

    def serialized(self, inputs: Signature, outputs: Signature, metadata: Any) -> bytes:
        """Return the bytes of a model that is this graph, with each item of metadata as JSON."""
        helper = self._onnx.helper
        model = helper.make_model(
            self.finished(inputs, outputs),
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
            producer_name="neuromata",
        )
        helper.set_model_props(model, {name: json.dumps(value) for name, value in metadata.items()})
        return bytes(model.SerializeToString())

    def _fresh_name(self) -> str:
        return f"{self._name}_{next(self._numbers)}"

    def _constant(self, values: Any) -> str:
        name = self._fresh_name()
        self._constants.append(self._onnx.numpy_helper.from_array(np.asarray(values), name))
        return name

    def _type(self, dtype: type) -> Any:
        return self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
