"""One training run, from fresh weights to the best network that it passed through."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from neuromata.automata.arrays import Floats
from neuromata.automata.learning.description import DescriptionLength, Hypothesis, Prior
from neuromata.automata.learning.edge_search import improved, with_ignored_inputs, with_prior_states
from neuromata.automata.threads import one_blas_thread
from neuromata.neural.architectures.second_order import SecondOrderNetwork
from neuromata.neural.training.batches import BatchedTree
from neuromata.neural.training.centre_table import CentreTable
from neuromata.neural.training.model import Model
from neuromata.neural.training.quantizers import CHECK_EVERY, METHODS, GaussianMixture
from neuromata.neural.training.settings import TrainingSettings

_INITIAL_SPREAD = 0.25
_FITTED = 5e-4
_FIRST_DEPTH, _NEXT_DEPTH_ERROR, _DEPTH_PATIENCE = 4, 0.05, 40
_PLATEAU_STEPS = 150
_MEND_EVERY = 10 * CHECK_EVERY
_PICTURED_POINTS = 1500


class Step(NamedTuple):
    """One line of a training history."""

    step: int
    error: float
    """E, the mean squared error."""
    clusters: int
    """Live centres, or 0 while nothing is clustered."""
    beta: float


class Snapshot(NamedTuple):
    hidden: Floats
    centres: Floats


@dataclass(frozen=True, eq=False)
class Revision:
    """Where a run starts if there is a prior: its table, and weights that compute it."""

    prior: Prior
    network: SecondOrderNetwork


@dataclass(frozen=True, eq=False)
class Job:
    tree: BatchedTree
    method: str
    settings: TrainingSettings
    seed: int
    revision: Revision | None = None


@dataclass(frozen=True, eq=False)
class Fit:
    network: SecondOrderNetwork
    errors: int
    cost: float
    """The description length of a mended network. Otherwise errors count first, then states."""


@dataclass(frozen=True, eq=False)
class Run:
    fits: list[Fit]
    history: tuple[Step, ...]
    before: Snapshot
    """When clustering began."""
    after: Snapshot


Watcher = Callable[[int, Step], bool]
"""Told the run's number and each step. It returns True to stop the run."""


def run(job: Job, number: int, watcher: Watcher | None = None) -> Run:
    with one_blas_thread():
        return _Trainer(job, number, watcher).train()


