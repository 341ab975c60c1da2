"""Other people's files, against facts computed by OpenFst and Graphviz."""

import warnings

import pytest
from helpers import SHARED, behaviour, expected, needs_shared

import neuromata as nm

pytestmark = needs_shared
MACHINES, SAMPLES = expected("machines"), expected("samples")


def load(name):
    """The machine, or None where a refusal or a warning is the right answer."""
    facts = MACHINES[name]
    choices = facts["kind"] not in ("dfa", "nfa") and not facts.get(
        "deterministic_with_epsilon", facts["deterministic"]
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            machine = nm.load_machine(SHARED / "corpus" / name)
        except nm.NeuromataError as error:
            assert choices or facts["ambiguous"] or (facts.get("wide") and "wide" in str(error))
            return None
    assert not choices
    assert caught or not (facts["ambiguous"] or facts.get("start_rule", "").startswith("none"))
    return machine


@pytest.mark.parametrize("name", MACHINES)
def test_facts_and_traces(name):
    facts, machine = MACHINES[name], load(name)
    if machine is None or facts["ambiguous"]:
        return
    assert machine.kind == facts["kind"].replace("transducer", "extended_mealy")
    assert (machine.state_count, len(machine.inputs)) == (
        facts["states"],
        facts["input_alphabet_size"],
    )
    assert machine.is_complete == facts["complete"]
    assert facts["format"] == "jflap" or list(machine.starts) == facts["start_states"]
    if facts["minimal_states"] is not None:
        assert nm.minimize(nm.trim(machine)).state_count == facts["minimal_states"]
    if machine.is_acceptor:
        assert len(machine.accepting) == facts["accepting_states"]
        assert nm.minimize(nm.complete(machine)).state_count == facts["minimal_states_complete"]
    if machine.kind == "moore":
        assert machine.initial_output == facts["initial_output"]
    for subject in (machine, nm.compile_machine(machine)):
        for trace in facts["traces"] + facts.get("short_traces", []):
            assert behaviour(subject, trace["input"]) == trace.get(
                "accept", tuple(trace.get("output", ()))
            )
        assert not any(map(subject.accepts, facts.get("rejected_by_missing_transition", [])))


@pytest.mark.parametrize("name", MACHINES)
@pytest.mark.slow
def test_round_trips(name, tmp_path):
    if (machine := load(name)) is None:
        return
    for suffix in (".json", ".dot"):
        nm.save_machine(machine, tmp_path / f"m{suffix}")
        assert nm.load_machine(tmp_path / f"m{suffix}") == machine
    network = nm.compile_machine(machine)
    assert nm.compare(nm.extract(network).machine, machine)
    assert nm.verify(network, machine).status == "proved"


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("dot/aalpy-car_alarm.dot", {"kind": "moore"}),
        ("jflap/opendsa-DFA_withTrapState.jff", {"labels": "list"}),
        ("jflap/jflaptocode-SimpleRobot.jff", {"labels": "whole"}),
    ],
)
def test_an_option_gives_the_authors_intent(name, options):
    machine, facts = nm.load_machine(SHARED / "corpus" / name, **options), MACHINES[name]
    assert (machine.state_count, len(machine.inputs)) == (
        facts["states"],
        facts["input_alphabet_size"],
    )
    for trace in facts["traces"]:
        assert behaviour(machine, trace["input"]) == trace.get(
            "accept", tuple(trace.get("output", ()))
        )


@pytest.mark.parametrize("name", SAMPLES)
def test_samples(name):
    sample, facts = nm.load_sample(SHARED / "corpus" / name), SAMPLES[name]
    counts = len(sample), sum(sample.labels), len(sample.inputs), len(set(sample.words))
    assert counts == tuple(
        facts[key] for key in ("strings", "positives", "alphabet_size", "distinct_strings")
    )
    if facts["target"]:
        target = nm.load_machine(SHARED / "corpus" / facts["target"])
        assert sample.labels == tuple(map(target.accepts, sample.words))
