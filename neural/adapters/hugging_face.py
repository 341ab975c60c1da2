"""Reading a Hugging Face model and its tokenizer safely, with the library's own classes.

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

from neuromata.automata.alphabet import checked_names, listed
from neuromata.automata.arrays import Floats
from neuromata.automata.errors import NeuromataError, cause_of, import_extra
from neuromata.automata.files import PathLike, read_text
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.neural.adapters.hugging_face_heads import CAUSAL, MASKED, head_of
from neuromata.neural.adapters.state_dict import unsupported
from neuromata.neural.adapters.token_model import NOT_CAUSAL
from neuromata.neural.adapters.vocabulary import Interface, checked_tokens
from neuromata.neural.architectures.fixed import cast_note

_WEIGHTS = "model*.safetensors"
_LOCAL = {"local_files_only": True, "trust_remote_code": False}


def is_hub_name(source: PathLike) -> bool:
    """Return whether a source has the form owner/model, and cannot be a mistyped path."""
    if not isinstance(source, str) or not re.fullmatch(r"\w[\w-]*/\w[\w.-]*", source):
        return False
    has_suffix = re.search(r"\.[A-Za-z]\w*$", source)
    return not has_suffix and not os.path.lexists(source.partition("/")[0])


def is_model_folder(path: PathLike) -> bool:
    """Return whether a folder is from `transformers`. Others' config.json has no model_type."""
    return Path(path, "config.json").is_file() and "model_type" in _settings(Path(path))


def read_model(source: PathLike, interface: Interface, limits: Limits) -> tuple[Any, Interface]:
    """Return the module in a folder or on the hub, and the interface with its tokens filled in."""
    fetched = not Path(source).is_dir()
    if fetched and interface.inputs is None:
        raise NeuromataError(
            "no such file; if it is a model on the Hugging Face hub, name its tokens with --inputs"
        )
    library = import_extra("transformers", "hf")
    folder = _fetch(str(source)) if fetched else Path(source)
    with _opening(library):
        stored = _settings(folder)
        module = _module(library, folder, stored, limits)
        if hasattr(module.config, "automaton"):  # we compiled it, so it names its own tokens
            return module, interface
        if interface.inputs is None:
            raise NeuromataError("name the tokens that words consist of, with --inputs (inputs=)")
        notes = cast_note(str(stored.get("dtype") or stored.get("torch_dtype")))
        tokenizer = _tokenizer(library, source, folder, module.config)
        if tokenizer is None and not isinstance(interface.inputs, Mapping):
            notes.append("the inputs are the tokens 0, 1, 2, …, as it has no tokenizer")
        predicts = interface.language_model or head_of(stored["architectures"][0]) == CAUSAL
        interface = replace(interface, notes=tuple(notes), language_model=predicts)
        return module, _tokenized(interface, tokenizer) if tokenizer else interface


def causal_model(settings: Mapping[str, Any], tensors: Mapping[str, Floats]) -> Any:
    """Build the language model that has these entries in its config.json, and these weights."""
    library, torch = import_extra("transformers", "hf"), import_extra("torch", "hf")
    if (name := settings["model_type"]) not in library.CONFIG_MAPPING:
        raise NeuromataError(f"transformers {library.__version__} has no {name}; upgrade it")
    with _opening(library):
        build = library.MODEL_FOR_CAUSAL_LM_MAPPING[library.CONFIG_MAPPING[name]]
        # The entries left out can make it fetch a kernel. Eager attention is quadratic in memory.
        public = {k: v for k, v in settings.items() if not k.startswith(("_", "quantization"))}
        public["attn_implementation"] = "sdpa" if build._supports_sdpa else "eager"
        weights = {key: torch.tensor(values) for key, values in tensors.items()}
        size = sum(values.nbytes for values in tensors.values())
        config = library.AutoConfig.for_model(**public)
        module = _filled(build, config, size, None, state_dict=weights)
        module(torch.zeros((1, 2), dtype=torch.int64))  # its first run logs which kernels it lacks
        return module


def _fetch(name: str) -> Path:
    """Download a model's settings and weights. Its tokenizer fetches its own files."""
    hub = import_extra("huggingface_hub", "hf")
    try:
        return Path(hub.snapshot_download(name, allow_patterns=["*config.json", f"{_WEIGHTS}*"]))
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


def _module(library: Any, folder: Path, settings: dict[str, Any], limits: Limits) -> Any:
    """Load the model in a folder, or raise if that would run its code or read a pickle."""
    name = (settings.get("architectures") or ["model of no stated architecture"])[0]
    if "auto_map" in settings and not hasattr(library, name):
        raise unsupported(f"a {name} needs its own code, which loading never runs")
    if (head := head_of(name)) == MASKED:
        raise NeuromataError(NOT_CAUSAL)
    if head is None:
        raise unsupported(f"a {name} is no classifier or causal language model")
    size = sum(file.stat().st_size for file in folder.glob(_WEIGHTS))
    if not size:
        raise NeuromataError(
            "the folder has no model.safetensors, and a pickle is never loaded; save the model "
            "again with save_pretrained"
        )
    limits.check("file_bytes", size, f"the weights have {size:,} bytes")
    config = library.AutoConfig.from_pretrained(folder, attn_implementation="eager", **_LOCAL)
    return _filled(getattr(library, name), config, size, folder, use_safetensors=True)


