"""Finite-state machines into recurrent networks and back, with proofs.

The public names are those in `__init__.pyi`. Each is imported on first use, so that a program
that only reads machines never waits for numba.
"""

import lazy_loader

from neuromata.automata.notebook import PICTURES as _PICTURES

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
_PICTURES["svg"] = lambda machine: __getattr__("draw")(machine).svg()
