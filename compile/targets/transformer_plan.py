"""What a compiled transformer holds where: its tokens, its layers and its residual stream.

The plan knows the size before any weight exists, and is the ground truth afterwards.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from neuromata.automata.alphabet import fresh_name, numbered
from neuromata.automata.arrays import Array, Floats, Ints
from neuromata.automata.kind_traits import END, kind_of
from neuromata.automata.machine import Deterministic
from neuromata.compile.targets.function_codes import Code, bit_count, bits_of
from neuromata.compile.targets.steps import Steps, answer_names, state_names
from neuromata.neural.architectures.transformer import Vocabulary

_LOGIT_GAP = 32.0
"""The answer's logit leads by this, so the others' probabilities vanish in float32."""
_IMPOSSIBLE = 60.0
"""A token of probability 0 has a logit this far below the least likely of the others."""

_HOLDS = {
    "first": "1 at the first place, and 0 elsewhere",
    "place": "cos and then sin of 2πt/2, 2πt/4, … for the place t, and 0 at the first place",
    "input": "the code of this place's symbol",
    "window": "the function that the last symbols apply to the states",
    "earlier": "what attention fetched; the MLP clears it, except in the last layer",
    "state": "the code of the machine's state, after the last layer",
    "answer": "the code of its answer, or a language model's state one-hot, after the last layer",
    "spare": "noise that depends on the token and the place, and that nothing reads",
}


@dataclass(frozen=True, eq=False)
class Answers:
    """How the last layer writes what the machine says, and how the head reads it."""

    vocabulary: Vocabulary
    of_step: Ints
    """The row of `codes` for each state and input, and in a last column for any other token."""
    size: int
    tokens: list[int]
    """The token of each row of `codes`, unless the machine is probabilistic."""
    probabilities: Floats | None

    @classmethod
    def of(cls, machine: Deterministic, steps: Steps) -> "Answers":
        states, chances = len(steps.targets), machine.tables.probabilities
        predicts = chances is not None
        outputs = answer_names(machine)
        if predicts:
            outputs = (*machine.inputs, fresh_name(END, machine.inputs))
        names = dict.fromkeys((*machine.inputs, *outputs))
        first, undefined = fresh_name("<start>", names), fresh_name("<undefined>", names)
        partial = not (machine.is_acceptor or machine.is_complete)
        token = numbered([*names, first, *[undefined] * partial])
        vocabulary = Vocabulary(
            kind="predictor" if predicts else machine.kind,
            tokens=tuple(token),
            inputs={name: token[name] for name in machine.inputs},
            outputs={name: token[name] for name in outputs},
            first=token[first],
            undefined=token.get(undefined),
        )
        if predicts:
            return cls(vocabulary, _entered(steps), states, [], chances)
        # Without a symbol, a Mealy machine has no answer, and names the first token instead.
        silent = [token[first]] * kind_of(machine).outputs_on_edges
        tokens = [*vocabulary.outputs.values(), *silent, *([token[undefined]] if partial else [])]
        idle = np.full(states, len(outputs)) if steps.shows is None else steps.shows
        of_step = np.column_stack([steps.answers, idle]) % len(tokens)
        return cls(vocabulary, of_step, bit_count(max(2, len(tokens))), tokens, None)

    @property
    def codes(self) -> Array:
        if self.probabilities is not None:
            return np.eye(self.size, dtype=np.int8)
        return bits_of(np.arange(len(self.tokens)), 2**self.size)

    @property
    def head(self) -> Floats:
        """(size, tokens): from a code to the logits."""
        head = np.zeros((self.size, len(self.vocabulary.tokens)))
        if self.probabilities is None:
            head[:, self.tokens] = self.codes.T * _LOGIT_GAP / (2 if self.size > 1 else 1)
            return head
        # After a word of probability 0 the model ends it.
        head[:, len(self.vocabulary.inputs)] = 1
        head[: len(self.probabilities), : self.probabilities.shape[1]] = self.probabilities
        with np.errstate(divide="ignore"):
            logits = np.log(head)
        least = np.min(logits, axis=1, where=head > 0, initial=0, keepdims=True)
        return np.asarray(np.maximum(logits, least - _IMPOSSIBLE))


def _entered(steps: Steps) -> Ints:
    """The targets, and a last column in which each state stays."""
    return np.column_stack([steps.targets, np.arange(len(steps.targets))])


@dataclass(frozen=True, eq=False)
class Plan:
    steps: Steps
    answers: Answers
    code: Code
    max_length: int
    spare: int = 0

    @property
    def entered(self) -> Ints:
        return _entered(self.steps)

    @property
    def periods(self) -> Ints:
        """The longest tells all places apart."""
        return 2 ** np.arange(1, bit_count(max(2, self.max_length)) + 1)

    @property
    def distances(self) -> list[int]:
        """How far back each layer attends. The last one reads the final symbol itself."""
        return [2**layer for layer in range(bit_count(self.max_length - 1))] + [1]

    @cached_property
    def blocks(self) -> dict[str, slice]:
        states, symbols = self.answers.of_step.shape
        sizes = {
            "first": 1,
            "place": 2 * bit_count(max(2, self.max_length)),
            "input": bit_count(symbols),
            "window": self.code.size,
            "earlier": self.code.size,
            "state": bit_count(states),
            "answer": self.answers.size,
            "spare": self.spare,
        }
        stops = zip(sizes.items(), accumulate(sizes.values()), strict=True)
        return {name: slice(stop - size, stop) for (name, size), stop in stops}

    @property
    def features(self) -> int:
        return int(self.blocks["spare"].stop)

    @property
    def width(self) -> int:
        """One coordinate more keeps the stream's mean at zero."""
        return self.features + 1

    @property
    def neurons(self) -> int:
        """Two for each gate, and two to clear each bit. GPT-2's layers are all equally large."""
        composing = 2 * self.code.gates + 4 * self.code.size
        return max(2 * self.answers.of_step.size, composing * (len(self.distances) > 1))

    @property
    def parameters(self) -> int:
        width, rows = self.width, 2 * len(self.answers.vocabulary.tokens) + self.max_length + 3
        layer = 4 * width**2 + (2 * width + 1) * self.neurons + 9 * width
        return rows * width + len(self.distances) * layer

    def ground_truth(self, machine: Deterministic) -> dict[str, Any]:
        states, symbols = self.answers.of_step.shape
        tokens = self.answers.vocabulary.tokens
        state_codes = bits_of(np.arange(states), states).tolist()
        input_codes = bits_of(np.arange(symbols - 1), symbols).tolist()
        answer_codes = self.answers.codes[: len(self.answers.tokens)].tolist()
        *composing, _ = self.distances
        return {
            "blocks": {
                name: {"start": block.start, "stop": block.stop, "holds": _HOLDS[name]}
                for name, block in self.blocks.items()
            },
            "layers": [
                *({"attends_back": distance, "window": 2 * distance} for distance in composing),
                {"attends_back": 1, "window": 2 ** len(composing)},
            ],
            "window_code": self.code.ground_truth(),
            "states": [
                {"name": name, "code": code}
                for name, code in zip(state_names(machine), state_codes, strict=True)
            ],
            "inputs": dict(zip(machine.inputs, input_codes, strict=True)),
            "answers": {
                tokens[n]: code for n, code in zip(self.answers.tokens, answer_codes, strict=True)
            },
        }
