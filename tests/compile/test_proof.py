import copy
import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import (
    FIXTURES,
    SHARED,
    behaviour,
    machines,
    needs_shared,
    perturbed,
    shared_network,
    shared_networks,
    words_up_to,
)
from hypothesis import given
from hypothesis import strategies as st
from torch_models import Model, shared_scores

import neuromata as nm
from neuromata.compile.proof.certificate import fingerprint
from neuromata.compile.proof.search.fixpoint import GrowingBoxes
from neuromata.compile.proof.trusted.compiled import Bands
from neuromata.compile.proof.trusted.intervals import Box

PROBES = words_up_to(6) + [
    u + v * 60 + w for u in words_up_to(1) for v in words_up_to(3) for w in words_up_to(1)
]


def held_to_account(network, machine):
    """The status without a drift search, once the verdict has survived running both sides."""
    verdict = nm.verify(network, machine, search_steps=0, proof_steps=500)
    if verdict.status == "proved":
        assert all(behaviour(network, word) == behaviour(machine, word) for word in PROBES)
        assert nm.check_certificate(verdict.certificate, network, machine)
    if verdict.counterexample:
        assert behaviour(network, verdict.counterexample) != behaviour(
            machine, verdict.counterexample
        )
    return verdict.status


@given(machines(), st.floats(0.3, 1.1), st.sampled_from([0.5, None]))
def test_soundness_at_any_gain(machine, share, epsilon0):
    network = nm.compile_machine(
        machine, share * nm.compile_machine(machine).gain, epsilon0=epsilon0
    )
    assert held_to_account(network, machine) == "proved" or share < 1


@given(machines(["dfa", "mealy", "moore"]), st.floats(0, 2), st.integers(0, 99))
def test_soundness_under_noisy_weights(machine, noise, seed):
    status = held_to_account(perturbed(nm.compile_machine(machine), noise, seed), machine)
    assert status == "proved" or noise > 0.01


@given(
    st.sampled_from([["dfa", "nfa"], ["mealy", "extended_mealy"]]).flatmap(
        lambda k: st.tuples(machines(k, 2), machines(k, 2))
    )
)
def test_compiled_networks_are_always_decided(pair):
    source, other = pair
    assert held_to_account(nm.compile_machine(source), other) == (
        "proved" if nm.compare(source, other) else "refuted"
    )


@given(machines(["dfa", "mealy", "moore", "extended_mealy"]), st.data())
def test_soundness_under_a_changed_weight(machine, data):
    network = nm.compile_machine(machine)
    feeds = network.feeds.copy()
    k, layer, j = (data.draw(st.integers(0, size - 1)) for size in feeds.shape)
    feeds[k, layer, j] = data.draw(
        st.sampled_from([-1, *range(*network._edges[layer : layer + 2])])
    )
    held_to_account(
        nm.CompiledNetwork(feeds=feeds, gain=network.gain, **network._interface), machine
    )


@given(st.lists(st.integers(0, 4), max_size=12), st.integers(0, 99))
def test_a_box_grows_to_the_hull_of_its_images_and_only_moved_bounds_overshoot(numbers, seed):
    generator, boxes = np.random.default_rng(seed), GrowingBoxes(2)
    for state in range(5):
        boxes.add(Box(-np.ones((1, 2)), np.ones((1, 2))), [state])
    boxes.pending[:] = False
    numbers, points = np.array(numbers, int), generator.normal(size=(len(numbers), 2))
    boxes.enlarge(numbers, Box(points, points), lambda _, needed: needed.widened(0.5))
    for n in range(5):
        low, high = points[numbers == n].min(0, initial=-1), points[numbers == n].max(0, initial=1)
        assert (boxes.low[n] == low - 0.5 * (low < -1)).all()
        assert (boxes.high[n] == high + 0.5 * (high > 1)).all()
        assert boxes.pending[n] == (np.abs(points[numbers == n]) > 1).any()


def test_an_equivalent_machine_with_its_output_spread_otherwise():
    early = nm.ExtendedMealy({"p": {"a": ("q", ["x", "y"])}, "q": {"b": ("p", "")}}, accepting="p")
    late = nm.ExtendedMealy({"p": {"a": ("q", "")}, "q": {"b": ("p", ["x", "y"])}}, accepting="p")
    for network in (nm.compile_machine(early), perturbed(nm.compile_machine(early), 0.05)):
        assert nm.verify(network, late).status == "proved"


def test_a_refutation_has_both_answers():
    machine = nm.named_machine("tomita7")
    network = nm.compile_machine(machine, 2.0, epsilon0=0.5)
    verdict = nm.verify(network, machine)
    answers = [subject.accepts(verdict.counterexample) for subject in (network, machine)]
    assert [answer.accepted for answer in verdict.answers] == answers != answers[::-1]


def test_a_subclass_is_never_proved():
    class Custom(nm.SecondOrderNetwork):
        pass

    dense = nm.compile_machine(parity := nm.named_machine("parity")).dense()
    custom = Custom(
        state_weights=dense.state_weights, output_weights=dense.output_weights, **dense._interface
    )
    verdict = nm.verify(custom, parity, search_steps=10_000)
    assert verdict.status == "unknown" and "arithmetic is unknown" in verdict.tried[-1]


