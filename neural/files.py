"""Saving and loading networks. Loading one never runs code.

A network saves itself. To load one, `load_network` recognises what it is given: a folder or a file
of ours goes to its architecture in `registry.py`, and anything else to an adapter.
"""

import json
from collections.abc import Mapping
from pathlib import Path

from neuromata.automata.arrays import Array
from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import PathLike, check_size, naming
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.neural.adapters import hugging_face, onnx, pytorch
from neuromata.neural.adapters.state_dict import from_state_dict
from neuromata.neural.adapters.vocabulary import Interface, Names, Tokens
from neuromata.neural.adapters.weight_files import NONLINEARITY, StoredWeights, read_weights
from neuromata.neural.architectures.fixed import cast_note, settings_in
from neuromata.neural.architectures.recurrent import GATES, chosen_cell
from neuromata.neural.checkpoints.folder import WEIGHTS_FILE, compiled_config
from neuromata.neural.network import Network, check_type, checked_max_length
from neuromata.neural.registry import IN_FILES, IN_FOLDERS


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
    check_type(network)
    network._save_weights(path)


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
    if is_folder and interface == Interface(max_length=max_length):
        config = compiled_config(Path(path))
        for architecture in IN_FOLDERS:
            if architecture._computation.items() <= config.items():
                longest = checked_max_length(max_length)
                return architecture._load(Path(path), config, longest, limits)
    with naming(path):
        if hugging_face.is_hub_name(path) or (is_folder and hugging_face.is_model_folder(path)):
            module, interface = hugging_face.read_model(path, interface, limits)
            return pytorch.from_module(module, interface, shared=False)
        if is_folder and not Path(path, WEIGHTS_FILE).is_file():
            raise NeuromataError(f"the folder has no {WEIGHTS_FILE}, so it holds no network")
        file = Path(path, WEIGHTS_FILE) if is_folder else Path(path)
        check_size(file, limits)
        if file.suffix.lower() == ".onnx":
            return onnx.read_onnx(file, interface, limits)
        stored = read_weights(file, limits)
        interface.check_plain("weights alone")
        try:
            return _from_weights(stored, interface, nonlinearity, embedding)
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
            raise NeuromataError(f"the network's description is damaged: {error!r}") from None


def _from_weights(
    stored: StoredWeights, interface: Interface, nonlinearity: str | None, embedding: str | None
) -> Network:
    """Return the network in a file of weights, which is either ours or a plain state dict."""
    metadata, tensors = stored.metadata, stored.tensors
    inputs, outputs = (
        json.loads(metadata.get(name, "null")) if given is None else given
        for name, given in (("inputs", interface.inputs), ("outputs", interface.outputs))
    )
    if "neuromata" not in metadata:
        # A script may keep a nonlinearity among its arguments even where it trains a GRU.
        if not nonlinearity and _is_elman(tensors):
            nonlinearity = metadata.get(NONLINEARITY, "").strip('"').lower()
        tables = None
        if embedding is not None:
            tables = [] if embedding == "none" else [embedding]
        notes = cast_note(*stored.types)
        return from_state_dict(tensors, inputs, outputs, nonlinearity or None, notes, tables)
    if isinstance(inputs, Mapping):
        raise NeuromataError("a network of ours takes its inputs as names in order, without tokens")
    inputs, count = tuple(inputs), len(json.loads(metadata["inputs"]))
    if len(inputs) != count:
        raise NeuromataError(f"the network reads {count} symbols, but {len(inputs)} are named")
    settings = settings_in(metadata)
    architecture = {each._type: each for each in IN_FILES}[settings.pop("type")]
    if nonlinearity is not None and "cell" in settings:
        settings["cell"] = chosen_cell(GATES[settings["cell"]], nonlinearity)
    arguments = architecture._arguments_from(tensors)
    return architecture(inputs=inputs, outputs=outputs, **settings, **arguments)


def _is_elman(tensors: Mapping[str, Array]) -> bool:
    """Say whether a recurrent weight is square, as it is only in a cell without gates."""
    return any("weight_hh" in name and len(set(t.shape)) == 1 for name, t in tensors.items())
