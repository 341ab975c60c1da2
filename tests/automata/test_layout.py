"""What is checked here is read from the SVG that Graphviz paints, and from Graphviz's measures."""

import json
import re
from itertools import combinations
from xml.etree import ElementTree

import pytest
from helpers import SHARED, machines, needs_shared
from hypothesis import given, settings

import neuromata as nm
from neuromata.automata.drawing.dot_writer import dot_source
from neuromata.automata.drawing.layout import PAGE, lay_out, run_graphviz

SVG = "{http://www.w3.org/2000/svg}"
MODELS = sorted(
    path
    for pattern in (
        "corpus/dot/*.dot",
        "corpus/jflap/*.jff",
        "corpus/kiss2/*",
        "networks/targets/*",
    )
    for path in SHARED.glob(pattern)
    if path.stat().st_size < 30_000
)


def protocol(name):
    return nm.load_machine(next(SHARED.glob(f"corpus/dot/*{name}*")))


def overlaps(drawing):
    """The pairs of text lines, of different edges or states, that cover each other."""
    source = dot_source(drawing.diagram, lay_out(drawing.diagram), settings={"rankdir": "TB"})
    graph, lines = json.loads(run_graphviz(source, "json", "nop2")), []
    for owner, item in enumerate([*graph["objects"], *graph["edges"]]):
        for text in item.get("_ldraw_", ()):
            if text["op"] == "T" and text["text"].strip():
                lines.append((owner, text["text"], *text["pt"], text["width"]))
    assert len(lines) >= len(drawing.diagram.arrows) + len(drawing.diagram.nodes)
    return [
        (a[1], b[1])
        for a, b in combinations(lines, 2)
        if a[0] != b[0] and abs(a[2] - b[2]) < (a[4] + b[4]) / 2 and abs(a[3] - b[3]) < 13
    ]


def texts(drawing):
    return [node.text for node in ElementTree.fromstring(drawing.svg()).iter(f"{SVG}text")]


@needs_shared
@pytest.mark.slow
def test_no_two_labels_overlap_on_the_corpus():
    found = {}
    for path in MODELS:
        try:
            machine = nm.load_machine(path)
        except nm.NeuromataError:
            continue
        if machine.state_count <= 20:
            found[path.name] = overlaps(nm.draw(machine))
    assert len(found) > 40
    assert {name: pairs for name, pairs in found.items() if pairs} == {}


@settings(max_examples=15)
@given(machines(most=5, inputs=["open", "close"], outputs=["done", "refused"]))
def test_no_two_labels_overlap_on_random_machines(machine):
    assert overlaps(nm.draw(machine)) == []


@needs_shared
def test_the_mqtt_model_fits_a_landscape_page():
    machine = protocol("mosquitto")
    svg = nm.draw(machine).svg()
    width, height = map(int, re.search(r'width="(\d+)pt" height="(\d+)pt"', svg).groups())
    assert 1 < width / height < 2
    assert 13 * min(PAGE[0] / width, PAGE[1] / height) >= 6.5
    assert all(symbol in svg for symbol in (*machine.inputs, *machine.outputs))


def transitions_read_off(diagram):
    """A Mealy machine's transitions, as someone would read them from the labels and the legend."""
    names, found, defaults = [state.name for state in diagram.chart.states], {}, {}
    for arrow in diagram.arrows:
        for line in arrow.lines:
            inputs, output = line.split("/")
            answer = diagram.legend["outputs"][output], names[arrow.target]
            if inputs in ("otherwise", "any input"):
                defaults[names[arrow.source]] = answer
                continue
            for code in inputs.split(","):
                found[names[arrow.source], diagram.legend["inputs"][code]] = answer
    common = re.search(r"leads to (\S+), writing (.*)", "\n".join(diagram.chart.notes))
    return {
        (name, symbol, *(found.get((name, symbol)) or defaults.get(name) or common.groups()[::-1]))
        for name in names
        for symbol in diagram.chart.inputs
    }


