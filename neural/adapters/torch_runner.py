"""Calling a PyTorch module: the forms of input that modules take, and the results they give."""

import inspect
import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from neuromata.automata.arrays import Floats, Ints
from neuromata.neural.adapters.runner import (
    CallError,
    Results,
    Runner,
    padding_in,
    shaken_weights,
    vectors_at,
)
from neuromata.neural.adapters.torch_copy import copied, evaluating
from neuromata.neural.adapters.vocabulary import Vocabulary

_EXTRAS = {
    "len": "the lengths",
    "batch_size": "the number of words",
    "mask": "a mask",
    "": "None",
}
"""What a further argument of `forward` is given, by a part of its name."""

_WORTH_THREADS = 1_000_000
"""Weights. A smaller module's products take less time than sharing them does."""


def input_widths(module: Any) -> list[int]:
    """The sizes that its layers take, the likeliest first layer first."""
    names = "num_embeddings", "input_size", "in_features", "in_channels"
    sizes = [getattr(part, name, None) for part in module.modules() for name in names]
    sizes += [weight.shape[-1] for weight in module.parameters() if weight.dim() == 2]
    return list(dict.fromkeys(size for size in sizes if isinstance(size, int)))


def runners(module: Any, vocabulary: Vocabulary, weights: int) -> Iterator["TorchRunner"]:
    """The ways to call a module, the usual ones first."""
    tokens, trial = vocabulary.size, vocabulary.encode(np.zeros((1, 1), np.int64))
    widths = [width for width in input_widths(module) if width >= tokens]
    forms = [None, *dict.fromkeys([tokens, *widths[:2]]), 0]
    if _takes_integers(TorchRunner(module, trial)):
        forms = [None]  # if a token is then out of range, floats must not hide that
    threads = torch.get_num_threads() if weights > _WORTH_THREADS else None
    for singly, time_first, width in itertools.product((False, True), (False, True), forms):
        yield TorchRunner(
            module, trial, threads, one_hot=width, time_first=time_first, singly=singly
        )


def _takes_integers(runner: "TorchRunner") -> bool:
    if not any(isinstance(part, torch.nn.Embedding) for part in runner.module.modules()):
        return False
    try:
        runner(np.zeros_like(runner.trial))
    except CallError:
        return False
    return True


