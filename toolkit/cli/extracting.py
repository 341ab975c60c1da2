"""The command that finds a network's machine."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import neuromata as nm
from neuromata.cli import options
from neuromata.cli.options import Loader, json_flag, loads, output
from neuromata.cli.output import UNKNOWN, counted, report

if TYPE_CHECKING:
    from neuromata import Extraction


@click.command()
@click.argument("network")
@output("The machine to write.")
@click.option(
    "--method", type=click.Choice(["auto", "kmeans", "grid", "forgy", "gmm"]), default="auto"
)
@click.option("--clusters", type=int, help="For the classic methods: clusters, or grid levels.")
@click.option("--sample", metavar="FILE", help="Extract and measure on these words.")
@click.option("--states", type=int, help="Write the candidate of this size, not the chosen one.")
@click.option("--max-states", type=int, default=20_000, show_default=True)
@click.option("--max-steps", type=int, default=20_000_000, show_default=True)
@click.option("--draw", metavar="FILE", callback=options.destination, help="Draw the machine.")
@click.option(
    "--plot", metavar="FILE", callback=options.plot_destination, help="Plot the hidden space."
)
@options.seed
@json_flag
@loads(networks=True)
def extract(
    network: str,
    output: str,
    sample: str | None,
    states: int | None,
    draw: str | None,
    plot: str | None,
    as_json: bool,
    load: Loader,
    **choices: Any,
) -> None:
    """Find the machine in a network, and say how far to trust it.

    The pictures show the path of a word on which they differ. The exit status is 3 if the
    machine is only an approximation.
    """
    from neuromata.automata.files import naming
    from neuromata.automata.formats.registry import format_of

    with naming(output):
        format_of(output)
    loaded = load.network(network)
    words = None if sample is None else nm.load_sample(sample, limits=load.limits)
    result = nm.extract(loaded, sample=words, **choices)
    sizes = {candidate.machine.state_count: candidate for candidate in result.candidates}
    if states is not None and states not in sizes:
        raise nm.NeuromataError(f"no candidate has {states} states; their sizes are {list(sizes)}")
    machine = result.machine if states is None else sizes[states].machine
    nm.save_machine(machine, output)
    if draw:
        colors = nm.state_colors(machine) if plot else None
        odds = result.probabilities
        nm.draw(
            machine, result.counterexample, probabilities=odds, colors=colors, limits=load.limits
        ).save(draw)
    if plot:
        nm.plot_hidden(loaded, machine, result.counterexample).save(plot)
    data = vars(result) | {
        "machine": output,
        "states": machine.state_count,
        "candidates": [{"states": size, "fidelity": c.fidelity} for size, c in sizes.items()],
        "probabilities": result.probabilities
        and [[*edge, p] for edge, p in result.probabilities.items()],
    }
    lines = [
        *_trust(result),
        f"wrote {output}: {machine.kind}, {counted(machine.state_count, 'state')}",
    ]
    report(as_json, data, lines, UNKNOWN if result.verdict == "approximate" else 0)


def _trust(result: "Extraction") -> Iterator[str]:
    yield str(result)
    lengths = ", ".join(
        f"{length}: {share:.3f}" for length, share in result.fidelity_by_length.items()
    )
    yield f"fidelity: {result.fidelity:.4f}" + (f"; by length {lengths}" if lengths else "")
    if result.verdict in ("drifts", "approximate"):
        rarest = sorted(result.support.items(), key=lambda item: item[1])[:4]
        yield "least support: " + ", ".join(f"{state}: {count:,}" for state, count in rarest)
    if len(result.candidates) > 1:
        pairs = (f"{c.machine.state_count}: {c.fidelity:.3f}" for c in result.candidates)
        yield "fidelity by size (choose with --states): " + ", ".join(pairs)


COMMANDS = (extract,)