@needs_shared
@pytest.mark.parametrize("name", ["mosquitto", "JSSE", "TCP_Linux", "m106"])
def test_codes_and_otherwise_lose_no_transition(name):
    machine = protocol(name)
    assert transitions_read_off(nm.draw(machine).diagram) == set(machine.transitions())


def test_otherwise_never_covers_a_missing_or_hidden_transition():
    row = dict.fromkeys(["first", "second", "third", "fourth"], "p")
    whole = nm.DFA({"p": row | {"fifth": "q"}, "q": {}}, accepting="p")
    assert "otherwise" in texts(nm.draw(whole))
    assert "otherwise" not in texts(nm.draw(whole, hide_sink=True))
    assert "otherwise" not in texts(nm.draw(nm.DFA({"p": row}, accepting="p", inputs=whole.inputs)))


def test_circles_have_one_size_and_subsets_are_sorted():
    nfa = nm.NFA({"q10": {"a": {"q10", "q2"}}, "q2": {"b": "q1"}}, accepting="q1")
    drawing = nm.draw(nm.determinize(nfa))
    nodes = [
        g
        for g in ElementTree.fromstring(drawing.svg()).iter(f"{SVG}g")
        if g.get("id") in ("n0", "n1", "n2")
    ]
    radii = [max(float(ring.get("rx")) for ring in node.iter(f"{SVG}ellipse")) for node in nodes]
    assert radii == pytest.approx([radii[0]] * 3, abs=0.6)
    assert "{q2,q10}" in texts(drawing)
    assert "{q2,q10}" in texts(nm.draw(nm.determinize(nfa), around="{q10,q2}"))


def test_a_neighbourhood_of_a_machine_too_large_to_draw():
    ring = nm.from_regex("(a{1000})*")
    shown = texts(nm.draw(ring, around="q0", radius=2))
    assert {text for text in shown if text.startswith("q")} == {"q998", "q999", "q0", "q1", "q2"}
    assert shown.count("a") == 4
    with pytest.raises(nm.NeuromataError, match="no state is called"):
        nm.draw(ring, around="nowhere")


def test_probabilities_weigh_the_lines_and_a_threshold_says_what_it_hid():
    machine = nm.ProbabilisticDFA(
        {"p": {"a": ("q", 0.9), "b": ("p", 0.096), "c": ("r", 0.004)}, "q": {}, "r": {}}
    )
    widths = {arrow.lines: arrow.width for arrow in nm.draw(machine, threshold=0).diagram.arrows}
    assert widths["a (0.90)",] > widths["b (0.10)",] > widths["c (0.004)",]
    shown = texts(nm.draw(machine, threshold=0.01))
    assert {"a (0.90)", "r", "end 1.00"} <= set(shown)
    assert "c (0.004)" not in shown
    assert "1 edge under 0.01, with at most 0.4% of a state's probability" in " ".join(shown)


def test_what_a_machine_keeps_for_unseen_events_is_hidden_unless_a_word_takes_it():
    machine = nm.ProbabilisticDFA({"p": {"a": ("p", 0.998), "b": ("p", 0.001)}})
    shown = " ".join(texts(nm.draw(machine)))
    assert "1 edge and 1 ending under 0.005, with at most 0.2%" in shown
    assert "0.001" not in shown
    assert "b (0.001)" in texts(nm.draw(machine, "b"))


def test_a_diff_shows_what_only_one_accepts_and_both_outputs():
    assert "only second" in texts(nm.draw(nm.diff(nm.from_regex("a"), nm.from_regex("a|b"))))
    a, b = nm.Mealy({"p": {"a": ("p", "x"), "b": ("p", "x")}}), nm.Mealy({"q": {"a": ("q", "y")}})
    assert {"p | q", "a / x ≠ y", "b / x ≠ ∅"} <= set(texts(nm.draw(nm.diff(a, b))))


@pytest.mark.parametrize("letter", ["x", "<", "\\", "語"])
def test_names_of_twenty_thousand_letters(letter):
    name = letter * 20_000
    machine = nm.Mealy({name: {name: (name, name), "b": (name, "c")}})
    assert all(nm.draw(machine, codes=codes, around=name).svg() for codes in (True, False))
