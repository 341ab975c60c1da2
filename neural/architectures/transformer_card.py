"""The model card of a compiled transformer. It holds none of the user's names, which are data."""

from collections.abc import Mapping
from typing import Any

from neuromata.automata.kind_traits import kind_of
from neuromata.neural.architectures.transformer import Transformer

_OPENING = """\
---
library_name: transformers
pipeline_tag: text-generation
tags: [automata, interpretability, neuromata]
---

# A finite-state machine as a GPT-2

neuromata compiled this model from a machine, so its algorithm is known. It takes the first token,
which the tokenizer adds, and up to {network.max_length:,} symbols.
It has {network.layers} layers, a width of {network.units:,} and {network.parameters:,} parameters.
`automaton` in `config.json` has the token of each input and output.

{use}

```python
from transformers import AutoModelForCausalLM, AutoTokenizer

model = AutoModelForCausalLM.from_pretrained(FOLDER)
tokenizer = AutoTokenizer.from_pretrained(FOLDER)
{example}
```

The first token must be at place 0. So **pad on the right**, as the tokenizer does: `model(...)`
gives wrong outputs on a batch that is padded on the left. Only `generate` and `pipeline`, which
count places by the attention mask, take left padding, and they need it. `decode` writes a blank
before each symbol.

The error bound is for float32. LayerNorm's ε is so large that LayerNorm changes nothing.
"""

_ANSWERS = """\
At each place, the likeliest token is the machine's answer there, and not the next input. After a
missing transition, it is `automaton.undefined`, or `reject` for an acceptor. `generate` and
`pipeline` append one token, the answer at the last symbol."""
_ANSWERS_EXAMPLE = """\
logits = model(**tokenizer(WORD, return_tensors="pt")).logits
print(tokenizer.convert_ids_to_tokens(logits[0, 1:].argmax(-1)))"""

_SAMPLES = """\
It is a language model: each next symbol, and the end of the word, has the machine's probability.
`generate` and `pipeline` sample with those probabilities, until the word ends or fills all
places."""
_SAMPLES_EXAMPLE = "print(tokenizer.decode(model.generate()[0], skip_special_tokens=True))"

_MAP = """
## Layers

The *window* of a place is its last symbols. The embedding holds the function that a window of one
symbol applies to the states. Before the first symbol stands the identity.

| Layer | Attends this many places back | Its MLP writes |
| --- | --- | --- |
{layers}

## The residual stream

{basis}

| Block | Features | Holds |
| --- | --- | --- |
{blocks}

A code is a row of ±1. A window's is {code}.
`ground_truth.json` has all of this as data, with the code of each state, input and answer. A state
without a name is the sink, which missing transitions enter.
"""

_PLAIN = "Feature i is coordinate i. The last coordinate is minus the sum of the others."
_MIXED = """\
The features are mixed. With `basis` from `ground_truth.json`, they are `stream @ basis.T`."""


def model_card(network: Transformer) -> str:
    predicts = kind_of(network).predicts
    use, example = (_SAMPLES, _SAMPLES_EXAMPLE) if predicts else (_ANSWERS, _ANSWERS_EXAMPLE)
    opening = _OPENING.format(network=network, use=use, example=example)
    return opening + (_map(network.ground_truth) if network.ground_truth else "")


def _map(truth: Mapping[str, Any]) -> str:
    writes = [f"`window`, for the last {layer['window']:,} symbols" for layer in truth["layers"]]
    writes[-1] = "`state` and `answer`, from the state before this place and its symbol"
    layers = (
        f"| {number} | {layer['attends_back']:,} | {written} |"
        for number, (layer, written) in enumerate(zip(truth["layers"], writes, strict=True))
    )
    blocks = (
        f"| `{name}` | {block['start']}:{block['stop']} | {block['holds']} |"
        for name, block in truth["blocks"].items()
        if block["start"] < block["stop"]
    )
    return _MAP.format(
        layers="\n".join(layers),
        blocks="\n".join(blocks),
        basis=_MIXED if truth["mixed"] else _PLAIN,
        code=truth["window_code"]["holds"],
    )
