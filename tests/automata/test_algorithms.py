import re
from collections import Counter
from itertools import groupby, product

import numpy as np
import pytest
from helpers import KINDS, TRANSDUCERS, behaviour, machines, words_up_to
from hypothesis import given
from hypothesis import strategies as st

import neuromata as nm
from neuromata.automata.algorithms.refinement import refined

acceptors = machines(["dfa", "nfa"], most=3)
WORDS = words_up_to(5)


def language(machine):
    return {word for word in WORDS if behaviour(machine, word)}


def test_every_small_dfa_minimises_to_its_number_of_residual_languages():
    suffixes = words_up_to(2, range(2))
    for size in (1, 2, 3):
        for cells in product(range(size), repeat=2 * size):
            targets = np.reshape(cells, (size, 2))

            def after(state, word, targets=targets):
                for symbol in word:
                    state = targets[state, symbol]
                return state

            ends = [[after(after(0, prefix), suffix) for suffix in suffixes] for prefix in suffixes]
            for accepting in map(np.array, product([False, True], repeat=size)):
                machine = nm.DFA.from_tables(nm.Tables(targets, accepting), "ab")
                assert nm.minimize(machine).state_count == len(np.unique(accepting[ends], axis=0))


@pytest.mark.parametrize("size", [30, 300])
@pytest.mark.parametrize("jumps", [0, 0.02, 0.2, 1])
def test_refinement_finds_the_classes_of_naive_rounds_at_any_depth(size, jumps):
    generator = np.random.default_rng(size)
    for _ in range(5):
        # Rings need long words to tell their states apart, and random jumps make them shorter.
        ring = (np.arange(size)[:, None] + [1, 0]) % size
        anywhere = generator.integers(-1, size, ring.shape)
        half = np.where(generator.random(ring.shape) < jumps, anywhere, ring)
        copies = size * generator.integers(2, size=(2 * size, 2))
        targets = np.where(np.tile(half, (2, 1)) < 0, -1, np.tile(half, (2, 1)) + copies)
        classes = colours = np.tile(generator.random(size) < 0.05, 2).astype(int)
        for _ in range(size):
            numbers, count = {}, len(set(classes))
            rows = np.column_stack([classes, np.append(classes, -1)[targets]]).tolist()
            classes = [numbers.setdefault(tuple(row), len(numbers)) for row in rows]
            if len(numbers) == count:
                break
        assert refined(targets.astype(np.int32), colours).tolist() == classes


@given(machines())
def test_reshaping_keeps_behaviour(machine):
    smallest = nm.minimize(machine)
    for result in (smallest, nm.trim(machine), nm.determinize(machine)):
        assert all(behaviour(result, word) == behaviour(machine, word) for word in WORDS)
    assert smallest.is_complete or not nm.determinize(machine).is_complete


@given(machines(["dfa", "extended_mealy"]))
def test_a_machine_equals_its_completion(machine):
    completed = nm.complete(machine, inputs="c")
    assert completed.is_complete
    assert nm.compare(machine, completed)


def test_partial_acceptors():
    both = nm.DFA({"p": {"a": "q"}}, accepting={"p", "q"})
    assert nm.minimize(both).state_count == 2
    assert nm.complement(both).accepts("aa")


@given(
    st.sampled_from([["dfa", "nfa"], TRANSDUCERS, ["extended_mealy"]]).flatmap(
        lambda k: st.tuples(machines(k, 3), machines(k, 3))
    )
)
def test_compare_finds_a_shortest_counterexample(pair):
    a, b = pair
    result = nm.compare(a, b)
    differing = [word for word in WORDS if behaviour(a, word) != behaviour(b, word)]
    if a.kind == b.kind == "moore" and a.initial_output != b.initial_output:
        assert result.counterexample == ()
    elif result.equivalent:
        assert not differing
    else:
        assert behaviour(a, result.counterexample) != behaviour(b, result.counterexample)
        assert all(len(word) >= len(result.counterexample) for word in differing)
        assert str(result.answers[0]) != str(result.answers[1]) or not result.answers[0].accepted


