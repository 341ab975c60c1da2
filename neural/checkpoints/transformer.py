"""GPT-2 with one head and ReLU, as `compile_machine` builds it, run without PyTorch."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from neuromata.automata.arrays import Array, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.neural.checkpoints.base import Checkpoint
from neuromata.neural.checkpoints.card import About
from neuromata.neural.checkpoints.tokens import TokenTable
from neuromata.neural.checkpoints.transformer_forward import Forward
from neuromata.neural.word_model import Evaluation

_COMPUTATION = {
    "model_type": "gpt2",
    "activation_function": "relu",
    "n_head": 1,
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "tie_word_embeddings": False,
}

_PLACES_PER_BATCH = 2**17
"""A batch is large, since only the words of one batch share their prefixes."""

_CAUTIONS = """\
The first token must be at place 0. So **pad on the right**, as the tokenizer does: `model(...)`
gives wrong outputs on a batch that is padded on the left. Only `generate` and `pipeline`, which
count places by the attention mask, take left padding, and they need it. `decode` writes a blank
before each symbol.

The error bound is for float32. LayerNorm's ε is so large that LayerNorm changes nothing."""

_WINDOWS = """
## Layers

The *window* of a place is its last symbols. The embedding holds the function that a window of one
symbol applies to the states. Before the first symbol stands the identity. A window's code is
{code}.
Unmixed, the stream's last coordinate is minus the sum of the others. `ground_truth.json` also has
the code of each input.

| Layer | Attends this many places back | Its MLP writes |
| --- | --- | --- |
{layers}
"""


def _layers_section(truth: Mapping[str, Any]) -> str:
    writes = [f"`window`, for the last {layer['window']:,} symbols" for layer in truth["layers"]]
    writes[-1] = "`state` and `answer`, from the state before this place and its symbol"
    layers = (
        f"| {number} | {layer['attends_back']:,} | {written} |"
        for number, (layer, written) in enumerate(zip(truth["layers"], writes, strict=True))
    )
    return _WINDOWS.format(layers="\n".join(layers), code=truth["window_code"]["holds"])


class Transformer(Checkpoint):
    """Hugging Face's `GPT2LMHeadModel`. Its sizes are read from the tensors.

    >>> import neuromata as nm
    >>> parity = nm.named_machine("parity")
    >>> network = nm.compile_machine(parity, architecture="transformer", max_length=16)
    >>> network.layers, network.accepts("0110") == parity.accepts("0110")
    (5, True)

    Raises `WordError` for a word of more than `max_length` symbols.
    """

    source, _computation = "transformer", _COMPUTATION
    _about = About("a GPT-2", "4.56", _CAUTIONS, _layers_section)
    shares_prefixes = True

    def __init__(
        self,
        tensors: Mapping[str, Array],
        settings: Mapping[str, Any],
        vocabulary: TokenTable,
        max_length: int | None,
        ground_truth: Mapping[str, Any] | None,
    ) -> None:
        places = tensors["transformer.wpe.weight"][: max_length + 1 if max_length else None]
        tensors = {**tensors, "transformer.wpe.weight": places}
        _, self.units = places.shape
        self.layers = sum(name.endswith("mlp.c_fc.bias") for name in tensors)
        if self.layers != settings["n_layer"] or vocabulary.fillers:
            raise ValueError("n_layer is not the number of layers, or a transformer has fillers")
        settings = {
            "architectures": ["GPT2LMHeadModel"],
            **_COMPUTATION,
            "vocab_size": len(vocabulary.tokens),
            "n_positions": len(places),
            "n_embd": self.units,
            "n_layer": self.layers,
            "n_inner": len(tensors["transformer.h.0.mlp.c_fc.bias"]),
            "layer_norm_epsilon": float(settings["layer_norm_epsilon"]),
            **dict.fromkeys(("attn_pdrop", "embd_pdrop", "resid_pdrop"), 0.0),
        }
        used = {}
        for name, shape in _shapes(settings):
            used[name] = tensors[name]
            if used[name].shape != shape:
                raise NeuromataError(f"{name} has the shape {used[name].shape}, not {shape}")
        self._most_sampled = len(places) - 1
        super().__init__(used, settings, vocabulary, len(places) - 1, ground_truth)

    @cached_property
    def _forward(self) -> Forward:
        return Forward(self.tensors, self.layers, self.settings["layer_norm_epsilon"])

    @cached_property
    def _step_cost(self) -> int:
        return self._forward.nanoseconds_per_token

    def _batch_size(self, length: int) -> int:
        return _PLACES_PER_BATCH // (length + 1)

    def _run(self, tokens: Ints, hidden: bool) -> Evaluation:
        scores = np.empty((*tokens.shape, self._score_count), np.float32)
        vectors = np.empty((len(tokens), self.units), np.float32) if hidden else None
        for nodes, stream in self._forward.streams(tokens):
            logits = stream @ self.tensors["lm_head.weight"].T
            scores[nodes.rows] = self._scores(logits).take(nodes.paths, axis=0)
            if vectors is not None:
                vectors[nodes.rows] = stream[nodes.paths[:, -1]]
        return Evaluation(scores, vectors)


def _shapes(settings: Mapping[str, Any]) -> list[tuple[str, tuple[int, ...]]]:
    """Return the name and the shape of each tensor of a GPT-2 with these settings."""
    width, neurons, tokens = settings["n_embd"], settings["n_inner"], settings["vocab_size"]
    layer = {
        "ln_1": (width,),
        "attn.c_attn": (width, 3 * width),
        "attn.c_proj": (width, width),
        "ln_2": (width,),
        "mlp.c_fc": (width, neurons),
        "mlp.c_proj": (neurons, width),
    }
    weights: dict[str, tuple[int, ...]] = {"transformer.ln_f": (width,)}
    for number in range(settings["n_layer"]):
        weights |= {f"transformer.h.{number}.{name}": shape for name, shape in layer.items()}
    return [
        ("transformer.wte.weight", (tokens, width)),
        ("transformer.wpe.weight", (settings["n_positions"], width)),
        ("lm_head.weight", (tokens, width)),
        *((f"{name}.weight", shape) for name, shape in weights.items()),
        *((f"{name}.bias", shape[-1:]) for name, shape in weights.items()),
    ]