def _filled(build: Any, config: Any, size: int, folder: Path | None, **source: Any) -> Any:
    """Build the model in float32, and raise unless a source of `size` bytes fills every weight."""
    torch = import_extra("torch", "hf")
    with torch.device("meta"):  # so that a damaged configuration costs no memory
        count = build(config).num_parameters()
    if count > size:
        raise NeuromataError(f"config.json describes {count:,} weights, more than the folder has")
    config.use_cache = False
    choices = {"dtype": torch.float32, "output_loading_info": True, **source, **_LOCAL}
    with torch.random.fork_rng([]):
        module, report = build.from_pretrained(
            folder, config=config, ignore_mismatched_sizes=True, **choices
        )
    if report["mismatched_keys"]:
        raise NeuromataError("the weights do not have the shapes that config.json describes")
    if missing := sorted(report["missing_keys"]):
        raise NeuromataError(f"the weights lack {listed(missing, 3)}, which would be random")
    return module.eval()


@contextmanager
def _opening(library: Any) -> Iterator[None]:
    """Silence the log and progress bars of `transformers`, and turn its errors into ours."""
    logging = library.utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity(logging.CRITICAL)
    if bars:
        logging.disable_progress_bar()
    try:
        yield
    except NeuromataError:
        raise
    except Exception as error:  # transformers raises many kinds on a damaged folder
        raise NeuromataError(f"transformers cannot open it ({cause_of(error)})") from None
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def _tokenizer(library: Any, source: PathLike, folder: Path, config: Any) -> Any:
    """Return the model's tokenizer, or None if it has none. A damaged one is an error."""
    # Without a tokenizer's files, `transformers` either fails or makes an empty one.
    try:
        tokenizer = library.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    except Exception:
        classes = library.PreTrainedTokenizerFast, library.TOKENIZER_MAPPING.get(type(config), None)
        files = (name for c in classes for name in getattr(c, "vocab_files_names", {}).values())
        settings = library.models.auto.tokenization_auto.get_tokenizer_config(folder)
        if settings or any((folder / name).exists() for name in files):
            raise
        return None
    return tokenizer if len(tokenizer) > len(set(tokenizer.all_special_ids)) + 1 else None


def _tokenized(interface: Interface, tokenizer: Any) -> Interface:
    """Fill in the tokens of the inputs and the prompt, and those that go around any text."""
    inputs, notes = interface.inputs or (), interface.notes
    if not isinstance(inputs, Mapping):
        found = {name: _token_of_text(tokenizer, name) for name in checked_names(inputs, "input")}
        inputs = {n: _entry(tokenizer, n) if token is None else token for n, token in found.items()}
        if entries := [name for name, token in found.items() if token is None]:
            notes += (f"the vocabulary's entry is meant by {listed(entries)}, as text is split",)
    prompt = tokenizer.encode(interface.prompt or "", add_special_tokens=False)
    text = tokenizer.decode(list(inputs.values())[:1])
    marked = tokenizer(text if text.strip() else "a", return_special_tokens_mask=True)
    tokens, special = marked["input_ids"], marked["special_tokens_mask"]
    bos, eos = tokens[: special.index(0)], tokens[len(tokens) - special[::-1].index(0) :]
    if interface.bos is not None:
        bos = list(checked_tokens(interface.bos, "bos"))
    if interface.eos is not None or interface.language_model:
        eos = interface.eos
    given = bos + prompt or interface.bos  # None lets a language model's own settings supply it
    return replace(interface, inputs=inputs, bos=given, eos=eos, prompt=None, notes=notes)


def _token_of_text(tokenizer: Any, text: str) -> int | None:
    tokens = tokenizer.encode(text, add_special_tokens=False)
    is_unknown = tokens == [tokenizer.unk_token_id] and text != tokenizer.unk_token
    return int(tokens[0]) if len(tokens) == 1 and not is_unknown else None


def _entry(tokenizer: Any, name: str) -> int:
    """Return the token of a vocabulary entry such as ##ing, or raise if there is none."""
    token = tokenizer.convert_tokens_to_ids(name)
    if token is not None and tokenizer.convert_ids_to_tokens(token) == name:
        text = tokenizer.decode([token])  # a byte-level vocabulary's þ is a byte of another letter
        if len(name) > 1 or text.strip() in (name, ""):
            return int(token)
    pieces = listed(tokenizer.tokenize(name)) or "nothing"
    raise NeuromataError(f"the input {name!r} is not one token; the tokenizer makes {pieces}")
