"""Languages that count or nest, as functions and as trained LSTMs. No machine accepts any.

`python benchmarks/counters.py` trains the LSTMs, and keeps them in build/counters.
"""

from measure import ROOT  # isort: skip

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import safetensors.torch
import torch
from torch_models import Model

import neuromata as nm

FOLDER = ROOT / "build" / "counters"
TUNING = 6
"""The defaults were chosen with so many of the first languages in view."""
LONGEST, STEPS, BATCH, UNITS = 30, 2500, 64, 24


@dataclass(frozen=True)
class Language:
    inputs: str
    accepts: Callable[[str], bool]
    member: Callable[[np.random.Generator], str]
    """Draws a word that is in the language, or nearly."""


def runs(letters, holds, lengths):
    """A run of each letter in turn, where `holds` judges their lengths and `lengths` draws them."""
    pattern = re.compile("".join(f"({letter}+)" for letter in letters))

    def member(generator):
        counts = lengths(*generator.integers(1, LONGEST // len(letters) + 1, size=2))
        return "".join(letter * count for letter, count in zip(letters, counts, strict=True))

    return Language(
        "".join(sorted(set(letters))),
        lambda word: bool((match := pattern.fullmatch(word)) and holds(*map(len, match.groups()))),
        member,
    )


def brackets(*pairs):
    def accepts(word):
        while word != (shorter := re.sub("|".join(map(re.escape, pairs)), "", word)):
            word = shorter
        return not word

    def member(generator):
        word = ""
        for _ in range(generator.integers(1, LONGEST // 2 + 1)):
            place = generator.integers(len(word) + 1)
            word = word[:place] + generator.choice(pairs) + word[place:]
        return word

    return Language("".join(pairs), accepts, member)


def uniform(inputs, accepts):
    return Language(inputs, accepts, lambda generator: _letters(generator, inputs, LONGEST))


def mirrored(generator):
    half = _letters(generator, "ab", generator.integers(1, LONGEST // 4))
    return f"{half}#{half[::-1]}"


def _letters(generator, inputs, count):
    return "".join(generator.choice(list(inputs), count))


LANGUAGES = {
    "more a than b": uniform("ab", lambda w: w.count("a") > w.count("b")),
    "as many a as b": uniform("ab", lambda w: w.count("a") == w.count("b")),
    "aⁿbⁿ": runs("ab", lambda a, b: a == b, lambda n, m: (n, n)),
    "aⁿbⁿcⁿ": runs("abc", lambda a, b, c: a == b == c, lambda n, m: (n, n, n)),
    "one kind of bracket": brackets("()"),
    "two kinds of bracket": brackets("()", "[]"),
    "aⁿb²ⁿ": runs("ab", lambda a, b: 2 * a == b, lambda n, m: (n, 2 * n)),
    "aⁿbᵐcⁿ⁺ᵐ": runs("abc", lambda a, b, c: a + b == c, lambda n, m: (n, m, n + m)),
    "w#, then w reversed": Language("ab#", lambda w: w.count("#") == 1 and w == w[::-1], mirrored),
    "a most often of three": uniform(
        "abc", lambda w: w.count("a") > max(w.count("b"), w.count("c"))
    ),
}


def as_function(name):
    language = LANGUAGES[name]
    return nm.from_function(
        lambda words: [language.accepts("".join(word)) for word in words], language.inputs
    )


def examples(language, generator, count):
    """Members with up to two edits and a random tail, and the label of each of their prefixes."""
    words = []
    for _ in range(count):
        word = language.member(generator)
        for _ in range(generator.choice([0, 0, 1, 2])):
            place, (dropped, added) = (
                generator.integers(len(word) + 1),
                generator.integers(2, size=2),
            )
            word = (
                word[:place] + _letters(generator, language.inputs, added) + word[place + dropped :]
            )
        tail = language.member(generator) if generator.random() < 0.2 else ""
        words.append((word + tail + _letters(generator, language.inputs, LONGEST))[:LONGEST])
    labels = [[language.accepts(word[: n + 1]) for n in range(LONGEST)] for word in words]
    tokens = [list(map(language.inputs.index, word)) for word in words]
    return torch.tensor(tokens), torch.tensor(labels, dtype=torch.float32)


def as_lstm(name):
    """The network, and the share of fresh examples on which it is right after every symbol."""
    language, path = LANGUAGES[name], FOLDER / f"{list(LANGUAGES).index(name)}.safetensors"
    torch.manual_seed(0)
    model = Model("LSTM", len(language.inputs), UNITS)
    if not path.exists():
        _train(model, *examples(language, np.random.default_rng(0), STEPS * BATCH // 10))
        FOLDER.mkdir(parents=True, exist_ok=True)
        safetensors.torch.save_model(model, str(path))
    safetensors.torch.load_model(model, path)
    tokens, labels = examples(language, np.random.default_rng(1), 1000)
    with torch.no_grad():
        right = ((model(tokens)[..., 0] > 0) == labels).all(dim=1).float().mean().item()
    return nm.from_torch(model, language.inputs), right


def _train(model, tokens, labels):
    optimizer = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.03, total_steps=STEPS)
    for rows in torch.randint(len(tokens), (STEPS, BATCH)):
        optimizer.zero_grad()
        logits = model(tokens[rows])[..., 0]
        torch.nn.functional.binary_cross_entropy_with_logits(logits, labels[rows]).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        schedule.step()


if __name__ == "__main__":
    torch.set_num_threads(1)
    for name in LANGUAGES:
        print(name, *as_lstm(name), flush=True)
