"""Training a network on a sample, from nothing or from a machine that is roughly right."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from neuromata.automata.alphabet import listed
from neuromata.automata.errors import NeuromataError, checked_seed
from neuromata.automata.learning.learner import Learning, check_classes, learn, wrong_answers
from neuromata.automata.learning.workers import checked_threads
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic, Machine, Transducer
from neuromata.automata.sample import Conflict, Sample
from neuromata.compile.revision import changes, compiled_prior, completed_prior
from neuromata.neural.architectures.second_order import SecondOrderNetwork
from neuromata.neural.training.batches import BatchedTree
from neuromata.neural.training.quantizers import METHODS, PAPER_NAMES, STEPS_PER_CHECK
from neuromata.neural.training.restarts import BestOfRuns, best_of_runs
from neuromata.neural.training.run import Snapshot, Step, TrainingJob
from neuromata.neural.training.settings import TrainingSettings

_NODE_RUNS = 25_000
"""Runs times prefixes: about half a minute, after which `learn`'s machine is the quicker way."""
_REJOINED_WORDS, _LEAST_AGREEMENT = 300, 0.97
"""A network is confirmed if it agrees with `learn`'s machine on this share of so many words."""


@dataclass(frozen=True, eq=False)
class Training:
    """What `train` found. `history` is that of the run whose network was kept.

    >>> result = train(Sample(["a", "b", "ab"], labels=[1, 0, 1]), "none")
    >>> result.converged, result.mislabelled
    (True, ())
    """

    network: SecondOrderNetwork
    converged: bool
    history: tuple[Step, ...] = field(repr=False)
    runs: int
    mislabelled: tuple[int, ...]
    """The places in the sample of the examples that the network contradicts."""
    conflicts: tuple[Conflict, ...]
    """Examples that contradict each other."""
    interrupted: bool
    changes: tuple[str, ...] | None
    """How the result differs from the prior, if there was one and the network is discrete."""
    _snapshots: tuple[Snapshot, Snapshot] = field(repr=False)
    found_by: str = "gradient descent"
    """Or "state merging", if the machine is `learn`'s, which was compiled and trained on."""


def snapshots_of(training: Training) -> tuple[Snapshot, Snapshot]:
    """Return the hidden vectors and centres when clustering began, and at the end."""
    return training._snapshots


