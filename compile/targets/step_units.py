"""The weights and the gain that the Elman network, the GRU and the LSTM share.

Let P be 1 if the current state is one of a unit's sources, and 0 if not. The unit's net input is
H·(2·P − 1 + 2·drive): at least +H where it should be on, and at most −H where it should be off.
docs/architectures.md derives the gain H.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from neuromata.automata.arrays import Floats
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.machine import Deterministic
from neuromata.automata.probabilistic import dropping_probabilities
from neuromata.compile.targets.options import Options
from neuromata.compile.targets.step_codes import StepCode, StepKinds, mixed_code, plain_code
from neuromata.compile.targets.steps import StepTable, as_digits
from neuromata.neural.architectures.recurrent import GATES, Layer, RecurrentNetwork
from neuromata.neural.bound import MARGIN, weight_bound
from neuromata.neural.rounding import ROUNDOFF, TANH_ABSOLUTE

SATURATED = 32.0
"""The logistic function of this, and tanh of half of it, are exactly 1 in float32."""

_SATURATING_SHARE = 0.25
"""Where rounding could take this share of a net input, the gain saturates every unit."""
_MOST_DRAWS = 8
"""A mixed code that is nearly square is now and then too ill-conditioned, and is drawn again."""


@dataclass(frozen=True)
class Cell:
    """How a stock cell computes g(steepness·z) of a net input z, for the logistic function g."""

    name: str
    levels: tuple[float, float]
    """h where g is 0, and where it is 1."""
    steepness: int
    stretch: int
    """h moves by at most this times as much as g."""
    layer: Callable[[Layer], Layer]
    """From the weights of the net input to those of the whole cell."""


def build_network(machine: Deterministic, options: Options, cell: Cell) -> RecurrentNetwork:
    """Return the machine as one layer of this cell, with a linear head."""
    machine = dropping_probabilities(machine, f"a compiled {cell.name} network only accepts")
    steps = StepTable.of(machine)
    kinds = StepKinds.of(steps)
    width = options.width_from(len(kinds) + 1, codes=len(kinds))
    size = GATES[cell.name] * width * (width + len(machine.inputs))
    options.limits.check("dense_weights", size, f"the network has {size:,} weights")

    # The answers that have a logit. An acceptor has only that of "accept".
    classes = np.array([1]) if machine.is_acceptor else np.arange(len(machine.outputs))
    random, draw = np.random.default_rng(options.seed), mixed_code if options.mix else plain_code
    for _ in range(_MOST_DRAWS):
        code = draw(kinds, width, cell.levels, random)
        sources = code.sources
        at_start = np.append(sources[:, steps.start], classes == steps.first_answer)
        chosen = np.vstack([sources[:, kinds.entered], classes[:, None] == kinds.answer])
        weights, bias = 2 * code.reader(chosen, at_start), 2.0 * at_start - 1
        if (rounding := _rounding(weights, code)) < _SATURATING_SHARE or not options.mix:
            break
    else:
        raise NeuromataError(
            f"float32 is too coarse to unmix {len(kinds):,} kinds of step from {width:,} units; "
            "choose another width, or do not mix"
        )
    spread = 2 * len(kinds) / np.ptp(cell.levels)
    if options.mix:
        spread = np.abs(weights).sum(axis=1).max()
    gain = _checked_gain(options, cell, float(spread), rounding)

    # Every unit's error is weighted by 1, but the marker's by up to the width. So it saturates.
    biases = np.where(code.own < 0, SATURATED / cell.steepness, gain * bias[:width])
    drive = 2 * gain * code.drive * (code.own >= 0)[:, None]
    return RecurrentNetwork(
        cell=cell.name,
        layers=[cell.layer(Layer(drive, gain * weights[:width], np.zeros(width), biases))],
        head_weight=weights[width:],
        head_bias=bias[width:],
        inputs=machine.inputs,
        outputs=machine.outputs,
        kind=machine.kind,
        gain=gain,
        partial=steps.partial,
        ground_truth=_ground_truth(machine, steps, code),
    )


def gated_layer(net_input: Layer, pinned: list[float]) -> Layer:
    """Return a layer whose first gate takes the net input. The others have only these biases."""
    units = len(net_input.bias_hh)

    def stacked(first: Floats) -> Floats:
        return np.pad(first, ((0, units * len(pinned)), (0, 0)))

    biases = np.append(net_input.bias_hh, np.repeat(pinned, units))
    weights = stacked(net_input.weight_ih), stacked(net_input.weight_hh)
    return Layer(*weights, np.zeros_like(biases), biases)


def _rounding(weights: Floats, code: StepCode) -> float:
    """Return twice the worst error that float32 adds to a net input, as a share of H."""
    sizes = np.abs(weights)
    # The largest that a unit gets bounds what it adds. In the plain 0/1 code, two are on at once.
    mass = spread = float(sizes.sum(axis=1).max(initial=0))
    if not code.mixed and code.levels[0] == 0:
        mass = 2 * float(sizes.max(initial=0))
    return 2 * ((len(code.own) + 4) * ROUNDOFF * (mass + 4) + spread * TANH_ABSOLUTE)


def _checked_gain(options: Options, cell: Cell, spread: float, rounding: float) -> float:
    """Return the user's gain, with a warning if it is below the bound, or else a safe one.

    If each g is within ε of 0 or 1, a net input is off by at most H·stretch·spread·ε.
    """
    bound = weight_bound(max(3, math.ceil(cell.stretch * spread))).gain / cell.steepness
    if not isinstance(options.gain, float):
        saturates = rounding >= _SATURATING_SHARE
        return SATURATED / cell.steepness if saturates else bound * MARGIN / (1 - rounding)
    if options.gain < bound:
        warn(
            f"the gain {options.gain:g} is below the bound {bound:.4f}; check the network with "
            "verify"
        )
    return options.gain


def _ground_truth(machine: Deterministic, steps: StepTable, code: StepCode) -> dict[str, Any]:
    kinds, states, answers = code.kinds, steps.state_names, (*steps.answer_names, None)
    rows = zip(kinds.symbol, kinds.answer, kinds.entered, strict=True)
    truth: dict[str, Any] = {
        "steps": [
            {"input": machine.inputs[symbol], "output": answers[answer], "state": states[entered]}
            for symbol, answer, entered in rows
        ],
        "levels": list(code.levels),
        "mixed": code.mixed,
    }
    if code.mixed:
        truth["basis"] = as_digits(code.on)
    return truth
