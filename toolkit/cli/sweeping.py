"""The command that trains over a grid."""

from itertools import groupby

import click

import neuromata as nm
from neuromata.automata.text_tables import aligned
from neuromata.cli import options
from neuromata.cli.destinations import Destination
from neuromata.cli.learning import METHODS, settings_grid
from neuromata.cli.loading import Loader
from neuromata.cli.output import notice, progress_bar, report


@options.command(machines=True, samples=True)
@click.argument("samples", nargs=-1, required=True)
@options.output(
    Destination(".jsonl"),
    "The results, a JSON line each. What the file already holds is not run again.",
)
@click.option(
    "--method", "methods", multiple=True, default=["dolce"], help=f"{METHODS}; repeatable."
)
@options.preset
@click.option(
    "--set", "assignments", metavar="NAME=VALUE,…", multiple=True, help="A setting's values."
)
@click.option("--seeds", type=click.IntRange(min=1), default=1, help="Use the seeds 0 to N − 1.")
@click.option("--target", metavar="MACHINE", help="Record whether each result is this machine.")
@options.parallel
def sweep(
    samples: tuple[str, ...],
    output: str,
    methods: tuple[str, ...],
    preset: str,
    assignments: tuple[str, ...],
    seeds: int,
    target: str | None,
    workers: int | None,
    scheduler: str | None,
    load: Loader,
) -> None:
    """Train and extract over a grid of samples, settings and seeds."""
    from neuromata.experiments.executors import open_executor

    grid = settings_grid(preset, assignments)
    machine = None if target is None else load.machine(target)
    loaded = {path: load.sample(path, machine) for path in samples}
    with open_executor(scheduler, workers) as executor, progress_bar("sweeping") as update:
        trials = nm.sweep(
            loaded,
            output,
            methods=",".join(methods).split(","),
            settings=grid,
            seeds=range(seeds),
            target=machine,
            executor=executor,
            progress=update,
            limits=load.limits,
        )
    rows = [("sample", "method", "settings", "converged", "exact", "states")]
    varied = [text.partition("=")[0].replace("-", "_") for text in assignments]
    groups = groupby(trials, lambda trial: (trial.sample, trial.method, trial.settings))
    for (name, method, changed), members in groups:
        group, values = list(members), vars(nm.TrainingSettings(**changed))
        setting = " ".join(f"{key}={values[key]}" for key in varied) or preset
        converged = f"{sum(t.converged for t in group)}/{len(group)}"
        exact = f"{sum(bool(t.exact) for t in group)}/{len(group)}" if machine else "-"
        sizes = sorted({t.states for t in group if t.states})
        rows.append((name, method, setting, converged, exact, ",".join(map(str, sizes))))
    for problem in sorted({f"{t.sample}: {t.problem}" for t in trials if t.problem}):
        notice(f"warning: {problem}")
    report(trials, aligned(rows))


COMMANDS = (sweep,)
