"""Turning the scores of a network's readout units into its answer.

The readout has a unit for each output, or an acceptor's one or two logits, and then any control
units. A `Decoder` knows the thresholds. It gives the index of an output, or a negative code.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neuromata.automata.arrays import Bools, Floats, Ints

SILENT = -1
"""The step writes no output. The codes below this one end the run."""
UNDEFINED = -2
"""The machine has no such transition."""
FORBIDDEN = -3
"""A unit is neither low nor high, or not exactly one output is high."""
RUNAWAY = -4
"""The network makes ε-moves without end."""

CONTROLS = ("advance", "write", "accepting", "defined")
"""Optional units after the outputs, each high in the ordinary case.

The first two are the paper's y_U and y_Y. Without the last two, a missing transition would look
the same as a silent trap.
"""


def chances_of(logits: Floats) -> Floats:
    """Return the softmax over the last axis. A lone logit z counts as the pair (0, z)."""
    pair = logits if logits.shape[-1] > 1 else np.concatenate([0 * logits, logits], axis=-1)
    weights: Floats = np.exp(pair - pair.max(axis=-1, keepdims=True))
    weights /= np.einsum("...i->...", weights)[..., None]
    return weights


def output_scores(logits: Floats, outputs: list[int], undefined: int | None) -> Floats:
    """Return the readout units of a model that has a logit for each token.

    They are the logits of the `outputs`. If the token `undefined` stands for a missing transition,
    the control "defined" follows, which is the lead of the best output over that token.
    """
    scores = logits[..., outputs]
    if undefined is None:
        return scores
    defined = scores.max(axis=-1, initial=-np.inf) - logits[..., undefined]
    return np.concatenate([scores, defined[..., None]], axis=-1)


@dataclass(frozen=True)
class Reading:
    """A network's answer in each of a batch of states."""

    output: Ints
    """An index into the outputs, or a negative code. An acceptor's is 1 or 0."""
    accepting: Bools
    advance: Bools
    """Whether the next step reads a symbol, and is no ε-move."""

    @classmethod
    def of(cls, labels: Ints) -> "Reading":
        """Return the reading that has these `labels`."""
        return cls(labels // 4, labels % 2 == 1, labels % 4 >= 2)

    @property
    def labels(self) -> Ints:
        """Each answer as one number, so that two readings compare in one operation."""
        flags = np.where(self.output < SILENT, 0, self.accepting + 2 * self.advance)
        return 4 * self.output + flags


class Layout(NamedTuple):
    """A `Decoder` for kernels. Controls are positions among the readout units, or −1."""

    outputs: int
    units: int
    binary: bool
    exclusive: bool
    low: np.float32
    high: np.float32
    advance: int
    write: int
    defined: int
    epsilon: int
    most_epsilon_moves: int


@dataclass(frozen=True)
class Decoder:
    """Reads scores. A unit is low up to `low` and high above `high`; between, it is forbidden."""

    acceptor: bool
    controls: tuple[str, ...] = ()
    low: float = 0.0
    high: float = 0.0
    exclusive: bool = False
    """Whether exactly one output unit must be high. If not, the largest wins."""

    def read(self, scores: Floats) -> Reading:
        """Return the answer for each row of scores."""
        count = scores.shape[1] - len(self.controls)
        high, low = scores > np.float32(self.high), scores <= np.float32(self.low)
        output: Ints
        if self.acceptor and count == 1:
            output = np.where(high[:, 0] | low[:, 0], high[:, 0], FORBIDDEN)
        else:
            output = scores[:, :count].argmax(axis=1) if count else np.full(len(scores), FORBIDDEN)
            if self.exclusive:
                clear = (low[:, :count].sum(axis=1) == count - 1) & high[:, :count].any(axis=1)
                output[~clear] = FORBIDDEN
            elif count:
                output[np.isnan(scores[np.arange(len(scores)), output])] = FORBIDDEN
        on = dict.fromkeys(CONTROLS, np.ones(len(scores), bool))
        if self.controls:
            on |= {name: ~low[:, count + place] for place, name in enumerate(self.controls)}
            output[~on["write"]] = SILENT
            output[~(high | low)[:, count:].all(axis=1)] = FORBIDDEN
            output[~on["defined"]] = UNDEFINED
        accepting = output == 1 if self.acceptor else on["accepting"] & (output >= SILENT)
        return Reading(output, accepting & on["advance"], on["advance"])

    def margin(self, scores: Floats) -> Floats:
        """Return how far each row of scores is from giving another answer."""
        count = scores.shape[1] - len(self.controls)
        if self.exclusive or count < 2:
            nearest: Floats = np.abs(scores - (self.low + self.high) / 2).min(axis=1)
            return nearest
        ranked = np.partition(scores[:, :count], -2, axis=1)
        return ranked[:, -1] - ranked[:, -2]

    def why_forbidden(self, scores: Floats) -> str:
        """Return, for a message, why one state's scores spell no answer."""
        unclear = scores[~((scores <= self.low) | (scores > self.high))]
        if not unclear.size:
            return "not exactly one output unit is high, which is forbidden"
        interval = f"({self.low:.4g}, {self.high:.4g})"
        return f"an output unit is {unclear[0]:.4g}, in the forbidden interval {interval}"

    def layout(self, units: int, epsilon: int, most_epsilon_moves: int) -> Layout:
        """Return this decoder for a kernel, given the number of readout units and the ε line."""
        count = units - len(self.controls)
        places = {name: count + place for place, name in enumerate(self.controls)}
        advance, write, defined = (places.get(name, -1) for name in ("advance", "write", "defined"))
        binary, bands = self.acceptor and count == 1, (np.float32(self.low), np.float32(self.high))
        return Layout(
            count,
            units,
            binary,
            self.exclusive,
            *bands,
            advance,
            write,
            defined,
            epsilon,
            most_epsilon_moves,
        )
