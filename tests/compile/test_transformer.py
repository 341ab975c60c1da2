"""The compiled transformer, in stock `transformers` and in our own forward pass."""

import json
from collections import Counter

import numpy as np
import pytest
import torch
from helpers import FIXTURES, behaviour, machines, words_up_to
from hypothesis import given, settings
from hypothesis import strategies as st
from protocols import PROTOCOLS, answers_along, symmetric_group
from stock import run_stock
from transformers import AutoModelForCausalLM, AutoTokenizer, pipeline

import neuromata as nm
from neuromata.neural.checkpoints import transformer_forward


def compiled(machine, max_length, **options):
    return nm.compile_machine(machine, architecture="transformer", max_length=max_length, **options)


def stock(machine, folder, max_length, **options):
    nm.save_network(compiled(machine, max_length, **options), folder)
    model, report = AutoModelForCausalLM.from_pretrained(folder, output_loading_info=True)
    assert not any(report.values())
    return model


def check_every_place(model, machine, count=4):
    length = model.config.n_positions - 1
    words = np.random.default_rng(0).integers(len(machine.inputs), size=(count, length))
    names = ("reject", "accept") if machine.is_acceptor else machine.outputs
    tokens = np.array([model.config.automaton["outputs"][name] for name in names])
    assert model.config.automaton["inputs"] == {s: n for n, s in enumerate(machine.inputs)}
    said = run_stock(model, words).logits.argmax(-1)[:, 1:]
    assert said.tolist() == [tokens[answers_along(machine, word)].tolist() for word in words]


@pytest.mark.parametrize("mix", [False, True])
@pytest.mark.parametrize(
    ("kind", "states", "length"),
    [("dfa", 1, 1), ("dfa", 7, 257), ("mealy", 5, 2), ("mealy", 9, 64), ("moore", 4, 100)],
)
def test_random_machines_in_stock_transformers(kind, states, length, mix, tmp_path):
    machine = nm.random_machine(kind, states, 3, 4, seed=states)
    model = stock(machine, tmp_path, length, mix=mix)
    check_every_place(model, machine)
    assert model.config.n_layer <= np.log2(length) + 2
    assert model.num_parameters() == nm.load_network(tmp_path).parameters


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_parity_and_the_symmetric_group(dtype, tmp_path):
    parity = stock(nm.named_machine("parity"), tmp_path / "parity", 256)
    assert parity.num_parameters() < 1_000_000
    check_every_place(parity.to(dtype), nm.named_machine("parity"), 2)
    group = symmetric_group(on_itself=False)
    check_every_place(stock(group, tmp_path / "group", 256).to(dtype), group, 1)


def test_the_cheaper_code_is_chosen(tmp_path):
    group = symmetric_group(on_itself=True)
    check_every_place(stock(group, tmp_path, 8), group)
    assert nm.load_network(tmp_path).ground_truth["window_code"]["name"] == "monoid"
    on_points = compiled(symmetric_group(on_itself=False), 8)
    assert on_points.ground_truth["window_code"]["name"] == "function"


@pytest.mark.slow
@pytest.mark.parametrize("path", PROTOCOLS, ids=lambda path: path.stem)
def test_protocols(path, tmp_path):
    machine = nm.load_machine(path)
    model = stock(machine, tmp_path, 256)
    assert model.num_parameters() < 100_000_000
    check_every_place(model, machine, 1)


@settings(max_examples=50)
@given(machines(["dfa", "nfa", "mealy", "moore"], outputs="xba"), st.booleans(), st.integers(3, 5))
def test_our_own_forward_on_partial_machines(machine, mix, length):
    network = compiled(machine, length, mix=mix)
    assert all(behaviour(network, word) == behaviour(machine, word) for word in words_up_to(3))


def test_our_forward_is_that_of_transformers_on_any_weights(tmp_path):
    model = stock(nm.random_machine("moore", 3, 3, 4), tmp_path, 20)
    torch.manual_seed(0)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    model.config.layer_norm_epsilon = 1e-5
    model.save_pretrained(tmp_path)
    words = np.random.default_rng(0).integers(3, size=(5, 20))
    network, model = nm.load_network(tmp_path), AutoModelForCausalLM.from_pretrained(tmp_path)
    theirs = run_stock(model, words).logits[..., list(network.vocabulary.outputs.values())]
    assert network.evaluate(words).scores == pytest.approx(theirs.numpy(), abs=1e-3)


