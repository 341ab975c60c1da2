from itertools import combinations, product

import numpy as np
import pytest
from helpers import SHARED, behaviour, chain, machines, needs_shared
from hypothesis import given, settings
from hypothesis import strategies as st
from wp_method import aalpy_suite

import neuromata as nm
from neuromata.automata.algorithms.identifiers import _Experiments as Experiments
from neuromata.automata.algorithms.identifiers import identifiers


def passes(machine, suite):
    expected = suite.labels if machine.is_acceptor else suite.outputs
    return all(behaviour(machine, w) == e for w, e in zip(suite.words, expected, strict=True))


def survivors(suite, kind, states):
    """Every machine of this size over a and b, with two answers, that passes the suite."""
    targets = np.array(list(product(range(states), repeat=2 * states))).reshape(-1, states, 2)
    cells = 2 * states if kind == "mealy" else states
    answers = np.array(list(product(range(2), repeat=cells)))
    t, a = (index.ravel() for index in np.indices((len(targets), len(answers))))
    for number, word in enumerate(suite.words):
        state, right = np.zeros(len(t), int), np.ones(len(t), bool)
        for place, column in enumerate(map("ab".index, word)):
            before, state = state, targets[t, state, column]
            if kind != "dfa":
                cell = 2 * before + column if kind == "mealy" else state
                right &= answers[a, cell] == "xy".index(suite.outputs[number][place])
        if kind == "dfa":
            right = answers[a, state] == suite.labels[number]
        t, a = t[right], a[right]
    for table, answer in zip(targets[t], answers[a], strict=True):
        if kind == "dfa":
            yield nm.DFA.from_tables(nm.Tables(table, answer), "ab")
        else:
            writes, shows = (answer.reshape(-1, 2), None) if kind == "mealy" else (None, answer)
            tables = nm.Tables(table, np.ones(states, bool), 0, writes, shows)
            yield (nm.Mealy if kind == "mealy" else nm.Moore).from_tables(tables, "ab", "xy")


