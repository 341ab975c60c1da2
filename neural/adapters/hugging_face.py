"""Hugging Face models: what their configuration and tokenizer say, and reading them safely.

Only architectures that `transformers` itself has are built, and only from safetensors. A model's
own code is never run, and no pickle is read.
"""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from neuromata.automata.alphabet import listed
from neuromata.automata.errors import NeuromataError, import_extra
from neuromata.automata.files import PathLike, read_text
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.neural.adapters.roles import WAY_IN
from neuromata.neural.adapters.vocabulary import (
    Interface,
    Names,
    cause_of,
    checked_tokens,
    named_tokens,
)

_AUTO_CLASSES = {
    "ForSequenceClassification": "AutoModelForSequenceClassification",
    "ForTokenClassification": "AutoModelForTokenClassification",
    "ForCausalLM": "AutoModelForCausalLM",
    "LMHeadModel": "AutoModelForCausalLM",
}
_TOKENIZER_FILES = "tokenizer.json", "vocab.json", "vocab.txt", "tokenizer.model"
_FETCHED = [
    *("config.json", "model*.safetensors", "model.safetensors.index.json", *_TOKENIZER_FILES),
    *("merges.txt", "tokenizer_config.json", "special_tokens_map.json"),
]
_LOCAL = {"local_files_only": True, "trust_remote_code": False}


def is_hub_name(source: PathLike) -> bool:
    """Whether it has the form owner/model, and cannot be a mistyped path."""
    if not isinstance(source, str) or not re.fullmatch(r"\w[\w-]*/\w[\w.-]*", source):
        return False
    has_suffix = re.search(r"\.[A-Za-z]\w*$", source)
    return not has_suffix and not os.path.lexists(source.partition("/")[0])


def is_model_folder(path: PathLike) -> bool:
    """`PyTorchModelHubMixin` writes a config.json too, but for no model that has a type."""
    return Path(path, "config.json").is_file() and "model_type" in _settings(Path(path))


def configured(interface: Interface, module: Any) -> Interface:
    """With what a Hugging Face model's configuration adds. Any other module adds nothing."""
    config = getattr(module, "config", None)
    if config is None or not hasattr(config, "model_type"):
        return interface
    positions = getattr(config, "max_position_embeddings", None)
    if isinstance(positions, int) and positions > 0:
        interface = replace(interface, positions=positions)
    if (automaton := getattr(config, "automaton", None)) is not None:
        try:
            interface = _of_automaton(interface, automaton, config.bos_token_id)
        except (LookupError, TypeError, AttributeError) as error:
            raise NeuromataError(
                f'the configuration\'s "automaton" is damaged: {error!r}'
            ) from None
    if not interface.language_model or interface.inputs is None:
        return interface
    # A small model often keeps a default from a large one, which it has no token for.
    size, taken = getattr(config, "vocab_size", 0), named_tokens(interface.inputs, "input")[1]
    bos, eos = (
        [token for token in checked_tokens(getattr(config, name, None), name) if token < size]
        for name in ("bos_token_id", "eos_token_id")
    )
    return replace(
        interface,
        bos=bos if interface.bos is None else interface.bos,
        eos=[t for t in eos if t not in taken] if interface.eos is None else interface.eos,
    )


def allow_batches(module: Any) -> None:
    """A causal classifier refuses several words unless it has a padding token, though none pads."""
    config = getattr(module, "config", None)
    classifies = type(module).__name__.endswith("ForSequenceClassification")
    if classifies and config is not None and getattr(config, "pad_token_id", 0) is None:
        config.pad_token_id = -1


def _of_automaton(interface: Interface, automaton: Any, bos: int) -> Interface:
    """A transformer that we compiled answers with a token at each place."""
    known = dict(sorted(automaton["inputs"].items(), key=lambda item: item[1]))
    inputs = known if interface.inputs is None else interface.inputs
    if not isinstance(inputs, Mapping):
        if unknown := [name for name in inputs if name not in known]:
            raise NeuromataError(f"the inputs are {listed(known)}, and not {listed(unknown)}")
        inputs = {name: known[name] for name in inputs}
    interface = replace(
        interface, inputs=inputs, bos=bos if interface.bos is None else interface.bos
    )
    if interface.language_model or automaton.get("kind") == "predictor":
        return replace(interface, language_model=True)
    if isinstance(interface.outputs, Mapping):
        return interface
    order = automaton.get("output_order", automaton["outputs"])
    outputs = {name: automaton["outputs"][name] for name in order}
    kind = automaton.get("kind", "dfa" if set(outputs) == {"reject", "accept"} else "mealy")
    if kind == "dfa":
        outputs = {name: outputs[name] for name in ("reject", "accept")}
    if "undefined" in automaton:
        outputs[automaton["tokens"][automaton["undefined"]]] = automaton["undefined"]
    return replace(interface, outputs=outputs, kind=kind)


