"""Network files: our safetensors, and PyTorch state dicts. Loading one never runs code."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from neuromata.automata.arrays import Array
from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import PathLike, check_size, naming, write_file
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.neural.adapters.state_dict import chosen_cell, from_state_dict
from neuromata.neural.architectures.recurrent import GATES
from neuromata.neural.architectures.registry import ARCHITECTURES, architecture_of
from neuromata.neural.architectures.transformer import Transformer
from neuromata.neural.architectures.transformer_folder import (
    is_compiled_folder,
    read_folder,
    write_folder,
)
from neuromata.neural.network import Network
from neuromata.neural.readouts import traits_of
from neuromata.neural.sigmoids import SIGMOIDS

VERSION = 1

_NOTES = ("assumptions", "ground_truth")
"""Optional metadata beside the settings, so that it changes neither the version nor a digest."""

_DTYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "I64": "<i8", "I32": "<i4", "BOOL": "?"}


def describe(network: Network) -> tuple[dict[str, Any], dict[str, Array]]:
    """All that defines a network: its settings, fit for JSON, and its tensors."""
    architecture = architecture_of(network)
    if architecture is None:
        raise NeuromataError(f"a {type(network).__name__} has no weights that neuromata knows")
    settings, tensors = architecture.contents(network)
    return {"version": VERSION, "type": architecture.name} | settings, tensors


def check_network_path(path: PathLike) -> None:
    if Path(path).suffix.lower() not in (".safetensors", ""):
        raise NeuromataError(
            f"{path}: networks are saved as safetensors; name the file *.safetensors"
        )


def save_network(network: Network, path: PathLike) -> None:
    """Write a safetensors file. That of an RNN, GRU or LSTM is also a plain state dict."""
    if isinstance(network, Transformer):
        return write_folder(network, path)
    check_network_path(path)
    with naming(path):
        settings, tensors = describe(network)
        if (sigmoid := getattr(network, "sigmoid", None)) and SIGMOIDS.get(sigmoid.name) != sigmoid:
            raise NeuromataError(
                f"a file holds no code, so it cannot hold your sigmoid {sigmoid.name!r}"
            )
    fields = {"neuromata": settings, "inputs": network.inputs, "outputs": network.outputs}
    metadata = {name: json.dumps(value) for name, value in fields.items()}
    notes = traits_of(network).assumptions, getattr(network, "ground_truth", None)
    metadata |= {name: json.dumps(note) for name, note in zip(_NOTES, notes, strict=True) if note}
    write_file(path, safetensors.numpy.save(tensors, metadata))


def load_network(
    path: PathLike,
    inputs: Iterable[str] | None = None,
    outputs: Iterable[str] | None = None,
    nonlinearity: str | None = None,
    *,
    limits: Limits = DEFAULT_LIMITS,
) -> Network:
    """Read a network of ours, or a PyTorch RNN, GRU or LSTM from safetensors or a .pt file.

    Args:
        inputs: the symbol for each input index, in place of those in the file.
        outputs: the name of each class. A head of one or two logits without any is an acceptor.
        nonlinearity: "tanh" or "relu", which the weights of an `nn.RNN` do not show.
    """
    if hasattr(path, "state_dict"):
        from neuromata.neural.adapters.pytorch import from_torch

        return from_torch(path, inputs, outputs)
    if Path(path).is_dir() and is_compiled_folder(path):
        return read_folder(path, limits)
    with naming(path):
        check_size(path, limits)
        with Path(path).open("rb") as file:
            opening = file.read(9)
        if opening.startswith((b"PK\x03\x04", b"\x80")) and opening[8:] != b"{":
            from neuromata.neural.adapters.checkpoint import read_checkpoint

            return from_state_dict(read_checkpoint(path), inputs, outputs, nonlinearity)
        metadata, tensors = _read_safetensors(Path(path))
        try:
            return _assemble(metadata, tensors, inputs, outputs, nonlinearity)
        except (
            KeyError,
            TypeError,
            ValueError,
            IndexError,
            AttributeError,
            RecursionError,
        ) as error:
            raise NeuromataError(f"the network's description is damaged: {error!r}") from None


def _read_safetensors(path: Path) -> tuple[Mapping[str, str], dict[str, Array]]:
    library: Any = safetensors
    try:
        with library.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
        views = library.deserialize(path.read_bytes())
    except library.SafetensorError as error:
        raise NeuromataError(f"not a network file, or a truncated one ({error})") from None
    tensors = {}
    for name, view in sorted(views):
        if view["dtype"] == "BF16":  # the upper half of a float32
            values = (np.frombuffer(view["data"], "<u2").astype("<u4") << 16).view("<f4")
        elif view["dtype"] in _DTYPES:
            values = np.frombuffer(view["data"], _DTYPES[view["dtype"]])
        else:
            raise NeuromataError(f"the tensor {name!r} has the unsupported type {view['dtype']}")
        tensors[name] = values.reshape(view["shape"])
    return metadata, tensors


def _assemble(
    metadata: Mapping[str, str],
    tensors: dict[str, Any],
    inputs: Iterable[str] | None,
    outputs: Iterable[str] | None,
    nonlinearity: str | None,
) -> Network:
    inputs = json.loads(metadata.get("inputs", "null")) if inputs is None else inputs
    outputs = json.loads(metadata.get("outputs", "null")) if outputs is None else outputs
    if "neuromata" not in metadata:
        return from_state_dict(tensors, inputs, outputs, nonlinearity)
    settings = json.loads(metadata["neuromata"])
    if (version := settings.pop("version")) != VERSION:
        raise NeuromataError(
            f"format version {version!r} is newer than or unknown to this release, which reads "
            f"version {VERSION}; upgrade neuromata"
        )
    architecture = ARCHITECTURES[settings.pop("type")]
    if nonlinearity is not None and "cell" in settings:
        settings["cell"] = chosen_cell(GATES[settings["cell"]], nonlinearity)
    settings |= {name: json.loads(metadata[name]) for name in _NOTES if name in metadata}
    network: Network = architecture.network_class(
        inputs=inputs, outputs=outputs, **settings, **architecture.arguments(tensors)
    )
    return network
