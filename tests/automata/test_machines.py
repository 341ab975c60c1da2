import copy
import pickle

import networkx as nx
import numpy as np
import pytest
from helpers import KINDS, behaviour, chain, machines, naive_behaviour, words_up_to
from hypothesis import given

import neuromata as nm
from neuromata.automata.alphabet import format_word, parse_word


@given(machines())
def test_running_agrees_with_a_naive_walk(machine):
    for word in words_up_to(3):
        assert behaviour(machine, word) == naive_behaviour(machine, word)


@given(machines())
def test_survives_graph_pickle_and_copy(machine):
    assert nm.from_graph(machine.graph) == machine
    assert pickle.loads(pickle.dumps(machine)) == copy.deepcopy(machine) == machine
    assert nx.is_frozen(machine.graph)


def test_a_missing_transition_names_state_symbol_and_position():
    machine = nm.Mealy({"p": {"a": ("q", "x")}, "q": {"a": ("r", "x")}})
    assert nm.minimize(machine).states == ("p", "q", "r")
    for subject in (machine, nm.compile_machine(machine)):
        with pytest.raises(nm.WordError, match=r"'r' has no transition on 'a', at position 3"):
            subject.run("aaa")


@pytest.mark.parametrize("kind", KINDS)
def test_an_unknown_symbol_is_an_error_for_all_kinds(kind):
    machine = nm.random_machine(kind, 3, "a")
    for subject in (machine, nm.compile_machine(machine)):
        with pytest.raises(nm.WordError, match="'z' at position 2"):
            subject.accepts("az")


def test_epsilon_moves_run_at_the_start():
    machine = nm.ExtendedMealy(
        {"p": {"": ("q", "x")}, "q": {"": ("r", "y")}, "r": {"a": ("r", "z")}}
    )
    for subject in (machine, nm.compile_machine(machine)):
        assert (subject.run(""), subject.run("a")) == (("x", "y"), ("x", "y", "z"))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (
            lambda: nm.ExtendedMealy({"p": {"": ("q", "x")}, "q": {"": ("p", "y")}}),
            "cycle.*'p', 'q'",
        ),
        (lambda: nm.ExtendedMealy({"p": {"": ("q", "x"), "a": ("q", "x")}}), "'p' has both"),
        (lambda: nm.DFA({"p": {"a": "p"}}, accepting="z"), "accepting state 'z'"),
        (lambda: nm.DFA({"p": {0: "p"}}, accepting=()), "must be a non-empty string"),
        (lambda: nm.DFA({"p": {"": "p"}}, accepting=()), "use an NFA"),
        (lambda: nm.DFA({"p": {"a": "p"}}, accepting=(), inputs="b"), "not in the input alphabet"),
        (lambda: nm.DFA({}, accepting=()), "no states"),
        (lambda: nm.Mealy({"p": {"a": "px"}}), "pair of strings"),
        (lambda: nm.Moore({"p": {"a": "q"}}, state_outputs={"p": "x"}), "output for 'q'"),
        (lambda: nm.DFA.from_tables(nm.Tables(np.array([[1]]), np.array([True])), "a"), "between"),
    ],
)
def test_a_bad_machine_is_refused(build, message):
    with pytest.raises(nm.NeuromataError, match=message):
        build()


def test_a_machine_is_immutable():
    machine = pickle.loads(pickle.dumps(nm.named_machine("parity")))
    with pytest.raises(AttributeError):
        machine.inputs = ()
    with pytest.raises(ValueError, match="read-only"):
        machine.tables.targets[0, 0] = 1


def test_a_long_chain_needs_no_recursion():
    machine = copy.deepcopy(pickle.loads(pickle.dumps(chain(5000))))
    assert nm.minimize(machine).state_count == 5000
    assert nm.compare(machine, chain(4999)).counterexample == ("a",) * 4998


@pytest.mark.parametrize(
    ("text", "alphabet", "word"),
    [
        ("abba", "ab", "abba"),
        ("a b", "ab", "ab"),
        ("a,b", "ab", "ab"),
        ("ε", "ab", ""),
        ("01", ["0", "1", "01"], ["01"]),
        ("SYN(V,V) ACK", ["SYN(V,V)", "ACK"], ["SYN(V,V)", "ACK"]),
        ('"go on" stop', ["go on", "stop"], ["go on", "stop"]),
    ],
)
def test_typed_words(text, alphabet, word):
    assert parse_word(text, tuple(alphabet)) == tuple(word)
    assert parse_word(format_word(word), tuple(alphabet)) == tuple(word)
