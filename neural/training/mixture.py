"""DOLCE's Gaussian mixture over the hidden vectors: section 4 of Das and Mozer.

A hidden vector h of H units is taken to be one of T *true states*, the centres c_i, plus Gaussian
noise of variance σ_i². With the priors q_i, Bayes' rule gives the posterior

    p(i|h) ∝ q_i · (2πσ_i²)^(−H/2) · exp(−|h − c_i|² / 2σ_i²).

Training moves c, and in place of σ and q the unconstrained a and b:

    σ_i² = exp(a_i) / β,    q_i = exp(−b_i²) / Σ_j exp(−b_j²).

The kernels take ln p(i|h) multiplied out, as a quadratic in h.
"""

import numpy as np

from neuromata.automata.arrays import Floats
from neuromata.neural.architectures.second_order import Codebook
from neuromata.neural.kernels.memory import aligned_zeros
from neuromata.neural.kernels.mixture import Mixture
from neuromata.neural.training.parameters import Parameters

_LOG_ZERO = np.float32(-1e30)
"""The log-prior of a centre that is dead, or only pads a vector."""


class GaussianMixture:
    """The mixture whose c, a and b are among the `values` that are trained."""

    def __init__(self, values: Parameters) -> None:
        self.c, self.a, self.b = values["centres"], values["a"], values["b"]
        centres, self._units = self.c.shape
        self.live = np.ones(centres, bool)
        """The centres that are still in the mixture."""
        self.quadratic, self.by_quadratic = (
            Mixture(*(aligned_zeros(rows, centres) for rows in (self._units, 1, 1)))
            for _ in range(2)
        )
        self.quadratic.constant[:] = _LOG_ZERO
        self.linear_transposed = aligned_zeros(centres, self._units)

    def precisions(self, beta: float) -> Floats:
        """Return 1 / 2σ_i², where σ_i² = exp(a_i) / β."""
        return beta / 2 * np.exp(-self.a)

    def log_priors(self) -> Floats:
        """Return ln q_i, where q_i ∝ exp(−b_i²) among the live centres."""
        log_q = np.where(self.live, -self.b * self.b, _LOG_ZERO)
        return np.asarray(log_q - np.logaddexp.reduce(log_q))

    def _log_heights(self, log_q: Floats) -> Floats:
        """Return ln (q_i · σ_i^−H), less a term that all centres share."""
        return np.asarray(log_q - self._units / 2 * self.a)

    def codebook(self, beta: float) -> Codebook:
        """Return the hard MAP estimator, which replaces h by the c_i with the greatest p(i|h)."""
        live, heights = self.live, self._log_heights(self.log_priors())
        return Codebook(self.c[live], self.precisions(beta)[live], heights[live])

    def expand(self, beta: float) -> None:
        """Fill `quadratic`, by −|h − c_i|² / 2σ_i² = (2·h·c_i − |h|² − |c_i|²) / 2σ_i²."""
        c, quadratic, centres = self.c, self.quadratic, len(self.c)
        self._precision, self._log_q = precision, log_q = self.precisions(beta), self.log_priors()
        linear = 2 * precision[:, None] * c
        quadratic.linear[:, :centres], self.linear_transposed[:, : self._units] = linear.T, linear
        quadratic.precision[0, :centres] = precision
        quadratic.constant[0, :centres] = self._log_heights(log_q) - np.vecdot(linear, c) / 2

    def backward(self, gradient: Parameters, entropy_cost: float) -> None:
        """Carry `by_quadratic` back to c, a and b, and add the gradient of −λ·Σ q_i·ln q_i.

        `by_x` is the gradient of the cost by x, and `entropy_cost` is λ. It follows `expand`.
        """
        c, precision, log_q, centres = self.c, self._precision, self._log_q, len(self.c)
        by_linear = self.by_quadratic.linear[:, :centres].T
        by_constant = self.by_quadratic.constant[0, :centres]
        pull = by_linear - by_constant[:, None] * c
        gradient["centres"][:] += 2 * precision[:, None] * pull
        by_precision = self.by_quadratic.precision[0, :centres] + np.vecdot(by_linear + pull, c)
        gradient["a"][:] = -precision * by_precision - self._units / 2 * by_constant
        q = np.exp(log_q)
        entropy_by_log_q = -q * (log_q - q @ log_q)
        gradient["b"][:] = -2 * self.b * (by_constant + entropy_cost * entropy_by_log_q)
