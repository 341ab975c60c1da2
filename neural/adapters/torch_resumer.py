"""Resuming a PyTorch module from the state that it returns: keys and values, or a recurrent h.

A state may be any nest of containers and objects; its *leaves* are the tensors and whole numbers in
it. Two runs of different shapes show which axis of each leaf runs over the words, and which over
the tokens. So a state can be cut into *slots*, one for each token of each word, and the state of a
new batch can be put together from any slots.
"""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from neuromata.automata.arrays import Floats, Ints
from neuromata.neural.adapters.runner import calling, vectors_at
from neuromata.neural.adapters.torch_runner import TorchRunner

_SHAPES = (7, 3), (5, 4)
"""The (words, tokens) of the two runs. All four sizes differ, so each identifies its axis."""


def resumers(runner: TorchRunner, token: int) -> Iterator["Resumer"]:
    """Yield the ways of resuming that may work, the quickest first. The caller must test them."""
    starts: list[Callable[[], Any]] = [lambda: None]
    if hasattr(getattr(runner.module, "config", None), "model_type"):
        from transformers import DynamicCache

        # A model's own cache drops what leaves a sliding window, which a shorter word needs.
        starts.insert(0, DynamicCache)
    for start in starts:
        try:
            resumer = Resumer(runner, start, token)
        except Exception:  # a module that takes no state may say so in any way
            continue
        yield resumer
        if resumer.pads_past:
            resumer.pads_past = False
            yield resumer


@dataclass(frozen=True)
class _LeafShape:
    """How one leaf of a state depends on the batch."""

    axes: tuple[int, ...] = ()
    """Its axis of words, and then any axis of tokens. A leaf with neither is shared by all."""
    counts_tokens: bool = False

    @classmethod
    def of(cls, first: Any, second: Any) -> "_LeafShape":
        first, second = torch.as_tensor(first), torch.as_tensor(second)
        sizes = list(zip(first.shape, second.shape, strict=True))
        if varying := [size for size in sizes if size[0] != size[1]]:
            due = list(zip(*_SHAPES, strict=True))[: len(varying)]
            return cls(tuple(sizes.index(size) for size, _ in zip(due, varying, strict=True)))
        if torch.equal(first, second):
            return cls()
        if (int(first), int(second)) != (_SHAPES[0][1], _SHAPES[1][1]):
            raise ValueError("a number changes in an unknown way")
        return cls(counts_tokens=True)

    def by_slot(self, leaf: Any) -> Any:
        return leaf.movedim(self.axes, tuple(range(len(self.axes))))


