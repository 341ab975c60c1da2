"""The page for an extraction, and the plots, for each sort of model."""

import json
import re
from dataclasses import replace

import pytest
from browser import CHROMIUM, chromium, opened

import neuromata as nm
from neuromata.report import extraction_page


def report_of(network, extraction, **choices):
    html = extraction_page(network, extraction, **choices).html
    return json.loads(re.search(r'id="data">(.*?)</script>', html)[1])["report"]


def claim(machine, word):
    """The result of an extraction that found this machine, and this word against it."""
    candidates = (nm.Candidate(machine, 0.98),)
    return nm.Extraction(machine, 0.98, tuple(word), "drifts", {5: 1.0}, {}, candidates)


def up_to_three():
    return nm.compile_machine(nm.from_regex("a{0,3}")), claim(nm.from_regex("a*"), "aaaa")


def test_the_word_is_shown_step_by_step_in_both():
    report = report_of(*up_to_three())
    answers = [row[3:] for row in report["drift"]["steps"]]
    assert answers == [["accept", "accept", False]] * 4 + [["accept", "reject", True]]
    assert [point[2] for point in report["space"]["trail"]] == [0, 1, 2, 3, 4]
    assert report["sizes"]["points"] == [[1, 0.98]]


def test_the_gap_between_states_and_drift_is_plotted():
    def logit(word):
        return -0.5 if word == tuple("bbbbbba") else 5.0 if word.count("a") % 2 else -5.0

    network = nm.from_function(lambda words: list(map(logit, words)), "ab")
    result = nm.extract(network, max_steps=20_000)
    points = dict(report_of(network, result)["strengths"]["points"])
    assert result.verdict == "drifts" and points[1] == 1 and 0 < points[2] <= 0.1


@pytest.mark.parametrize("kind", ["mealy", "moore", "extended_mealy"])
def test_a_transducer_that_is_right_differs_at_no_step(kind):
    machine = nm.named_machine("bit-stuffing") if "_" in kind else nm.random_machine(kind, 4)
    word = machine.inputs[-1:] * 5
    rows = report_of(nm.compile_machine(machine), claim(machine, word))["drift"]["steps"]
    assert not any(row[5] for row in rows)
    assert " ".join(row[4] for row in rows[1:]).split() == list(machine.run(word))


def test_a_function_with_a_longest_word_and_no_hidden_vectors():
    function = nm.from_function(lambda words: [len(w) < 4 for w in words], "a", max_length=6)
    extraction = up_to_three()[1]
    report = report_of(function, extraction)
    assert report["space"] is report["strengths"] is None
    assert report["drift"]["steps"][-1][3:] == ["accept", "reject", True]
    assert len(nm.plot_run(function, "aaaa").figure.axes) == 1
    assert nm.plot_hidden(function, extraction.machine, "aaaa").render("svg")


def test_a_transformer():
    machine = nm.named_machine("parity")
    network = nm.compile_machine(machine, architecture="transformer", max_length=4)
    report = report_of(network, claim(machine, "0110"))
    assert {point[2] for point in report["space"]["points"]} == {0, 1}
    assert not any(row[5] for row in report["drift"]["steps"])
    assert len(nm.plot_run(network, "0110").figure.axes) == 2


def test_a_predictor_is_held_to_its_probabilities():
    source = nm.ProbabilisticDFA({"p": {"a": ("q", 0.5)}, "q": {"a": ("q", 0.9)}})
    guess = nm.ProbabilisticDFA({"p": {"a": ("p", 0.5)}})
    extraction = replace(
        claim(guess, "a"), divergence=0.3, candidates=(nm.Candidate(guess, 0.5, 0.3),)
    )
    report = report_of(nm.compile_machine(source), extraction)
    assert report["sizes"]["points"] == [[1, 0.3]]
    assert report["drift"]["steps"][1][3:] in (
        ["a: 0.500", "a: 0.900", True],
        ["<end>: 0.500", "<end>: 0.100", True],
    )


def test_of_a_large_machine_the_start_is_drawn():
    machine = nm.from_regex("(a{30})*")
    page = extraction_page(
        nm.compile_machine(machine), claim(machine, "a"), limits=nm.Limits(drawn_edges=10)
    )
    assert "around q0: 7 of 30 states" in page.html


@pytest.mark.slow
@pytest.mark.skipif(CHROMIUM is None, reason="chromium is absent")
def test_the_pictures_are_linked_in_a_browser(tmp_path):
    network = nm.compile_machine(nm.from_regex("(aa){0,2}"))
    extraction_page(network, claim(nm.from_regex("(aa)*"), "a" * 6)).save(tmp_path / "r.html")
    with chromium() as browser, opened(browser, tmp_path / "r.html") as tab:
        assert "drifts" in tab.inner_text("#verdict")
        assert "reject ≠" in tab.inner_text("#findings tr.now")
        tab.locator("#findings tbody button").nth(3).click()
        assert tab.inner_text("#place") == "After 3 of 6: state q1"
        assert len(tab.get_attribute("polyline.trail", "points").split()) == 4
        assert "The red line is" in tab.inner_text("#findings")
        tab.locator(".name", has_text="q1").click()
        assert tab.get_attribute(".node.chosen", "id") == "n1"
        assert tab.get_attribute(".cloud.faint", "data-state") == "0"


@pytest.mark.slow
@pytest.mark.skipif(CHROMIUM is None, reason="chromium is absent")
def test_a_functions_report_on_a_laptop(tmp_path):
    login = nm.named_machine("login")
    function = nm.from_function(lambda words: list(map(login.run, words)), login.inputs)
    coarse = nm.Candidate(nm.Mealy({"only": dict.fromkeys(login.inputs, ("only", "bye"))}), 0.25)
    extraction = claim(login, ["bad", "good", "get"])
    extraction = replace(extraction, candidates=(coarse, *extraction.candidates))
    extraction_page(function, extraction).save(tmp_path / "r.html")
    with chromium() as browser, opened(browser, tmp_path / "r.html", 1280, 800) as tab:
        assert "Hidden space" not in tab.inner_text("#findings")
        side = tab.locator("aside").bounding_box()
        rows = [row.bounding_box() for row in tab.locator("#details tbody tr").all()]
        bottom = min(800, side["y"] + side["height"])
        assert len(rows) >= 5 and all(row["y"] + row["height"] <= bottom for row in rows[:5])
        tab.get_by_role("button", name="1 state: 0.25").click()
        assert "extract --states 1" in tab.inner_text(".candidate")
        tab.wait_for_function("() => document.querySelector('.candidate img').naturalWidth > 0")