def test_the_empty_word_is_a_counterexample():
    result = nm.compare(nm.from_regex("a*"), nm.from_regex("a+"))
    assert (bool(result), result.counterexample) == (False, ())
    assert list(map(str, result.answers)) == ["accept", "reject"]


def test_output_may_be_spread_differently():
    early = nm.ExtendedMealy({"p": {"a": ("q", ["x", "y"])}, "q": {"b": ("p", "")}}, accepting="p")
    late = nm.ExtendedMealy({"p": {"a": ("q", "")}, "q": {"b": ("p", ["x", "y"])}}, accepting="p")
    swapped = nm.ExtendedMealy({"p": {"a": ("q", "y")}, "q": {"b": ("p", "x")}}, accepting="p")
    assert nm.compare(early, late)
    assert nm.compare(early, swapped).counterexample == ("a", "b")


@given(acceptors, acceptors)
def test_regular_operations_against_sets(a, b):
    first, second, everything = language(a), language(b), set(WORDS)
    assert language(nm.union(a, b)) == first | second
    assert language(nm.intersection(a, b)) == first & second
    assert language(nm.difference(a, b)) == first - second
    assert language(nm.complement(a)) == everything - first
    assert language(nm.reverse(a)) == {word[::-1] for word in first}
    assert language(nm.concatenate(a, b)) == {u + v for u in first for v in second} & everything
    starred = {()}
    for _ in range(5):
        starred |= {u + v for u in starred for v in first} & everything
    assert language(nm.star(a)) == starred
    for decision, counter in (nm.is_subset(a, b), first - second), (nm.is_empty(a), first):
        if counter:
            assert decision.witness in counter
            assert len(decision.witness) == min(map(len, counter))
        else:
            assert decision or len(decision.witness) > 5


@given(machines(TRANSDUCERS), machines(TRANSDUCERS, inputs="xy", outputs="uv"))
def test_composition_feeds_one_into_the_other(first, second):
    composed = nm.compose(first, second)
    for word in words_up_to(4):
        between = behaviour(first, word)
        assert behaviour(composed, word) == (
            None if between is None else behaviour(second, between)
        )


@given(machines(["mealy", "moore"]), st.sampled_from(TRANSDUCERS))
def test_conversion_between_transducers(machine, kind):
    converted = nm.convert(machine, kind)
    assert converted.kind == kind
    assert all(behaviour(converted, word) == behaviour(machine, word) for word in WORDS)


@given(acceptors)
def test_an_acceptor_becomes_a_moore_machine_and_back(machine):
    moore = nm.convert(machine, "moore")
    assert all((moore.run(word)[-1] == "1") == machine.accepts(word) for word in WORDS[1:])
    assert nm.compare(nm.convert(moore, "nfa"), machine)


patterns = st.recursive(
    st.sampled_from(["a", "b", ".", "[^a]", "[a-c]", "", r"\w", "(?i:A)"]),
    lambda inner: st.one_of(
        st.builds("{}{}".format, inner, inner),
        st.builds("({}|{})".format, inner, inner),
        st.builds(
            "(?:{}){}".format, inner, st.sampled_from(["*", "+", "?", "{2}", "{1,2}", "*?", "{2,}"])
        ),
    ),
    max_leaves=6,
)


@given(patterns)
def test_regex_against_python(pattern):
    machine = nm.from_regex(f"^{pattern}$", "abc")
    for word in words_up_to(4, "abc"):
        assert machine.accepts(word) == bool(re.fullmatch(pattern, "".join(word)))


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("(a", "bad regular expression"),
        (r"(a)\1", "back-references"),
        ("a^b", "anchors"),
        ("(" * 5000 + ")" * 5000, "--limit regex_depth"),
        ("a{99999999}", "--limit regex_repeat"),
        ("((a{1000}){1000}){1000}", "--limit states"),
        ("(a|b)*a(a|b){40}", "--limit determinized_states"),
    ],
    ids=range(7),
)
def test_regex_refusals(pattern, message):
    with pytest.raises(nm.NeuromataError, match=message):
        nm.from_regex(pattern, limits=nm.Limits(determinized_states=2000))


