"""The command that finds a network's machine."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, astuple, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import neuromata as nm
from neuromata.automata.errors import counted
from neuromata.automata.text_tables import aligned
from neuromata.cli import options
from neuromata.cli.destinations import Destination
from neuromata.cli.options import Loader, json_flag, loads
from neuromata.cli.output import BAD_INPUT, UNKNOWN, notice, progress_bar, report

if TYPE_CHECKING:
    from neuromata import Extraction, Network, Sample, Status

_PICTURES = ("draw", "plot", "report", "hidden")


@click.command()
@click.argument("networks", metavar="NETWORK...", nargs=-1, required=True)
@click.option(
    "-o", "--output", metavar="FILE", callback=Destination(".dot"), help="The machine to write."
)
@click.option(
    "--sample", metavar="FILE", help="Extract on most of these words, measure on the rest."
)
@click.option("--ignore-empty", is_flag=True, help="Leave the empty word out.")
@click.option("--states", type=int, help="Write the candidate of this size, not the chosen one.")
@click.option("--max-states", type=int, default=20_000, show_default=True)
@click.option("--max-steps", type=int, help="Symbols to run, or words to ask of a function.")
@click.option(
    "--cache",
    metavar="FILE",
    callback=Destination(".jsonl"),
    help="Keep each answer here as it arrives; a later run asks none again.",
)
@click.option(
    "--method", type=click.Choice(["auto", "kmeans", "grid", "forgy", "gmm"]), default="auto"
)
@click.option("--clusters", type=int, help="For the classic methods: clusters, or grid levels.")
@click.option("--draw", metavar="FILE", callback=Destination(".svg"), help="Draw the machine.")
@click.option(
    "--plot", metavar="FILE", callback=options.plot_destination, help="Plot the hidden space."
)
@click.option(
    "--report", metavar="FILE", callback=options.page_destination, help="Write a page to explore."
)
@click.option(
    "--hidden",
    metavar="FILE",
    callback=Destination(".csv"),
    help="Save hidden vectors with their states, as .npz or .csv.",
)
@click.option("--csv", metavar="FILE", callback=Destination(".csv"), help="Write the table here.")
@options.seed
@json_flag
@loads(networks=True, samples=True)
def extract(
    networks: tuple[str, ...],
    output: str | None,
    sample: str | None,
    csv: str | None,
    as_json: bool,
    load: Loader,
    **choices: Any,
) -> None:
    """Find the machine in a network, and say how far to trust it.

    The pictures show the path of a word on which they differ. The exit status is 3 if the
    machine is only an approximation, as it is after Ctrl-C. Several networks, such as the
    checkpoints of one training, give a table.
    """
    from neuromata.automata.formats.registry import check_keeps_probabilities
    from neuromata.automata.kind_traits import kind_of

    files = {name: path for name in _PICTURES if (path := choices.pop(name))}
    samples: dict[tuple[str, ...], nm.Sample] = {}  # read once for each alphabet

    def extracted(network: "Network") -> "Extraction":
        if sample is not None and tuple(network.inputs) not in samples:
            samples[tuple(network.inputs)] = load.sample(sample, network)
        words = samples.get(tuple(network.inputs))
        with progress_bar("extracting") as update:

            def show(status: "Status") -> None:
                update(status.steps, status.most_steps, str(status))

            return nm.extract(network, sample=words, status=show, **choices)

    if len(networks) > 1 or csv:
        if files or choices["states"] or (output and (csv or not output.lower().endswith(".csv"))):
            raise click.UsageError(
                "a table goes to --csv FILE; machines and pictures need one network"
            )
        if choices["cache"] and len(networks) > 1:
            raise click.UsageError("a cache holds the answers of one model")
        return _table(networks, lambda name: extracted(load.network(name)), csv or output, as_json)
    _check_suffixes(output, files)
    network = load.network(networks[0])
    if output is not None and kind_of(network).predicts:
        check_keeps_probabilities(output)
    result = extracted(network)
    machine = result.machine
    if output is not None:
        nm.save_machine(machine, output)
    if result.error is not None:
        for name in sorted(files.keys() - {"draw"}):
            notice(f"{files.pop(name)} is not written, as that would run the model again")
    words = samples.get(tuple(network.inputs))
    _write_pictures(files, network, Path(networks[0]).name, result, words, load)
    data = vars(result) | {
        "machine": output,
        "states": machine.state_count,
        "candidates": [
            {"states": c.machine.state_count, "fidelity": c.fidelity, "divergence": c.divergence}
            for c in result.candidates
        ],
        "probabilities": result.probabilities
        and [[*edge, p] for edge, p in result.probabilities.items()],
    }
    wrote = [f"wrote {output}: {machine.kind}, {counted(machine.state_count, 'state')}"] * bool(
        output
    )
    lines = [*_trust(result), *wrote, *(f"wrote {path}" for path in files.values())]
    return report(as_json, data, lines, UNKNOWN if result.verdict == "approximate" else 0)


def _check_suffixes(output: str | None, files: dict[str, str]) -> None:
    """Now, and not after the work."""
    from neuromata.automata.drawing.picture import drawing_suffix
    from neuromata.automata.files import naming
    from neuromata.automata.formats.registry import format_of
    from neuromata.compile.extraction.probing import check_vectors_path

    if output is not None:
        with naming(output):
            format_of(output)
    if "draw" in files:
        drawing_suffix(files["draw"])
    if "hidden" in files:
        check_vectors_path(files["hidden"])


def _write_pictures(
    files: dict[str, str],
    network: "Network",
    title: str,
    result: "Extraction",
    sample: "Sample | None",
    load: Loader,
) -> None:
    machine, word = result.machine, result.counterexample
    if "hidden" in files:
        nm.hidden_states(network, machine, sample).save(files["hidden"])
    if "plot" in files:
        nm.plot_hidden(network, machine, word).save(files["plot"])
    if "report" in files:
        nm.extraction_page(network, result, title, limits=load.limits).save(files["report"])
    if "draw" in files:
        colors = nm.state_colors(machine) if "plot" in files else None
        nm.draw(machine, word, colors=colors, limits=load.limits).save(files["draw"])


def _trust(result: "Extraction") -> Iterator[str]:
    def listing(values: dict[Any, Any], form: str = ".3f") -> str:
        return ", ".join(f"{key}: {value:{form}}" for key, value in values.items())

    yield from result.lines()
    if not result.fresh_words:
        return
    by_size = {each.machine.state_count: each for each in result.candidates}
    if result.divergence is not None:
        divergences = {size: each.divergence for size, each in by_size.items()}
        yield f"KL per token by size (choose with --states): {listing(divergences, '.4f')}"
        return
    lengths = listing(result.fidelity_by_length)
    fidelity = f"fidelity: {result.fidelity:.4f} on {counted(result.fresh_words, 'fresh word')}"
    yield fidelity + (f"; by length {lengths}" if lengths else "")
    if result.verdict in ("drifts", "approximate"):
        worst = sorted(result.fidelity_by_answer.items(), key=lambda item: item[1])[:4]
        rarest = sorted(result.support.items(), key=lambda item: item[1])[:4]
        if worst:
            yield f"fidelity by answer, lowest first: {listing(dict(worst))}"
        yield f"least support: {listing(dict(rarest), ',')}"
    if result.states_by_depth:
        yield f"states by depth: {listing(result.states_by_depth, ',')}"
    if len(by_size) > 1:
        fidelities = {size: each.fidelity for size, each in by_size.items()}
        yield f"fidelity by size (choose with --states): {listing(fidelities)}"


def _table(
    names: tuple[str, ...], extracted: Callable[[str], "Extraction"], csv: str | None, as_json: bool
) -> None:
    from neuromata.automata.files import write_file
    from neuromata.automata.formats.cells import write_rows
    from neuromata.compile.extraction.checkpoints import Checkpoint, checkpoints

    found: list[Checkpoint] = []
    rows = [[field.name for field in fields(Checkpoint)]]
    for each in checkpoints(names, extracted):
        found.append(each)
        rows.append(["" if value is None else str(value) for value in astuple(each)])
        if csv:  # after each, so that Ctrl-C loses nothing
            write_file(csv, write_rows(rows, ","))
    for note in dict.fromkeys(each.note for each in found if each.note):
        notice(note)
    verdicts = {each.verdict for each in found}
    status = BAD_INPUT if "error" in verdicts else UNKNOWN if "approximate" in verdicts else 0
    report(as_json, list(map(asdict, found)), aligned(row[:-2] for row in rows), status)


COMMANDS = (extract,)
