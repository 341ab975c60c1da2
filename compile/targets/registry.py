"""The architectures that a machine compiles to. A new one is a module here, and its name below.

The module defines `build(machine, options)`, which returns a `Network`, and `TAKES`, the set of
those `Options.chosen` that it honours. The compiler refuses the others.
"""

from importlib import import_module
from types import ModuleType

from neuromata.automata.errors import NeuromataError

# These are names and not modules, so that the command line lists them without importing numpy.
TARGETS = ("second-order", "elman", "gru", "lstm", "transformer", "mamba", "deltanet")


def target_named(architecture: str) -> ModuleType:
    """Return the module that compiles to this architecture."""
    if architecture not in TARGETS:
        raise NeuromataError(
            f"the architecture is one of {', '.join(TARGETS)}, not {architecture!r}"
        )
    return import_module(f"{__package__}.{architecture.replace('-', '_')}")
