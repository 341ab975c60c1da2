"""Writing samples, so that `sample_reader` gives back the same."""

import re
from collections.abc import Sequence
from pathlib import Path

from neuromata.automata.alphabet import (
    EPSILON_SPELLINGS,
    EPSILON_WORDS,
    Word,
    format_word,
    listed,
    quote_symbol,
)
from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import PathLike, naming, write_file
from neuromata.automata.formats.cells import write_rows
from neuromata.automata.formats.sample_reader import paired
from neuromata.automata.sample import Sample

SAMPLE_FORMATS = ("tsv", "csv", "abbadingo")


def save_sample(sample: Sample, path: PathLike, *, format: str | None = None) -> None:
    """Write a sample as "tsv", or as "csv" or "abbadingo" if `format` or the suffix says so."""
    by_suffix = {".csv": "csv", ".abbadingo": "abbadingo", ".dat": "abbadingo"}
    format = format or by_suffix.get(Path(path).suffix.lower(), "tsv")
    with naming(path):
        if format not in SAMPLE_FORMATS:
            raise NeuromataError(
                f"no sample format is called {format!r}; use {listed(SAMPLE_FORMATS)}"
            )
        symbols = {s for word in (*sample.words, *(sample.outputs or ())) for s in word}
        unfit = r"\s|\0" if format == "abbadingo" else "[\0-\x1f]"
        if strays := sorted(s for s in symbols if re.search(unfit, s)):
            raise NeuromataError(f"{format} cannot hold the symbol {listed(strays)}")
        text = _as_abbadingo(sample) if format == "abbadingo" else _as_table(sample, format)
    write_file(path, text)


def _as_abbadingo(sample: Sample) -> str:
    if sample.outputs is not None or not any(sample.words):
        raise NeuromataError("the Abbadingo format cannot hold traces, or only empty words")
    if len(set(sample.labels or ())) < 2 and paired(list(sample.words), []):
        raise NeuromataError("the Abbadingo format cannot hold these symbols: they read as in/out")
    labels = [-1] * len(sample) if sample.labels is None else list(map(int, sample.labels))
    rows = [(label, len(word), *word) for label, word in zip(labels, sample.words, strict=True)]
    return "".join(
        " ".join(map(str, row)) + "\n" for row in [(len(rows), len(sample.inputs)), *rows]
    )


def _as_table(sample: Sample, format: str) -> str:
    delimiter = "," if format == "csv" else "\t"
    words = _spelled(sample.words)
    if sample.outputs is not None:
        rows = [("input", "output"), *zip(words, _spelled(sample.outputs), strict=True)]
    elif sample.labels is not None:
        rows = [(word, str(int(label))) for word, label in zip(words, sample.labels, strict=True)]
        if format == "csv" or any(" " in word or len(word) < 2 for word in words[:1]):
            rows.insert(0, ("word", "label"))
    else:
        return write_rows([("word", ""), *((word, "") for word in words)], delimiter)
    return write_rows(rows, delimiter)


def _spelled(words: Sequence[Word]) -> list[str]:
    symbols = {symbol for word in words for symbol in word}
    if all(len(s) == 1 and s.isalnum() and s not in EPSILON_SPELLINGS for s in symbols):
        return [(" " if "".join(w).lower() in EPSILON_WORDS else "").join(w) or "ε" for w in words]
    telling = any(len(word) > 1 and max(map(len, word)) > 1 for word in words)
    if telling and not any(
        re.search(r"[,;|>→#:[]", s) or s.lower() in EPSILON_WORDS for s in symbols
    ):
        return [format_word(word) for word in words]
    return [" ".join(map(quote_symbol, word)) or "ε" for word in words]
