"""What a model's tokens and logits stand for, as its user or its own files state it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from neuromata.automata.alphabet import Word, checked_names
from neuromata.automata.arrays import Ints
from neuromata.automata.errors import NeuromataError, warn
from neuromata.neural.network import checked_int64

Names: TypeAlias = Iterable[str] | Mapping[str, int]
"""Names in token order, or each with its token."""

Tokens: TypeAlias = int | Iterable[int] | None


@dataclass(frozen=True)
class InputVocabulary:
    """The inputs with their tokens, and the tokens that go before and after each word."""

    names: Word
    tokens: tuple[int, ...]
    bos: tuple[int, ...]
    eos: tuple[int, ...]

    @property
    def size(self) -> int:
        """The fewest tokens that the model can have."""
        return max(self.tokens + self.bos + self.eos) + 1

    def encode(self, words: Ints) -> Ints:
        """Return the model's tokens for (words, length) indices into `names`.

        >>> InputVocabulary(("a", "b"), (5, 7), bos=(0,), eos=(1, 2)).encode(np.array([[1, 0]]))
        array([[0, 7, 5, 1, 2]])
        """
        before, after = (np.tile(np.array(t, int), (len(words), 1)) for t in (self.bos, self.eos))
        return np.hstack([before, np.array(self.tokens)[words], after], dtype=np.int64)


@dataclass(frozen=True, kw_only=True)
class Interface:
    """All that is stated about a model before it is run.

    The fields up to `prompt` are the user's options, which `from_torch` and `load_network` explain.
    The others come from the model's own configuration.
    """

    inputs: Names | None = None
    outputs: Names | None = None
    """The classes in order, or each with its place among the logits."""
    bos: Tokens = None
    eos: Tokens = None
    max_length: int | None = None
    language_model: bool = False
    scores: str | None = None
    device: str | None = None
    prompt: str | None = None

    kind: str | None = None
    """The kind of machine. If None, the outputs and the shape of the logits decide."""
    has_known_head: bool = False
    """Whether it is a classifier or language model of `transformers`, with its own `forward`."""
    tags_symbols: bool = False
    """Whether it is a token classifier, whose answer for a symbol stands at that symbol's place."""
    architecture: str | None = None
    accepting_label: str | None = None
    notes: tuple[str, ...] = ()
    """What was assumed in reading the model's files."""
    positions: int | None = None
    """The most tokens that the model's configuration allows."""
    undefined: int | None = None
    """The token that says that the word has no answer, as a transition was missing."""
    fillers: tuple[int, ...] = ()
    """Tokens that must follow each symbol's. Its answer stands at the last of them."""

    def __post_init__(self) -> None:
        for name in ("inputs", "outputs", "bos", "eos"):
            value = getattr(self, name)
            if isinstance(value, Iterator):  # it can be read only once
                object.__setattr__(self, name, list(value))
            elif hasattr(value, "tolist"):
                object.__setattr__(self, name, value.tolist())

    @property
    def vocabulary(self) -> InputVocabulary:
        if self.inputs is None:
            raise NeuromataError("name the model's tokens with --inputs (inputs=)")
        if self.prompt is not None:
            raise NeuromataError("a prompt needs a tokenizer; give its tokens with --bos (bos=)")
        names, tokens = named_tokens(self.inputs, "input")
        if not names:
            raise NeuromataError("name at least one input")
        bos, eos = checked_tokens(self.bos, "bos"), checked_tokens(self.eos, "eos")
        return InputVocabulary(names, tokens, bos, eos)

    @property
    def is_plain(self) -> bool:
        """Whether words go in as they are, with no tokens around them and no length limit."""
        framed = checked_tokens(self.bos, "bos") or checked_tokens(self.eos, "eos") or self.prompt
        return not (framed or self.language_model or self.max_length is not None)

    def check_plain(self, subject: str) -> None:
        """Raise if any option is given besides the inputs and outputs."""
        self.check_on_cpu(subject)
        if not self.is_plain or self.scores is not None:
            raise NeuromataError(
                "bos, eos, a prompt, max_length, scores and language_model are for a module, an "
                f"ONNX file or a Hugging Face model, and not for {subject}"
            )

    def check_on_cpu(self, subject: str) -> None:
        if self.device not in (None, "cpu"):
            raise NeuromataError(
                f"a device is for a module or a Hugging Face model, and not for {subject}"
            )


def named_tokens(names: Names, what: str) -> tuple[Word, tuple[int, ...]]:
    """Return the names and their tokens, which count from 0 unless a mapping gives them."""
    if isinstance(names, set | frozenset) or not isinstance(names, Iterable):
        raise NeuromataError(
            f"give the {what}s as a list in token order, or as {{name: token}}, not as "
            f"{type(names).__name__}"
        )
    checked = checked_names(names, what)
    if isinstance(names, Mapping):
        return checked, checked_tokens(list(names.values()), f"each {what}'s token")
    return checked, tuple(range(len(checked)))


def numbered_names(count: int, what: str) -> Word:
    """Return "0", "1", … for the inputs or outputs that the user did not name, with a warning."""
    warn(f"the {what} are called 0 to {count - 1}; name them in order with --{what} ({what}=)")
    return tuple(map(str, range(count)))


def checked_tokens(tokens: Any, what: str) -> tuple[int, ...]:
    """Return no token, one token or several as a tuple of Python integers."""
    if tokens is None:
        return ()
    if hasattr(tokens, "tolist"):
        tokens = tokens.tolist()
    several = isinstance(tokens, Iterable) and not isinstance(tokens, str)
    given = tokens if several else [tokens]
    return tuple(checked_int64(token, what, least=0) for token in given)
