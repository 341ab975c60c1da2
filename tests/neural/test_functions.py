"""`from_function`, and what every model of whole words does."""

import numpy as np
import pytest
from helpers import behaviour, words_up_to
from hypothesis import given, settings
from hypothesis import strategies as st

import neuromata as nm
from neuromata.neural.network import checked_network


def function_of(machine, asked, declared=True, **options):
    def function(words):
        asked.extend(words)
        return list(map(machine.accepts if machine.is_acceptor else machine.run, words))

    outputs = machine.outputs if declared else None
    return nm.from_function(function, machine.inputs, outputs, **options)


@settings(max_examples=15)
@given(st.sampled_from(["dfa", "mealy"]), st.integers(0, 99))
def test_it_runs_as_the_compiled_machine_does(kind, seed):
    machine, generator = nm.random_machine(kind, 5, "ab", seed=seed), np.random.default_rng(seed)
    network, compiled = function_of(machine, []), nm.compile_machine(machine)
    assert all(behaviour(network, word) == behaviour(machine, word) for word in words_up_to(2))
    words, lengths = generator.integers(2, size=(6, 5)), generator.integers(6, size=6)
    ours, theirs = (each.process(words, lengths) for each in (network, compiled))
    assert (ours.outputs == theirs.outputs).all()
    assert (ours.accepted == theirs.accepted).all()
    resumed = network.run_batch(words, states=ours.states)
    assert (resumed == compiled.run_batch(words, states=theirs.states)).all()


def test_no_word_is_asked_without_need():
    asked = []
    machines = map(nm.named_machine, ("parity", "login"))
    acceptor, mealy = (function_of(machine, asked, declared=False) for machine in machines)
    for network in (acceptor, mealy):
        checked_network(network)
        assert "function" in repr(network)
    acceptor.accepts("0110")
    mealy.run(["bad", "get"])
    assert [nm.describe(each)["kind"] for each in (acceptor, mealy)] == ["dfa", "mealy"]
    assert asked == [tuple("0110"), ("bad", "get")]


def test_a_trace_is_finite_where_there_is_no_answer():
    trace = function_of(nm.Mealy({"p": {"a": ("p", "x"), "b": ("p", "y")}}), []).trace("ba")
    assert trace.tolist() == [[0, 0], [0, 1], [1, 0]]


def test_max_length_is_a_hard_bound():
    asked = []
    network = function_of(nm.named_machine("parity"), asked, max_length=np.int64(3))
    for ask in (network.accepts, network.trace, lambda _: network.run_batch([[0] * 4])):
        with pytest.raises(nm.WordError, match="at most 3"):
            ask("0000")
    assert max(map(len, asked), default=0) <= 3


def test_batches_are_bounded():
    sizes = []
    network = nm.from_function(lambda words: sizes.append(len(words)) or [1] * len(words), "ab")
    assert network.evaluate(np.zeros((5000, 9), int)).scores.shape == (5000, 1, 1)
    assert max(sizes) < sum(sizes) == 5000 + 1  # the first word shows its kind


@pytest.mark.parametrize(
    ("no", "yes"),
    [
        (False, True),
        (0, 1),
        (-1e-300, 1e-300),
        (-np.inf, np.inf),
        ([-0.1], [0.1]),
        (np.False_, np.True_),
    ],
)
@pytest.mark.parametrize("gather", [list, np.array, iter])
def test_forms_of_answer(no, yes, gather):
    network = nm.from_function(lambda words: gather([yes if "a" in w else no for w in words]), "ab")
    assert network.run_batch([[1, 0], [1, 1]]).tolist() == [[0, 1], [0, 0]]


@pytest.mark.parametrize(
    ("function", "outputs", "message"),
    [
        (lambda words: True, None, "one answer per word"),
        (lambda words: [True, True], None, "returned 2 answers"),
        (lambda words: ["yes"], None, "for 'a b'.*a bool or one logit"),
        (lambda words: [None], None, "a bool or one logit"),
        (lambda words: [float("nan")], None, "a bool or one logit"),
        (lambda words: [[0.2, 0.8]], None, "a bool or one logit"),
        (lambda words: 1 / 0, None, "failed on words such as 'a b': ZeroDivisionError"),
        (lambda words: [["x"]], "xy", "list of 2 output names"),
        (lambda words: ["ok"], ["ok", "no"], "list of 2 output names"),
        (lambda words: [["x", "z"]], "xy", "'z', which is not among"),
    ],
)
def test_bad_answers_are_named(function, outputs, message):
    with pytest.raises(nm.NeuromataError, match=message):
        nm.from_function(function, "ab", outputs).accepts("ab")


def test_outputs_are_found_as_they_appear():
    login = nm.named_machine("login")
    network = function_of(login, [], declared=False)
    assert network.run(["bad"]) == ("retry",)
    words = [["bad", "bad"], ["good", "get"]]
    assert nm.score(network, nm.Sample(words, outputs=list(map(login.run, words)))).accuracy == 1
    result = nm.extract(function_of(login, [], declared=False))
    assert nm.compare(result.machine, login) and set(result.machine.outputs) == set(login.outputs)
    assert "network" not in str(result)


def test_verify_tells_an_output_that_appears_late_from_the_machines():
    machine = nm.Mealy(
        {"p": {"a": ("p", "x"), "b": ("q", "x")}, "q": {"a": ("p", "x"), "b": ("q", "y")}}
    )
    same = nm.verify(function_of(machine, [], declared=False), machine, up_to=4, search_steps=0)
    assert (same.status, same.checked_length) == ("unknown", 4)
    other = nm.from_function(
        lambda ws: [[o.replace("y", "z") for o in machine.run(w)] for w in ws], "ab"
    )
    verdict = nm.verify(other, machine)
    assert verdict.counterexample == ("b", "b") and "network" not in f"{verdict}{same}"


def test_whole_numbers_are_names_of_outputs():
    network = nm.from_function(lambda ws: [[200 if s == "a" else 404 for s in w] for w in ws], "ab")
    assert network.run("b") == ("404",) and network.run("ab") == ("200", "404")


@pytest.mark.parametrize(
    ("no", "yes", "scores"),
    [
        (0.1, 0.9, "probabilities"),
        (0.001, 0.002, "probabilities"),
        (0.3, 0.4, "probabilities"),
        (-3.0, -0.01, "log-probabilities"),
    ],
)
def test_numbers_that_may_be_no_logits_are_refused_until_stated(no, yes, scores):
    def function(words):
        return [yes if len(word) % 2 else no for word in words]

    with pytest.raises(nm.NeuromataError, match=f"may be logits or {scores}.*--scores"):
        nm.extract(nm.from_function(function, "ab"), max_steps=500)
    odd, sample = nm.from_regex("[ab]([ab][ab])*"), nm.Sample(["a", "ab"], labels=[True, False])
    for judge, reference in [(nm.verify, odd), (nm.score, sample)]:
        with pytest.raises(nm.NeuromataError, match="--scores"):
            judge(nm.from_function(function, "ab"), reference)
    machine = nm.extract(nm.from_function(function, "ab", scores=scores), max_steps=500).machine
    assert not machine.accepts("") and machine.accepts("a") == (yes in (0.9, -0.01))


def test_a_probability_less_a_half_is_a_logit_even_if_rejections_are_rare():
    network = nm.from_function(lambda ws: [0.49 - 0.98 * (len(w) > 7) for w in ws], "ab")
    assert nm.extract(network, max_steps=3000).machine.state_count == 9
