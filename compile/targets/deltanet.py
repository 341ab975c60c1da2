"""Any machine as a stock gated DeltaNet, with two layers for each level of its cascade.

A head's state is a vector that marks one position of a dial. With β = 2 a key reflects it, which
swaps two positions and flips the sign. The first layer of a level updates the register and drops
the sign. The second fetches the value from before the symbol, and looks up the next move.

Each position has two coordinates, so a key has four equal entries, and normalising makes each of
them exactly ½. Nothing is rounded, so no error builds up. Position 0 is never a value: it fills up
the key that resets the register. The reflections are those of Grazzi et al., "Unlocking
State-Tracking in Linear RNNs Through Negative Eigenvalues".
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from neuromata.automata.arrays import Floats
from neuromata.automata.cascade.decomposition import decompose
from neuromata.automata.errors import NeuromataError
from neuromata.automata.machine import Deterministic
from neuromata.compile.targets.cascade_plan import SCALE, CascadePlan
from neuromata.compile.targets.features import NORM_GAIN, binary, bit_count
from neuromata.compile.targets.options import Options
from neuromata.neural.checkpoints.state_space import DeltaNet

TAKES: set[str] = set()

_MOST_PLACES = 2**31 - 1
"""The arithmetic has no limit. `transformers` wants one, and its kernels count in 32 bits."""
_KEY_SCALE = 32.0
"""The least power of two that SiLU leaves as it is."""
_ATTENTION_SIZE = 8
"""The head size of the one attention layer that `olmo_hybrid` insists on. Its weights are zero."""

_Tensors = dict[str, Floats]


def build(machine: Deterministic, options: Options) -> DeltaNet:
    """Return the DeltaNet of the minimal machine."""
    plan = CascadePlan(decompose(machine, limits=options.limits), options, registers_in_stream=True)
    shape, tokens = _Shape.of(plan), len(plan.answers.vocabulary.tokens)
    count = 2 * len(plan.gates)
    if plan.stride > 1:
        count -= 1  # the level that hands a symbol to its fillers has no register
    size = shape.parameters(count, tokens)
    if (options.max_length or 0) > (longest := (_MOST_PLACES - 1) // plan.stride):
        raise NeuromataError(f"this DeltaNet takes at most {longest:,} symbols")
    options.limits.check("dense_weights", size, f"the DeltaNet has {size:,} parameters")

    tensors = {
        "model.embed_tokens.weight": plan.embedding(),
        "model.norm.weight": np.full(plan.width, NORM_GAIN),
        "lm_head.weight": plan.head(),
    }
    layers = []
    for number, (height, does, layer) in enumerate(_Layers(plan, shape)):
        tensors |= {f"model.layers.{number}.{name}": values for name, values in layer.items()}
        layers.append({"height": height, "does": does})
    settings = {
        "architectures": ["OlmoHybridForCausalLM"],
        "model_type": "olmo_hybrid",
        "vocab_size": tokens,
        "hidden_size": plan.width,
        "intermediate_size": shape.neurons,
        "num_hidden_layers": count + 1,
        "layer_types": ["linear_attention"] * count + ["full_attention"],
        "linear_num_key_heads": shape.heads,
        "linear_num_value_heads": shape.heads,
        "linear_key_head_dim": shape.key,
        "linear_value_head_dim": 1,
        "linear_conv_kernel_dim": shape.taps,
        "linear_allow_neg_eigval": True,
        "num_attention_heads": 1,
        "num_key_value_heads": 1,
        "head_dim": _ATTENTION_SIZE,
        "max_position_embeddings": _MOST_PLACES,
        "rms_norm_eps": NORM_GAIN**2,
        "tie_word_embeddings": False,
    }
    truth = plan.ground_truth(layers)
    return DeltaNet(tensors, settings, plan.answers.vocabulary, longest, truth)


@dataclass(frozen=True)
class _Shape:
    """The sizes that all layers have."""

    width: int
    neurons: int
    heads: int
    key: int
    """The size of a key. It is a power of four, so that dividing a query by its root is exact."""
    taps: int
    """The number of tokens that a convolution spans."""

    @classmethod
    def of(cls, plan: CascadePlan) -> "_Shape":
        bits, key = plan.features.sizes["new"], 16
        while key < 2 * (max(plan.dials) + 1):
            key *= 4
        symbol_bits = bit_count(len(plan.moves.of_inputs) + 1) if plan.stride > 1 else 0
        neurons, heads = plan.most_gates + 2 * bits, max(bits, symbol_bits)
        return cls(plan.width, neurons, heads, key, plan.stride + 1)

    def parameters(self, layers: int, tokens: int) -> int:
        mlp = (3 * self.neurons + 2) * self.width
        head = (2 * self.key + 5) * self.width + (2 * self.key + 1) * self.taps + 2
        attention = (4 * self.width + 2) * _ATTENTION_SIZE
        layer = self.heads * head + 1 + mlp
        return layers * layer + attention + mlp + (2 * tokens + 1) * self.width


class _Layers:
    """Iterating gives each layer's height, what it does, and its tensors."""

    def __init__(self, plan: CascadePlan, shape: _Shape) -> None:
        self._plan, self._shape, self._features = plan, shape, plan.features
        self._one = plan.features.selected("one")

    def __iter__(self) -> Iterator[tuple[int, str, _Tensors]]:
        plan, features = self._plan, self._features
        heights, new = list(plan.gates), features.selected("new")
        if plan.stride > 1:
            symbol = features.selected("table")[: self._shape.heads]
            layer = self._copying(symbol, symbol, plan.stride - 1) | self._lookup(heights[0])
            yield heights.pop(0), "hands the symbol to its fillers, above all real levels", layer
        # |x| = x + 2·relu(−x)
        register = self._register() | self._mlp(-new, 2 * new)
        fetching = self._copying(new, features.selected("old"), plan.stride)
        for height in heights:
            yield height, "updates the register, and shows it in `new`", register
            does = "fetches `old`, and looks up the next move"
            yield height, does, fetching | self._lookup(height)
        yield 0, "nothing: this is the attention layer", self._attention()

    def _register(self) -> _Tensors:
        """Return the heads that hold the register, one for each binary digit of each dial.

        A head's query is the positions whose number has that digit.
        """
        plan, size, reset = self._plan, self._shape.key, self._features.selected("reset")
        queries, keys = [], []
        for dial, positions in enumerate(plan.dials):
            key = np.zeros((size // 2, plan.width), np.float32)
            key[0], used = reset, np.arange(1, positions + 1)
            key[used, plan.position(dial, 1) + used - 1] = 1
            for digits in binary(np.arange(size // 2), positions.bit_length()).T:
                queries.append(np.kron(digits, [1, 0])[:, None] * self._one)
                keys.append(key.repeat(2, axis=0))
        values, last = reset.repeat(len(keys), axis=0), self._features.selected("last")
        writes = self._features.selected("new")
        return self._mixer(np.array(queries), np.array(keys), values, reset, last, writes, back=0)

    def _copying(self, reads: Floats, writes: Floats, back: int) -> _Tensors:
        """Return heads that forget at each token, so they show what their convolution fetches."""
        key = np.eye(self._shape.key, 1)[None].repeat(len(reads), axis=0) * self._one
        return self._mixer(key, key, reads, self._one, self._one, writes, back)

    def _mixer(
        self,
        queries: Floats,
        keys: Floats,
        values: Floats,
        forgets: Floats,
        shows: Floats,
        writes: Floats,
        back: int,
    ) -> _Tensors:
        """Return the tensors of a layer's heads, from rows over features.

        Each head writes the sign of what it reads, at the tokens where `shows` is on. Its value is
        the sum over the `back` tokens before this one or, for 0, this token's own.
        """
        shape, to_units = self._shape, self._plan.to_units

        def per_head(rows: Floats) -> Floats:
            padded = np.pad(rows, [(0, shape.heads - len(rows))] + [(0, 0)] * (rows.ndim - 1))
            return to_units(padded.reshape(-1, shape.width))

        def for_all(row: Floats) -> Floats:
            return to_units(row).repeat(shape.heads, axis=0)

        ago = np.arange(shape.taps)[::-1]
        now, fetched = ago == 0, (min(back, 1) <= ago) & (ago <= back)
        tensors = {
            "q_proj.weight": _KEY_SCALE * per_head(queries),
            "k_proj.weight": _KEY_SCALE * per_head(keys),
            # A head then reads 16 or more, beside whose square the output norm's ε is lost.
            "v_proj.weight": 8 * shape.key * per_head(values),
            "q_conv1d.weight": np.tile(now, (shape.heads * shape.key, 1, 1)),
            "k_conv1d.weight": np.tile(now, (shape.heads * shape.key, 1, 1)),
            "v_conv1d.weight": np.tile(fetched, (shape.heads, 1, 1)),
            "a_proj.weight": 2 * SCALE * for_all(forgets),
            "dt_bias": np.full(shape.heads, -SCALE),
            "A_log": np.zeros(shape.heads),
            "b_proj.weight": SCALE * for_all(self._one),
            "g_proj.weight": SCALE * for_all(shows),
            "o_norm.weight": np.ones(1),
            "o_proj.weight": per_head(writes).T / SCALE,
        }
        named = {f"linear_attn.{name}": values for name, values in tensors.items()}
        return named | self._norms("input_layernorm", "post_attention_layernorm")

    def _lookup(self, height: int) -> _Tensors:
        """Return the MLP that holds a level's tables, and then clears the register's value."""
        plan, features = self._plan, self._features
        patterns, writes = plan.lookup(height)
        for block, reads_new in (("old", False), ("new", True)):
            gates = plan.gates[height]
            rows = [n for n, gate in enumerate(gates) if gate.value and gate.reads_new == reads_new]
            values = np.array([gates[row].value for row in rows]).reshape(-1, len(plan.dials))
            digits = [binary(v, n.bit_length()) for v, n in zip(values.T, plan.dials, strict=True)]
            patterns[rows, features.blocks[block]] = 2 * np.hstack(digits) - 1
        used = features.selected("new", "old")
        return self._mlp(plan.scores(np.vstack([patterns, used])), np.vstack([writes, -used]))

    def _mlp(self, reads: Floats, writes: Floats) -> _Tensors:
        """Return the tensors of a gated MLP that computes relu(x·readsᵀ)·writes."""
        unused = (0, self._shape.neurons - len(reads)), (0, 0)
        rows = reads, self._one.repeat(len(reads), axis=0), writes
        gates, ones, downs = (self._plan.to_units(np.pad(each, unused)) for each in rows)
        return {
            "mlp.gate_proj.weight": SCALE * gates,
            "mlp.up_proj.weight": ones / SCALE,
            "mlp.down_proj.weight": downs.T,
        }

    def _attention(self) -> _Tensors:
        """Return the attention layer that `olmo_hybrid` needs, with weights that do nothing."""
        into, nothing = np.zeros((_ATTENTION_SIZE, self._shape.width)), self._one[:0]
        return {
            **{f"self_attn.{name}_proj.weight": into for name in "qkv"},
            **{f"self_attn.{name}_norm.weight": np.ones(_ATTENTION_SIZE) for name in "qk"},
            "self_attn.o_proj.weight": into.T,
            **self._mlp(nothing, nothing),
            **self._norms("post_attention_layernorm", "post_feedforward_layernorm"),
        }

    def _norms(self, *names: str) -> _Tensors:
        return {f"{name}.weight": np.full(self._shape.width, NORM_GAIN) for name in names}
