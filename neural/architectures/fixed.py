"""What our own networks share: they never change, and their arguments are checked."""

from abc import abstractmethod
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neuromata.automata.arrays import Array, Floats, Ints
from neuromata.automata.errors import NeuromataError, WordError
from neuromata.neural.network import Network


class FixedNetwork(Network):
    """One of our own. Kernels cache its weights and proofs read them, so they must never change."""

    @property
    @abstractmethod
    def _arguments(self) -> dict[str, Any]:
        """What the constructor needs to build it again."""

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self) or (name != "outputs" and hasattr(type(self), name)):
            raise AttributeError("a network is immutable; a SecondOrderNetwork has replace()")
        vars(self)[name] = value

    def __delattr__(self, name: str) -> None:
        raise AttributeError("a network is immutable")

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._arguments), ()


def checked_array(values: ArrayLike, name: str, shape: tuple[int | None, ...]) -> Array:
    """A read-only float32 copy, provided that it is finite and has the shape (None: any size)."""
    try:
        with np.errstate(over="ignore"):
            array = np.array(values, np.float32, order="C")
    except (TypeError, ValueError):
        raise NeuromataError(f"{name} must be an array of numbers") from None
    fits = array.ndim == len(shape) and all(
        n in (None, m) for n, m in zip(shape, array.shape, strict=True)
    )
    if not fits:
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        raise NeuromataError(f"{name} has the shape {array.shape}, but must have ({wanted})")
    if not np.isfinite(array).all():
        raise NeuromataError(f"{name} holds NaN or infinite values")
    array.setflags(write=False)
    return array


def cast_note(*types: str) -> list[str]:
    """Return the assumption to record, if any, when weights of these types are cast to float32."""
    others = {name.removeprefix("torch.") for name in types if "float" in name} - {"float32"}
    if not others:
        return []
    return [f"it is run in float32, though its weights are {' and '.join(sorted(others))}"]


def checked_step(states: Floats, symbols: Ints, size: int, lines: int) -> tuple[Floats, Ints]:
    """The arguments of a `step`, fit for a kernel."""
    rows, indices = (
        np.ascontiguousarray(states, np.float32),
        np.ascontiguousarray(symbols, np.int64),
    )
    if indices.ndim != 1 or rows.shape != (len(indices), size):
        raise NeuromataError(f"a step takes states of the shape (n, {size}) and n symbols")
    if len(indices) and indices.view(np.uint64).max() >= lines:
        raise WordError(f"a step takes symbol indices from 0 to {lines - 1}")
    return rows, indices
