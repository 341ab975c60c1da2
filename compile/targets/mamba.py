"""A counter-free machine as a stock Mamba, with one layer for each level of its cascade.

A channel is one row of one of the level's tables. Its state says whether the register has the
row's value, and its gate whether the move names the row's table, so it writes the next move only
if both do. The convolution delays each change of the register by one place. The state therefore
shows the value from before the symbol, which is the one that a table asks for.
"""

import numpy as np

from neuromata.automata.arrays import Floats
from neuromata.automata.cascade.decomposition import decompose
from neuromata.automata.errors import NeuromataError
from neuromata.automata.machine import Deterministic
from neuromata.compile.targets.cascade_plan import SCALE, CascadePlan
from neuromata.compile.targets.features import NORM_GAIN
from neuromata.compile.targets.options import Options
from neuromata.neural.checkpoints.state_space import Mamba

TAKES: set[str] = set()

_ONE, _RESET = -1, -2
"""The last two channels are no gates. Δ, B and C are read from them."""


def build(machine: Deterministic, options: Options) -> Mamba:
    """Return the Mamba of the minimal machine, or raise if that has a counter."""
    cascade = decompose(machine, limits=options.limits)
    if not cascade.counter_free:
        raise NeuromataError(
            "no Mamba is right at every length on a machine with a counter, and here "
            f"{cascade.counter}; --architecture deltanet holds any machine"
        )
    plan = CascadePlan(cascade, options, registers_in_stream=False)
    width, tokens = plan.width, len(plan.answers.vocabulary.tokens)
    expand = -(-(plan.most_gates + 2) // width)
    channels = expand * width
    size = len(plan.gates) * (channels * (3 * width + 10) + width) + (2 * tokens + 1) * width
    options.limits.check("dense_weights", size, f"the Mamba has {size:,} parameters")

    tensors = {
        "backbone.embeddings.weight": plan.embedding(),
        "backbone.norm_f.weight": np.full(width, NORM_GAIN),
        "lm_head.weight": plan.head(),
    }
    for number, height in enumerate(plan.gates):
        layer = _layer(plan, height, channels).items()
        tensors |= {f"backbone.layers.{number}.{name}": values for name, values in layer}
    settings = {
        "architectures": ["MambaForCausalLM"],
        "model_type": "mamba",
        "vocab_size": tokens,
        "hidden_size": width,
        "num_hidden_layers": len(plan.gates),
        "expand": expand,
        "intermediate_size": channels,
        "state_size": 1,
        "time_step_rank": 1,
        "conv_kernel": 2,
        "layer_norm_epsilon": NORM_GAIN**2,
        "tie_word_embeddings": False,
    }
    layers = [
        {"height": height, "does": "holds the register, and looks up the next move"}
        | {"channels": [gate.value[0] if gate.value else None for gate in gates]}
        for height, gates in plan.gates.items()
    ]
    truth = plan.ground_truth(layers)
    return Mamba(tensors, settings, plan.answers.vocabulary, None, truth)


def _layer(plan: CascadePlan, height: int, channels: int) -> dict[str, Floats]:
    """Return the tensors of one level's layer.

    A channel keeps its state with Δ = 0. A reset makes Δ = `SCALE`, at which A = −1 forgets it all.
    """
    features, (patterns, writes) = plan.features, plan.lookup(height)
    unused = (0, channels - len(patterns)), (0, 0)
    reads = np.repeat(features.selected("one"), channels, axis=0)
    holds = np.zeros((channels, 1), bool)
    for row, gate in enumerate(plan.gates[height]):
        if gate.value:
            reads[row] = np.arange(plan.width) == plan.position(0, gate.value[0])
            holds[row] = True
    reads[_RESET], delayed = features.selected("reset"), holds.copy()
    delayed[_RESET] = True
    delta_b_c = np.zeros((3, channels))
    delta_b_c[[0, 1, 2], [_RESET, _ONE, _ONE]] = 1, SCALE**-2, SCALE**-2
    gates = np.pad(plan.scores(patterns), unused)
    return {
        "norm.weight": np.full(plan.width, NORM_GAIN),
        "mixer.in_proj.weight": SCALE * plan.to_units(np.vstack([reads, gates])),
        "mixer.conv1d.weight": np.stack([delayed, ~delayed], axis=-1).astype(np.float32),
        "mixer.conv1d.bias": np.zeros(channels),
        "mixer.x_proj.weight": delta_b_c,
        "mixer.dt_proj.weight": 2.0 * holds,
        "mixer.dt_proj.bias": np.full(channels, -SCALE),
        "mixer.A_log": np.zeros((channels, 1)),
        "mixer.D": ~holds[:, 0] / SCALE,
        "mixer.out_proj.weight": plan.to_units(np.pad(writes, unused)).T / SCALE,
    }
