"""Two machines as one chart, whose states are the pairs in which they can be together."""

from neuromata.automata.algorithms.diff import Diff, Difference, JointStep, Pair
from neuromata.automata.alphabet import Word, format_word
from neuromata.automata.drawing.chart import FILL, HIGHLIGHT, LINE, Chart, Move, State

# Blue and orange stay apart for colour-blind readers, and the labels say it again.
_ONLY_FIRST, _FIRST_FILL = "#1769aa", "#d5e7f7"
_ONLY_SECOND, _SECOND_FILL = "#b35c00", "#fbe3c4"
_DIFFERING_FILL = "#fbe0e3"
_NOTHING = "∅"


def chart_of_diff(diff: Diff) -> Chart:
    """Chart a diff, in a colour for each way in which the machines differ."""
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
        _ONLY_FIRST: f"only the first {verb}",
        _ONLY_SECOND: f"only the second {verb}",
    }
    used = {LINE, *(move.color for move in moves), *(state.color for state in states)}
    count = len(diff.differences)
    return Chart(
        diff.machines,
        states,
        moves,
        diff.inputs,
        f"Two machines that differ in {count:,} of {len(diff.pairs):,} pairs of states",
        marks_accepting=left.is_acceptor,
        notes=("each state is the first machine's | the second's",),
        key={color: meaning for color, meaning in meanings.items() if color in used},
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
    only = State(name, accepting=True, ringed=True)
    if first.accepted:
        return only._replace(note="only first", fill=_FIRST_FILL, color=_ONLY_FIRST)
    return only._replace(note="only second", fill=_SECOND_FILL, color=_ONLY_SECOND)


def _outputs(step: JointStep) -> Word:
    """Return what the two machines write on a step, once if they agree."""

    def text(word: Word | None) -> str:
        if word is None:
            return _NOTHING
        return word[0] if len(word) == 1 else format_word(word)

    return tuple(map(text, dict.fromkeys(step.outputs)))


def _color(step: JointStep) -> str:
    """Return the colour of a step on which the machines differ. One that lacks it has no target."""
    if step.target:
        return HIGHLIGHT
    return _ONLY_SECOND if step.outputs[0] is None else _ONLY_FIRST
