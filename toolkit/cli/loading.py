"""The options for reading networks, and the loading that they steer."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import neuromata as nm
from neuromata.automata.limits import Limits

if TYPE_CHECKING:
    from neuromata import Network

_SUFFIXES = (".safetensors", ".pt", ".pth", ".bin", ".ckpt", ".pth.tar", ".onnx", ".keras", ".h5")
_PYTHON_FILE = re.compile(r".*\.py(:\w+)?", re.IGNORECASE | re.DOTALL)


def whole_numbers(_: click.Context, __: click.Parameter, text: str | None) -> list[int] | None:
    if text is None:
        return None
    if not re.fullmatch(r"\d{1,18}([, ]+\d{1,18})*", text.strip(), re.ASCII):
        raise click.BadParameter("expected whole numbers, such as 16 or 101,102")
    return [int(number) for number in text.replace(",", " ").split()]


OPTIONS = [
    click.option("--outputs", metavar="X,Y,…", help="A model's classes, in order."),
    click.option("--nonlinearity", type=click.Choice(["tanh", "relu"]), help="That of an nn.RNN."),
    click.option("--embedding", metavar="NAME", help="A state dict's nn.Embedding, or none."),
    click.option(
        "--scores",
        type=click.Choice(["logits", "probabilities", "log-probabilities"]),
        help="What a model's numbers are, if their values leave doubt.",
    ),
    click.option("--device", metavar="NAME", help="Where a module runs, such as cuda."),
    click.option(
        "--tokens", metavar="N,N,…", callback=whole_numbers, help="The token of each input."
    ),
    click.option("--bos", metavar="N,…", callback=whole_numbers, help="Tokens before each word."),
    click.option("--eos", metavar="N,…", callback=whole_numbers, help="Tokens after each word."),
    click.option("--prompt", metavar="TEXT", help="Hugging Face: text before each word."),
    click.option(
        "--max-length",
        metavar="N",
        type=click.IntRange(min=1),
        help="Never give the model a longer word.",
    ),
    click.option("--language-model", is_flag=True, help="Its logits are for the next token."),
    click.option("--run-python", is_flag=True, help="Let a FILE.py run, to build the model."),
]
"""Each one's value reaches `load` as a keyword argument."""


def is_network(source: str) -> bool:
    if source.lower().endswith(_SUFFIXES) or _PYTHON_FILE.fullmatch(source):
        return True
    if Path(source).is_dir():
        return any(Path(source, name).is_file() for name in ("config.json", "model.safetensors"))
    if "/" not in source or Path(source).exists():
        return False
    from neuromata.neural.adapters.hugging_face import is_hub_name

    return is_hub_name(source)


def load(
    source: str,
    inputs: tuple[str, ...] | None,
    limits: Limits,
    *,
    outputs: str | None = None,
    nonlinearity: str | None = None,
    embedding: str | None = None,
    tokens: list[int] | None = None,
    run_python: bool = False,
    **options: Any,
) -> "Network":
    from neuromata.automata.alphabet import checked_names, split_tokens

    options["inputs"] = inputs
    options["outputs"] = None if outputs is None else split_tokens(outputs, ",")
    if tokens is not None:
        if len(tokens) != len(inputs or ()):
            raise nm.NeuromataError("--tokens takes one number for each name in --inputs")
        options["inputs"] = dict(zip(checked_names(inputs or (), "input"), tokens, strict=True))
    if not _PYTHON_FILE.fullmatch(source):
        options |= {"nonlinearity": nonlinearity, "embedding": embedding}
        return nm.load_network(source, limits=limits, **options)
    if not run_python:
        raise nm.NeuromataError(
            f"{source} is a program, and loading it would run it; if you trust it, add --run-python"
        )
    from neuromata.neural.adapters.python_file import run_python_file
    from neuromata.neural.adapters.vocabulary import Interface

    return run_python_file(source, Interface(**options))
