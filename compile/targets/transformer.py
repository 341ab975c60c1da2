"""A machine as a stock GPT-2, with about log₂ n layers for words of up to n symbols.

Each place holds the function that its last 2ˡ symbols apply to the states. Layer l fetches the
same from 2ˡ places back, and its MLP composes the two. The last layer fetches the state before
this place's symbol, and takes the step. The scan is that of Liu et al., "Transformers Learn
Shortcuts to Automata". docs/architectures.md bounds the error.

The weights are written over named features, and a `_Basis` then lays those into the stream.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from neuromata.automata.arrays import Array, Floats
from neuromata.automata.machine import Deterministic
from neuromata.compile.targets.answers import Answers
from neuromata.compile.targets.features import NORM_GAIN
from neuromata.compile.targets.function_codes import bits_of, codes_for
from neuromata.compile.targets.options import Options
from neuromata.compile.targets.steps import Steps
from neuromata.compile.targets.transformer_plan import Plan
from neuromata.neural.checkpoints.transformer import Transformer

TAKES: set[str] = set()

_DEFAULT_LENGTH = 256

_ATTENTION_GAP = 32.0
"""The right key's score leads by this, so even a million others together get less than 2⁻²⁴."""


@dataclass(frozen=True, eq=False)
class _MLP:
    """Over features: relu(x·readsᵀ + bias)·writes + offset."""

    reads: Floats
    bias: Floats
    writes: Floats
    offset: Floats


class _Basis:
    """How features lie in the stream, and how heads and neurons are arranged."""

    def __init__(self, plan: Plan, random: np.random.Generator | None) -> None:
        self._random, self._width = random, plan.width
        self.reading = np.eye(plan.features.count, plan.width, dtype=np.float32)
        self.writing = self.reading - (np.arange(plan.width) == plan.features.count)
        if random is not None:
            columns = random.standard_normal((plan.width, plan.features.count))
            self.reading = self.writing = _orthonormal(columns - columns.mean(axis=0))

    def within_head(self, size: int) -> Floats:
        if self._random is None:
            return np.eye(size, self._width, dtype=np.float32)
        return _orthonormal(self._random.standard_normal((self._width, size)))

    def neuron_order(self, count: int) -> Array:
        return np.arange(count) if self._random is None else self._random.permutation(count)


def _orthonormal(columns: Floats) -> Floats:
    return np.linalg.qr(columns)[0].T.astype(np.float32)


def build(machine: Deterministic, options: Options) -> Transformer:
    steps, length = Steps.of(machine), options.max_length or _DEFAULT_LENGTH
    answers = Answers.of(machine, steps)
    plans = [Plan(steps, answers, code, length) for code in codes_for(steps)]
    plan = min(plans, key=lambda plan: plan.parameters)
    plan = replace(plan, spare=options.width_from(plan.width) - plan.width)
    size = plan.parameters
    options.limits.check("dense_weights", size, f"the transformer has {size:,} parameters")

    random = np.random.default_rng(options.seed)
    basis = _Basis(plan, random if options.mix else None)
    tensors = {
        "transformer.wte.weight": _tokens(plan, random) @ basis.writing,
        "transformer.wpe.weight": _places(plan, random) @ basis.writing,
        "lm_head.weight": plan.features.placed(answer=answers.head.T) @ basis.reading,
        **_norm("transformer.ln_f", plan),
    }
    composing = [_composing(plan)] * (len(plan.distances) - 1) if plan.distances[1:] else []
    mlps = [*composing, _answering(plan)]
    for number, (distance, mlp) in enumerate(zip(plan.distances, mlps, strict=True)):
        layer = _attention(plan, distance, basis) | _feed_forward(plan, mlp, basis)
        layer |= _norm("ln_1", plan) | _norm("ln_2", plan)
        tensors |= {f"transformer.h.{number}.{name}": values for name, values in layer.items()}
    truth = plan.ground_truth(machine) | {"mixed": options.mix}
    if options.mix:
        truth["basis"] = basis.reading.tolist()
    settings = {"n_layer": len(mlps), "layer_norm_epsilon": NORM_GAIN**2}
    return Transformer(tensors, settings, answers.vocabulary, length, truth)


def _tokens(plan: Plan, random: np.random.Generator) -> Floats:
    """The inputs come first. Every other token moves no state."""
    symbols = plan.steps.entered.shape[1]
    rows = np.minimum(np.arange(len(plan.answers.vocabulary.tokens)), symbols - 1)
    spare = random.uniform(-1, 1, (len(rows), plan.spare))
    return plan.features.placed(
        input=bits_of(rows, symbols), window=plan.code.of_inputs()[rows], spare=spare
    )


