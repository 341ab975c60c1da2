"""Deciding whether two machines behave alike, with a shortest word on which they don't."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from neuromata.automata.algorithms import kernels
from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.algorithms.divergence import divergence, first_difference
from neuromata.automata.algorithms.operands import sharing_inputs
from neuromata.automata.algorithms.reshape import joint_inputs, useful, widened, with_sink
from neuromata.automata.algorithms.steps import Steps
from neuromata.automata.alphabet import Word, decode_word, format_word, numbered
from neuromata.automata.arrays import Ints
from neuromata.automata.errors import NeuromataError, WordError
from neuromata.automata.jit import sized_kernel
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic, Machine, Transducer
from neuromata.automata.probabilistic import ProbabilisticDFA
from neuromata.automata.tables import NONE, Tables


@dataclass(frozen=True)
class Answer:
    """The response of a machine or a network to one word.

    >>> print(Answer(True), Answer(True, ("x", "y")), sep="; ")
    accept; x y
    """

    accepted: bool
    output: Word | None = None
    problem: str | None = None
    """Why there is no output, where one was due."""
    probability: float | None = None
    """The word's, where two probabilistic machines are compared."""

    def __str__(self) -> str:
        if self.problem is not None:
            return f"no answer ({self.problem})"
        if self.probability is not None:
            return f"probability {self.probability:.6g}"
        if self.output is not None:
            return format_word(self.output)
        return "accept" if self.accepted else "reject"


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`, which is true if the machines are equivalent.

    The empty word can be the counterexample. Then that is `()`, and not None.

    >>> bool(Comparison()), bool(Comparison(()))
    (True, False)
    """

    counterexample: Word | None = None
    answers: tuple[Answer, Answer] | None = None

    @property
    def equivalent(self) -> bool:
        return self.counterexample is None

    def __bool__(self) -> bool:
        return self.equivalent


def answer(machine: Machine, word: Iterable[str]) -> Answer:
    """Return a machine's answer to a word. A Moore machine answers ε with its initial output."""
    word = tuple(word)
    try:
        if kind_of(machine).outputs_on_states and not word:
            return Answer(True, (machine.state_outputs[machine.starts[0]],))
        if isinstance(machine, Transducer):
            return Answer(True, machine.run(word))
        return Answer(machine.accepts(word))
    except WordError as error:
        return Answer(False, problem=None if machine.is_acceptor else str(error))


def compare(
    a: Machine, b: Machine, ignore_empty: bool = False, *, limits: Limits = DEFAULT_LIMITS
) -> Comparison:
    """Decide whether two machines accept the same words and write the same output for each.

    A symbol that only one of them knows is a missing transition in the other, unless a pattern's
    wildcard matches it. Two Moore machines must also agree on their initial output, which is their
    answer to the empty word. Two probabilistic DFAs must give each word the same probability, to
    within one part in 100,000 for each step. With `ignore_empty`, only words of at least one
    symbol count.

    >>> import neuromata as nm
    >>> compare(nm.from_regex("a*"), nm.from_regex("a+")).counterexample
    ()
    >>> compare(nm.from_regex("a*"), nm.from_regex("a+"), ignore_empty=True).equivalent
    True

    Raises:
        NeuromataError: one is an acceptor and the other a transducer.
        LimitError: determinising, or the search over pairs of states, grows past `limits`.

    References:
        Hopcroft and Karp, "A linear algorithm for testing equivalence of finite automata", 1971.
    """
    left, right = comparable(a, b, limits)
    if isinstance(left, ProbabilisticDFA) and isinstance(right, ProbabilisticDFA):
        return _compare_probabilities(left, right, ignore_empty, limits)
    inputs = joint_inputs(left.inputs, right.inputs)
    with_epsilon = [kind_of(machine).epsilon_moves for machine in (left, right)]
    found: Ints | list[int] | None
    if not any(with_epsilon):
        found = _differ_in_step(left, right, inputs, ignore_empty)
    elif all(with_epsilon) and _differ_in_step(left, right, inputs, False) is None:
        found = None
    else:
        found = _differ_in_total(left, right, inputs, ignore_empty, limits)
    if found is None:
        return Comparison()
    word = decode_word(found, inputs)
    return Comparison(word, answers(left, right, word))


def comparable(a: Machine, b: Machine, limits: Limits) -> tuple[Deterministic, Deterministic]:
    """Determinise two machines over their joint symbols. Refuse an acceptor with a transducer."""
    left, right = (determinize(m, limits=limits) for m in sharing_inputs(a, b, limits=limits))
    if left.is_acceptor != right.is_acceptor:
        raise NeuromataError(
            f"cannot compare an acceptor with a transducer ({left.kind} and {right.kind}); "
            "convert one of them first"
        )
    return left, right


def answers(left: Machine, right: Machine, word: Word) -> tuple[Answer, Answer]:
    """Return both answers to a word. Initial outputs count only between two Moore machines."""
    ignores_initial = not (word or _both_moore(left, right))
    first, second = (
        Answer(True, ()) if ignores_initial and kind_of(m).outputs_on_states else answer(m, word)
        for m in (left, right)
    )
    return first, second


def _compare_probabilities(
    left: ProbabilisticDFA, right: ProbabilisticDFA, ignore_empty: bool, limits: Limits
) -> Comparison:
    word = first_difference(left, right)
    if word == () and ignore_empty:
        # What the empty word gains, others lose.
        others = divergence(left, right, words=2, limits=limits).words
        word = next((other for other, _, _ in others if other), None)
    if word is None:
        return Comparison()

    def answered(machine: ProbabilisticDFA, end: bool) -> Answer:
        known = set(word) <= set(machine.inputs)
        probability = math.exp(machine.log_probability(word, end=end)) if known else 0.0
        return Answer(known and machine.accepts(word), probability=probability)

    # Where words never end, it is their beginnings that differ.
    end = any(answered(machine, True).accepted for machine in (left, right))
    return Comparison(word, (answered(left, end), answered(right, end)))


def _both_moore(left: Machine, right: Machine) -> bool:
    return kind_of(left).outputs_on_states and kind_of(right).outputs_on_states


def _differ_in_step(
    left: Deterministic, right: Deterministic, inputs: Word, ignore_empty: bool
) -> Ints | None:
    """Return a shortest word on whose last step the machines differ, or None."""
    outputs = numbered(dict.fromkeys((*left.outputs, *right.outputs)))
    targets, colours, writes, starts = [], [], list[Ints](), []
    offset = 0
    for machine in (left, right):
        tables = widened(machine, inputs)
        if ignore_empty:
            tables = _with_fresh_start(tables)
        renamed = np.array([*(outputs[name] for name in machine.outputs), NONE], np.int32)
        colour = tables.accepting.astype(np.int32)
        if _both_moore(left, right) and tables.shows is not None:
            colour += renamed[tables.shows]
        if kind_of(machine).epsilon_moves:
            colour += 2 * (tables.targets[:, -1] >= 0)
        if ignore_empty:
            colour[tables.start] = 0
        if not machine.is_acceptor:
            written = renamed[tables.edge_outputs()]
            writes.append(np.pad(written, ((0, 1), (0, 0)), constant_values=NONE))
        targets.append(with_sink(tables.targets) + offset)
        colours.append(np.append(colour, np.int32(0)))
        starts.append(tables.start + offset)
        offset += len(tables.targets) + 1
    table = np.concatenate(targets)
    differ, word = sized_kernel(kernels.distinguish, table.size)(
        table, np.concatenate(colours), np.concatenate(writes or [table[:0]]), starts[0], starts[1]
    )
    return word if differ else None


def _with_fresh_start(tables: Tables) -> Tables:
    """Return equivalent tables that start in a copy of the start, which no step enters."""
    states = np.arange(len(tables.targets), dtype=np.int32)
    return replace(tables.rows(np.append(states, tables.start), states), start=len(states))


_Delay = tuple[Word, Word] | None
"""What each side has written beyond the other, or None once they have contradicted each other."""


def _advance(delay: _Delay, left: Word, right: Word) -> _Delay:
    if delay is None:
        return None
    left, right = delay[0] + left, delay[1] + right
    shared = min(len(left), len(right))
    return (left[shared:], right[shared:]) if left[:shared] == right[:shared] else None


def _differ_in_total(
    left: Deterministic, right: Deterministic, inputs: Word, ignore_empty: bool, limits: Limits
) -> list[int] | None:
    """Return a shortest word whose whole outputs differ, whenever each part of them is written.

    The search is over pairs of states, each with the delay between the two outputs. A suffix can
    cancel at most one delay, so it is enough to keep two distinct delays for each pair.
    """
    a, b = (Steps(useful(widened(m, inputs))[1], len(inputs), m.outputs) for m in (left, right))
    delay = _advance(((), ()), a.initial_output, b.initial_output)
    queue = [(a.start, b.start, delay, NONE, NONE)]
    delays = {} if ignore_empty else {(a.start, b.start): [delay]}
    for number, (p, q, delay, _, _) in enumerate(queue):
        differ = a.accepts(p) != b.accepts(q) or (a.accepts(p) and delay != ((), ()))
        if differ and (number > 0 or not ignore_empty):
            word = []
            while number > 0:
                number, column = queue[number][3:]
                word.append(column)
            return word[::-1]
        for column in range(len(inputs)):
            (next_p, x), (next_q, y) = a.step(p, column), b.step(q, column)
            following = None if NONE in (next_p, next_q) else _advance(delay, x, y)
            known = delays.setdefault((next_p, next_q), [])
            if len(known) < 2 and following not in known:
                known.append(following)
                queue.append((next_p, next_q, following, number, column))
        limits.check("states", len(delays), "the comparison visits too many pairs of states")
    return None
