"""The command that finds a network's machine."""

from collections.abc import Callable, Iterator
from dataclasses import astuple, fields
from operator import itemgetter
from pathlib import Path
from typing import Any

import click

import neuromata as nm
from neuromata.automata.errors import counted
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.text_tables import aligned
from neuromata.cli import options
from neuromata.cli.destinations import DRAWING, MACHINE, PLOT, Destination
from neuromata.cli.loading import Loader
from neuromata.cli.output import (
    BAD_INPUT,
    UNKNOWN,
    notice,
    progress_bar,
    report,
    save_machine,
    save_table,
    wrote,
)

_LISTED_LOWEST = 4
"""How many answers of the lowest fidelity, and states of the least support, are listed."""


def _check_vectors_name(path: str) -> None:
    from neuromata.compile.extraction.probing import check_vectors_path

    check_vectors_path(path)


@options.command(networks=True, samples=True)
@click.argument("networks", metavar="NETWORK...", nargs=-1, required=True)
@click.option("-o", "--output", type=MACHINE, help="The machine to write.")
@click.option(
    "--sample", metavar="FILE", help="Extract on most of these words, measure on the rest."
)
@options.ignore_empty
@click.option("--states", type=int, help="Write the candidate of this size, not the chosen one.")
@click.option("--max-states", type=int, default=20_000, show_default=True)
@click.option("--max-steps", type=int, help="Symbols to run, or words to ask of a function.")
@click.option(
    "--cache",
    type=Destination(".jsonl"),
    help="Keep each answer here as it arrives; a later run asks none again.",
)
@click.option(
    "--method",
    type=click.Choice(["auto", "kmeans", "grid", "forgy", "gmm"]),
    default="auto",
    help="Any but auto is a classic clustering, for comparison.",
)
@click.option("--clusters", type=int, help="For the classic methods: clusters, or grid levels.")
@click.option("--draw", type=DRAWING, help="Draw the machine.")
@click.option("--plot", type=PLOT, help="Plot the hidden space.")
@options.page
@click.option(
    "--hidden",
    type=Destination(".csv", _check_vectors_name),
    help="Save hidden vectors with their states, as .npz or .csv.",
)
@options.csv
@options.seed
def extract(networks: tuple[str, ...], output: str | None, load: Loader, **choices: Any) -> None:
    """Find the machine in a network, and say how far to trust it.

    The pictures show the path of a word on which they differ. The exit status is 3 if the
    machine is only an approximation, as it is after Ctrl-C. Several networks, such as the
    checkpoints of one training, give a table.
    """
    from neuromata.automata.formats.registry import check_keeps_probabilities

    sample, csv = choices.pop("sample"), choices.pop("csv")
    files = {
        name: path for name in ("draw", "plot", "page", "hidden") if (path := choices.pop(name))
    }
    samples: dict[tuple[str, ...], nm.Sample] = {}  # read once for each alphabet

    def sample_for(network: "nm.Network") -> "nm.Sample | None":
        if (inputs := tuple(network.inputs)) not in samples and sample is not None:
            samples[inputs] = load.sample(sample, network)
        return samples.get(inputs)

    def extracted(network: "nm.Network") -> "nm.Extraction":
        words = sample_for(network)
        with progress_bar("extracting") as update:

            def show(status: "nm.Status") -> None:
                update(status.steps, status.most_steps, str(status))

            return nm.extract(network, sample=words, status=show, **choices)

    if len(networks) > 1 or csv:
        if files or choices["states"] or (output and (csv or not output.lower().endswith(".csv"))):
            raise click.UsageError(
                "a table goes to --csv FILE; machines and pictures need one network"
            )
        if choices["cache"] and len(networks) > 1:
            raise click.UsageError("a cache holds the answers of one model")
        return _report_table(networks, lambda name: extracted(load.network(name)), csv or output)
    network = load.network(networks[0])
    if output and kind_of(network).predicts:
        check_keeps_probabilities(output)
    result = extracted(network)
    machine, word, lines = result.machine, result.counterexample, result.lines()
    if result.fresh_words:
        lines += _figure_lines(result)
    if output:
        lines.append(save_machine(machine, output, load.limits)[1])
    if result.error is not None:
        for name in sorted(files.keys() - {"draw"}):
            notice(f"{files.pop(name)} is not written, as that would run the model again")
    if "hidden" in files:
        nm.hidden_states(network, machine, sample_for(network)).save(files["hidden"])
    if "plot" in files:
        nm.plot_hidden(network, machine, word).save(files["plot"])
    if "page" in files:
        title = Path(networks[0]).name
        nm.extraction_page(network, result, title, limits=load.limits).save(files["page"])
    if "draw" in files:
        colors = nm.state_colors(machine) if "plot" in files else None
        nm.draw(machine, word, colors=colors, limits=load.limits).save(files["draw"])
    lines += map(wrote, files.values())
    return report(_data(result, output), lines, UNKNOWN if result.verdict == "approximate" else 0)


