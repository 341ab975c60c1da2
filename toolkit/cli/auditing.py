"""The command that measures models against a known machine."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import click

import neuromata as nm
from neuromata.automata.cascade.architectures import ARCHITECTURES
from neuromata.automata.text_tables import aligned
from neuromata.cli import options
from neuromata.cli.destinations import Destination
from neuromata.cli.network_options import whole_numbers
from neuromata.cli.options import REGEX, Loader, MachineCommand, json_flag, loads
from neuromata.cli.output import BAD_INPUT, notice, progress_bar, report

if TYPE_CHECKING:
    from neuromata import Audit, Machine, Network


@click.command(cls=MachineCommand)
@click.argument("sources", metavar="NETWORK... MACHINE", nargs=-1, required=True)
@click.option(
    "--lengths",
    metavar="N,N,…",
    callback=whole_numbers,
    help="By default 1, 2, 4, … 512, and a few more.",
)
@click.option(
    "--words", type=int, help="At each length; by default 400, or fewer for a slow model."
)
@click.option(
    "--machine-order",
    is_flag=True,
    help="The model's tokens and classes are the machine's symbols, as in an .npz sample.",
)
@click.option(
    "--threshold", type=float, help="A language model allows the tokens likelier than it."
)
@click.option(
    "--architecture",
    type=click.Choice(ARCHITECTURES),
    help="The model's kind, where that is not recognised.",
)
@click.option("--ignore-empty", is_flag=True, help="Leave the empty word out.")
@click.option(
    "--draw", metavar="FILE", callback=Destination(".svg"), help="Mark where it goes wrong."
)
@click.option(
    "--plot", metavar="FILE", callback=options.plot_destination, help="Plot accuracy by length."
)
@click.option(
    "--report", metavar="FILE", callback=options.page_destination, help="Write a page to explore."
)
@options.seed
@json_flag
@loads(machines=True, networks=True)
def audit(
    sources: tuple[str, ...], machine_order: bool, as_json: bool, load: Loader, **choices: Any
) -> None:
    """Measure how far models keep to a known machine.

    It gives the accuracy by length, a shortest failing word, and where the model first goes wrong.
    Several networks, such as the checkpoints of one training, give one table and one plot. The
    exit status is 0 whatever the figures are.
    """
    files = {name: path for name in ("draw", "plot", "report") if (path := choices.pop(name))}
    names, machine = _sources(sources, load)
    if "draw" in files:
        from neuromata.automata.drawing.picture import drawing_suffix

        drawing_suffix(files["draw"])
        if len(names) > 1:
            raise click.UsageError("--draw marks the mistakes of one network")
    load = _in_machine_order(load, machine) if machine_order else load

    def audited(network: "Network", name: str) -> "Audit":
        with progress_bar(f"auditing {name}" if len(names) > 1 else "auditing") as progress:
            return nm.audit(network, machine, progress=progress, limits=load.limits, **choices)

    audits: dict[str, Audit] = {}
    errors: dict[str, str] = {}
    for name in names:
        try:
            audits[name] = audited(load.network(name), name)
        except nm.NeuromataError as error:
            if len(names) == 1:
                raise
            errors[name] = str(error)
            notice(f"error: {error}" if name in str(error) else f"error: {name}: {error}")
    data = [
        {"network": n} | (_data(audits[n]) if n in audits else {"error": errors[n]}) for n in names
    ]
    report(as_json, data if len(names) > 1 else data[0], _lines(audits, len(names) > 1))
    for path in _pictures(files, audits, load) if audits else ():
        report(False, None, [] if as_json else [f"wrote {path}"])
    if errors:
        click.get_current_context().exit(BAD_INPUT)


def _sources(sources: tuple[str, ...], load: Loader) -> tuple[list[str], "Machine"]:
    """The machine comes last, unless it is a pattern or the only one that is no network."""
    others = [source for source in sources if not load.is_network(source)]
    patterns = [source for source in others if source.startswith(REGEX)]
    machine = (patterns or others or sources)[-1]
    if not (names := list(dict.fromkeys(source for source in sources if source != machine))):
        raise click.UsageError("give at least one network, and then the machine")
    return names, load.machine(machine)


def _in_machine_order(load: Loader, machine: "Machine") -> Loader:
    from neuromata.automata.alphabet import OTHER, quote_symbol

    if load.inputs or load.network_options["outputs"]:
        raise click.UsageError("--machine-order takes the place of --inputs and --outputs")
    outputs = ",".join(map(quote_symbol, machine.outputs)) or None
    own = load.network_options | {"outputs": outputs}
    inputs = tuple(symbol for symbol in machine.inputs if symbol != OTHER)
    return replace(load, inputs=inputs, network_options=own)


def _lines(audits: dict[str, "Audit"], several: bool) -> list[str]:
    from neuromata.audits import text_rows

    if not several:
        return [line for each in audits.values() for line in str(each).split("\n")]
    for name, each in audits.items():
        for caveat in each.caveats():
            notice(f"{name}: {caveat}")
    theory = dict.fromkeys(each.prospect.text for each in audits.values() if each.prospect)
    heading = ["Can these kinds of model hold the machine at all?"] * bool(theory)
    return [*aligned(text_rows(audits)), *heading, *(f"  {t}" for t in theory)] if audits else []


def _data(found: "Audit") -> dict[str, Any]:
    derived = "accuracy_by_length", "shortest", "legal_rate", "compression", "distinction"
    data = vars(found) | {name: getattr(found, name) for name in derived}
    del data["machine"]
    return data | {
        "accuracy": {length: asdict(tally) for length, tally in found.accuracy.items()},
        "world": {test: asdict(tally) for test, tally in found.world.items()},
        "wrong_transitions": [[*step, count] for step, count in found.wrong_transitions.items()],
        "prospect": found.prospect and asdict(found.prospect),
    }


def _pictures(files: dict[str, str], audits: dict[str, "Audit"], load: Loader) -> Iterator[str]:
    """Each path, once it is written."""
    (name, first), *others = audits.items()
    makers: dict[str, Callable[[], nm.Plot | nm.Drawing | nm.Page]] = {
        "plot": lambda: nm.plot_audits(audits),
        "draw": lambda: nm.draw_audit(first, limits=load.limits),
        "report": lambda: nm.audit_page(audits, None if others else name, limits=load.limits),
    }
    for kind, make in makers.items():
        if kind in files:
            make().save(files[kind])
            yield files[kind]


COMMANDS = (audit,)
