import json
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from helpers import perturbed

import neuromata as nm


def networks():
    login = nm.named_machine("login")
    yield nm.compile_machine(login)
    yield nm.compile_machine(nm.named_machine("reber"))
    yield nm.compile_machine(login, sigmoid="gompertz")
    yield perturbed(nm.compile_machine(nm.random_machine("moore", 5)), 0.2)
    yield nm.train(nm.make_sample(login, 60, max_length=6)).network
    yield nm.train(nm.make_sample(nm.named_machine("tomita4"), 60), "rigid").network
    yield nm.compile_machine(nm.random_machine("mealy", 5000))


@pytest.fixture(scope="module", params=range(7))
def network(request):
    return next(each for number, each in enumerate(networks()) if number == request.param)


def session(network, path, **options):
    nm.export_onnx(network, path / "n.onnx", **options)
    onnx.checker.check_model(path / "n.onnx", full_check=True)
    runtime = onnxruntime.InferenceSession(path / "n.onnx")
    return runtime, {
        k: json.loads(v) for k, v in runtime.get_modelmeta().custom_metadata_map.items()
    }


@pytest.mark.parametrize("shape", [(1, 0), (1, 1), (7, 60)])
def test_onnx_runtime_gives_our_outputs(network, shape, tmp_path):
    runtime, names = session(network, tmp_path)
    words = np.random.default_rng(0).integers(len(network.inputs), size=shape)
    (scores,) = runtime.run(["scores"], {"symbols": words})
    assert scores.shape == (*shape, len(names["outputs"]))
    assert (scores.argmax(2) == network.run_batch(words)).all()
    assert names["inputs"] == list(network.inputs)


def test_streaming_in_pieces(network, tmp_path):
    runtime, names = session(network, tmp_path, streaming=True)
    words = np.random.default_rng(0).integers(len(network.inputs), size=(3, 20))
    state, pieces = np.tile(np.float32(names["initial_state"]), (3, 1)), []
    for piece in np.split(words, [7, 7, 8], axis=1):
        scores, state = runtime.run(["scores", "next_state"], {"symbols": piece, "state": state})
        pieces.append(scores.argmax(2))
    assert (np.hstack(pieces) == network.run_batch(words)).all()
    np.testing.assert_allclose(state, network.hidden(network.process(words).states), atol=1e-4)


def test_the_file_grows_with_the_transitions(tmp_path):
    nm.export_onnx(nm.compile_machine(nm.random_machine("mealy", 20_000)), tmp_path / "n.onnx")
    assert (tmp_path / "n.onnx").stat().st_size < 20 * 40_000


def test_the_module_gives_our_outputs_and_comes_back(network):
    if network.units > 1000:
        with pytest.raises(nm.LimitError, match="--limit dense_weights"):
            nm.to_torch(network, limits=nm.Limits(dense_weights=10**6))
        return
    module = nm.to_torch(network)
    words = np.random.default_rng(0).integers(len(network.inputs), size=(5, 30))
    scores = module(torch.tensor(words))
    said = scores[..., 0] > 0.5 if network.is_acceptor else scores.argmax(2)
    assert (said.numpy() == network.run_batch(words)).all()
    scores.sum().backward()
    assert module.state_weights.grad.abs().sum() > 0
    assert (nm.from_torch(module).run_batch(words) == network.run_batch(words)).all()


def test_the_module_pads_as_run_batch_does():
    network = nm.compile_machine(nm.named_machine("login"))
    module, words = nm.to_torch(network), torch.tensor([[1, 1, 0], [0, -1, -1]])
    scores = module(words)
    said = torch.where(scores.amax(2) > 0.5, scores.argmax(2), -1)
    assert said.tolist() == network.run_batch(words.numpy()).tolist()
    for bad in ([[0, -1, 0]], [[-2]], [[3]]):
        with pytest.raises(nm.WordError):
            module(torch.tensor(bad))


@pytest.mark.parametrize(
    "wrap",
    [
        torch.nn.DataParallel,
        lambda module: module.bfloat16(),
        pytest.param(lambda module: torch.compile(module, backend="eager"), marks=pytest.mark.slow),
    ],
)
def test_a_wrapped_module_comes_back(wrap):
    machine = nm.named_machine("login")
    network = nm.from_torch(wrap(nm.to_torch(nm.compile_machine(machine))))
    assert nm.verify(network, machine).status == "proved"


def test_a_hooked_module_is_run_as_it_is():
    module = nm.to_torch(nm.compile_machine(nm.named_machine("parity")))
    module.register_forward_hook(lambda _module, _words, scores: 0.5 - scores)
    assert nm.from_torch(module, "01").accepts("1")


def test_fine_tuning_turns_one_machine_into_another():
    before = nm.Mealy(
        {"p": {"a": ("q", "x"), "b": ("p", "x")}, "q": {"a": ("p", "y"), "b": ("q", "x")}}
    )
    after = nm.Mealy(
        {"p": {"a": ("q", "x"), "b": ("p", "x")}, "q": {"a": ("p", "y"), "b": ("q", "y")}}
    )
    module, words = (
        nm.to_torch(nm.compile_machine(before)),
        np.random.default_rng(0).integers(2, size=(64, 8)),
    )
    wanted = torch.eye(2)[nm.compile_machine(after).run_batch(words)]
    optimizer = torch.optim.Adam(module.parameters(), 0.1)
    for _ in range(100):
        optimizer.zero_grad()
        torch.nn.functional.binary_cross_entropy(module(torch.tensor(words)), wanted).backward()
        optimizer.step()
    tuned = nm.from_torch(module)
    assert nm.compare(nm.extract(tuned).machine, after)
    assert [nm.verify(tuned, machine).status for machine in (before, after)] == [
        "refuted",
        "proved",
    ]


def test_a_missing_extra_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(nm.NeuromataError, match=r'pip install "\.\[onnx\]"'):
        nm.export_onnx(nm.compile_machine(nm.named_machine("parity")), tmp_path / "n.onnx")
