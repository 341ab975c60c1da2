"""A compiled Mamba or DeltaNet. `transformers` runs it, so only running needs the `hf` extra."""

from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from neuromata.automata.arrays import Array, Ints
from neuromata.automata.errors import import_extra
from neuromata.neural.adapters.hugging_face import causal_model
from neuromata.neural.adapters.runner import calling
from neuromata.neural.architectures.fixed import checked_array
from neuromata.neural.checkpoints.base import Checkpoint, Vocabulary
from neuromata.neural.network import checked_max_length
from neuromata.neural.word_model import Evaluation

SOURCES = {"mamba": "mamba", "olmo_hybrid": "deltanet"}
"""Our name for each `model_type`."""

_NUMBERS_PER_BATCH = 2**21
"""In one layer's neurons and heads. A pass holds about ten arrays of this size."""
_DELTA_CHUNK = 64
_NANOSECONDS = {"mamba": 60, "deltanet": 12}
"""Measured, for each of those numbers."""
_USUAL_LENGTH = 12
"""Of the words that `verify` tries."""


class StateSpaceModel(Checkpoint):
    """
    >>> import neuromata as nm
    >>> network = nm.compile_machine(nm.named_machine("tomita4"), architecture="mamba")
    >>> network.layers, network.accepts("1001" * 100), network.accepts("1000" * 100)
    (3, True, False)
    """

    def __init__(
        self,
        tensors: Mapping[str, Array],
        settings: Mapping[str, Any],
        vocabulary: Vocabulary,
        max_length: int | None = None,
        ground_truth: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(vocabulary, ground_truth)
        self.settings, self.max_length = settings, checked_max_length(max_length)
        self.source = SOURCES[settings["model_type"]]
        self.units, self.layers = int(settings["hidden_size"]), int(settings["num_hidden_layers"])
        heads = int(settings.get("linear_num_value_heads", 0))
        self._chunk = _DELTA_CHUNK if heads else 1
        in_heads = heads * (_DELTA_CHUNK + int(settings.get("linear_key_head_dim", 0)))
        self._numbers_per_token = int(settings["intermediate_size"]) + in_heads
        if not 0 < self.layers < len(tensors) or self._numbers_per_token < 1:
            raise ValueError("num_hidden_layers or intermediate_size does not fit the weights")
        checked = {name: checked_array(t, name, t.shape) for name, t in tensors.items()}
        self.tensors = MappingProxyType(checked)

    def __reduce__(self) -> tuple[Any, ...]:
        parts = self.settings, self.vocabulary, self.max_length, self.ground_truth
        return type(self), (dict(self.tensors), *parts)

    def shortened(self, max_length: int) -> "StateSpaceModel":
        parts = self.tensors, self.settings, self.vocabulary
        return StateSpaceModel(*parts, max_length, self.ground_truth)

    @cached_property
    def _module(self) -> Any:
        return causal_model({**self.settings, **self.vocabulary.special}, self.tensors)

    @property
    def _step_cost(self) -> int:
        numbers = self.layers * self._numbers_per_token
        taps = sum(values.size for name, values in self.tensors.items() if "conv1d" in name)
        per_token = self.parameters // 32 + taps + _NANOSECONDS[self.source] * numbers
        return per_token * self._places(_USUAL_LENGTH) // _USUAL_LENGTH

    def _places(self, length: int) -> int:
        """The tokens that `transformers` computes for a word, with its padding to whole chunks."""
        return -(-(1 + length * self.vocabulary.stride) // self._chunk) * self._chunk

    def _batch_size(self, length: int) -> int:
        return _NUMBERS_PER_BATCH // (self._places(length) * self._numbers_per_token)

    def _run(self, tokens: Ints, hidden: bool) -> Evaluation:
        torch, module = import_extra("torch", "hf"), self._module
        with calling(tokens), torch.no_grad():
            stream = module.base_model(torch.from_numpy(tokens), use_cache=False).last_hidden_state
            logits = module.lm_head(stream[:, :: self.vocabulary.stride]).numpy()
        return Evaluation(self._scores(logits), np.array(stream[:, -1].numpy()) if hidden else None)