def _data(result: "nm.Extraction", path: str | None) -> dict[str, Any]:
    data = vars(result) | {"machine": path, "states": result.machine.state_count}
    data["candidates"] = [
        {"states": c.machine.state_count, "fidelity": c.fidelity, "divergence": c.divergence}
        for c in result.candidates
    ]
    if result.probabilities:
        data["probabilities"] = [[*edge, p] for edge, p in result.probabilities.items()]
    return data


def _figure_lines(result: "nm.Extraction") -> Iterator[str]:
    """Yield the figures that follow the verdict: the fidelity, and the machines of other sizes."""

    def listing(values: dict[Any, Any], form: str = ".3f") -> str:
        return ", ".join(f"{key}: {value:{form}}" for key, value in values.items())

    def lowest(values: dict[str, Any]) -> dict[str, Any]:
        return dict(sorted(values.items(), key=itemgetter(1))[:_LISTED_LOWEST])

    if result.divergence is not None:
        divergences = {each.machine.state_count: each.divergence for each in result.candidates}
        yield f"KL per token by size (choose with --states): {listing(divergences, '.4f')}"
        return
    lengths = listing(result.fidelity_by_length)
    fidelity = f"fidelity: {result.fidelity:.4f} on {counted(result.fresh_words, 'fresh word')}"
    yield f"{fidelity}; by length {lengths}" if lengths else fidelity
    if result.verdict in ("drifts", "approximate"):
        if result.fidelity_by_answer:
            yield f"fidelity by answer, lowest first: {listing(lowest(result.fidelity_by_answer))}"
        yield f"least support: {listing(lowest(result.support), ',')}"
    if result.states_by_depth:
        yield f"states by depth: {listing(result.states_by_depth, ',')}"
    fidelities = {each.machine.state_count: each.fidelity for each in result.candidates}
    if len(fidelities) > 1:
        yield f"fidelity by size (choose with --states): {listing(fidelities)}"


def _report_table(
    names: tuple[str, ...], extracted: Callable[[str], "nm.Extraction"], csv: str | None
) -> None:
    """Extract from each network, and report a row for each."""
    from neuromata.compile.extraction.checkpoints import CheckpointRow, checkpoints

    found: list[CheckpointRow] = []
    rows = [[field.name for field in fields(CheckpointRow)]]
    for each in checkpoints(names, extracted):
        found.append(each)
        rows.append(["" if value is None else str(value) for value in astuple(each)])
        if csv:  # after each, so that Ctrl-C loses nothing
            save_table(rows, csv)
    for note in dict.fromkeys(each.note for each in found if each.note):
        notice(note)
    verdicts = {each.verdict for each in found}
    status = UNKNOWN if "approximate" in verdicts else 0
    # The last two columns, the counterexample and the note, are too wide for a terminal.
    report(found, aligned(row[:-2] for row in rows), BAD_INPUT if "error" in verdicts else status)


COMMANDS = (extract,)
