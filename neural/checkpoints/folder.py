"""The files of a Hugging Face folder, written and read without Hugging Face's libraries."""

import json
import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.numpy

from neuromata.automata.arrays import Array
from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import PathLike, check_writable, naming, read_text, write_files
from neuromata.automata.limits import DEFAULT_LIMITS, Limits

WEIGHTS_FILE = "model.safetensors"


def _checked_destination(path: Path, architecture: str) -> Path:
    """Return the folder to write, provided that it is new, empty, or holds a compiled model."""
    if path.is_dir():
        if any(path.iterdir()) and "automaton" not in _read_config(path):
            raise NeuromataError(
                "the folder holds other files than a compiled model's; name a new one"
            )
        return path
    if path.exists() or path.suffix.lower() == ".safetensors":
        raise NeuromataError(f"a {architecture} is saved as a folder, and this names a file")
    check_writable(path)
    return path.resolve()


def write_folder(path: PathLike, files: Mapping[str, str | bytes], architecture: str) -> None:
    """Write these files into a folder, and keep its others. A new one appears only when whole."""
    with naming(path):
        folder = _checked_destination(Path(path), architecture)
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


def compiled_config(folder: Path) -> dict[str, Any]:
    """Return the configuration of a compiled model, even a tuned one, or {} for any other folder.

    The model must still be in float32, and in one file, which `transformers` prefers to any shards.
    """
    config = _read_config(folder)
    is_float32 = config.get("dtype", config.get("torch_dtype")) == "float32"
    is_ours = "automaton" in config and is_float32 and (folder / WEIGHTS_FILE).exists()
    return config if is_ours else {}


def read_tensors(folder: Path, limits: Limits) -> dict[str, Array]:
    """Return a folder's float32 weights, unless they are over the limits."""
    with naming(weights := folder / WEIGHTS_FILE):
        count = weights.stat().st_size // 4
        limits.check("dense_weights", count, f"the model has about {count:,} parameters")
        try:
            return safetensors.numpy.load_file(weights)
        except (safetensors.SafetensorError, TypeError) as error:
            raise NeuromataError(f"not float32 weights, or truncated ones ({error})") from None


def _read_config(folder: Path) -> dict[str, Any]:
    """Return the folder's configuration, or {} if it has none that can be read."""
    try:
        config = json.loads(read_text(folder / "config.json", DEFAULT_LIMITS))
    except (OSError, ValueError, RecursionError, NeuromataError):
        return {}
    return config if isinstance(config, dict) else {}
