"""Going on from the state that a PyTorch module returns: a cache of keys and values, or an h.

Nothing here knows a library's classes. A state is any nest of containers and objects. Two runs of
different shapes show which axis of each of its tensors is the words', and which the tokens'.
"""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import torch

from neuromata.automata.arrays import Floats, Ints
from neuromata.neural.adapters.runner import Layout, calling, vectors_at
from neuromata.neural.adapters.torch_runner import TorchRunner, result_arrays

_SHAPES = (7, 3), (5, 4)
"""The words and tokens of the two runs. No size stays the same, and none is the other axis's."""


def resumers(runner: TorchRunner, layout: Layout, token: int) -> Iterator["TorchResumer"]:
    """The ways that may work, the quickest first. The caller must try them."""
    starts: list[Callable[[], Any]] = [lambda: None]
    if hasattr(getattr(runner.module, "config", None), "model_type"):
        from transformers import DynamicCache

        # A model's own cache drops what leaves a sliding window, which a shorter word needs.
        starts.insert(0, DynamicCache)
    for start in starts:
        try:
            resumer = TorchResumer(runner, layout, start, token)
        except Exception:  # a module that takes no state may say so in any way
            continue
        yield resumer
        if resumer.is_ragged:
            resumer.is_ragged = False
            yield resumer


@dataclass(frozen=True)
class _Part:
    """One tensor or number in a state."""

    axes: tuple[int, ...] = ()
    """That of the words, and then any that of the tokens. Without any, it is the same for all."""
    counts: bool = False
    """Whether it is the number of tokens so far."""

    @classmethod
    def of(cls, first: Any, second: Any) -> "_Part":
        first, second = torch.as_tensor(first), torch.as_tensor(second)
        sizes = list(zip(first.shape, second.shape, strict=True))
        if varying := [size for size in sizes if size[0] != size[1]]:
            due = list(zip(*_SHAPES, strict=True))[: len(varying)]
            return cls(tuple(sizes.index(size) for size, _ in zip(due, varying, strict=True)))
        if torch.equal(first, second):
            return cls()
        if (int(first), int(second)) != (_SHAPES[0][1], _SHAPES[1][1]):
            raise ValueError("a number changes in an unknown way")
        return cls(counts=True)


class TorchResumer:
    """A `Resumer`. Making one raises if the module returns no state that it takes again."""

    def __init__(
        self, runner: TorchRunner, layout: Layout, start: Callable[[], Any], token: int
    ) -> None:
        self._runner, self._layout, self._start = runner, layout, start
        self._takes = list(inspect.signature(runner.module.forward).parameters)
        self._name, self._key = self._takes[1], cast(Any, 1)
        self._always = {"use_cache": True} if "use_cache" in self._takes else {}
        result = runner.call(np.full(_SHAPES[0], token), False, self._always)[0]
        if isinstance(result, Mapping):
            (self._name,) = (key for key in result if key in self._takes[1:])
            self._key = self._name
        self._template, other = (self._call(np.full(shape, token))[0] for shape in _SHAPES)
        leaves = _leaves(self._template)
        self._parts = [_Part.of(*pair) for pair in zip(leaves, _leaves(other), strict=True)]
        self._examples = {
            number: _by_slot(leaf, part)[(0,) * len(part.axes)]
            for number, (leaf, part) in enumerate(zip(leaves, self._parts, strict=True))
            if part.axes
        }
        kinds = {len(self._parts[number].axes) for number in self._examples}
        self.needs_all, self.in_steps = max(kinds) == 2, 1 in kinds or layout.extra_places is None
        self.is_ragged = kinds == {2} and "attention_mask" in self._takes
        self.slot_bytes = sum(example.nbytes for example in self._examples.values())

    def reserve(self, slots: int) -> None:
        self._pools = {n: each.new_empty(slots, *each.shape) for n, each in self._examples.items()}

    def resume(self, tokens: Ints, past: Ints, new: Ints) -> tuple[Floats, Floats]:
        with calling(tokens):
            state, logits, vectors = self._call(tokens, past if past.size else None)
            for number, (leaf, part) in enumerate(zip(_leaves(state), self._parts, strict=True)):
                if len(part.axes) == 2:
                    self._pools[number][new] = _by_slot(leaf, part)[:, -new.shape[1] :]
                elif part.axes:
                    self._pools[number][new[:, -1]] = _by_slot(leaf, part)
        return logits, vectors

    def _call(self, tokens: Ints, past: Ints | None = None) -> tuple[Any, Floats, Floats]:
        runner, (count, length) = self._runner, tokens.shape
        given = {self._name: self._start()} if past is None else self._arguments(past, length)
        result, seen = runner.call(tokens, True, self._always | given)
        logits = self._layout.logits(runner.arranged(result_arrays(result), tokens), tokens)
        vectors = [
            [part for values, first, _ in seen for part in vectors_at(values, place, count, first)]
            for place in range(-length, 0)
        ]
        hidden = np.stack([np.hstack([np.zeros((count, 0), np.float32), *at]) for at in vectors], 1)
        return result[self._key], logits, hidden

    def _arguments(self, past: Ints, length: int) -> dict[str, Any]:
        """The state, and for pasts that are padded on the left what `generate` gives with it."""
        # Padding is masked, but must be finite, so it repeats the last token.
        device, parts = next(iter(self._pools.values())).device, iter(enumerate(self._parts))
        slots = torch.from_numpy(np.where(past < 0, past[:, -1:], past)).to(device)

        def filled(leaf: Any) -> Any:
            number, part = next(parts)
            if not part.axes:
                return leaf * 0 + past.shape[1] if part.counts else copy.deepcopy(leaf)
            if len(part.axes) == 2:
                kept = self._pools[number].index_select(0, slots.ravel())
                return kept.unflatten(0, slots.shape).movedim((0, 1), part.axes)
            return self._pools[number][slots[:, -1]].movedim(0, part.axes[0]).contiguous()

        shown = np.pad(past >= 0, ((0, 0), (0, length)), constant_values=True).astype(np.int64)
        places = {"cache_position": past.shape[1] + np.arange(length)}
        if self.is_ragged:
            places |= {"attention_mask": shown, "position_ids": shown.cumsum(1)[:, -length:] - 1}
        given = {k: torch.from_numpy(v).to(device) for k, v in places.items() if k in self._takes}
        return given | {self._name: _mapped(self._template, filled)}


def _by_slot(leaf: Any, part: _Part) -> Any:
    return leaf.movedim(part.axes, tuple(range(len(part.axes))))


def _leaves(state: Any) -> list[Any]:
    found: list[Any] = []
    _mapped(state, found.append)
    return found


def _mapped(state: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of a state, with each tensor and whole number changed."""
    if torch.is_tensor(state) or type(state) is int:
        return change(state)
    if isinstance(state, tuple | list):
        return getattr(state, "_make", type(state))([_mapped(item, change) for item in state])
    if type(state) is dict:
        return {key: _mapped(item, change) for key, item in state.items()}
    if not hasattr(state, "__dict__") or callable(state):
        return state
    twin = copy.copy(state)
    vars(twin).update(_mapped(vars(state), change))
    return twin
