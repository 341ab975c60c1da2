"""A regular expression as a file: one line of text, as a student hands it in."""

import re
from contextlib import suppress
from pathlib import Path

from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import read_text
from neuromata.automata.formats.registry import Match, ReadOptions
from neuromata.automata.machine import Machine
from neuromata.automata.patterns.regex import from_regex
from neuromata.automata.patterns.syntaxes import named_symbols, textbook_hint, translate


def read(path: Path, options: ReadOptions) -> Machine:
    lines = _lines(read_text(path, options.limits))
    if len(lines) != 1:
        raise NeuromataError(
            f"expected a pattern on one line, but there are {len(lines):,}; begin others with '# '"
        )
    if re.search(r"\s(#|//)\s+[^\W\d]{2,}\s", lines[0] + " "):
        raise NeuromataError("a comment goes on a line of its own, after '# '")
    if options.syntax is None and _may_be_textbook(lines[0]):
        raise NeuromataError(
            "the pattern means one thing in a textbook and another to Python; choose with "
            "--syntax textbook or --syntax python (syntax=)"
        )
    return from_regex(lines[0], options.inputs, syntax=options.syntax, limits=options.limits)


def write(machine: Machine) -> str:
    raise NeuromataError("a pattern's file is only read; the command regex (to_regex) gives one")


def recognise(text: str, path: Path, options: ReadOptions) -> Match:
    """Tell a pattern from AT&T text by its lines, and from a sample's word by its operators."""
    if len(text) > 4 * options.limits.regex_length or path.with_suffix(".isyms").exists():
        return Match.NO
    lines = _lines(text)
    like_att = any(re.fullmatch(r"\d+(\s+-?[\d.]+(\s.*)?)?", line) for line in lines)
    if len(lines) != 1:
        # This may be a pattern below its author's name, to which `read` has the helpful answer.
        is_meant = any(options.syntax or re.search("[*+|]", line) for line in lines)
        return Match.POSSIBLE if is_meant and not like_att else Match.NO
    if re.search("[*|(]", lines[0]):
        return Match.LIKELY
    if lines == ["0"] and not options.syntax:
        raise NeuromataError("0 may be a pattern or a state; say --format regex or att (format=)")
    # A lone arc or a lone final state is hardly a machine, so little speaks for AT&T here.
    is_arc = like_att and not (options.syntax or lines[0].isdecimal() or "+" in lines[0])
    return Match.NO if is_arc else Match.POSSIBLE


def _lines(text: str) -> list[str]:
    lines = map(str.strip, text.split("\n"))
    return [line for line in lines if line and not line.startswith(("# ", "```"))]


def _may_be_textbook(pattern: str) -> bool:
    """Return whether a pattern is valid in textbook syntax, and means something else to Python."""
    if re.search(r"[+\s·∘∗⁺Ø]|\^\*", pattern):
        with suppress(NeuromataError):
            translate(pattern, "textbook", named_symbols(pattern, "textbook")[0])
            return True
    return textbook_hint(pattern) is not None
