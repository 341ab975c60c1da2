"""Every error that bad input can cause, under one root."""

import importlib
import sys
import warnings
from contextvars import ContextVar
from numbers import Integral
from types import ModuleType

FILE_IN_HAND: ContextVar[str | None] = ContextVar("file_in_hand", default=None)
"""The file that this thread is reading or writing, which warnings then name."""


class NeuromataError(Exception):
    """The root of every error that bad input can cause.

    >>> all(issubclass(error, NeuromataError) for error in (WordError, LimitError))
    True
    """


class WordError(NeuromataError):
    """A word has no answer: an unknown symbol, a missing transition, or a non-accepting end.

    >>> from neuromata import named_machine
    >>> named_machine("parity").accepts("2")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    neuromata.automata.errors.WordError: the symbol '2' at position 1 is not in the alphabet ...
    """


class ForbiddenOutputError(NeuromataError):
    """A network's output units spell no answer, as when one is neither low nor high."""


class ModelError(NeuromataError):
    """The user's model raised an error, or returned something that is not an answer."""


class ScratchError(NeuromataError):
    """A temporary file could not be written. The message does not blame the file being read."""


class LimitError(NeuromataError):
    """The input is past one of the `Limits`."""


class NeuromataWarning(UserWarning):
    """Something had to be assumed, or a result is weaker than it looks.

    >>> with warnings.catch_warnings(action="error", category=NeuromataWarning):
    ...     warn("no start state is marked")
    Traceback (most recent call last):
    neuromata.automata.errors.NeuromataWarning: no start state is marked
    """


def warn(message: str) -> None:
    """Warn at the user's own line, naming the file that is being read or written."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("neuromata."):
        frame, level = frame.f_back, level + 1
    file = FILE_IN_HAND.get()
    warnings.warn(f"{file}: {message}" if file else message, NeuromataWarning, stacklevel=level)


def checked_count(count: int, what: str) -> int:
    """Check that a count is a whole number from 0 up, and return it as a Python integer."""
    if not isinstance(count, Integral) or count < 0:
        raise NeuromataError(f"{what} must be a whole number from 0 up, not {count!r}")
    return int(count)


def checked_seed(seed: int) -> int:
    return checked_count(seed, "a seed")


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, as in `1 state` or `1,024 states`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def cause_of(error: BaseException) -> str:
    """Return the first line of an error, with the name of its type if it is not one of ours."""
    line = str(error).strip().partition("\n")[0][:160]
    return line if isinstance(error, NeuromataError) else f"{type(error).__name__}: {line}"


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise NeuromataError(
            f'this needs {module.partition(".")[0]}: install neuromata with its "{extra}" extra '
            f'(in a clone: pip install ".[{extra}]")'
        ) from error
