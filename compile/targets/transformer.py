"""A machine as a stock GPT-2, with about log₂ n layers for words of up to n symbols.

Each place holds the function that its last 2ˡ symbols apply to the states. Layer l fetches the
same from 2ˡ places back, and its MLP composes the two. The last layer fetches the state before
this place's symbol, and takes the step. The scan is that of Liu et al., "Transformers Learn
Shortcuts to Automata". docs/architectures.md bounds the error.

The weights are written over named features, and a `_Basis` then lays those into the stream.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from neuromata.automata.arrays import Array, Floats, Ints
from neuromata.automata.machine import Deterministic
from neuromata.compile.targets.answers import HOLDS, AnswerCode
from neuromata.compile.targets.features import NORM_GAIN, FeatureBlocks, bit_count, bits_of
from neuromata.compile.targets.function_codes import WindowCode, codes_for
from neuromata.compile.targets.options import Options
from neuromata.compile.targets.steps import StepTable
from neuromata.neural.checkpoints.transformer import Transformer

TAKES: set[str] = set()

_DEFAULT_LENGTH = 256

_ATTENTION_GAP = 32.0
"""The right key's score leads by this, so even a million others together get less than 2⁻²⁴."""

_HOLDS = {
    "first": "1 at the first place, and 0 elsewhere",
    "place": "cos and then sin of 2πt/2, 2πt/4, … for the place t, and 0 at the first place",
    "input": "the code of this place's symbol",
    "window": "the function that the last symbols apply to the states",
    "earlier": "what attention fetched; the MLP clears it, except in the last layer",
    **HOLDS,
    "spare": "noise that depends on the token and the place, and that nothing reads",
}


@dataclass(frozen=True, eq=False)
class _Plan:
    """The sizes and the features, which are known before any weight exists."""

    steps: StepTable
    answers: AnswerCode
    code: WindowCode
    max_length: int
    spare: int = 0

    @property
    def periods(self) -> Ints:
        """The periods of the position embedding. The longest tells all places apart."""
        return 2 ** np.arange(1, bit_count(max(2, self.max_length)) + 1)

    @property
    def distances(self) -> list[int]:
        """How far back each layer attends. The last one reads the final symbol itself."""
        return [2**layer for layer in range(bit_count(self.max_length - 1))] + [1]

    @cached_property
    def features(self) -> FeatureBlocks:
        states, symbols = self.answers.of_step.shape
        sizes = {
            "first": 1,
            "place": 2 * bit_count(max(2, self.max_length)),
            "input": bit_count(symbols),
            "window": self.code.size,
            "earlier": self.code.size,
            "state": bit_count(states),
            "answer": self.answers.size,
            "spare": self.spare,
        }
        return FeatureBlocks(sizes)

    @property
    def width(self) -> int:
        """The features, and one coordinate more that keeps the stream's mean at zero."""
        return self.features.count + 1

    @property
    def neurons(self) -> int:
        """The size of each MLP, which has two neurons for a gate, and two to clear a bit."""
        answering = 2 * self.answers.of_step.size
        composing = 2 * self.code.gates + 4 * self.code.size
        return max(answering, composing) if len(self.distances) > 1 else answering

    @property
    def parameters(self) -> int:
        width, rows = self.width, 2 * len(self.answers.vocabulary.tokens) + self.max_length + 3
        layer = 4 * width**2 + (2 * width + 1) * self.neurons + 9 * width
        return rows * width + len(self.distances) * layer

    def ground_truth(self, machine: Deterministic) -> dict[str, Any]:
        symbols = self.answers.of_step.shape[1]
        input_codes = bits_of(np.arange(symbols - 1), symbols).tolist()
        *composing, _ = self.distances
        return {
            "blocks": self.features.ground_truth(_HOLDS),
            "layers": [
                *({"attends_back": distance, "window": 2 * distance} for distance in composing),
                {"attends_back": 1, "window": 2 ** len(composing)},
            ],
            "window_code": self.code.ground_truth(),
            "inputs": dict(zip(machine.inputs, input_codes, strict=True)),
            **self.answers.ground_truth(),
        }


@dataclass(frozen=True, eq=False)
class _MLP:
    """The function relu(x·readsᵀ + bias)·writes + offset, over features."""

    reads: Floats
    bias: Floats
    writes: Floats
    offset: Floats


class _Basis:
    """How features lie in the stream, the heads and the neurons: plainly, or at `random`."""

    def __init__(self, plan: _Plan, random: np.random.Generator | None) -> None:
        self._random, self._width = random, plan.width
        self.reading = np.eye(plan.features.count, plan.width, dtype=np.float32)
        self.writing = self.reading - (np.arange(plan.width) == plan.features.count)
        if random is not None:
            columns = random.standard_normal((plan.width, plan.features.count))
            self.reading = self.writing = _orthonormal(columns - columns.mean(axis=0))

    def within_head(self, size: int) -> Floats:
        """Return `size` orthonormal directions in a head's own space."""
        if self._random is None:
            return np.eye(size, self._width, dtype=np.float32)
        return _orthonormal(self._random.standard_normal((self._width, size)))

    def neuron_order(self, count: int) -> Array:
        return np.arange(count) if self._random is None else self._random.permutation(count)


