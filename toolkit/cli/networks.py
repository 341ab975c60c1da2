"""Commands between machines and networks."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import neuromata as nm
from neuromata.cli import options
from neuromata.cli.options import REGEX, Loader, MachineCommand, json_flag, loads, output
from neuromata.cli.output import NO, UNKNOWN, answer_data, counted, report

if TYPE_CHECKING:
    from neuromata import Extraction, Machine, Network


def _gain(_: click.Context, __: click.Parameter, text: str | None) -> float | str | None:
    try:
        return text if text in (None, "tight") else float(str(text))
    except ValueError:
        raise click.BadParameter("expected a number or 'tight'") from None


@click.command("compile", cls=MachineCommand)
@click.argument("machine")
@output("The network to write, as NET.safetensors.")
@click.option(
    "--gain", metavar="H|tight", callback=_gain, help="By default the paper's bound plus 2%."
)
@click.option(
    "--architecture", type=click.Choice(["second-order", "elman"]), default="second-order"
)
@click.option("--sigmoid", type=click.Choice(["logistic", "gompertz"]), default="logistic")
@click.option(
    "--epsilon0", type=float, help="The top of the low band; 0.5 leaves nothing forbidden."
)
@json_flag
@loads(machines=True)
def compile_(machine: str, output: str, as_json: bool, load: Loader, **choices: Any) -> None:
    """Compile a machine to a network that is right on words of every length."""
    network = nm.compile_machine(load.machine(machine), limits=load.limits, **choices)
    nm.save_network(network, output)
    facts = nm.describe(network)
    bound = f" (the bound is {facts['bound']:.4f})" if "bound" in facts else ""
    line = f"wrote {output}: {counted(network.units, 'unit')}, gain {network.gain:.4f}{bound}"
    report(as_json, {"path": output, **facts}, [line])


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


def _pair(load: Loader, network: str, machine: str) -> tuple["Network", "Machine"]:
    if load.is_network(machine) or network.startswith(REGEX):
        network, machine = machine, network
    return load.network(network), load.machine(machine)


@click.command(cls=MachineCommand)
@click.argument("network")
@click.argument("machine")
@click.option("--certificate", metavar="FILE", callback=options.destination, help="Save the proof.")
@click.option(
    "--search-steps",
    type=click.IntRange(min=0),
    default=2_000_000,
    show_default=True,
    help="For the drift search.",
)
@click.option(
    "--proof-steps",
    type=click.IntRange(min=0),
    default=12_000,
    show_default=True,
    help="For each attempt at a proof.",
)
@options.seed
@json_flag
@loads(machines=True, networks=True)
def verify(
    network: str, machine: str, certificate: str | None, as_json: bool, load: Loader, **choices: Any
) -> None:
    """Prove that a network is a machine on every word (0), refute it (1), or give up (3)."""
    from neuromata.automata.alphabet import format_word

    verdict = nm.verify(*_pair(load, network, machine), limits=load.limits, **choices)
    data = vars(verdict) | {"answers": verdict.answers and list(map(answer_data, verdict.answers))}
    data["certificate"] = certificate if verdict else None
    if verdict.certificate is not None:
        lines = [
            "proved: the network and the machine agree on every word",
            f"  by {verdict.tried[-1]}",
        ]
        lines += [f"  assuming {assumption}" for assumption in verdict.assumptions]
        if certificate:
            verdict.certificate.save(certificate)
            lines.append(f"wrote {certificate}")
    elif verdict.counterexample is not None and verdict.answers is not None:
        word = format_word(verdict.counterexample) + " (the empty word)" * (
            not verdict.counterexample
        )
        lines = [
            f"refuted on: {word}",
            f"  network: {verdict.answers[0]}",
            f"  machine: {verdict.answers[1]}",
        ]
    else:
        lines = [
            "unknown: neither a difference nor a proof was found",
            *(f"  tried {t}" for t in verdict.tried),
        ]
    report(as_json, data, lines, {"proved": 0, "refuted": NO, "unknown": UNKNOWN}[verdict.status])


@click.command(cls=MachineCommand)
@click.argument("certificate")
@click.argument("network")
@click.argument("machine")
@json_flag
@loads(machines=True, networks=True)
def check(certificate: str, network: str, machine: str, as_json: bool, load: Loader) -> None:
    """Check a certificate from verify again, without any search."""
    if certificate.startswith(REGEX):
        certificate, network, machine = network, machine, certificate
    result = nm.check_certificate(certificate, *_pair(load, network, machine), limits=load.limits)
    line = (
        "valid: the network is the machine on every word" if result else f"invalid: {result.flaw}"
    )
    report(as_json, {"valid": bool(result), "flaw": result.flaw}, [line], 0 if result else NO)


@click.command()
@click.argument("network")
@output("The model to write, as NET.onnx.")
@click.option("--streaming", is_flag=True, help="Make the state a further input and output.")
@json_flag
@loads()
def export(network: str, output: str, streaming: bool, as_json: bool, load: Loader) -> None:
    """Write a compiled or trained second-order network as ONNX."""
    if not output.lower().endswith(".onnx"):
        raise nm.NeuromataError(f"{output}: the model's name must end in .onnx")
    nm.export_onnx(load.network(network), output, streaming=streaming, limits=load.limits)
    report(as_json, {"path": output}, [f"wrote {output}"])


COMMANDS = compile_, extract, verify, check, export
