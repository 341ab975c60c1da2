"""ONNX files as networks, run by ONNX Runtime: other people's, and our own exports."""

import itertools
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from neuromata.automata.arrays import Array, Ints
from neuromata.automata.errors import NeuromataError, import_extra
from neuromata.automata.limits import Limits
from neuromata.neural.adapters.onnx_export import ExportedModel
from neuromata.neural.adapters.runner import FLOAT32_STEP, Results, Runner, vectors_at
from neuromata.neural.adapters.token_model import TokenModel
from neuromata.neural.adapters.vocabulary import Interface, cause_of
from neuromata.neural.network import Network

_REARRANGING = {"Identity", "Reshape", "Squeeze", "Unsqueeze", "Transpose", "Gather", "Slice"}
_EXTRAS = {
    "mask": "all ones",
    "position": "0, 1, 2, …",
    "len": "the lengths",
    "": "all zeros",
}
"""What a further input is given, by a part of its name."""

_FATAL_ONLY = 4
"""ONNX Runtime would otherwise print every error that it also raises."""


def read_onnx(path: Path, interface: Interface, limits: Limits) -> Network:
    """Its graph is the truth, as a module's `forward` is."""
    onnx, runtime = import_extra("onnx", "onnx"), import_extra("onnxruntime", "onnx")
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
        weights = sum(math.prod(tensor.dims) for tensor in model.graph.initializer)
        limits.check("dense_weights", weights, f"the model has {weights:,} weights")
        onnx.load_external_data_for_model(model, str(path.parent))
        results = [output.name for output in model.graph.output]
        hidden, squash = _head_input(model.graph), _squash(model.graph)
        if hidden and hidden not in results:
            model.graph.output.append(onnx.ValueInfoProto(name=hidden))
        options = runtime.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        session = runtime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )
        tokens = session.get_inputs()[0]
    except NeuromataError:
        raise
    except Exception as error:  # protobuf, onnx and the runtime each raise their own kinds
        raise NeuromataError(f"not an ONNX model, or a damaged one ({cause_of(error)})") from None
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    if model.producer_name == "neuromata":
        return ExportedModel(session, metadata, interface, weights)
    interface = replace(
        interface,
        inputs=_names(metadata, "inputs") if interface.inputs is None else interface.inputs,
        outputs=_names(metadata, "outputs") if interface.outputs is None else interface.outputs,
    )
    fixed = [size for size in tokens.shape[:2] if isinstance(size, int) and size != 1]
    if fixed or len(tokens.shape) not in (2, 3):
        raise NeuromataError(
            f"its input {tokens.name!r} has the shape {tokens.shape}, but words need (batch, "
            "length) or (batch, length, symbols), with any length; export it with dynamic axes"
        )
    runner = OnnxRunner(session, results, hidden, squash)
    return TokenModel(_runners(runner, interface.vocabulary.size), interface, "ONNX model", weights)


def _names(metadata: dict[str, str], key: str) -> list[str] | None:
    """Another producer may mean something else by the key."""
    try:
        names = json.loads(metadata.get(key, "null"))
    except (ValueError, RecursionError):
        return None
    return names if isinstance(names, list) else None


def _head_input(graph: Any) -> str | None:
    constants = {tensor.name for tensor in graph.initializer}
    products = [node for node in graph.node if node.op_type in ("Gemm", "MatMul")]
    return next((node.input[0] for node in products[::-1] if node.input[1] in constants), None)


def _squash(graph: Any) -> str | None:
    makers = {name: node for node in graph.node for name in node.output}
    node = makers.pop(graph.output[0].name, None)
    while node is not None and node.op_type in _REARRANGING:
        node = makers.pop(node.input[0], None)
    return node.op_type.lower() if node and node.op_type in ("Sigmoid", "Softmax") else None


def _runners(runner: "OnnxRunner", tokens: int) -> Iterator["OnnxRunner"]:
    shape, width = runner.session.get_inputs()[0].shape, None
    if len(shape) == 3:
        width = shape[2] if isinstance(shape[2], int) else tokens
        if 1 < width < tokens:
            raise NeuromataError(f"the model reads {width} tokens, but {tokens} are named")
    for singly, time_first in itertools.product((False, True), repeat=2):
        one_hot = 0 if width == 1 < tokens else width
        yield replace(runner, one_hot=one_hot, time_first=time_first, singly=singly)


@dataclass(frozen=True, eq=False)
class OnnxRunner(Runner):
    session: Any
    results: list[str]
    hidden: str | None
    """The name of the last linear layer's input."""
    last_operator: str | None

    @property
    def squash(self) -> str | None:
        return self.last_operator

    @property
    def _rounding_step(self) -> float:
        halves = any("float16" in output.type for output in self.session.get_outputs())
        return float(np.finfo(np.float16).eps) if halves else FLOAT32_STEP

    @cached_property
    def _extras(self) -> list[tuple[Any, str]]:
        return [
            (given, next(meaning for key, meaning in _EXTRAS.items() if key in given.name.lower()))
            for given in self.session.get_inputs()[1:]
        ]

    @property
    def assumptions(self) -> tuple[str, ...]:
        extras = (f"the input {given.name!r} is {meaning}" for given, meaning in self._extras)
        return *super().assumptions, *extras

    def _forward(self, tokens: Ints, place: int | None) -> tuple[Results, Results]:
        if not tokens.size:  # on a recurrent layer, ONNX Runtime would abort the whole process
            raise NeuromataError("it is not run on no tokens")
        first = self.session.get_inputs()[0]
        feed = {first.name: self.encoded(tokens).astype(_dtype(first))}
        for given, meaning in self._extras:
            feed[given.name] = _extra(given, meaning, tokens).astype(_dtype(given))
        wanted = [self.hidden] if self.hidden and place is not None else []
        names = list(dict.fromkeys(self.results + wanted))
        found = dict(zip(names, self.session.run(names, feed), strict=True))
        arrays = [found[name] for name in self.results if isinstance(found[name], np.ndarray)]
        vectors = vectors_at(found[wanted[0]], -1, len(tokens), self.time_first) if wanted else []
        return [values.astype(np.float32) for values in arrays], vectors


def _dtype(value: Any) -> np.dtype[Any]:
    name = re.sub(r"tensor\((.*)\)", r"\1", value.type)
    return np.dtype("float32" if name == "float" else name)


def _extra(given: Any, meaning: str, tokens: Ints) -> Array:
    count, length = tokens.shape
    if meaning == _EXTRAS["len"]:
        return np.full(count, length)
    if meaning == _EXTRAS["position"]:
        return np.tile(np.arange(length), (count, 1))
    if len(given.shape) == 2 and not isinstance(given.shape[1], int):
        return np.full(tokens.shape, meaning == _EXTRAS["mask"])
    return np.zeros([size if isinstance(size, int) else count for size in given.shape])  # a state
