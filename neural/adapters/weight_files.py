"""Reading the tensors in a safetensors or .pt file, without running code and without PyTorch.

A .pt file is a pickle, whose tensors point into raw storages beside it. PyTorch's own safe loader
refuses a file at the first object that it does not know, such as a script's arguments. Here no name
in the pickle is ever imported: tensors and dicts are rebuilt, and all else becomes an `_Inert`.
"""

import io
import math
import pickle
import pickletools
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import safetensors

from neuromata.automata.alphabet import listed
from neuromata.automata.arrays import Array
from neuromata.automata.errors import NeuromataError, cause_of
from neuromata.automata.limits import Limits
from neuromata.neural.adapters.state_dict import unsupported

NONLINEARITY = "nonlinearity"
"""The key under which a file may say what the weights of an `nn.RNN` do not show."""

_DTYPES = {"F64": "float64", "F32": "float32", "F16": "float16", "BF16": "bfloat16", "BOOL": "bool"}
_DTYPES |= {"I64": "int64", "I32": "int32", "I16": "int16", "I8": "int8", "U8": "uint8"}
_STORAGES = {"Double": "float64", "Float": "float32", "Half": "float16", "BFloat16": "bfloat16"}
_STORAGES |= {"Long": "int64", "Int": "int32", "Short": "int16", "Char": "int8", "Byte": "uint8"}
_STORAGES |= {"Bool": "bool"}
_OLD_MAGIC = 0x1950A86A20F9469CFC6C
"""A file from before PyTorch 1.6 starts with this number."""

_SAVE_AGAIN = "torch.save(model.state_dict(), path)"
_KERAS = (
    "this is a Keras model, which only Keras can run; load it there and pass its predictions to "
    "from_function (in a command: a Python file with --run-python), or export it to ONNX"
)


@dataclass(frozen=True)
class StoredWeights:
    tensors: dict[str, Array]
    types: list[str]
    """The types that the tensors were stored in."""
    metadata: Mapping[str, str]


def read_weights(path: Path, limits: Limits) -> StoredWeights:
    """Read a safetensors or .pt file. Its first bytes show which it is."""
    with path.open("rb") as file:
        opening = file.read(9)
    if opening[8:] == b"{":
        return _read_safetensors(path)
    if opening.startswith(b"\x89HDF") or path.suffix.lower() == ".keras":
        raise NeuromataError(_KERAS)
    if opening.startswith(b"version h"):
        raise NeuromataError("this is a Git LFS pointer, and not the weights; run git lfs pull")
    if opening.startswith((b"PK\x03\x04", b"\x80")):
        return _read_pickled(path, opening.startswith(b"PK"), limits)
    return _read_safetensors(path)


def _numbers_in(data: bytes, dtype: str) -> Array:
    values: Array
    if dtype == "bfloat16":  # the upper half of a float32
        values = (np.frombuffer(data, "<u2").astype("<u4") << 16).view("<f4")
    else:
        values = np.frombuffer(data, np.dtype(dtype).newbyteorder("<"))
    return values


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
        if view["dtype"] not in _DTYPES:
            raise NeuromataError(f"the tensor {name!r} has the unsupported type {view['dtype']}")
        tensors[name] = np.reshape(_numbers_in(view["data"], _DTYPES[view["dtype"]]), view["shape"])
    if "neuromata" not in metadata:
        # `save_model` keeps one of two tied tensors, and notes the other's name in the metadata.
        twins = {name: tensors[kept] for name, kept in metadata.items() if kept in tensors}
        tensors = twins | tensors
    return StoredWeights(tensors, [_DTYPES[view["dtype"]] for _, view in views], metadata)


class _Inert(dict[Any, Any]):
    """A stand-in for any object. It keeps items, as it may be a dict, and ignores the rest."""

    is_module = False

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__()

    def __call__(self, *_: Any) -> "_Inert":
        return _Inert()

    def __setstate__(self, state: Any) -> None:
        self.is_module = isinstance(state, dict) and "_modules" in state
        if isinstance(state, dict) and NONLINEARITY in state:  # a script's arguments
            self[NONLINEARITY] = state[NONLINEARITY]

    def __hash__(self) -> int:  # type: ignore[override]
        return id(self)

    def extend(self, _: Any) -> None: ...


@dataclass(frozen=True)
class _Tensor:
    """A view into the storage with this key."""

    key: str
    dtype: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def array(self, storages: dict[str, bytes]) -> Array:
        flat = _numbers_in(storages[self.key], self.dtype)
        if math.prod(self.shape) and not flat.size:  # numpy checks the view against any other
            raise ValueError("a tensor has no data")
        offset, *strides = (flat.itemsize * step for step in (self.offset, *self.strides))
        return np.ndarray(self.shape, flat.dtype, flat, offset, strides)


