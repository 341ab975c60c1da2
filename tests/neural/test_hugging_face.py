"""Hugging Face models, held to `AutoTokenizer`, `pipeline` and `generate`."""

import json
import shutil

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from helpers import behaviour, words_up_to
from torch_models import scores_after, tiny

import neuromata as nm
from neuromata.cli.main import cli
from neuromata.neural.network import traits_of

WORDS = np.random.default_rng(0).integers(3, size=(5, 6))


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


def fetched(name, *files):
    from huggingface_hub import snapshot_download

    try:
        return snapshot_download(name, allow_patterns=files or ["*.json", "*.txt", "*.model"])
    except Exception as error:
        pytest.skip(f"{name} cannot be fetched: {error}")


def with_real_tokenizer(folder, name, model, *files):
    """A tiny model that has the vocabulary of a real one."""
    from transformers import AutoTokenizer

    source = fetched(name)
    tokenizer = AutoTokenizer.from_pretrained(source)
    tiny(
        model, vocab_size=len(tokenizer), intermediate_size=8, initializer_range=1.0
    ).save_pretrained(folder)
    for file in files:
        shutil.copy(f"{source}/{file}", folder)
    if not files:
        tokenizer.save_pretrained(folder)
    return tokenizer


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "model", "inputs", "files"),
    [
        ("distilbert/distilbert-base-uncased", "Bert", ["Good ", "bad ", "é "], ()),
        ("openai-community/gpt2", "GPT2", [" good", "é", "."], ()),
        ("FacebookAI/xlm-roberta-base", "XLMRoberta", ["good", "bad", "not"], ()),
        (
            "FacebookAI/xlm-roberta-base",
            "XLMRoberta",
            ["good", "bad", "not"],
            ["sentencepiece.bpe.model"],
        ),
        ("HuggingFaceTB/SmolLM2-135M", "Llama", [" good", "é", "."], ()),
    ],
)
def test_an_input_is_the_token_of_its_text(tmp_path, name, model, inputs, files):
    from transformers import pipeline

    with_real_tokenizer(tmp_path, name, f"{model}ForSequenceClassification", *files)
    network, peer = nm.load_network(tmp_path, inputs), pipeline("text-classification", tmp_path)
    words = np.array([[0, 1, 0], [0, 2, 0], [1, 0, 2]])
    texts = [(" " * (model == "XLMRoberta")).join(inputs[n] for n in word) for word in words]
    due = [sorted(each, key=lambda e: e["label"]) for each in peer(texts, top_k=None)]
    chances = torch.tensor(scores_after(network, words)).softmax(1)
    np.testing.assert_allclose(chances, [[e["score"] for e in each] for each in due], atol=1e-4)


