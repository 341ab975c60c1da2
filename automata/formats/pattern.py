"""A regular expression as a file: one line of text, as a student hands it in."""

import re
from contextlib import suppress
from pathlib import Path

from neuromata.automata.algorithms.patterns import named_symbols, textbook_hint, translate
from neuromata.automata.algorithms.regex import from_regex
from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import read_text
from neuromata.automata.formats.options import ReadOptions
from neuromata.automata.machine import Machine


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


def is_pattern(path: Path, options: ReadOptions) -> bool:
    """Whether a `.txt` file holds a pattern, and not AT&T text."""
    if path.stat().st_size > 4 * options.limits.regex_length or path.with_suffix(".isyms").exists():
        return False
    lines = _lines(read_text(path, options.limits))
    like_att = [line for line in lines if re.fullmatch(r"\d+(\s+-?[\d.]+(\s.*)?)?", line)]
    if len(lines) != 1:
        return not like_att and any(options.syntax or re.search("[*+|]", line) for line in lines)
    if lines == ["0"] and not options.syntax:
        raise NeuromataError("0 may be a pattern or a state; say --format regex or att (format=)")
    # A lone arc or a lone final state is hardly a machine, so little speaks for AT&T here.
    return bool(options.syntax or not like_att or re.search(r"^\d+$|[*+|(]", lines[0]))


def _lines(text: str) -> list[str]:
    lines = map(str.strip, text.split("\n"))
    return [line for line in lines if line and not line.startswith(("# ", "```"))]


def _may_be_textbook(pattern: str) -> bool:
    """Whether it has what the two syntaxes read differently, and is well-formed in a textbook's."""
    if re.search(r"[+\s·∘∗⁺Ø]|\^\*", pattern):
        with suppress(NeuromataError):
            translate(pattern, "textbook", named_symbols(pattern, "textbook")[0])
            return True
    return textbook_hint(pattern) is not None
