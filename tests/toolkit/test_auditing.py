"""The study from the command line, and an audit's table, pictures and page."""

import json
import re
import shlex
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
import torch
from browser import CHROMIUM, chromium, opened
from click.testing import CliRunner
from planted import function
from safetensors.torch import load_file

import neuromata as nm
from neuromata.automata.drawing.faults import FAULT
from neuromata.cli.main import cli

TOMITA4 = nm.named_machine("tomita4")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("tomita4", "tomita7"):
        nm.save_network(nm.compile_machine(nm.named_machine(name)), f"{name}.safetensors")

    def invoke(line, status=0):
        result = CliRunner().invoke(cli, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture(scope="module")
def lax():
    """The audit of a model that allows a third zero."""
    return nm.audit(nm.compile_machine(nm.from_regex("(0{0,3}1)*0{0,3}")), TOMITA4, [4, 30])


def test_a_model_that_knows_only_the_arrays_numbers_is_audited_in_their_order(run):
    run("sample @symmetric:3 -n 50 --min-length 20 --max-length 30 -o data.npz")
    data = np.load("data.npz")
    network = nm.compile_machine(nm.named_machine("symmetric:3"), architecture="gru")
    assert np.array_equal(network.run_batch(data["tokens"]), data["answers"])
    nm.save_network(network, "named.safetensors")
    torch.save(load_file("named.safetensors"), "model.pt")
    assert "--machine-order" in run("audit model.pt @symmetric:3", status=2).stderr
    assert "up to length 512" in run("audit model.pt @symmetric:3 --machine-order").stdout


def test_arrays_take_no_noise_that_they_would_lose(run):
    assert "--noise" in run("sample @parity --noise 0.1 -o data.npz", status=2).stderr
    assert not Path("data.npz").exists()


def test_the_families_work_as_any_name_and_keep_to_the_limits(run):
    assert run("run @cyclic:12 '11 3'").stdout == "11 2\n"
    assert "solvable: no" in run("decompose @alternating:5").stdout
    assert "limit of 10" in run("info @dyck:2,3 --limit states=10", status=2).stderr


def test_json_has_every_figure(run):
    data = json.loads(run("audit tomita7.safetensors @tomita4 --lengths 4,9 --json").stdout)
    found = nm.audit(nm.load_network("tomita7.safetensors"), TOMITA4, [4, 9])
    assert data.keys() >= {field.name for field in fields(found)} - {"machine"} | {"legal_rate"}
    assert data["accuracy_by_length"] == {str(n): s for n, s in found.accuracy_by_length.items()}
    assert data["accuracy"]["9"]["low"] == found.accuracy[9].low
    assert data["counterexample"] == ["0", "0", "0"]


def test_a_model_that_cannot_be_read_does_not_cost_the_others_their_figures(run):
    line = "audit tomita4.safetensors absent.pt tomita7.safetensors @tomita4 --lengths 9"
    result = run(f"{line} --plot p.png --report r.html", status=2)
    assert re.search(r"tomita4.safetensors +9 +- +1.000\ntomita7.safetensors +0 ", result.stdout)
    assert "absent.pt" in result.stderr and Path("p.png").exists() and Path("r.html").exists()
    data = json.loads(run(f"{line} --json", status=2).stdout)
    assert ["error" in each for each in data] == [False, True, False]


@pytest.mark.parametrize("pattern", ["--regex '(0{0,2}1)*0{0,2}' {}", "{} @tomita4", "@tomita4 {}"])
def test_the_machine_may_stand_anywhere(run, pattern):
    arguments = pattern.replace("{}", "tomita4.safetensors")
    assert "No word failed" in run(f"audit {arguments} --lengths 5").stdout


@pytest.mark.parametrize(
    "arguments",
    [
        "@tomita4",
        "{} @tomita4 --lengths x",
        "{} @tomita4 --report r.pdf",
        "{} b.pt @tomita4 --draw d.svg",
    ],
)
def test_bad_usage_is_refused(run, arguments):
    assert not run("audit " + arguments.format("tomita4.safetensors"), status=2).stdout


def test_the_drawing_marks_only_where_it_goes_wrong(lax):
    chart = nm.draw_audit(lax).diagram.chart
    assert [state.name for state in chart.states if state.color == FAULT] == ["q2"]
    marked = [move for move in chart.moves if move.color == FAULT]
    assert [(move.source, move.input, move.hidden) for move in marked] == [(2, "0", False)]


@pytest.mark.parametrize("limit", [500, 5])
def test_of_a_large_machine_the_worst_transitions_are_drawn(limit):
    """With the lower limit, its transitions are too many even to list."""
    group = nm.named_machine("symmetric:4")
    found = nm.audit(
        function(group, lambda w: [*group.run(w[:3]), *["1234"] * len(w)][: len(w)]), group, [9]
    )
    drawing = nm.draw_audit(found, limits=nm.Limits(drawn_edges=limit))
    assert sum(len(arrow.moves) for arrow in drawing.diagram.arrows) == 12
    assert (len(drawing.diagram.chart.moves) == 24**2) == (limit == 500)


def test_the_table_and_the_plot_have_each_models_figures(lax):
    audits = {"$lax$": lax, "_right": nm.audit(nm.compile_machine(TOMITA4), TOMITA4, [4, 8])}
    table = nm.audit_table(audits)
    assert list(table) == ["reliable_length", "fails_at", 4, 8, 30]
    assert table.loc["$lax$", 30] == lax.accuracy_by_length[30] and np.isnan(table.loc["$lax$", 8])
    axis = nm.plot_audits(audits).figure.axes[0]
    assert [text.get_text() for text in axis.get_legend().get_texts()] == list(audits)
    assert dict(axis.lines[0].get_xydata().tolist()) == lax.accuracy_by_length


@pytest.mark.slow
@pytest.mark.skipif(CHROMIUM is None, reason="chromium is absent")
def test_the_page_shows_the_figures_the_marks_and_the_word(lax, tmp_path):
    right = nm.audit(nm.compile_machine(TOMITA4), TOMITA4, [4, 30])
    nm.audit_page({"right": right, "<b>lax</b>": lax}).save(tmp_path / "a.html")
    with chromium() as browser, opened(browser, tmp_path / "a.html") as tab:
        assert "unreliable" in tab.inner_text("#verdict") and not tab.locator("b").count()
        assert tab.inner_text("#status").split("\n\n") == [
            "After 3 of 3: state q3",
            "The machine's answer: rejected",
        ]
        assert f"{lax.accuracy_by_length[30]:.3f}" in tab.inner_text(".figures")
        assert tab.locator("#findings circle").count() == 4
        assert tab.locator(f"#picture path[stroke='{FAULT}']").count() == 1
