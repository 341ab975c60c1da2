"""How far the kernels' float32 arithmetic can be from the real numbers. Proofs rest on this.

The tests check the sigmoid's bounds on every float32 in the range where it is not constant.
"""

ROUNDOFF = 2.0**-24
"""The relative error of one float32 operation."""

SIGMOID_ABSOLUTE = 3e-7
SIGMOID_RELATIVE = 1e-5
UNDERFLOW = 1e-25
"""The sigmoid is within SIGMOID_ABSOLUTE of g, and within SIGMOID_RELATIVE·g + UNDERFLOW."""

TANH_ABSOLUTE = 2 * SIGMOID_ABSOLUTE + ROUNDOFF

WIDE_UNITS = 4096
"""A `CompiledNetwork` with more state units than this adds them up in float64."""