def read_model(source: PathLike, interface: Interface, limits: Limits) -> tuple[Any, Interface]:
    """The module in a folder or on the hub, and the interface with its tokenizer's tokens."""
    fetched = not Path(source).is_dir()
    if fetched and interface.inputs is None:
        raise NeuromataError(
            "no such file; if it is a model on the Hugging Face hub, name its tokens with --inputs"
        )
    library = import_extra("transformers", "hf")
    folder = _fetch(str(source)) if fetched else Path(source)
    try:
        with _quietly(library):
            module, predicts = _module(library, folder, limits)
            ours = hasattr(module.config, "automaton")
            if any((folder / name).is_file() for name in _TOKENIZER_FILES) and not ours:
                tokenizer = library.AutoTokenizer.from_pretrained(folder, **_LOCAL)
                interface = _tokenized(interface, tokenizer, predicts)
    except NeuromataError:
        raise
    except Exception as error:  # transformers raises many kinds on a damaged folder
        raise NeuromataError(f"transformers cannot open it ({cause_of(error)})") from None
    if interface.inputs is None and not ours:
        raise NeuromataError("name the tokens that words consist of, with --inputs (inputs=)")
    if predicts:
        return module, replace(interface, language_model=interface.language_model or not ours)
    labels = [label for _, label in sorted(module.config.id2label.items())]
    if interface.outputs is None and len(labels) > 2:
        interface = replace(interface, outputs=labels)
    return module, interface


def _fetch(name: str) -> Path:
    hub = import_extra("huggingface_hub", "hf")
    try:
        return Path(hub.snapshot_download(name, allow_patterns=_FETCHED))
    except Exception as error:  # of the hub's client, or of the HTTP library under it
        raise NeuromataError(
            f"no such file, nor could it be fetched from the Hugging Face hub ({cause_of(error)})"
        ) from None


def _settings(folder: Path) -> dict[str, Any]:
    try:
        settings = json.loads(read_text(folder / "config.json", DEFAULT_LIMITS))
    except (ValueError, RecursionError) as error:
        raise NeuromataError(f"config.json is damaged ({cause_of(error)})") from None
    return settings if isinstance(settings, dict) else {}


def _module(library: Any, folder: Path, limits: Limits) -> tuple[Any, bool]:
    """The model, and whether it is a causal language model."""
    torch, settings = import_extra("torch", "hf"), _settings(folder)
    name = (settings.get("architectures") or ["model of no stated architecture"])[0]
    if "auto_map" in settings and not hasattr(library, name):
        raise NeuromataError(f"a {name} needs its own code, which loading never runs; {WAY_IN}")
    auto = next((auto for ending, auto in _AUTO_CLASSES.items() if name.endswith(ending)), None)
    if auto is None:
        raise NeuromataError(f"a {name} is no classifier or causal language model; {WAY_IN}")
    size = sum(file.stat().st_size for file in folder.glob("model*.safetensors"))
    if not size:
        raise NeuromataError(
            "the folder has no model.safetensors, and a pickle is never loaded; save the model "
            "again with save_pretrained"
        )
    limits.check("file_bytes", size, f"the weights have {size:,} bytes")
    build = getattr(library, auto)
    with torch.device("meta"):  # so that a damaged configuration costs no memory
        config = library.AutoConfig.from_pretrained(folder, attn_implementation="eager", **_LOCAL)
        count = build.from_config(config, trust_remote_code=False).num_parameters()
    if count > size:
        raise NeuromataError(f"config.json describes {count:,} weights, more than the folder has")
    config.use_cache = False
    with torch.random.fork_rng([]):
        module, report = build.from_pretrained(
            folder, config=config, use_safetensors=True, output_loading_info=True, **_LOCAL
        )
    if missing := sorted(report["missing_keys"]):
        raise NeuromataError(f"the weights lack {listed(missing, 3)}, which would be random")
    return module.eval(), auto == _AUTO_CLASSES["ForCausalLM"]


@contextmanager
def _quietly(library: Any) -> Iterator[None]:
    """Without transformers' own log and progress bar, which are put back as they were."""
    logging = library.utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity(logging.CRITICAL)
    if bars:
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def _tokenized(interface: Interface, tokenizer: Any, predicts: bool) -> Interface:
    """Inputs are named as text, and a word gets the tokens that the tokenizer puts around text."""
    inputs: Names | None = interface.inputs
    if inputs is None:
        return interface
    if not isinstance(inputs, Mapping):
        inputs = {name: _token(tokenizer, name) for name in inputs}
    prompt = tokenizer.encode(interface.prompt or "", add_special_tokens=False)
    text = tokenizer.decode(list(inputs.values())[:1])
    marked = tokenizer(text, return_special_tokens_mask=True)
    tokens, special = marked["input_ids"], marked["special_tokens_mask"]
    bos, eos = tokens[: special.index(0)], tokens[len(tokens) - special[::-1].index(0) :]
    if interface.bos is not None:
        bos = list(checked_tokens(interface.bos, "bos"))
    if interface.eos is not None or predicts:
        eos = interface.eos
    given = bos + prompt or interface.bos
    return replace(interface, inputs=inputs, bos=given, eos=eos, prompt=None)


def _token(tokenizer: Any, name: str) -> int:
    token = tokenizer.convert_tokens_to_ids(name)
    if token is not None and tokenizer.convert_ids_to_tokens(token) == name:
        return int(token)
    tokens = tokenizer.encode(name, add_special_tokens=False)
    if len(tokens) != 1 or tokens[0] == tokenizer.unk_token_id:
        pieces = listed(tokenizer.convert_ids_to_tokens(tokens)) or "nothing"
        raise NeuromataError(f"the input {name!r} is not one token; the tokenizer makes {pieces}")
    return int(tokens[0])
