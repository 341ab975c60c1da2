"""The second stage of a picture: merging a chart's moves into arrows, and writing every label.

Three things keep the labels short. A state's commonest outcome is labelled "otherwise" in place of
its inputs. Long symbols become codes, with a legend. What is still too long is wrapped and cut.
"""

import re
import textwrap
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count, islice, product
from math import hypot, log1p
from string import ascii_uppercase
from typing import NamedTuple

from neuromata.automata.alphabet import Word, printable
from neuromata.automata.drawing.chart import Chart, Move, State, format_probability, hiding

FONT_SIZE = 13
LINE_HEIGHT = 1.2 * FONT_SIZE
RING = 4
"""From an accepting state's inner circle to its outer one, in points, as Graphviz draws it."""

_LINE_LETTERS = 36
_CROWDED_LETTERS = 600
"""With more letters than this on its edges, a picture no longer fits a page."""
_SHORT_SYMBOL_LETTERS = 6
_MOST_CODES = 100
"""A longer legend would be harder to read than the symbols."""
_MANY_ARROWS = 100
"""From this many arrows on, labels are cut to a few lines."""
_MOST_LINES = 50
"""Graphviz takes no longer label."""
_LEAST_SHARED_DEFAULTS = 12
"""Fewer arrows than this into one state are easy enough to follow."""
_WIDEST_CIRCLE = 96  # points
_OTHERWISE = "otherwise"


class Arrow(NamedTuple):
    """The moves of one colour between two states, with the lines of their label."""

    source: int
    target: int
    lines: Word
    moves: Sequence[Move]
    color: str | None
    width: float


@dataclass(frozen=True)
class Diagram:
    """A chart with its labels. `nodes` has the lines of each state that is shown."""

    chart: Chart
    nodes: Mapping[int, Word]
    arrows: Sequence[Arrow]
    legend: Mapping[str, Mapping[str, str]]
    """For the inputs and for the outputs, the symbol behind each code."""
    diameter: float | None
    """The diameter of every state's circle, in points, or None where long names need boxes."""


class _Codes(NamedTuple):
    """The code for each symbol that has one."""

    inputs: Mapping[str, str]
    outputs: Mapping[str, str]


def labelled(chart: Chart, codes: bool | None) -> Diagram:
    """Label a chart. If `codes` is None, long symbols get codes only in a crowded picture."""
    catch_alls = _catch_alls(chart)
    chart = _without_common_default(chart, catch_alls)
    shown = [move for move in chart.moves if not move.hidden]
    # The moves that stand out get an arrow of their own, so that they can be read off.
    bundles: dict[tuple[int, int, str | None], list[Move]] = defaultdict(list)
    for move in shown:
        bundles[move.source, move.target, move.color].append(move)
    states = {number: state for number, state in enumerate(chart.states) if not state.hidden}
    most_lines = 3 if len(bundles) >= _MANY_ARROWS else 12
    if chart.has_counts:
        most_lines = _MOST_LINES  # every step that was seen is shown
    busiest = max(map(_total_count, bundles.values()), default=0)

    def worded(table: _Codes) -> list[Word]:
        return [
            _abridged(_entries(moves, catch_alls, table), most_lines) for moves in bundles.values()
        ]

    table = _Codes({}, {})
    lines = worded(table)
    written = chain(*(m.outputs for m in shown), (s.output or "" for s in states.values()))
    for role, symbols in ("outputs", set(written)), ("inputs", {move.input for move in shown}):
        crowded = sum(map(len, chain(*lines))) > _CROWDED_LETTERS
        if (crowded if codes is None else codes) and (made := _coded(symbols, role, chart.inputs)):
            table = table._replace(**{role: made})
            lines = worded(table)

    arrows = [
        Arrow(source, target, text, moves, color, _width(moves, busiest))
        for ((source, target, color), moves), text in zip(bundles.items(), lines, strict=True)
    ]
    nodes = {number: _state_lines(state, table.outputs) for number, state in states.items()}
    legend = {
        role: {code: symbol for symbol, code in made.items()}
        for role, made in table._asdict().items()
        if made
    }
    diameter = max(_diameter(nodes[number], state.ringed) for number, state in states.items())
    return Diagram(chart, nodes, arrows, legend, diameter if diameter <= _WIDEST_CIRCLE else None)


