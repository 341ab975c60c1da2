"""Commands that learn a machine or train a network from examples."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import product
from typing import Any

import click

import neuromata as nm
from neuromata.automata.errors import counted
from neuromata.cli import options
from neuromata.cli.destinations import MACHINE, PLOT, Destination
from neuromata.cli.loading import Loader
from neuromata.cli.output import UNKNOWN, notice, progress_bar, report, save_machine, wrote

METHODS = "dolce, forgy, quantize, rigid or none"
_LISTED_EXAMPLES, _LISTED_EDGES = 50, 10


@options.command(samples=True)
@click.argument("sample")
@options.output(MACHINE, "The machine to write; the suffix gives its format.")
@click.option(
    "--effort",
    type=click.FloatRange(min=0, min_open=True),
    default=1.0,
    metavar="N",
    help="Search more widely, for up to N times as long.",
)
@click.option(
    "--false-alarms",
    default=0.005,
    show_default=True,
    metavar="RATE",
    help="For a log: the share of usual sessions that score may flag.",
)
@options.seed
@options.parallel
def learn(
    sample: str,
    output: str,
    workers: int | None,
    scheduler: str | None,
    load: Loader,
    **choices: Any,
) -> None:
    """Learn a machine from labelled words, traces or a log.

    Labelled words give a DFA, traces a Mealy machine, and unlabelled words or an event log a
    probabilistic DFA. It finds the size and the wrong examples. Ctrl-C keeps the best so far.
    The exit status is 3 if examples that were kept back do not bear the machine out.
    """
    from neuromata.automata.formats.registry import check_keeps_probabilities

    examples = _announced(load.sample(sample))
    if examples.outputs is None and all(examples.labels or ()):
        check_keeps_probabilities(output)
    with _cluster(scheduler) as executor, progress_bar("learning") as update:
        result = nm.learn(
            examples,
            executor=executor,
            threads=workers,
            progress=lambda spent, size: update(round(100 * spent), 100, counted(size, "state")),
            limits=load.limits,
            **choices,
        )
    data, _ = save_machine(result.machine, output, load.limits)
    if not result.converged and not result.interrupted:
        effort = 10 * choices["effort"]
        notice(f"the machine may not generalise: try more examples, or --effort {effort:g}")
    for name in ("converged", "interrupted", "noise", "held_out", "held_out_perplexity"):
        data[name] = getattr(result, name)
    data["mislabelled"] = list(map(examples.describe, result.mislabelled))
    data["weak_edges"] = result.weak_edges
    lines = [*_learning_lines(result, examples), wrote(output)]
    report(data, lines, 0 if result.converged else UNKNOWN)


def _learning_lines(result: "nm.Learning", examples: "nm.Sample") -> Iterator[str]:
    machine = result.machine
    line = f"{_outcome(result)}: {counted(machine.state_count, 'state')}"
    if not machine.is_probabilistic:
        answers = "labels" if machine.is_acceptor else "outputs"
        share = f"{100 * result.noise:.3g}%" if result.noise else "none"
        line += f", contradicting {share} of the {answers}"
    yield line
    yield from _mislabelled_lines(result, examples)
    if result.held_out:
        yield str(result.held_out)
    if calibration := machine.calibration:
        sessions = counted(calibration.kept_back, "session")
        yield f"perplexity {result.held_out_perplexity:.3g} on {sessions} kept back"
        asked, least = calibration.false_alarms, calibration.least_false_alarms
        line = f"calibrated for at most {100 * max(asked, least):.2g}% false alarms"
        if least > asked:
            line += f", as these sessions cannot vouch for {100 * asked:.2g}%"
        yield line
    if taken := [edge for edge in result.weak_edges if edge.examples]:
        yield f"{counted(len(taken), 'edge')} with little evidence:"
        yield from _first_few(taken, _LISTED_EDGES, str)
    if guessed := len(result.weak_edges) - len(taken):
        yield f"{counted(guessed, 'edge')} guessed, as no example goes there"


def _check_network_name(path: str) -> None:
    from neuromata.neural.architectures.fixed import check_network_path

    check_network_path(path)


@options.command(machines=True, samples=True)
@click.argument("sample")
@options.output(
    Destination(".safetensors", _check_network_name), "The network to write, as NET.safetensors."
)
@click.option("--method", default="dolce", help=f"{METHODS}.")
@click.option("--prior", metavar="MACHINE", help="A roughly right machine to revise.")
@click.option("--no-fallback", is_flag=True, help="Use gradient descent alone.")
@options.preset
@click.option("--set", "assignments", metavar="NAME=VALUE", multiple=True, help="Change a setting.")
@click.option("--plot", type=PLOT, help="Plot curves and clusters.")
@options.seed
@options.parallel
def train(
    sample: str,
    output: str,
    prior: str | None,
    no_fallback: bool,
    preset: str,
    assignments: tuple[str, ...],
    plot: str | None,
    workers: int | None,
    scheduler: str | None,
    load: Loader,
    **choices: Any,
) -> None:
    """Train a network on labelled words, on traces, or to predict the next symbol.

    Where gradient descent does not converge, it trains on from the machine that `learn` finds,
    and says so. Ctrl-C keeps the best network so far. The exit status is 3 if neither converged.
    """
    settings, *others = settings_grid(preset, assignments)
    if others:
        raise click.UsageError("--set takes one value here; sweep takes several")
    machine = None if prior is None else load.machine(prior)
    examples = _announced(load.sample(sample, machine))
    with _cluster(scheduler) as executor, progress_bar("training") as update:

        def show(run: int, step: Any) -> None:
            if step.step % 10 == 0:
                text = f"run {run + 1}, error {step.error:.4f}, {step.clusters} clusters"
                update(step.step, settings.warmup_steps + settings.steps, text)

        result = nm.train(
            examples,
            settings=settings,
            prior=machine,
            fallback=not no_fallback,
            executor=executor,
            threads=workers,
            progress=show,
            limits=load.limits,
            **choices,
        )
    nm.save_network(result.network, output)
    if plot:
        nm.plot_training(result).save(plot)
    if not result.converged and not result.interrupted:
        notice(
            "try more or shorter examples, --set restarts=30, --set warmup_steps=5000, or a larger "
            "network with --set units=64 --set centres=128"
        )
    names = "converged", "interrupted", "runs", "changes", "found_by"
    data = {name: getattr(result, name) for name in names} | {
        "path": output,
        "centres": nm.describe(result.network).get("centres"),
        "mislabelled": list(map(examples.describe, result.mislabelled)),
        "conflicts": list(map(str, result.conflicts)),
    }
    lines = [*_training_lines(result, examples), wrote(output)]
    report(data, lines, 0 if result.converged else UNKNOWN)


def _training_lines(result: "nm.Training", examples: "nm.Sample") -> Iterator[str]:
    book = result.network.codebook
    size = f": {counted(len(book.centres), 'state')}" if book else ""
    yield f"{_outcome(result)} after {counted(result.runs, 'run')}{size}"
    if result.found_by != "gradient descent":
        yield f"found by {result.found_by}, not by gradient descent; then compiled and trained on"
    yield from _mislabelled_lines(result, examples)
    if result.changes is not None:
        yield f"{counted(len(result.changes), 'change')} to the prior"
        yield from (f"  {change}" for change in result.changes)


def _cluster(scheduler: str | None) -> AbstractContextManager[Executor | None]:
    """Open the Dask cluster if one is named. Without an executor, the library uses threads."""
    from neuromata.experiments.executors import open_executor

    return open_executor(scheduler) if scheduler else nullcontext()


def _announced(examples: "nm.Sample") -> "nm.Sample":
    """Say on stderr what the sample was read as, and return it."""
    from neuromata.automata.alphabet import listed

    notice(f"{len(examples):,} {examples.kind} over {listed(examples.inputs)}")
    return examples


def _outcome(result: "nm.Learning | nm.Training") -> str:
    outcome = "converged" if result.converged else "did not converge"
    return f"interrupted, and {outcome}" if result.interrupted else outcome


def _mislabelled_lines(result: "nm.Learning | nm.Training", examples: "nm.Sample") -> Iterator[str]:
    wrong = len(result.mislabelled)
    if wrong and not result.converged:
        yield f"the best result is wrong on {wrong:,} of {len(examples):,} examples"
    elif wrong:
        yield f"{counted(wrong, 'example')} taken to be mislabelled:"
        yield from _first_few(result.mislabelled, _LISTED_EXAMPLES, examples.describe)


def _first_few(items: Sequence[Any], most: int, text: Callable[[Any], str]) -> Iterator[str]:
    yield from (f"  {text(item)}" for item in items[:most])
    if len(items) > most:
        yield "  … (--json lists all)"


def settings_grid(preset: str, assignments: Sequence[str] = ()) -> list["nm.TrainingSettings"]:
    """Return the preset, changed to each combination of the values in `NAME=VALUE,VALUE,…`."""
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


COMMANDS = learn, train