@pytest.mark.parametrize("numbers", [1, 1000, 2**17])
@pytest.mark.parametrize("share", [0.1, 1])
def test_words_that_share_prefixes_get_what_each_gets_alone(numbers, share, tmp_path, monkeypatch):
    model = stock(nm.random_machine("moore", 3, 3, 4), tmp_path, 70)
    torch.manual_seed(0)
    for parameter in model.parameters():
        kept = torch.rand(parameter.shape) < (share if parameter.ndim > 1 else 1)
        parameter.data = 0.3 * torch.randn(parameter.shape) * kept
    model.config.layer_norm_epsilon = 1e-5
    model.save_pretrained(tmp_path)
    network, model = nm.load_network(tmp_path), AutoModelForCausalLM.from_pretrained(tmp_path)
    random = np.random.default_rng(0)
    words = random.integers(3, size=(40, 70))
    for row in range(1, 40):
        shared = 70 if row == 39 else random.integers(70)
        words[row, :shared] = words[random.integers(row), :shared]
    monkeypatch.setattr(transformer_forward, "_NUMBERS_AT_ONCE", numbers)
    ours, theirs = network.evaluate(words, hidden=True), run_stock(model, words)
    logits = theirs.logits[..., list(network.vocabulary.outputs.values())]
    assert ours.scores == pytest.approx(logits.numpy(), abs=1e-4)
    assert ours.hidden == pytest.approx(theirs.hidden_states[-1][:, -1].numpy(), abs=1e-4)
    alone = np.concatenate([network.evaluate(word[None]).scores for word in words])
    assert ours.scores == pytest.approx(alone, abs=1e-4)


def test_each_distinct_prefix_is_one_node():
    tokens = np.random.default_rng(0).choice([0, 1, 256], size=(200, 6))
    (tree,) = transformer_forward.prefix_trees(tokens, 10_000)
    assert len(tree.tokens) == len({tuple(word[: n + 1]) for word in tokens for n in range(6)})
    assert (tree.tokens[tree.paths] == tokens[tree.rows]).all()


@pytest.mark.parametrize("options", [{}, {"width": 90}, {"mix": True, "width": np.int64(90)}])
@pytest.mark.parametrize("machine", [symmetric_group(False), nm.named_machine("parity")])
def test_the_ground_truth_says_what_each_layer_holds(machine, options, tmp_path):
    model = stock(machine, tmp_path, 16, **options)
    assert model.config.n_embd == options.get("width", model.config.n_embd)
    truth = json.loads((tmp_path / "ground_truth.json").read_text())
    word, targets = np.random.default_rng(0).integers(2, size=16), machine.tables.targets
    streams = [stream[0].numpy() for stream in run_stock(model, word[None]).hidden_states]
    if truth["mixed"]:
        streams = [stream @ np.array(truth["basis"]).T for stream in streams]
    blocks = {name: slice(b["start"], b["stop"]) for name, b in truth["blocks"].items()}
    elements = {tuple(e["images"]): e["code"] for e in truth["window_code"].get("elements", [])}
    for stream, layer in zip(streams[1:], truth["layers"], strict=True):
        for place in range(17):
            images = np.arange(len(targets))
            for symbol in word[max(place - layer["window"], 0) : place]:
                images = targets[images, symbol]
            listed = [bit for image in images for bit in truth["states"][image]["code"]]
            code = elements.get(tuple(images), listed)
            assert stream[place, blocks["window"]] == pytest.approx(code, abs=1e-3)
    final = truth["states"][images[machine.tables.start]]["code"]
    assert streams[-1][-1, blocks["state"]] == pytest.approx(final, abs=1e-3)
    assert "| 3 | 8 | `window`, for the last 16" in (tmp_path / "README.md").read_text("utf-8")


