"""A verdict claims only what every way of running the network bears out, and names the rest."""

import json
import shlex
from dataclasses import replace

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from helpers import FIXTURES, combination_lock, machines
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_models import Model

import neuromata as nm
from neuromata.cli.main import cli
from neuromata.compile.proof.prover import quick_proof
from neuromata.neural.network import traits_of

PARITY = nm.named_machine("parity")
NOT_EMPTY = nm.intersection(PARITY, nm.from_regex("[01]+"))


def left_out(proof):
    return any("not covered" in text for text in proof.assumptions)


def onnx_accepts(network, words, folder):
    runtime = pytest.importorskip("onnxruntime")
    nm.export_onnx(network, folder / "n.onnx")
    (scores,) = runtime.InferenceSession(folder / "n.onnx").run(["scores"], {"symbols": words})
    return scores.argmax(axis=2)


def test_a_forbidden_output_behind_a_lock():
    dense = nm.compile_machine(combination_lock(21)).dense()
    network = dense.replace(output_weights=np.minimum(dense.output_weights, 0))
    nothing = nm.DFA({"p": {"a": "p", "b": "p"}}, accepting=())
    assert quick_proof(network, nothing) is None
    verdict = nm.verify(network, nothing, up_to=20, search_steps=0, proof_steps=0)
    assert len(verdict.counterexample) == 20 and "forbidden" in verdict.answers[0].problem


def test_answers_that_hang_on_rounding_are_never_exact():
    ring = nm.DFA({str(n): {"a": str((n + 1) % 4)} for n in range(4)}, accepting=["0", "1"])
    network = nm.compile_machine(ring, 0.7, epsilon0=0.5)
    assert quick_proof(network, ring) is None
    assert quick_proof(network, nm.extract(network).machine) is None


def test_a_sigmoid_that_leaves_its_range_far_out_is_refused():
    with pytest.raises(nm.NeuromataError):
        nm.Sigmoid("leaky", lambda z: 0.1 + 0.4 * (1 + np.tanh(z / 2)) + 0.001 * z)


def one_unit(**changes):
    return nm.SecondOrderNetwork(
        inputs="a", state_weights=np.zeros((1, 1, 1)), initial_state=[0], **changes
    )


NOTHING = nm.DFA({"p": {"a": "p"}}, accepting=())


@pytest.mark.parametrize("bias", np.linspace(-17.5, -15, 6))
def test_an_output_weight_that_magnifies_the_sigmoids_error(bias, tmp_path):
    weight = {"output_weights": [[1e8]], "output_bias": [-1.02e8 * np.exp(bias)]}
    network = one_unit(state_bias=[[bias]], **weight)
    verdict = nm.verify(network, NOTHING, search_steps=0)
    assert verdict
    assert left_out(verdict) or not onnx_accepts(network, np.zeros((1, 3), int), tmp_path).any()


def test_a_near_tie_between_centres():
    def network(gap):
        book = nm.Codebook(np.array([[0.0], [1.0]]), np.ones(2), np.array([gap, 0]) + 100)
        return one_unit(output_weights=[[20]], output_bias=[-10], codebook=book)

    near, clear = (nm.verify(network(gap), NOTHING, search_steps=0) for gap in (1e-5, 0.1))
    assert near and left_out(near) and clear and not left_out(clear)
    assert left_out(nm.check_certificate(near.certificate, network(1e-5), NOTHING))
    assert not nm.check_certificate(
        replace(near.certificate, portable=True), network(1e-5), NOTHING
    )


def test_bands_that_an_export_does_not_read():
    network = one_unit(output_weights=[[0]], output_bias=[-0.5], bands=(0.1, 0.2))
    verdict = nm.verify(network, nm.complement(NOTHING))
    assert verdict and left_out(verdict)


