"""Training over samples, methods, settings and seeds, with results that survive a stop.

Each trial appends a JSON line to the results file when it finishes. The line's key is a digest of
all that the result depends on, so a later sweep can tell which trials it need not run.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path
from typing import IO, Any

from neuromata.automata.algorithms.comparison import compare
from neuromata.automata.algorithms.operands import within
from neuromata.automata.errors import NeuromataError, checked_seed
from neuromata.automata.files import PathLike, check_writable, naming
from neuromata.automata.formats import native
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Machine
from neuromata.automata.sample import Sample
from neuromata.automata.threads import core_count
from neuromata.compile.extraction.extractor import extract
from neuromata.compile.training import method_named, train
from neuromata.experiments.executors import WORKER_DIED
from neuromata.neural.training.settings import TrainingSettings

_LINE_START = b'{"key": "'
_OUTCOME_TYPES: dict[str, Any] = {
    "converged": bool,
    "errors": int | None,
    "states": int | None,
    "exact": bool | None,
    "problem": str | None,
}


@dataclass(frozen=True)
class Trial:
    """One training of a sweep, with its result. `key` is a digest of all that this depends on.

    >>> Trial("0f", "words.txt", "dolce", {"units": 16}, seed=0).converged
    False
    """

    key: str
    sample: str
    method: str
    settings: dict[str, Any]
    """The settings that differ from the defaults."""
    seed: int
    converged: bool = False
    errors: int | None = None
    """How many of the sample's examples the network gets wrong."""
    states: int | None = None
    exact: bool | None = None
    """Whether the extracted machine is the target, if there is one."""
    problem: str | None = None
    """The message of the error that ended the trial, if one did."""


def sweep(
    samples: Mapping[str, Sample],
    path: PathLike,
    *,
    methods: Iterable[str] = ("dolce",),
    settings: Iterable[TrainingSettings] = (TrainingSettings(),),
    seeds: Iterable[int] = (0,),
    target: Machine | None = None,
    executor: Executor | None = None,
    progress: Callable[[int, int], None] | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> list[Trial]:
    """Train and extract for every combination, appending a JSON line to `path` as each finishes.

    Trials that the file already holds are not run again, unless a limit stopped them. The results
    are the same on any executor; the default is a thread per core. `progress` is told the trials
    done, and their total.

    Raises:
        NeuromataError: the file holds something else, another sweep is using it, or a worker dies.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sample = Sample(["", "a", "aa", "aaa"], labels=[True, False, True, False])
    ...     small = [TrainingSettings(units=4, restarts=1, fits=1)]
    ...     trials = sweep({"even": sample}, Path(folder, "r.jsonl"), settings=small, seeds=[0, 1])
    >>> [trial.seed for trial in trials]
    [0, 1]
    """
    defaults, goal = asdict(TrainingSettings()), target and native.write(target)
    contents = {
        name: _digest([s.words, s.labels, s.outputs, s.inputs, goal]) for name, s in samples.items()
    }
    trials = {}
    for name, method, setting, seed in product(
        samples, map(method_named, methods), settings, map(checked_seed, seeds)
    ):
        changed = {key: value for key, value in asdict(setting).items() if value != defaults[key]}
        key = _digest([name, contents[name], method, asdict(setting), seed])
        trials[key] = Trial(key, name, method, changed, seed)
    with ExitStack() as stack:
        with naming(path):
            check_writable(path)
            log = stack.enter_context(Path(path).open("a+b"))
            _lock(log)
            outcomes = _resume(log)
        done = {key: replace(trials[key], **outcomes[key]) for key in trials.keys() & outcomes}
        pool = executor or stack.enter_context(ThreadPoolExecutor(core_count()))
        waiting = [trial for key, trial in trials.items() if key not in done]
        futures = [pool.submit(_run, t, samples[t.sample], target, limits) for t in waiting]
        stack.callback(lambda: [future.cancel() for future in futures])
        for future in as_completed(futures):
            with suppress(BrokenExecutor):  # the trials that did finish are still to be kept
                result = future.result()
                done[result.key] = result
                if not _hit_a_limit(result.problem):
                    with naming(path):
                        log.write(json.dumps(asdict(result)).encode() + b"\n")
                        log.flush()
                if progress is not None:
                    progress(len(done), len(trials))
    if len(done) < len(trials):
        raise NeuromataError(
            f"{WORKER_DIED}. {path} keeps {len(done)} of {len(trials)} trials; run again to go on"
        )
    return [done[key] for key in trials]


def _hit_a_limit(problem: str | None) -> bool:
    return "over the limit" in (problem or "")


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _lock(log: IO[bytes]) -> None:
    """Lock the results file against other sweeps, until it is closed or the process ends."""
    with suppress(ImportError, OSError):  # Windows and some network drives have no such locks
        import fcntl

        try:
            fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise NeuromataError("another sweep is writing to this file") from None


def _resume(log: IO[bytes]) -> dict[str, dict[str, Any]]:
    """Return the file's outcomes by key, and remove a last line that a stop cut short."""
    log.seek(0)
    lines, trials = log.readlines(), []
    for number, line in enumerate(lines, 1):
        if (trial := _parse_trial(line)) is not None:
            trials.append(trial)
            if not line.endswith(b"\n"):
                log.write(b"\n")
        elif _LINE_START.startswith(line[: len(_LINE_START)]) and not line.endswith(b"\n"):
            log.truncate(log.seek(-len(line), os.SEEK_END))
        elif line.strip():
            raise NeuromataError(f"line {number} holds something other than a sweep's result")
    return {
        trial.key: {name: getattr(trial, name) for name in _OUTCOME_TYPES}
        for trial in trials
        if not _hit_a_limit(trial.problem)
    }


def _parse_trial(line: bytes) -> Trial | None:
    try:
        trial = Trial(**json.loads(line))
    except (ValueError, TypeError, RecursionError):
        return None
    types = {"key": str, **_OUTCOME_TYPES}
    return trial if all(isinstance(getattr(trial, n), types[n]) for n in types) else None


def _run(trial: Trial, sample: Sample, target: Machine | None, limits: Limits) -> Trial:
    """Train and extract, and return the trial with its outcome."""
    try:
        settings, method, seed = TrainingSettings(**trial.settings), trial.method, trial.seed
        training = train(
            sample, method, seed, settings=settings, threads=1, fallback=False, limits=limits
        )
        machine = extract(training.network, seed).machine
        target = target and within(target, sample.inputs, limits)
        exact = compare(machine, target, limits=limits).equivalent if target else None
    except NeuromataError as error:
        return replace(trial, problem=str(error))
    errors, states = len(training.mislabelled), machine.state_count
    return replace(trial, converged=training.converged, errors=errors, states=states, exact=exact)
