"""Commands that make samples and learn from them."""

import json
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import asdict, replace
from itertools import groupby, product
from typing import TYPE_CHECKING, Any

import click

import neuromata as nm
from neuromata.cli import options
from neuromata.cli.options import Loader, MachineCommand, json_flag, loads, output
from neuromata.cli.output import NO, aligned, counted, notice, progress_bar, report

if TYPE_CHECKING:
    from neuromata import Sample, Training, TrainingSettings
    from neuromata.neural.training.run import Step

_METHODS = "dolce, forgy, quantize, rigid or none"
_LISTED = 50

preset = click.option(
    "--preset",
    type=click.Choice(["default", "paper"]),
    default="default",
    help="Our settings, or the paper's.",
)


def settings_grid(preset: str, assignments: tuple[str, ...] = ()) -> list["TrainingSettings"]:
    """Every combination of the values in `NAME=VALUE,VALUE,…`."""
    base = nm.TrainingSettings.paper() if preset == "paper" else nm.TrainingSettings()
    choices = {}
    for assignment in assignments:
        name, _, values = assignment.partition("=")
        if (name := name.replace("-", "_")) not in vars(base):
            raise nm.NeuromataError(
                f"no setting is called {name!r}; choose from {', '.join(vars(base))}"
            )
        try:
            choices[name] = [json.loads(value.lower()) for value in values.split(",")]
        except ValueError:
            raise nm.NeuromataError(f"{assignment}: values are numbers, true or false") from None
    return [
        replace(base, **dict(zip(choices, row, strict=True))) for row in product(*choices.values())
    ]


@click.command(cls=MachineCommand)
@click.argument("machine")
@output("The sample to write: CSV if *.csv, Abbadingo if *.dat, and else tab-separated.")
@click.option(
    "-n", "--size", type=int, default=1000, show_default=True, help="The number of words."
)
@click.option("--min-length", type=int, default=0, show_default=True)
@click.option("--max-length", type=int, default=15, show_default=True)
@click.option("--noise", type=float, default=0.0, help="The share of labels or outputs to change.")
@click.option("--to-format", type=click.Choice(["tsv", "csv", "abbadingo"]))
@options.seed
@json_flag
@loads(machines=True)
def sample(
    machine: str, output: str, to_format: str | None, as_json: bool, load: Loader, **choices: Any
) -> None:
    """Write balanced labelled words of an acceptor, or traces of a transducer."""
    made = nm.make_sample(load.machine(machine), limits=load.limits, **choices)
    nm.save_sample(made, output, format=to_format)
    data = {"path": output, "kind": made.kind, "size": len(made)}
    report(as_json, data, [f"wrote {output}: {len(made):,} {made.kind}"])


@click.command(cls=MachineCommand)
@click.argument("sample")
@output("The network to write, as NET.safetensors.")
@click.option("--method", default="dolce", help=f"{_METHODS}.")
@click.option("--prior", metavar="MACHINE", help="A roughly right machine to revise.")
@preset
@click.option("--set", "assignments", metavar="NAME=VALUE", multiple=True, help="Change a setting.")
@click.option(
    "--plot", metavar="FILE", callback=options.plot_destination, help="Plot curves and clusters."
)
@options.seed
@options.workers
@options.scheduler
@json_flag
@loads(machines=True)
def train(
    sample: str,
    output: str,
    method: str,
    prior: str | None,
    preset: str,
    assignments: tuple[str, ...],
    plot: str | None,
    seed: int,
    workers: int | None,
    scheduler: str | None,
    as_json: bool,
    load: Loader,
) -> None:
    """Train a network on labelled words, on traces, or to predict the next symbol.

    Ctrl-C keeps the best network so far. The exit status is 1 if training did not converge.
    """
    from neuromata.automata.alphabet import listed
    from neuromata.experiments.executors import open_executor
    from neuromata.neural.files import check_network_path

    check_network_path(output)
    settings, *others = settings_grid(preset, assignments)
    if others:
        raise click.UsageError("--set takes one value here; sweep takes several")
    examples = nm.load_sample(sample, limits=load.limits)
    notice(f"{len(examples):,} {examples.kind} over {listed(examples.inputs)}")
    machine = None if prior is None else load.machine(prior)
    cluster = open_executor(scheduler) if scheduler else nullcontext()
    with cluster as executor, progress_bar("training") as update:

        def show(run: int, step: "Step") -> None:
            if step.step % 10 == 0:
                text = f"run {run + 1}, error {step.error:.4f}, {step.clusters} clusters"
                update(step.step, settings.warmup_steps + settings.steps, text)

        result = nm.train(
            examples,
            method,
            seed,
            settings=settings,
            prior=machine,
            executor=executor,
            threads=workers,
            progress=show,
            limits=load.limits,
        )
    nm.save_network(result.network, output)
    if plot:
        nm.plot_training(result).save(plot)
    if not result.converged and not result.interrupted:
        notice(
            "try more or shorter examples, --set restarts=30, --set warmup_steps=5000, or a larger "
            "network with --set units=64 --set centres=128"
        )
    data = {
        **{name: getattr(result, name) for name in ("converged", "interrupted", "runs", "changes")},
        "path": output,
        "centres": nm.describe(result.network).get("centres"),
        "mislabelled": list(map(examples.describe, result.mislabelled)),
        "conflicts": list(map(str, result.conflicts)),
    }
    report(
        as_json, data, [*_story(result, examples), f"wrote {output}"], 0 if result.converged else NO
    )