@given(machines())
def test_enumeration_and_counting(machine):
    accepted = [word for word in WORDS if machine.accepts(word)]
    assert list(nm.enumerate_words(machine, 5)) == accepted
    assert nm.count_words(machine, 4) == sum(len(word) == 4 for word in accepted)


def test_words_without_bb():
    machine = nm.from_regex("b?(ab?)*")
    counts = [1, 2]
    while len(counts) <= 100:
        counts.append(counts[-1] + counts[-2])
    assert [nm.count_words(machine, n) for n in (0, 1, 2, 3, 100)] == [1, 2, 3, 5, counts[100]]
    drawn = Counter(nm.sample_words(machine, 4, 8000))
    assert len(drawn) == 8
    assert all(abs(count - 1000) < 120 for count in drawn.values())
    assert list(nm.enumerate_words(nm.from_regex("ab?"))) == [("a",), ("a", "b")]


@pytest.mark.parametrize("kind", KINDS)
def test_random_machines_are_seeded_and_reachable(kind):
    machine = nm.random_machine(kind, 30, seed=4)
    assert machine == nm.random_machine(kind, 30, seed=4) != nm.random_machine(kind, 30, seed=5)
    assert len(nx_descendants(machine)) == 30
    if kind != "nfa":
        assert nm.minimize(nm.random_machine(kind, 9, minimal=True)).state_count == 9


def nx_descendants(machine):
    import networkx as nx

    return {*machine.starts, *nx.descendants(machine.graph, machine.starts[0])}


def test_samples_are_balanced_distinct_and_as_noisy_as_asked():
    machine = nm.named_machine("tomita4")
    clean, noisy = (nm.make_sample(machine, 400, noise=noise, seed=1) for noise in (0, 0.05))
    assert (len(set(clean.words)), sum(clean.labels)) == (400, 200)
    assert clean.labels == tuple(map(machine.accepts, clean.words))
    assert sum(a != b for a, b in zip(clean.labels, noisy.labels, strict=True)) == 20
    with pytest.warns(nm.NeuromataWarning, match="too few"):
        assert sum(nm.make_sample(nm.named_machine("tomita1"), 50, max_length=8).labels) == 9


def odd_ones_then_odd_zeros(word, directly):
    runs = [(symbol, len(list(run)) % 2) for symbol, run in groupby(word)]
    pairs = product(range(len(runs)), repeat=2)
    return any(
        runs[i] == ("1", 1) and runs[j] == ("0", 1) and (j == i + 1 if directly else j > i)
        for i, j in pairs
    )


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("tomita1", lambda w: "0" not in w),
        ("tomita2", lambda w: re.fullmatch("(10)*", w)),
        ("tomita3", lambda w: not odd_ones_then_odd_zeros(w, directly=False)),
        ("tomita3-paper", lambda w: not odd_ones_then_odd_zeros(w, directly=True)),
        ("tomita4", lambda w: "000" not in w),
        ("tomita5", lambda w: w.count("0") % 2 == w.count("1") % 2 == 0),
        ("tomita5-paper", lambda w: re.fullmatch("((01|10)(01|10))*", w)),
        ("tomita6", lambda w: (w.count("1") - w.count("0")) % 3 == 0),
        ("tomita7", lambda w: re.fullmatch("0*1*0*1*", w)),
        ("parity", lambda w: w.count("1") % 2 == 0),
    ],
)
def test_the_catalogue_against_its_wordings(name, rule):
    machine = nm.named_machine(name)
    assert all(machine.accepts(w) == bool(rule("".join(w))) for w in words_up_to(9, "01"))


def test_reber_and_bit_stuffing():
    reber = nm.from_regex("B(TS*X(XT*VP)*(S|XT*VV)|PT*V(PXT*V)*(V|PS))E")
    assert nm.compare(nm.named_machine("reber"), reber)
    assert "".join(nm.named_machine("bit-stuffing").run("0111111")) == "011101110"
