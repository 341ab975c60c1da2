"""Extraction from pretrained Hugging Face models, beside `generate`. It downloads about 900 MB."""

from measure import table, timed  # isort: skip

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import neuromata as nm

LIGHTS = [" red", " green", " yellow", "."]
PROMPT = "The light turns red green yellow red green yellow"
CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
WORDS = ["good", "bad", "not", "but", "very"]
BATCH = 100


def tokens_run(network):
    sizes = []
    table = network.runner.module.get_input_embeddings()
    table.register_forward_hook(lambda _, given, __: sizes.append(given[0].numel()))
    return sizes


def generate_rate(name, length):
    """Tokens a second, as it samples a batch of words of this length after the prompt."""
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    prompts = AutoTokenizer.from_pretrained(name)([PROMPT] * BATCH, return_tensors="pt")
    lengths = {"min_new_tokens": length, "max_new_tokens": length}
    seconds = timed(lambda: model.generate(**prompts, do_sample=True, top_k=0, **lengths))[1]
    return BATCH * length / seconds


def language_models():
    for name in ("distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M"):
        network, loading = timed(lambda name=name: nm.load_network(name, LIGHTS, prompt=PROMPT))
        sizes = tokens_run(network)
        result, seconds = timed(lambda network=network: nm.extract(network))
        rates = sum(sizes) / seconds, generate_rate(name, result.cut_at)
        figures = (f"{figure:.0f}" for figure in (loading, seconds, *rates))
        yield name, result.machine.state_count, result.cut_at, *figures


def classifier():
    """Its figures are checked on other uniform words, which `pipeline` answers."""
    from transformers import pipeline

    network, loading = timed(lambda: nm.load_network(CLASSIFIER, WORDS))
    result, seconds = timed(lambda: nm.extract(network))
    peer, generator = pipeline("text-classification", CLASSIFIER), np.random.default_rng(1)
    for length, share in result.fidelity_by_length.items():
        words = generator.choice(WORDS, (1000, length)).tolist()
        said = [
            each["label"] == "POSITIVE"
            for each in peer(list(map(" ".join, words)), batch_size=BATCH)
        ]
        agreed = np.mean(np.equal(said, list(map(result.machine.accepts, words))))
        yield (
            result.machine.state_count,
            f"{loading:.0f}",
            f"{seconds:.0f}",
            length,
            f"{share:.2f}",
            f"{agreed:.2f}",
        )


def main():
    header = [
        "Model",
        "States",
        "Longest word",
        "Loading, s",
        "Extracting, s",
        "Tokens/s",
        "`generate`",
    ]
    table("Pretrained language models", header, language_models())
    header = ["States", "Loading, s", "Extracting, s", "Length", "Stated fidelity", "By `pipeline`"]
    table("The SST-2 DistilBERT", header, classifier())