def _orthonormal(columns: Floats) -> Floats:
    return np.linalg.qr(columns)[0].T.astype(np.float32)


def build(machine: Deterministic, options: Options) -> Transformer:
    """Return the GPT-2 for whichever code of functions takes fewer parameters."""
    steps, length = StepTable.of(machine), options.max_length or _DEFAULT_LENGTH
    answers = AnswerCode.of(machine, steps)
    plans = [_Plan(steps, answers, code, length) for code in codes_for(steps)]
    plan = min(plans, key=lambda plan: plan.parameters)
    plan = replace(plan, spare=options.width_from(plan.width) - plan.width)
    size = plan.parameters
    options.limits.check("dense_weights", size, f"the transformer has {size:,} parameters")

    random = np.random.default_rng(options.seed)
    basis = _Basis(plan, random if options.mix else None)
    tensors = {
        "transformer.wte.weight": _token_embedding(plan, random) @ basis.writing,
        "transformer.wpe.weight": _position_embedding(plan, random) @ basis.writing,
        "lm_head.weight": plan.features.placed(answer=answers.head.T) @ basis.reading,
        **_norm("transformer.ln_f", plan),
    }
    mlps = [_answering(plan)]
    if doublings := len(plan.distances) - 1:
        mlps = [_composing(plan)] * doublings + mlps
    for number, (distance, mlp) in enumerate(zip(plan.distances, mlps, strict=True)):
        layer = _attention(plan, distance, basis) | _feed_forward(plan, mlp, basis)
        layer |= _norm("ln_1", plan) | _norm("ln_2", plan)
        tensors |= {f"transformer.h.{number}.{name}": values for name, values in layer.items()}
    truth = plan.ground_truth(machine) | {"mixed": options.mix}
    if options.mix:
        truth["basis"] = basis.reading.tolist()
    settings = {"n_layer": len(mlps), "layer_norm_epsilon": NORM_GAIN**2}
    return Transformer(tensors, settings, answers.vocabulary, length, truth)


def _token_embedding(plan: _Plan, random: np.random.Generator) -> Floats:
    """Return a row for each token. The inputs come first, and other tokens move no state."""
    symbols = plan.steps.entered.shape[1]
    rows = np.minimum(np.arange(len(plan.answers.vocabulary.tokens)), symbols - 1)
    spare = random.uniform(-1, 1, (len(rows), plan.spare))
    return plan.features.placed(
        input=bits_of(rows, symbols), window=plan.code.of_inputs()[rows], spare=spare
    )


def _position_embedding(plan: _Plan, random: np.random.Generator) -> Floats:
    places = np.arange(plan.max_length + 1)[:, None]
    angles = 2 * np.pi * (places % plan.periods) / plan.periods
    waves = np.hstack([np.cos(angles), np.sin(angles)]) * (places > 0)
    spare = random.uniform(-1, 1, (len(places), plan.spare))
    return plan.features.placed(first=places == 0, place=waves, spare=spare)


def _norm(name: str, plan: _Plan) -> dict[str, Floats]:
    return {f"{name}.weight": np.full(plan.width, NORM_GAIN), f"{name}.bias": np.zeros(plan.width)}


def _attention(plan: _Plan, distance: int, basis: _Basis) -> dict[str, Floats]:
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
    """Return ANDs: each adds its row of `writes` if all the ±1 bits in its pattern match.

    A match scores the pattern's length, and a mismatch at least 2 less. Two ReLUs, 1 apart, turn
    on between the two. Their difference is 0 or 1 even for bits that are a little off.
    """
    length = np.abs(patterns).sum(axis=1)
    bias = np.concatenate([1.5 - length, 0.5 - length])
    nothing = np.zeros(patterns.shape[1], np.float32)
    return _MLP(np.vstack([patterns, patterns]), bias, np.vstack([writes, -writes]), nothing)


def _composing(plan: _Plan) -> _MLP:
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


def _answering(plan: _Plan) -> _MLP:
    """Return the last MLP, whose gate for each transition writes its target and its answer."""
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


def _feed_forward(plan: _Plan, mlp: _MLP, basis: _Basis) -> dict[str, Floats]:
    """Return an MLP as GPT-2's tensors, padded with neurons that do nothing."""
    order, unused = basis.neuron_order(plan.neurons), (0, plan.neurons - len(mlp.bias))
    return {
        "mlp.c_fc.weight": np.pad(mlp.reads @ basis.reading, (unused, (0, 0)))[order].T,
        "mlp.c_fc.bias": np.pad(mlp.bias, unused)[order],
        "mlp.c_proj.weight": np.pad(mlp.writes @ basis.writing, (unused, (0, 0)))[order],
        "mlp.c_proj.bias": mlp.offset @ basis.writing,
    }
