"""A machine that is learned from a log keeps how often each step was seen, and shows only those."""

import pickle
import re
from collections import Counter
from dataclasses import replace

import networkx as nx
import pytest
from helpers import FIXTURES, SHARED, needs_shared, words_up_to
from hypothesis import given, settings
from hypothesis import strategies as st

import neuromata as nm

FIXTURE = FIXTURES / "machine-v3-counts.json"
# Of 1,000 sessions one failed first. Smoothing made a likely step from done, and the state lost.
FILES = nm.ProbabilisticDFA(
    {
        "idle": {"open": ("busy", 0.998), "close": ("done", 0.001)},
        "busy": {"close": ("done", 0.997), "fail": ("idle", 0.001), "open": ("lost", 0.001)},
        "done": {"open": ("busy", 0.3)},
        "lost": {},
    },
    end={"idle": 0.001, "busy": 0.001, "done": 0.7, "lost": 1},
    counts={("idle", "open"): 1001, ("busy", "close"): 1000, ("busy", "fail"): 1},
    end_counts={"done": 1000},
)
LABELS = ["close (1,000×)", "fail (1×)", "open (1,001×)"]
logs = st.lists(st.tuples(st.text("ab", max_size=5), st.integers(1, 30)), min_size=1, max_size=6)


def walked(machine, words):
    """How often the words take each (state, input), and end in each state."""
    moves = {(t.source, t.input): t.target for t in machine.transitions()}
    steps, ends = Counter(), Counter()
    for word in words:
        state = machine.start
        for symbol in word:
            steps[state, symbol] += 1
            state = moves[state, symbol]
        ends[state] += 1
    return steps, ends


def drawn(drawing):
    """The counts that the picture's text gives for steps and ends, in the form of `walked`."""
    diagram, steps, ends = drawing.diagram, Counter(), Counter()
    for arrow in diagram.arrows:
        for symbol, count in re.findall(r"(\w+) \(([\d,]+)×\)", " ".join(arrow.lines)):
            steps[diagram.nodes[arrow.source][0], symbol] = int(count.replace(",", ""))
    for name, *lines in diagram.nodes.values():
        if lines:
            ends[name] = int(re.sub(r"\D", "", lines[0]))
    assert sum(len(arrow.moves) for arrow in diagram.arrows) == len(steps)
    return steps, ends


def labels(drawing):
    return sorted(line for arrow in drawing.diagram.arrows for line in arrow.lines)


def shown_states(drawing):
    return [lines[0] for lines in drawing.diagram.nodes.values()]


@settings(max_examples=20)
@given(logs.filter(lambda log: any(word for word, _ in log)))
def test_counts_pictures_and_rules_agree_with_the_walks_of_the_sample(log):
    words = [word for word, repeats in log for _ in range(repeats)]
    learned = nm.learn(nm.Sample(words, inputs="ab"), effort=0.1, threads=1).machine
    for machine in (learned, nm.minimize(learned), nm.trim(learned)):
        steps, ends = walked(machine, words)
        assert (Counter(machine.counts), Counter(machine.end_counts)) == (steps, ends)
        assert drawn(nm.draw(machine)) == (steps, ends)
        assert nm.compare(machine.seen(), learned.seen())
    steps, ends = walked(learned, words)
    for word in words_up_to(3):
        taken, (last,) = walked(learned, [word])
        was_seen = taken.keys() <= steps.keys() and last in ends
        assert learned.seen().accepts(word) == was_seen
        result = nm.check_traces(learned, never=" ".join(("^", *word, "$")))
        assert (result.sessions, bool(result)) == (len(words), not was_seen)
        if was_seen:
            assert result.counts == (*(steps[step[:2]] for step in result.violation), ends[last])


@needs_shared
@pytest.mark.slow
def test_the_picture_of_the_hdfs_log_has_all_that_was_seen_and_nothing_else():
    sample = nm.load_sample(SHARED / "logs" / "hdfs_normal.txt")
    machine = nm.learn(sample, effort=0.1).machine
    assert drawn(nm.draw(machine)) == walked(machine, sample.words)


def test_without_counts_all_is_taken_as_seen():
    coin, parity = nm.ProbabilisticDFA({"p": {"a": ("p", 0.5)}}), nm.named_machine("parity")
    assert coin.counts is coin.end_counts is parity.counts is None
    assert coin.seen() == coin.support() and parity.seen() == parity
    assert nm.check_traces(coin, never="a").counts is None


