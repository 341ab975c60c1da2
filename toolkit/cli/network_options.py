"""The options for reading networks, and the loading that they steer."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

import neuromata as nm
from neuromata.automata.limits import Limits

if TYPE_CHECKING:
    from neuromata import Network

_SUFFIXES = (".safetensors", ".pt", ".pth", ".bin", ".ckpt")

OPTIONS = [
    click.option("--outputs", metavar="X,Y,…", help="A PyTorch network's classes, in order."),
    click.option("--nonlinearity", type=click.Choice(["tanh", "relu"]), help="That of an nn.RNN."),
]
"""Each one's value reaches `load` as a keyword argument."""


def is_network(source: str) -> bool:
    return source.lower().endswith(_SUFFIXES) or Path(source, "config.json").is_file()


def load(
    source: str,
    inputs: tuple[str, ...] | None,
    limits: Limits,
    *,
    outputs: str | None = None,
    nonlinearity: str | None = None,
) -> "Network":
    from neuromata.automata.alphabet import split_tokens

    classes = None if outputs is None else split_tokens(outputs, ",")
    return nm.load_network(source, inputs, classes, nonlinearity, limits=limits)