def test_the_tokenizer_and_a_missing_transition(tmp_path):
    table = {"p": {"SYN ACK": ("q", "é"), "a": ("p", "a")}, "q": {"<start>": ("p", "é")}}
    model, tokenizer = stock(nm.Mealy(table), tmp_path, 8), AutoTokenizer.from_pretrained(tmp_path)
    batch = tokenizer(["aa SYN ACK <start>", "SYN ACK a a"], return_tensors="pt", padding=True)
    said = [tokenizer.convert_ids_to_tokens(row[1:4]) for row in model(**batch).logits.argmax(-1)]
    assert said == [["a", "a", "é"], ["é", "<undefined>", "<undefined>"]]
    with pytest.raises(Exception, match="UNK"):
        tokenizer("a z")
    with pytest.raises(nm.WordError, match="no transition on 'a', at position 2"):
        nm.load_network(tmp_path).run(["SYN ACK", "a"])
    with pytest.raises(nm.WordError, match="at most 8"):
        nm.load_network(tmp_path).run(["a"] * 9)


@pytest.mark.parametrize("mix", [False, True])
def test_a_probabilistic_machine_becomes_a_language_model(mix, tmp_path):
    machine = nm.ProbabilisticDFA(
        {"p": {"a": ("q", 0.7), "b": ("p", 0.1)}, "q": {"b": ("r", 0.5)}, "r": {"a": ("p", 0.2)}}
    )
    model, tokenizer = (
        stock(machine, tmp_path, 32, mix=mix),
        AutoTokenizer.from_pretrained(tmp_path),
    )
    chances = run_stock(model, [[1, 0, 1, 0]]).logits.softmax(-1)[0, :, :3].numpy()
    wanted = [list(machine.next_probabilities("baba"[:n]).values()) for n in range(5)]
    assert chances == pytest.approx(np.array(wanted), abs=1e-5)
    ours = nm.load_network(tmp_path).evaluate(np.array([[1, 0, 1, 0]])).scores[0]
    assert ours == pytest.approx(chances, abs=1e-5)
    torch.manual_seed(0)
    drawn = model.generate(num_return_sequences=1000)
    counts = Counter(tokenizer.batch_decode(drawn, skip_special_tokens=True))
    assert all(machine.accepts(text.split()) for text in counts)
    for text, count in counts.most_common(4):
        assert count / 1000 == pytest.approx(
            np.exp(machine.log_probability(text.split())), abs=0.05
        )


def test_the_pipeline_samples_the_machines_own_probabilities(tmp_path):
    machine = nm.ProbabilisticDFA(
        {"p": {"bad": ("p", 0.1), "good": ("q", 0.7)}, "q": {"get": ("p", 0.2)}}
    )
    nm.save_network(compiled(machine, 24), tmp_path)
    generator, prompts = pipeline("text-generation", tmp_path), ["", "bad bad good", "good get"]
    torch.manual_seed(0)
    batched = generator(prompts, batch_size=3, num_return_sequences=1000)
    alone = generator(prompts[2], num_return_sequences=1000)
    for prompt, drawn in [*zip(prompts, batched, strict=True), (prompts[2], alone)]:
        words, given = [each["generated_text"].split() for each in drawn], prompt.split()
        assert all(word[: len(given)] == given and machine.accepts(word) for word in words)
        following = Counter(symbol for word in words for symbol in word[len(given) :][:1])
        chances = machine.next_probabilities(given)
        for symbol in machine.inputs:
            assert following[symbol] / 1000 == pytest.approx(chances[symbol], abs=0.04)


def test_sampling_keeps_rare_symbols_and_fills_all_places(tmp_path):
    row = {f"s{number}": ("p", (1 - 1e-9) / 60) for number in range(60)}
    nm.save_network(compiled(nm.ProbabilisticDFA({"p": row}), 300), tmp_path)
    torch.manual_seed(0)
    drawn = pipeline("text-generation", tmp_path)("s0", num_return_sequences=4)
    words = [each["generated_text"].split() for each in drawn]
    assert {len(word) for word in words} == {300} and set().union(*words) == set(row)


@pytest.mark.parametrize("name", ["login", "tomita3"])
def test_generating_appends_the_machines_answer(name, tmp_path):
    machine = nm.named_machine(name)
    model, tokenizer = stock(machine, tmp_path, 8), AutoTokenizer.from_pretrained(tmp_path)
    words = [word for word in words_up_to(3, machine.inputs) if word] + [machine.inputs[:1] * 8]
    if machine.is_acceptor:
        answers = ["accept" if machine.accepts(word) else "reject" for word in words]
    else:
        answers = [machine.run(word)[-1] for word in words]
    prompts, generator = list(map(" ".join, words)), pipeline("text-generation", tmp_path)
    for size in (1, len(words)):
        texts = [drawn["generated_text"] for (drawn,) in generator(prompts, batch_size=size)]
        assert texts == list(map(" ".join, zip(prompts, answers, strict=True)))
    for prompt, answer in zip(prompts, answers, strict=True):
        (tokens,) = model.generate(tokenizer(prompt, return_tensors="pt").input_ids)
        assert tokenizer.decode(tokens, skip_special_tokens=True) == f"{prompt} {answer}"


