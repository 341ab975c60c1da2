"""Examples to learn from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from neuromata.automata.alphabet import Word, checked_names, format_word, listed
from neuromata.automata.errors import NeuromataError

LABELS = {
    **dict.fromkeys(
        ["1", "1.0", "+", "+1", "true", "yes", "accept", "accepted", "positive", "valid"], True
    ),
    **dict.fromkeys(
        ["0", "0.0", "-", "-1", "−", "false", "no", "reject", "rejected", "negative", "invalid"],
        False,
    ),
    "normal": True,
    **dict.fromkeys(["anomaly", "anomalous", "abnormal"], False),
}
"""The spellings of accept and reject, in lower case."""

_SHOWN = 5  # examples enough to spot a misreading


@dataclass(frozen=True)
class Conflict:
    """Two examples that no deterministic machine can both satisfy, by their places in a sample.

    >>> print(*Sample(["a", "a"], labels=[True, False]).conflicts())
    example 1 (a → accept) contradicts example 2 (a → reject)
    """

    first: int
    second: int
    description: str

    def __str__(self) -> str:
        return self.description


@dataclass(frozen=True, init=False, repr=False)
class Sample:
    """Words with `labels` (accept or reject), with `outputs` (traces), or with neither.

    `names` are those of a log's sessions. They take no part in `==`.

    Raises:
        NeuromataError: a symbol is no string, or the answers do not match the words in number.

    >>> Sample(["ab", "a"], labels=[True, False]).inputs
    ('a', 'b')
    """

    words: tuple[Word, ...]
    labels: tuple[bool, ...] | None
    outputs: tuple[Word, ...] | None
    inputs: Word
    names: tuple[str, ...] | None = field(compare=False)

    def __init__(
        self,
        words: Iterable[Iterable[str]],
        *,
        labels: Iterable[bool] | None = None,
        outputs: Iterable[Iterable[str]] | None = None,
        inputs: Iterable[str] | None = None,
        lines: Sequence[int] | None = None,
        names: Iterable[str] | None = None,
    ) -> None:
        """`inputs` defaults to the symbols used.

        `lines` are the examples' lines in a file, and `names` their sessions in a log.
        """
        own = tuple(map(tuple, words))
        used = {symbol for word in own for symbol in word}
        checked_names(used, "input")
        given = None if labels is None else tuple(labels)
        if given is not None and not set(given) <= {True, False}:
            raise NeuromataError("labels must be True and False, or 1 and 0")
        vars(self).update(
            words=own,
            labels=None if given is None else tuple(map(bool, given)),
            outputs=None if outputs is None else tuple(map(tuple, outputs)),
            inputs=checked_names(sorted(used) if inputs is None else inputs, "input"),
            names=None if names is None else tuple(map(str, names)),
        )
        self._lines: Sequence[int] | None
        vars(self)["_lines"] = lines
        if strays := used.difference(self.inputs):
            raise NeuromataError(f"not in the input alphabet: {listed(sorted(strays))}")
        if labels is not None and outputs is not None:
            raise NeuromataError("a sample has labels or outputs, not both")
        checked_names({symbol for word in self.outputs or () for symbol in word}, "output")
        for answers in (self.labels, self.outputs, self.names):
            if answers is not None and len(answers) != len(own):
                raise NeuromataError(f"there are {len(own)} words but {len(answers)} answers")

    def __len__(self) -> int:
        return len(self.words)

    def __repr__(self) -> str:
        return f"<Sample: {len(self)} {self.kind}, {len(self.inputs)} inputs>"

    @property
    def kind(self) -> str:
        if self.labels is not None:
            return "labelled words"
        return "unlabelled words" if self.outputs is None else "traces"

    def describe(self, example: int) -> str:
        """Return an example's place, word and answer as text, for a message."""
        text = format_word(self.words[example])
        if self.labels is not None:
            text += " → accept" if self.labels[example] else " → reject"
        if self.outputs is not None:
            text += f" → {format_word(self.outputs[example])}"
        return f"{place_of(self, example)} ({text})"

    def conflicts(self) -> list[Conflict]:
        """Return a `Conflict` for each example that contradicts an earlier one."""
        pairs = []
        if self.labels is not None:
            firsts: dict[Word, int] = {}
            for example, word in enumerate(self.words):
                if self.labels[first := firsts.setdefault(word, example)] != self.labels[example]:
                    pairs.append((first, example))
        # A prefix tree of the traces: (node, symbol) gives the child, its output and its source.
        tree: dict[tuple[int, str], tuple[int, str, int]] = {}
        for example, trace in enumerate(self.outputs or ()):
            node = 0
            if len(trace) != len(self.words[example]):
                continue
            for symbol, output in zip(self.words[example], trace, strict=True):
                node, known, first = tree.setdefault(
                    (node, symbol), (len(tree) + 1, output, example)
                )
                if known != output:
                    pairs.append((first, example))
                    break
        return [
            Conflict(a, b, f"{self.describe(a)} contradicts {self.describe(b)}") for a, b in pairs
        ]


def sample_facts(sample: Sample) -> dict[str, object]:
    """Return a sample's main facts for JSON, enough to see whether it was read as meant."""
    lengths = list(map(len, sample.words))
    facts: dict[str, object] = {"kind": sample.kind, "size": len(sample)}
    if sample.labels is not None:
        facts |= {"accepted": sum(sample.labels), "rejected": len(sample) - sum(sample.labels)}
    facts |= {"shortest": min(lengths, default=0), "longest": max(lengths, default=0)}
    facts["inputs"] = list(sample.inputs)
    if sample.outputs is not None:
        facts["outputs"] = sorted(set().union(*sample.outputs))
    return facts | {"first": list(map(sample.describe, range(min(len(sample), _SHOWN))))}


def place_of(sample: Sample, example: int) -> str:
    """Name an example by its session, its line in the file, or else its number."""
    if sample.names:
        return f"session {sample.names[example]}"
    return f"line {sample._lines[example]}" if sample._lines else f"example {example + 1}"
