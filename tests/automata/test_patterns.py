"""Patterns out of machines, and in the textbook and named syntaxes."""

import re
import warnings
from itertools import product

import pytest
from helpers import SHARED, TRANSDUCERS, machines, naive_behaviour, needs_shared, words_up_to
from hypothesis import given
from hypothesis import strategies as st

import neuromata as nm
from neuromata.automata.patterns import elimination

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


def test_a_wide_alphabet_is_spelled_or_refused_before_the_work(monkeypatch):
    letters = [chr(0x10000 + number) for number in range(50_000)]
    assert len(nm.to_regex(nm.DFA({"p": dict.fromkeys(letters, "p")}, accepting="p"))) < 30
    tangled = nm.DFA.from_tables(nm.random_machine("dfa", 6, inputs=50_000).tables, letters)
    monkeypatch.delattr(elimination._Graph, "remove")
    with pytest.raises(nm.LimitError, match="regex_length"):
        nm.to_regex(tangled)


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


RULES = st.recursive(
    st.sampled_from(["a/x", "b", "./y", ".", "[^a/y]"]),
    lambda inner: st.one_of(
        st.builds("( {} | {} )".format, inner, inner),
        st.builds("{} {}".format, inner, inner),
        st.builds("( {} ){}".format, inner, st.sampled_from("*+?")),
    ),
    max_leaves=5,
)
ANCHORED = st.builds(
    "{} {} {}".format, st.sampled_from(["", "^", "( b | ^ )"]), RULES, st.sampled_from(["", "$"])
)
IN_PYTHON = {"a/x": "A", "b": "[CD]", "./y": "[BD]", "[^a/y]": "[^B]"}


@given(machines(TRANSDUCERS[:2]), ANCHORED | st.builds("{} | {}".format, ANCHORED, ANCHORED))
def test_a_violation_is_a_shortest_trace_in_which_python_finds_the_pattern(machine, rule):
    pattern = re.compile("".join(IN_PYTHON.get(token, token) for token in rule.split()))
    letters = dict(zip(product("ab", "xy"), "ABCD", strict=True))

    def matches(word):
        output = naive_behaviour(machine, word)
        steps = zip(word, output or (), strict=False)
        return output is not None and pattern.search("".join(map(letters.get, steps)))

    shortest = next(filter(matches, words_up_to(5)), None)
    trace = nm.check_traces(machine, never=rule).violation
    if shortest is not None:
        assert len(trace) == len(shortest)
    assert trace is None or matches(tuple(step.input for step in trace))


def test_anchors_as_people_type_them():
    login = nm.named_machine("login")
    assert nm.check_traces(login, never="^./data") and nm.check_traces(login, always="^.*$")
    assert len(nm.check_traces(login, never="./data$").violation) == 2
    assert len(nm.check_traces(login, never="good .{40}").violation) == 41
    shell = nm.from_regex('"$" a', syntax="named")
    assert nm.check_traces(shell, never=r'"$" \Z') and not nm.check_traces(shell, never='"$"')
    with pytest.raises(nm.NeuromataError, match="in quotes"):
        nm.check_traces(shell, never="$ a")


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("good ^bad ./data", "only before all steps"),
        ("get $ good", "only before all steps"),
        ("good (get | ^ bad)", "only before all steps"),
        ("data", "write ./data"),
        ("./(data|bye)", "for a choice"),
    ],
)
def test_a_slip_in_a_rule_is_named(rule, cause):
    with pytest.raises(nm.NeuromataError, match=cause):
        nm.check_traces(nm.named_machine("login"), never=rule)


def test_no_rule_holds_for_lack_of_accepted_words():
    endless = nm.ProbabilisticDFA({"p": {"a": ("p", 0.5), "b": ("p", 0.5)}})
    assert len(nm.check_traces(endless, never="a b").violation) == 2
    with pytest.raises(nm.NeuromataError, match="no trace to judge"):
        nm.check_traces(nm.DFA({"p": {"a": "p"}}, accepting=()), never="a")


def test_rules_on_acceptors_and_epsilon_moves():
    machine = nm.from_regex("open (read | write)* close", syntax="named")
    assert nm.check_traces(machine, always="open .* close")
    trace = nm.check_traces(machine, always="open read* close").violation
    assert [step.input for step in trace] == ["open", "write", "close"]
    twice = nm.ExtendedMealy({"p": {"a": ("p", ["x", "y"])}})
    assert len(nm.check_traces(twice, never="a/y").violation) == 2
    assert len(nm.check_traces(twice, never="^ a a").violation) == 4
    assert nm.check_traces(nm.named_machine("bit-stuffing"), always="(0 | 1)*")
    greets = nm.ExtendedMealy({"s": {"": ("p", "hi")}, "p": {"a": ("p", "")}})
    assert not any(nm.check_traces(greets, never=rule) for rule in ("./hi", "^ a/ε", "^ ε/hi a"))
    assert nm.check_traces(greets, never="a ./hi")
    with pytest.raises(nm.NeuromataError, match="did you mean 'write'"):
        nm.check_traces(machine, never="wrote")
    with pytest.raises(nm.NeuromataError, match="only inputs"):
        nm.check_traces(machine, never="open/close")


@needs_shared
def test_a_server_that_finishes_without_changing_cipher():
    openssl, jsse = (
        nm.load_machine(next(SHARED.glob(f"corpus/dot/aalpy-{name}*"))) for name in ("Open", "JSSE")
    )
    rule = "^ [^ChangeCipherSpec]* ./~ApplicationData"
    assert nm.check_traces(openssl, never=rule)
    word = [step.input for step in nm.check_traces(jsse, never=rule).violation]
    assert word == ["ClientHelloRSA", "ClientKeyExchange", "Finished", "ApplicationData"]
