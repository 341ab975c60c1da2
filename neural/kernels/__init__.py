"""numba kernels. They take arrays and fill arrays; policy lives outside them."""
