"""The paper's five training methods, which differ only in how they quantise the hidden vectors.

A run first trains without clusters: the *warm-up*. A method that `trains_clustered` then trains on
with the mixture between one step and the next.
"""

import numpy as np

from neuromata.automata.arrays import Floats
from neuromata.neural.architectures.second_order import Codebook, SecondOrderNetwork
from neuromata.neural.clustering import forgy, squared_distances
from neuromata.neural.training.model import Model
from neuromata.neural.training.settings import TrainingSettings

STEPS_PER_CHECK = 15
"""The centres are revised, and the quantised network is tested, after this many steps."""
_MOST_POINTS = 6000
"""The most hidden vectors that are clustered."""
_LEAST_PRIOR = 1e-4
"""A centre with a smaller q leaves the mixture."""
_BLEND_STEP = 0.01
"""α grows by this much after each step that keeps the error low."""
_FIRST_MOST_BETA, _BETA_GROWTH, _MOST_BETA = 2.0, 1.05, 1e4
"""After a warm-up E is tiny at once, so β ∝ 1/E is capped. The cap grows at each check once α is 1.
Without a warm-up it starts at the last number."""


class NoClustering:
    """NC: a plain second-order network. The other methods override what they need."""

    trains_clustered = False
    repairable = False
    """Whether the setting `repair` applies."""

    def __init__(self, model: Model, settings: TrainingSettings, prior_states: int) -> None:
        """The model's first units stand for the `prior_states` of a machine that is revised."""
        self.model, self.settings, self.prior_states = model, settings, prior_states

    def begin(self, error: float) -> None:
        """Prepare for the steps with clusters, after a warm-up that ended at this error."""

    def adapt(self, step: int, error: float) -> None:
        """React to a step with clusters. The `error` is a moving average."""

    def networks(self) -> list[SecondOrderNetwork]:
        """Return the finished networks that the method offers at this point, best first."""
        return [self.model.network()]


class RigidQuantization(NoClustering):
    """RQ: each state snaps to the nearest corner of the unit cube, from the first step on."""

    def __init__(self, model: Model, settings: TrainingSettings, prior_states: int) -> None:
        super().__init__(model, settings, prior_states)
        model.corners = True


class LearnThenQuantize(NoClustering):
    """LQ: Forgy's algorithm on the trained network, with the widest clusters that fit."""

    def networks(self) -> list[SecondOrderNetwork]:
        points = self.model.hidden(_MOST_POINTS)
        radii = np.sqrt(self.model.units) * np.geomspace(0.5, 0.02, 12)
        codebooks = (Codebook.plain(forgy(points, self.model.centres, r)) for r in radii)
        return [self.model.network(codebook) for codebook in codebooks]


class Dolce(NoClustering):
    """DG: soft MAP under a mixture whose centres, variances and priors are all trained."""

    trains_clustered = repairable = True

    def begin(self, error: float) -> None:
        model = self.model
        self._low_error = max(0.03, 1.5 * error)
        if self.settings.warmup_steps:
            self._place(self._first_centres())
            model.blend, self._most_beta = _BLEND_STEP, _FIRST_MOST_BETA
        else:
            model.blend, self._most_beta = 1.0, _MOST_BETA
        model.entropy_cost = self.settings.entropy_cost
        self._anneal(error)

    def adapt(self, step: int, error: float) -> None:
        model, spare = self.model, slice(self.prior_states, None)
        if error < self._low_error:
            model.blend = min(1.0, model.blend + _BLEND_STEP)
        if step % STEPS_PER_CHECK == 0 and model.blend == 1:
            self._most_beta *= _BETA_GROWTH
            model.mixture.live[spare] &= np.exp(model.mixture.log_priors())[spare] > _LEAST_PRIOR
        self._anneal(error)

    def networks(self) -> list[SecondOrderNetwork]:
        book = self.model.mixture.codebook(self.model.beta)
        network = self.model.network(book)
        return [network.replace(initial_state=book.centres[0]) if self.prior_states else network]

    def _anneal(self, error: float) -> None:
        """Set β ∝ 1/E, so that the soft estimate turns into the hard one as the error falls."""
        self.model.beta = min(self.settings.sharpness / max(error, 1e-9), self._most_beta)

    def _first_centres(self) -> Floats:
        points, known = self.model.hidden(_MOST_POINTS), self.prior_states
        if not known:
            return forgy(points, self.model.centres, passes=1)
        # A centre for each state of the prior, visited or not, and more for what is far from all.
        centres = np.tile(points.mean(axis=0), (known, 1))
        centres[:, :known] = np.eye(known)
        strays = points[squared_distances(points, centres).min(axis=1) > 0.5]
        if not len(strays):
            return centres
        return np.vstack([centres, forgy(strays, self.model.centres - known, 0.7, passes=1)])

    def _place(self, centres: Floats) -> None:
        """Make these the mixture's only live centres."""
        self.model.mixture.c[: len(centres)] = centres
        self.model.mixture.live = np.arange(self.model.centres) < len(centres)


class ForgyClustering(Dolce):
    """DF: the same soft step, but the centres follow the hidden vectors and not the error."""

    repairable = False

    def begin(self, error: float) -> None:
        self.model.frozen += ["centres", "a", "b"]
        super().begin(error)

    def adapt(self, step: int, error: float) -> None:
        if step % STEPS_PER_CHECK == 0:
            points = self.model.hidden(_MOST_POINTS)
            radius = 0.25 * float(np.sqrt(points.var(axis=0).sum()))
            self._place(forgy(points, self.model.centres, radius, passes=2))
        super().adapt(step, error)


METHODS: dict[str, type[NoClustering]] = {
    "none": NoClustering,
    "rigid": RigidQuantization,
    "quantize": LearnThenQuantize,
    "forgy": ForgyClustering,
    "dolce": Dolce,
}
PAPER_NAMES = {"nc": "none", "rq": "rigid", "lq": "quantize", "df": "forgy", "dg": "dolce"}
