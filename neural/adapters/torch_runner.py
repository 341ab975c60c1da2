"""Calling a PyTorch module: the forms of input that modules take, and the results they give."""

import copy
import inspect
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch

from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.neural.adapters.probing import CallError
from neuromata.neural.adapters.vocabulary import cause_of

_ROUNDING_STEPS = 1000
"""Another batch shape changes the order of sums, and so a logit by up to about this many ulps."""

_COARSEST_TOLERANCE = 0.05
"""For half precision, where that many ulps would be everything."""


def snapshot(module: Any) -> Any:
    """A copy in evaluation mode, so that nothing that we or `forward` do touches the user's."""
    memo: dict[int, Any] = {}
    for part in module.modules():
        for value in vars(part).values():
            for item in value if isinstance(value, tuple | list) else [value]:
                if torch.is_tensor(item) and not item.is_leaf:  # deepcopy refuses these
                    memo[id(item)] = item.detach().clone()
    try:
        return copy.deepcopy(module, memo).eval()
    except Exception as error:
        raise NeuromataError(
            f"the module cannot be copied ({cause_of(error)}); from_function runs it as it is"
        ) from error


def input_widths(module: Any) -> list[int]:
    """The sizes that its layers take, the likeliest first layer first."""
    names = "num_embeddings", "input_size", "in_features", "in_channels"
    sizes = [getattr(part, name, None) for part in module.modules() for name in names]
    sizes += [weight.shape[-1] for weight in module.parameters() if weight.dim() == 2]
    return list(dict.fromkeys(size for size in sizes if isinstance(size, int)))


def runners(module: Any, tokens: int) -> Iterator["TorchRunner"]:
    """The ways to call a module that has at least so many tokens, the usual ones first."""
    widths = [width for width in input_widths(module) if width >= tokens]
    forms = [None, *dict.fromkeys([tokens, *widths[:2]]), 0]
    for singly, time_first, width in itertools.product((False, True), (False, True), forms):
        yield TorchRunner(module, width, time_first, singly)