def test_certificates_are_checked_not_believed(tmp_path):
    machine, other = nm.named_machine("tomita7"), nm.named_machine("tomita3")
    network, weak = (
        nm.compile_machine(machine, "tight"),
        nm.compile_machine(machine, 2.0, epsilon0=0.5),
    )
    proof = nm.verify(network, machine).certificate
    proof.save(path := tmp_path / "proof.json")
    assert nm.check_certificate(path, network, machine)
    assert "another machine" in nm.check_certificate(path, network, other).flaw
    assert "other weights" in nm.check_certificate(path, weak, machine).flaw
    boxes = proof.invariant
    forgeries = [
        (replace(proof, fingerprint=fingerprint(weak)), weak, machine),
        (replace(proof, machine=other), network, other),
        (replace(proof, invariant=Bands(0.01, 0.99)), network, machine),
        (replace(proof, invariant=replace(boxes, high=boxes.high + 0.4)), network, machine),
        (replace(proof, invariant=replace(boxes, low=boxes.low * np.nan)), network, machine),
        (replace(proof, invariant=replace(boxes, states=boxes.states[::-1])), network, machine),
        (replace(proof, invariant=replace(boxes, unrolling=0)), network, machine),
        (
            replace(
                proof,
                invariant=replace(
                    boxes, low=boxes.low[:1], high=boxes.high[:1], states=boxes.states[:1]
                ),
            ),
            network,
            machine,
        ),
    ]
    safe = nm.compile_machine(machine)
    forgeries.append((replace(nm.verify(safe, machine).certificate, machine=other), safe, other))
    assert not any(nm.check_certificate(*forgery) for forgery in forgeries)
    document = json.loads(path.read_text())
    document["proof"]["ignores_empty"] = True
    path.write_text(json.dumps(document))
    assert "changed" in nm.check_certificate(path, network, machine).flaw


@pytest.mark.parametrize(("name", "machine"), [("compiled", "bit-stuffing"), ("trained", "parity")])
def test_version_1_certificates_still_hold(name, machine):
    network = nm.load_network(FIXTURES / f"network-v1-{name}.safetensors")
    assert nm.check_certificate(
        FIXTURES / f"certificate-v1-{name}.json", network, nm.named_machine(machine)
    )


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize("name", shared_networks())
def test_trained_networks(name):
    network, target, facts = shared_network(name)
    verdict = nm.verify(network, target, up_to=8)
    if facts["differs_on"] is None:
        assert verdict.status == "proved" or (name == "tomita4_lstm" and not verdict.answers)
        return
    word = verdict.counterexample
    scores = shared_scores(SHARED / "networks" / f"{name}.safetensors", facts, word)
    if target.is_acceptor:
        assert (scores[0] > 0) != target.accepts(word)
    else:
        assert facts["outputs"][scores.argmax()] != target.run(word)[-1]
    assert nm.verify(network, target, search_steps=0, proof_steps=600).status != "proved"


def test_networks_cannot_change_under_a_proof():
    network = nm.compile_machine(nm.named_machine("login"))
    for subject in (network, network.dense(), nm.from_torch(Model("GRU"), "abc")):
        with pytest.raises(AttributeError):
            subject.inputs = ("z",)
        with pytest.raises(AttributeError):
            subject.step = None
        assert (copy.deepcopy(subject).start() == subject.start()).all()
    assert not copy.deepcopy(network.dense()).state_weights.flags.writeable


@pytest.mark.parametrize(("weight", "proved"), [(3.0, True), (3e38, False)])
def test_overflow_is_never_proved(weight, proved):
    """The logit is negative, but with the larger weights some orders of adding give infinity."""
    model = Model("RNN", symbols=1, units=5)
    model.core.bias_ih_l0.data.fill_(50)
    model.last.weight.data[0] = weight * torch.tensor([1, 1, -1, -1, -1])
    model.last.bias.data.fill_(-1)
    # Without a forward, the import does not depend on the order in which PyTorch adds.
    network = nm.from_torch(torch.nn.ModuleDict(dict(model.named_children())), "a")
    nothing = nm.DFA({"p": {"a": "p"}}, accepting=())
    assert (nm.verify(network, nothing, search_steps=0).status == "proved") == proved


@pytest.mark.parametrize(
    ("kind", "as_kind"), [("moore", "mealy"), ("extended_mealy", "extended_mealy")]
)
def test_dense_networks_against_other_kinds_and_gone_wild(kind, as_kind):
    machine = nm.random_machine(kind, 6, seed=1, minimal=True)
    other, network = nm.minimize(nm.convert(machine, as_kind)), nm.compile_machine(machine)
    assert nm.verify(network.dense(), other).status == "proved"
    assert {nm.verify(perturbed(network, 6, seed), other).status for seed in range(5)} == {
        "refuted"
    }


def test_clusters_whose_epsilon_moves_form_a_cycle_are_no_labelling():
    machine = nm.named_machine("bit-stuffing")
    network = perturbed(nm.compile_machine(machine), 2.5, seed=1)
    word = nm.verify(network, machine, search_steps=20_000).counterexample
    assert behaviour(network, word) != behaviour(machine, word)
