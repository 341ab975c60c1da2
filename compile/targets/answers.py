"""The tokens of a compiled checkpoint, and how its head turns the machine's answer into one."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neuromata.automata.alphabet import fresh_name, numbered
from neuromata.automata.arrays import Array, Floats, Ints
from neuromata.automata.kind_traits import END
from neuromata.automata.machine import Deterministic
from neuromata.compile.targets.features import bit_count, bits_of
from neuromata.compile.targets.steps import StepTable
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
class AnswerCode:
    """How the last layer writes what the machine says, and how the head reads it."""

    vocabulary: TokenTable
    state_names: tuple[str | None, ...]
    of_step: Ints
    """The row of `codes` for each state and input, and in a last column for any other token."""
    size: int
    """The number of features in a code."""
    tokens: list[int]
    """The token of each row of `codes`, unless the machine is probabilistic."""
    probabilities: Floats | None

    @classmethod
    def of(cls, machine: Deterministic, steps: StepTable) -> "AnswerCode":
        """Return the tokens and codes for a machine, given its table of steps."""
        vocabulary, states = _token_table(machine, steps), steps.state_names
        if machine.is_probabilistic:
            chances = machine.tables.probabilities
            return cls(vocabulary, states, steps.entered, len(states), [], chances)
        tokens, idle = list(vocabulary.outputs.values()), steps.shows
        if idle is None:
            # Without a symbol, a Mealy machine has no answer, and names the first token instead.
            idle = np.full(len(states), len(tokens))
            tokens.append(vocabulary.first)
        if vocabulary.undefined is not None:
            tokens.append(vocabulary.undefined)
        # The remainder turns the answer −1 into that last row.
        of_step = np.column_stack([steps.answers, idle]) % len(tokens)
        return cls(vocabulary, states, of_step, bit_count(max(2, len(tokens))), tokens, None)

    @property
    def codes(self) -> Array:
        """A row for each answer, in ±1 bits. A language model has a one-hot row for each state."""
        if self.probabilities is not None:
            return np.eye(self.size, dtype=np.int8)
        return bits_of(np.arange(len(self.tokens)), 2**self.size)

    @property
    def head(self) -> Floats:
        """The (size, tokens) matrix that takes a code to the logits."""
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

    def with_fillers(self, count: int) -> "AnswerCode":
        """Return the same with this many filler tokens after each symbol."""
        tokens = self.vocabulary.tokens
        names = (fresh_name(f"<filler{number + 1}>", tokens) for number in range(count))
        fillers = tuple(range(len(tokens), len(tokens) + count))
        vocabulary = replace(self.vocabulary, tokens=(*tokens, *names), fillers=fillers)
        return replace(self, vocabulary=vocabulary)

    def ground_truth(self) -> dict[str, Any]:
        """Return the code of each state and of each answer."""
        names, tokens = self.state_names, self.vocabulary.tokens
        states = zip(names, bits_of(np.arange(len(names)), len(names)).tolist(), strict=True)
        answers = zip(self.tokens, self.codes[: len(self.tokens)].tolist(), strict=True)
        return {
            "states": [{"name": name, "code": code} for name, code in states],
            "answers": {tokens[token]: code for token, code in answers},
        }


def _token_table(machine: Deterministic, steps: StepTable) -> TokenTable:
    """Number the inputs, the other outputs, the first token, and one for no answer if needed."""
    kind, outputs = machine.kind, steps.answer_names
    if machine.is_probabilistic:
        kind, outputs = "predictor", (*machine.inputs, fresh_name(END, machine.inputs))
    names = dict.fromkeys((*machine.inputs, *outputs))
    first, undefined = fresh_name("<start>", names), fresh_name("<undefined>", names)
    token = numbered([*names, first, undefined] if steps.partial else [*names, first])
    return TokenTable(
        kind=kind,
        tokens=tuple(token),
        inputs={name: token[name] for name in machine.inputs},
        outputs={name: token[name] for name in outputs},
        first=token[first],
        undefined=token.get(undefined),
    )
