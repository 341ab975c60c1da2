"""A compiled Mamba or DeltaNet. `transformers` runs it, so only running needs the `hf` extra."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from neuromata.automata.arrays import Ints
from neuromata.automata.errors import import_extra
from neuromata.neural.adapters.hugging_face import causal_model
from neuromata.neural.adapters.runner import calling
from neuromata.neural.checkpoints.base import Checkpoint
from neuromata.neural.checkpoints.card import About
from neuromata.neural.word_model import Evaluation

_NUMBERS_PER_BATCH = 2**21
"""How many numbers one layer's neurons and heads hold. A pass has about ten arrays of this size."""
_USUAL_LENGTH = 12
"""The length of the words that `verify` mostly tries, at which a step is priced."""

_EXACT = """\
Pad on either side, and pass the attention mask. `decode` writes a blank before each symbol.

No operation rounds anything in float32, so no error builds up along a word. The norms' ε is so
large that they change nothing."""

_MAMBA_CAUTIONS = f"""\
{_EXACT}

Once its cache holds something, give it **one token at a time**. `transformers` forgets the state of
any Mamba that goes on with several."""

_DELTANET_CAUTIONS = f"""\
{_EXACT} Only `max_position_embeddings` limits a word's length.

`olmo_hybrid` must have an attention layer. This one's weights are zero, but its time still grows
with the square of the length."""

_LEVELS = """
## Layers

The layers run the cascade of the minimal machine. Each level has a register, which narrows a set of
states down to one of its *tiles*. A *move* tells a level to reset its register, to leave it
alone, or in a DeltaNet to swap values of it. It also names the table that turns the register's
value into the next move. The embedding holds the first move. `levels` in `ground_truth.json` has
each level's sets, their tiles, and the values that stand for those. A value is a position on each
of the register's *dials*.

| Layer | Level | What it does |
| --- | --- | --- |
{layers}
"""


class StateSpaceModel(Checkpoint):
    """A checkpoint that runs a machine's cascade, and so needs no longest word.

    >>> import neuromata as nm
    >>> network = nm.compile_machine(nm.named_machine("tomita4"), architecture="mamba")
    >>> network.layers, network.accepts("1001" * 100), network.accepts("1000" * 100)
    (3, True, False)
    """

    _chunk: ClassVar[int]
    """`transformers` pads a word to a multiple of this many tokens."""
    _nanoseconds_per_number: ClassVar[int]
    """The measured time for each number that a layer's neurons and heads hold."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        settings = self.settings
        self.units, self.layers = int(settings["hidden_size"]), int(settings["num_hidden_layers"])
        heads = int(settings.get("linear_num_value_heads", 0))
        in_heads = heads * (self._chunk + int(settings.get("linear_key_head_dim", 0)))
        self._numbers_per_token = int(settings["intermediate_size"]) + in_heads
        if not 0 < self.layers < len(self.tensors) or self._numbers_per_token < 1:
            raise ValueError("num_hidden_layers or intermediate_size does not fit the weights")

    @cached_property
    def _module(self) -> Any:
        return causal_model({**self.settings, **self.vocabulary.special}, self.tensors)

    @cached_property
    def _step_cost(self) -> int:
        numbers = self.layers * self._numbers_per_token
        taps = sum(values.size for name, values in self.tensors.items() if "conv1d" in name)
        per_token = self.parameters // 32 + taps + self._nanoseconds_per_number * numbers
        return per_token * self._places(_USUAL_LENGTH) // _USUAL_LENGTH

    def _places(self, length: int) -> int:
        """Return how many tokens `transformers` computes for a word, with its padding."""
        return -(-(1 + length * self.vocabulary.stride) // self._chunk) * self._chunk

    def _batch_size(self, length: int) -> int:
        return _NUMBERS_PER_BATCH // (self._places(length) * self._numbers_per_token)

    def _run(self, tokens: Ints, hidden: bool) -> Evaluation:
        torch, module = import_extra("torch", "hf"), self._module
        with calling(tokens), torch.no_grad():
            stream = module.base_model(torch.from_numpy(tokens), use_cache=False).last_hidden_state
            logits = module.lm_head(stream[:, :: self.vocabulary.stride]).numpy()
        return Evaluation(self._scores(logits), np.array(stream[:, -1].numpy()) if hidden else None)


def _layers_section(truth: Mapping[str, Any]) -> str:
    layers = enumerate(truth["layers"])
    rows = (f"| {number} | {layer['height']} | {layer['does']} |" for number, layer in layers)
    return _LEVELS.format(layers="\n".join(rows))


class Mamba(StateSpaceModel):
    """Hugging Face's `MambaForCausalLM`."""

    source, _computation = "mamba", {"model_type": "mamba"}
    _chunk, _nanoseconds_per_number = 1, 60
    _about = About("a Mamba", "4.56", _MAMBA_CAUTIONS, _layers_section)


class DeltaNet(StateSpaceModel):
    """Hugging Face's `OlmoHybridForCausalLM`, whose linear layers are a gated DeltaNet."""

    source, _computation = "deltanet", {"model_type": "olmo_hybrid"}
    _chunk, _nanoseconds_per_number = 64, 12
    _about = About("a gated DeltaNet", "5.3", _DELTANET_CAUTIONS, _layers_section)
