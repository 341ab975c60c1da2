"""Two machines as one chart, whose states are the pairs in which they can be together."""

from neuromata.automata.algorithms.diff import Diff, Difference, JointStep, Pair
from neuromata.automata.alphabet import format_word
from neuromata.automata.drawing.chart import FILL, HIGHLIGHT, LINE, Chart, Move, State

# Blue and orange stay apart for colour-blind readers, and the labels say it again.
_ONLY = "#1769aa", "#b35c00"
_FILLS = "#d5e7f7", "#fbe3c4"
_DIFFERING_FILL = "#fbe0e3"
_NOTHING = "∅"


def chart_of_diff(diff: Diff) -> Chart:
    left, _ = diff.machines
    differences = {difference.states: difference for difference in diff.differences}
    differing = {step for difference in diff.differences for step in difference.steps}
    numbers: dict[Pair | None, int] = {pair: number for number, pair in enumerate(diff.pairs)}
    states = [
        _state(pair, differences.get(pair), diff)._replace(start=number == 0)
        for number, pair in enumerate(diff.pairs)
    ]
    if any(step.target is None for step in diff.steps):
        numbers[None] = len(states)
        states.append(State(_NOTHING, cut_off=True))
    moves = [
        Move(
            numbers[step.source],
            step.input,
            () if left.is_acceptor else _outputs(step),
            numbers[step.target],
            color=_color(step) if step in differing else None,
        )
        for step in diff.steps
    ]
    verb = "accepts" if left.is_acceptor else "has this transition"
    meanings = {
        LINE: "both agree",
        HIGHLIGHT: "they differ: the first's output ≠ the second's",
        _ONLY[0]: f"only the first {verb}",
        _ONLY[1]: f"only the second {verb}",
    }
    used = {LINE, *(move.color for move in moves), *(state.color for state in states)}
    count = len(diff.differences)
    return Chart(
        states,
        moves,
        diff.inputs,
        f"Two machines that differ in {count:,} of {len(diff.pairs):,} pairs of states",
        left.is_acceptor,
        left.is_acceptor,
        notes=("each state is the first machine's | the second's",),
        key={color: meaning for color, meaning in meanings.items() if color in used},
        machines=diff.machines,
    )


def _state(pair: Pair, difference: Difference | None, diff: Diff) -> State:
    name = " | ".join(_NOTHING if state is None else state for state in pair)
    accepts = [state in m.accepting for state, m in zip(pair, diff.machines, strict=True)]
    if difference is None or difference.answers is None:
        ringed = all(accepts) and diff.machines[0].is_acceptor
        fill = _DIFFERING_FILL if difference else FILL
        return State(name, accepting=all(accepts), ringed=ringed, fill=fill)
    first, second = difference.answers
    if first.accepted == second.accepted:
        return State(name, note=f"{first} ≠ {second}", fill=_DIFFERING_FILL, color=HIGHLIGHT)
    side = int(second.accepted)
    note = ("only first", "only second")[side]
    return State(name, accepting=True, ringed=True, note=note, fill=_FILLS[side], color=_ONLY[side])


def _outputs(step: JointStep) -> tuple[str, ...]:
    def text(word: tuple[str, ...] | None) -> str:
        return _NOTHING if word is None else word[0] if len(word) == 1 else format_word(word)

    return tuple(map(text, dict.fromkeys(step.outputs)))


def _color(step: JointStep) -> str:
    return HIGHLIGHT if step.target else _ONLY[step.outputs[0] is None]
