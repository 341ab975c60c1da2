"""The options that settle what a machine file leaves ambiguous."""

from dataclasses import dataclass
from typing import Literal

from neuromata.automata.files import PathLike
from neuromata.automata.limits import DEFAULT_LIMITS, Limits


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The keyword arguments of `load_machine`, which explains them."""

    kind: str | None = None
    start: str | None = None
    labels: Literal["whole", "list"] | None = None
    accepting: str | None = None
    state_labels: bool = False
    ignore_weights: bool = False
    epsilon: str | None = None
    input_symbols: PathLike | None = None
    output_symbols: PathLike | None = None
    syntax: str | None = None
    inputs: tuple[str, ...] | None = None
    limits: Limits = DEFAULT_LIMITS
