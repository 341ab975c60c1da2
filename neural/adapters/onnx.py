"""ONNX files as networks, run by ONNX Runtime: other people's, and our own exports."""

import copy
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
from neuromata.automata.errors import NeuromataError, cause_of, import_extra
from neuromata.automata.limits import Limits
from neuromata.neural.adapters.onnx_export import ExportedModel
from neuromata.neural.adapters.runner import (
    FLOAT32_STEP,
    Results,
    Runner,
    padding_in,
    shaken_weights,
    vectors_at,
)
from neuromata.neural.adapters.token_model import TokenModel
from neuromata.neural.adapters.vocabulary import Interface
from neuromata.neural.network import Network

_EXTRAS = {
    "mask|pad": "a mask",
    "pos": "0, 1, 2, …",
    "len": "the lengths",
    "type|segment": "all zeros",
}
"""What an input beside the tokens is given, by a part of its name."""

_FATAL_ONLY = 4
"""ONNX Runtime would otherwise print every error that it also raises."""


def read_onnx(path: Path, interface: Interface, limits: Limits) -> Network:
    """Its graph is the truth, as a module's `forward` is."""
    onnx = import_extra("onnx", "onnx")
    interface.check_on_cpu("an ONNX file")
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
        weights = sum(math.prod(tensor.dims) for tensor in model.graph.initializer)
        limits.check("dense_weights", weights, f"the model has {weights:,} weights")
        onnx.load_external_data_for_model(model, str(path.parent))
        results = [output.name for output in model.graph.output]
        hidden = _head_input(model.graph)
        if hidden and hidden not in results:
            model.graph.output.append(onnx.ValueInfoProto(name=hidden))
        tokens = _token_input(session := _session(model))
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
    runner = OnnxRunner(model, session, results, hidden)
    return TokenModel(_runners(runner, interface.vocabulary.size), interface, "ONNX model", weights)


def _session(model: Any) -> Any:
    runtime = import_extra("onnxruntime", "onnx")
    options = runtime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return runtime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def _meaning(given: Any) -> str | None:
    return next((m for key, m in _EXTRAS.items() if re.search(key, given.name.lower())), None)


def _token_input(session: Any) -> Any:
    """The first input whose name suggests nothing else, of whole numbers if there is one."""
    return min(
        session.get_inputs(),
        key=lambda each: (bool(_meaning(each)), len(each.shape) < 2, "int" not in each.type),
    )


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


def _runners(runner: "OnnxRunner", tokens: int) -> Iterator["OnnxRunner"]:
    shape, width = runner.tokens.shape, None
    if len(shape) == 3:
        width = shape[2] if isinstance(shape[2], int) else tokens
        if 1 < width < tokens:
            raise NeuromataError(f"the model reads {width} tokens, but {tokens} are named")
    for singly, time_first in itertools.product((False, True), repeat=2):
        one_hot = 0 if width == 1 < tokens else width
        yield replace(runner, one_hot=one_hot, time_first=time_first, singly=singly)


@dataclass(frozen=True, eq=False)
class OnnxRunner(Runner):
    model: Any
    session: Any
    results: list[str]
    hidden: str | None
    """The name of the last linear layer's input."""

    @cached_property
    def tokens(self) -> Any:
        return _token_input(self.session)

    def shaken(self, generator: np.random.Generator) -> "OnnxRunner":
        arrays, twin = import_extra("onnx.numpy_helper", "onnx"), copy.deepcopy(self.model)
        for tensor in twin.graph.initializer:
            values = arrays.to_array(tensor)
            if values.ndim > 1 and values.size > 1 and values.dtype.kind == "f":
                values = shaken_weights(values.shape, generator).astype(values.dtype)
                tensor.CopyFrom(arrays.from_array(values, tensor.name))
        return replace(self, model=twin, session=_session(twin))

    def padding(self) -> tuple[int, int] | None:
        graph, arrays = self.model.graph, import_extra("onnx.numpy_helper", "onnx")
        tables = {tensor.name: tensor for tensor in graph.initializer if len(tensor.dims) == 2}
        lookups = (n.input[0] for n in graph.node if n.op_type == "Gather" and n.input[0] in tables)
        name = next(lookups, None)
        return None if name is None else padding_in(arrays.to_array(tables[name]))

    @property
    def has_masks(self) -> bool:
        return any(meaning == "a mask" for _, meaning in self._extras)

    @property
    def _rounding_step(self) -> float:
        halves = any("float16" in output.type for output in self.session.get_outputs())
        return float(np.finfo(np.float16).eps) if halves else FLOAT32_STEP

    @cached_property
    def _extras(self) -> list[tuple[Any, str]]:
        """An input of another name is a mask if it has a number for each token, or else a state."""
        others = (given for given in self.session.get_inputs() if given.name != self.tokens.name)
        return [
            (given, _meaning(given) or ("a mask" if _is_per_token(given) else "all zeros"))
            for given in others
        ]

    @property
    def assumptions(self) -> tuple[str, ...]:
        extras = (
            f"the input {given.name!r} is "
            + (self.mask_meaning(_marks_padding(given)) if meaning == "a mask" else meaning)
            for given, meaning in self._extras
        )
        return *super().assumptions, *extras

    def _extra(self, given: Any, meaning: str, tokens: Ints) -> Array:
        count, length = tokens.shape
        if meaning == _EXTRAS["len"]:
            return np.full(count, length)
        if meaning == _EXTRAS["pos"]:
            return np.tile(np.arange(length), (count, 1))
        if _is_per_token(given):
            return self.mask(tokens, _marks_padding(given)) & (meaning == "a mask")
        return np.zeros([size if isinstance(size, int) else count for size in given.shape])

    def _forward(self, tokens: Ints, place: int | None) -> tuple[Results, Results]:
        if not tokens.size:  # on a recurrent layer, ONNX Runtime would abort the whole process
            raise NeuromataError("it is not run on no tokens")
        feed = {self.tokens.name: self.encoded(tokens).astype(_dtype(self.tokens))}
        for given, meaning in self._extras:
            feed[given.name] = self._extra(given, meaning, tokens).astype(_dtype(given))
        wanted = [self.hidden] if self.hidden and place is not None else []
        names = list(dict.fromkeys(self.results + wanted))
        found = dict(zip(names, self.session.run(names, feed), strict=True))
        arrays = [found[name] for name in self.results if isinstance(found[name], np.ndarray)]
        vectors = vectors_at(found[wanted[0]], -1, len(tokens), self.time_first) if wanted else []
        return [values.astype(np.float32) for values in arrays], vectors


def _dtype(value: Any) -> np.dtype[Any]:
    name = re.sub(r"tensor\((.*)\)", r"\1", value.type)
    return np.dtype("float32" if name == "float" else name)


def _is_per_token(given: Any) -> bool:
    return len(given.shape) == 2 and not isinstance(given.shape[1], int)


def _marks_padding(given: Any) -> bool:
    """What the name suggests. The values decide, where they can."""
    return "pad" in given.name.lower() or "mask" not in given.name.lower()
