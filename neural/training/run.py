"""One training run, from fresh weights to the best networks that it passed through."""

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
from neuromata.neural.training.quantizers import METHODS, STEPS_PER_CHECK
from neuromata.neural.training.settings import TrainingSettings

_INITIAL_SPREAD = 0.25
"""The first weights are uniform between ± this, as in the paper."""
_FIRST_GROWN_RUN, _SECOND_GROWN_RUN = 2, 6
"""From the first of these runs on the units and centres double, and from the second the centres."""
_FITTED_ERROR = 5e-4
"""The warm-up ends at this mean squared error."""
_FIRST_DEPTH, _NEXT_DEPTH_ERROR, _STEPS_PER_DEPTH = 4, 0.05, 40
"""The curriculum begins with prefixes of this length, and goes on at this error or these steps."""
_PLATEAU_STEPS = 150
"""Where repair follows, the warm-up also ends after this many steps without a gain."""
_STEPS_PER_REPAIR = 10 * STEPS_PER_CHECK
"""A network that still errs is repaired, or pruned, after this many steps."""
_SNAPSHOT_POINTS = 1500


class Step(NamedTuple):
    """One line of a training history."""

    step: int
    error: float
    """E, the mean squared error."""
    clusters: int
    """The number of live centres, or 0 while nothing is clustered."""
    beta: float


class Snapshot(NamedTuple):
    """Some hidden vectors and the live centres at one moment, for a plot."""

    hidden: Floats
    centres: Floats


@dataclass(frozen=True, eq=False)
class Revision:
    """Where a run starts if there is a prior: its table, and weights that compute it."""

    prior: Prior
    network: SecondOrderNetwork


@dataclass(frozen=True, eq=False)
class TrainingJob:
    """What all the runs of one call of `train` share."""

    tree: BatchedTree
    method: str
    settings: TrainingSettings
    seed: int
    revision: Revision | None = None

    @property
    def repairs(self) -> bool:
        """Whether the search over edges improves the networks that gradient descent finds."""
        return self.settings.repair and METHODS[self.method].repairable


@dataclass(frozen=True, eq=False)
class RatedNetwork:
    """A finished network, with the number of observations that it contradicts."""

    network: SecondOrderNetwork
    errors: int
    cost: float
    """The description length of a repaired network. Otherwise errors count first, then states."""


@dataclass(frozen=True, eq=False)
class Run:
    """What one run found."""

    networks: list[RatedNetwork]
    """The cheapest, and the one with the fewest errors."""
    history: tuple[Step, ...]
    snapshots: tuple[Snapshot, Snapshot]
    """From when clustering began, and from the end."""


def run(
    job: TrainingJob,
    number: int,
    stopped: Callable[[], bool],
    progress: Callable[[int, Step], None] | None,
) -> Run:
    """Make the job's run of this number, which decides its first weights and its size.

    It tells `progress` its number and each step, and hands in what it has once `stopped()`.
    """

    def watch(step: Step) -> bool:
        if progress is not None:
            progress(number, step)
        return stopped()

    with one_blas_thread():
        return _Trainer(job, _fresh_model(job, number), watch).train()


def _fresh_model(job: TrainingJob, number: int) -> Model:
    settings, units, centres = job.settings, job.settings.units, job.settings.centres
    if settings.grow and number >= _FIRST_GROWN_RUN:
        units, centres = 2 * units, (4 if number >= _SECOND_GROWN_RUN else 2) * centres
    if job.revision is not None:
        known = job.revision.network.units
        units, centres = known + units // 4, known + centres // 4
    model = Model(job.tree, units, centres)
    model.randomize(np.random.default_rng([job.seed, number]), _INITIAL_SPREAD)
    model.squared = settings.squared_error
    model.decay["recurrent"][:] = model.decay["head"][:] = settings.weight_decay
    if not settings.bias:
        model.frozen.append("bias")
        model.values["bias"][:] = 0
    if job.revision is not None:
        model.start_from(job.revision.network)
    return model


