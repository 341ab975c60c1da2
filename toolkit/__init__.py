"""Finite-state machines into recurrent networks and back, with proofs.

The public names are those in `__init__.pyi`. Each is imported on first use, so that a program
that only reads machines never waits for numba.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
