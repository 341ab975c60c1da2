import tempfile
import warnings
from pathlib import Path

import pytest
from helpers import FIXTURES, KINDS, machines
from hypothesis import given
from hypothesis import strategies as st

import neuromata as nm
from neuromata.automata.formats.content import holds_sample
from neuromata.automata.formats.registry import (
    FORMATS,
    SAMPLE_SUFFIXES,
    companion_paths,
    formats_with,
)

SUFFIXES = [".json", ".dot", ".jff", ".att", ".csv", ".tsv", ".kiss2"]
AWKWARD = [
    "01",
    "1",
    "a/b",
    "a,b",
    "é",
    "a b",
    'q"',
    "\\",
    "\\n",
    "<eps>",
    "a:b",
    "=1",
    "-",
    "*",
    "&amp;",
]
AWKWARD += [
    "{p,q}",
    "a|b",
    " x",
    "ε",
    "->",
    "#",
    "start",
    "read",
    "to",
    "note",
    "state",
    "a-z",
    "else",
    "@0@",
    "(a)",
    "0",
    "x;y",
    "[0-9]",
    "__start0",
    "a\nb",
    "'=",
    ",",
]
names = st.lists(
    st.sampled_from(AWKWARD) | st.text(min_size=1, max_size=3), min_size=2, max_size=2, unique=True
)


def reloaded(machine, suffix):
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            nm.save_machine(machine, path := Path(folder, "m" + suffix))
        except nm.NeuromataError as error:
            assert "hold" in str(error) or "cannot tell" in str(error)
            assert not list(Path(folder).iterdir())
            return None, True
        warned = bool(caught)
        return nm.load_machine(path), warned


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(st.data())
def test_writing_loses_nothing_or_refuses(suffix, data):
    plain = [["0", "1"], ["00", "1-"], None]
    inputs, outputs, states = (data.draw(st.just(usual) | names) for usual in plain)
    machine = data.draw(machines(inputs=inputs, outputs=outputs, names=states))
    back, warned = reloaded(machine, suffix)
    if suffix == ".json":
        assert back == machine
    elif back is not None:
        assert nm.compare(back, machine)
        assert set(back.transitions()) == set(machine.transitions())
        assert (set(back.states), back.starts) == (set(machine.states), machine.starts)
        assert warned or (set(back.inputs), set(back.outputs)) == (
            set(machine.inputs),
            set(machine.outputs),
        )
        assert back.kind == machine.kind or suffix not in (".dot", ".jff")


@pytest.mark.parametrize("suffix", SUFFIXES[:-1])
@pytest.mark.parametrize("kind", ["dfa", "mealy"])
def test_symbols_that_break_other_tools(suffix, kind):
    symbols = ["01", "1", "a/b", "a,b", "é"]
    machine = nm.random_machine(kind, 8, symbols, symbols, seed=1)
    assert reloaded(machine, suffix) == (machine, False)


@pytest.mark.parametrize("kind", KINDS)
def test_version_1_files_still_open(kind):
    machine = nm.load_machine(FIXTURES / f"machine-v1-{kind}.json")
    assert (machine.kind, machine.states[:2], machine.inputs) == (kind, ("p", "q"), ("a", "b"))
    expected = {"mealy": ("x", "y"), "moore": ("y", "x"), "extended_mealy": ("x", "y")}
    assert machine.accepts("ab") and (machine.is_acceptor or machine.run("ab") == expected[kind])