def full_lines(moves: Iterable[Move]) -> list[str]:
    """Return the lines of a label with nothing abridged, for a tooltip."""
    return ["".join(entry) for entry in _entries(moves, {}, _Codes({}, {}))]


def text_width(text: str) -> float:
    """Estimate a text's width in points, generously, since the reader's font is not known."""

    def ems(letter: str) -> float:
        if letter in "MWmw@%" or unicodedata.east_asian_width(letter) in "WF":
            return 1.0
        if letter in " ,.:;|/()iljtfr":
            return 0.36
        return 0.72 if letter.isupper() else 0.63

    return FONT_SIZE * sum(map(ems, text))


def _diameter(lines: Word, ring: bool) -> float:
    """Return the diameter of the circle that holds these lines."""
    middle = (len(lines) - 1) / 2
    corners = (
        hypot(text_width(line), 2 * abs(row - middle) * LINE_HEIGHT + FONT_SIZE)
        for row, line in enumerate(lines)
    )
    return max(40, round(max(corners) + 4 + (2 * RING if ring else 0)))


def _state_lines(state: State, codes: Mapping[str, str]) -> Word:
    if state.name.startswith("{") and " " not in state.name:
        # A subset breaks after its commas, into a block that fills a circle.
        spaced = wrapped(state.name.replace(",", ", "), max(9, int(2.2 * len(state.name) ** 0.5)))
        lines = [line.replace(", ", ",") for line in spaced]
    else:
        lines = wrapped(state.name, 16)
    if state.output is not None:
        lines += wrapped("/ " + codes.get(state.output, state.output))
    if state.ending and state.ringed:
        amount = f"{state.end_count:,}×" if state.end_count else format_probability(state.ending)
        lines.append(f"end {amount}")
    return (*lines, *(wrapped(state.note)[:3] if state.note else ()))


def _total_count(moves: Sequence[Move]) -> int:
    return sum(move.times or 0 for move in moves)


def _width(moves: Sequence[Move], busiest: int) -> float:
    """Return an arrow's line width, which grows with its count or else with its probability."""
    if count := _total_count(moves):
        # Counts span orders of magnitude, so the scale is logarithmic.
        return round(0.7 + 3.3 * (log1p(count) / log1p(busiest)) ** 2, 2)
    if moves[0].probability is None:
        return 2 if moves[0].color else 1
    return round(0.5 + 3.5 * min(1, sum(move.probability or 0 for move in moves)), 2)


_Outcome = tuple[int, Word, int, str | None]
"""All of a move but its input: the source, the outputs, the target and the colour."""


def _outcome(move: Move) -> _Outcome:
    return move.source, move.outputs, move.target, move.color


def _catch_alls(chart: Chart) -> dict[_Outcome, str]:
    """Return the outcomes that are labelled "otherwise" or "any input", at most one for a state.

    That is safe only where the picture shows exactly one move for each of the state's inputs.
    """
    if len(chart.inputs) <= 4:
        return {}
    by_state = defaultdict(list)
    for move in chart.moves:
        by_state[move.source].append(move)
    result = {}
    for moves in by_state.values():
        plain = {m.input for m in moves if m.input and not m.hidden and m.probability is None}
        if len(plain) == len(moves) == len(chart.inputs):
            outcome, uses = Counter(map(_outcome, moves)).most_common(1)[0]
            spelled = ", ".join(move.input for move in moves if _outcome(move) == outcome)
            if uses == len(moves):
                result[outcome] = "any input"
            elif uses > 2 and len(spelled) > len(_OTHERWISE) and _OTHERWISE not in plain:
                result[outcome] = _OTHERWISE
    return result


def _without_common_default(chart: Chart, catch_alls: Mapping[_Outcome, str]) -> Chart:
    """Hide an "otherwise" that most states share, such as a step into a sink, and note it once."""
    defaults = Counter(
        (outputs, target, color)
        for (_, outputs, target, color), word in catch_alls.items()
        if word == _OTHERWISE
    )
    cells = {(move.source, move.input) for move in chart.moves if move.input and not move.hidden}
    if not defaults or len(cells) < len(chart.states) * len(chart.inputs):
        return chart
    (outputs, target, color), uses = defaults.most_common(1)[0]
    if color or uses < max(_LEAST_SHARED_DEFAULTS, len(chart.states) / 2):
        return chart
    implied = (
        (m.outputs, m.target, m.color) == (outputs, target, None) and _outcome(m) in catch_alls
        for m in chart.moves
    )
    note = f"an input that a state does not show leads to {chart.states[target].name}"
    return hiding(chart, set(), implied, note + "".join(f", writing {o or 'ε'}" for o in outputs))


