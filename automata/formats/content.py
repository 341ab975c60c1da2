"""Telling a sample's file from a machine's, for the commands that take either."""

from pathlib import Path

from neuromata.automata.files import PathLike, naming, read_text
from neuromata.automata.formats.registry import (
    FORMATS,
    SAMPLE_SUFFIXES,
    Match,
    ReadOptions,
    formats_with,
)
from neuromata.automata.formats.samples import abbadingo
from neuromata.automata.formats.samples.options import SampleOptions
from neuromata.automata.limits import Limits


def holds_sample(path: PathLike, limits: Limits) -> bool:
    """Return whether a file is a sample, which it is unless a machine format is likely to fit."""
    file, options = Path(path), ReadOptions(limits=limits)
    formats = [FORMATS[name] for name in formats_with(file.suffix)]
    if file.suffix.lower() not in SAMPLE_SUFFIXES:
        return not formats
    with naming(path):
        text = read_text(path, limits)
        if abbadingo.format_of(text, SampleOptions(is_trial=True)):
            return True  # its rows of numbers may look like a machine's
        return Match.LIKELY not in (each.module.recognise(text, file, options) for each in formats)
