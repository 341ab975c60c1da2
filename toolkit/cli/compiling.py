"""Commands that say which networks can hold a machine, build one, and export it."""

from collections.abc import Iterator
from typing import Any

import click

import neuromata as nm
from neuromata.automata.errors import counted
from neuromata.automata.kind_traits import KIND_TRAITS
from neuromata.cli import options
from neuromata.cli.destinations import DRAWING, Destination
from neuromata.cli.loading import Loader
from neuromata.cli.output import report, wrote
from neuromata.compile.targets.registry import TARGETS


@options.command(machines=True)
@click.argument("machine")
@click.option("--draw", type=DRAWING, help="Draw the levels.")
def decompose(machine: str, draw: str | None, load: Loader) -> None:
    """Find a machine's cascade, and say which networks can hold it.

    The cascade is that of the minimal machine.
    """
    cascade = nm.decompose(load.machine(machine), limits=load.limits)
    if draw:
        nm.draw(cascade, limits=load.limits).save(draw)
    data = {
        "states": len(cascade.states),
        "counter_free": cascade.counter_free,
        "solvable": cascade.solvable,
        "counter": cascade.counter and cascade.counter._asdict(),
        "levels": [
            {"height": level.height, "sets": len(level.tiles), "size": level.size}
            | {"permutes": level.permutes, "solvable": level.solvable}
            for level in cascade.levels
        ],
        "architectures": cascade.architectures,
    }
    report(data, _cascade_lines(cascade))


def _cascade_lines(cascade: "nm.Cascade") -> Iterator[str]:
    levels, counter = cascade.levels, cascade.counter
    permuting = sum(level.permutes for level in levels)
    sizes = f"{counted(len(cascade.states), 'state')} in {counted(len(levels), 'level')}"
    yield f"{sizes}, {permuting} with permutations" if permuting else sizes
    yield f"counter-free: no, as {counter}" if counter else "counter-free: yes"
    yield f"solvable: {'yes' if cascade.solvable else 'no'}"
    yield "Which networks can be right at every length:"
    prospects = cascade.architectures.values()
    sources = list(dict.fromkeys(source for each in prospects for source in each.sources))
    for each in prospects:
        yield f"  {each.text} [{', '.join(str(sources.index(s) + 1) for s in each.sources)}]"
    yield from (f"[{number}] {source}" for number, source in enumerate(sources, 1))


def _gain(text: str) -> float | str:
    try:
        return text if text == "tight" else float(text)
    except ValueError:
        raise click.BadParameter("expected a number or 'tight'") from None


@options.command("compile", machines=True)
@click.argument("machine")
@options.output(
    Destination(".safetensors", folder=("config.json", "model.safetensors")),
    "The network to write: NET.safetensors, or a folder for a transformer, Mamba or DeltaNet.",
)
@click.option(
    "--architecture", type=click.Choice(list(TARGETS)), default="second-order", show_default=True
)
@click.option(
    "--max-length",
    type=click.IntRange(min=1),
    metavar="N",
    help="The longest word for a transformer; by default 256.",
)
@click.option("--mix", is_flag=True, help="Spread the machine's state over all hidden units.")
@click.option(
    "--width", type=click.IntRange(min=1), metavar="N", help="Pad with spare units to this width."
)
@options.seed
@click.option(
    "--gain", metavar="H|tight", type=_gain, help="The weights' size; by default the bound plus 2%."
)
@click.option("--sigmoid", type=click.Choice(["logistic", "gompertz"]), default="logistic")
@click.option(
    "--epsilon0", type=float, help="A unit up to this is low; with 0.5, each is low or high."
)
def compile_(machine: str, output: str, load: Loader, **choices: Any) -> None:
    """Compile a machine to a network that gives the same answers.

    A transformer is right up to --max-length, and the others on words of every length. A Mamba
    holds only counter-free machines; `decompose` tells which those are.
    """
    network = nm.compile_machine(load.machine(machine), limits=load.limits, **choices)
    nm.save_network(network, output)
    facts = nm.describe(network)
    report({"path": output, **facts}, [wrote(output, _network_summary(facts))])


def _network_summary(facts: dict[str, Any]) -> str:
    phrases = {
        "gain": ", gain {:.4f}",
        "bound": " (the bound is {:.4f})",
        "parameters": ", {:,} parameters",
        "fillers": ", filler tokens after each symbol: {}",
        "max_length": ", for words of up to {:,} symbols",
    }
    parts = [phrase.format(facts[name]) for name, phrase in phrases.items() if name in facts]
    if KIND_TRAITS[facts["kind"]].predicts:
        parts.append(", for next-symbol probabilities")
    return counted(facts["units"], "unit") + "".join(parts)


@options.command()
@click.argument("network")
@options.output(Destination(".onnx"), "The model to write, as NET.onnx.")
@click.option("--streaming", is_flag=True, help="Make the state a further input and output.")
def export(network: str, output: str, streaming: bool, load: Loader) -> None:
    """Write a compiled or trained second-order network as ONNX."""
    if not output.lower().endswith(".onnx"):
        raise nm.NeuromataError(f"{output}: the model's name must end in .onnx")
    nm.export_onnx(load.network(network), output, streaming=streaming, limits=load.limits)
    report({"path": output}, [wrote(output)])


COMMANDS = decompose, compile_, export
