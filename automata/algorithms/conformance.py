"""Test suites that find every fault, in any implementation that is not much larger."""

from collections.abc import Callable, Iterator
from itertools import groupby, pairwise

import numpy as np

from neuromata.automata.algorithms.conversion import convert
from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.algorithms.identifiers import Columns, identifiers
from neuromata.automata.algorithms.minimization import minimize
from neuromata.automata.algorithms.reshape import complete
from neuromata.automata.alphabet import Word, decode_words
from neuromata.automata.arrays import Ints
from neuromata.automata.errors import NeuromataError, checked_count, warn
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic, Machine
from neuromata.automata.probabilistic import without_probabilities
from neuromata.automata.reachability import reachable
from neuromata.automata.sample import Sample


def conformance_suite(
    machine: Machine, extra_states: int = 0, *, limits: Limits = DEFAULT_LIMITS
) -> Sample:
    """Return test words with the machine's answers. Every faulty implementation fails one.

    That holds for each deterministic implementation with at most `extra_states` more states
    than the minimal complete machine. A trace cannot show a Moore machine's initial output, so
    check that one yourself.

    >>> import neuromata as nm
    >>> toggle = nm.Mealy({"off": {"press": ("on", "1")}, "on": {"press": ("off", "0")}})
    >>> suite = conformance_suite(toggle)
    >>> suite.words, suite.outputs
    ((('press', 'press', 'press'),), (('1', '0', '1'),))

    Raises:
        NeuromataError: a transducer lacks a transition, or does not write one output a step.
        LimitError: the suite, which each extra state multiplies by the number of inputs, passes
            `suite_symbols`.

    References:
        The HSI method of Luo, Petrenko and von Bochmann, "Selecting test sequences for
        partially-specified nondeterministic finite state machines", 1995.
    """
    extra = checked_count(extra_states, "extra_states")
    minimal = _specification(machine, limits)
    tables, stepwise = minimal.tables, not minimal.is_acceptor

    def check(symbols: int) -> None:
        limits.check("suite_symbols", symbols, "the suite has too many symbols")

    # The size is known before any test is made, so too large a suite is refused early.
    targets, spent = tables.targets.tolist(), 0
    counts, lengths = _prefix_sizes(targets, tables.start, extra, check)
    # The state with most prefixes may later lose some of its words, so it is not counted yet.
    sure = np.stack([counts, lengths]) * (np.arange(len(counts)) != counts.argmax())

    def spend(states: Ints, symbols: int, is_new_word: bool) -> None:
        nonlocal spent
        count, length = sure[:, states].sum(axis=1).tolist()
        check(spent := spent + count * symbols + length * is_new_word)

    suffixes = [words or [()] for words in identifiers(tables, stepwise, spend)]
    sizes = np.array([(len(words), sum(map(len, words))) for words in suffixes])
    check(int(lengths @ sizes[:, 0] + counts @ sizes[:, 1]))

    prefixes = _prefixes(targets, tables.start, extra)
    tests = sorted({prefix + suffix for prefix, state in prefixes for suffix in suffixes[state]})
    if stepwise:
        # A trace shows the outputs of all its prefixes.
        tests = [test for test, after in pairwise([*tests, ()]) if after[: len(test)] != test]
    tests.sort(key=len)
    return _answered(minimal, tests)


def _specification(machine: Machine, limits: Limits) -> Deterministic:
    """Return the minimal complete machine that the suite is made for."""
    given = determinize(machine, limits=limits)
    if given.is_acceptor:
        whole = complete(without_probabilities(given))
    else:
        whole = determinize(convert(given, "mealy")) if kind_of(given).epsilon_moves else given
        if (whole.tables.targets[reachable(whole.tables)] < 0).any():
            raise NeuromataError(
                "a test needs an expected output for every input in every state; add the missing "
                "transitions with `combine complete --missing-output` (complete(output=))"
            )
    minimal = minimize(whole)
    if minimal.state_count < machine.state_count and given is machine:
        warn(
            f"the machine is not minimal: extra states count from {minimal.state_count:,}, "
            f"not from its {machine.state_count:,}"
        )
    return minimal


def _prefix_sizes(
    targets: list[list[int]], start: int, extra: int, check: Callable[[int], None]
) -> tuple[Ints, Ints]:
    """Count the `_prefixes` that end in each state, and their symbols, without making any."""
    depths, total = {start: 0}, 0
    counts, lengths = [0] * len(targets), [0] * len(targets)
    # For each state: how many prefixes of the present layer end there, and their symbols.
    layer: dict[int, tuple[int, int]] = {}

    def add(into: dict[int, tuple[int, int]], state: int, count: int, symbols: int) -> None:
        nonlocal total
        before = into.get(state, (0, 0))
        into[state] = before[0] + count, before[1] + symbols
        counts[state] += count
        lengths[state] += symbols
        check(total := total + symbols)

    order = [start]
    for state in order:
        add({}, state, 1, depths[state])
        for target in targets[state]:
            if target in depths:
                add(layer, target, 1, depths[state] + 1)
            else:
                depths[target] = depths[state] + 1
                order.append(target)
    for _ in range(extra if layer else 0):
        previous, layer = layer, {}
        for state, (count, symbols) in previous.items():
            for target in targets[state]:
                add(layer, target, count, symbols + count)
    return np.array(counts), np.array(lengths)


def _prefixes(targets: list[list[int]], start: int, extra: int) -> Iterator[tuple[Columns, int]]:
    """Yield a shortest word to each state, extended by every word of up to `extra` + 1 symbols."""
    access: list[tuple[Columns, int]] = [((), start)]
    layer: list[tuple[Columns, int]] = []
    known = {start}
    for word, state in access:
        for column, target in enumerate(targets[state]):
            (layer if target in known else access).append(((*word, column), target))
            known.add(target)
    yield from access
    yield from layer
    for _ in range(extra if layer else 0):
        layer = [((*w, c), target) for w, state in layer for c, target in enumerate(targets[state])]
        yield from layer


def _answered(machine: Deterministic, tests: list[Columns]) -> Sample:
    """Return the tests, which must be in order of length, with the machine's answers."""
    tables, writes = machine.tables, machine.tables.edge_outputs()
    words, outputs, labels = list[Word](), list[Word](), list[bool]()
    for _, group in groupby(tests, len):
        rows = np.array(list(group), np.int32)
        states, written = np.full(len(rows), tables.start), np.empty_like(rows)
        for place, columns in enumerate(rows.T):
            written[:, place], states = writes[states, columns], tables.targets[states, columns]
        words += decode_words(rows, machine.inputs)
        outputs += decode_words(written, machine.outputs)
        labels += tables.accepting[states].tolist()
    if machine.is_acceptor:
        return Sample(words, labels=labels, inputs=machine.inputs)
    return Sample(words, outputs=outputs, inputs=machine.inputs)
