"""A format means what its own tool means, and keeps probabilities or says that it cannot."""

import math
import shutil
import subprocess
from itertools import product

import numpy as np
import pytest
from helpers import FIXTURES

import neuromata as nm
from neuromata.automata.probabilistic import ProbabilisticDFA

pytestmark = pytest.mark.filterwarnings("error::neuromata.NeuromataWarning")
COIN = ProbabilisticDFA({"p": {"a": ("q", 0.7), "b": ("p", 0.1)}, "q": {"a": ("p", 1 / 3)}})


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def shell(command, folder):
    run = subprocess.run(
        command, shell=True, cwd=folder, capture_output=True, text=True, check=True
    )
    return run.stdout


def dot(file, body, **options):
    return nm.load_machine(file("m.dot", f"digraph {{ __start0 -> p; {body} }}"), **options)


def jflap(file, read, kind="fa", second=""):
    states = f'<state id="0"><initial/></state><state id="1"><final/>{second}</state>'
    edge = f"<transition><from>0</from><to>1</to><read>{read}</read><transout>x</transout>"
    text = f"<structure><type>{kind}</type>{states}{edge}</transition></structure>"
    return nm.load_machine(file("m.jff", text))


@pytest.mark.parametrize("suffix", [".json", ".dot", ".att"])
def test_probabilities_are_kept_bit_for_bit(tmp_path, suffix):
    rows = np.random.default_rng(0).dirichlet([0.1] * 3, 30) + 1e-300
    table = {
        f"s{n}": {"a": (f"s{(n + 1) % 30}", a), "b,c": ("s0", b)}
        for n, (a, b, _) in enumerate(rows)
    }
    certain = ProbabilisticDFA({"p": {"a": ("q", 1.0)}, "q": {}})
    endless = ProbabilisticDFA({"p": {"a": ("p", 0.5), "b": ("p", 0.5)}})
    for machine in (COIN, ProbabilisticDFA(table), certain, endless, ProbabilisticDFA({"p": {}})):
        nm.save_machine(machine, path := tmp_path / f"m{suffix}")
        assert nm.load_machine(path) == machine
    nm.save_machine(COIN, path)
    assert nm.load_machine(path, ignore_weights=True) == COIN.support()


@pytest.mark.parametrize("suffix", [".jff", ".csv", ".tsv"])
def test_other_formats_say_that_they_drop_probabilities(tmp_path, suffix):
    with pytest.warns(nm.NeuromataWarning, match="probabilities are left out"):
        nm.save_machine(COIN, tmp_path / f"m{suffix}")
    assert nm.load_machine(tmp_path / f"m{suffix}") == COIN.support()


def test_version_2_files_still_open():
    machine = nm.load_machine(FIXTURES / "machine-v2-probabilistic.json")
    assert machine.log_probability("ba") == pytest.approx(math.log(0.1 * 0.7 * 2 / 3))


@needs("fstcompile")
def test_openfst_sums_our_weights_to_one(tmp_path):
    nm.save_machine(COIN, tmp_path / "m.att")
    tables = "--isymbols=m.isyms --osymbols=m.osyms"
    shell(f"fstcompile --arc_type=log {tables} m.att m.fst", tmp_path)
    distances = shell("fstshortestdistance --reverse --delta=1e-7 m.fst", tmp_path).split()[1::2]
    assert list(map(float, distances)) == pytest.approx([0, 0], abs=1e-4)
    shell(f"fstprint {tables} m.fst back.att", tmp_path)
    back = nm.load_machine(tmp_path / "back.att")
    assert back.log_probability("baa") == pytest.approx(COIN.log_probability("baa"), rel=1e-6)


@pytest.mark.filterwarnings("ignore::neuromata.NeuromataWarning")
@pytest.mark.parametrize(
    "command",
    [
        pytest.param(
            "fstcompile --isymbols=m.isyms --osymbols=m.osyms m.att | fstrmepsilon | "
            "fstprint --isymbols=m.isyms --osymbols=m.osyms > back.att",
            marks=needs("fstcompile"),
            id="openfst",
        ),
        pytest.param(
            "hfst-txt2fst m.att | hfst-minimize | hfst-fst2txt > back.att",
            marks=needs("hfst-txt2fst"),
            id="hfst",
        ),
        pytest.param(
            'foma -q -e "read att m.att" -e "minimize net" -e "write att back.att" -s',
            marks=needs("foma"),
            id="foma",
        ),
    ],
)
def test_three_tools_read_the_same_machine(tmp_path, command):
    moves = {"0": {"a:b": "2", "c": "3"}, "1": {"": "0", "c": "1"}, "2": {}, "3": {}, "4": {}}
    machine = nm.NFA(moves, start="1", accepting="2")
    nm.save_machine(machine, tmp_path / "m.att")
    shell(command, tmp_path)
    assert nm.compare(nm.load_machine(tmp_path / "back.att"), machine)