@settings(max_examples=settings().max_examples // 3)
@given(
    machines(["dfa", "mealy", "moore"]), st.sampled_from(["elman", "gru", "lstm"]), st.booleans()
)
def test_stock_networks_are_proved_from_their_weights(machine, architecture, mix):
    network = nm.compile_machine(machine, architecture=architecture, mix=mix)
    verdict = nm.verify(network, nm.minimize(machine), search_steps=0)
    assert verdict and not left_out(verdict) and len(verdict.tried) == 1


@pytest.mark.parametrize("states", [3, 40])
def test_mixed_second_order_networks_are_proved(states):
    machine = nm.random_machine("mealy", states, minimal=True)
    assert nm.verify(nm.compile_machine(machine, mix=True), machine, search_steps=0)


@pytest.mark.parametrize("architecture", ["second-order", "gru"])
def test_ignoring_the_empty_word(architecture, tmp_path):
    network = nm.compile_machine(PARITY, architecture=architecture)
    assert nm.verify(network, NOT_EMPTY).counterexample == ()
    verdict = nm.verify(network, NOT_EMPTY, ignore_empty=True)
    assert verdict and verdict.ignores_empty and "but the empty one" in str(verdict)
    verdict.certificate.save(path := tmp_path / "proof.json")
    check = nm.check_certificate(path, network, NOT_EMPTY)
    assert check and check.ignores_empty and "but the empty one" in str(check)
    whole = replace(verdict.certificate, ignores_empty=False)
    assert not nm.check_certificate(whole, network, NOT_EMPTY)
    assert nm.verify(network, nm.complement(PARITY), ignore_empty=True).counterexample == ("0",)


class Pooled(Model):
    def forward(self, words):
        return super().forward(words).amax(dim=1)


def test_a_module_without_an_answer_for_the_empty_word():
    model = Pooled("GRU", symbols=1, units=2)
    model.last.bias.data.fill_(9)
    verdict = nm.verify(nm.from_torch(model, "a"), nm.from_regex("a+"), up_to=5, search_steps=0)
    assert (verdict.status, verdict.checked_length, verdict.ignores_empty) == ("unknown", 5, True)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16])
def test_every_verdict_names_what_was_assumed(dtype, tmp_path):
    torch.manual_seed(0)
    model = Model("GRU", symbols=1, units=2)
    model.last.bias.data.fill_(-9)
    torch.save(model.to(dtype).state_dict(), tmp_path / "n.pt")
    network = nm.load_network(tmp_path / "n.pt", "a")
    assumed = traits_of(network).assumptions
    assert any(str(dtype).removeprefix("torch.") in text for text in assumed)
    endless = nm.from_regex("a{50}a*")
    verdicts = [nm.verify(network, m, search_steps=0, proof_steps=0) for m in (NOTHING, endless)]
    verdicts.append(nm.verify(network, endless))
    assert [verdict.status for verdict in verdicts] == ["proved", "unknown", "refuted"]
    for said in (*verdicts, nm.check_certificate(verdicts[0].certificate, network, NOTHING)):
        assert all(f"assuming {text}" in str(said) for text in assumed)


@pytest.mark.parametrize(("version", "cell"), [(1, "gru"), (2, "lstm")])
def test_saved_certificates_of_trained_networks_still_hold(version, cell):
    network = nm.load_network(FIXTURES / f"tomita1-{cell}.safetensors")
    path = FIXTURES / f"certificate-v{version}-{cell}.json"
    check = nm.check_certificate(path, network, nm.named_machine("tomita1"))
    assert check and left_out(check) == (version == 1)


def test_a_trained_lstm_whose_cells_count_up_is_proved():
    network = nm.load_network(FIXTURES / "tomita1-lstm.safetensors")
    machine = nm.named_machine("tomita1")
    proof = nm.verify(network, machine, search_steps=0).certificate
    boxes = proof.invariant
    fewer = {name: vars(boxes)[name][:-1] for name in ("low", "high", "states", "unrolling")}
    for change in ({"unrolling": 1}, {"unrolling": 65}, {"high": boxes.high.clip(None, 3)}, fewer):
        assert not nm.check_certificate(
            replace(proof, invariant=replace(boxes, **change)), network, machine
        )
    starved = nm.verify(network, machine, search_steps=0, proof_steps=3)
    assert starved.status == "unknown" and "--proof-steps" in str(starved)


def test_the_commands(tmp_path, monkeypatch):
    def run(command, status):
        result = CliRunner().invoke(cli, shlex.split(command), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.stdout

    monkeypatch.chdir(tmp_path)
    nm.save_network(nm.compile_machine(PARITY), "n.safetensors")
    nm.save_machine(NOT_EMPTY, "m.json")
    assert "(the empty word)" in run("verify n.safetensors m.json", 1)
    proved = run("verify n.safetensors m.json --ignore-empty --certificate c.json --json", 0)
    assert json.loads(proved)["ignores_empty"] and json.loads(proved)["checked_length"] is None
    assert "but the empty one" in run("check c.json n.safetensors m.json", 0)
    trained = shlex.quote(str(FIXTURES / "tomita1-lstm.safetensors"))
    command = f"verify {trained} @tomita1 --up-to 8 --search-steps 0 --proof-steps 0"
    assert "every word up to length 8" in run(command, 3)
    assert json.loads(run(command + " --json", 3))["checked_length"] == 8
