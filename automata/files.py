"""Reading and writing files: errors name the file, and a failed write harms nothing."""

import bz2
import gzip
import io
import lzma
import os
import secrets
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from neuromata.automata.errors import FILE_IN_HAND, NeuromataError, ScratchError
from neuromata.automata.limits import Limits

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """Put the file's name in front of whatever goes wrong with it, and of warnings."""
    token = FILE_IN_HAND.set(str(path))
    try:
        yield
    except ScratchError:
        raise
    except NeuromataError as error:
        raise type(error)(f"{path}: {error}") from None
    except OSError as error:
        raise NeuromataError(f"{path}: {error.strerror or error}") from None
    except UnicodeError:
        raise NeuromataError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    finally:
        FILE_IN_HAND.reset(token)


def check_size(path: PathLike, limits: Limits) -> None:
    size = Path(path).stat().st_size
    limits.check("file_bytes", size, f"the file has {size:,} bytes")


def _open_zipped(path: PathLike) -> Any:
    with zipfile.ZipFile(path) as archive:
        # macOS adds a folder of its own to every archive.
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX/" not in n]
        if len(names) != 1:
            raise NeuromataError(f"the archive holds {len(names)} files; unpack the one to read")
        try:
            return archive.open(names[0])
        except RuntimeError as error:  # a password, or a method that Python lacks
            raise NeuromataError(f"cannot unpack it: {error}") from None


UNPACKERS: dict[str, Callable[[PathLike], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zipped,
}


@contextmanager
def unpacked(path: PathLike) -> Iterator[io.BufferedReader]:
    """Open a file's bytes, decompressed if its suffix says so."""
    unpack = UNPACKERS.get(suffix := Path(path).suffix.lower())
    if suffix == ".npz":
        raise NeuromataError("arrays are only written; to read a sample back, save it as .tsv")
    try:
        with unpack(path) if unpack else Path(path).open("rb") as stream:
            yield stream
    except (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise NeuromataError(f"cannot unpack it: {error}") from None


def read_text(path: PathLike, limits: Limits) -> str:
    check_size(path, limits)
    with unpacked(path) as stream:
        return text_of(stream, limits)


def text_of(stream: io.BufferedReader, limits: Limits) -> str:
    """Read a stream as text, checking its size on the way, since a small archive may be huge."""
    data = io.BytesIO()
    while data.write(stream.read(2**20)):
        limits.check("file_bytes", data.tell(), f"the text has at least {data.tell():,} bytes")
    data.seek(0)
    text = io.TextIOWrapper(data, encoding="utf-8-sig").read()
    if "\0" in text:
        raise NeuromataError("not UTF-8 text; save it as UTF-8")
    if not text.strip():
        raise NeuromataError("the file is empty")
    return text


def check_writable(path: PathLike) -> None:
    """Refuse a place where a file cannot, or should not, be written."""
    real = Path(os.path.realpath(path))
    if real.is_symlink():
        cause = "its links go round in a loop"
    elif real.is_dir():
        cause = "it is a folder"
    elif not real.parent.is_dir():
        cause = "its folder does not exist"
    elif real.exists() and not real.is_file():
        cause = "it is not a regular file"
    elif real.exists() and _is_read_only(real):
        cause = "it is read-only"
    elif _is_read_only(real.parent):
        cause = "its folder is read-only"
    else:
        return
    raise NeuromataError(f"cannot write there, as {cause}")


def _is_read_only(path: Path) -> bool:
    # The superuser may write anywhere, but a file that is marked read-only is meant to stay.
    return not os.access(path, os.W_OK) or not path.stat().st_mode & 0o222


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Write each file beside its destination, and move them into place once all are whole."""
    drafts: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            with naming(path):
                data = content.encode() if isinstance(content, str) else content
                check_writable(path)
                real = path.resolve()
                drafts[path] = real.with_name(f".{secrets.token_hex(8)}.tmp")
                drafts[path].write_bytes(data)
                if real.exists():
                    shutil.copymode(real, drafts[path])
        for path, draft in drafts.items():
            with naming(path):
                draft.replace(path.resolve())
    finally:
        for draft in drafts.values():
            if os.path.lexists(draft):
                draft.unlink()


def write_file(path: PathLike, content: str | bytes) -> None:
    write_files({Path(path): content})
