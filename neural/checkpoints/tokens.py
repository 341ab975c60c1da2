"""The tokens of a compiled model, and the files that describe them to Hugging Face's libraries.

A word is the first token, and then each symbol's own token followed by any fillers.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from neuromata.automata.arrays import Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.kind_traits import kind_of


@dataclass(frozen=True, kw_only=True)
class TokenTable:
    """What each token means. An input and an output of the same name share one."""

    kind: str
    tokens: tuple[str, ...]
    inputs: Mapping[str, int]
    outputs: Mapping[str, int]
    """An acceptor's are "reject" and "accept". A language model's are its inputs and the end."""
    first: int
    """The token that stands before each word."""
    undefined: int | None = None
    """What a transducer says once a transition was missing."""
    fillers: tuple[int, ...] = ()
    """These follow each symbol, and the answer stands at the last of them."""

    def __post_init__(self) -> None:
        used = [*self.inputs.values(), *self.outputs.values(), self.first, self.undefined or 0]
        if not all(
            isinstance(n, int) and 0 <= n < len(self.tokens) for n in (*used, *self.fillers)
        ):
            raise NeuromataError(f"the tokens must be numbered from 0 to {len(self.tokens) - 1}")

    @property
    def end(self) -> int | None:
        """The token with which a language model ends a word. Other kinds have none."""
        return list(self.outputs.values())[-1] if kind_of(self).predicts else None

    @property
    def special(self) -> dict[str, int | None]:
        """The first, the end and the padding token, under their keys in `config.json`."""
        padding = self.first if self.end is None else self.end
        return {"bos_token_id": self.first, "eos_token_id": self.end, "pad_token_id": padding}

    @property
    def stride(self) -> int:
        """The number of tokens that one symbol takes."""
        return 1 + len(self.fillers)

    def encode(self, words: Ints) -> Ints:
        """Return the tokens for (words, length) indices into `inputs`."""
        rows = np.array([(token, *self.fillers) for token in self.inputs.values()], np.int64)
        tokens = rows[words].reshape(len(words), words.shape[1] * self.stride)
        return np.insert(tokens, 0, self.first, axis=1)

    def as_config(self, max_length: int | None) -> dict[str, Any]:
        """Return this table as entries of `config.json`."""
        automaton = {
            "kind": self.kind,
            "inputs": dict(self.inputs),
            "outputs": dict(self.outputs),
            "output_order": list(self.outputs),  # save_pretrained sorts the keys
            "max_length": max_length,
            "tokens": self.tokens,
            "fillers": self.fillers,
        }
        if self.undefined is not None:
            automaton["undefined"] = self.undefined
        return {**self.special, "automaton": automaton}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "TokenTable":
        automaton = config["automaton"]
        return cls(
            kind=automaton["kind"],
            tokens=tuple(automaton["tokens"]),
            inputs=dict(sorted(automaton["inputs"].items(), key=lambda item: item[1])),
            outputs={name: automaton["outputs"][name] for name in automaton["output_order"]},
            first=config["bos_token_id"],
            undefined=automaton.get("undefined"),
            fillers=tuple(automaton.get("fillers", ())),
        )


def generation_config(vocabulary: TokenTable, most_symbols: int) -> dict[str, Any]:
    """Return `generation_config.json`. What it leaves out would get defaults meant for prose."""
    if vocabulary.end is None:
        # An answer is no next input, so only one token is generated. The first token also pads,
        # but `generate` would mask it out if it were told so and given no mask.
        return {"bos_token_id": vocabulary.first, "do_sample": False, "max_new_tokens": 1}
    sampling = {"do_sample": True, "temperature": 1.0, "top_k": 0, "top_p": 1.0}
    return vocabulary.special | sampling | {"max_length": 1 + most_symbols * vocabulary.stride}


def tokenizer_config(vocabulary: TokenTable, max_length: int | None) -> dict[str, Any]:
    """Return `tokenizer_config.json`."""
    config: dict[str, Any] = {"tokenizer_class": "PreTrainedTokenizerFast"}
    for name, token in vocabulary.special.items():
        if token is not None:
            config[name.removesuffix("_id")] = vocabulary.tokens[token]
    if max_length:
        config["model_max_length"] = 1 + max_length * vocabulary.stride
    return config | {
        "padding_side": "right",
        "model_input_names": ["input_ids", "attention_mask"],
        "clean_up_tokenization_spaces": False,
    }


def tokenizer(vocabulary: TokenTable) -> dict[str, Any]:
    """Return `tokenizer.json`, which finds the inputs in a text and adds the fillers.

    Blanks may stand between symbols, or within one. No token stands for the unknown, so a foreign
    symbol is an error.
    """
    first = vocabulary.tokens[vocabulary.first]
    fillers = [vocabulary.tokens[token] for token in vocabulary.fillers]
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    added = [
        {"id": token, "content": name, **flags, "special": True}
        for token, name in enumerate(vocabulary.tokens)
        if token in (vocabulary.first, vocabulary.end)
    ]
    single = [
        {"SpecialToken": {"id": first, "type_id": 0}},
        {"Sequence": {"id": "A", "type_id": 0}},
    ]
    # `\K` keeps the symbol. Fillers that the text has already are replaced, and so not doubled.
    after_symbol = rf"{_any_of(vocabulary.inputs)}\K(?:\s*{_any_of(fillers)})*"
    tokens = {"Regex": rf"{_any_of([*vocabulary.inputs, *fillers])}|\S+"}
    return {
        "version": "1.0",
        "added_tokens": added,
        "normalizer": _replacing(after_symbol, "".join(fillers)) if fillers else None,
        "pre_tokenizer": {
            "type": "Split",
            "pattern": tokens,
            "behavior": "Removed",
            "invert": True,
        },
        "post_processor": {
            "type": "TemplateProcessing",
            "single": single,
            "pair": [*single, {"Sequence": {"id": "B", "type_id": 0}}],
            "special_tokens": {first: {"id": first, "ids": [vocabulary.first], "tokens": [first]}},
        },
        **dict.fromkeys(("truncation", "padding")),
        "decoder": _decoder(fillers, predicts=vocabulary.end is not None),
        "model": {
            "type": "WordLevel",
            "vocab": {name: token for token, name in enumerate(vocabulary.tokens)},
            "unk_token": "",
        },
    }


def _decoder(fillers: list[str], predicts: bool) -> dict[str, Any]:
    """Return the steps that turn tokens into text, without the fillers.

    `pipeline` decodes new tokens alone and appends them, so those must begin with a blank. A
    language model adds any number. Other kinds add one, so their longer texts need no blank.
    """
    steps = [_replacing(r"\A", " ")]
    if fillers:
        steps.append(_replacing(rf"\A {_any_of(fillers)}\z", ""))
    if not predicts:
        steps += [{"type": "Fuse"}, _replacing(r"\A (?=.* )", "")]
    return {"type": "Sequence", "decoders": steps}


def _replacing(pattern: str, content: str) -> dict[str, Any]:
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}


def _any_of(names: Iterable[str]) -> str:
    """Return a pattern for the longest of the names that fits. Without any, it matches nothing."""
    return f"(?:{'|'.join(map(re.escape, sorted(names, key=len, reverse=True))) or '(?!)'})"
