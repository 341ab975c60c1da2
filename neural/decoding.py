"""What a network's readout units say."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neuromata.automata.arrays import Bools, Floats, Ints

# In place of an output index:
SILENT = -1
UNDEFINED = -2
FORBIDDEN = -3
RUNAWAY = -4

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
    """The logits of some tokens and, given one that means no answer, the control "defined"."""
    scores = logits[..., outputs]
    if undefined is None:
        return scores
    defined = scores.max(axis=-1, initial=-np.inf) - logits[..., undefined]
    return np.concatenate([scores, defined[..., None]], axis=-1)


@dataclass(frozen=True)
class Reading:
    """For each of a batch of states. An acceptor's output is 1 to accept and 0 to reject."""

    output: Ints
    accepting: Bools
    advance: Bools

    @classmethod
    def of(cls, labels: Ints) -> "Reading":
        return cls(labels // 4, labels % 2 == 1, labels % 4 >= 2)

    @property
    def labels(self) -> Ints:
        """One number for all that was said, so that readings compare at once."""
        return (
            np.where(self.output < SILENT, 0, self.accepting + 2 * self.advance) + 4 * self.output
        )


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
    patience: int


@dataclass(frozen=True)
class Decoder:
    """A unit is low up to `low` and high above `high`. Anything between is forbidden."""

    acceptor: bool
    controls: tuple[str, ...] = ()
    low: float = 0.0
    high: float = 0.0
    exclusive: bool = False
    """Whether exactly one output unit must be high. If not, the largest wins."""

    def read(self, scores: Floats) -> Reading:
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
        """How far each readout is from saying something else."""
        count = scores.shape[1] - len(self.controls)
        if self.exclusive or count < 2:
            nearest: Floats = np.abs(scores - (self.low + self.high) / 2).min(axis=1)
            return nearest
        runners = np.partition(scores[:, :count], -2, axis=1)
        return runners[:, -1] - runners[:, -2]

    def layout(self, units: int, epsilon: int, patience: int) -> Layout:
        count = units - len(self.controls)
        places = {name: count + place for place, name in enumerate(self.controls)}
        advance, write, defined = (places.get(name, -1) for name in ("advance", "write", "defined"))
        binary, low, high = (
            self.acceptor and count == 1,
            np.float32(self.low),
            np.float32(self.high),
        )
        return Layout(
            count,
            units,
            binary,
            self.exclusive,
            low,
            high,
            advance,
            write,
            defined,
            epsilon,
            patience,
        )
