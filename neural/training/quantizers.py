"""The paper's five methods. They differ only in what stands between one step and the next."""

import numpy as np

from neuromata.automata.arrays import Floats
from neuromata.neural.architectures.second_order import Codebook, SecondOrderNetwork
from neuromata.neural.clustering import forgy, squared_distances
from neuromata.neural.training.model import Model
from neuromata.neural.training.settings import TrainingSettings

CHECK_EVERY = 15
_MOST_POINTS = 6000
_DEAD_PRIOR = 1e-4


def _points(model: Model) -> Floats:
    """The hidden vectors, or an even share of them. The start comes first."""
    return model.hidden[:: len(model.hidden) // _MOST_POINTS + 1].copy()


class NoClustering:
    """NC: a plain second-order network."""

    trains_clustered = False

    def __init__(self, model: Model, settings: TrainingSettings) -> None:
        self.model, self.settings = model, settings

    def begin(self, error: float) -> None:
        """The warm-up is over, at this error."""

    def adapt(self, step: int, error: float) -> None:
        """A step has been taken, and this is the moving average of the error."""

    def networks(self) -> list[SecondOrderNetwork]:
        """What the method would hand over now, best first."""
        return [self.model.network()]


class RigidQuantization(NoClustering):
    """RQ: each state snaps to the nearest corner of the unit cube, from the first step on."""

    def __init__(self, model: Model, settings: TrainingSettings) -> None:
        super().__init__(model, settings)
        model.corners = True


class LearnThenQuantize(NoClustering):
    """LQ: Forgy's algorithm on the trained network, with the widest clusters that fit."""

    def networks(self) -> list[SecondOrderNetwork]:
        points = _points(self.model)
        radii = np.sqrt(self.model.units) * np.geomspace(0.5, 0.02, 12)
        codebooks = (Codebook.plain(forgy(points, self.model.centres, r)) for r in radii)
        return [self.model.network(codebook) for codebook in codebooks]


class GaussianMixture(NoClustering):
    """DG: soft MAP under a mixture whose centres, variances and priors are all trained."""

    trains_clustered = True
    known = 0
    """This many of the first units stand for the states of a prior."""

    def begin(self, error: float) -> None:
        model = self.model
        self._tolerance, self._ceiling = max(0.03, 1.5 * error), 2.0
        if self.settings.warmup_steps:
            self._place(self._first_centres())
            model.blend = 0.01
        else:
            model.blend, self._ceiling = 1.0, 1e4
        model.entropy_cost = self.settings.entropy_cost
        self._anneal(error)

    def _first_centres(self) -> Floats:
        points = _points(self.model)
        if not self.known:
            return forgy(points, self.model.centres, passes=1)
        # A centre for each state of the prior, visited or not, and more for what is far from all.
        centres = np.tile(points.mean(axis=0), (self.known, 1))
        centres[:, : self.known] = np.eye(self.known)
        strays = points[squared_distances(points, centres).min(axis=1) > 0.5]
        spare = (
            forgy(strays, self.model.centres - self.known, 0.7, passes=1) if len(strays) else strays
        )
        return np.vstack([centres, spare])

    def _place(self, centres: Floats) -> None:
        self.model.values["centres"][: len(centres)] = centres
        self.model.live = np.arange(self.model.centres) < len(centres)

    def _anneal(self, error: float) -> None:
        self.model.beta = min(self.settings.sharpness / max(error, 1e-9), self._ceiling)

    def adapt(self, step: int, error: float) -> None:
        model = self.model
        if error < self._tolerance:
            model.blend = min(1.0, model.blend + 0.01)
        if step % CHECK_EVERY == 0 and model.blend == 1:
            self._ceiling *= 1.05
            model.live[self.known :] &= model.priors()[self.known :] > _DEAD_PRIOR
        self._anneal(error)

    def networks(self) -> list[SecondOrderNetwork]:
        book = self.model.codebook()
        network = self.model.network(book)
        return [network.replace(initial_state=book.centres[0]) if self.known else network]


class ForgyClustering(GaussianMixture):
    """DF: the same soft step, but the centres follow the hidden vectors and not the error."""

    def begin(self, error: float) -> None:
        self.model.frozen += ["centres", "a", "b"]
        super().begin(error)

    def adapt(self, step: int, error: float) -> None:
        if step % CHECK_EVERY == 0:
            points = _points(self.model)
            radius = 0.25 * float(np.sqrt(points.var(axis=0).sum()))
            self._place(forgy(points, self.model.centres, radius, passes=2))
        super().adapt(step, error)


METHODS: dict[str, type[NoClustering]] = {
    "none": NoClustering,
    "rigid": RigidQuantization,
    "quantize": LearnThenQuantize,
    "forgy": ForgyClustering,
    "dolce": GaussianMixture,
}
PAPER_NAMES = dict(zip(["nc", "rq", "lq", "df", "dg"], METHODS, strict=True))
