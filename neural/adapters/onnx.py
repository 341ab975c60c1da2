"""ONNX files as networks, run by ONNX Runtime.

Another producer's file is probed as a PyTorch module is. A file from `export_onnx` describes itself
in its metadata, so that the export can be checked like any other network.
"""

import copy
import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from neuromata.automata.alphabet import checked_names
from neuromata.automata.arrays import Array, Floats, Ints
from neuromata.automata.errors import NeuromataError, cause_of, import_extra
from neuromata.automata.kind_traits import DECISIONS, kind_of
from neuromata.automata.limits import Limits
from neuromata.neural.adapters.runner import (
    FLOAT32_EPSILON,
    LENGTHS,
    MASK,
    Runner,
    calling,
    padding_in,
    random_weights,
    vectors_at,
)
from neuromata.neural.adapters.token_model import TokenModel
from neuromata.neural.adapters.vocabulary import Interface
from neuromata.neural.decoding import Decoder
from neuromata.neural.network import Network
from neuromata.neural.traits import Traits
from neuromata.neural.word_model import CALL_COST, Evaluation, WordModel

_POSITIONS, _ZEROS = "0, 1, 2, …", "all zeros"
_EXTRAS = {"mask|pad": MASK, "pos": _POSITIONS, "len": LENGTHS, "type|segment": _ZEROS}
"""What an input beside the tokens is given, by a part of its name."""

_CONTROL_THRESHOLD = 0.5
"""An export's control units are sigmoids, which count as high above this."""

_FATAL_ONLY = 4
"""ONNX Runtime would otherwise print every error that it also raises."""


def read_onnx(path: Path, interface: Interface, limits: Limits) -> Network:
    """Return the network that runs an ONNX file's graph."""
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
    if model.producer_name == "neuromata":
        metadata = {entry.key: entry.value for entry in model.metadata_props}
        return ExportedModel(session, metadata, interface, weights)
    fixed = [size for size in tokens.shape[:2] if isinstance(size, int) and size != 1]
    if fixed or len(tokens.shape) not in (2, 3):
        raise NeuromataError(
            f"its input {tokens.name!r} has the shape {tokens.shape}, but words need (batch, "
            "length) or (batch, length, symbols), with any length; export it with dynamic axes"
        )
    one_hot = _one_hot_width(tokens.shape, interface.vocabulary.size)
    runners = OnnxRunner(model, session, results, hidden).variants([one_hot])
    return TokenModel(runners, interface, "ONNX model", weights)


def _session(model: Any) -> Any:
    runtime = import_extra("onnxruntime", "onnx")
    options = runtime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return runtime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def _meaning(given: Any) -> str | None:
    """Return what an input is to be given, if its name suggests that it is not the tokens."""
    return next((m for key, m in _EXTRAS.items() if re.search(key, given.name.lower())), None)


def _token_input(session: Any) -> Any:
    """Return the tokens' input: the first whose name suggests nothing else, integers preferred."""
    return min(
        session.get_inputs(),
        key=lambda each: (bool(_meaning(each)), len(each.shape) < 2, "int" not in each.type),
    )


def _head_input(graph: Any) -> str | None:
    """Return the name of the last linear layer's input, which serves as the hidden vector."""
    constants = {tensor.name for tensor in graph.initializer}
    products = [node for node in graph.node if node.op_type in ("Gemm", "MatMul")]
    return next((node.input[0] for node in products[::-1] if node.input[1] in constants), None)


def _one_hot_width(shape: list[Any], tokens: int) -> int | None:
    """Return `Runner.one_hot` for an input of this shape."""
    if len(shape) == 2:
        return None
    width = shape[2] if isinstance(shape[2], int) else tokens
    if 1 < width < tokens:
        raise NeuromataError(f"the model reads {width} tokens, but {tokens} are named")
    return 0 if width == 1 < tokens else width


