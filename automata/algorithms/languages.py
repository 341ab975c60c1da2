"""The regular operations. Each takes acceptors and gives a minimal DFA over the joint alphabet.

They work on languages: of a probabilistic DFA, they take the words that have any probability.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from neuromata.automata.algorithms.comparison import compare
from neuromata.automata.algorithms.conversion import to_blueprint
from neuromata.automata.algorithms.determinize import as_dfa
from neuromata.automata.algorithms.minimization import minimize
from neuromata.automata.algorithms.operands import sharing_inputs
from neuromata.automata.algorithms.reshape import complete, joint_inputs, paired, widened
from neuromata.automata.alphabet import EPSILON, Word
from neuromata.automata.arrays import Bools
from neuromata.automata.blueprint import Blueprint
from neuromata.automata.kinds import DFA, NFA
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Machine, from_blueprint, given_names
from neuromata.automata.probabilistic import without_probabilities
from neuromata.automata.tables import Tables


@dataclass(frozen=True)
class Decision:
    """The answer to a question about languages. If it is false, `witness` is a shortest reason.

    >>> bool(Decision(None)), bool(Decision(("a",)))
    (True, False)
    """

    witness: Word | None

    def __bool__(self) -> bool:
        return self.witness is None


def union(a: Machine, b: Machine, *, limits: Limits = DEFAULT_LIMITS) -> DFA:
    """Return the DFA of the words that either machine accepts.

    >>> from neuromata import from_regex
    >>> union(from_regex("a"), from_regex("b")).accepts("b")
    True

    Raises:
        NeuromataError: if given a transducer.
        LimitError: if the result, or a step on the way, is too large.
    """
    return as_dfa(minimize(_product(a, b, np.logical_or, limits)))


def intersection(a: Machine, b: Machine, *, limits: Limits = DEFAULT_LIMITS) -> DFA:
    """Return the DFA of the words that both machines accept.

    >>> from neuromata import from_regex
    >>> intersection(from_regex("a*"), from_regex("(aa)*")).accepts("a")
    False

    Raises:
        NeuromataError: if given a transducer.
        LimitError: if the result, or a step on the way, is too large.
    """
    return as_dfa(minimize(_product(a, b, np.logical_and, limits)))


def difference(a: Machine, b: Machine, *, limits: Limits = DEFAULT_LIMITS) -> DFA:
    """Return the DFA of the words that `a` accepts and `b` does not.

    >>> from neuromata import from_regex
    >>> difference(from_regex("a*"), from_regex("(aa)*")).accepts("a")
    True

    Raises:
        NeuromataError: if given a transducer.
        LimitError: if the result, or a step on the way, is too large.
    """
    return as_dfa(minimize(_product(a, b, np.greater, limits)))


def complement(
    machine: Machine, *, inputs: Iterable[str] = (), limits: Limits = DEFAULT_LIMITS
) -> DFA:
    """Return the DFA of the words that the machine rejects, over its own and further `inputs`.

    >>> from neuromata import from_regex
    >>> complement(from_regex("a*"), inputs="b").accepts("ab")
    True

    Raises:
        NeuromataError: if given a transducer.
        LimitError: if the result, or a step on the way, is too large.
    """
    dfa = complete(without_probabilities(as_dfa(machine, limits)), inputs=inputs, limits=limits)
    tables = replace(dfa.tables, accepting=~dfa.tables.accepting)
    return as_dfa(minimize(DFA.from_tables(tables, dfa.inputs, states=given_names(dfa))))


def concatenate(a: Machine, b: Machine, *, limits: Limits = DEFAULT_LIMITS) -> DFA:
    """Return the DFA of the words made of a word of `a` and then a word of `b`.

    >>> from neuromata import from_regex
    >>> concatenate(from_regex("a"), from_regex("b*")).accepts("abb")
    True

    Raises:
        NeuromataError: if given a transducer.
        LimitError: if the result, or a step on the way, is too large.
    """
    a, b = sharing_inputs(a, b, limits=limits)
    first, second = _opened(a, "a"), _opened(b, "b")
    first.states |= second.states
    first.edges |= second.edges
    _link(first, first.accepting or (), second.starts)
    inputs = joint_inputs(a.inputs, b.inputs)
    return minimal_dfa(replace(first, accepting=second.accepting, inputs=inputs), limits)


def star(machine: Machine, *, limits: Limits = DEFAULT_LIMITS) -> DFA:
    """Return the DFA of the words made of any number of the machine's words.

    >>> from neuromata import from_regex
    >>> star(from_regex("ab")).accepts("abab")
    True

    Raises:
        NeuromataError: if given a transducer.
        LimitError: if the result, or a step on the way, is too large.
    """
    blueprint = _opened(machine)
    hub = blueprint.new_state("hub")
    _link(blueprint, [hub], blueprint.starts)
    _link(blueprint, blueprint.accepting or (), [hub])
    return minimal_dfa(replace(blueprint, starts=[hub], accepting={hub}), limits)


def reverse(machine: Machine, *, limits: Limits = DEFAULT_LIMITS) -> DFA:
    """Return the DFA of the machine's words, read backwards.

    >>> from neuromata import from_regex
    >>> reverse(from_regex("ab")).accepts("ba")
    True

    Raises:
        NeuromataError: if given a transducer.
        LimitError: if the result, or a step on the way, is too large.
    """
    blueprint = _opened(machine)
    edges = {(target, symbol, out, source): None for source, symbol, out, target in blueprint.edges}
    starts = sorted(blueprint.accepting or [blueprint.new_state("nowhere")])
    mirrored = replace(blueprint, edges=edges, starts=starts, accepting=set(blueprint.starts))
    return minimal_dfa(mirrored, limits)


def is_empty(machine: Machine, *, limits: Limits = DEFAULT_LIMITS) -> Decision:
    """Decide whether the machine accepts no word. The witness is a shortest accepted word.

    >>> from neuromata import from_regex
    >>> is_empty(from_regex("ab+")).witness
    ('a', 'b')

    Raises:
        NeuromataError: if given a transducer.
        LimitError: if the result, or a step on the way, is too large.
    """
    nothing = DFA({"q0": {}}, accepting=())
    return Decision(compare(as_dfa(machine, limits), nothing).counterexample)


def is_subset(a: Machine, b: Machine, *, limits: Limits = DEFAULT_LIMITS) -> Decision:
    """Decide whether `b` accepts every word that `a` does. The witness is one that it does not.

    >>> from neuromata import from_regex
    >>> is_subset(from_regex("a*"), from_regex("(aa)*")).witness
    ('a',)

    Raises:
        NeuromataError: if given a transducer.
        LimitError: if the result, or a step on the way, is too large.
    """
    return is_empty(_product(a, b, np.greater, limits))


def minimal_dfa(blueprint: Blueprint, limits: Limits) -> DFA:
    """Return the minimal DFA of an NFA's blueprint, without the names of its states."""
    dfa = as_dfa(from_blueprint(NFA, blueprint), limits)
    return as_dfa(minimize(DFA.from_tables(dfa.tables, dfa.inputs)))


def _opened(acceptor: Machine, prefix: str = "") -> Blueprint:
    return to_blueprint(acceptor if isinstance(acceptor, NFA) else as_dfa(acceptor), prefix)


def _link(blueprint: Blueprint, sources: Iterable[str], targets: Iterable[str]) -> None:
    junction = blueprint.new_state(f"junction{len(blueprint.states)}")
    for source in sources:
        blueprint.add(source, EPSILON, junction)
    for target in targets:
        blueprint.add(junction, EPSILON, target)


def _product(a: Machine, b: Machine, rule: Callable[[Bools, Bools], Bools], limits: Limits) -> DFA:
    first, second = (as_dfa(m, limits) for m in sharing_inputs(a, b, limits=limits))
    inputs = joint_inputs(first.inputs, second.inputs)
    left, right = widened(first, inputs), widened(second, inputs)
    p, q, targets = paired(left, right, limits)
    accepting = rule(np.append(left.accepting, False)[p], np.append(right.accepting, False)[q])
    return DFA.from_tables(Tables(targets, accepting), inputs)
