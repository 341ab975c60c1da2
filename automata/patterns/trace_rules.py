"""Whether a machine's traces keep to a rule, given as a pattern over named inputs and outputs."""

from dataclasses import dataclass, replace

import numpy as np

from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.algorithms.languages import complement, is_subset
from neuromata.automata.algorithms.steps import Steps
from neuromata.automata.alphabet import EPSILON
from neuromata.automata.errors import NeuromataError
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.kinds import DFA
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic, Machine, Transition
from neuromata.automata.patterns.regex import from_regex
from neuromata.automata.patterns.syntaxes import Step, letter_of, over_steps
from neuromata.automata.reachability import live
from neuromata.automata.tables import NONE, Tables

_BEGIN, _END, _MATCH = "BEM"
"""Letters for what is no step: a trace's two ends, and the two ends of a match within it."""


@dataclass(frozen=True)
class TraceCheck:
    """The result of `check_traces`: true, or false with a shortest trace as its `violation`."""

    violation: tuple[Transition, ...] | None
    sessions: int | None = None
    """For a machine with counts: how many sessions' steps and ends were judged, and no others."""
    counts: tuple[int, ...] | None = None
    """How often those sessions took each step of the violation, and last of all its end."""

    def __bool__(self) -> bool:
        return self.violation is None


def check_traces(
    machine: Machine,
    *,
    never: str | None = None,
    always: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> TraceCheck:
    """Check that the pattern `never` occurs in no trace, or that `always` matches every trace.

    A trace is the path of an accepted word. `never` may match anywhere in it, as in grep, and `^`
    and `$` tie it to the ends. Patterns have the named syntax, in which a transducer's step is
    `input/output`, or just `input`; one that writes several outputs matches by any of them.
    Of a machine with counts, only the steps and ends that were seen make traces. Where a
    probabilistic machine's words never end, their beginnings do.

    >>> import neuromata as nm
    >>> door = nm.Mealy({"shut": {"push": ("open", "creak")}, "open": {"pull": ("shut", "bang")}})
    >>> bool(check_traces(door, never="^ [^push]* ./bang"))
    True
    >>> [step.input for step in check_traces(door, never="./bang push").violation]
    ['push', 'pull', 'push']

    Raises:
        NeuromataError: the pattern is malformed or names a symbol that the machine lacks, or the
            machine accepts nothing.
        LimitError: the pattern's machine, or its product with this one, grows past `limits`.
    """
    pattern = never if always is None else always
    if pattern is None or None not in (never, always):
        raise NeuromataError("give one pattern, as never= or as always=")
    counts, ends = machine.counts or {}, machine.end_counts
    sessions = sum(ends.values()) if ends else None
    machine = determinize(machine.seen() if ends else machine, limits=limits)
    steps, tables = _steps_of(machine, limits)
    can_end = live(tables)
    if machine.is_probabilistic:
        tables = replace(tables, accepting=tables.accepting | ~can_end)
    elif not can_end[tables.start]:
        raise NeuromataError(
            "the machine accepts no word, so it has no trace to judge; mark the states in which "
            "a trace may end as accepting"
        )
    opens = any(step[0] == EPSILON for step in steps)
    inputs = (*machine.inputs, EPSILON) if opens else machine.inputs
    outputs = (*machine.outputs, EPSILON) if kind_of(machine).epsilon_moves else machine.outputs
    # What is written before the first input does not keep that input from being the first.
    begin = f"(?:{_BEGIN}{letter_of(len(steps) - 1)}?)" if opens else _BEGIN
    anchors = {"^": begin, "$": _END} if always is None else {"^": "(?:^)", "$": "(?:$)"}
    alphabets = [inputs] if machine.is_acceptor else [inputs, outputs]
    translated, letters = over_steps(pattern, steps, alphabets, anchors)
    traces = DFA.from_tables(tables, letters)

    if always is None:
        traces, steps_around = _marked(traces), f"[^{_MATCH}]*"
        translated = f"{steps_around}{_MATCH}(?:{translated}){_MATCH}{steps_around}"
    matches = from_regex(translated, traces.inputs, syntax="python", limits=limits)
    allowed = complement(matches, limits=limits) if always is None else matches
    found = is_subset(traces, allowed, limits=limits).witness
    if found is None:
        return TraceCheck(None, sessions)
    read = dict(zip(letters, (step[0] for step in steps), strict=True))
    path = machine.path([read[letter] for letter in found if read.get(letter)])
    if not ends:
        return TraceCheck(path)
    last = path[-1].target if path else machine.start
    return TraceCheck(path, sessions, (*(counts[step[:2]] for step in path), ends[last]))


def _steps_of(machine: Deterministic, limits: Limits) -> tuple[list[Step], Tables]:
    """Return the machine's distinct steps, and an acceptor that reads one such step per symbol.

    A step is an input with all that it writes.

    What a machine writes before its first input is one more step, the last, whose input is ε.
    """
    tables, start = machine.tables, machine.tables.start
    states, columns = np.nonzero(tables.targets[:, : len(machine.inputs)] >= 0)
    folded = Steps(tables, len(machine.inputs), machine.outputs)
    numbers: dict[Step, int] = {}
    moves = []
    for state, column in zip(states.tolist(), columns.tolist(), strict=True):
        target, written = folded.step(state, column)
        step = machine.inputs[column], *(written or [EPSILON])
        moves.append((state, numbers.setdefault(step, len(numbers)), target))
    if folded.initial_output:
        moves.append((start, len(numbers), folded.start))
        numbers[EPSILON, *folded.initial_output] = len(numbers)
    size = machine.state_count * len(numbers)
    limits.check("table_cells", size, f"the input/output pairs fill {size:,} cells")
    targets = np.full((machine.state_count, len(numbers)), NONE, np.int32)
    sources, letters, ends = np.array(moves, np.int32).reshape(-1, 3).T
    targets[sources, letters] = ends
    first = start if folded.initial_output else folded.start
    return list(numbers), Tables(targets, tables.accepting, first)


def _marked(traces: DFA) -> DFA:
    """Return the DFA of the traces between `_BEGIN` and `_END`, with `_MATCH` allowed anywhere.

    Since the marks say where a match lies, the pattern's machine need not track every place
    where one could have begun, which can take exponentially many states.
    """
    tables, count = traces.tables, traces.state_count
    before, first, after = count, count + 1, count + 2
    targets = np.pad(tables.targets, ((0, 3), (0, 3)), constant_values=NONE)
    begin, end, match = targets[:, -3:].T
    end[:count][tables.accepting] = end[after] = after
    targets[first] = targets[tables.start]
    begin[[before, first]] = first
    match[:] = np.arange(len(targets))
    marked = Tables(targets, np.arange(len(targets)) == after, before)
    return DFA.from_tables(marked, (*traces.inputs, _BEGIN, _END, _MATCH))
