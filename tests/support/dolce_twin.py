"""DOLCE's cost as the paper writes it, in PyTorch, a level of the prefix tree at a time."""

import numpy as np
import torch

NAMES = ("recurrent", "bias", "start", "head", "head_bias", "centres", "a", "b")


def parameters(model, dtype):
    return {
        name: torch.tensor(model.values[name], dtype=dtype, requires_grad=True) for name in NAMES
    }


def levels(tree):
    """For each depth: the parents' places in the level above, by symbol, and the counts."""
    result, above = [], np.zeros(1, int)
    for depth in range(tree.depths.max() + 1):
        nodes = tree.order[tree.depths[tree.order] == depth]
        places = {node: place for place, node in enumerate(above)}
        groups = [
            torch.tensor(
                [places[tree.parents[n]] for n in nodes if tree.symbols[n] == k], dtype=int
            )
            for k in range(len(tree.inputs))
        ]
        result.append((groups, torch.tensor(tree.counts[nodes])))
        above = nodes
    return result


def cost(p, model, tree_levels):
    variance, log_q = p["a"].exp() / model.beta, torch.log_softmax(-(p["b"] ** 2), 0)
    centres, on_edges = p["centres"], model.tree.on_edges
    # −|h − c|² / 2σ², multiplied out so that it is one matrix product.
    constant = log_q - model.units / 2 * variance.log() - (centres**2).sum(1) / (2 * variance)
    linear, quadratic = centres.T / variance, 1 / (2 * variance)
    state, logits = None, []
    for groups, _ in tree_levels:
        if state is None:
            h = p["start"].sigmoid()
        else:
            xs = [state[group] for group in groups]
            h = torch.cat(
                [torch.addmm(p["bias"][k], x, p["recurrent"][k]) for k, x in enumerate(xs)]
            ).sigmoid()
            if on_edges:
                logits += [x @ p["head"][k] + p["head_bias"][k] for k, x in enumerate(xs)]
        posterior = torch.softmax(
            torch.addmm(constant, h, linear) - (h * h).sum(1, True) * quadratic, 1
        )
        state = torch.lerp(h, posterior @ centres, model.blend)
        if not on_edges:
            logits.append(torch.addmm(p["head_bias"][0], state, p["head"][0]))
    z, counts = torch.cat(logits), torch.cat([counts for _, counts in tree_levels[on_edges:]])
    hits = counts[:, -z.shape[1] :]
    misses, y = counts.sum(1, True) - hits, z.sigmoid()
    if model.squared:
        loss = hits * (1 - y) ** 2 + misses * y**2
    else:
        loss = hits * torch.nn.functional.softplus(-z) + misses * torch.nn.functional.softplus(z)
    return loss.sum() / model.tree.size - model.entropy_cost * (log_q.exp() * log_q).sum()
