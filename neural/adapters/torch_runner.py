"""Calling a PyTorch module: the forms of input that modules take, and the results they give."""

import inspect
import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from neuromata.automata.arrays import Floats, Ints
from neuromata.neural.adapters.runner import (
    LENGTHS,
    MASK,
    CallError,
    Runner,
    padding_in,
    random_weights,
    vectors_at,
)
from neuromata.neural.adapters.torch_copy import copied, evaluating
from neuromata.neural.adapters.vocabulary import InputVocabulary

_WORD_COUNT = "the number of words"
_EXTRAS = {"len": LENGTHS, "batch_size": _WORD_COUNT, "mask": MASK}
"""What a further argument of `forward` is given, by a part of its name. Any other gets None."""

_WEIGHTS_FOR_THREADS = 1_000_000
"""In a module of fewer weights, sharing the products among threads costs more than it saves."""


def input_widths(module: Any) -> list[int]:
    """Return the input sizes of the module's layers, that of the likeliest first layer first."""
    names = "num_embeddings", "input_size", "in_features", "in_channels"
    sizes = [getattr(part, name, None) for part in module.modules() for name in names]
    sizes += [weight.shape[-1] for weight in module.parameters() if weight.dim() == 2]
    return list(dict.fromkeys(size for size in sizes if isinstance(size, int)))


def runners(module: Any, vocabulary: InputVocabulary, weights: int) -> Iterator["TorchRunner"]:
    """Return the ways to call a module, the usual ones first."""
    threads = torch.get_num_threads() if weights > _WEIGHTS_FOR_THREADS else None
    runner = TorchRunner(module, threads)
    if any(isinstance(part, torch.nn.Embedding) for part in module.modules()):
        with suppress(CallError):
            runner.run(np.zeros((1, len(vocabulary.bos) + 1 + len(vocabulary.eos)), np.int64))
            # It takes integers. If a token is out of range, a try with floats must not hide that.
            return runner.variants([None])
    widths = [width for width in input_widths(module) if width >= vocabulary.size]
    return runner.variants(dict.fromkeys([None, vocabulary.size, *widths[:2], 0]))


class Activations(NamedTuple):
    """The output of a recurrent layer, or the input of the last linear layer, in one run."""

    values: Any
    time_first: bool
    feeds_head: bool


