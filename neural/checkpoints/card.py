"""The model card of a compiled model. It holds none of the user's names, which are data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from neuromata.automata.kind_traits import kind_of
from neuromata.neural.checkpoints.tokens import TokenTable

_OPENING = """\
---
library_name: transformers
pipeline_tag: text-generation
tags: [automata, interpretability, neuromata]
---

# A finite-state machine as {about.title}

neuromata compiled this model from a machine, so its algorithm is known. It takes the first token,
which the tokenizer adds, and {length} symbols.
It has {layers} layers, a width of {units:,} and {parameters:,} parameters,
and needs `transformers` {about.version} or later.
`automaton` in `config.json` has the token of each input and output. There is none for an unknown
symbol, so the tokenizer raises an error on one.

{use}

```python
from transformers import AutoModelForCausalLM, AutoTokenizer

model = AutoModelForCausalLM.from_pretrained(FOLDER)
tokenizer = AutoTokenizer.from_pretrained(FOLDER)
{example}
```

{about.cautions}
"""

_FILLERS = """\
Each symbol's token is followed by all of `automaton.fillers`, which the tokenizer adds too. So a
symbol takes {stride} tokens, and its place is the last of them. At the others, the model predicts
the next filler.

"""

_ANSWERS = """\
At each place, the likeliest token is the machine's answer there, and not the next input. After a
missing transition, it is `automaton.undefined`, or `reject` for an acceptor. `generate` and
`pipeline` append one token, the answer at the last symbol."""
_ANSWERS_EXAMPLE = """\
logits = model(**tokenizer(WORD, return_tensors="pt")).logits
print(tokenizer.convert_ids_to_tokens(logits[0, {places}].argmax(-1)))"""

_SAMPLES = """\
It is a language model: each next symbol, and the end of the word, has the machine's probability.
`generate` and `pipeline` sample with those probabilities, until the word ends or reaches the
`max_length` of `generation_config.json`."""
_SAMPLES_EXAMPLE = "print(tokenizer.decode(model.generate()[0], skip_special_tokens=True))"

_STREAM = """
## The residual stream

{basis}

| Block | Features | Holds |
| --- | --- | --- |
{blocks}

A code is a row of ±1. `ground_truth.json` has all of this as data, with the code of each state and
answer. A state without a name is the sink, which missing transitions enter.
"""
_PLAIN = "Feature i is coordinate i."
_MIXED = """\
The features are mixed. With `basis` from `ground_truth.json`, they are `stream @ basis.T`."""


@dataclass(frozen=True)
class About:
    """What the card says of one architecture."""

    title: str
    version: str
    """The least version of `transformers` that runs it."""
    cautions: str
    layers: Callable[[Mapping[str, Any]], str]
    """Writes the section on the layers, from the ground truth."""


def model_card(
    about: About,
    vocabulary: TokenTable,
    facts: Mapping[str, Any],
    truth: Mapping[str, Any] | None,
) -> str:
    """Return the text of a folder's README.md. `facts` are those that `describe` gives."""
    predicts, stride = kind_of(vocabulary).predicts, vocabulary.stride
    use, example = (_SAMPLES, _SAMPLES_EXAMPLE) if predicts else (_ANSWERS, _ANSWERS_EXAMPLE)
    opening = _OPENING.format(
        **facts,
        about=about,
        length=f"up to {facts['max_length']:,}" if "max_length" in facts else "any number of",
        use=_FILLERS.format(stride=stride) + use if stride > 1 else use,
        example=example.format(places=f"{stride}::{stride}" if stride > 1 else "1:"),
    )
    return opening + about.layers(truth) + _stream(truth) if truth else opening


def _stream(truth: Mapping[str, Any]) -> str:
    blocks = (
        f"| `{name}` | {block['start']}:{block['stop']} | {block['holds']} |"
        for name, block in truth["blocks"].items()
        if block["start"] < block["stop"]
    )
    return _STREAM.format(blocks="\n".join(blocks), basis=_MIXED if truth["mixed"] else _PLAIN)
