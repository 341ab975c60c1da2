"""Computing each prefix of a causal model once, by going on from what the model kept of it.

The prefixes form a tree. A *slot* holds what the model keeps for one node: that token's keys and
values, or a recurrent state. Slots are bounded, and those used longest ago give way. Scores are
small, so they outlast their slots.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from neuromata.automata.arrays import Floats, Ints

_MOST_BYTES = 2**30
"""Of all slots: the keys and values of 29,000 tokens of distilgpt2."""
_MOST_NODES, _MOST_SCORES = 2**20, 2**26
"""The tree starts afresh before it outgrows either."""
_LONGEST_STEPPED = 1024
"""A longer word is quicker in one run than in a call for each token."""


class Resumer(Protocol):
    """Runs a model from what it kept earlier, and keeps what it computes now."""

    @property
    def slot_bytes(self) -> int: ...

    @property
    def needs_all(self) -> bool:
        """Whether it needs the slot of every earlier token, and not only that of the last."""

    @property
    def in_steps(self) -> bool:
        """Whether it must be given one token at a time."""

    @property
    def is_ragged(self) -> bool:
        """Whether the pasts in one batch may have different lengths."""

    def reserve(self, slots: int) -> None: ...

    def resume(self, tokens: Ints, past: Ints, new: Ints) -> tuple[Floats, Floats]:
        """The model's numbers and hidden vectors after each of (words, length) tokens.

        `past` has the slots of the tokens before, with −1 to the left of a short row.
        """


class PrefixCache:
    """`scores` makes `width` scores of the model's numbers. A run takes at most `batch` tokens."""

    def __init__(
        self, resumer: Resumer, scores: Callable[[Floats], Floats], width: int, batch: int
    ) -> None:
        self._resumer, self._convert, self._batch = resumer, scores, batch
        self._most_nodes = min(_MOST_NODES, _MOST_SCORES // width)
        self._room = min(_MOST_BYTES // resumer.slot_bytes, self._most_nodes) // 2
        """The slots that one batch of words may need. As many more keep older prefixes."""
        resumer.reserve(2 * self._room)
        # Memory is taken only as these are filled.
        self._scores = np.empty((self._most_nodes + 1, width), np.float32)
        self._vectors: Floats | None = None
        self._forget()

    def _forget(self) -> None:
        self._children: dict[tuple[int, int], int] = {}
        self._slots = np.full(self._most_nodes + 1, -1, np.int32)
        self._known = np.zeros(self._most_nodes + 1, bool)
        self._owners, self._used = np.zeros((2, 2 * self._room), np.int32)
        self._free, self._clock, self._is_whole = np.arange(2 * self._room), 0, True

    def most_words(self, length: int) -> int:
        """How many words of so many tokens can be held at once."""
        if self._resumer.in_steps and length > _LONGEST_STEPPED:
            return 0
        held = self._room // (length if self._resumer.needs_all else 2)
        return min(held, self._most_nodes // length)

    def run(self, tokens: Ints, hidden: bool) -> tuple[Floats, Floats | None]:
        """The scores after each token of words that are padded with −1, and each word's vector."""
        size, scores, vectors = self.most_words(tokens.shape[1]), [], []
        for some in (tokens[first : first + size] for first in range(0, len(tokens), size)):
            if not self._is_whole or len(self._children) + some.size > self._most_nodes:
                self._forget()
            self._is_whole = False  # Ctrl-C or an error may leave a slot half written
            paths, lengths = self._paths(some), np.count_nonzero(some >= 0, axis=1)
            ends = paths[np.arange(len(paths)), lengths - 1]
            while len(
                rows := np.flatnonzero(self._slots[ends] < 0 if hidden else ~self._known[ends])
            ):
                depths = self._held_depths(paths)
                self._advance(some[rows], paths[rows], depths[rows], lengths[rows])
            self._is_whole = True
            scores.append(self._scores[paths[some >= 0]])
            if hidden and self._vectors is not None:
                vectors.append(self._vectors[self._slots[ends]])
        return np.concatenate(scores), np.concatenate(vectors) if vectors else None

    def _paths(self, tokens: Ints) -> Ints:
        """The node after each token, and past a word's end the root, 0, which has no slot."""
        children, paths = self._children, []
        for word in tokens.tolist():
            node = 0
            for token in word:
                node = 0 if token < 0 else children.setdefault((node, token), len(children) + 1)
                paths.append(node)
        return np.array(paths).reshape(tokens.shape)

    def _held_depths(self, paths: Ints) -> Ints:
        """The length from which each word can go on. What that needs is marked as just used."""
        slots, places = self._slots[paths], np.arange(1, paths.shape[1] + 1)
        held = slots >= 0
        if self._resumer.needs_all:
            depths = np.logical_and.accumulate(held, axis=1).sum(axis=1)
        else:
            depths = (held * places).max(axis=1)
            held &= places == depths[:, None]
        self._clock += 1
        self._used[slots[held]] = self._clock
        return np.asarray(depths)

    def _advance(self, tokens: Ints, paths: Ints, depths: Ints, lengths: Ints) -> None:
        """Run the model once, on the largest block of new tokens that it takes together."""
        resumer, rests = self._resumer, lengths - depths
        # Of the words that share their next node, the longest goes first and the others wait.
        order = np.argsort(-rests, kind="stable")
        rows = order[np.sort(np.unique(paths[order, depths[order]], return_index=True)[1])]
        if not (resumer.is_ragged and depths.min()):
            rows = rows[depths[rows] == depths.min()]
        areas = rests[rows] * np.arange(1, len(rows) + 1)
        width = 1 if resumer.in_steps else min(int(rests[rows[areas.argmax()]]), self._batch)
        rows = rows[rests[rows] >= width]
        # The model copies the past, so a batch has only as many rows as leave room for that.
        copied = (int(depths[rows].max()) + width) * 2 if resumer.needs_all else 1
        rows = rows[np.argsort(depths[rows], kind="stable")]
        rows = rows[: max(1, min(self._batch // width, self._room // copied))][:, None]
        ahead = depths[rows] + np.arange(width)
        behind = depths[rows] + np.arange(-int(depths[rows].max()), 0)
        past = np.where(behind >= 0, self._slots[paths[rows, behind]], -1)
        nodes = paths[rows, ahead]
        self._allocate(nodes[self._slots[nodes] < 0])
        numbers, vectors = resumer.resume(tokens[rows, ahead], past, self._slots[nodes])
        self._scores[nodes], self._known[nodes] = self._convert(numbers), True
        if self._vectors is None:
            self._vectors = np.empty((2 * self._room, vectors.shape[2]), np.float32)
        self._vectors[self._slots[nodes]] = vectors

    def _allocate(self, nodes: Ints) -> None:
        if len(self._free) < len(nodes):
            count = max(len(nodes), self._room // 4)
            self._used[self._free] = 0
            self._free = np.argsort(self._used, kind="stable")[:count]
            self._slots[self._owners[self._free]], self._owners[self._free] = -1, 0
        slots, self._free = self._free[: len(nodes)], self._free[len(nodes) :]
        self._slots[nodes], self._owners[slots], self._used[slots] = slots, nodes, self._clock