@settings(max_examples=30)
@given(
    machines(["dfa", "nfa", "mealy", "moore"], most=3).filter(
        lambda m: m.is_acceptor or m.is_complete
    )
)
def test_no_other_machine_of_three_states_passes(machine):
    minimal = nm.minimize(nm.complete(machine))
    extra = max(0, 3 - minimal.state_count)
    suite = nm.conformance_suite(machine, extra)
    assert passes(machine, suite)
    found = list(survivors(suite, minimal.kind, 3))
    assert found or minimal.state_count > 3
    for survivor in found[:: 1 + len(found) // 20]:
        unseen = minimal.kind == "moore" and survivor.initial_output != minimal.initial_output
        assert unseen or nm.compare(survivor, machine)


@settings(max_examples=40)
@given(st.sampled_from(["dfa", "mealy", "moore"]), st.integers(0, 2), st.integers(0, 10**6))
def test_a_fault_behind_extra_states_is_found(kind, extra, seed):
    machine, generator = nm.random_machine(kind, 8, seed=seed), np.random.default_rng(seed)
    machine = nm.minimize(machine)
    suite, tables = nm.conformance_suite(machine, extra), machine.tables
    # Copies of the states along a path, the last of which has one wrong transition.
    rows, targets = list(range(machine.state_count)), tables.targets.tolist()
    state = generator.integers(len(rows))
    for column in generator.integers(2, size=extra):
        rows.append(targets[state][column])
        targets.append(list(tables.targets[rows[-1]]))
        targets[state][column] = state = len(rows) - 1
    targets[state][generator.integers(2)] = generator.integers(len(rows))
    writes, shows = (None if part is None else part[rows] for part in (tables.writes, tables.shows))
    changed = nm.Tables(np.array(targets), tables.accepting[rows], tables.start, writes, shows)
    mutant = machine.from_tables(changed, machine.inputs, machine.outputs)
    assert passes(mutant, suite) == bool(nm.compare(mutant, machine))


def assert_no_larger_than_aalpys(machine, extra):
    ours, theirs = nm.conformance_suite(machine, extra).words, aalpy_suite(machine, extra)
    if machine.is_acceptor:
        # AALpy checks the label after every symbol, where a labelled word has only the last one.
        theirs = {word[:length] for word in theirs for length in range(len(word) + 1)}
    assert len(ours) <= len(theirs)
    assert sum(map(len, ours)) <= sum(map(len, theirs))


@pytest.mark.parametrize(("kind", "states", "extra"), [*product(["dfa", "mealy"], [4, 20], [0, 1])])
def test_no_larger_than_aalpys_on_random_machines(kind, states, extra):
    assert_no_larger_than_aalpys(nm.minimize(nm.random_machine(kind, states)), extra)


@needs_shared
@pytest.mark.parametrize(
    "name", ["mosquitto", "JSSE", "TCP_Linux", pytest.param("m106", marks=pytest.mark.slow)]
)
def test_no_larger_than_aalpys_on_protocols(name):
    assert_no_larger_than_aalpys(nm.load_machine(next(SHARED.glob(f"corpus/dot/*{name}*"))), 0)


@pytest.mark.parametrize("seed", range(12))
def test_any_two_states_share_an_experiment_where_most_inputs_enter_a_sink(seed):
    generator, size = np.random.default_rng(seed), (25, 8)
    targets = generator.integers(25, size=size) * (generator.random(size) < 0.3)
    targets[0] = 0
    tables = nm.Tables(targets, np.ones(25, bool), 1, (targets > 0).astype(int))
    machine = nm.minimize(nm.Mealy.from_tables(tables, "abcdefgh", "xy"))
    words = identifiers(machine.tables, True, lambda *_: None)

    def observed(state):
        found = {}
        for word in words[state]:
            here = state
            for length, column in enumerate(word, 1):
                found[word[:length]] = machine.tables.writes[here, column]
                here = machine.tables.targets[here, column]
        return found

    for a, b in combinations(map(observed, range(machine.state_count)), 2):
        assert any(a[word] != b[word] for word in a.keys() & b.keys())


def test_states_that_only_long_words_tell_apart():
    suite = nm.conformance_suite(chain(40))
    assert passes(chain(40), suite)
    assert not passes(chain(39), suite)


def test_refusals_and_warnings():
    login = nm.named_machine("login")
    with pytest.raises(nm.LimitError, match="suite_symbols"):
        nm.conformance_suite(login, 10**12)
    with pytest.raises(nm.NeuromataError, match="whole number"):
        nm.conformance_suite(login, -1)
    with pytest.raises(nm.NeuromataError, match="missing"):
        nm.conformance_suite(nm.Mealy({"p": {"a": ("q", "x")}}))
    with pytest.warns(nm.NeuromataWarning, match="count from 1"):
        nm.conformance_suite(nm.Mealy({"p": {"a": ("q", "x")}, "q": {"a": ("p", "x")}}))
    assert nm.conformance_suite(login, np.int64(1)) == nm.conformance_suite(login, 1)


def test_too_large_a_suite_is_refused_after_a_few_splits(monkeypatch):
    splits, best = [], Experiments.best
    monkeypatch.setattr(Experiments, "best", lambda *given: splits.append(1) or best(*given))
    with pytest.raises(nm.LimitError, match="suite_symbols"):
        nm.conformance_suite(nm.random_machine("dfa", 100_000))
    assert len(splits) < 200


@pytest.mark.parametrize("kind", ["dfa", "mealy", "moore"])
def test_the_early_refusal_spares_every_suite_that_fits(kind):
    machine = nm.random_machine(kind, 40, inputs=3, minimal=True)
    suite = nm.conformance_suite(machine, 1)
    size = sum(map(len, suite.words))
    assert nm.conformance_suite(machine, 1, limits=nm.Limits(suite_symbols=2 * size)) == suite
    with pytest.raises(nm.LimitError):
        nm.conformance_suite(machine, 1, limits=nm.Limits(suite_symbols=size - 1))
