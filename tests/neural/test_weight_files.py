"""State dicts as people save them: read as PyTorch runs them, or refused with the doubt named."""

import argparse
import collections
import datetime
import os
import pathlib
import random
import warnings
import zipfile

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn
from torch_models import Custom, Model, scores_after

import neuromata as nm
from neuromata.neural.network import traits_of

WORDS = np.random.default_rng(0).integers(3, size=(5, 9))


def assert_is(network, module):
    expected = module(torch.tensor(WORDS))[:, -1].detach()
    np.testing.assert_allclose(scores_after(network, WORDS), expected, atol=1e-5)


def loaded(tmp_path, content, *arguments, **options):
    torch.save(content, tmp_path / "m.pt", **options)
    return nm.load_network(tmp_path / "m.pt", *arguments)


def plain(module, words):
    return module.head(module.steps(words))


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("protocol", [2, 5])
def test_a_training_scripts_bookkeeping_is_passed_over(tmp_path, zipped, protocol):
    model = Model("LSTM", embedding=4)
    model.criterion = nn.BCEWithLogitsLoss(pos_weight=torch.ones(1))
    optimizer = torch.optim.Adam(model.parameters())
    checkpoint = {
        "state_dict": model.state_dict(keep_vars=True),
        "best": model.state_dict(),
        "args": argparse.Namespace(
            rate=0.1, data=pathlib.Path("words"), device=torch.device("cpu")
        ),
        "scores": [np.float64(0.9), np.arange(3), torch.tensor(0.1), {1, 2}, range(3), torch.int8],
        "history": collections.defaultdict(list, loss=[0.3]),
        "recent": collections.deque([0.3], 5),
        "time": datetime.datetime(2020, 1, 1),
        "random": (random.getstate(), np.random.default_rng(0), torch.get_rng_state()),
        "optimizer": optimizer.state_dict(),
        "loss": model.criterion,
        "version": torch.__version__,
    }
    options = {"_use_new_zipfile_serialization": zipped, "pickle_protocol": protocol}
    assert_is(loaded(tmp_path, checkpoint, "abc", **options), model)
    flat = model.state_dict() | {"epoch": 3, "val_loss": torch.tensor(0.1)}
    assert_is(loaded(tmp_path, flat, "abc", **options), model)


def test_loading_runs_no_code(tmp_path):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    model = Model("GRU")
    assert_is(loaded(tmp_path, {"model": model.state_dict(), "more": Maker()}, "abc"), model)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16])
def test_views_and_types_are_read_as_pytorch_reads_them(tmp_path, dtype):
    model = Model("GRU").to(dtype)
    views = {n: torch.stack([0 * t, t], -1)[..., 1] for n, t in model.state_dict().items()}
    network = loaded(tmp_path, views, "abc")
    assert_is(network, model.float())
    assert str(dtype)[6:] in " ".join(traits_of(network).assumptions)


@pytest.mark.parametrize("head_bias", [True, False])
@pytest.mark.parametrize("dropped", ["by save_model", None, "head.weight", "embedding.weight"])
def test_tied_weights(tmp_path, dropped, head_bias):
    model, path = Custom(plain, classes=3, units=4), tmp_path / "m.safetensors"
    model.head = nn.Linear(4, 3, bias=head_bias)
    model.head.weight = model.embedding.weight
    if dropped == "by save_model":
        safetensors.torch.save_model(model, str(path))
    else:
        tensors = {name: t.clone() for name, t in model.state_dict().items() if name != dropped}
        safetensors.torch.save_file(tensors, path)
    assert_is(nm.load_network(path, "abc", "xyz"), model)


def test_a_lone_bias_may_have_been_tied(tmp_path):
    tensors = {n: t for n, t in Model("GRU").state_dict().items() if "bias_hh" not in n}
    with pytest.raises(nm.NeuromataError, match="one bias of two"):
        loaded(tmp_path, tensors, "abc")