def test_version_3_files_still_open_and_only_counts_need_that_version(tmp_path):
    assert nm.load_machine(FIXTURE) == FILES
    for path in (FIXTURE, FIXTURES / "machine-v2-probabilistic.json"):
        nm.save_machine(nm.load_machine(path), tmp_path / "m.json")
        assert (tmp_path / "m.json").read_bytes() == path.read_bytes()


def test_copies_keep_the_counts(tmp_path):
    nm.save_machine(FILES, tmp_path / "m.dot")
    assert nm.load_machine(tmp_path / "m.dot") == FILES == pickle.loads(pickle.dumps(FILES))
    assert nm.from_graph(FILES.graph) == FILES == nm.trim(FILES)
    renamed = nm.from_graph(nx.relabel_nodes(FILES.graph, str.upper))
    assert (renamed.counts["BUSY", "fail"], renamed.end_counts["DONE"]) == (1, 1000)
    assert (
        FILES.from_tables(replace(FILES.tables, counts=None), FILES.inputs, (), FILES.states)
        != FILES
    )


@pytest.mark.parametrize(("suffix", "lost"), [(".att", "counts"), (".csv", "counts and prob.*")])
def test_other_formats_say_that_they_drop_the_counts(tmp_path, suffix, lost):
    with pytest.warns(nm.NeuromataWarning, match=f"the {lost} are left out.*JSON and DOT do"):
        nm.save_machine(FILES, tmp_path / f"m{suffix}")
    assert nm.load_machine(tmp_path / f"m{suffix}").counts is None


def test_a_change_that_makes_the_counts_false_drops_them(file):
    redirected = FIXTURE.read_text().replace('"fail", "idle"', '"fail", "busy"')
    for change in (
        lambda: nm.load_machine(FIXTURE, start="busy"),
        lambda: nm.from_graph(FILES.graph, start="busy"),
        lambda: nm.load_machine(file("m.json", redirected)),
        lambda: nm.complete(FILES),
    ):
        with pytest.warns(nm.NeuromataWarning, match="the counts .*are left out"):
            assert change().counts is None
    assert nm.load_machine(FIXTURE, ignore_weights=True) == FILES.support()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        *((", 1001]", f", {n}]", "'idle' on 'open' must be a whole") for n in (-1, 1.5, 2**70)),
        *((", 1001]", f", {n}]", "must be a whole number") for n in ("true", "null", '"1"', "[]")),
        (", 1001]", "]", "probability, count"),
        ('"done": 1000', '"done": -1', "the end in 'done' must be a whole"),
        ('"done": 1000', '"gone": 1000', "'gone' is not among"),
        ('{"idle": 0, "busy": 0, "done": 1000, "lost": 0}', "[]", "end_counts must give"),
    ],
)
def test_bad_counts_in_json_are_refused(file, old, new, message):
    with pytest.raises(nm.NeuromataError, match=message):
        nm.load_machine(file("m.json", FIXTURE.read_text().replace(old, new)))


def test_other_bad_counts_are_refused_but_only_beside_probabilities(file):
    dot = "digraph {{ p [shape=doublecircle]; p -> p [label=a, count=many, {}] }}"
    assert nm.load_machine(file("m.dot", dot.format(""))).counts is None
    with pytest.raises(nm.NeuromataError, match="not 'many'"):
        nm.load_machine(file("m.dot", dot.format("probability=0.5")))
    with pytest.raises(nm.NeuromataError, match="'p' on 'b' has a count, but does not exist"):
        nm.ProbabilisticDFA({"p": {"a": ("p", 0.5)}}, counts={("p", "b"): 1})
    with pytest.raises(nm.NeuromataError, match="has no probability"):
        nm.ProbabilisticDFA({"p": {"a": ("p", 1)}}, end_counts={"p": 1})
    with pytest.raises(nm.NeuromataError, match="counts must be an integer array"):
        FILES.from_tables(replace(FILES.tables, counts=FILES.tables.counts[1:]), FILES.inputs)