@dataclass(frozen=True, eq=False)
class OnnxRunner(Runner):
    """Calls an ONNX session. `results` names the graph's outputs, and `hidden` its head's input."""

    model: Any
    session: Any
    results: list[str]
    hidden: str | None

    @cached_property
    def _tokens(self) -> Any:
        return _token_input(self.session)

    def random_copies(self, generator: np.random.Generator) -> Iterator[Self]:
        arrays = import_extra("onnx.numpy_helper", "onnx")
        while True:
            model = copy.deepcopy(self.model)
            for tensor in model.graph.initializer:
                values = arrays.to_array(tensor)
                if values.ndim > 1 and values.size > 1 and values.dtype.kind == "f":
                    values = random_weights(values.shape, generator).astype(values.dtype)
                    tensor.CopyFrom(arrays.from_array(values, tensor.name))
            yield replace(self, model=model, session=_session(model))

    def padding(self) -> tuple[int, int] | None:
        graph, arrays = self.model.graph, import_extra("onnx.numpy_helper", "onnx")
        tables = {tensor.name: tensor for tensor in graph.initializer if len(tensor.dims) == 2}
        lookups = (n.input[0] for n in graph.node if n.op_type == "Gather" and n.input[0] in tables)
        name = next(lookups, None)
        return None if name is None else padding_in(arrays.to_array(tables[name]))

    @property
    def _epsilon(self) -> float:
        halves = any("float16" in output.type for output in self.session.get_outputs())
        return float(np.finfo(np.float16).eps) if halves else FLOAT32_EPSILON

    @cached_property
    def extras(self) -> dict[str, str]:
        # An input of an unknown name is a mask if it has a number for each token, or else a state.
        return {
            given.name: _meaning(given) or (MASK if _is_per_token(given) else _ZEROS)
            for given in self.session.get_inputs()
            if given.name != self._tokens.name
        }

    def _input(self, given: Any, tokens: Ints) -> Array:
        (count, length), meaning = tokens.shape, self.extras.get(given.name)
        if meaning is None:
            return self.encoded(tokens)
        if meaning == LENGTHS:
            return np.full(count, length)
        if meaning == _POSITIONS:
            return np.tile(np.arange(length), (count, 1))
        if _is_per_token(given):
            return self.mask(given.name, tokens) if meaning == MASK else np.zeros(tokens.shape)
        return np.zeros([size if isinstance(size, int) else count for size in given.shape])

    def _forward(self, tokens: Ints, place: int | None) -> tuple[list[Floats], list[Floats]]:
        if not tokens.size:  # on a recurrent layer, ONNX Runtime would abort the whole process
            raise NeuromataError("it is not run on no tokens")
        inputs = self.session.get_inputs()
        feed = {given.name: self._input(given, tokens).astype(_dtype(given)) for given in inputs}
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


class ExportedModel(WordModel):
    """A file from `export_onnx`. Its metadata has the names, the controls and the first scores."""

    stepwise = True
    source = "ONNX export"

    def __init__(
        self, session: Any, metadata: Mapping[str, str], interface: Interface, weights: int
    ) -> None:
        interface.check_plain("a network that we exported")
        self._session, self._weights = session, weights
        try:
            stored = {key: json.loads(value) for key, value in metadata.items()}
            self._controls = tuple(stored.get("controls", ()))
            first = [*stored["initial_scores"], *stored.get("initial_controls", ())]
            self._first = np.array(first, np.float32)
            self._start = stored.get("initial_state")
            accepts = stored["outputs"] == list(DECISIONS)
            self._kind = str(stored.get("kind", "dfa" if accepts else "mealy"))
            self.inputs = _renamed(stored["inputs"], interface.inputs, "input")
            outputs = () if self.is_acceptor else stored["outputs"]
            self.outputs = _renamed(outputs, interface.outputs, "output")
            needs_loop = kind_of(self).epsilon_moves or set(self._controls) - {"defined"}
        except (LookupError, TypeError, ValueError, RecursionError) as error:
            raise NeuromataError(f"the network's description is damaged: {error!r}") from None
        if needs_loop:
            raise NeuromataError(
                "an export with ε-moves or silent steps leaves the loop to its caller; open the "
                "network's safetensors file instead"
            )

    @property
    def kind(self) -> str:
        return self._kind

    @property
    def _score_count(self) -> int:
        return len(self._first)

    @cached_property
    def _traits(self) -> Traits:
        return Traits(
            decoder=Decoder(
                self.is_acceptor, self._controls, _CONTROL_THRESHOLD, _CONTROL_THRESHOLD
            ),
            step_cost=CALL_COST + self._weights // 16,
            answers_empty=not kind_of(self).outputs_on_edges,
            assumptions=("the largest score is the output",),
        )

    def _evaluate_batch(self, words: Ints, hidden: bool) -> Evaluation:
        feed = {"symbols": words.astype(np.int64)}
        names = ["scores", "controls"] if self._controls else ["scores"]
        with calling(words):
            if self._start is not None:
                feed["state"] = np.tile(np.array(self._start, np.float32), (len(words), 1))
            found = self._session.run(names, feed)
            first = np.tile(self._first, (len(words), 1, 1))
            scores = np.concatenate([first, np.concatenate(found, axis=2)], axis=1)
        if kind_of(self).predicts:
            scores /= scores.sum(axis=2, keepdims=True)
        return Evaluation(scores)


def _renamed(stored: Any, given: Any, what: str) -> tuple[str, ...]:
    names = checked_names(stored if given is None else given, what)
    if len(names) != len(stored) or isinstance(given, Mapping):
        raise NeuromataError(f"the network has {len(stored)} {what}s; name them all, in order")
    return names