EVEN = nm.DFA({"p": {"a": "q", "b": "p"}, "q": {"a": "p", "b": "q"}}, accepting="p")
EDGES = "p -> q [label=a]; p -> p [label=b] q -> p [label=a]; q -> q [label=b]"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "m.dot",
            f'digraph {{ /* }} */ "" [shape=none]; "" -> p; p [peripheries=2]; {EDGES} }} // end',
        ),
        (
            "m.dot",
            f"\ufeffDIGRAPH g {{\r\nq; node [shape=doublecircle] p\r\n"
            f"node [shape=circle] qi -> p {EDGES}}}",
        ),
        (
            "m.gv",
            f'digraph {{ q; i [shape=point]; i -> p [label="start"];'
            f" p -> f; f [style=invis] {EDGES} }}",
        ),
        (
            "m.dot",
            f"digraph {{ q; p [initial=true, shape=doubleoctagon]; t [shape=plaintext] {EDGES} }}",
        ),
        ("m.csv", "state,a,b\n->*p,q,p\nq,p,q\n"),
        ("m.csv", "| |a|b|\n|---|---|---|\n|->*p|q|*p|\n|q|*p|q|\n"),
        ("m.csv", "a,State,b\nq,>*p,p\np,q,q\n"),
        ("m.csv", "state,a,b,is_final\n>p,q,p,1\nq,p,q,0\n"),
        ("m.csv", "state,event,next_state\n>*p,a,{q}\np,b,p\nq,a,p\nq,b,q\nq,b,-\n"),
        (
            "m.dot",
            f"digraph {{ p [peripheries=2]; p -> I [dir=back]; q -> p [style=invis] {EDGES} }}",
        ),
        ("m.CSV", "\ufeffEven a's;;\r\n\r\n;a;b\r\nq ; p ; q\r\n;;\r\n→ p*;q;p\r\n"),
        ("m.csv", ",δ,a,b\n,q,p,q\n->*,p,q,p\n"),
        ("m.tsv", "State\tStart\tAccepting?\ta\tb\nq\tno\t\tp\tq\np\tYES\tTRUE\tq\tp\n"),
        ("m.csv", "from,input,to\n>*p,a,q\np,b,p\nq,a,p\nq,b,q\n"),
        ("m.att", "0 1 a\r\n0 0 b\r\n\r\n1 0 a\r\n1 1 b 0.0\r\n0\r\n"),
        ("m.txt", "7\t3\ta\ta\n7\t7\tb\tb\n3\t7\ta\ta\n3\t3\tb\tb\n7\t0\n3\tInfinity\n"),
    ],
)
def test_files_as_people_write_them(file, name, text):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        machine = nm.load_machine(file(name, text))
    assert machine.state_count == 2
    assert nm.compare(machine, EVEN)


