"""Patterns out of machines, and in the textbook and named syntaxes."""

import re
import warnings

import pytest
from helpers import SHARED, TRANSDUCERS, machines, naive_behaviour, needs_shared, words_up_to
from hypothesis import given
from hypothesis import strategies as st

import neuromata as nm

ACCEPTORS = machines(["dfa", "nfa"], most=5)
PATTERNS = st.recursive(
    st.sampled_from(["a", "b", "ab", "()"]),
    lambda inner: st.one_of(
        st.builds("({}|{})".format, inner, inner),
        st.builds("{}{}".format, inner, inner),
        st.builds("({}){}".format, inner, st.sampled_from(["*", "+", "?", "{2}", "{1,3}", "{2,}"])),
    ),
    max_leaves=6,
)


@given(ACCEPTORS)
def test_pythons_engine_matches_the_machines_words(machine):
    pattern = re.compile(nm.to_regex(machine))
    for word in words_up_to(5):
        assert bool(pattern.fullmatch("".join(word))) == naive_behaviour(machine, word)


@given(ACCEPTORS | PATTERNS.map(nm.from_regex), st.sampled_from(["python", "textbook", "named"]))
def test_each_syntax_reads_back(machine, syntax):
    pattern = nm.to_regex(machine, syntax=syntax)
    assert nm.compare(nm.from_regex(pattern, machine.inputs, syntax=syntax), machine)


@given(
    st.lists(st.sampled_from('\\]^-[.+*(){}|?$ \n\x00"ε∅Σ/~,é·0123'), min_size=2, unique=True),
    st.sampled_from(["python", "textbook", "named"]),
)
def test_letters_that_are_operators_stay_letters(letters, syntax):
    table = {"p": dict.fromkeys(letters[1:], "q"), "q": {letters[0]: "p"}}
    machine = nm.DFA(table, accepting="q")
    pattern = nm.to_regex(machine, syntax=syntax)
    assert nm.compare(nm.from_regex(pattern, letters, syntax=syntax), machine)
    assert "\n" not in pattern or syntax != "python"


@pytest.mark.parametrize(
    "pattern",
    [
        "[01]*01",
        "(ab)+",
        "a*b*",
        "[a-z][0-9a-z]*",
        "colou?r",
        "a{1000}",
        "a{0,300}",
        "[ab]*a[ab]{6}",
    ],
)
def test_simple_languages_get_their_usual_pattern(pattern):
    assert nm.to_regex(nm.from_regex(pattern)) == pattern


def test_the_empty_word_and_the_empty_language():
    only_empty, nothing = (nm.DFA({"p": {}}, accepting=final) for final in ("p", ()))
    assert [nm.to_regex(m, syntax="textbook") for m in (only_empty, nothing)] == ["ε", "∅"]
    assert not any(re.fullmatch(nm.to_regex(nothing), text) for text in ("", "a", "\n"))


def test_what_no_pattern_can_say_is_refused():
    with pytest.raises(nm.LimitError, match="regex_"):
        nm.to_regex(nm.random_machine("dfa", 300), limits=nm.Limits(regex_length=5000))
    with pytest.raises(nm.NeuromataError, match="DFA or an NFA"):
        nm.to_regex(nm.named_machine("login"))
    with pytest.raises(nm.NeuromataError, match="--syntax named"):
        nm.to_regex(nm.DFA({"p": {"go": "p"}}, accepting="p"))


@pytest.mark.parametrize(
    ("syntax", "pattern", "python"),
    [
        ("textbook", "(0+1)*01", "(0|1)*01"),
        ("textbook", "0* + 1^+ · 0", "0*|1+0"),
        ("textbook", "(ε ∪ 0)1** + ∅", "0?1*"),
        ("textbook", "∅* Σ", "[01]"),
        ("textbook", "0*+1", "0*|1"),
        ("named", "0+? 1{2}", "0*11"),
        ("named", '[^0]* "0" .', "1*0[01]"),
    ],
)
def test_other_syntaxes_mean_what_their_readers_expect(syntax, pattern, python):
    assert nm.compare(nm.from_regex(pattern, "01", syntax=syntax), nm.from_regex(python))


@pytest.mark.parametrize("pattern", ["a+", "+a", "(a", "a)", "*", "(a+)b", "a?", "a\\", "[ab]"])
def test_malformed_textbook_patterns_are_refused(pattern):
    with pytest.raises(nm.NeuromataError, match="bad pattern"):
        nm.from_regex(pattern, syntax="textbook")


@pytest.mark.parametrize(
    ("pattern", "hinted"),
    [("(0+1)*01", True), ("a|ε", True), ("a + b", True), ("(ab)+c", False), ("(a+b|c)", False)],
)
def test_a_textbook_pattern_read_as_pythons_gets_a_hint(pattern, hinted):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        nm.from_regex(pattern)
    assert any("--syntax textbook" in str(warning.message) for warning in caught) == hinted


@given(machines(TRANSDUCERS[:2]))
def test_a_violation_is_a_shortest_trace_that_matches(machine):
    def matches(word):
        steps = zip(word, naive_behaviour(machine, word) or (), strict=False)
        text = "".join(f"{symbol}{output} " for symbol, output in steps)
        return re.fullmatch("(.. )*ax (b. )*.y ", text)

    shortest = next(filter(matches, words_up_to(6)), None)
    trace = nm.check_traces(machine, never=".* a/x b* ./y").violation
    if shortest is not None:
        assert len(trace) == len(shortest)
    assert trace is None or matches([step.input for step in trace])


def test_rules_on_acceptors_and_epsilon_moves():
    machine = nm.from_regex("open (read | write)* close", syntax="named")
    assert nm.check_traces(machine, always="open .* close")
    trace = nm.check_traces(machine, always="open read* close").violation
    assert [step.input for step in trace] == ["open", "write", "close"]
    twice = nm.ExtendedMealy({"p": {"a": ("p", ["x", "y"])}})
    assert len(nm.check_traces(twice, never="a/x ε/y").violation) == 2
    with pytest.raises(nm.NeuromataError, match="did you mean 'write'"):
        nm.check_traces(machine, never="wrote")
    with pytest.raises(nm.NeuromataError, match="only inputs"):
        nm.check_traces(machine, never="open/close")


@needs_shared
def test_a_server_that_finishes_without_changing_cipher():
    openssl, jsse = (
        nm.load_machine(next(SHARED.glob(f"corpus/dot/aalpy-{name}*"))) for name in ("Open", "JSSE")
    )
    rule = "[^ChangeCipherSpec]* ./~ApplicationData"
    assert nm.check_traces(openssl, never=rule)
    word = [step.input for step in nm.check_traces(jsse, never=rule).violation]
    assert word == ["ClientHelloRSA", "ClientKeyExchange", "Finished", "ApplicationData"]
