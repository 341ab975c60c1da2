"""Telling weights on a drawing's edges from symbols that are numbers.

Tools write a weight as `0.7`, `a:0.7`, `i/x:0.7`, `a/0.7`, `a, 0.7`, `a (p=0.7)` or `0.7: a`.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

_DECIMAL = r"[-+]?(?:\d*\.\d+(?:[eE][-+]?\d+)?|\d+[eE]-\d+|[\d.]+ ?%|(?<=[(\[])\d+/\d+)"
_BEFORE = r"(?P<mark>^|\s*(?:[,:|/@=→(\[{<]|(?<!\d);|(?<= )- )\s*|\s+)(?:(?:p|pr|prob|w) ?= ?)?"
_DECIMAL_WEIGHTS = (
    re.compile(rf"{_BEFORE}(?P<number>{_DECIMAL})[)\]}}>]?(?=$|[,;\n])"),
    re.compile(rf"^[(\[]?(?P<number>{_DECIMAL})(?P<mark>[)\]]\s*|\s*[,:]\s*|\s+)", re.MULTILINE),
)
"""A weight after its symbols, and one before them. `mark` is what sets it apart from them."""
_WHOLE_NUMBER = re.compile(rf"{_BEFORE}(?P<number>\d+)[)\]}}>]?$")
"""This is a weight only in a file that has decimal ones too."""
_SUM_TOLERANCE = 0.03  # drawings round to two digits
_LONGEST_LABEL = 300
"""A longer label is no symbol with a weight, and would be slow to search."""


def without_weights(
    edges: Sequence[tuple[str, str]], texts: Mapping[str, list[str]], slash_writes: bool
) -> dict[str, list[str]] | None:
    """Return each label's lines without its weights, or None if the file's numbers are symbols.

    They are weights if those that leave each state sum to 1, or if most labels set one apart
    from their symbols.

    Args:
        edges: the source and the label of each.
        slash_writes: `a/0.7` is likelier to be an input with an output than with a weight.

    >>> without_weights([("p", "x"), ("p", "y")], {"x": ["a 0.7"], "y": ["b 0.3"]}, True)
    {'x': ['a'], 'y': ['b']}
    """
    short = {
        k: text for k, lines in texts.items() if len(text := "\n".join(lines)) <= _LONGEST_LABEL
    }
    if not any(re.search(_DECIMAL, text) for text in short.values()):
        return None
    found: dict[str, list[re.Match[str]]] = {label: [] for label in texts}
    bare, decimal = dict(texts), set()
    for label, text in short.items():
        pattern = next((p for p in _DECIMAL_WEIGHTS if p.search(text)), _WHOLE_NUMBER)
        found[label], rest = list(pattern.finditer(text)), pattern.sub("", text)
        bare[label] = list(filter(None, rest.split("\n")))
        if pattern is not _WHOLE_NUMBER:
            decimal.add(label)

    def is_set_apart(label: str) -> bool:
        rest, marks = "".join(bare[label]), {m["mark"].strip(" ") for m in found[label]}
        is_output = slash_writes and marks == {"/"} and not re.search("[/:]", rest)
        # After a blank or as an output, it takes a probability's size to tell a weight.
        is_small = all(0 < _value(match) < 1 for match in found[label])
        return bool(marks and rest) and (is_small or not (is_output or marks == {""}))

    by_state, by_input = defaultdict[object, float](float), defaultdict[object, float](float)
    for source, label in edges:
        weight = sum(map(_value, found[label])) if found[label] else 1
        by_state[source] += weight
        by_input[source, "".join(bare[label]).partition("/")[0]] += weight
    sum_to_one = any(
        all(abs(total - 1) <= _SUM_TOLERANCE for total in totals.values())
        for totals in (by_state, by_input)
    )
    # Where no label has a choice, the sums are 1 by default and show nothing.
    has_choice = any(_value(m) < 1 for matches in found.values() for m in matches)
    sums_count = has_choice or all(found.values())
    apart = set(filter(is_set_apart, texts))
    are_weights = (sum_to_one and sums_count) or apart == texts.keys()
    return bare if decimal and (are_weights or 2 * len(apart & decimal) > len(texts)) else None


def _value(match: re.Match[str]) -> float:
    above, _, below = match["number"].replace("%", "/100").partition("/")
    try:
        return float(above) / float(below or 1)
    except (ValueError, ZeroDivisionError):
        return 0
