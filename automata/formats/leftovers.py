"""What a machine's file holds beside the machine, and would lose by being written again.

A command may replace the file that it read only if nothing is lost. To find out, the machine is
written again in memory, and the words and comments of the two texts are compared.
"""

import re
import warnings
from pathlib import Path

from neuromata.automata.alphabet import EPSILON_WORDS
from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import PathLike, read_text
from neuromata.automata.formats.dot_states import MARKER_NAMES
from neuromata.automata.formats.registry import FORMATS, ReadOptions, format_to_read
from neuromata.automata.formats.table_reader import TITLE_WORDS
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
"""Other tools' spellings of what our own text says too, and which therefore may go."""
_KEYWORDS = {
    *EPSILON_WORDS,
    *MARKER_NAMES,
    *TITLE_WORDS,
    *["yes", "no", "true", "false", "ε", "λ", "0", "1"],
}
_COMMENT_OR_WORD = re.compile(r"(?<!\S)(?://|/\*|#\s|<!--).*|\w+(?:\.\w+)*")


def leftovers(path: PathLike, machine: Machine, format: str | None, limits: Limits) -> list[str]:
    """Return the file's comments and words that are missing once its machine is written again."""
    text = read_text(path, limits)
    format = format_to_read(Path(path), format, ReadOptions(limits=limits))
    if format == "regex":
        return [text.strip()]  # no machine's text has the pattern in it
    try:
        with warnings.catch_warnings(action="ignore"):
            ours = FORMATS[format].write(machine)
    except NeuromataError:
        ours = ""
    kept = _KEYWORDS | set(_COMMENT_OR_WORD.findall(ours.lower()))
    pieces = dict.fromkeys(_COMMENT_OR_WORD.findall(_SYNTAX.sub(" ", text)))
    return [piece for piece in pieces if piece.lower() not in kept]
