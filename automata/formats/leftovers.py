"""What a machine's file holds beside the machine, and would lose by being written again."""

import re

from neuromata.automata.alphabet import EPSILON_WORDS
from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import PathLike, read_text
from neuromata.automata.formats.dot_states import MARKER_NAMES
from neuromata.automata.formats.registry import format_of, text_for
from neuromata.automata.formats.table_marks import TITLE_WORDS
from neuromata.automata.limits import Limits
from neuromata.automata.machine import Machine

_SYNTAX = re.compile(
    r"""\bdigraph\b[^{\n]* | \b(rankdir|shape|peripheries|width|height)\s*=\s*"?[\w.]+
    | \b(node|edge|graph|label|invis|style|__start\w*)\b
    | <\?xml.*?\?> | <!--\s*(Created\ with|The\ list\ of).*?--> | </?\w+/?> | &\#13;
    | ^\.\w+.* | ^sep=.""",
    re.VERBOSE | re.MULTILINE,
)
"""What only says, in another way than we do, what the machine is."""
_FILLERS = {*EPSILON_WORDS, *MARKER_NAMES, *TITLE_WORDS, "yes", "no", "true", "false", "ε", "λ"}


def leftovers(path: PathLike, machine: Machine, format: str | None, limits: Limits) -> list[str]:
    """The file's words that our text for the same machine lacks, as notes and positions do."""
    text = read_text(path, limits)
    try:
        ours = text_for(machine, format_of(path, format))
    except NeuromataError:
        ours = ""
    kept = _FILLERS | {"0", "1"} | set(re.findall(r"\w+", ours.lower()))
    words = dict.fromkeys(re.findall(r"\w+", _SYNTAX.sub(" ", text)))
    return [word for word in words if word.lower() not in kept]
