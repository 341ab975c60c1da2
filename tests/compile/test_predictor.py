import numpy as np
import pytest
from probabilistic_machines import random_source, reber_source

import neuromata as nm
from neuromata.compile.scoring.scorer import score
from neuromata.compile.targets.predictor import (
    ABSOLUTE_TOLERANCE,
    RELATIVE_TOLERANCE,
    compile_predictor,
)

EXTREME = nm.ProbabilisticDFA(
    {"p": {"a": ("q", 1e-15), "b": ("p", 1 - 1e-15)}, "q": {"a": ("p", 1e-30), "b": ("q", 1e-7)}}
)
MACHINES = [reber_source(), random_source(70, "abcde"), random_source(3, end=0), EXTREME]


@pytest.mark.parametrize("machine", MACHINES, ids=repr)
def test_probabilities_stay_within_the_tolerance_on_long_words(machine):
    network, tables = compile_predictor(machine), machine.tables
    vectors, states = np.tile(network.start(), (8, 1)), np.full(8, tables.start)
    given, expected = [], []
    for symbols in np.random.default_rng(0).integers(len(machine.inputs), size=(2000, 8)):
        given.append(network.readout(vectors))
        expected.append(tables.probabilities[states])
        vectors, following = network.step(vectors, symbols), tables.targets[states, symbols]
        states = np.where(following >= 0, following, states)
    for scores in (np.array(given), given / np.sum(given, axis=2, keepdims=True)):
        np.testing.assert_allclose(scores, expected, RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE)


def test_a_saved_predictor_scores_as_its_machine(tmp_path):
    machine = random_source(6, "abc")
    nm.save_network(compile_predictor(machine), tmp_path / "n.safetensors")
    sample = nm.Sample([*machine.sample(50), ("z",)])
    expected = {s.example: s.log_probability for s in score(machine, sample).sessions}
    result = score(nm.load_network(tmp_path / "n.safetensors"), sample)
    assert {s.example: s.log_probability for s in result.sessions} == pytest.approx(expected, 1e-4)


def test_too_many_weights_are_refused():
    with pytest.raises(nm.LimitError):
        compile_predictor(reber_source(), nm.Limits(dense_weights=100))
