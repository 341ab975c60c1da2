"""ONNX files and Python files, in the library and on the command line."""

import json

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from helpers import behaviour, words_up_to
from torch_models import Custom, exported, scores_after

import neuromata as nm
from neuromata.cli.main import cli as command

WORDS = np.random.default_rng(0).integers(3, size=(5, 6))


@pytest.mark.parametrize(
    ("body", "encode", "axes"),
    [
        (lambda m, x: m.head(m.steps(x).relu()), lambda x: x, (0, 1)),
        (lambda m, x: m.head(m.steps(x).mean(1)), lambda x: x.int(), (1,)),
        (lambda m, x: m.head(m.rnn(x)[0][:, -1]), lambda x: torch.eye(4)[x], (0, 1)),
    ],
)
def test_other_peoples_onnx(tmp_path, body, encode, axes):
    module, tokens = Custom(body, symbols=4), torch.tensor(np.pad(WORDS, ((0, 0), (1, 0))))
    tokens[:, 0] = 3
    path = exported(module, encode(tokens[:1]), tmp_path / "m.onnx", axes)
    network = nm.load_network(path, "abc", bos=3)
    expected = module(encode(tokens)).detach().reshape(5, -1)[:, -1:]
    np.testing.assert_allclose(scores_after(network, WORDS), expected, atol=1e-5)
    assert network.trace("ab").shape == (3, 6)


def test_onnx_probabilities_and_refusals(tmp_path, file):
    module, tokens = Custom(lambda m, x: m.head(m.steps(x)).sigmoid()), torch.tensor(WORDS)
    path = exported(module, tokens[:1], tmp_path / "m.onnx")
    expected = module(tokens)[:, -1].logit().detach()
    np.testing.assert_allclose(
        scores_after(nm.load_network(path, "abc"), WORDS), expected, atol=1e-4
    )
    for source, inputs, message in [
        (path, None, "--inputs"),
        (path, "abcd", "failed on tokens"),
        (exported(module, tokens[:1], tmp_path / "fixed.onnx", (0,)), "abc", "dynamic axes"),
        (file("cut.onnx", path.read_bytes()[:-40]), "abc", "damaged"),
        (file("empty.onnx", b""), "abc", "damaged"),
    ]:
        with pytest.raises(nm.NeuromataError, match=message):
            nm.load_network(source, inputs)


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize(
    "machine",
    [
        nm.named_machine("tomita3"),
        nm.named_machine("login"),
        nm.Mealy({"p": {"a": ("q", "x")}, "q": {"b": ("p", "y")}}),
        nm.random_machine("moore", 4),
    ],
)
def test_our_own_onnx(tmp_path, machine, streaming):
    nm.export_onnx(nm.compile_machine(machine), tmp_path / "n.onnx", streaming=streaming)
    network = nm.load_network(tmp_path / "n.onnx")
    assert network.kind == machine.kind
    for word in words_up_to(3, machine.inputs):
        assert behaviour(network, word) == behaviour(machine, word)


class Masked(torch.nn.Module):
    """Its arguments come in the order of their names, and a mask may mark padding or tokens."""

    def __init__(self, names, marks_padding):
        super().__init__()
        self.names, self.marks_padding = names, marks_padding
        self.parts = Custom(None, width=6)

    def forward(self, *arguments):
        given = dict(zip(self.names, arguments, strict=True))
        x, (mask,) = self.parts.embedding(given.pop("ids")), given.values()
        hidden = mask.bool() if self.marks_padding else ~mask.bool()
        scores = (x @ x.transpose(1, 2)).masked_fill(hidden[:, None], -1e9)
        return self.parts.head((scores.softmax(2) @ x)[:, 0])


@pytest.mark.parametrize(
    ("names", "marks_padding", "dtype"),
    [
        (["attention_mask", "ids"], False, torch.int64),
        (["ids", "src_key_padding_mask"], True, torch.bool),
        (["mask", "ids"], True, torch.bool),
        (["ids", "padding_mask"], False, torch.bool),
        (["ids", "keep"], False, torch.int64),
    ],
)
def test_onnx_masks_hide_nothing(tmp_path, names, marks_padding, dtype):
    module, tokens = Masked(names, marks_padding), torch.tensor(WORDS)
    mask = torch.full(tokens.shape, not marks_padding).to(dtype)
    arguments = tuple(tokens if name == "ids" else mask for name in names)
    network = nm.load_network(exported(module, arguments, tmp_path / "m.onnx", names=names), "abc")
    np.testing.assert_allclose(scores_after(network, WORDS), module(*arguments).detach(), atol=1e-5)


def test_onnx_padding_and_devices_are_refused(tmp_path):
    module = Custom(lambda m, x: m.head(m.steps(x)))
    module.embedding = torch.nn.Embedding(3, 4, padding_idx=0)
    path = exported(module, torch.tensor(WORDS[:1]), tmp_path / "m.onnx")
    with pytest.raises(nm.NeuromataError, match="--tokens"):
        nm.load_network(path, "ab")
    with pytest.raises(nm.NeuromataError, match="not for an ONNX file"):
        nm.load_network(path, "abc", device="cuda")


PROGRAM = """
import pathlib, torch
pathlib.Path(__file__).with_name("ran").touch()
print("noise")

def model(words):
    return [word.count("a") % 2 == 0 for word in words]

class Last(torch.nn.Module):
    def forward(self, tokens):
        return tokens[:, -2] - 1.5

last = Last()
assert __name__ != "__main__"
"""


def cli(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)))


def test_a_python_file_runs_only_with_the_flag(file, tmp_path):
    program = file("mine.py", PROGRAM)
    refused = cli("run", program, "--inputs", "a,b", "aba")
    assert refused.exit_code == 2
    assert "--run-python" in refused.stderr
    assert not (tmp_path / "ran").exists()
    assert cli("run", program, "--run-python", "--inputs", "a,b", "aba").stdout == "accept\n"
    options = [
        "--run-python",
        "--inputs=a,b",
        "--tokens=1,2",
        "--bos=0",
        "--eos=3",
        "--max-length=2",
    ]
    runs = [cli("run", f"{program}:last", *options, word) for word in ("ab", "ba", "aab")]
    assert [run.stdout.strip() for run in runs[:2]] == ["accept", "reject"]
    assert "at most 2" in runs[2].stderr
    facts = json.loads(cli("info", f"{program}:last", *options, "--json").stdout)
    assert facts["max_length"] == 2
    assert "defines no 'other'" in cli("info", f"{program}:other", *options).stderr
    assert "ZeroDivisionError" in cli("info", file("bad.py", "1 / 0"), *options).stderr
