"""Network files: ours, and other people's. Loading one never runs code."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.numpy

from neuromata.automata.arrays import Array
from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import PathLike, check_size, naming, write_file
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.neural.adapters import hugging_face, onnx, pytorch
from neuromata.neural.adapters.checkpoint import NONLINEARITY, StoredWeights
from neuromata.neural.adapters.state_dict import from_state_dict
from neuromata.neural.adapters.vocabulary import Interface, Names, Tokens
from neuromata.neural.adapters.weight_files import read_weights
from neuromata.neural.architectures.fixed import cast_note
from neuromata.neural.architectures.recurrent import GATES, chosen_cell
from neuromata.neural.architectures.registry import ARCHITECTURES, architecture_of
from neuromata.neural.checkpoints.base import Checkpoint
from neuromata.neural.checkpoints.folder import (
    is_compiled_folder,
    read_folder,
    write_folder,
)
from neuromata.neural.network import Network, checked_max_length
from neuromata.neural.readouts import traits_of
from neuromata.neural.sigmoids import SIGMOIDS

VERSION = 1

_NOTES = ("assumptions", "ground_truth")
"""Optional metadata beside the settings, so that it changes neither the version nor a digest."""

_FOLDER_WEIGHTS = "model.safetensors"


def describe(network: Network) -> tuple[dict[str, Any], dict[str, Array]]:
    """All that defines a network: its settings, fit for JSON, and its tensors."""
    architecture = architecture_of(network)
    if architecture is None:
        raise NeuromataError(f"neuromata knows only the answers of {network!r}, and no weights")
    settings, tensors = architecture.contents(network)
    return {"version": VERSION, "type": architecture.name} | settings, tensors


def check_network_path(path: PathLike) -> None:
    if Path(path).suffix.lower() not in (".safetensors", ""):
        raise NeuromataError(
            f"{path}: networks are saved as safetensors; name the file *.safetensors"
        )


def save_network(network: Network, path: PathLike) -> None:
    """Write a safetensors file. That of an RNN, GRU or LSTM is also a plain state dict.

    A compiled transformer, Mamba or DeltaNet is written as a Hugging Face folder.

    Raises:
        NeuromataError: for a model that is run as it is, such as a function or most modules.

    >>> import os, tempfile, neuromata as nm
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_network(nm.compile_machine(nm.from_regex("a*b")), f"{folder}/n.safetensors")
    ...     os.listdir(folder)
    ['n.safetensors']
    """
    if isinstance(network, Checkpoint):
        write_folder(network, path)
        return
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
    inputs: Names | None = None,
    outputs: Names | None = None,
    nonlinearity: str | None = None,
    *,
    bos: Tokens = None,
    eos: Tokens = None,
    max_length: int | None = None,
    language_model: bool = False,
    prompt: str | None = None,
    scores: str | None = None,
    device: str | None = None,
    embedding: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Network:
    """Read a network of ours, a PyTorch state dict, an ONNX file or a Hugging Face model.

    A name such as "distilbert/distilgpt2" that is no path here is fetched from the hub.

    Args:
        inputs: the symbol for each input index, or {name: token}, in place of those in the file.
        outputs: the name of each class. A head of one or two logits without any is an acceptor.
        nonlinearity: "tanh" or "relu", which the weights of an `nn.RNN` do not show.
        embedding: the name of a state dict's `nn.Embedding`, or "none", where shapes leave doubt.
        bos, eos, max_length, language_model, scores: as in `from_torch`, for ONNX and Hugging Face.
        device: where a Hugging Face model runs, such as "cuda".
        prompt: text that a Hugging Face model reads before each word.

    Raises:
        NeuromataError: if the file is damaged, or holds a model that its weights do not define.
        LimitError: if it is larger than `limits` allow.

    >>> import tempfile, neuromata as nm
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_network(nm.compile_machine(nm.from_regex("a*b")), f"{folder}/n.safetensors")
    ...     load_network(f"{folder}/n.safetensors").accepts("aab")
    True
    """
    interface = Interface(
        inputs=inputs,
        outputs=outputs,
        bos=bos,
        eos=eos,
        max_length=max_length,
        language_model=language_model,
        prompt=prompt,
        scores=scores,
        device=device,
    )
    if hasattr(path, "state_dict"):
        return pytorch.from_module(path, interface, nonlinearity)
    is_folder = Path(path).is_dir()
    if is_folder and interface == Interface(max_length=max_length) and is_compiled_folder(path):
        network, longest = read_folder(path, limits), checked_max_length(interface.max_length)
        is_shorter = longest is not None and longest < (network.max_length or math.inf)
        return network.shortened(longest) if longest and is_shorter else network
    with naming(path):
        if hugging_face.is_hub_name(path) or (is_folder and hugging_face.is_model_folder(path)):
            module, interface = hugging_face.read_model(path, interface, limits)
            return pytorch.from_module(module, interface, shared=False)
        if is_folder and not Path(path, _FOLDER_WEIGHTS).is_file():
            raise NeuromataError(f"the folder has no {_FOLDER_WEIGHTS}, so it holds no network")
        file = Path(path, _FOLDER_WEIGHTS) if is_folder else Path(path)
        check_size(file, limits)
        if file.suffix.lower() == ".onnx":
            return onnx.read_onnx(file, interface, limits)
        stored = read_weights(file, limits)
        interface.check_plain("weights alone")
        try:
            return _assemble(stored, interface, nonlinearity, embedding)
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
            raise NeuromataError(f"the network's description is damaged: {error!r}") from None


def _is_elman(tensors: Mapping[str, Array]) -> bool:
    """A script may keep a nonlinearity among its arguments even where it trains a GRU."""
    return any("weight_hh" in name and len(set(t.shape)) == 1 for name, t in tensors.items())


def _assemble(
    stored: StoredWeights, interface: Interface, nonlinearity: str | None, embedding: str | None
) -> Network:
    metadata, tensors = stored.metadata, stored.tensors
    inputs, outputs = (
        json.loads(metadata.get(name, "null")) if given is None else given
        for name, given in (("inputs", interface.inputs), ("outputs", interface.outputs))
    )
    if "neuromata" not in metadata:
        stated = metadata.get(NONLINEARITY, "").strip('"').lower()
        nonlinearity = nonlinearity or (stated if _is_elman(tensors) else None) or None
        tables = None if embedding is None else [embedding] * (embedding != "none")
        notes = cast_note(*stored.types)
        return from_state_dict(tensors, inputs, outputs, nonlinearity, notes, tables)
    if isinstance(inputs, Mapping):
        raise NeuromataError("a network of ours takes its inputs as names in order, without tokens")
    inputs, count = tuple(inputs), len(json.loads(metadata["inputs"]))
    if len(inputs) != count:
        raise NeuromataError(f"the network reads {count} symbols, but {len(inputs)} are named")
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