def test_left_padding_is_ruled_out_unless_places_are_given(tmp_path):
    model = stock(nm.named_machine("login"), tmp_path, 8)
    assert json.loads((tmp_path / "tokenizer_config.json").read_text())["padding_side"] == "right"
    assert "**pad on the right**" in (tmp_path / "README.md").read_text("utf-8")
    tokenizer = AutoTokenizer.from_pretrained(tmp_path, padding_side="left")
    batch = tokenizer(["good get", "bad bad good get get"], return_tensors="pt", padding=True)
    places = (batch.attention_mask.cumsum(1) - 1).clamp(min=0)
    said = model(**batch, position_ids=places).logits.argmax(-1)
    assert tokenizer.convert_ids_to_tokens(said[0, -2:]) == ["welcome", "data"]


@pytest.mark.parametrize(("states", "length"), [(300, 256), (50_000, 256), (2, 10**12)])
def test_one_too_large_is_refused_with_its_size(states, length):
    with pytest.raises(nm.LimitError, match=r"the transformer has [\d,]{11,} parameters"):
        compiled(nm.random_machine("mealy", states), length)


def test_the_size_is_known_beforehand():
    machine = nm.random_machine("mealy", 6)
    size = compiled(machine, 40, width=99).parameters
    with pytest.raises(nm.LimitError, match=f"{size:,} parameters"):
        compiled(machine, 40, width=99, limits=nm.Limits(dense_weights=size - 1))


def test_nothing_else_is_overwritten(tmp_path):
    network = compiled(nm.named_machine("parity"), 4)
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    for path, cause in [("", "other files"), ("config.json", "names a file"), ("a/b", "not exist")]:
        with pytest.raises(nm.NeuromataError, match=cause):
            nm.save_network(network, tmp_path / path)
    nm.save_network(network, tmp_path / "ours")
    (tmp_path / "ours" / "notes.txt").write_text("mine")
    nm.save_network(compiled(nm.named_machine("parity"), 9), tmp_path / "ours")
    assert nm.load_network(tmp_path / "ours").max_length == 9
    assert (tmp_path / "ours" / "notes.txt").read_text() == "mine"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["config.json", "ours"]


def test_the_first_folder_format_still_opens():
    network = nm.load_network(FIXTURES / "transformer-v1")
    assert (network.run("aab"), network.accepts("b")) == (("x", "y", "x"), False)


def test_a_damaged_folder(tmp_path):
    nm.save_network(compiled(nm.named_machine("parity"), 4), tmp_path)
    config = tmp_path / "config.json"
    config.write_text(config.read_text().replace('"bos_token_id": 4', '"bos_token_id": 40'))
    with pytest.raises(nm.NeuromataError, match="numbered from 0 to 4"):
        nm.load_network(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"\0" * 20)
    with pytest.raises(nm.NeuromataError, match="truncated"):
        nm.load_network(tmp_path)


def test_without_a_stated_length_the_places_set_the_limit(tmp_path):
    nm.save_network(compiled(nm.named_machine("parity"), 8), tmp_path / "model")
    config = json.loads((path := tmp_path / "model" / "config.json").read_text())
    del config["automaton"]["max_length"]
    path.write_text(json.dumps(config))
    assert nm.load_network(tmp_path / "model").max_length == 8


def test_a_length_given_on_loading_only_lowers_the_limit(tmp_path):
    parity = nm.named_machine("parity")
    nm.save_network(compiled(parity, 8), tmp_path / "long")
    assert nm.load_network(tmp_path / "long", max_length=99).max_length == 8
    nm.save_network(nm.load_network(tmp_path / "long", max_length=3), tmp_path / "short")
    assert nm.load_network(tmp_path / "short").max_length == 3
    check_every_place(AutoModelForCausalLM.from_pretrained(tmp_path / "short"), parity)