class Resumer:
    """Runs a module from stored slots, and stores the slots of the new tokens.

    Making one raises if the module returns no state that its `forward` takes again.
    """

    needs_whole_past: bool
    """Whether it needs the slot of every earlier token, and not only that of the last."""
    takes_one_token: bool
    """Whether each run must be of one token, since it shows nothing of earlier places."""
    pads_past: bool
    """Whether the words of one run may have pasts of different lengths."""

    def __init__(self, runner: TorchRunner, start: Callable[[], Any], token: int) -> None:
        self._runner, self._start = runner, start
        self._takes = list(inspect.signature(runner.module.forward).parameters)
        # The state is the second argument and result, or has the same name as both.
        self._name = self._takes[1]
        self._key: int | str = 1
        self._always = {"use_cache": True} if "use_cache" in self._takes else {}
        result = runner.call(np.full(_SHAPES[0], token), self._always, watched=False)[0]
        if isinstance(result, Mapping):
            (self._name,) = (key for key in result if key in self._takes[1:])
            self._key = self._name
        self._template, other = (self._call(np.full(shape, token))[0] for shape in _SHAPES)
        leaves = _leaves(self._template)
        self._parts = [_LeafShape.of(*pair) for pair in zip(leaves, _leaves(other), strict=True)]
        self._examples = {
            number: part.by_slot(leaf)[(0,) * len(part.axes)]
            for number, (leaf, part) in enumerate(zip(leaves, self._parts, strict=True))
            if part.axes
        }
        ranks = {len(self._parts[number].axes) for number in self._examples}
        self.needs_whole_past = max(ranks) == 2
        self.takes_one_token = 1 in ranks or runner.layout.extra_places is None
        self.pads_past = ranks == {2} and "attention_mask" in self._takes
        self.slot_bytes = sum(example.nbytes for example in self._examples.values())

    def reserve(self, slots: int) -> None:
        self._pools = {n: each.new_empty(slots, *each.shape) for n, each in self._examples.items()}

    def resume(self, tokens: Ints, past: Ints, new: Ints) -> tuple[Floats, Floats]:
        """Return the model's numbers and hidden vectors after each of (words, length) tokens.

        `past` has the slots of the tokens before them, with −1 to the left of a short row, and
        `new` has the slots to fill.
        """
        with calling(tokens):
            state, logits, vectors = self._call(tokens, past if past.size else None)
            for number, (leaf, part) in enumerate(zip(_leaves(state), self._parts, strict=True)):
                if len(part.axes) == 2:
                    self._pools[number][new] = part.by_slot(leaf)[:, -new.shape[1] :]
                elif part.axes:
                    self._pools[number][new[:, -1]] = part.by_slot(leaf)
        return logits, vectors

    def _call(self, tokens: Ints, past: Ints | None = None) -> tuple[Any, Floats, Floats]:
        runner, (count, length) = self._runner, tokens.shape
        given = {self._name: self._start()} if past is None else self._arguments(past, length)
        result, seen = runner.call(tokens, self._always | given, watched=True)
        logits = runner.logits_in(result, tokens)
        vectors = [
            [part for values, first, _ in seen for part in vectors_at(values, place, count, first)]
            for place in range(-length, 0)
        ]
        hidden = np.stack([np.hstack([np.zeros((count, 0), np.float32), *at]) for at in vectors], 1)
        return result[self._key], logits, hidden

    def _arguments(self, past: Ints, length: int) -> dict[str, Any]:
        """Return the state in these slots, with the mask and positions that `generate` passes."""
        # Padding is masked, but must be finite, so it repeats the last token.
        device, parts = next(iter(self._pools.values())).device, iter(enumerate(self._parts))
        slots = torch.from_numpy(np.where(past < 0, past[:, -1:], past)).to(device)

        def filled(leaf: Any) -> Any:
            number, part = next(parts)
            if not part.axes:
                return leaf * 0 + past.shape[1] if part.counts_tokens else copy.deepcopy(leaf)
            if len(part.axes) == 2:
                kept = self._pools[number].index_select(0, slots.ravel())
                return kept.unflatten(0, slots.shape).movedim((0, 1), part.axes)
            return self._pools[number][slots[:, -1]].movedim(0, part.axes[0]).contiguous()

        shown = np.pad(past >= 0, ((0, 0), (0, length)), constant_values=True).astype(np.int64)
        places = {"cache_position": past.shape[1] + np.arange(length)}
        if self.pads_past:
            places |= {"attention_mask": shown, "position_ids": shown.cumsum(1)[:, -length:] - 1}
        given = {k: torch.from_numpy(v).to(device) for k, v in places.items() if k in self._takes}
        return given | {self._name: _mapped(self._template, filled)}


def _leaves(state: Any) -> list[Any]:
    found: list[Any] = []
    _mapped(state, found.append)
    return found


def _mapped(state: Any, change: Callable[[Any], Any]) -> Any:
    """Return a copy of a state in which each leaf is changed."""
    if torch.is_tensor(state) or type(state) is int:
        return change(state)
    if isinstance(state, tuple | list):
        return getattr(state, "_make", type(state))([_mapped(item, change) for item in state])
    if type(state) is dict:
        return {key: _mapped(item, change) for key, item in state.items()}
    if not hasattr(state, "__dict__") or callable(state):
        return state
    changed = copy.copy(state)
    vars(changed).update(_mapped(vars(state), change))
    return changed