def test_an_encoder_and_a_head_called_embed_out(tmp_path):
    model = Custom(plain, classes=3, units=4)
    model.head = nn.Linear(4, 3, bias=False)
    renamed = {"embedding.weight": "encoder.weight", "head.weight": "embed_out.weight"}
    tensors = {renamed.get(name, name): t for name, t in model.state_dict().items()}
    with pytest.raises(nm.NeuromataError, match=r"may be the head.*--embedding"):
        loaded(tmp_path, tensors, "abc", "xyz")
    assert_is(nm.load_network(tmp_path / "m.pt", "abc", "xyz", embedding="encoder.weight"), model)
    with pytest.raises(nm.NeuromataError, match="no tensor is called 'encoder'"):
        nm.load_network(tmp_path / "m.pt", "abc", "xyz", embedding="encoder")


def test_a_tied_square_matrix_that_was_saved_once(tmp_path):
    model = Custom(plain, classes=3, width=3, units=3)
    model.head = nn.Linear(3, 3, bias=False)
    model.head.weight = model.embedding.weight
    tensors = {name: t for name, t in model.state_dict().items() if name != "head.weight"}
    with pytest.raises(nm.NeuromataError, match="tied to the embedding"):
        loaded(tmp_path, tensors, "abc", "xyz")
    assert_is(nm.load_network(tmp_path / "m.pt", "abc", "xyz", embedding="embedding.weight"), model)


@pytest.mark.parametrize("name", ["project.weight", "last.1.weight"])
def test_a_square_matrix_may_be_a_linear_layer(tmp_path, name):
    with pytest.raises(nm.NeuromataError, match=f"{name}.*bias-free nn.Linear"):
        loaded(tmp_path, Model("GRU", classes=3).state_dict() | {name: torch.eye(3)}, "abc", "xyz")


def test_a_clear_file_gets_no_warning_and_keeps_its_assumptions(tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        network = loaded(tmp_path, Model("GRU", embedding=5).state_dict(), "abc")
    assumptions = traits_of(network).assumptions
    assert all(part in str(assumptions) for part in ("zero state", "'lookup.weight'", "empty word"))
    nm.save_network(network, tmp_path / "again.safetensors")
    assert traits_of(nm.load_network(tmp_path / "again.safetensors")).assumptions == assumptions
    assert nm.describe(network)["assumptions"] == list(assumptions)


def test_a_folder_of_weights_and_named_tokens(tmp_path):
    model = Model("GRU", symbols=5)
    safetensors.torch.save_model(model, str(tmp_path / "model.safetensors"))
    (tmp_path / "config.json").write_text('{"units": 20}')
    network = nm.load_network(tmp_path, {"a": 4, "b": 0, "c": 2})
    assert_is(network, lambda words: model(torch.tensor([4, 0, 2])[words]))
    with pytest.raises(nm.NeuromataError, match="not for weights alone"):
        nm.load_network(tmp_path, "abcd", bos=4)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_other_formats_are_named_with_the_way_in(tmp_path, file):
    with zipfile.ZipFile(tmp_path / "m.keras", "w") as archive:
        archive.writestr("model.weights.h5", "")
    torch.jit.script(nn.Linear(1, 1)).save(tmp_path / "script.pt")
    for path, message in [
        (tmp_path / "m.keras", "Keras.*from_function"),
        (file("m.h5", b"\x89HDF\r\n\x1a\n" + bytes(9)), "Keras.*from_function"),
        (tmp_path / "script.pt", "TorchScript.*from_torch"),
        (file("lfs.pt", "version https://git-lfs"), "Git LFS"),
    ]:
        with pytest.raises(nm.NeuromataError, match=message):
            nm.load_network(path, "ab")


@pytest.mark.parametrize("zipped", [True, False])
def test_a_damaged_checkpoint_gets_a_clear_error(tmp_path, zipped):
    path = tmp_path / "m.pt"
    torch.save(Model("GRU", units=2).state_dict(), path, _use_new_zipfile_serialization=zipped)
    whole = path.read_bytes()
    for size in range(0, len(whole) - 1, 97):
        path.write_bytes(whole[:size])
        with pytest.raises(nm.NeuromataError, match="truncated"):
            nm.load_network(path, "abc")


def test_a_view_cannot_get_round_the_size_limit(tmp_path):
    vast = torch.zeros(1).expand(10**6, 10**6)
    with pytest.raises(nm.LimitError, match="dense_weights"):
        loaded(tmp_path, {"rnn.weight_hh_l0": vast, "rnn.weight_ih_l0": vast}, "abc")
