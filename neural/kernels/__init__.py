"""numba kernels. They take arrays and fill arrays; policy lives outside them.

These load on first use, so that opening a network file does not wait for numba.
"""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from neuromata.neural.kernels import (
        attention,
        lanes,
        norm,
        recurrent,
        second_order,
        sparse,
        vectors,
    )

    __all__ = ["attention", "lanes", "norm", "recurrent", "second_order", "sparse", "vectors"]
else:
    __getattr__, _, __all__ = lazy_loader.attach(
        __name__, ["attention", "lanes", "norm", "recurrent", "second_order", "sparse", "vectors"]
    )