def test_a_weighted_acceptor(file):
    path = file("m.att", "0\t1\ta\t1\n1\t2\tb\t2\n2\n")
    machine = nm.load_machine(path, "dfa", ignore_weights=True)
    assert list(nm.enumerate_words(machine)) == [("a", "b")]
    with pytest.raises(nm.NeuromataError, match="--ignore-weights"):
        nm.load_machine(path, "dfa")
    with pytest.warns(nm.NeuromataWarning, match="if it is a weight"):
        assert nm.load_machine(path).run("ab") == ("1", "2")


def test_att_as_hfst_reads_it(file):
    assert nm.load_machine(file("m.att", "0 1 @_COLON_@\n1\n")).inputs == (":",)
    with pytest.warns(nm.NeuromataWarning, match="accepts nothing"):
        nm.load_machine(file("m.att", "0 1 a\n"))
    with pytest.warns(nm.NeuromataWarning, match="as in HFST"):
        assert nm.load_machine(file("m.att", "1 2 @0@\n0 1 a\n2\n")).starts == ("0",)


SHOWN = [
    ('shape=record, label="{<f0> q|<f1> y}"', "y"),
    ('shape=Mrecord, label="{p|{x}}"', "x"),
    (r'shape=record, label="p|\{x\|y\}"', "{x|y}"),
    ('label="0 / x|y"', "x|y"),
    ('label="p|x/y"', "x/y"),
]


@pytest.mark.parametrize(("attributes", "output"), SHOWN)
def test_moore_outputs_in_dot(file, attributes, output):
    assert dot(file, f"p [{attributes}]; p -> p [label=a]").state_outputs == {"p": output}


@needs("dot")
@pytest.mark.parametrize(("attributes", "output"), SHOWN)
def test_graphviz_draws_those_outputs_last(file, attributes, output):
    svg = shell("dot -Tsvg m.dot", file("m.dot", f"digraph {{ p [{attributes}] }}").parent)
    assert svg.rpartition("</text>")[0].endswith((f">{output}", f" {output}", f"|{output}"))


def test_an_empty_field_is_no_output(file):
    with pytest.raises(nm.NeuromataError, match="'p' has no output"):
        dot(file, 'p [label="s0|"]; p -> p [label=a]', kind="moore")


@pytest.mark.parametrize(
    ("attributes", "options", "moves"),
    [
        ("label=a, dir=both", {}, ["paq", "qap"]),
        ("label=a, dir=both, arrowtail=dot", {}, ["paq"]),
        ('label="[0-2]"', {"labels": "list"}, ["p0q", "p1q", "p2q"]),
        ('label="SYN|ACK"', {"labels": "whole"}, ["pSYN|ACKq"]),
        ('label="a,;"', {}, ["p;q", "paq"]),
        ('label="(,)"', {}, ["p(q", "p)q"]),
        ('label="a,,,b"', {}, ["p,q", "paq", "pbq"]),
        ('label="+, /"', {}, ["p+q", "p/q"]),
        ('label="id, |"', {}, ["pidq", "p|q"]),
    ],
)
def test_dot_edges_as_drawn(file, attributes, options, moves):
    machine = dot(file, f"q [shape=doublecircle]; p -> q [{attributes}]", **options)
    assert sorted(map("".join, machine.transitions())) == moves


@pytest.mark.parametrize(
    ("label", "message"),
    [("[0-2]", "--labels list"), ("a-z", "--labels list"), ("SYN|ACK", "--labels whole")],
)
def test_doubtful_dot_labels_are_refused_and_ours_are_not_doubtful(file, label, message):
    with pytest.raises(nm.NeuromataError, match=message):
        dot(file, f'p [shape=doublecircle]; p -> p [label="{label}"]')
    nm.save_machine(
        machine := nm.DFA({"p": {label: "p"}}, accepting="p"), path := file("m.dot", "")
    )
    assert nm.load_machine(path) == machine