class _Trainer:
    """The state of one run. `watch` is told each step, and returns True to stop the run."""

    def __init__(self, job: TrainingJob, model: Model, watch: Callable[[Step], bool]) -> None:
        self.job, self.settings, self.model, self.watch = job, job.settings, model, watch
        revision = job.revision
        prior_states = revision.network.units if revision else 0
        self.quantizer = METHODS[job.method](self.model, job.settings, prior_states)
        prior = revision.prior if revision else None
        self.measure = DescriptionLength(job.tree.prefixes, prior=prior)
        self.trusting = replace(self.measure, noise=0)
        self.history: list[Step] = []
        self.networks: list[RatedNetwork] = []
        # Outputs of ½, as from fresh weights, have a squared error of ¼.
        self.average_error, self.stopped = 0.25, False

    def train(self) -> Run:
        clustered_steps = self.settings.steps if self.quantizer.trains_clustered else 0
        self._warm_up(self.settings.warmup_steps + self.settings.steps - clustered_steps)
        self.model.forward()
        self.quantizer.begin(self.average_error)
        before = self._snapshot()
        self.model.reset_optimizer()
        if not self._cluster(clustered_steps):
            self._check(thorough=True)
        return Run(self.networks, tuple(self.history), (before, self._snapshot()))

    def _step(self, rate: float) -> float:
        """Take one step of gradient descent, and return the error before it."""
        model = self.model
        error = model.forward()
        model.backward()
        model.update(rate)
        self.average_error += 0.1 * (error - self.average_error)
        clusters, beta = (int(model.mixture.live.sum()), model.beta) if model.blend else (0, 0.0)
        self.history.append(Step(len(self.history) + 1, error, clusters, beta))
        self.stopped = self.watch(self.history[-1])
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
                if error < _NEXT_DEPTH_ERROR or waited >= _STEPS_PER_DEPTH:
                    model.depth, waited = min(deepest, model.depth + 1 + model.depth // 10), 0
            elif max(error, self.average_error) <= _FITTED_ERROR or self._corners_fit(waited):
                break
            elif self.average_error < 0.97 * lowest:
                waited, lowest = 0, self.average_error
            elif waited >= _PLATEAU_STEPS and self.job.repairs:
                break
            if self.stopped:
                break
        model.depth = deepest

    def _corners_fit(self, step: int) -> bool:
        """Return whether a check is due, and a network that snaps to corners makes no error."""
        is_due = self.model.corners and step % STEPS_PER_CHECK == 0
        return is_due and self.job.tree.errors(self.model.network()) == 0

    def _cluster(self, steps: int) -> bool:
        """Train with clusters, and return whether that ended on a network without errors."""
        for step in range(1, steps + 1):
            if self.stopped:
                break
            self._step(self.settings.rate)
            self.quantizer.adapt(step, self.average_error)
            # The soft network can be right while the hard one is wrong, and more training can
            # spoil a right one. So it is the hard one that is tested, and often.
            is_first, is_blended = step == STEPS_PER_CHECK, self.model.blend == 1
            if is_first or (is_blended and step % STEPS_PER_CHECK == 0):
                self._check(thorough=is_first or step % _STEPS_PER_REPAIR == 0)
                if is_blended and any(each.errors == 0 for each in self.networks):
                    return True
        return False

    def _check(self, thorough: bool) -> None:
        """Score the method's networks. Unless `thorough`, only one without errors is improved."""
        predicts = self.job.tree.prefixes.predicts
        for network in self.quantizer.networks():
            if network.codebook is None:
                errors = self.job.tree.errors(network)
                self._keep(RatedNetwork(network, errors, errors))
                continue
            centres = CentreTable(network, self.measure)
            if self.job.repairs:
                if thorough or _errors(centres.table) == 0:
                    self._repair(centres)
                continue
            errors = centres.errors()
            if not predicts and (errors == 0 or thorough):
                network = centres.pruned()
            assert network.codebook is not None
            cost = centres.table.bits if predicts else errors + len(network.codebook.centres) / 1e6
            self._keep(RatedNetwork(network, errors, cost))
            if errors == 0:
                break

    def _repair(self, centres: CentreTable) -> None:
        """Improve the network's table by the search over edges, and keep networks that run it."""
        learned, trusts = centres.table.targets, self.settings.trust_labels
        measure = self.trusting if trusts else self.measure
        tables = [improved(self.trusting, learned).targets]
        if not trusts and not self.job.tree.prefixes.predicts:
            tables += [improved(measure, start).targets for start in (tables[0], learned)]
        if (prior := measure.prior) is not None:
            # Training may have moved more than it had to, so undoing all of it is tried too.
            undone = np.vstack([prior.targets, learned[len(prior.targets) :]])
            tables.append(improved(measure, undone).targets)
        for targets in tables:
            if prior is None:
                table = with_ignored_inputs(self.measure, self.measure.of(targets))
            else:
                table = self.measure.of(with_prior_states(measure, measure.of(targets)).targets)
            self._keep(RatedNetwork(centres.realizing(table), _errors(table), table.bits))

    def _keep(self, rated: RatedNetwork) -> None:
        networks = [*self.networks, rated]
        cheapest = min(networks, key=lambda each: each.cost)
        self.networks = [cheapest, min(networks, key=lambda each: (each.errors, each.cost))]

    def _snapshot(self) -> Snapshot:
        mixture = self.model.mixture
        live = mixture.live & self.quantizer.trains_clustered
        return Snapshot(self.model.hidden(_SNAPSHOT_POINTS), mixture.c[live])


def _errors(table: Hypothesis) -> int:
    """Return the table's errors, where for prediction the likeliest symbol counts as the answer."""
    return int(table.tally.sum() - table.tally.max(axis=1).sum())
