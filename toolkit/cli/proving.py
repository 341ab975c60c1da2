"""Commands that decide whether a network is a machine."""

from typing import TYPE_CHECKING, Any

import click

import neuromata as nm
from neuromata.cli import options
from neuromata.cli.options import REGEX, Loader, MachineCommand, json_flag, loads
from neuromata.cli.output import NO, UNKNOWN, answer_data, progress_bar, report

if TYPE_CHECKING:
    from neuromata import Machine, Network


def _pair(load: Loader, network: str, machine: str) -> tuple["Network", "Machine"]:
    if load.is_network(machine) or network.startswith(REGEX):
        network, machine = machine, network
    return load.network(network), load.machine(machine)


@click.command(cls=MachineCommand)
@click.argument("network")
@click.argument("machine")
@click.option(
    "--certificate", metavar="FILE", callback=options.Destination(".json"), help="Save the proof."
)
@click.option("--ignore-empty", is_flag=True, help="Leave the empty word out.")
@click.option(
    "--up-to",
    type=click.IntRange(min=0),
    metavar="N",
    help="Short of a proof, try every word up to this length; by default a million words, or "
    "fewer for a large model.",
)
@click.option(
    "--search-steps",
    type=click.IntRange(min=0),
    default=2_000_000,
    show_default=True,
    help="For the search along long words.",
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
    """Prove or refute that a network is a machine.

    Exits with 0 if they agree on every word, and 1 with a word on which they differ. Otherwise
    it exits with 3, and says up to what length they agree.
    """
    pair = _pair(load, network, machine)
    with progress_bar("trying all words") as progress:
        verdict = nm.verify(*pair, progress=progress, limits=load.limits, **choices)
    lines = str(verdict).split("\n")
    if certificate and verdict.certificate is not None:
        verdict.certificate.save(certificate)
        lines.append(f"wrote {certificate}")
    data = vars(verdict) | {
        "answers": verdict.answers and list(map(answer_data, verdict.answers)),
        "certificate": certificate if verdict else None,
        "shortest": verdict.shortest,
    }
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
    data = {"valid": bool(result), **vars(result)}
    report(as_json, data, str(result).split("\n"), 0 if result else NO)


COMMANDS = verify, check
