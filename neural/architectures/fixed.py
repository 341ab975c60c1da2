"""What the networks whose weights we hold share: they never change, and each is saved as one file.

The file is safetensors. Its metadata has the `inputs`, the `outputs`, and under "neuromata" the
format's version, the architecture's type and its settings, all as JSON.
"""

import json
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import safetensors.numpy
from numpy.typing import ArrayLike

from neuromata.automata.alphabet import checked_names
from neuromata.automata.arrays import Array, Floats, Ints
from neuromata.automata.errors import NeuromataError, WordError
from neuromata.automata.files import PathLike, write_file
from neuromata.neural.network import Network

VERSION = 1

Contents = tuple[dict[str, Any], dict[str, Array]]
"""A network's settings, fit for JSON, and its tensors."""


class FixedNetwork(Network):
    """An immutable network. Kernels cache its weights and proofs read them."""

    max_length = None
    _type: ClassVar[str]
    """The architecture's name in a file."""
    _keywords: ClassVar[tuple[str, ...]]
    """The constructor's keywords, but for the `_notes`. Each is kept as an attribute."""

    def __init__(
        self,
        inputs: Iterable[str],
        outputs: Iterable[str],
        assumptions: Iterable[str],
        ground_truth: Mapping[str, Any] | None,
    ) -> None:
        self.inputs, self.outputs = checked_names(inputs, "input"), checked_names(outputs, "output")
        self._assumptions = checked_names(dict.fromkeys(assumptions), "assumption")
        self.ground_truth = ground_truth

    @property
    def _notes(self) -> dict[str, Any]:
        """The constructor's arguments that change no answer, and so count in no digest."""
        return {"assumptions": self._assumptions, "ground_truth": self.ground_truth}

    @property
    def _arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._keywords}

    def _contents(self) -> Contents:
        """Return what a file holds. Certificates have a digest of it, so it must never change."""
        settings = self._arguments
        del settings["inputs"], settings["outputs"]
        names = [name for name, value in settings.items() if isinstance(value, np.ndarray)]
        tensors = {name: settings.pop(name) for name in names}
        return settings, tensors

    @classmethod
    def _arguments_from(cls, tensors: dict[str, Array]) -> dict[str, Any]:
        """Return the constructor's arguments for a file's tensors."""
        return tensors

    def _save_weights(self, path: PathLike) -> None:
        check_network_path(path)
        settings, tensors = contents_of(self)
        fields = {"neuromata": settings, "inputs": self.inputs, "outputs": self.outputs}
        fields |= {name: note for name, note in self._notes.items() if note}
        metadata = {name: json.dumps(value) for name, value in fields.items()}
        write_file(path, safetensors.numpy.save(tensors, metadata))

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self) or (name != "outputs" and hasattr(type(self), name)):
            raise AttributeError("a network is immutable; a SecondOrderNetwork has replace()")
        vars(self)[name] = value

    def __delattr__(self, name: str) -> None:
        raise AttributeError("a network is immutable")

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._arguments, **self._notes), ()


def contents_of(network: Network) -> Contents:
    """Return all that defines a network beside its symbols, as its file has it."""
    if not isinstance(network, FixedNetwork):
        raise NeuromataError(f"neuromata knows only the answers of {network!r}, and no weights")
    settings, tensors = network._contents()
    return {"version": VERSION, "type": network._type} | settings, tensors


def settings_in(metadata: Mapping[str, str]) -> dict[str, Any]:
    """Return the "type" in a file's metadata, and the constructor's arguments that stand there."""
    settings: dict[str, Any] = json.loads(metadata["neuromata"])
    if (version := settings.pop("version")) != VERSION:
        raise NeuromataError(
            f"format version {version!r} is newer than or unknown to this release, which reads "
            f"version {VERSION}; upgrade neuromata"
        )
    notes = metadata.keys() & {"assumptions", "ground_truth"}
    return settings | {name: json.loads(metadata[name]) for name in notes}


def check_network_path(path: PathLike) -> None:
    """Raise unless the name suits a network's file."""
    if Path(path).suffix.lower() not in (".safetensors", ""):
        raise NeuromataError(
            f"{path}: networks are saved as safetensors; name the file *.safetensors"
        )


def checked_array(values: ArrayLike, name: str, shape: tuple[int | None, ...]) -> Array:
    """Return a read-only float32 copy, if it is finite and has the shape. None fits any size."""
    try:
        with np.errstate(over="ignore"):
            array = np.array(values, np.float32, order="C")
    except (TypeError, ValueError):
        raise NeuromataError(f"{name} must be an array of numbers") from None
    fits = array.ndim == len(shape) and all(
        n in (None, m) for n, m in zip(shape, array.shape, strict=True)
    )
    if not fits:
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        raise NeuromataError(f"{name} has the shape {array.shape}, but must have ({wanted})")
    if not np.isfinite(array).all():
        raise NeuromataError(f"{name} holds NaN or infinite values")
    array.setflags(write=False)
    return array


def cast_note(*types: str) -> list[str]:
    """Return the assumption to record, if any, when weights of these types are cast to float32."""
    others = {name.removeprefix("torch.") for name in types if "float" in name} - {"float32"}
    if not others:
        return []
    return [f"it is run in float32, though its weights are {' and '.join(sorted(others))}"]


def checked_step(states: Floats, symbols: Ints, size: int, lines: int) -> tuple[Floats, Ints]:
    """Return the arguments of a `step` as a kernel needs them, with every index checked."""
    rows = np.ascontiguousarray(states, np.float32)
    indices = np.ascontiguousarray(symbols, np.int64)
    if indices.ndim != 1 or rows.shape != (len(indices), size):
        raise NeuromataError(f"a step takes states of the shape (n, {size}) and n symbols")
    if len(indices) and indices.view(np.uint64).max() >= lines:
        raise WordError(f"a step takes symbol indices from 0 to {lines - 1}")
    return rows, indices