def _coded(symbols: Collection[str], role: str, inputs: Word) -> dict[str, str]:
    """Return codes, if they help: numbers for outputs, and initials or else letters for inputs."""
    named = [s for s in inputs if s in symbols] if role == "inputs" else sorted({*symbols} - {""})
    if len(named) > _MOST_CODES or max(map(len, named), default=0) <= _SHORT_SYMBOL_LETTERS:
        return {}
    if role == "outputs":
        return {symbol: str(number) for number, symbol in enumerate(named, 1)}
    parts = (re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d", symbol) for symbol in named)
    codes = ["".join(part[0] for part in words).upper() for words in parts]
    if len(set(codes)) < len(named) or not all(0 < len(code) <= 4 for code in codes):
        letters = chain.from_iterable(product(ascii_uppercase, repeat=n) for n in count(1))
        codes = list(map("".join, islice(letters, len(named))))
    return dict(zip(named, codes, strict=True))


def _entries(
    moves: Iterable[Move], catch_alls: Mapping[_Outcome, str], codes: _Codes
) -> list[tuple[str, str]]:
    """Return a label's entries, one for each output, such as ("a, b", " / x")."""
    groups = defaultdict(list)
    for move in sorted(moves, key=lambda move: -(move.times or 0)):
        groups[_outcome(move)].append(_visible(move.input, codes.inputs) + _amount(move))
    comma, slash = (",", "/") if codes.inputs and codes.outputs else (", ", " / ")
    entries = []
    for outcome in sorted(groups, key=catch_alls.__contains__):
        _, outputs, _, _ = outcome
        written = " ≠ ".join(_visible(output, codes.outputs) for output in outputs)
        inputs = catch_alls.get(outcome) or comma.join(groups[outcome])
        entries.append((inputs, slash + written if outputs else ""))
    return entries


def _amount(move: Move) -> str:
    if move.times is not None:
        return f" ({move.times:,}×)" if move.times else " (never seen)"
    return "" if move.probability is None else f" ({format_probability(move.probability)})"


def _visible(symbol: str, codes: Mapping[str, str]) -> str:
    return codes.get(symbol) or (f'"{symbol}"' if symbol.isspace() else symbol or "ε")


def wrapped(text: str, width: int = _LINE_LETTERS) -> list[str]:
    """Wrap a text at `width` letters, into no more lines than Graphviz takes in a label."""
    text = printable(text[: _MOST_LINES * width])
    if len(text) <= width:
        return [text]
    # A probability or a count stays with its symbol.
    lines = textwrap.wrap(re.sub(r" (?=\(\d)", "\0", text), width)[:_MOST_LINES]
    return [line.replace("\0", " ") for line in lines] or [" "]


def _abridged(entries: list[tuple[str, str]], most: int) -> Word:
    """Return about `most` lines for a label. If entries wrap, blank lines set them apart."""
    shown = entries if len(entries) <= most else entries[: most - 1]
    room = max(1, most // len(shown) - 1)
    blocks = [_entry_lines(inputs, output, room) for inputs, output in shown]
    if len(shown) < len(entries):
        blocks.append([f"… and {len(entries) - len(shown)} more"])
    gap = [" "] if any(len(block) > 1 for block in blocks) else []
    return tuple(line for block in blocks for line in (*gap, *block))[len(gap) :]


def _entry_lines(inputs: str, output: str, room: int) -> list[str]:
    """Wrap one entry of a label. Its inputs and its output are each cut after `room` lines."""
    if len(inputs + output) <= _LINE_LETTERS:
        return [printable(inputs + output)]
    if len(output) <= _SHORT_SYMBOL_LETTERS and len(together := wrapped(inputs + output)) <= room:
        return together
    lines = []
    for part in map(wrapped, filter(None, (inputs, output.lstrip()))):
        lines += part[:room]
        if len(part) > room:
            lines[-1] += " …"
    return lines