@pytest.mark.parametrize(
    ("label", "moves"),
    [
        ('"a / x"', {("a", "x")}),
        ('"a/x\\nb/y"', {("a", "x"), ("b", "y")}),
        ('"a/x, b/y"', {("a", "x"), ("b", "y")}),
        ('"a/x; b/y"', {("a", "x"), ("b", "y")}),
        ('"a/x b/y"', {("a", "x"), ("b", "y")}),
        ('"a,b,\\nc"', {("a", ""), ("b", ""), ("c", "")}),
        ('"a, b/x"', {("a", "x"), ("b", "x")}),
        ('"f(1,2)/x, y"', {("f(1,2)", "x, y")}),
        ("<a | b<br/>x / y>", {("a", "x / y"), ("b", "x / y")}),
        ("<<table><tr><td>a</td><td>/</td><td>x &amp; y</td></tr></table>>", {("a", "x & y")}),
        ('"a:x"', {("a", "x")}),
        ('"<b>"', {("<b>", "")}),
        ('"0, 1"', {("0", ""), ("1", "")}),
        ('"&epsilon;"', {("", "")}),
        ('"a/ε"', {("a", "")}),
    ],
)
def test_dot_label_styles(file, label, moves):
    machine = nm.load_machine(file("m.dot", f'digraph {{ 1 -> "2" [label={label}] }}'))
    assert {(t.input, t.output) for t in machine.transitions()} == moves
    assert machine.states == ("1", "2")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.dot", "digraph { p -> q [label=a]; q [shape=doublecircle] }", "'p', is assumed"),
        ("m.dot", "digraph { s -> p; p -> q [label=a] }", "accepts nothing"),
        ("m.dot", "digraph { p }", "is assumed"),
        ("m.csv", ",a\n*p,p\n", "assumed"),
        ("m.csv", ",a\n>*p,p\n* = accepting,\n", "no transition enters"),
        ("m.csv", "state,a,accept\n>0,1,0\n1,1,1\n", "rename the column"),
        ("m.csv", 'from,input,to\n>*p,a,p\np,b,p\np,"a,b",p\n', "its parts are symbols"),
        ("m.dot", "digraph { p -> q; q -> q [label=a] }", "'p' has only unlabelled"),
        ("m.att", "0 1 eps\n1\n", "not as ε"),
        ("m.kiss2", ".s 1\n.r p\n- p q 1\n", "announces 1 states"),
        ("m.kiss2", ".i 1\n.o 1\n.p 2\n.r p\n- p p 1\n.e\n", "announces 2 rows"),
    ],
)
def test_assumptions_are_said(file, name, text, message):
    with pytest.warns(nm.NeuromataWarning) as caught:
        nm.load_machine(file(name, text))
    assert any(message in str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.dot", "", "empty"),
        ("m.dot", "digraph {}", "no states"),
        ("m.dot", "digraph {\np -> q\nq -> -> p }", "syntax error in line 3"),
        ("m.dot", "digraph { p } digraph { q }", "one machine to a file"),
        ("m.dot", "graph { p -- q }", "undirected"),
        ("m.dot", "digraph { p -> q [label=a]; q -> p }", "has no label"),
        ("m.dot", 'digraph { p -> q [label="a/x"]; q -> p [label=b] }', "--kind dfa"),
        ("m.dot", 'digraph { p -> q [label="a/x"]; p -> p [label="a/y"] }', "nondeterministic"),
        ("m.dot", 'digraph { p -> q [label="a:x/0.5"] }', "--ignore-weights"),
        ("m.dot", "digraph" + "{" * 999 + "}" * 999, "nest"),
        ("m.dot", "digraph { é }".encode("utf-16"), "UTF-8"),
        ("m.json", '{"format": "neuromata-machine", "version": 4}', "upgrade"),
        ("m.json", "[" * 100_000, "nests"),
        ("m.json", '{"a": 1', "bad JSON"),
        ("m.jff", "<structure><type>pda</type></structure>", "'pda'"),
        ("m.jff", '<!DOCTYPE s [<!ENTITY a "b">]><structure>&a;</structure>', "entities"),
        ("m.jff", '<structure><type>fa</type><state id="0"/></structure>', "--start"),
        ("m.att", "0 1 a a 1.5\n1\n", "line 1.*--ignore-weights"),
        ("m.att", "0 1 a a\n--\n0 1 b b\n", "second machine"),
        ("m.att", "0 1 0 1\n1\n", "--epsilon"),
        ("m.att", "0 1 @0@ x\n0\n1\n", "final state '0' has an ε-move"),
        ("m.kiss2", f"{'-' * 40} p p 1\n", "--limit kiss2_bits"),
        ("m.kiss2", "-0 p p 1\n1- p q 1\n", "lines 1 and 2 disagree"),
        ("m.csv", ",a\n>p,Q\n*q,p\n", "line 2: 'Q' has no row"),
        ("m.csv", ",a\n>p,p\np,p\n", "second row"),
        ("m.xyz", "", "--format"),
        ("m.dot", "digraph { s [shape=point]; s -> p; q -> p }", "q -> p has no label"),
        ("m.att", "0 1 a 0.5\n1 2 b 1\n2\n", "--ignore-weights"),
        ("m.kiss2", "0 p p x\n", "output bits"),
    ],
    ids=range(29),
)
def test_refusals_name_the_file_and_the_cause(file, capfd, name, text, message):
    with pytest.raises(nm.NeuromataError, match=f"{name}: .*{message}"):
        nm.load_machine(file(name, text))
    assert capfd.readouterr().err == ""


def test_an_input_may_be_called_start(file):
    assert nm.load_machine(file("m.csv", "state,start,out\n->0,1,0\n*1,1,0\n")).inputs == (
        "start",
        "out",
    )


def test_jflap_4_and_reads_of_several_letters(file):
    path = file(
        "m.jff",
        '<structure><type>fa</type><state id="0"><initial/></state><state id="1"><final/></state>'
        "<transition><from>0</from><to>1</to><read>a,b</read></transition></structure>",
    )
    words = {
        style: list(nm.enumerate_words(nm.load_machine(path, labels=style)))
        for style in (None, "whole", "list")
    }
    assert words == {None: [("a", ",", "b")], "whole": [("a,b",)], "list": [("a",), ("b",)]}


