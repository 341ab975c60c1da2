"""What a machine's file holds beside the machine, and would lose by being written again."""

import re
from pathlib import Path

from neuromata.automata.alphabet import EPSILON_WORDS
from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import PathLike, read_text
from neuromata.automata.formats.dot_states import MARKER_NAMES
from neuromata.automata.formats.options import ReadOptions
from neuromata.automata.formats.pattern import is_pattern
from neuromata.automata.formats.registry import format_of, text_for
from neuromata.automata.formats.table_marks import TITLE_WORDS
from neuromata.automata.limits import Limits
from neuromata.automata.machine import Machine

_SYNTAX = re.compile(
    r"""\bdigraph\b\s*"?\w*"?(?=\s*\{) | \b(rankdir|peripheries|width|height)\s*=\s*"?[\w.]+
    | \bshape\s*=\s*"?((double)?circle|none|point|plain(text)?|record)
    | \b(node|edge|graph|label|invis|style|__start\w*)\b
    | <\?xml.*?\?> | <!--\s*(Created\ with|The\ list\ of).*?--> | </?\w+/?> | &\#13;
    | ^\.([iopsre]|end)\b.* | ^sep=.""",
    re.VERBOSE | re.MULTILINE,
)
"""What only says, in another way than we do, what the machine is."""
_FILLERS = {
    *EPSILON_WORDS,
    *MARKER_NAMES,
    *TITLE_WORDS,
    *["yes", "no", "true", "false", "ε", "λ", "0", "1"],
}
_PIECE = re.compile(r"(?<!\S)(?://|/\*|#\s|<!--).*|\w+(?:\.\w+)*")
"""A comment, or a word."""


def leftovers(path: PathLike, machine: Machine, format: str | None, limits: Limits) -> list[str]:
    """The file's comments and words that our text for the machine lacks, as notes and positions."""
    text = read_text(path, limits)
    try:
        ours = text_for(machine, format_of(path, format))
    except NeuromataError:
        ours = ""
    if Path(path).suffix.lower() == ".txt" and is_pattern(Path(path), ReadOptions(limits=limits)):
        return [text.strip()]
    kept = _FILLERS | set(_PIECE.findall(ours.lower()))
    pieces = dict.fromkeys(_PIECE.findall(_SYNTAX.sub(" ", text)))
    return [piece for piece in pieces if piece.lower() not in kept]
