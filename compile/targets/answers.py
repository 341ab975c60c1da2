"""The tokens of a compiled checkpoint, and how its head turns the machine's answer into one."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neuromata.automata.alphabet import fresh_name, numbered
from neuromata.automata.arrays import Array, Floats, Ints
from neuromata.automata.kind_traits import END, kind_of
from neuromata.automata.machine import Deterministic
from neuromata.compile.targets.function_codes import bit_count, bits_of
from neuromata.compile.targets.steps import Steps, answer_names, state_names
from neuromata.neural.checkpoints.tokens import TokenTable

_LOGIT_GAP = 32.0
"""The answer's logit leads by this, so the others' probabilities vanish in float32."""
_IMPOSSIBLE = 60.0
"""A token of probability 0 has a logit this far below the least likely of the others."""

HOLDS = {
    "state": "the code of the machine's state, after the last layer",
    "answer": "the code of its answer, or a language model's state one-hot, after the last layer",
}
"""The blocks of the stream in which every checkpoint ends."""


@dataclass(frozen=True, eq=False)
class Answers:
    """How the last layer writes what the machine says, and how the head reads it."""

    vocabulary: TokenTable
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
        vocabulary = TokenTable(
            kind="predictor" if predicts else machine.kind,
            tokens=tuple(token),
            inputs={name: token[name] for name in machine.inputs},
            outputs={name: token[name] for name in outputs},
            first=token[first],
            undefined=token.get(undefined),
        )
        if predicts:
            return cls(vocabulary, steps.entered, states, [], chances)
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

    def with_fillers(self, count: int) -> "Answers":
        tokens = self.vocabulary.tokens
        names = (fresh_name(f"<filler{number + 1}>", tokens) for number in range(count))
        fillers = tuple(range(len(tokens), len(tokens) + count))
        vocabulary = replace(self.vocabulary, tokens=(*tokens, *names), fillers=fillers)
        return replace(self, vocabulary=vocabulary)

    def ground_truth(self, machine: Deterministic) -> dict[str, Any]:
        names, tokens = state_names(machine), self.vocabulary.tokens
        states = zip(names, bits_of(np.arange(len(names)), len(names)).tolist(), strict=True)
        answers = zip(self.tokens, self.codes[: len(self.tokens)].tolist(), strict=True)
        return {
            "states": [{"name": name, "code": code} for name, code in states],
            "answers": {tokens[token]: code for token, code in answers},
        }
