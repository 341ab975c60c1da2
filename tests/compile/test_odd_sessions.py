"""Flagging the odd sessions of a log, at a calibrated threshold."""

import json
import pickle

import numpy as np
import pytest
from helpers import FIXTURES, SHARED, needs_shared
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import binom
from sklearn.metrics import precision_score, recall_score, roc_auc_score
from warehouse import faulty_orders, orders

import neuromata as nm
from neuromata.automata.calibration import Calibration
from neuromata.automata.event_counts import EventCounts

FIXTURE = FIXTURES / "machine-v3-calibrated.json"
WORDS = st.lists(st.text("abc", max_size=9), min_size=1, max_size=20)


@pytest.fixture(scope="module")
def machine():
    return nm.learn(nm.Sample(orders(600, seed=0)), effort=0.1, false_alarms=0.02).machine


def labelled(usual, odd):
    return nm.Sample([*usual, *odd], labels=[True] * len(usual) + [False] * len(odd))


@settings(max_examples=40, deadline=None)
@given(WORDS, WORDS)
def test_the_distance_of_the_counts_is_mahalanobis(usual, words):
    def vectors(words):
        return np.array([[word.count(event) for event in "abc"] for word in words], float)

    known = set("".join(usual))
    words = [word for word in words if set(word) <= known] or usual
    distinct = np.unique(vectors(usual), axis=0)
    covariance = np.cov(distinct.T, bias=True) + np.eye(3) / len(usual)
    twin = cdist(vectors(words), distinct, "mahalanobis", VI=np.linalg.inv(covariance))
    assert EventCounts.of(usual).nearest(words)[0] == pytest.approx(twin.min(axis=1), abs=1e-6)


@pytest.mark.parametrize(
    ("size", "rate", "new"), [(1330, 0.005, 0), (4000, 0.005, 2), (99, 0.3, 0)]
)
def test_the_thresholds_are_the_lowest_that_keep_the_rate_with_confidence(size, rate, new):
    values = tuple((float(n), 1) for n in range(size - new))
    calibration = Calibration(rate, values, values, new, size, ((),))
    blocks = new + int((size - new - calibration.thresholds()).sum())
    assert binom.cdf(blocks - 1, size, rate) <= 0.01 < binom.cdf(blocks + 1, size, rate)


def test_a_long_tail_of_counts_does_not_hide_a_step_that_was_never_seen():
    words = ["s" + "ab" * n + "e" for n in [*range(1, 4)] * 500 + [30, 60, 90, 120]]
    machine = nm.learn(nm.Sample(words), effort=0.1).machine
    assert nm.score(machine, nm.Sample(["sbae"])).flagged == 1


def test_false_alarms_keep_to_the_rate_that_is_asked_for(machine):
    fresh = nm.Sample(orders(3000, seed=1))
    low, high = (nm.score(machine, fresh, false_alarms=rate) for rate in (None, 0.1))
    assert (low.false_alarms, high.false_alarms) == (0.02, 0.1)
    assert low.flagged <= 0.02 * 3000 < high.flagged <= 0.1 * 3000


def test_a_common_step_at_the_threshold_is_not_flagged():
    words = ["ab"] * 190 + ["acb"] * 10
    for seed in range(3):
        assert nm.score(nm.learn(nm.Sample(words), seed).machine, nm.Sample(words)).flagged == 0


@pytest.mark.parametrize(("fault", "least"), [("missing", 1), ("extra", 1), ("order", 0.8)])
def test_faults_are_found_and_the_figures_are_scikit_learns(machine, fault, least):
    sample = labelled(orders(300, seed=1), faulty_orders(100, fault, seed=2))
    result = nm.score(machine, sample)
    odd = [not sample.labels[session.example] for session in result.sessions]
    flags = [session.flagged for session in result.sessions]
    keys = [(s.oddness, -s.log_probability) for s in result.sessions]
    ranks = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    assert result.recall >= least and result.accuracy is None and not result.failures
    assert flags == sorted(flags, reverse=True)
    assert (result.precision, result.recall, result.auc) == pytest.approx(
        (precision_score(odd, flags), recall_score(odd, flags), roc_auc_score(odd, ranks))
    )


def test_a_session_says_what_happened_and_what_was_expected(machine):
    words = ["open browse add pick bill pay ship close", "open browse add pick pack bill pay close"]
    found = nm.score(machine, nm.Sample(map(str.split, words))).sessions
    unpacked, unshipped = sorted(found, key=lambda session: session.example)
    assert unpacked.miscounted == (("pack", -1),) and "missing: 1 × pack" in str(unpacked)
    assert (unshipped.event, unshipped.times_seen) == ("close", 0)
    assert "ship" in dict(unshipped.expected) and "never seen there, expected" in str(unshipped)


