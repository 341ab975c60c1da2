"""One DOLCE training step, and one step of an imported network, against PyTorch."""

from measure import one_core, race, table, uniform_sample  # isort: skip

import dolce_twin
import numpy as np
import torch
from torch_models import Model as TorchModel

import neuromata as nm
from neuromata.neural.network import start_states
from neuromata.neural.training.batches import BatchedTree
from neuromata.neural.training.model import Model


def training_step(words, length, units, centres):
    """Forward, backward and Adam, on the same prefix tree in float32."""
    tree = BatchedTree.of(uniform_sample(nm.random_machine("dfa", 8), words, max_length=length))
    model = Model(tree, units, centres)
    model.randomize(np.random.default_rng(0), 0.25)
    model.blend, model.beta, model.entropy_cost = 1.0, 2.0, 0.003
    parameters, levels = dolce_twin.parameters(model, torch.float32), dolce_twin.levels(tree)
    optimizer = torch.optim.Adam(parameters.values(), 0, fused=True)

    def ours():
        model.forward()
        model.backward()
        model.update(0.0)

    def theirs():
        optimizer.zero_grad()
        dolce_twin.cost(parameters, model, levels).backward()
        optimizer.step()

    best = race({"ours": ours, "theirs": theirs}, rounds=50, burst=5)
    for name, values in parameters.items():
        np.testing.assert_allclose(model.gradient[name], values.grad, atol=1e-5)
    times = (f"{seconds * 1e3:.3f}" for seconds in best.values())
    return f"{words:,}", units, centres, *times, f"**{best['theirs'] / best['ours']:.1f}×**"


def imported_step(cell, units, layers):
    torch.manual_seed(0)
    module = TorchModel(cell, units=units, num_layers=layers).eval()
    network, ratios = nm.from_torch(module, "abc"), []
    cells = [getattr(torch.nn, f"{cell}Cell")(units if n else 3, units) for n in range(layers)]
    for number, single in enumerate(cells):
        single.load_state_dict(
            {k: getattr(module.core, f"{k}_l{number}") for k in single.state_dict()}
        )
    for batch in (1, 16, 256, 4096, 50_000):
        symbols = np.random.default_rng(0).integers(3, size=batch)
        states = network.step(start_states(network, batch), symbols)
        parts = torch.tensor(states).view(batch, -1, units).transpose(0, 1).contiguous()
        hidden = parts if cell == "GRU" else (parts[:layers], parts[layers:])
        inputs = torch.eye(3)[symbols]

        def by_cells(inputs=inputs, parts=parts):
            for number, single in enumerate(cells):
                inputs = (
                    single(inputs, parts[number])
                    if cell == "GRU"
                    else single(inputs, (parts[number], parts[layers + number]))[0]
                )
            return inputs

        with torch.inference_mode():
            top = network.step(states, symbols)[:, (layers - 1) * units : layers * units]
            np.testing.assert_allclose(top, by_cells(), atol=1e-5)
            contenders = {
                "ours": lambda states=states, symbols=symbols: network.step(states, symbols),
                "module": lambda inputs=inputs, hidden=hidden: module.core(inputs[:, None], hidden),
                "cells": by_cells,
            }
            best = race(contenders, rounds=100, budget=0.3, burst=1 + 3 * (batch < 1000))
        ratios.append(f"{min(best['module'], best['cells']) / best['ours']:.1f}×")
    return f"{cell}, {layers} × {units}", *ratios


def main():
    torch.set_num_threads(1)
    with one_core():
        header = ["Words", "Units", "Centres", "Ours, ms", "PyTorch, ms", "Ratio"]
        table(
            "A DOLCE training step",
            header,
            [training_step(150, 10, 16, 16), training_step(3000, 15, 32, 64)],
        )
        rows = (
            imported_step(cell, *size)
            for cell in ("GRU", "LSTM")
            for size in ((32, 1), (64, 2), (256, 1))
        )
        header = ["Network", "Batch of 1", "16", "256", "4,096", "50,000"]
        table("An imported network's step: PyTorch's time over ours", header, rows)
