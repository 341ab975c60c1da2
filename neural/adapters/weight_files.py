"""The tensors in a file of weights, whichever program saved it."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from neuromata.automata.errors import NeuromataError
from neuromata.automata.limits import Limits
from neuromata.neural.adapters.checkpoint import StoredWeights, numbers_in, read_checkpoint

_TYPES = {"F64": "float64", "F32": "float32", "F16": "float16", "BF16": "bfloat16", "BOOL": "bool"}
_TYPES |= {"I64": "int64", "I32": "int32", "I16": "int16", "I8": "int8", "U8": "uint8"}

_KERAS = (
    "this is a Keras model, which only Keras can run; load it there and pass its predictions to "
    "from_function (in a command: a Python file with --run-python), or export it to ONNX"
)


def read_weights(path: Path, limits: Limits) -> StoredWeights:
    """A safetensors or .pt file, told by its first bytes."""
    with path.open("rb") as file:
        opening = file.read(9)
    if opening[8:] == b"{":
        return _read_safetensors(path)
    if opening.startswith(b"\x89HDF") or path.suffix.lower() == ".keras" or _is_keras_zip(path):
        raise NeuromataError(_KERAS)
    if opening.startswith(b"version h"):
        raise NeuromataError("this is a Git LFS pointer, and not the weights; run git lfs pull")
    if opening.startswith((b"PK\x03\x04", b"\x80")):
        return read_checkpoint(path, limits)
    return _read_safetensors(path)


def _is_keras_zip(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return "model.weights.h5" in archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return False


def _read_safetensors(path: Path) -> StoredWeights:
    library: Any = safetensors
    try:
        with library.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
        views = sorted(library.deserialize(path.read_bytes()))
    except library.SafetensorError as error:
        raise NeuromataError(f"not a network file, or a truncated one ({error})") from None
    tensors = {}
    for name, view in views:
        if view["dtype"] not in _TYPES:
            raise NeuromataError(f"the tensor {name!r} has the unsupported type {view['dtype']}")
        tensors[name] = np.reshape(numbers_in(view["data"], _TYPES[view["dtype"]]), view["shape"])
    if "neuromata" not in metadata:
        # `save_model` keeps one of two tied tensors, and notes the other's name in the metadata.
        twins = {name: tensors[kept] for name, kept in metadata.items() if kept in tensors}
        tensors = twins | tensors
    return StoredWeights(tensors, [_TYPES[view["dtype"]] for _, view in views], metadata)