def test_swapped_labels_are_pointed_out(machine):
    with pytest.warns(nm.NeuromataWarning, match="swapped"):
        nm.score(machine, labelled(faulty_orders(9, "extra", seed=1), orders(9, seed=2)))


def test_a_network_ranks_and_expects_but_flags_nothing():
    retry = nm.ProbabilisticDFA({"wait": {"fail": ("wait", 0.25), "ok": ("done", 0.75)}})
    result = nm.score(nm.compile_machine(retry), labelled([["ok"]], [["fail", "ok"]]))
    assert (result.auc, result.flagged, result.recall) == (1, None, None)
    assert result.sessions[0].expected == (("ok", pytest.approx(0.75, abs=1e-3)),)
    with pytest.raises(nm.NeuromataError, match="learn made from a log"):
        nm.score(retry, nm.Sample([["ok"]]), false_alarms=0.1)


@pytest.mark.parametrize("rate", [0, 1, 5.0, -0.1, float("nan"), "0.1"])
def test_a_bad_rate_is_refused(rate):
    with pytest.raises(nm.NeuromataError, match="between 0 and 1"):
        nm.learn(nm.Sample(["ab"]), false_alarms=rate)


@pytest.mark.parametrize("words", [["abab"], ["ab", "ab"], list("abcdefghijklmn")])
def test_sessions_that_are_too_few_or_too_unlike_confirm_nothing(words):
    assert not nm.learn(nm.Sample(words)).converged


def test_ctrl_c_leaves_a_machine_without_a_calibration():
    def interrupt(spent, states):
        raise KeyboardInterrupt

    result = nm.learn(nm.Sample(["abc"] * 50), progress=interrupt)
    assert result.interrupted and not result.converged and result.machine.calibration is None
    assert result.machine.state_count > 1


def test_the_tallies_that_are_kept_come_from_the_whole_log():
    words = ["a" * (n % 50) + "b" * (n // 50) for n in range(2400)]
    usual = nm.learn(nm.Sample([*words[:2300], *(w + "c" for w in words[:100])]), effort=0.01)
    assert any("c" in dict(tally) for tally in usual.machine.calibration.usual)


def test_the_main_figure_can_fail(machine):
    usual = orders(5, seed=1)
    assert nm.score(machine, labelled([], usual)).main_figure == "recall"
    assert nm.score(machine, nm.Sample(usual)).main_figure == "unflagged"
    assert nm.score(nm.from_graph(machine.graph), nm.Sample(usual)).main_figure is None


def test_the_calibration_goes_wherever_the_counts_do(machine, tmp_path):
    copies = [pickle.loads(pickle.dumps(machine)), nm.minimize(machine), nm.trim(machine)]
    for name in ("m.json", "m.dot"):
        nm.save_machine(machine, tmp_path / name)
        copies.append(nm.load_machine(tmp_path / name))
    assert all(copy.calibration == machine.calibration for copy in copies)
    assert nm.load_machine(tmp_path / "m.json", start=machine.states[1]).calibration is None


def test_the_stored_calibration_flags_as_when_it_was_written():
    words = ["login ok read logout", "login ok read write logout"]
    odd, usual = nm.score(nm.load_machine(FIXTURE), nm.Sample(map(str.split, words))).sessions
    assert (odd.example, odd.flagged, usual.flagged) == (1, True, False)
    assert (odd.oddness, usual.oddness) == pytest.approx((4.592, 0.703), abs=2e-3)


@pytest.mark.parametrize(
    "damage",
    [
        {"surprises": [[-1, 40]]},
        {"distances": []},
        {"with_new_events": 10**12, "sessions": 10**13},
        {"usual": [{"other": 1}]},
        {"usual": [{"ok": "1"}]},
        {"sessions": None},
    ],
)
def test_a_damaged_calibration_is_refused(damage, tmp_path):
    document = json.loads(FIXTURE.read_text())
    document["calibration"] |= damage
    (tmp_path / "m.json").write_text(json.dumps(document))
    with pytest.raises(nm.NeuromataError, match="calibration is damaged"):
        nm.load_machine(tmp_path / "m.json")


@pytest.mark.slow
@needs_shared
def test_hdfs():
    usual, odd = (
        nm.load_sample(SHARED / f"logs/hdfs_{n}.txt").words for n in ("normal", "abnormal")
    )
    machine = nm.learn(nm.Sample(word for n, word in enumerate(usual) if n % 5)).machine
    result = nm.score(machine, labelled(usual[::5], odd))
    assert result.recall >= 0.99 and result.false_alarm_rate <= 0.005 and result.perplexity < 1.35
