"""Writing samples.

The reader guesses a file's layout, so a plain spelling may be misread. Spellings are therefore
tried from the plainest on, and the first that reads back as the same sample is written.
"""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from neuromata.automata.alphabet import Word, format_word, listed, quote_symbol
from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import UNPACKERS, PathLike, naming, write_file
from neuromata.automata.formats.cells import is_converted, write_rows
from neuromata.automata.formats.samples.options import SampleOptions
from neuromata.automata.formats.samples.reader import from_text
from neuromata.automata.sample import Sample

SAMPLE_FORMATS = ("tsv", "csv", "abbadingo")


def save_sample(sample: Sample, path: PathLike, *, format: str | None = None) -> None:
    """Write a sample as "tsv", or as "csv" or "abbadingo" if `format` or the suffix says so.

    The words and answers are kept, but not the names of a log's sessions.

    Raises:
        NeuromataError: the format cannot hold the sample, or the file cannot be written.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_sample(Sample(["ab", ""], labels=[True, False]), path := Path(folder, "s.csv"))
    ...     path.read_text().split()
    ['word,label', 'ab,1', 'ε,0']
    """
    by_suffix = {".csv": "csv", ".abbadingo": "abbadingo", ".dat": "abbadingo"}
    format = format or by_suffix.get(Path(path).suffix.lower(), "tsv")
    with naming(path):
        if format not in SAMPLE_FORMATS:
            raise NeuromataError(
                f"no sample format is called {format!r}; use {listed(SAMPLE_FORMATS)}"
            )
        if Path(path).suffix.lower() in UNPACKERS:
            raise NeuromataError("a sample is written as plain text; choose another suffix")
        if Path(path).suffix.lower() == ".npz":
            raise NeuromataError("a sample is written as text; to_arrays gives arrays to save")
        symbols = {s for word in (*sample.words, *(sample.outputs or ())) for s in word}
        unfit = r"\s|\0" if format == "abbadingo" else "[\0-\x1f]"
        if strays := sorted(s for s in symbols if re.search(unfit, s)):
            raise NeuromataError(f"{format} cannot hold the symbol {listed(strays)}")
        text = next((text for text in _spellings(sample, format) if _reads_as(text, sample)), None)
        if text is None:
            raise NeuromataError(f"{format} cannot hold this sample: it would read back otherwise")
    write_file(path, text)


def _spellings(sample: Sample, format: str) -> Iterator[str]:
    """Yield the texts that might hold the sample, the plainest first."""
    if format == "abbadingo":
        yield _as_abbadingo(sample)
        return
    symbols = set().union(*sample.words, *(sample.outputs or ()))
    joined = map("".join, (*sample.words, *(sample.outputs or ())))
    # A CSV file opens in a spreadsheet, to which 00 and 0 are one number.
    is_safe = format != "csv" or not any(map(is_converted, joined))
    if is_safe and all(len(symbol) == 1 and symbol.isalnum() for symbol in symbols):
        yield _as_table(sample, format, "".join)
    yield _as_table(sample, format, format_word)
    yield _as_table(sample, format, lambda word: " ".join(map(quote_symbol, word)))


def _reads_as(text: str, sample: Sample) -> bool:
    if not sample.words:
        return True
    try:
        back = from_text(text, SampleOptions(is_trial=True))
    except NeuromataError:
        return False
    return (back.words, back.labels, back.outputs) == (sample.words, sample.labels, sample.outputs)


def _as_abbadingo(sample: Sample) -> str:
    if sample.outputs is not None or not any(sample.words):
        raise NeuromataError("the Abbadingo format cannot hold traces, or only empty words")
    labels = [-1] * len(sample) if sample.labels is None else list(map(int, sample.labels))
    rows = [(label, len(word), *word) for label, word in zip(labels, sample.words, strict=True)]
    return "".join(
        " ".join(map(str, row)) + "\n" for row in [(len(rows), len(sample.inputs)), *rows]
    )


def _as_table(sample: Sample, format: str, spell: Callable[[Word], str]) -> str:
    words = [spell(word) or "ε" for word in sample.words]
    if sample.outputs is not None:
        outputs = [spell(output) or "ε" for output in sample.outputs]
        rows = [("input", "output"), *zip(words, outputs, strict=True)]
    elif sample.labels is not None:
        rows = [(word, str(int(label))) for word, label in zip(words, sample.labels, strict=True)]
        if format == "csv" or any(not word.isalnum() or len(word) < 2 for word in words[:1]):
            rows.insert(0, ("word", "label"))
    else:
        rows = [("word", ""), *((word, "") for word in words)]
    return write_rows(rows, ",", converting=True) if format == "csv" else write_rows(rows, "\t")
