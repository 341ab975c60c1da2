"""ONNX files, Hugging Face folders and Python files, in the library and on the command line."""

import json
import warnings

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from helpers import behaviour, words_up_to
from torch_models import Custom, scores_after

import neuromata as nm
from neuromata.cli.main import cli as command
from neuromata.neural.readouts import traits_of

WORDS = np.random.default_rng(0).integers(3, size=(5, 6))


def exported(module, example, path, axes=(0, 1)):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        dynamic = {"x": {axis: f"axis{axis}" for axis in axes}}
        torch.onnx.export(
            module, example, path, input_names=["x"], dynamic_axes=dynamic, dynamo=False
        )
    return path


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


def tiny(name, **settings):
    import transformers

    build = getattr(transformers, name)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "vocab_size": 9}
    torch.manual_seed(0)
    return build(build.config_class(max_position_embeddings=12, **sizes, **settings)).eval()


def save_tokenizer(folder):
    import transformers

    (folder / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nc\nb\na\nso\n")
    transformers.BertTokenizer.from_pretrained(folder).save_pretrained(folder)


def test_a_classifiers_folder(tmp_path):
    labels = {"id2label": dict(enumerate("xyz")), "intermediate_size": 8}
    module = tiny("BertForSequenceClassification", **labels)
    module.save_pretrained(tmp_path)
    save_tokenizer(tmp_path)
    network = nm.load_network(tmp_path, "abc")
    assert (network.kind, network.outputs) == ("moore", ("x", "y", "z"))
    assert traits_of(network).max_length == 10
    expected = module(torch.tensor([[2, *(7 - word), 3] for word in WORDS])).logits.detach()
    np.testing.assert_allclose(scores_after(network, WORDS), expected, atol=1e-6)
    with pytest.raises(nm.NeuromataError, match="'d' is not one token"):
        nm.load_network(tmp_path, "ad")


def test_a_configuration_that_promises_too_many_places():
    module = tiny("RobertaForSequenceClassification", intermediate_size=8)
    assert traits_of(nm.from_torch(module, {"a": 3, "b": 4}, bos=0)).max_length == 9


def test_a_configurations_unset_and_stale_tokens():
    classifier = tiny("GPT2ForSequenceClassification")
    expected = torch.cat([classifier(word[None]).logits for word in torch.tensor(WORDS)]).detach()
    network = nm.from_torch(classifier, "abc")
    np.testing.assert_allclose(scores_after(network, WORDS), expected, atol=1e-6)
    assert classifier.config.pad_token_id is None
    assert not network.runner.singly
    endless = nm.from_torch(tiny("GPT2LMHeadModel"), "abc", bos=3, language_model=True)
    assert not scores_after(endless, WORDS)[:, -1].any()


def test_a_language_models_folder(tmp_path):
    module = tiny("GPT2LMHeadModel", bos_token_id=2, eos_token_id=3)
    module.save_pretrained(tmp_path)
    bare = nm.load_network(tmp_path, {"a": 7, "b": 6})
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "BertTokenizer"}')
    save_tokenizer(tmp_path)
    for network, start in [
        (bare, [2]),
        (nm.load_network(tmp_path, "ab", prompt="so c"), [2, 8, 5]),
    ]:
        chances = module(torch.tensor([[*start, 6, 7]])).logits.softmax(2).detach()
        scores = network.evaluate(np.array([[1, 0]])).scores
        np.testing.assert_allclose(scores, chances[:, -3:, [7, 6, 3]], atol=1e-6)
        assert network.kind == "predictor"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"architectures": ["Mine"], "auto_map": {"AutoModel": "mine.Mine"}}, "its own code"),
        ({"architectures": ["GPT2Model"]}, "no classifier"),
        ({"architectures": ["GPT2ForSequenceClassification"]}, "lack 'score.weight'"),
        ({"n_embd": 10**5}, "more than the folder has"),
        ({"model_type": "unheard-of"}, "cannot open it"),
        ({}, "never loaded"),
    ],
)
def test_folders_that_are_refused(tmp_path, change, message):
    tiny("GPT2LMHeadModel", bos_token_id=2, eos_token_id=3).save_pretrained(tmp_path)
    config = tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    if not change:
        (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(nm.NeuromataError, match=message):
        nm.load_network(tmp_path, "ab")


@pytest.mark.parametrize("name", ["tomita3", "login"])
def test_a_compiled_transformer_through_transformers(tmp_path, name):
    from transformers import AutoModelForCausalLM

    machine = nm.named_machine(name)
    nm.save_network(nm.compile_machine(machine, architecture="transformer", max_length=4), tmp_path)
    module = AutoModelForCausalLM.from_pretrained(tmp_path)
    for network in (nm.from_torch(module), nm.load_network(tmp_path, max_length=3)):
        assert (network.kind, network.stepwise) == (machine.kind, True)
        for word in words_up_to(2, machine.inputs):
            assert behaviour(network, word) == behaviour(machine, word)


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
