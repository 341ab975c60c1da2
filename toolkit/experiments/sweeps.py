"""Training over samples, methods, settings and seeds, with results that survive a stop."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Any

from neuromata.automata.algorithms.comparison import compare
from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import PathLike, naming
from neuromata.automata.formats import native
from neuromata.automata.machine import Machine
from neuromata.automata.sample import Sample
from neuromata.automata.threads import core_count
from neuromata.compile.extraction.extractor import extract
from neuromata.compile.training import method_named, train
from neuromata.neural.training.settings import TrainingSettings

_OPENING = b'{"key": "'


@dataclass(frozen=True)
class Trial:
    """One line of a sweep's results. `key` stands for all that the result depends on."""

    key: str
    sample: str
    method: str
    settings: dict[str, Any]
    """Those that differ from the defaults."""
    seed: int
    converged: bool = False
    errors: int | None = None
    states: int | None = None
    exact: bool | None = None
    """Whether the extracted machine is the target, if there is one."""
    problem: str | None = None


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
) -> list[Trial]:
    """Train and extract for every combination, appending a JSON line to `path` as each finishes.

    Trials that the file already holds are not run again. The results are the same on any
    executor; the default is a thread per core. `progress` is told the trials done, and their total.
    """
    defaults, goal = asdict(TrainingSettings()), target and native.write(target)
    contents = {
        name: _digest([s.words, s.labels, s.outputs, s.inputs, goal]) for name, s in samples.items()
    }
    trials = {}
    for name, method, setting, seed in product(
        samples, map(method_named, methods), settings, seeds
    ):
        changed = {key: value for key, value in asdict(setting).items() if value != defaults[key]}
        key = _digest([name, contents[name], method, asdict(setting), seed])
        trials[key] = Trial(key, name, method, changed, seed)
    with ExitStack() as stack:
        with naming(path):
            log = stack.enter_context(Path(path).open("a+b"))
            done = _resume(log)
        pool = executor or stack.enter_context(ThreadPoolExecutor(core_count()))
        waiting = [trial for key, trial in trials.items() if key not in done]
        futures = [pool.submit(_run, trial, samples[trial.sample], target) for trial in waiting]
        stack.callback(lambda: [future.cancel() for future in futures])
        for count, future in enumerate(as_completed(futures), len(trials) - len(waiting) + 1):
            result = future.result()
            done[result.key] = result
            with naming(path):
                log.write(json.dumps(asdict(result)).encode() + b"\n")
                log.flush()
            if progress is not None:
                progress(count, len(trials))
    return [done[key] for key in trials]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _resume(log: Any) -> dict[str, Trial]:
    """The trials on file. A last line that a stop cut short is removed, and nothing else is."""
    log.seek(0)
    *lines, rest = log.read().split(b"\n")
    try:
        trials = [Trial(**json.loads(line)) for line in lines if line.strip()]
        if rest[: len(_OPENING)] != _OPENING[: len(rest)]:
            raise ValueError(rest)
    except (ValueError, TypeError):
        raise NeuromataError("the file holds something other than a sweep's results") from None
    log.truncate(log.tell() - len(rest))
    return {trial.key: trial for trial in trials}


def _run(trial: Trial, sample: Sample, target: Machine | None) -> Trial:
    try:
        training = train(
            sample, trial.method, trial.seed, settings=TrainingSettings(**trial.settings), threads=1
        )
        machine = extract(training.network, trial.seed).machine
        result: dict[str, Any] = {
            "converged": training.converged,
            "errors": len(training.mislabelled),
            "states": machine.state_count,
            "exact": compare(machine, target).equivalent if target else None,
        }
    except NeuromataError as error:
        result = {"problem": str(error)}
    return Trial(**asdict(trial) | result)
