"""Commands that learn from examples."""

import json
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING

import click

import neuromata as nm
from neuromata.cli import options
from neuromata.cli.options import Loader, MachineCommand, json_flag, loads, output
from neuromata.cli.output import NO, counted, notice, progress_bar, report

if TYPE_CHECKING:
    from neuromata import Sample, Training, TrainingSettings
    from neuromata.neural.training.run import Step

METHODS = "dolce, forgy, quantize, rigid or none"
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
@click.argument("sample")
@output("The network to write, as NET.safetensors.")
@click.option("--method", default="dolce", help=f"{METHODS}.")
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


COMMANDS = (train,)