def test_a_colour_may_mark_acceptance(file):
    body = "q [color=green]; p -> q [label=a]"
    with pytest.raises(nm.NeuromataError, match="--accepting color=green"):
        dot(file, body)
    assert dot(file, body, accepting="color=green").accepting == {"q"}


@pytest.mark.parametrize(("second", "states"), [("busy", {"idle", "busy"}), ("idle", {"p", "q"})])
def test_distinct_labels_may_name_the_states(file, second, states):
    body = f'p [label=idle]; q [label={second}]; p -> q [label="a/x"]'
    assert set(dot(file, body, state_labels=True).states) == states
    assert dot(file, body).states == ("p", "q")


@pytest.mark.parametrize("name", ["x" * 20_000, 'é"' * 10_000], ids=["plain", "escaped"])
def test_very_long_names_reload(tmp_path, name):
    machine = nm.DFA({name: {name: name}}, accepting=name, inputs=[name, "unused"])
    nm.save_machine(machine, tmp_path / "m.dot")
    assert nm.load_machine(tmp_path / "m.dot") == machine


def test_jflap_files_as_jflap_runs_them(file):
    with pytest.warns(nm.NeuromataWarning, match="range from 'a' to 'c'"):
        assert jflap(file, "[a,c]").inputs == ("a", "b", "c")
    with pytest.warns(nm.NeuromataWarning, match="only the last"):
        assert jflap(file, "a", second="<initial/>").starts == ("q1",)
    with pytest.warns(nm.NeuromataWarning, match="stops at the last input"):
        jflap(file, "", "mealy")


@pytest.mark.parametrize(
    "machine",
    [
        nm.named_machine("bit-stuffing"),
        nm.DFA({"p": {"[": "p"}}, accepting="p"),
        nm.DFA({"p": {"a": "p", "ab": "q"}}, accepting="p"),
    ],
)
def test_what_jflap_would_compute_otherwise_is_said(tmp_path, machine):
    with pytest.warns(nm.NeuromataWarning, match="JFLAP"):
        nm.save_machine(machine, tmp_path / "m.jff")


@pytest.mark.parametrize(
    "text",
    [
        "state,a\n->A/0,B\nB / 1,A\n",
        "state,a\n->A/0,B/1\nB/1,A/0\n",
        'state,a,output,Notes\n->A,B,0,"so far, even"\nState,a,output,notes\nB,A,1,\n',
    ],
)
def test_moore_tables(file, text):
    expected = nm.Moore({"A": {"a": "B"}, "B": {"a": "A"}}, state_outputs={"A": "0", "B": "1"})
    assert nm.load_machine(file("m.csv", text)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("from,input,to\n->*Open,a,open\n", "'Open' and 'open'"),
        ('from,input,to\n->*p,"a,b",p\n', "line 2: 'a,b' is read as one input"),
        ("from,input,to,owner\n->*p,a,p,Ann\n", "'owner' is passed over"),
        ("state,a,why\n->*p,p,for ever\n", "'why' names no state"),
        ("state,a\n,-\n->*p,p\nq,p\n", "row of units"),
    ],
)
def test_doubts_about_tables(file, text, message):
    with pytest.warns(nm.NeuromataWarning, match=message):
        nm.load_machine(file("m.csv", text))


def test_inputs_may_be_called_like_columns(tmp_path):
    machine = nm.DFA({"p": {"read": "p", "comment": "q"}}, accepting="p")
    nm.save_machine(machine, tmp_path / "m.csv")
    assert nm.load_machine(tmp_path / "m.csv") == machine


def test_kiss2_cubes_cover_what_their_bits_say(file):
    machine = nm.load_machine(file("m.kiss2", ".r p\n1-0 * q 1\n0-- p p 0\n-10 q q 1\n"))
    for state, bits in product("pq", map("".join, product("01", repeat=3))):
        to_q = bits[2] == "0" and (bits[0] == "1" or (state, bits[1]) == ("q", "1"))
        expected = [("1", "q")] if to_q else [("0", "p")] * (state + bits[0] == "p0")
        assert [t[2:] for t in machine.transitions() if t[:2] == (state, bits)] == expected


def test_a_read_only_file_is_not_replaced(file):
    (path := file("m.dot", "precious")).chmod(0o444)
    with pytest.raises(nm.NeuromataError, match="read-only"):
        nm.save_machine(COIN, path)
    assert path.read_text() == "precious"
