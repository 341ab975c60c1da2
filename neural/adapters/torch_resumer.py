"""Resuming a PyTorch module from the state that it returns: keys and values, or a recurrent h.

A state may be any nest of containers and objects; its *leaves* are the tensors and whole numbers in
it. Two runs of different shapes show which axis of each leaf runs over the words, and which over
the tokens. So a state can be cut into *slots*, one for each token of each word, and the state of a
new batch can be put together from any slots.
"""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch

from neuromata.automata.arrays import Floats, Ints
from neuromata.neural.adapters.runner import calling, vectors_at
from neuromata.neural.adapters.torch_runner import TorchRunner

_WORDS, _TOKENS = (7, 5), (3, 4)
"""The words and tokens of the two runs. All four sizes differ, so each identifies its axis."""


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


class _Leaf:
    """One leaf of a state, from its values in the two runs, with the pool that holds its slots."""

    def __init__(self, first: Any, second: Any) -> None:
        first, second = torch.as_tensor(first), torch.as_tensor(second)
        sizes = list(zip(first.shape, second.shape, strict=True))
        varying = sum(one != other for one, other in sizes)
        self.axes = tuple(sizes.index(pair) for pair in (_WORDS, _TOKENS)[:varying])
        """Its axis of words, and then any axis of tokens. A leaf with neither is shared by all."""
        self._counts_tokens = not varying and not torch.equal(first, second)
        if varying > 2 or (self._counts_tokens and (int(first), int(second)) != _TOKENS):
            raise ValueError("a part of the state changes in an unknown way")
        self.one_slot = first.movedim(self.axes, tuple(range(varying)))[(0,) * varying]

    def reserve(self, slots: int) -> None:
        self.pool = self.one_slot.new_empty(slots, *self.one_slot.shape)

    def store(self, value: Any, slots: Ints) -> None:
        """Keep this leaf's `value` after a run in the (words, new tokens) slots."""
        if len(self.axes) == 2:
            self.pool[slots] = value.movedim(self.axes, (0, 1))[:, -slots.shape[1] :]
        elif self.axes:
            self.pool[slots[:, -1]] = value.movedim(self.axes[0], 0)

    def gather(self, template: Any, slots: Any) -> Any:
        """Return this leaf's value for a batch whose pasts are in the (words, tokens) slots."""
        if len(self.axes) == 2:
            kept = self.pool.index_select(0, slots.ravel())
            return kept.unflatten(0, slots.shape).movedim((0, 1), self.axes)
        if self.axes:
            return self.pool[slots[:, -1]].movedim(0, self.axes[0]).contiguous()
        if self._counts_tokens:
            return template * 0 + slots.shape[1]  # an int or a tensor, as the template is
        return copy.deepcopy(template)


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
        # The state comes second among the arguments and the results, or has one name in both.
        self._name = self._takes[1]
        self._key: int | str = 1
        self._always = {"use_cache": True} if "use_cache" in self._takes else {}
        batches = [np.full(shape, token) for shape in zip(_WORDS, _TOKENS, strict=True)]
        result = runner.call(batches[0], self._always, watched=False)[0]
        if isinstance(result, Mapping):
            (self._name,) = (key for key in result if key in self._takes[1:])
            self._key = self._name
        self._template, other = (self._call(tokens)[0] for tokens in batches)
        pairs = zip(_values_in(self._template), _values_in(other), strict=True)
        self._leaves = [_Leaf(first, second) for first, second in pairs]
        self._pooled = [leaf for leaf in self._leaves if leaf.axes]
        ranks = {len(leaf.axes) for leaf in self._pooled}
        self.needs_whole_past = max(ranks) == 2
        self.takes_one_token = 1 in ranks or runner.layout.extra_places is None
        self.pads_past = ranks == {2} and "attention_mask" in self._takes
        self.slot_bytes = sum(leaf.one_slot.nbytes for leaf in self._pooled)

    def reserve(self, slots: int) -> None:
        for leaf in self._pooled:
            leaf.reserve(slots)

    def resume(self, tokens: Ints, past: Ints, new: Ints) -> tuple[Floats, Floats]:
        """Return the model's numbers and hidden vectors after each of (words, length) tokens.

        `past` has the slots of the tokens before them, with −1 to the left of a short row, and
        `new` has the slots to fill.
        """
        with calling(tokens):
            state, logits, vectors = self._call(tokens, past if past.size else None)
            for leaf, value in zip(self._leaves, _values_in(state), strict=True):
                leaf.store(value, new)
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
        device = self._pooled[0].pool.device
        # Padding is masked, but must be finite, so it repeats the last token.
        slots = torch.from_numpy(np.where(past < 0, past[:, -1:], past)).to(device)
        shown = np.pad(past >= 0, ((0, 0), (0, length)), constant_values=True).astype(np.int64)
        places = {"cache_position": past.shape[1] + np.arange(length)}
        if self.pads_past:
            places |= {"attention_mask": shown, "position_ids": shown.cumsum(1)[:, -length:] - 1}
        given = {k: torch.from_numpy(v).to(device) for k, v in places.items() if k in self._takes}
        leaves = iter(self._leaves)
        state = _mapped(self._template, lambda value: next(leaves).gather(value, slots))
        return given | {self._name: state}


def _values_in(state: Any) -> list[Any]:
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
