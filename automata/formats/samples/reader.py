"""Reading samples. They come under any name, so their content tells the format.

Text becomes rows (`rows`), and rows become columns with roles (`columns`). These
are an event log (`log`), or words (`words`) with answers (`answers`).
"""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from neuromata.automata.alphabet import lookalikes
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.files import PathLike, naming, read_text
from neuromata.automata.formats.cells import Row
from neuromata.automata.formats.samples import abbadingo, log
from neuromata.automata.formats.samples.answers import read_answers
from neuromata.automata.formats.samples.columns import read_columns
from neuromata.automata.formats.samples.options import SampleOptions
from neuromata.automata.formats.samples.rows import rows_of_frame, rows_of_json, rows_of_text
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.sample import Sample

_JSON_RECORDS = re.compile(r'\s*(\[\s*)?\{\s*"[^"\n]+"\s*:')
_NO_SAMPLE = re.compile(
    r'\s*(<\?xml|(strict\s+)?digraph\b[^\n{]*\s*\{|\{\s*"format": "neuromata-)', re.IGNORECASE
)


def load_sample(
    path: PathLike | Any,
    *,
    format: str | None = None,
    delimiter: str | None = None,
    separator: str | None = None,
    columns: Mapping[str, str | int | None] | None = None,
    time_format: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Sample:
    """Read labelled words, traces, unlabelled words or an event log.

    The layout is guessed from the content, with a warning where some rows speak against the
    guess. Contradictions are kept, with a warning.

    Args:
        path: a file, or a pandas data frame.
        format: "labelled", "traces", "words", "log", "abbadingo" or "pautomac".
        delimiter: what stands between columns, or "none" if each line is one word.
        separator: what stands between symbols; or "letters"; or "none" if a cell is one symbol.
        columns: the title, or the number from 1, of the "word" and its "label" or "output"; in
            a log, of the "session", "event" and "time". None leaves a role out.
        time_format: how a log writes its times, as for `datetime.strptime`.

    Raises:
        NeuromataError: the file cannot be read, or is ambiguous. The message names the lines.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "log.csv")
    ...     _ = path.write_text("who,what\\nann,open\\nbob,open\\nann,close\\n")
    ...     log = load_sample(path, columns={"session": "who", "event": "what"})
    >>> log.names, log.words
    (('ann', 'bob'), (('open', 'close'), ('open',)))
    """
    if format in ("csv", "tsv"):  # as `save_sample` calls them
        format, delimiter = None, delimiter or ("," if format == "csv" else "\t")
    options = SampleOptions(
        format=format,
        delimiter=delimiter,
        separator=separator,
        columns=columns or {},
        time_format=time_format,
    )
    is_file = isinstance(path, str | os.PathLike)
    if not is_file and not hasattr(path, "itertuples"):
        raise NeuromataError(f"expected a file or a pandas data frame, not {type(path).__name__}")
    with naming(path if is_file else "the data frame"):
        if is_file:
            sample = from_text(read_text(path, limits), options)
        else:
            sample = _from_rows(rows_of_frame(path), options, has_header=True)
        if conflicts := sample.conflicts():
            more = f", and {len(conflicts) - 1} more conflicts" if len(conflicts) > 1 else ""
            warn(f"{conflicts[0]}{more}")
        written = sorted(set().union(*sample.outputs or ()))
        for what, names in (
            ("symbols", sample.inputs),
            ("outputs", written),
            ("sessions", sample.names or ()),
        ):
            if pair := lookalikes(names):
                warn(f"{pair[0]!r} and {pair[1]!r} are read as different {what}")
    return sample


def from_text(text: str, options: SampleOptions) -> Sample:
    text = re.sub(r"(?m)^# .*", "", text)
    if _NO_SAMPLE.match(text):
        raise NeuromataError("this is a machine or other markup, not a sample; save logs as CSV")
    if _JSON_RECORDS.match(text):
        return _from_rows(rows_of_json(text), options, has_header=True)
    format = options.format
    if format is None and options.delimiter is None:
        format = abbadingo.format_of(text, options)
    if format in ("abbadingo", "pautomac"):
        return abbadingo.read(text, format, options)
    return _from_rows(rows_of_text(text, options), options)


def _from_rows(rows: Iterator[Row], options: SampleOptions, has_header: bool = False) -> Sample:
    table = read_columns(rows, options, has_header)
    read = log.read if "event" in table.cells else read_answers
    return read(table, options)