class _Trainer:
    def __init__(self, job: Job, number: int, watcher: Watcher | None) -> None:
        self.job, self.number, self.watcher = job, number, watcher
        self.settings = settings = job.settings
        growth = min(number // 2, 1) + min(number // 6, 1) if settings.grow else 0
        known = 0 if job.revision is None else job.revision.network.units
        units, centres = settings.units << min(growth, 1), settings.centres << growth
        if known:
            units, centres = known + units // 4, known + centres // 4
        self.model = model = Model(job.tree, units, centres)
        model.randomize(np.random.default_rng([job.seed, number]), _INITIAL_SPREAD)
        model.squared = settings.squared_error
        model.decay["recurrent"][:] = model.decay["head"][:] = settings.weight_decay
        if not settings.bias:
            model.frozen.append("bias")
            model.values["bias"][:] = 0
        if job.revision is not None:
            model.start_from(job.revision.network)
        self.quantizer = METHODS[job.method](model, settings)
        prior = job.revision.prior if job.revision else None
        self.measure = DescriptionLength(job.tree.prefixes, prior=prior)
        self.trusting = replace(self.measure, noise=0)
        self.mends = settings.repair and job.method == "dolce"
        self.history: list[Step] = []
        self.fits: list[Fit] = []
        self.average, self.stopped = 0.25, False

    def train(self) -> Run:
        model, settings, quantizer = self.model, self.settings, self.quantizer
        clustered = quantizer.trains_clustered
        self._warm_up(settings.warmup_steps + (0 if clustered else settings.steps))
        model.forward()
        if isinstance(quantizer, GaussianMixture) and self.job.revision is not None:
            quantizer.known = self.job.revision.network.units
        quantizer.begin(self.average)
        before = self._snapshot()
        model.reset_optimizer()
        done = False
        for step in range(1, settings.steps + 1 if clustered else 0):
            if done or self.stopped:
                break
            self._step(settings.rate)
            quantizer.adapt(step, self.average)
            # The soft network can be right while the hard one is wrong, and more training can
            # spoil a right one. So it is the hard one that is tested, and often.
            if step % CHECK_EVERY == 0 and (model.blend == 1 or step == CHECK_EVERY):
                done = self._check(thorough=step % _MEND_EVERY == 0 or step == CHECK_EVERY)
                done &= model.blend == 1
        if not done:
            self._check(thorough=True)
        return Run(self.fits, tuple(self.history), before, self._snapshot())

    def _snapshot(self) -> Snapshot:
        model = self.model
        hidden = model.hidden[:: len(model.hidden) // _PICTURED_POINTS + 1].copy()
        return Snapshot(
            hidden, model.values["centres"][model.live & self.quantizer.trains_clustered]
        )

    def _step(self, rate: float) -> float:
        model = self.model
        error = model.forward()
        model.backward()
        model.update(rate)
        self.average += 0.1 * (error - self.average)
        clusters, beta = (int(model.live.sum()), model.beta) if model.blend else (0, 0.0)
        self.history.append(Step(len(self.history) + 1, error, clusters, beta))
        self.stopped = self.watcher is not None and self.watcher(self.number, self.history[-1])
        return error

    def _warm_up(self, steps: int) -> None:
        """Train without clusters, on ever longer words, until the error is gone or stays put."""
        model, deepest = self.model, self.model.depth
        if self.settings.curriculum:
            model.depth = min(_FIRST_DEPTH, deepest)
        waited, lowest = 0, np.inf
        for _ in range(steps):
            error, waited = self._step(self.settings.warmup_rate), waited + 1
            if model.depth < deepest:
                if error < _NEXT_DEPTH_ERROR or waited >= _DEPTH_PATIENCE:
                    model.depth, waited = min(deepest, model.depth + 1 + model.depth // 10), 0
            elif max(error, self.average) <= _FITTED or (model.corners and self._fits_now(waited)):
                break
            elif self.average < 0.97 * lowest:
                waited, lowest = 0, self.average
            elif waited >= _PLATEAU_STEPS and self.mends:
                break
            if self.stopped:
                break
        model.depth = deepest

    def _fits_now(self, step: int) -> bool:
        return step % CHECK_EVERY == 0 and self.job.tree.errors(self.model.network()) == 0

    def _check(self, thorough: bool) -> bool:
        """Keep what the method has to offer now. Returns whether that explains every example."""
        tree, predicts = self.job.tree, self.job.tree.prefixes.predicts
        for network in self.quantizer.networks():
            centres = None if network.codebook is None else CentreTable(network, self.measure)
            if self.mends and centres is not None:
                if thorough or _errors(centres.table) == 0:
                    self._mend(centres)
                continue
            errors = tree.errors(network) if centres is None else centres.errors()
            if centres is not None and not predicts and (errors == 0 or thorough):
                network = centres.pruned()
            size = 0 if network.codebook is None else len(network.codebook.centres)
            cost = centres.table.bits if centres and predicts else errors + size / 1e6
            self._keep(Fit(network, errors, cost))
            if errors == 0:
                break
        return any(fit.errors == 0 for fit in self.fits)

    def _mend(self, centres: CentreTable) -> None:
        learned = centres.table.targets
        measure = self.trusting if self.settings.trust_labels else self.measure
        tables = [improved(self.trusting, learned).targets]
        if not self.settings.trust_labels and not self.job.tree.prefixes.predicts:
            tables += [improved(measure, start).targets for start in (tables[0], learned)]
        if (prior := measure.prior) is not None:
            # Training may have moved more than it had to, so undoing all of it is tried too.
            undone = np.vstack([prior.targets, learned[len(prior.targets) :]])
            tables.append(improved(measure, undone).targets)
            tables = [with_prior_states(measure, measure.of(table)).targets for table in tables]
        else:
            tables = [
                with_ignored_inputs(self.measure, self.measure.of(table)).targets
                for table in tables
            ]
        for table in map(self.measure.of, tables):
            self._keep(Fit(centres.realizing(table), _errors(table), table.bits))

    def _keep(self, fit: Fit) -> None:
        """Hold on to the cheapest fit, and to the one with the fewest errors."""
        fits = [*self.fits, fit]
        self.fits = [min(fits, key=lambda f: f.cost), min(fits, key=lambda f: (f.errors, f.cost))]


def _errors(table: Hypothesis) -> int:
    """For prediction too, where the likeliest symbol counts as the answer."""
    return int(table.tally.sum() - table.tally.max(axis=1).sum())
