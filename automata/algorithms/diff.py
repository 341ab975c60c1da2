"""Every way in which two machines differ, found by running them side by side."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from neuromata.automata.algorithms.comparison import Answer, answers, comparable, compare
from neuromata.automata.algorithms.reshape import joint_inputs, widened
from neuromata.automata.algorithms.steps import Steps
from neuromata.automata.alphabet import Word
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic, Machine
from neuromata.automata.tables import NONE

# Many inputs, or long words, cost as much as many pairs, so they count towards the same limit.
_STEPS_PER_PAIR = 10
_SYMBOLS_PER_PAIR = 100

Pair = tuple[str | None, str | None]
"""A state of each machine. None is where an acceptor is after a missing transition."""


class JointStep(NamedTuple):
    """One symbol read by both machines. The output is None for a missing transition."""

    source: Pair
    input: str
    outputs: tuple[Word | None, Word | None]
    target: Pair | None


@dataclass(frozen=True)
class Difference:
    """The differences in one pair of states, with a shortest `word` that reaches the pair."""

    states: Pair
    word: Word
    answers: tuple[Answer, Answer] | None
    """The two answers to `word`, if the states differ in accepting or in their initial output."""
    steps: tuple[JointStep, ...]
    """The steps from here whose outputs differ. `word` and a step's input are a counterexample."""


@dataclass(frozen=True)
class Diff:
    """The `differences`, nearest to the start first. There are none between equivalent machines.

    >>> import neuromata as nm
    >>> diff(nm.from_regex("aa*"), nm.from_regex("a+")).equivalent
    True
    """

    differences: tuple[Difference, ...]
    inputs: Word
    """The symbols that were read."""
    pairs: tuple[Pair, ...] = field(repr=False)
    """The pairs of states that some word reaches, from the start on."""
    steps: tuple[JointStep, ...] = field(repr=False)
    machines: tuple[Deterministic, Deterministic] = field(repr=False)

    @property
    def equivalent(self) -> bool:
        return not self.differences


def diff(
    a: Machine,
    b: Machine,
    *,
    shared_inputs: bool = False,
    ignore_punctuation: bool = False,
    limits: Limits = DEFAULT_LIMITS,
) -> Diff:
    """List every difference between two machines, grouped by the pair of states where it shows.

    With `shared_inputs`, symbols that only one of them knows are left out. With
    `ignore_punctuation`, the outputs `Alert & Close` and `alert/close` are one. Outputs are
    compared step by step, so between extended Mealy machines that are not equivalent, an output
    that only comes later is listed too. Of a machine with counts, only the steps and ends that
    were seen are compared. `draw` takes the result.

    >>> import neuromata as nm
    >>> found = diff(nm.from_regex("a|ab"), nm.from_regex("a|b"))
    >>> [(d.word, *map(str, d.answers)) for d in found.differences]
    [(('b',), 'reject', 'accept'), (('a', 'b'), 'accept', 'reject')]

    Raises:
        NeuromataError: one is an acceptor and the other a transducer, or only their
            probabilities differ.
        LimitError: there are more than `diff_pairs` pairs of states.
    """
    left, right = comparable(a.seen(), b.seen(), limits)
    if (spellings := _respelled(right.outputs, left.outputs)) != right.outputs:
        if ignore_punctuation:
            right = right.from_tables(right.tables, right.inputs, spellings, right.states)
        else:
            warn("some outputs differ only in punctuation or case; see --ignore-punctuation")
    machines = left, right
    if a.end_counts or b.end_counts:
        warn("diff looks only at which steps and ends were seen, and not at how often")
    elif a.is_probabilistic and b.is_probabilistic:
        if compare(left, right, limits=limits) and not compare(a, b, limits=limits):
            raise NeuromataError(
                "the machines have the same words but other probabilities, which diff cannot "
                "list; compare weighs them"
            )
        warn("diff looks only at which words are possible; compare weighs their probabilities")
    inputs = joint_inputs(left.inputs, right.inputs)
    if shared_inputs:
        shared = set(left.inputs) & set(right.inputs)
        inputs = tuple(symbol for symbol in inputs if symbol in shared)
    x, y = (Steps(widened(machine, inputs), len(inputs), machine.outputs) for machine in machines)

    def named(p: int, q: int) -> Pair:
        return None if p == NONE else left.states[p], None if q == NONE else right.states[q]

    order = [(x.start, y.start)]
    names = {order[0]: named(*order[0])}
    entries: dict[Pair, JointStep] = {}
    steps, differences, symbols = list[JointStep](), list[Difference](), 0
    for p, q in order:
        here, first = names[p, q], len(steps)
        for column, symbol in enumerate(inputs):
            (next_p, u), (next_q, v) = x.step(p, column), y.step(q, column)
            if next_p == next_q == NONE:
                continue
            if NONE in (next_p, next_q) and not left.is_acceptor:
                written = None if next_p == NONE else u, None if next_q == NONE else v
                steps.append(JointStep(here, symbol, written, None))
                continue
            if (following := (next_p, next_q)) not in names:
                order.append(following)
                names[following] = named(*following)
            steps.append(JointStep(here, symbol, (u, v), names[following]))
            entries.setdefault(names[following], steps[-1])
        differing = tuple(step for step in steps[first:] if step.outputs[0] != step.outputs[1])
        own = x.accepts(p) != y.accepts(q) or ((p, q) == order[0] and _differ_at_start(left, right))
        if own or differing:
            word = _word_to(here, names[order[0]], entries)
            symbols += len(word)
            verdicts = (
                (Answer(x.accepts(p)), Answer(y.accepts(q))) if word else answers(left, right, ())
            )
            differences.append(Difference(here, word, verdicts if own else None, differing))
        size = max(len(order), len(steps) // _STEPS_PER_PAIR, symbols // _SYMBOLS_PER_PAIR)
        limits.check("diff_pairs", size, "the machines have too many pairs of states to list")
    if any(kind_of(machine).epsilon_moves for machine in machines):
        a, b = (m.from_tables(widened(m, inputs), inputs, m.outputs) for m in machines)
        if compare(a, b, limits=limits):
            differences = []
    return Diff(tuple(differences), inputs, tuple(names.values()), tuple(steps), machines)


def _respelled(outputs: Word, model: Word) -> Word:
    """Give outputs the spelling that they have in `model`, if only punctuation or case differs."""

    def by_letters(names: Word) -> dict[str, str]:
        keys = ["".join(filter(str.isalnum, name)).casefold() for name in names]
        uses = Counter(keys)
        return {key: name for key, name in zip(keys, names, strict=True) if key and uses[key] == 1}

    theirs = by_letters(model)
    changes = {name: theirs.get(key, name) for key, name in by_letters(outputs).items()}
    return tuple(changes.get(name, name) for name in outputs)


def _differ_at_start(left: Deterministic, right: Deterministic) -> bool:
    """Tell whether the machines answer the empty word differently."""
    first, second = answers(left, right, ())
    return (first.accepted, first.output) != (second.accepted, second.output)


def _word_to(pair: Pair, start: Pair, entries: dict[Pair, JointStep]) -> Word:
    backwards = []
    while pair != start:
        backwards.append(entries[pair].input)
        pair = entries[pair].source
    return tuple(reversed(backwards))
