"""The command that measures models against a known machine."""

from dataclasses import replace
from typing import Any

import click

import neuromata as nm
from neuromata.automata.cascade.architectures import ARCHITECTURES
from neuromata.automata.text_tables import aligned
from neuromata.cli import options, output
from neuromata.cli.destinations import DRAWING, PLOT
from neuromata.cli.loading import Loader, is_network, is_pattern, whole_numbers
from neuromata.cli.output import add_lines, notice, wrote


@options.command(machines=True, networks=True)
@click.argument("sources", metavar="NETWORK... MACHINE", nargs=-1, required=True)
@click.option(
    "--lengths",
    metavar="N,N,…",
    type=whole_numbers,
    help="By default 1, 2, 4, … 512, and a few more.",
)
@click.option(
    "--words", type=int, help="Words at each length; by default 400, or fewer for a slow model."
)
@click.option(
    "--machine-order",
    is_flag=True,
    help="The model's tokens and classes are the machine's symbols, as in an .npz sample.",
)
@click.option(
    "--threshold", type=float, help="The probability above which a language model allows a token."
)
@click.option(
    "--architecture",
    type=click.Choice(ARCHITECTURES),
    help="The model's kind, where that is not recognised.",
)
@options.ignore_empty
@click.option("--draw", type=DRAWING, help="Draw the machine, marked where the model goes wrong.")
@click.option("--plot", type=PLOT, help="Plot accuracy by length.")
@options.page
@options.seed
def audit(sources: tuple[str, ...], machine_order: bool, load: Loader, **choices: Any) -> None:
    """Measure how far models keep to a known machine.

    It gives the accuracy by length, a shortest failing word, and where the model first goes wrong.
    Several networks, such as the checkpoints of one training, give one table and one plot. The
    exit status is 0 whatever the figures are.
    """
    draw, plot, page = (choices.pop(name) for name in ("draw", "plot", "page"))
    names, machine = _networks_and_machine(sources, load)
    several = len(names) > 1
    if draw and several:
        raise click.UsageError("--draw marks the mistakes of one network")
    if machine_order:
        load = _in_machine_order(load, machine)
    audits: dict[str, nm.Audit] = {}
    data = []
    for name in names:
        try:
            network = load.network(name)
            with output.progress_bar(f"auditing {name}" if several else "auditing") as update:
                found = nm.audit(network, machine, progress=update, limits=load.limits, **choices)
        except nm.NeuromataError as error:
            if not several:
                raise
            notice(f"error: {error}" if name in str(error) else f"error: {name}: {error}")
            data.append({"network": name, "error": str(error)})
        else:
            audits[name] = found
            data.append({"network": name} | _data(found))
    if several:
        output.report(data, _table(audits) if audits else [])
    else:
        output.report(data[0], str(found).split("\n"))
    if plot and audits:
        nm.plot_audits(audits).save(plot)
        add_lines([wrote(plot)])
    if draw:
        nm.draw_audit(found, limits=load.limits).save(draw)
        add_lines([wrote(draw)])
    if page and audits:
        title = next(iter(audits)) if len(audits) == 1 else None
        nm.audit_page(audits, title, limits=load.limits).save(page)
        add_lines([wrote(page)])
    output.exit_unless_zero(0 if len(audits) == len(names) else output.BAD_INPUT)


def _networks_and_machine(sources: tuple[str, ...], load: Loader) -> tuple[list[str], "nm.Machine"]:
    """Split the sources. The machine is a pattern, or else the last that is no network."""
    others = [source for source in sources if not is_network(source)]
    machine = (list(filter(is_pattern, others)) or others or sources)[-1]
    if not (names := list(dict.fromkeys(source for source in sources if source != machine))):
        raise click.UsageError("give at least one network, and then the machine")
    return names, load.machine(machine)


def _in_machine_order(load: Loader, machine: "nm.Machine") -> Loader:
    """Return a loader that names a model's tokens and classes after the machine's symbols."""
    from neuromata.automata.alphabet import OTHER

    if load.inputs or load.network_options["outputs"]:
        raise click.UsageError("--machine-order takes the place of --inputs and --outputs")
    inputs = tuple(symbol for symbol in machine.inputs if symbol != OTHER)
    named = load.network_options | {"outputs": machine.outputs or None}
    return replace(load, inputs=inputs, network_options=named)


def _table(audits: dict[str, "nm.Audit"]) -> list[str]:
    """Return the lines for several models, and give each model's caveats as notices."""
    from neuromata.audits import text_rows

    for name, each in audits.items():
        for caveat in each.caveats():
            notice(f"{name}: {caveat}")
    lines = aligned(text_rows(audits))
    if theory := dict.fromkeys(each.prospect.text for each in audits.values() if each.prospect):
        lines.append("Can these kinds of model hold the machine at all?")
        lines += [f"  {sentence}" for sentence in theory]
    return lines


def _data(found: "nm.Audit") -> dict[str, Any]:
    derived = "accuracy_by_length", "shortest", "legal_rate", "compression", "distinction"
    data = vars(found) | {name: getattr(found, name) for name in derived}
    del data["machine"]
    data["wrong_transitions"] = [[*step, count] for step, count in found.wrong_transitions.items()]
    return data


COMMANDS = (audit,)
