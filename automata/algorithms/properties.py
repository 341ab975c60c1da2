"""Whether a machine's traces keep to a rule, given as a pattern over named inputs and outputs."""

from dataclasses import dataclass

import numpy as np

from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.algorithms.languages import complement, is_subset
from neuromata.automata.algorithms.patterns import over_steps
from neuromata.automata.algorithms.reachability import live
from neuromata.automata.algorithms.regex import from_regex
from neuromata.automata.alphabet import EPSILON
from neuromata.automata.errors import NeuromataError
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.kinds import DFA
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Machine, Transition
from neuromata.automata.tables import NONE, Tables

_BEGIN, _END, _MATCH = "BEM"
"""Letters for what is no step: a trace's two ends, and the two ends of a match within it."""


@dataclass(frozen=True)
class TraceCheck:
    """True if the rule holds. Otherwise `violation` is a shortest trace that breaks it."""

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
    """Whether the pattern `never` is found in no trace, or `always` matches every whole trace.

    A trace is the path of an accepted word. `never` may match anywhere in it, as in grep, and `^`
    and `$` tie it to the ends. Patterns have the named syntax, in which a transducer's step is
    `input/output`, or just `input`. Of a machine with counts, only the steps and ends that were
    seen make traces. Where a probabilistic machine's words never end, their beginnings do.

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
    tables, silent = machine.tables, (EPSILON,) * kind_of(machine).epsilon_moves
    accepting, can_end = tables.accepting, live(tables)
    if tables.probabilities is not None:
        accepting = accepting | ~can_end
    elif not can_end[tables.start]:
        raise NeuromataError(
            "the machine accepts no word, so it has no trace to judge; mark the states in which "
            "a trace may end as accepting"
        )
    inputs, outputs = (*machine.inputs, *silent), (*machine.outputs, EPSILON)

    # The traces are the words of an acceptor with a letter for each input/output pair in use.
    states, columns = np.nonzero(tables.targets >= 0)
    cells = np.column_stack([columns, tables.edge_outputs()[states, columns]])
    pairs, pair_of_cell = np.unique(cells, axis=0, return_inverse=True)
    size = machine.state_count * len(pairs)
    limits.check("table_cells", size, f"the input/output pairs fill {size:,} cells")
    targets = np.full((machine.state_count, len(pairs)), NONE, np.int32)
    targets[states, pair_of_cell.ravel()] = tables.targets[states, columns]
    steps = [(inputs[column], outputs[output]) for column, output in pairs.tolist()]
    alphabets = [inputs] if machine.is_acceptor else [inputs, (*machine.outputs, *silent)]
    anchors = {"^": _BEGIN, "$": _END} if always is None else {"^": "(?:^)", "$": "(?:$)"}
    translated, letters = over_steps(pattern, steps, alphabets, anchors)
    traces = DFA.from_tables(Tables(targets, accepting, tables.start), letters)

    if always is None:
        traces, steps_around = _marked(traces), f"[^{_MATCH}]*"
        translated = f"{steps_around}{_MATCH}(?:{translated}){_MATCH}{steps_around}"
    matches = from_regex(translated, traces.inputs, syntax="python", limits=limits)
    allowed = complement(matches, limits=limits) if always is None else matches
    found = is_subset(traces, allowed, limits=limits).witness
    if found is None:
        return TraceCheck(None, sessions)
    read = dict(zip(letters, (symbol for symbol, _ in steps), strict=True))
    path = machine.path([read[letter] for letter in found if read.get(letter)])
    if not ends:
        return TraceCheck(path)
    last = path[-1].target if path else machine.start
    return TraceCheck(path, sessions, (*(counts[step[:2]] for step in path), ends[last]))


def _marked(traces: DFA) -> DFA:
    """The traces between `_BEGIN` and `_END`, which may repeat, with `_MATCH` at any places.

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
