"""How a machine shows itself in a notebook.

Drawing builds on machines, so machines may not import it. The package's root plugs it in here.
"""

from collections.abc import Callable
from typing import Any

PICTURES: dict[str, Callable[[Any], str]] = {}
"""By format: a function from a machine to its picture."""