def _places(plan: Plan, random: np.random.Generator) -> Floats:
    places = np.arange(plan.max_length + 1)[:, None]
    angles = 2 * np.pi * (places % plan.periods) / plan.periods
    waves = np.hstack([np.cos(angles), np.sin(angles)]) * (places > 0)
    spare = random.uniform(-1, 1, (len(places), plan.spare))
    return plan.features.placed(first=places == 0, place=waves, spare=spare)


def _norm(name: str, plan: Plan) -> dict[str, Floats]:
    return {f"{name}.weight": np.full(plan.width, NORM_GAIN), f"{name}.bias": np.zeros(plan.width)}


def _attention(plan: Plan, distance: int, basis: _Basis) -> dict[str, Floats]:
    """Copy `window` from `distance` places back, or else from the first place, into `earlier`.

    With F periods, the place that is asked for scores F. Any other is half a turn away in one
    period, and scores at most F − 2. The first place always scores F − 1.
    """
    angles = 2 * np.pi * distance / plan.periods
    cos, sin = np.diag(np.cos(angles)), np.diag(np.sin(angles))
    queries = plan.features.placed(place=np.block([[cos, sin], [-sin, cos]]))
    keys = np.vstack([plan.features.selected("place"), plan.features.selected("first")])
    scoring, carrying = basis.within_head(len(keys)), basis.within_head(plan.code.size)
    scale = _ATTENTION_GAP * math.sqrt(plan.width)  # GPT-2 divides its scores by the root
    query_bias = scale * (len(plan.periods) - 1) * scoring[-1]
    projections = [
        scale * queries.T @ scoring[:-1],
        keys.T @ scoring,
        plan.features.selected("window").T @ carrying,
    ]
    return {
        "attn.c_attn.weight": basis.reading.T @ np.hstack(projections),
        "attn.c_attn.bias": np.pad(query_bias, (0, 2 * plan.width)),
        "attn.c_proj.weight": carrying.T @ plan.features.selected("earlier") @ basis.writing,
        "attn.c_proj.bias": np.zeros(plan.width),
    }


def _gates(patterns: Floats, writes: Floats) -> _MLP:
    """Each row writes if all the bits in its pattern match.

    A match scores the pattern's length, and a mismatch at least 2 less. Two ReLUs, 1 apart, turn
    on between the two. Their difference is 0 or 1 even for bits that are a little off.
    """
    length = np.abs(patterns).sum(axis=1)
    bias = np.concatenate([1.5 - length, 0.5 - length])
    nothing = np.zeros(patterns.shape[1], np.float32)
    return _MLP(np.vstack([patterns, patterns]), bias, np.vstack([writes, -writes]), nothing)


def _composing(plan: Plan) -> _MLP:
    """Clear both codes, by x = relu(x) − relu(−x), and write their composition to `window`."""
    table = plan.code.composition()
    patterns = plan.features.placed(earlier=table.earlier, window=table.later)
    gates = _gates(patterns, 2 * plan.features.placed(window=table.raises))
    old = np.vstack([plan.features.selected("window"), plan.features.selected("earlier")])
    return _MLP(
        np.vstack([gates.reads, old, -old]),
        np.pad(gates.bias, (0, 2 * len(old))),
        np.vstack([gates.writes, -old, old]),
        -plan.features.selected("window").sum(axis=0),
    )


def _answering(plan: Plan) -> _MLP:
    """A gate for each transition writes the state entered and the answer."""
    states, symbols = plan.steps.entered.shape
    state, symbol = np.indices((states, symbols)).reshape(2, -1)
    source = bits_of(state, states)
    before = plan.code.state_offset
    fetched = np.pad(source, ((0, 0), (before, plan.code.size - before - source.shape[1])))
    writes = plan.features.placed(
        state=bits_of(plan.steps.entered.ravel(), states),
        answer=plan.answers.codes[plan.answers.of_step.ravel()],
    )
    return _gates(plan.features.placed(earlier=fetched, input=bits_of(symbol, symbols)), writes)


def _feed_forward(plan: Plan, mlp: _MLP, basis: _Basis) -> dict[str, Floats]:
    order, unused = basis.neuron_order(plan.neurons), (0, plan.neurons - len(mlp.bias))
    return {
        "mlp.c_fc.weight": np.pad(mlp.reads @ basis.reading, (unused, (0, 0)))[order].T,
        "mlp.c_fc.bias": np.pad(mlp.bias, unused)[order],
        "mlp.c_proj.weight": np.pad(mlp.writes @ basis.writing, (unused, (0, 0)))[order],
        "mlp.c_proj.bias": mlp.offset @ basis.writing,
    }
