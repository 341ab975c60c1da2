"""A compiled transformer as a Hugging Face folder, written and read without their libraries."""

import json
import secrets
import shutil
from pathlib import Path
from typing import Any

import safetensors.numpy

from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import PathLike, check_writable, naming, read_text, write_files
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.neural.architectures.transformer import Transformer, Vocabulary
from neuromata.neural.architectures.transformer_card import model_card

_COMPUTATION = {
    "model_type": "gpt2",
    "activation_function": "relu",
    "n_head": 1,
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "tie_word_embeddings": False,
}
"""What `Transformer` computes. A folder that says otherwise is left to `transformers`."""


def write_folder(network: Transformer, path: PathLike) -> None:
    """Make a new folder, fill an empty one, or replace our own files in one that we wrote."""
    with naming(path):
        folder = _checked_destination(Path(path))
    files: dict[str, str | bytes] = {
        name: json.dumps(content, indent=None if name == "ground_truth.json" else 2) + "\n"
        for name, content in _descriptions(network).items()
    }
    files["README.md"] = model_card(network)
    files["model.safetensors"] = safetensors.numpy.save(dict(network.tensors), {"format": "pt"})
    if folder.is_dir():
        write_files({folder / name: content for name, content in files.items()})
        return
    draft = folder.with_name(f".{secrets.token_hex(8)}.tmp")
    with naming(path):
        try:
            draft.mkdir()
            write_files({draft / name: content for name, content in files.items()})
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _checked_destination(path: Path) -> Path:
    if path.is_dir():
        if any(path.iterdir()) and "automaton" not in _config(path):
            raise NeuromataError(
                "the folder holds other files than a compiled transformer's; name a new one"
            )
        return path
    if path.exists() or path.suffix.lower() == ".safetensors":
        raise NeuromataError("a transformer is saved as a folder, and this names a file")
    check_writable(path)
    return path.resolve()


def _descriptions(network: Transformer) -> dict[str, Any]:
    vocabulary = network.vocabulary
    end = vocabulary.end
    special = {
        "bos_token_id": vocabulary.first,
        "eos_token_id": end,
        "pad_token_id": vocabulary.first if end is None else end,
    }
    automaton = {
        "kind": vocabulary.kind,
        "inputs": dict(vocabulary.inputs),
        "outputs": dict(vocabulary.outputs),
        "output_order": list(vocabulary.outputs),  # save_pretrained sorts the keys
        "max_length": network.max_length,
        "tokens": vocabulary.tokens,
        **({} if vocabulary.undefined is None else {"undefined": vocabulary.undefined}),
    }
    config = {
        "architectures": ["GPT2LMHeadModel"],
        **_COMPUTATION,
        "vocab_size": len(vocabulary.tokens),
        "n_positions": network.max_length + 1,
        "n_embd": network.units,
        "n_layer": network.layers,
        "n_inner": network.neurons,
        "layer_norm_epsilon": network.norm_epsilon,
        **dict.fromkeys(("attn_pdrop", "embd_pdrop", "resid_pdrop"), 0.0),
        "torch_dtype": "float32",
        **special,
        "automaton": automaton,
    }
    return {
        "config.json": config,
        "generation_config.json": _generation(network),
        "tokenizer.json": _tokenizer(vocabulary),
        "tokenizer_config.json": {
            "tokenizer_class": "PreTrainedTokenizerFast",
            **{
                name.removesuffix("_id"): vocabulary.tokens[token]
                for name, token in special.items()
                if token is not None
            },
            "model_max_length": network.max_length + 1,
            "padding_side": "right",
            "model_input_names": ["input_ids", "attention_mask"],
            "clean_up_tokenization_spaces": False,
        },
        "ground_truth.json": network.ground_truth,
    }


def _generation(network: Transformer) -> dict[str, Any]:
    """What is left unsaid here, `generate` and `pipeline` fill in with settings meant for prose."""
    first, end = network.vocabulary.first, network.vocabulary.end
    if end is None:
        # An answer is no next input, so one is all. The first token also pads, but `generate`
        # would mask it out if it were told so and given no mask.
        return {"bos_token_id": first, "do_sample": False, "max_new_tokens": 1}
    tokens = {"bos_token_id": first, "eos_token_id": end, "pad_token_id": end}
    sampling = {"do_sample": True, "temperature": 1.0, "top_k": 0, "top_p": 1.0}
    return tokens | sampling | {"max_length": network.max_length + 1}


