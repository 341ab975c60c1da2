"""What each architecture costs, and how it fares in stock PyTorch in each precision."""

from measure import SHARED, table  # isort: skip

import json
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import transformers
from protocols import answers_along, symmetric_group
from stock import recurrent_in_pytorch, run_stock

import neuromata as nm

PRECISIONS = torch.float32, torch.float16, torch.bfloat16


def machines():
    yield "Parity", nm.named_machine("parity")
    yield "S₅ on 5 points", symmetric_group(on_itself=False)
    yield "S₅ on itself", symmetric_group(on_itself=True)
    yield "Random Mealy", nm.random_machine("mealy", 32, 3, 4, seed=1)
    for path in SHARED.glob("corpus/dot/*-mosquitto*.dot"):
        yield "MQTT", nm.load_machine(path)


def random_words(machine, count, length):
    return np.random.default_rng(1).integers(len(machine.inputs), size=(count, length))


def right(said, machine, words):
    return f"{np.mean(np.array(said) == [answers_along(machine, word) for word in words]):.1%}"


def transformer_row(name, machine, length, mix):
    words = random_words(machine, 2, length)
    with tempfile.TemporaryDirectory() as folder:
        began = time.process_time()
        network = nm.compile_machine(
            machine, architecture="transformer", max_length=length, mix=mix
        )
        nm.save_network(network, folder)
        seconds = time.process_time() - began
        truth = json.loads(Path(folder, "ground_truth.json").read_text())
        classes = {token: n for n, token in enumerate(network.vocabulary.outputs.values())}
        shares, errors = [], []
        for dtype in PRECISIONS:
            result = run_stock(
                transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype), words
            )
            said = [
                [classes.get(t) for t in row] for row in result.logits.argmax(-1)[:, 1:].tolist()
            ]
            shares.append(right(said, machine, words))
            streams = torch.stack(result.hidden_states).double().numpy()
            features = streams @ np.array(truth["basis"]).T if mix else streams
            window = truth["blocks"]["window"]
            errors.append(np.abs(np.abs(features[..., window["start"] : window["stop"]]) - 1).max())
    sizes = f"{length:,}", network.layers, network.units, f"{network.parameters:,}"
    code = truth["window_code"]["name"] + ", mixed" * mix
    return name, machine.state_count, code, *sizes, f"{seconds:.1f}", f"{errors[0]:.0e}", *shares


def recurrent_row(name, machine, architecture, mix):
    network, words = (
        nm.compile_machine(machine, architecture=architecture, mix=mix),
        random_words(machine, 1, 2000),
    )
    with tempfile.TemporaryDirectory() as folder:
        nm.save_network(network, path := Path(folder, "net.safetensors"))
        logits = [recurrent_in_pytorch(path, architecture, words[0], d)[1] for d in PRECISIONS]
    shares = (right([each.argmax(1)], machine, words) for each in logits)
    return name, architecture + ", mixed" * mix, network.units, f"{network.gain:.2f}", *shares


def main():
    torch.set_num_threads(1)
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    cases = [(name, machine, 256, False) for name, machine in machines()]
    cases += [
        (name, machine, 256, True) for name, machine in machines() if machine.state_count < 32
    ]
    cases.append(("Parity", nm.named_machine("parity"), 4096, False))
    header = (
        "Machine|States|Code|Length|Layers|Width|Parameters|CPU s|Error|float32|float16|bfloat16"
    )
    table("Transformers", header.split("|"), (transformer_row(*case) for case in cases))
    rows = (
        recurrent_row(name, machine, architecture, mix)
        for name, machine in list(machines())[-1:]
        for architecture in ("elman", "gru", "lstm")
        for mix in (False, True)
    )
    header = "Machine|Architecture|Units|Gain|float32|float16|bfloat16"
    table("Recurrent networks", header.split("|"), rows)
