"""Files that have a second reading are refused, and what we write survives a spreadsheet."""

import csv
import io
from contextlib import suppress

import pytest
from aalpy.automata import MarkovChain, McState
from aalpy.utils import generate_random_mdp, generate_random_smm, save_automaton_to_file

import neuromata as nm


def drawn(file, first, second, **options):
    edges = f'p -> p [label="{first}"]; p -> q [label="{second}"]'
    text = f"digraph {{ __start0 -> p; q [shape=doublecircle]; {edges} }}"
    return nm.load_machine(file("m.dot", text), **options)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("a, 0.7", "b, 0.3"),
        ("a, 0.7", "b, 0.1"),
        ("a:0.7", "b:.3"),
        ("a 0.7", "b 0.1"),
        ("a/0.7", "b/0.1"),
        ("a=0.7", "b - 0.3"),
        ("a {0.7}", "b (3/10)"),
        ("a/0.7", "b/0.3"),
        ("a (0.7)", "b (p=0.3)"),
        ("a [70%]", "b [30%]"),
        ("a 0.67", "b 0.33"),
        ("a\\n0.7", "b\\n0.3"),
        ("0.7: a", "0.3: b"),
        ("a | 1e-3", "b | 1"),
        ("a/x:1.0", "b/y:1.0"),
        ("a:x/2.5", "b:y/0.5"),
    ],
)
def test_weights_are_never_part_of_a_symbol(file, first, second):
    with pytest.raises(nm.NeuromataError, match=r"p -> p carries a weight; --ignore-weights"):
        drawn(file, first, second)
    machine = drawn(file, first, second, ignore_weights=True)
    assert machine.inputs == ("a", "b") and set(machine.outputs) <= {"x", "y"}


@pytest.mark.parametrize(
    ("first", "second", "inputs"),
    [
        ("0.25", "0.5", ("0.25", "0.5")),
        ("0, 1", "2", ("0", "1", "2")),
        ("TLS 1.0", "TLS 1.2", ("TLS 1.0", "TLS 1.2")),
        ("a/0.5", "b/2.5", ("a", "b")),
        ("get/HTTP/1.1", "quit/bye", ("get", "quit")),
    ],
)
def test_other_numbers_stay_symbols(file, first, second, inputs):
    assert drawn(file, first, second).inputs == inputs


@pytest.mark.parametrize(
    "machine",
    [
        nm.DFA({"p": {"0.5": "p", ".5": "q"}}, accepting="p"),
        nm.Mealy({"p": {"i": ("p", "x:1.0")}}),
        nm.Mealy({"p": {"GET": ("p", "HTTP/1.1")}}),
        nm.Mealy({"p": {"a": ("p", "0.7"), "b": ("p", "0.3")}}),
    ],
)
def test_our_own_symbols_that_look_like_weights_read_back(machine, tmp_path):
    nm.save_machine(machine, tmp_path / "m.dot")
    assert nm.load_machine(tmp_path / "m.dot") == machine


def test_a_stated_kind_makes_numbers_outputs(file):
    assert drawn(file, "a/1.0", "b/0.0", kind="mealy").outputs == ("0.0", "1.0")


def test_aalpys_stochastic_models_are_refused(tmp_path):
    sun, rain = McState("s0", "sun"), McState("s1", "rain")
    sun.transitions, rain.transitions = [(sun, 0.9), (rain, 0.1)], [(sun, 1)]
    models = (
        MarkovChain(sun, [sun, rain]),
        generate_random_mdp(4, 2, 3),
        generate_random_smm(4, 2, 3),
    )
    for model, cause in zip(models, ("Markov chain", "weight", "weight"), strict=True):
        save_automaton_to_file(model, tmp_path / "m")
        with pytest.raises(nm.NeuromataError, match=cause):
            nm.load_machine(tmp_path / "m.dot")


@pytest.mark.parametrize(
    ("name", "text", "cause", "remedy"),
    [
        ("m.dot", "strict digraph { p -> q [label=a]; p -> q [label=b] }", "strict", None),
        ("m.dot", "digraph { p -> p [label=else] }", "all other", {"labels": "whole"}),
        (
            "m.dot",
            "digraph { p [label=N]; q [label=N]; p -> q [label=a] }",
            "moore",
            {"kind": "moore"},
        ),
        ("m.dot", 'digraph { p [label="p/x"]; p -> p [label="a/y"] }', "both", {"kind": "mealy"}),
        ("m.csv", "from,input,to,Probability\n>*p,a,p,0.5\n", "weights", {"ignore_weights": True}),
        ("m.att", "0 1 @_IDENTITY_SYMBOL_@\n1\n", "wildcard", {"labels": "whole"}),
        ("m.kiss2", ".i 1\n.o 1\n.p 2\n.r p\n0 p p 1\n", "cut off", None),
    ],
)
def test_machines_with_a_second_reading(file, name, text, cause, remedy):
    with pytest.raises(nm.NeuromataError, match=cause):
        nm.load_machine(file(name, text))
    assert remedy is None or nm.load_machine(file(name, text), **remedy).transition_count == 1


@pytest.mark.parametrize(
    ("text", "cause", "remedy"),
    [
        ("abb,spam\nba,ham\nbbb,spam\n", "neither an output", {"format": "traces"}),
        ("case,event\n1,log, in\n1,pay\n", "beyond the header", None),
        ("id,event\n1,open\n2,shut\n", "one event", {"columns": {"session": "id"}}),
        ("open\nshut\n" * 6, "letters or a name", {"separator": "none"}),
    ],
)
def test_samples_with_a_second_reading(file, text, cause, remedy):
    with pytest.raises(nm.NeuromataError, match=cause):
        nm.load_sample(file("s.csv", text))
    assert remedy is None or len(nm.load_sample(file("s.csv", text), **remedy)) > 1


def through_a_spreadsheet(path):
    """Cells that read as numbers or truth values are saved as those."""

    def saved(cell):
        with suppress(ValueError):
            return f"{float(cell):.11G}"
        return cell.upper() if cell in ("true", "false") else cell

    text = io.StringIO()
    csv.writer(text).writerows(map(saved, row) for row in csv.reader(path.read_text().splitlines()))
    path.write_text(text.getvalue())
    return path


@pytest.mark.parametrize(
    "words",
    [
        ["00", "001", "0"],
        ["1" * 20, "1"],
        ["1e5", "e"],
        ["true", "t"],
        [["01"], ["1", "01"], ["1.50"]],
    ],
)
def test_words_survive_a_spreadsheet(words, tmp_path):
    labelled = nm.Sample(words, labels=[n == 0 for n in range(len(words))])
    for sample in (labelled, nm.Sample(words, outputs=words)):
        nm.save_sample(sample, tmp_path / "s.csv")
        assert nm.load_sample(through_a_spreadsheet(tmp_path / "s.csv")) == sample


def test_a_suite_and_a_table_survive_a_spreadsheet(tmp_path):
    suite = nm.conformance_suite(nm.named_machine("tomita4"), 1)
    nm.save_sample(suite, tmp_path / "s.csv")
    assert nm.load_sample(through_a_spreadsheet(tmp_path / "s.csv")) == suite
    machine = nm.DFA({"007": {"00": "7", "0": "007"}, "7": {"'01": "007"}}, accepting="007")
    nm.save_machine(machine, tmp_path / "m.csv")
    assert nm.load_machine(through_a_spreadsheet(tmp_path / "m.csv")) == machine