def _tokenizer(vocabulary: Vocabulary) -> dict[str, Any]:
    """As added tokens, the inputs are found whether or not blanks part them, or are in them.

    No token stands for the unknown, so a foreign symbol is an error.
    """
    first, special = vocabulary.tokens[vocabulary.first], {vocabulary.first, vocabulary.end}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    added = [
        {"id": token, "content": name, **flags, "special": token in special}
        for token, name in enumerate(vocabulary.tokens)
        if token in special or name in vocabulary.inputs
    ]
    single = [
        {"SpecialToken": {"id": first, "type_id": 0}},
        {"Sequence": {"id": "A", "type_id": 0}},
    ]
    return {
        "version": "1.0",
        "added_tokens": added,
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": single,
            "pair": [*single, {"Sequence": {"id": "B", "type_id": 0}}],
            "special_tokens": {first: {"id": first, "ids": [vocabulary.first], "tokens": [first]}},
        },
        **dict.fromkeys(("truncation", "padding", "normalizer")),
        "decoder": _decoder(predicts=vocabulary.end is not None),
        "model": {
            "type": "WordLevel",
            "vocab": {name: token for token, name in enumerate(vocabulary.tokens)},
            "unk_token": "",
        },
    }


def _decoder(predicts: bool) -> dict[str, Any]:
    """`pipeline` decodes new tokens alone and appends them, so those must begin with a blank.

    A language model adds any number. Other kinds add one, and their longer texts need no blank.
    """
    steps: list[dict[str, Any]] = [{"type": "Replace", "pattern": {"Regex": r"\A"}, "content": " "}]
    if not predicts:
        strip = {"type": "Replace", "pattern": {"Regex": r"\A (?=.* )"}, "content": ""}
        steps += [{"type": "Fuse"}, strip]
    return {"type": "Sequence", "decoders": steps}


def _config(folder: Path) -> dict[str, Any]:
    """The folder's configuration, or nothing if it has none that can be read."""
    try:
        config = json.loads(read_text(folder / "config.json", DEFAULT_LIMITS))
    except (OSError, ValueError, RecursionError, NeuromataError):
        return {}
    return config if isinstance(config, dict) else {}


def is_compiled_folder(path: PathLike) -> bool:
    """Whether `read_folder` runs the model as `transformers` would, even if it was tuned since."""
    config = _config(Path(path))
    return (
        "automaton" in config
        and all(config.get(name) == value for name, value in _COMPUTATION.items())
        and config.get("dtype", config.get("torch_dtype")) == "float32"
        and not Path(path, "model.safetensors.index.json").exists()
    )


def read_folder(path: PathLike, limits: Limits = DEFAULT_LIMITS) -> Transformer:
    folder = Path(path)
    config, weights, truth = (
        _config(folder),
        folder / "model.safetensors",
        folder / "ground_truth.json",
    )
    with naming(weights):
        count = weights.stat().st_size // 4
        limits.check("dense_weights", count, f"the transformer has about {count:,} parameters")
        try:
            tensors = safetensors.numpy.load_file(weights)
        except (safetensors.SafetensorError, TypeError) as error:
            raise NeuromataError(f"not float32 weights, or truncated ones ({error})") from None
    with naming(path):
        try:
            automaton = config["automaton"]
            vocabulary = Vocabulary(
                kind=automaton["kind"],
                tokens=tuple(automaton["tokens"]),
                inputs=dict(sorted(automaton["inputs"].items(), key=lambda item: item[1])),
                outputs={name: automaton["outputs"][name] for name in automaton["output_order"]},
                first=config["bos_token_id"],
                undefined=automaton.get("undefined"),
            )
            known = json.loads(read_text(truth, limits)) if truth.exists() else None
            network = Transformer(tensors, vocabulary, config["layer_norm_epsilon"], known)
            if network.layers != config["n_layer"]:
                raise ValueError("n_layer is not the number of layers")
        except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
            raise NeuromataError(f"the transformer's description is damaged: {error!r}") from None
    return network