@dataclass(frozen=True, eq=False)
class TorchRunner(Runner):
    """Calls a PyTorch module in evaluation mode, and reads hidden vectors through hooks."""

    module: Any
    threads: int | None
    """If given, it runs on so many even within a search, which holds all libraries to one."""
    _calls: Iterator[int] = field(default_factory=itertools.count)

    @cached_property
    def example(self) -> Any:
        """A tensor with the module's float type and device."""
        tensors = itertools.chain(self.module.parameters(), self.module.buffers())
        floats = (tensor for tensor in tensors if tensor.is_floating_point())
        return next(floats, torch.zeros(0, dtype=torch.float32))

    @property
    def survives_failure(self) -> bool:
        # On a GPU, an index out of range breaks the device for the rest of the process.
        return bool(self.example.device.type == "cpu")

    @property
    def _epsilon(self) -> float:
        return float(torch.finfo(self.example.dtype).eps)

    def random_copies(self, generator: np.random.Generator) -> Iterator[Self]:
        while _matrices(self.module) and (module := copied(self.module)) is not None:
            for weight in _matrices(module):
                weight.data.copy_(torch.from_numpy(random_weights(tuple(weight.shape), generator)))
            yield replace(self, module=module)

    def padding(self) -> tuple[int, int] | None:
        for part in self.module.modules():  # the first embedding is that of the tokens
            if isinstance(part, torch.nn.Embedding):
                return None if part.padding_idx is None else (part.padding_idx, part.num_embeddings)
            if getattr(part, "original_name", None) == "Embedding":  # tracing drops `padding_idx`
                return padding_in(_float32(part.weight))
        return None

    @cached_property
    def extras(self) -> dict[str, str]:
        try:
            parameters = list(inspect.signature(self.module.forward).parameters.values())[1:]
        except (ValueError, TypeError):  # a traced module has no signature
            return {}
        return {
            p.name: next((given for key, given in _EXTRAS.items() if key in p.name), "None")
            for p in parameters
            if p.default is p.empty and p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
        }

    def arguments(self, tokens: Ints) -> tuple[Any, dict[str, Any]]:
        """Return the first argument of `forward`, and the further ones by name."""
        (count, length), device = tokens.shape, self.example.device
        extras: dict[str, Any] = dict.fromkeys(self.extras)
        for name, given in self.extras.items():
            if given == LENGTHS:
                extras[name] = torch.full((count,), length)
            elif given == _WORD_COUNT:
                extras[name] = count
            elif given == MASK:
                extras[name] = torch.from_numpy(self.mask(name, tokens)).to(device)
        dtype = torch.int64 if self.one_hot is None else self.example.dtype
        return torch.from_numpy(self.encoded(tokens)).to(device, dtype), extras

    def _forward(self, tokens: Ints, place: int | None) -> tuple[list[Floats], list[Floats]]:
        result, layers = self.call(tokens, {}, watched=place is not None)
        vectors = []
        if place is not None:
            for values, time_first, feeds_head in layers:
                vectors += vectors_at(values, -1 if feeds_head else place, len(tokens), time_first)
        return _result_arrays(result), vectors

    def call(
        self, tokens: Ints, further: dict[str, Any], watched: bool
    ) -> tuple[Any, list[Activations]]:
        """Call `forward` with `further` arguments. Return its result and any watched layers."""
        seen: dict[object, Activations] = {}

        def note_linear(_: Any, arguments: tuple[Any, ...], __: Any) -> None:
            seen["head"] = Activations(arguments[0] if arguments else None, self.time_first, True)

        def note_recurrent(part: Any, _: Any, result: Any) -> None:
            values = result[0] if isinstance(result, tuple) else result
            seen[part] = Activations(values, not getattr(part, "batch_first", True), False)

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
        layers = (each for each in seen.values() if torch.is_tensor(each.values))
        return result, [each._replace(values=_float32(each.values)) for each in layers]

    def logits_in(self, result: Any, tokens: Ints) -> Floats:
        """Return the (words, places, width) logits in what `forward` returned for these tokens."""
        arrays = [self._words_first(values, *tokens.shape) for values in _result_arrays(result)]
        return self.layout.logits(arrays, tokens)


class WithFillers(torch.nn.Module):  # type: ignore[misc]
    """A compiled DeltaNet that takes one token for each symbol, and adds the fillers itself.

    The first `before` tokens are no symbols, and get none.
    """

    def __init__(self, model: Any, fillers: Sequence[int], before: int) -> None:
        super().__init__()
        self.model, self.fillers, self.before = model, list(fillers), before

    def forward(self, tokens: Any) -> Any:
        first, symbols = tokens[:, : self.before], tokens[:, self.before :]
        fillers = tokens.new_tensor(self.fillers).expand(*symbols.shape, -1)
        filled = torch.cat([symbols[..., None], fillers], dim=2).flatten(1)
        logits = self.model(torch.cat([first, filled], dim=1)).logits
        answers = logits[:, self.before + len(self.fillers) :: len(self.fillers) + 1]
        return torch.cat([logits[:, : self.before], answers], dim=1)


def _matrices(module: Any) -> list[Any]:
    return [each for each in module.parameters() if each.dim() > 1 and each.is_floating_point()]


def _result_arrays(result: Any) -> list[Floats]:
    """Return the tensors in a module's result that may be its logits."""
    if hasattr(result, "logits"):
        result = result.logits
    elif isinstance(result, Mapping):
        result = result["logits"] if "logits" in result else list(result.values())
    parts = result if isinstance(result, tuple | list) else [result]
    return [_float32(part) for part in parts if torch.is_tensor(part)]


def _float32(tensor: Any) -> Floats:
    values: Floats = tensor.detach().to("cpu", torch.float32).numpy()
    return values