def _story(result: "Training", examples: "Sample") -> Iterator[str]:
    book, wrong = result.network.codebook, len(result.mislabelled)
    outcome = "converged" if result.converged else "did not converge"
    yield (
        f"{'interrupted, and ' * result.interrupted}{outcome} after {counted(result.runs, 'run')}"
        + (f": {counted(len(book.centres), 'state')}" if book else "")
    )
    if wrong and not result.converged:
        yield f"the best network is wrong on {wrong:,} of {len(examples):,} examples"
    elif wrong:
        yield f"{counted(wrong, 'example')} taken to be mislabelled:"
        yield from (f"  {examples.describe(number)}" for number in result.mislabelled[:_LISTED])
        if wrong > _LISTED:
            yield "  … (--json lists all)"
    if result.changes is not None:
        yield f"{counted(len(result.changes), 'change')} to the prior"
        yield from (f"  {change}" for change in result.changes)


@click.command(cls=MachineCommand)
@click.argument("samples", nargs=-1, required=True)
@output("The results, a JSON line each. What the file already holds is not run again.")
@click.option(
    "--method", "methods", multiple=True, default=["dolce"], help=f"{_METHODS}; repeatable."
)
@preset
@click.option(
    "--set", "assignments", metavar="NAME=VALUE,…", multiple=True, help="A setting's values."
)
@click.option("--seeds", type=click.IntRange(min=1), default=1, help="Use the seeds 0 to N − 1.")
@click.option("--target", metavar="MACHINE", help="Record whether each result is this machine.")
@options.workers
@options.scheduler
@json_flag
@loads(machines=True)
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
    as_json: bool,
    load: Loader,
) -> None:
    """Train and extract for every combination of samples, methods, settings and seeds."""
    from neuromata.experiments.executors import open_executor

    loaded = {path: nm.load_sample(path, limits=load.limits) for path in samples}
    grid, goal = (
        settings_grid(preset, assignments),
        None if target is None else load.machine(target),
    )
    names = [name for method in methods for name in method.split(",")]
    with open_executor(scheduler, workers) as executor, progress_bar("sweeping") as update:
        trials = nm.sweep(
            loaded,
            output,
            methods=names,
            settings=grid,
            seeds=range(seeds),
            target=goal,
            executor=executor,
            progress=update,
        )
    rows: list[tuple[object, ...]] = [
        ("sample", "method", "settings", "converged", "exact", "states")
    ]
    varied = [assignment.partition("=")[0].replace("-", "_") for assignment in assignments]
    for (name, method, changed), members in groupby(
        trials, lambda t: (t.sample, t.method, t.settings)
    ):
        group, values = list(members), vars(nm.TrainingSettings(**changed))
        exact = f"{sum(bool(t.exact) for t in group)}/{len(group)}" if goal else "-"
        sizes = sorted({t.states for t in group if t.states})
        setting = " ".join(f"{key}={values[key]}" for key in varied) or preset
        converged = f"{sum(t.converged for t in group)}/{len(group)}"
        rows.append((name, method, setting, converged, exact, ",".join(map(str, sizes))))
    for problem in sorted({f"{t.sample}: {t.problem}" for t in trials if t.problem}):
        notice(f"warning: {problem}")
    report(as_json, list(map(asdict, trials)), aligned(rows))


COMMANDS = sample, train, sweep
