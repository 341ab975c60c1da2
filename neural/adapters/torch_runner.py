"""Calling a PyTorch module: the forms of input that modules take, and the results they give."""

import inspect
import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch

from neuromata.automata.arrays import Floats, Ints
from neuromata.neural.adapters.runner import CallError, Results, Runner, vectors_at
from neuromata.neural.adapters.torch_copy import evaluating
from neuromata.neural.adapters.vocabulary import Vocabulary

_REARRANGING = re.compile(
    "(Unsafe)?View|Reshape|Select|Slice|Index|Squeeze|Unsqueeze|Transpose|Permute|Clone|Alias|Stack"
)
_EXTRAS = {
    "len": "the lengths",
    "batch_size": "the number of words",
    "pad.*mask": "all false",
    "mask": "all true",
    "": "None",
}
"""What a further argument of `forward` is given, by a part of its name."""


def input_widths(module: Any) -> list[int]:
    """The sizes that its layers take, the likeliest first layer first."""
    names = "num_embeddings", "input_size", "in_features", "in_channels"
    sizes = [getattr(part, name, None) for part in module.modules() for name in names]
    sizes += [weight.shape[-1] for weight in module.parameters() if weight.dim() == 2]
    return list(dict.fromkeys(size for size in sizes if isinstance(size, int)))


def runners(module: Any, vocabulary: Vocabulary) -> Iterator["TorchRunner"]:
    """The ways to call a module, the usual ones first."""
    tokens, trial = vocabulary.size, vocabulary.encode(np.zeros((1, 1), np.int64))
    widths = [width for width in input_widths(module) if width >= tokens]
    forms = [None, *dict.fromkeys([tokens, *widths[:2]]), 0]
    if _takes_integers(TorchRunner(module, trial)):
        forms = [None]  # if a token is then out of range, floats must not hide that
    for singly, time_first, width in itertools.product((False, True), (False, True), forms):
        yield TorchRunner(module, trial, one_hot=width, time_first=time_first, singly=singly)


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

    @cached_property
    def squash(self) -> str | None:
        """Autograd's record shows it, for scripted modules too."""
        with torch.inference_mode(False), torch.enable_grad(), evaluating(self.module):
            given, extras = self.arguments(self.trial)
            try:
                step = result_tensors(self.module(given, **extras))[0].grad_fn
            except Exception:  # it cannot be differentiated, or not on so short a word
                return None
        while step is not None and _REARRANGING.match(step.name()):
            step = step.next_functions[0][0]
        found = step and re.match("Sigmoid|Softmax", step.name())
        return found[0].lower() if found else None

    @property
    def assumptions(self) -> tuple[str, ...]:
        extras = (f"forward's {name!r} is {meaning}" for name, meaning in self._extras.items())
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
        values: dict[str, Callable[[], Any]] = {
            "the lengths": lambda: torch.full(tokens.shape[:1], tokens.shape[1]),
            "the number of words": lambda: len(tokens),
            "all false": lambda: torch.zeros(tokens.shape, dtype=torch.bool, device=device),
            "all true": lambda: torch.ones(tokens.shape, dtype=torch.bool, device=device),
            "None": lambda: None,
        }
        extras = {name: values[meaning]() for name, meaning in self._extras.items()}
        return torch.from_numpy(self.encoded(tokens)).to(device, dtype), extras

    def _forward(self, tokens: Ints, place: int | None) -> tuple[Results, Results]:
        """The hidden vectors are the recurrent layers' outputs and the last linear one's input."""
        seen: dict[object, tuple[Any, int, bool]] = {}

        def note_linear(_: Any, arguments: tuple[Any, ...], __: Any) -> None:
            seen["head"] = arguments[0] if arguments else None, -1, self.time_first

        def note_recurrent(part: Any, _: Any, result: Any) -> None:
            first = not getattr(part, "batch_first", True)
            seen[part] = result[0] if isinstance(result, tuple) else result, place or -1, first

        with ExitStack() as hooks, torch.no_grad(), evaluating(self.module):
            # With the user's seed in every call, a model that draws numbers would seem not to.
            torch.default_generator.manual_seed(next(self._calls))
            for part in () if place is None else self.module.modules():
                if isinstance(part, torch.nn.Linear):
                    hooks.enter_context(part.register_forward_hook(note_linear))
                elif isinstance(part, torch.nn.RNNBase | torch.nn.RNNCellBase):
                    hooks.enter_context(part.register_forward_hook(note_recurrent))
            given, extras = self.arguments(tokens)
            results = result_arrays(self.module(given, **extras))
        vectors = [
            vectors_at(_array(tensor), at, len(tokens), first)
            for tensor, at, first in seen.values()
            if torch.is_tensor(tensor)
        ]
        return results, list(itertools.chain(*vectors))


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