def test_jflap_states_do_not_overlap(tmp_path):
    from xml.etree import ElementTree

    nm.save_machine(nm.random_machine("dfa", 40), tmp_path / "m.jff")
    states = ElementTree.parse(tmp_path / "m.jff").iter("state")
    places = [complex(float(state.findtext("x")), float(state.findtext("y"))) for state in states]
    assert min(abs(a - b) for n, a in enumerate(places) for b in places[:n]) > 80


def test_att_numbers_through_a_symbol_table(file):
    file("m.syms", "<eps> 0\na 1\nx 2\n")
    assert nm.load_machine(file("m.att", "0 1 1 0\n1 2 0 2\n2\n")).run("a") == ("x",)


def test_a_table_holds_no_formula(tmp_path):
    nm.save_machine(nm.DFA({"=p": {"@a": "=p"}}, accepting=()), tmp_path / "m.csv")
    assert (tmp_path / "m.csv").read_text() == "state,'@a\n>=p,'=p\n"


def test_the_file_size_limit(file):
    with pytest.raises(nm.LimitError, match="--limit file_bytes"):
        nm.load_machine(file("m.dot", "digraph { p }"), limits=nm.Limits(file_bytes=5))


def test_a_failed_write_leaves_the_old_file(file, monkeypatch):
    path = file("m.dot", "precious")

    def full_disk(draft, data):
        draft.touch()
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full_disk)
    with pytest.raises(nm.NeuromataError, match=r"m\.dot: No space"):
        nm.save_machine(EVEN, path)
    assert [each.read_text() for each in path.parent.iterdir()] == ["precious"]


def test_a_table_refuses_a_slash_inside_a_set_of_targets():
    assert reloaded(nm.NFA({"a/b": {"0": "a/b"}}, accepting=()), ".csv") == (None, True)


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_has_what_the_registry_will_call(name):
    format = FORMATS[name]
    needed = {"read", "write"}
    if any(s in SAMPLE_SUFFIXES or len(formats_with(s)) > 1 for s in format.suffixes):
        needed.add("recognise")
    if format.companion_suffixes:
        needed.add("companions")
    assert needed <= vars(format.module).keys()


def test_the_registry_knows_the_files_that_go_beside_a_machine(tmp_path):
    nm.save_machine(EVEN, path := tmp_path / "m.txt")
    assert set(tmp_path.iterdir()) == {path, *companion_paths(path)}


@pytest.mark.parametrize(
    ("name", "text", "is_sample"),
    [
        ("s.txt", "a*b\n", False),
        ("s.txt", "# exercise 2\n```\na*b\n```\n", False),
        ("s.txt", "ab\n", True),
        ("s.txt", "+ab\n-b\n", True),
        ("s.json", '[\n  {"word": "ab", "label": 1}\n]', True),
        ("s.json", '{"word": "ab", "label": 1}\n{"word": "b", "label": 0}\n', True),
        ("s.json", (FIXTURES / "machine-v1-dfa.json").read_text(), False),
    ],
    ids=range(7),
)
def test_the_content_tells_samples_from_machines(file, name, text, is_sample):
    path = file(name, text)
    assert holds_sample(path, nm.Limits()) == is_sample
    assert (nm.load_sample if is_sample else nm.load_machine)(path).inputs == ("a", "b")


def test_a_bad_probability_in_dot_is_refused_with_its_place(file):
    with pytest.raises(nm.NeuromataError, match=r"from 'p' on 'a' needs a probability.*'half'"):
        nm.load_machine(file("m.dot", "digraph { p -> p [label=a, probability=half] }"))


@pytest.mark.parametrize("first", ["half", "0.5"])
def test_a_repeated_edge_in_dot_cannot_hide_another_probability(file, first):
    text = f"digraph {{ p -> p [label=a, probability={first}]; p -> p [label=a, probability=1] }}"
    with pytest.raises(nm.NeuromataError, match="from 'p' on 'a' is drawn twice"):
        nm.load_machine(file("m.dot", text))
    assert nm.load_machine(file("m.dot", text.replace(first, "1.0"))).probabilities["p", "a"] == 1