class _Unpickler(pickle.Unpickler):
    """Loads a pickle with a `_Tensor` for each tensor, and an `_Inert` for any other object."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, encoding="latin1")
        self.types: dict[str, str] = {}
        """The type of each storage's numbers, by its key."""
        start = file.tell()
        # A damaged number could otherwise make the unpickler reserve gigabytes.
        for opcode, argument, position in pickletools.genops(file):
            if opcode.name.endswith("PUT") and argument > position:  # type: ignore[operator]
                raise pickle.UnpicklingError("a reference is out of range")
        file.seek(start)

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("torch") and name.removesuffix("Storage") in _STORAGES:
            return _STORAGES[name.removesuffix("Storage")]
        if module == "torch._utils" and name in ("_rebuild_tensor", "_rebuild_tensor_v2"):
            return lambda storage, *view: _Tensor(*storage, *view[:3]) if storage else _Inert()
        if module == "torch._utils" and name.startswith("_rebuild_parameter"):
            return lambda tensor, *_: tensor
        return type("Inert", (_Inert,), {})  # a class of its own, as a pickle can set attributes

    def persistent_load(self, identity: Any) -> Any:
        if identity[0] == "module":  # an old file's note of a class, with its source
            return identity[1]
        if not isinstance(identity[1], str):
            return None
        self.types[identity[2]] = identity[1]
        return identity[2], identity[1]


def _read_pickled(path: Path, is_zip: bool, limits: Limits) -> StoredWeights:
    """Read the state dict in a .pt file, where it may lie anywhere inside a training checkpoint."""
    try:
        with path.open("rb") as file:
            content, storages = _read_zip(file, limits) if is_zip else _read_old(file)
        tensors = _state_dict(content)
        size = sum(math.prod(tensor.shape) for tensor in tensors.values())
        limits.check("dense_weights", size, f"the file has {size:,} weights")
        arrays = {name: tensor.array(storages) for name, tensor in tensors.items()}
    except NeuromataError:
        raise
    except Exception as error:  # a damaged pickle or archive raises many kinds
        cause = cause_of(error)
        raise NeuromataError(f"not a PyTorch state dict, or a truncated one ({cause})") from None
    types = [tensor.dtype for name, tensor in tensors.items() if "weight" in name]
    named = (settings.get(NONLINEARITY) for _, settings in _dicts_in(content))
    stated = {name for name in named if isinstance(name, str)}
    return StoredWeights(arrays, types, {NONLINEARITY: stated.pop()} if len(stated) == 1 else {})


def _read_zip(file: IO[bytes], limits: Limits) -> tuple[Any, dict[str, bytes]]:
    with zipfile.ZipFile(file) as archive:
        if "model.weights.h5" in archive.namelist():
            raise NeuromataError(_KERAS)
        size = sum(entry.file_size for entry in archive.infolist())
        limits.check("file_bytes", size, f"the file unpacks to {size:,} bytes")
        entries = {name.partition("/")[2]: name for name in archive.namelist()}
        if "constants.pkl" in entries:
            raise NeuromataError(
                "this is a TorchScript program, and loading it would run code; if you trust it, "
                "pass torch.jit.load(path) to from_torch"
            )
        if "byteorder" in entries and archive.read(entries["byteorder"]) != b"little":
            raise NeuromataError("the file is big-endian; save it again as safetensors")
        unpickler = _Unpickler(io.BytesIO(archive.read(entries["data.pkl"])))
        content = unpickler.load()
        return content, {key: archive.read(entries[f"data/{key}"]) for key in unpickler.types}


def _read_old(file: IO[bytes]) -> tuple[Any, dict[str, bytes]]:
    """Read the format from before PyTorch 1.6: five pickles, then each storage after its size."""
    stream = io.BytesIO(file.read())
    if _Unpickler(stream).load() != _OLD_MAGIC:
        raise NeuromataError(f"a pickle that torch.save did not write; use {_SAVE_AGAIN}")
    _version, _system = (_Unpickler(stream).load() for _ in range(2))
    unpickler = _Unpickler(stream)
    content, storages = unpickler.load(), {}
    for key in _Unpickler(stream).load():
        width = np.dtype(unpickler.types[key].replace("bfloat", "float")).itemsize
        storages[key] = stream.read(width * int.from_bytes(stream.read(8), "little"))
    return content, storages


def _state_dict(content: Any) -> dict[str, _Tensor]:
    """Return the file's one dict of tensors that has a recurrent layer."""
    found: dict[str, dict[str, _Tensor]] = {}
    has_module = False
    for place, value in _dicts_in(content):
        has_module |= getattr(value, "is_module", False)
        tensors = {str(key): item for key, item in value.items() if isinstance(item, _Tensor)}
        if any("weight_hh" in key for key in tensors) and tensors not in found.values():
            found[place] = tensors
    if len(found) == 1:
        return found.popitem()[1]
    if found:
        raise NeuromataError(
            f"the file holds {len(found)} state dicts of a recurrent network, under "
            f"{listed(found)}; save the one you want with {_SAVE_AGAIN}"
        )
    if has_module:
        raise NeuromataError(
            "the file pickles a whole module, and loading that would run code; load it yourself "
            f"and pass it to from_torch, or save it again with {_SAVE_AGAIN}"
        )
    raise unsupported("the file holds no state dict with a recurrent layer")


def _dicts_in(content: Any) -> Iterator[tuple[str, dict[Any, Any]]]:
    """Yield every dict nested in `content`, with the path of keys that leads to it."""
    pending, seen = [("", content)], set()
    for place, value in pending:
        if id(value) in seen or not isinstance(value, dict | list | tuple):
            continue
        seen.add(id(value))
        if isinstance(value, dict):
            yield place or "the top level", value
        items = value.items() if isinstance(value, dict) else enumerate(value)
        pending += [(f"{place}.{key}".lstrip(".")[-80:], item) for key, item in items]