@dataclass(frozen=True, eq=False)
class TorchRunner(Runner):
    module: Any
    trial: Ints
    """One short word's tokens."""
    threads: int | None = None
    """If given, it runs on so many even within a search, which holds all libraries to one."""
    _calls: Iterator[int] = field(default_factory=itertools.count)

    @cached_property
    def _example(self) -> Any:
        """A tensor with the module's float type and device."""
        tensors = itertools.chain(self.module.parameters(), self.module.buffers())
        floats = (tensor for tensor in tensors if tensor.is_floating_point())
        return next(floats, torch.zeros(0, dtype=torch.float32))

    @property
    def dtype(self) -> Any:
        return self._example.dtype

    @property
    def survives_failure(self) -> bool:
        """On a GPU, an index out of range breaks the device for the rest of the process."""
        return bool(self._example.device.type == "cpu")

    @property
    def _rounding_step(self) -> float:
        return float(torch.finfo(self.dtype).eps)

    def shaken(self, generator: np.random.Generator) -> "TorchRunner | None":
        twin = copied(self.module) if any(map(_is_matrix, self.module.parameters())) else None
        for weight in filter(_is_matrix, twin.parameters()) if twin is not None else ():
            weight.data.copy_(torch.from_numpy(shaken_weights(tuple(weight.shape), generator)))
        return None if twin is None else replace(self, module=twin)

    def padding(self) -> tuple[int, int] | None:
        """The first embedding is the tokens'. Tracing keeps only the zeros of a `padding_idx`."""
        for part in self.module.modules():
            if isinstance(part, torch.nn.Embedding):
                return None if part.padding_idx is None else (part.padding_idx, part.num_embeddings)
            if getattr(part, "original_name", None) == "Embedding":
                return padding_in(_array(part.weight))
        return None

    @property
    def has_masks(self) -> bool:
        return _EXTRAS["mask"] in self._extras.values()

    @property
    def assumptions(self) -> tuple[str, ...]:
        extras = (
            f"forward's {name!r} is {self.mask_meaning('pad' in name) if 'mask' in kind else kind}"
            for name, kind in self._extras.items()
        )
        return *super().assumptions, *extras

    @cached_property
    def _extras(self) -> dict[str, str]:
        """What to pass for the further arguments that `forward` requires."""
        try:
            parameters = list(inspect.signature(self.module.forward).parameters.values())[1:]
        except (ValueError, TypeError):  # a traced module has no signature
            return {}
        return {
            p.name: next(meaning for key, meaning in _EXTRAS.items() if re.search(key, p.name))
            for p in parameters
            if p.default is p.empty and p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
        }

    def arguments(self, tokens: Ints) -> tuple[Any, dict[str, Any]]:
        """The input of `forward`, and its further arguments."""
        device = self._example.device
        dtype = torch.int64 if self.one_hot is None else self.dtype
        values: dict[str, Callable[[str], Any]] = {
            "the lengths": lambda _: torch.full(tokens.shape[:1], tokens.shape[1]),
            "the number of words": lambda _: len(tokens),
            "a mask": lambda name: torch.from_numpy(self.mask(tokens, "pad" in name)).to(device),
            "None": lambda _: None,
        }
        extras = {name: values[meaning](name) for name, meaning in self._extras.items()}
        return torch.from_numpy(self.encoded(tokens)).to(device, dtype), extras

    def _forward(self, tokens: Ints, place: int | None) -> tuple[Results, Results]:
        result, seen = self.call(tokens, place is not None, {})
        vectors = (
            vectors_at(values, -1 if is_head else place or -1, len(tokens), time_first)
            for values, time_first, is_head in seen
        )
        return result_arrays(result), list(itertools.chain(*vectors))

    def call(
        self, tokens: Ints, watched: bool, further: dict[str, Any]
    ) -> tuple[Any, list[tuple[Floats, bool, bool]]]:
        """The result and, if `watched`, the recurrent layers' outputs and the last linear's input.

        With each of those come whether its first axis is the tokens', and whether it is the last.
        """
        seen: dict[object, tuple[Any, bool, bool]] = {}

        def note_linear(_: Any, arguments: tuple[Any, ...], __: Any) -> None:
            seen["head"] = arguments[0] if arguments else None, self.time_first, True

        def note_recurrent(part: Any, _: Any, result: Any) -> None:
            first = not getattr(part, "batch_first", True)
            seen[part] = result[0] if isinstance(result, tuple) else result, first, False

        with ExitStack() as hooks, torch.no_grad(), evaluating(self.module):
            # With the user's seed in every call, a model that draws numbers would seem not to.
            torch.default_generator.manual_seed(next(self._calls))
            if self.threads is not None:
                hooks.callback(torch.set_num_threads, torch.get_num_threads())
                torch.set_num_threads(self.threads)
            for part in self.module.modules() if watched else ():
                if isinstance(part, torch.nn.Linear):
                    hooks.enter_context(part.register_forward_hook(note_linear))
                elif isinstance(part, torch.nn.RNNBase | torch.nn.RNNCellBase):
                    hooks.enter_context(part.register_forward_hook(note_recurrent))
            given, extras = self.arguments(tokens)
            result = self.module(given, **extras | further)
        return result, [(_array(t), a, b) for t, a, b in seen.values() if torch.is_tensor(t)]


def _is_matrix(weight: Any) -> bool:
    return bool(weight.dim() > 1 and weight.is_floating_point())


def result_tensors(result: Any) -> list[Any]:
    """The tensors among which the logits are."""
    if hasattr(result, "logits"):
        result = result.logits
    elif isinstance(result, Mapping):
        result = result["logits"] if "logits" in result else list(result.values())
    parts = result if isinstance(result, tuple | list) else [result]
    return [part for part in parts if torch.is_tensor(part)]


def result_arrays(result: Any) -> Results:
    return list(map(_array, result_tensors(result)))


def _array(tensor: Any) -> Floats:
    values: Floats = tensor.detach().to("cpu", torch.float32).numpy()
    return values
