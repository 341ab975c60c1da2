"""Reading samples. They come under any name, so their content tells the format.

`rows` turns text, JSON or a data frame into rows of cells, and `columns` finds the header and keeps
the columns that matter. From there, a sample with a row for each word goes to `answers`, which has
`words` split its cells into symbols. An event log goes to `log`, with the candidates that `roles`
found for its session, event and time; `order` then sorts the events by the readings from `times`.
XES has a parser of its own (`xes`), and so have the competitions' formats (`abbadingo`).
"""

import os
import re
from collections.abc import Mapping
from typing import Any

from neuromata.automata.alphabet import warn_of_lookalikes
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.files import PathLike, check_size, naming, text_of, unpacked
from neuromata.automata.formats.cells import Columns
from neuromata.automata.formats.samples import abbadingo, xes
from neuromata.automata.formats.samples.answers import read_answers
from neuromata.automata.formats.samples.columns import read_columns
from neuromata.automata.formats.samples.options import SampleOptions
from neuromata.automata.formats.samples.roles import Roles
from neuromata.automata.formats.samples.rows import (
    rows_of_frame,
    rows_of_json,
    rows_of_text,
    without_comments,
)
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.sample import Sample

_JSON_RECORDS = re.compile(r'\s*(\[\s*)?\{\s*"[^"\n]+"\s*:')
_XML = re.compile(rb"(\xef\xbb\xbf)?\s*<(\?xml|!--|!DOCTYPE|(\w+:)?log[\s/>])")
_MACHINE_OR_XML = re.compile(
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
    lifecycle: str | None = None,
    subject: Any = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Sample:
    """Read labelled words, traces, unlabelled words or an event log.

    The layout is guessed from the content, with a warning where some rows speak against the
    guess. Contradictions are kept, with a warning. A log whose plausible readings differ is
    refused, and the logger "neuromata" is told at the level INFO how any other was read.

    Args:
        path: a file, which may be compressed, or a pandas data frame.
        format: "labelled", "traces", "words", "log", "abbadingo" or "pautomac".
        delimiter: what stands between columns, or "none" if each line is one word.
        separator: what stands between symbols; or "letters"; or "none" if a cell is one symbol.
        columns: the title, or the number from 1, of the "word" and its "label" or "output"; in
            a log, of the "session", "event", "time" and "lifecycle", where "a+b" joins two
            columns. None leaves a role out.
        time_format: how a log writes its times: a pattern as for `datetime.strptime`, or the
            name of a reading, such as "day-first".
        lifecycle: the one transition, such as "complete", whose events a log is to keep.
        subject: the machine or network that the sample is for. Its alphabets settle whether a
            cell such as `good` is one symbol or four.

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
        lifecycle=lifecycle,
        alphabets={} if subject is None else {"word": subject.inputs, "output": subject.outputs},
    )
    is_file = isinstance(path, str | os.PathLike)
    if not is_file and not hasattr(path, "itertuples"):
        raise NeuromataError(f"expected a file or a pandas data frame, not {type(path).__name__}")
    with naming(path if is_file else "the data frame"):
        if is_file:
            sample = _from_file(path, options, limits)
        else:
            table, roles = read_columns(rows_of_frame(path), options, has_header=True)
            sample = _from_columns(table, roles, options)
        if conflicts := sample.conflicts():
            more = f", and {len(conflicts) - 1} more conflicts" if len(conflicts) > 1 else ""
            warn(f"{conflicts[0]}{more}")
        written = sorted(set().union(*sample.outputs or ()))
        warn_of_lookalikes(symbols=sample.inputs, outputs=written, sessions=sample.names or ())
    return sample


def _from_file(path: PathLike, options: SampleOptions, limits: Limits) -> Sample:
    with unpacked(path) as stream:
        if options.format in (None, "log") and _XML.match(stream.peek(100)):
            return _from_columns(*xes.read(stream, options), options)
        check_size(path, limits)
        return from_text(text_of(stream, limits), options)


def from_text(text: str, options: SampleOptions) -> Sample:
    """Read a sample from the text of a file in any format but XES."""
    text = without_comments(text, options)
    if _MACHINE_OR_XML.match(text):
        raise NeuromataError("this is a machine or other markup, not a sample")
    if _JSON_RECORDS.match(text):
        return _from_columns(*read_columns(rows_of_json(text), options, has_header=True), options)
    format = options.format
    if format is None and options.delimiter is None:
        format = abbadingo.format_of(text, options)
    if format in ("abbadingo", "pautomac"):
        return abbadingo.read(text, format, options)
    return _from_columns(*read_columns(rows_of_text(text, options), options), options)


def _from_columns(table: Columns, roles: Roles | None, options: SampleOptions) -> Sample:
    if not table.lines:
        raise NeuromataError("the sample has no examples")
    if roles is None:
        return read_answers(table, options)
    from neuromata.automata.formats.samples import log  # only logs need pandas

    return log.read(table, roles, options)