@pytest.mark.slow
def test_a_vocabulary_entry_counts_only_where_text_is_split(tmp_path):
    tokenizer = with_real_tokenizer(tmp_path, "openai-community/gpt2", "GPT2LMHeadModel")
    network = nm.load_network(tmp_path, ["Ġyes", "\n"])
    assert list(network.vocabulary.tokens) == tokenizer.encode(" yes\n")
    assert "'Ġyes'" in " ".join(traits_of(network).assumptions)
    with pytest.raises(nm.NeuromataError, match="'þ' is not one token"):
        nm.load_network(tmp_path, ["þ"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M"])
def test_a_real_language_model_has_the_probabilities_of_generate(name):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    fetched(name, "model.safetensors")
    network = nm.load_network(name, [" yes", " no"], prompt="Answers: yes no")
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    settings = {"max_new_tokens": 1, "output_logits": True, "return_dict_in_generate": True}
    run = model.generate(**tokenizer("Answers: yes no no yes", return_tensors="pt"), **settings)
    due = run.logits[0].softmax(1)[:, [*tokenizer.encode(" yes no"), tokenizer.eos_token_id]]
    assert network.extends
    np.testing.assert_allclose(scores_after(network, [[1, 0]]), due, atol=1e-4)


def classifier(folder, head="Sequence", **settings):
    module = tiny(
        f"BertFor{head}Classification", intermediate_size=8, initializer_range=1.0, **settings
    )
    module.save_pretrained(folder)
    save_tokenizer(folder)


TEXTS = ["".join(word) for word in words_up_to(3, "abc")[1:]]


def piped(task, folder, **options):
    from transformers import pipeline

    return pipeline(task, folder)([" ".join(text) for text in TEXTS], **options)


def test_the_accepting_label_is_named_and_can_be_chosen(tmp_path):
    classifier(tmp_path, id2label={0: "POSITIVE", 1: "NEGATIVE"})
    labels = [each["label"] for each in piped("text-classification", tmp_path)]
    for outputs, accepting in [(None, "NEGATIVE"), (["POSITIVE"], "POSITIVE")]:
        network = nm.load_network(tmp_path, "abc", outputs)
        assert list(map(network.accepts, TEXTS)) == [label == accepting for label in labels]
        assert f"accept stands for the label {accepting!r}" in str(
            nm.extract(network, max_steps=99)
        )
    both = nm.load_network(tmp_path, "abc", ["NEGATIVE", "POSITIVE"])
    assert [both.run(text)[-1] for text in TEXTS] == labels
    assert (
        "'NEGATIVE'" in CliRunner().invoke(cli, ["run", str(tmp_path), "--inputs=a,b", "ab"]).stderr
    )


def test_a_multi_label_head_needs_one_label(tmp_path):
    classifier(tmp_path, id2label=dict(enumerate("xyz")), problem_type="multi_label_classification")
    with pytest.raises(nm.NeuromataError, match=r"multi-label.*--outputs"):
        nm.load_network(tmp_path, "abc")
    found = piped("text-classification", tmp_path, top_k=None)
    for label in "xyz":
        due = [any(e["label"] == label and e["score"] > 0.5 for e in each) for each in found]
        assert list(map(nm.load_network(tmp_path, "abc", [label]).accepts, TEXTS)) == due


def test_a_regression_head_needs_a_threshold(tmp_path):
    classifier(tmp_path, num_labels=1, problem_type="regression")
    with pytest.raises(nm.NeuromataError, match=r"regression.*--scores"):
        nm.load_network(tmp_path, "abc")
    values = [e["score"] for e in piped("text-classification", tmp_path, function_to_apply="none")]
    for scores, threshold in [("logits", 0), ("probabilities", 0.5)]:
        network = nm.load_network(tmp_path, "abc", scores=scores)
        assert list(map(network.accepts, TEXTS)) == [value > threshold for value in values]


def test_a_token_classifier_tags_each_symbol(tmp_path):
    classifier(tmp_path, "Token", id2label={0: "out", 1: "in"})
    tags = [
        each[-1]["entity"] for each in piped("token-classification", tmp_path, ignore_labels=[])
    ]
    tagger, acceptor = (nm.load_network(tmp_path, "abc", outputs) for outputs in (None, ["in"]))
    assert [tagger.run(text)[-1] for text in TEXTS] == tags and len(set(tags)) == 2
    assert list(map(acceptor.accepts, TEXTS)) == [tag == "in" for tag in tags]


def test_the_end_tokens_are_those_of_generate(tmp_path):
    module = tiny("GPT2LMHeadModel", bos_token_id=2, eos_token_id=3)
    module.generation_config.eos_token_id = [3, 4]
    module.save_pretrained(tmp_path)
    due = module(torch.tensor([[2, 7]])).logits.softmax(2)[0, -1, 3:5].sum().item()
    for network in (
        nm.load_network(tmp_path, {"a": 7}),
        nm.from_torch(module, {"a": 7}, language_model=True),
    ):
        assert scores_after(network, [[0]])[0, -1] == pytest.approx(due, abs=1e-6)


def test_a_bfloat16_checkpoint_is_run_in_float32(tmp_path):
    module = tiny("GPT2LMHeadModel", bos_token_id=2, eos_token_id=3, initializer_range=1.0)
    module.bfloat16().save_pretrained(tmp_path)
    due = module.float()(torch.tensor([[2, 7, 6]])).logits.softmax(2)[:, -1, [7, 6, 3]].detach()
    network = nm.load_network(tmp_path, {"a": 7, "b": 6})
    np.testing.assert_allclose(scores_after(network, [[0, 1]]), due, atol=1e-5)


@pytest.mark.parametrize("name", ["BertForMaskedLM", "BertLMHeadModel", "XLMWithLMHeadModel"])
def test_a_masked_model_is_no_predictor(tmp_path, name):
    (module := tiny(name, intermediate_size=8)).save_pretrained(tmp_path)
    with pytest.raises(nm.NeuromataError, match="sees later tokens"):
        nm.load_network(tmp_path, {"a": 7, "b": 6}, bos=5)
    with pytest.raises(nm.NeuromataError, match="sees later tokens"):
        nm.from_torch(module, {"a": 7, "b": 6}, bos=5, language_model=True)


def test_a_causal_roberta_takes_its_longest_word(tmp_path):
    (module := tiny("RobertaForCausalLM", is_decoder=True, intermediate_size=8)).save_pretrained(
        tmp_path
    )
    network = nm.load_network(tmp_path, {"a": 7, "b": 6})
    assert traits_of(network).max_length == 9
    due = module(torch.tensor([[0] + [7] * 9])).logits.softmax(2)[:, -1, [7, 6, 2]].detach()
    np.testing.assert_allclose(scores_after(network, [[0] * 9]), due, atol=1e-6)


def test_a_damaged_tokenizer_is_not_taken_for_none(tmp_path):
    tiny("LlamaForCausalLM", intermediate_size=8).save_pretrained(tmp_path)
    assert "no tokenizer" in " ".join(traits_of(nm.load_network(tmp_path, "a")).assumptions)
    (tmp_path / "tokenizer.json").write_text("{")
    with pytest.raises(nm.NeuromataError, match="cannot open it"):
        nm.load_network(tmp_path, "a")


@pytest.mark.parametrize("family", ["Llama", "Qwen2", "GPTNeoX"])
def test_heads_that_share_their_forward_are_known_too(family):
    sizes = {"intermediate_size": 8, "num_key_value_heads": 1, "id2label": {0: "x", 1: "y"}}
    inputs, name = {"a": 5, "b": 6}, f"{family}ForSequenceClassification"
    assert nm.from_torch(tiny(name, **sizes), inputs).accepting_label == "y"
    assert nm.from_torch(tiny(f"{family}ForTokenClassification", **sizes), inputs).outputs == (
        "x",
        "y",
    )
    with pytest.raises(nm.NeuromataError, match="multi-label"):
        nm.from_torch(tiny(name, problem_type="multi_label_classification", **sizes), inputs)


def test_a_model_whose_rotations_change_with_the_length_stops_before_they_do():
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [4.0] * 4}
    sizes = {"original_max_position_embeddings": 8, "intermediate_size": 8, "pad_token_id": 0}
    module = tiny("Phi3ForCausalLM", rope_scaling=rope, **sizes)
    assert traits_of(nm.from_torch(module, {"a": 5}, language_model=True)).max_length == 7