def test_minimising_adds_counts_and_never_joins_two_seen_paths_into_a_new_one():
    def fork(after_b):
        alike = {"a": ("end", 0.5), "b": ("end", 0.5)}
        return nm.ProbabilisticDFA(
            {"s": {"a": ("p", 0.5), "b": ("q", 0.5)}, "p": alike, "q": alike, "end": {}},
            counts={("s", "a"): 2, ("p", "a"): 2, ("s", "b"): 3, ("q", after_b): 3},
            end_counts={"end": 5},
        )

    merged, apart = nm.minimize(fork("a")), nm.minimize(fork("b"))
    assert (merged.state_count, merged.counts["p", "a"]) == (3, 5)
    assert list(nm.enumerate_words(apart.seen())) == [("a", "a"), ("b", "b")]


@pytest.mark.parametrize("threshold", [None, 0])
def test_a_picture_has_the_rarest_seen_edge_and_not_the_likeliest_unseen_one(threshold):
    drawing = nm.draw(FILES, threshold=threshold)
    assert labels(drawing) == LABELS
    assert list(drawing.diagram.nodes.values()) == [("idle",), ("busy",), ("done", "end 1,000×")]
    widths = {arrow.lines[0]: arrow.width for arrow in drawing.diagram.arrows}
    assert widths["fail (1×)"] < widths["close (1,000×)"]


def test_every_output_has_the_counts():
    drawing = nm.draw(FILES)
    for text in (drawing.source, FILES._repr_svg_(), drawing.page().html):
        assert sorted(set(re.findall(r"\w+ \([\d,]+×\)", text))) == LABELS
    assert "fail (1$\\times$)" in drawing.render("tex").decode()
    assert "fail #40;1×#41;" in drawing.render("mmd").decode()


def test_a_crowded_arrow_keeps_every_count():
    words = [[f"e{n}"] for n in range(60)]
    machine = nm.ProbabilisticDFA(
        {"p": {symbol: ("q", 1 / 60) for (symbol,) in words}, "q": {}},
        counts={("p", symbol): 1 for (symbol,) in words},
        end_counts={"q": 60},
    )
    assert drawn(nm.draw(machine)) == walked(machine, words)


def test_a_threshold_says_what_it_hid_and_leaves_no_state_afloat():
    machine = nm.ProbabilisticDFA(
        {"p": {"rare": ("q", 0.01)}, "q": {"back": ("p", 1)}},
        counts={("p", "rare"): 1, ("q", "back"): 1},
        end_counts={"p": 99},
    )
    drawing = nm.draw(machine, threshold=0.05)
    assert (shown_states(drawing), labels(drawing)) == (["p"], [])
    assert drawing.diagram.chart.notes[1:] == (
        "hidden: 1 edge under 0.05, with at most 1% of a state's probability",
        "hidden: 1 state that no drawn edge leads to, with 1 further edge",
    )
    assert shown_states(nm.draw(machine, ["rare", "back"], threshold=0.05)) == ["p", "q"]


@pytest.mark.parametrize(
    ("word", "lit", "caption"),
    [
        ("open open close", "open (never seen)", "step 2 was never seen in state busy"),
        ("open", "<end> (never seen)", "end was never seen in state busy"),
        ("open close", "close (1,000×)", ""),
    ],
)
def test_a_word_shows_where_it_leaves_what_was_seen(word, lit, caption):
    drawing = nm.draw(FILES, word.split())
    arrows = [arrow.lines[0] for arrow in drawing.diagram.arrows if arrow.color]
    assert arrows == ["open (1,001×)", lit]
    assert shown_states(drawing) == ["idle", "busy", "done", *"?" * bool(caption)]
    assert caption in drawing.svg() and ("never" in drawing.svg()) == bool(caption)
    assert '"name":"?"' not in drawing.page().html


def test_diff_compares_what_was_seen():
    with pytest.warns(nm.NeuromataWarning, match="were seen"):
        found = nm.diff(FILES, nm.from_regex("open close", syntax="named"))
    assert [d.word for d in found.differences] == [("open", "fail", "open", "close")]
    assert "lost" not in nm.draw(found).source


def test_a_new_event_is_drawn_as_a_step_that_was_never_seen():
    drawing = nm.draw(FILES, ["open", "export", "close"])
    assert "export (never seen)" in drawing.svg() and "step 2" in drawing.svg()
    assert "export" in drawing.page().html