@dataclass(frozen=True, eq=False)
class TorchRunner:
    module: Any
    one_hot: int | None = None
    """The width of one-hot input; 0 for each token as one float; None for int64 tokens."""
    time_first: bool = False
    singly: bool = False
    """Whether it takes only one word at a time."""

    @cached_property
    def _example(self) -> Any:
        """A tensor with the module's float type and device."""
        tensors = itertools.chain(self.module.parameters(), self.module.buffers())
        return next((tensor for tensor in tensors if tensor.is_floating_point()), torch.zeros(0))

    @property
    def tolerance(self) -> float:
        step = max(torch.finfo(self._example.dtype).eps, torch.finfo(torch.float32).eps)
        return float(min(_ROUNDING_STEPS * step, _COARSEST_TOLERANCE))

    @property
    def assumptions(self) -> tuple[str, ...]:
        guesses = {
            "forward takes each token as one float": self.one_hot == 0,
            "forward takes (length, batch), and not (batch, length)": self.time_first,
        }
        notes = [guess for guess, made in guesses.items() if made]
        notes += [f"forward's {name!r} is {meaning}" for name, meaning in self._extras.items()]
        return tuple(notes)

    @cached_property
    def _extras(self) -> dict[str, str]:
        """What to pass for the further arguments that `forward` requires."""
        try:
            parameters = list(inspect.signature(self.module.forward).parameters.values())[1:]
        except ValueError:  # a traced module has no signature
            return {}
        meanings = {"len|size": "the lengths", "attention_mask": "all ones", "": "None"}
        return {
            p.name: next(meaning for key, meaning in meanings.items() if re.search(key, p.name))
            for p in parameters
            if p.default is p.empty and p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
        }

    def arguments(self, tokens: Ints) -> tuple[Any, dict[str, Any]]:
        """The input of `forward`, and its further arguments."""
        given = indices = torch.tensor(tokens, device=self._example.device)
        if self.one_hot is not None:
            given = indices[..., None]
            if self.one_hot:
                given = given == torch.arange(self.one_hot, device=indices.device)
            given = given.to(self._example.dtype)
        values = {
            "the lengths": torch.full(tokens.shape[:1], tokens.shape[1]),
            "all ones": torch.ones_like(indices),
        }
        extras = {name: values.get(meaning) for name, meaning in self._extras.items()}
        return given.transpose(0, 1).contiguous() if self.time_first else given, extras

    def __call__(self, tokens: Ints) -> Sequence[Floats]:
        if self.singly and len(tokens) > 1:
            each = [self(word[None]) for word in tokens]
            return [np.concatenate(parts) for parts in zip(*each, strict=True)]
        try:
            with torch.no_grad(), torch.random.fork_rng(devices=[]):
                given, extras = self.arguments(tokens)
                found = result_tensors(self.module(given, **extras))
        except Exception as error:
            raise CallError(
                f"forward failed on tokens of the shape {tokens.shape}: {cause_of(error)}"
            ) from error
        return [self._by_word(_array(tensor), tokens) for tensor in found]

    def _by_word(self, values: Floats, tokens: Ints) -> Floats:
        count, length = tokens.shape
        if self.time_first and values.shape[:2] == (length, count):
            return values.swapaxes(0, 1)
        if values.shape[:2] == (1, count) and count > 1:  # the head was applied to h_n as it is
            return values.squeeze(0)
        return values[None] if self.singly and values.shape[:1] != (1,) else values

    def with_hidden(self, tokens: Ints, place: int) -> tuple[Sequence[Floats], Floats | None]:
        """The vectors are the recurrent layers' outputs, and the last linear layer's input."""
        if self.singly and len(tokens) > 1:
            each = [self.with_hidden(word[None], place) for word in tokens]
            vectors = [found for _, found in each if found is not None]
            results = [np.concatenate(part) for part in zip(*(r for r, _ in each), strict=True)]
            return results, np.concatenate(vectors) if vectors else None
        seen: dict[object, tuple[Any, int, bool]] = {}

        def note_linear(_: Any, arguments: tuple[Any, ...], __: Any) -> None:
            seen["head"] = arguments[0] if arguments else None, -1, self.time_first

        def note_recurrent(part: Any, _: Any, result: Any) -> None:
            first = not getattr(part, "batch_first", True)
            seen[part] = result[0] if isinstance(result, tuple) else result, place, first

        with ExitStack() as hooks:
            for part in self.module.modules():
                if isinstance(part, torch.nn.Linear):
                    hooks.enter_context(part.register_forward_hook(note_linear))
                elif isinstance(part, torch.nn.RNNBase | torch.nn.RNNCellBase):
                    hooks.enter_context(part.register_forward_hook(note_recurrent))
            results = list(self(tokens))
        rows = [_vectors(*found, len(tokens)) for found in seen.values()]
        parts = [part for part in rows if part is not None]
        return results, np.hstack(parts) if parts else None


def _vectors(tensor: Any, place: int, time_first: bool, count: int) -> Floats | None:
    """A row for each word, from a tensor that may also have an axis of places."""
    if not torch.is_tensor(tensor) or not tensor.numel():
        return None
    if tensor.dim() == 3:
        if len(tensor) != count or (time_first and tensor.shape[1] == count):
            tensor = tensor.transpose(0, 1)
        tensor = tensor[:, max(place, -tensor.shape[1])]
    return _array(tensor) if tensor.dim() == 2 and len(tensor) == count else None


def result_tensors(result: Any) -> list[Any]:
    """The tensors among which the logits are."""
    if hasattr(result, "logits"):
        result = result.logits
    elif isinstance(result, Mapping):
        result = result["logits"] if "logits" in result else list(result.values())
    parts = result if isinstance(result, tuple | list) else [result]
    return [part for part in parts if torch.is_tensor(part)]


def _array(tensor: Any) -> Floats:
    values: Floats = tensor.detach().to("cpu", torch.float32).numpy()
    return values