def train(
    sample: Sample,
    method: str = "dolce",
    seed: int = 0,
    *,
    settings: TrainingSettings | None = None,
    prior: Machine | None = None,
    fallback: bool = True,
    executor: Executor | None = None,
    threads: int | None = None,
    progress: Callable[[int, Step], None] | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Training:
    """Train a second-order network on labelled words, on traces, or to predict the next symbol.

    The method is DOLCE, from Das and Mozer, *A Unified Gradient-Descent/Clustering Architecture for
    Finite State Machine Induction*. Where it does not converge on labels or traces, the default
    compiles `learn`'s machine and trains on from there; `found_by` says which happened. Ctrl-C ends
    the training and returns the best network so far.

    Args:
        method: "dolce", "forgy", "quantize", "rigid" or "none"; or DG, DF, LQ, RQ or NC.
        prior: a roughly right machine to start from.
        fallback: whether `learn` may step in. It does so only for "dolce" with `repair`.
        executor: where the restarts run; by default on `threads` threads, or one per core.
        progress: told the number of a run and each of its steps, without an `executor`.

    Raises:
        NeuromataError: if the sample is empty or has one class, or the prior does not suit it.
        LimitError: if the activations or the weights would be too many.

    >>> words = ["a" * n for n in range(8)]
    >>> result = train(Sample(words, labels=[True, False] * 4), settings=TrainingSettings(fits=1))
    >>> result.network.accepts("a" * 20), result.found_by
    (True, 'gradient descent')
    """
    settings, threads = settings or TrainingSettings(), checked_threads(threads)
    if not isinstance(sample, Sample):
        raise NeuromataError(f"expected a Sample, not {type(sample).__name__}")
    if not isinstance(prior, Machine | None):
        raise NeuromataError(f"a prior must be a machine, not {type(prior).__name__}")
    if prior is None:
        check_classes(sample)
    machine = None if prior is None else completed_prior(prior, sample)
    job = _job(sample, machine, method_named(method), settings, checked_seed(seed))
    _check_size(job, limits)
    descend = partial(best_of_runs, executor=executor, threads=threads, progress=progress)
    if job.repairs and fallback and prior is None and not job.tree.prefixes.predicts:
        merge = partial(learn, sample, seed, executor=executor, threads=threads, limits=limits)
        best, merged = _descend_or_merge(job, sample, descend, merge, limits)
    else:
        best, merged = descend(job), False
    return Training(
        network=best.network,
        converged=best.converged,
        history=best.run.history,
        runs=best.runs,
        mislabelled=tuple(np.flatnonzero(wrong_answers(best.network, sample)).tolist()),
        conflicts=tuple(sample.conflicts()),
        interrupted=best.interrupted,
        changes=changes(machine, best.network) if machine is not None and job.repairs else None,
        _snapshots=best.run.snapshots,
        found_by="state merging" if merged else "gradient descent",
    )


def _descend_or_merge(
    job: TrainingJob,
    sample: Sample,
    descend: Callable[[TrainingJob], BestOfRuns],
    merge: Callable[[], Learning],
    limits: Limits,
) -> tuple[BestOfRuns, bool]:
    """Return the best network, and whether its machine is the one that `merge` learned.

    Runs on a large sample are slow, so there `learn` goes first. If it succeeds, gradient descent
    gets few runs, and none if the machine has more states than the network has units.
    """
    settings, nodes = job.settings, len(job.tree.parents)

    def usable(result: Learning) -> bool:
        return result.converged and not (settings.trust_labels and result.mislabelled)

    restarts, affordable, runs = settings.restarts, max(2, _NODE_RUNS // nodes), 0
    learned = merge() if affordable < restarts else None
    if learned and learned.interrupted:
        restarts = 0
    elif learned and usable(learned):
        restarts = affordable if learned.machine.state_count <= settings.units else 0
    if restarts:
        best = descend(replace(job, settings=replace(settings, restarts=restarts)))
        if best.interrupted:
            return best, False
        # A network can fit any small sample, so only `learn`'s check can confirm it.
        learned, runs = learned or merge(), best.runs
        if not usable(learned):
            return replace(best, converged=False, interrupted=learned.interrupted), False
        if best.converged and _agree(best.network, learned.machine, sample):
            return replace(best, interrupted=learned.interrupted), False
    assert learned is not None
    # From a machine that is right or nearly so, one short run is enough.
    steps = STEPS_PER_CHECK
    brief = replace(settings, warmup_steps=steps, steps=steps, restarts=1, fits=1)
    examples = _explained(sample, learned, 1 + nodes // _NODE_RUNS)
    job = _job(examples, learned.machine, job.method, brief, job.seed)
    _check_size(job, limits)
    best = descend(job)
    interrupted = best.interrupted or learned.interrupted
    return replace(best, runs=runs + 1, converged=learned.converged, interrupted=interrupted), True


def _agree(network: SecondOrderNetwork, machine: Deterministic, sample: Sample) -> bool:
    """Return whether the two mostly answer alike, on new words from halves of the sample's."""
    pairs = np.random.default_rng(0).integers(len(sample), size=(_REJOINED_WORDS, 2))
    halves = ((sample.words[a], sample.words[b]) for a, b in pairs)
    words = [front[: len(front) // 2] + back[len(back) // 2 :] for front, back in halves]
    if isinstance(machine, Transducer):
        same = [a == b for w in words for a, b in zip(network.run(w), machine.run(w), strict=True)]
    else:
        same = [network.accepts(word) == machine.accepts(word) for word in words]
    return sum(same) >= _LEAST_AGREEMENT * len(same)


def _explained(sample: Sample, result: Learning, stride: int) -> Sample:
    """Return every `stride`-th of the examples that the machine explains, longest first."""
    right = set(range(len(sample))).difference(result.mislabelled) or range(len(sample))
    kept = sorted(right, key=lambda place: -len(sample.words[place]))[::stride]
    labels, outputs = sample.labels, sample.outputs
    return Sample(
        [sample.words[place] for place in kept],
        labels=labels and [labels[place] for place in kept],
        outputs=outputs and [outputs[place] for place in kept],
        inputs=sample.inputs,
    )


def _job(
    sample: Sample, prior: Deterministic | None, method: str, settings: TrainingSettings, seed: int
) -> TrainingJob:
    if prior is None:
        return TrainingJob(BatchedTree.of(sample), method, settings, seed)
    tree = BatchedTree.of(sample, prior.inputs, prior.outputs)
    return TrainingJob(tree, method, settings, seed, compiled_prior(prior, tree))


def _check_size(job: TrainingJob, limits: Limits) -> None:
    """Refuse a job whose largest run would hold too many numbers."""
    tree, settings = job.tree, job.settings
    units = 2 * settings.units + (job.revision.network.units if job.revision else 0)
    cells = len(tree.parents) * (3 * units + 4 * settings.centres + 2 * tree.output_units)
    limits.check("dense_weights", cells, f"training on these words holds {cells:,} activations")
    weights = 8 * units * units * len(tree.inputs)
    limits.check("dense_weights", weights, f"training holds {weights:,} weights and moments")


def method_named(method: str) -> str:
    """Return our name of a training method, which may be given by the paper's name too."""
    name = PAPER_NAMES.get(str(method).lower(), str(method).lower())
    if name not in METHODS:
        raise NeuromataError(f"no method is called {method!r}; choose from {listed(METHODS)}")
    return name
