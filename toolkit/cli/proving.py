"""Commands that decide whether a network is a machine."""

from typing import Any

import click

import neuromata as nm
from neuromata.cli import options
from neuromata.cli.destinations import Destination
from neuromata.cli.loading import Loader, is_network, is_pattern
from neuromata.cli.output import NO, UNKNOWN, answers_data, progress_bar, report, wrote


def _load_pair(load: Loader, network: str, machine: str) -> tuple["nm.Network", "nm.Machine"]:
    """Load a network and a machine, whichever was given first."""
    if is_network(machine) or is_pattern(network):
        network, machine = machine, network
    return load.network(network), load.machine(machine)


@options.command(machines=True, networks=True)
@click.argument("network")
@click.argument("machine")
@click.option("--certificate", type=Destination(".json"), help="Save the proof.")
@options.ignore_empty
@click.option(
    "--up-to",
    type=click.IntRange(min=0),
    metavar="N",
    help="Short of a proof, try every word up to this length; by default a million words, or "
    "fewer for a large model.",
)
@options.integer("--search-steps", 2_000_000, "The budget of the search along long words.")
@options.integer("--proof-steps", 12_000, "The budget of each attempt at a proof.")
@options.seed
def verify(
    network: str, machine: str, certificate: str | None, load: Loader, **choices: Any
) -> None:
    """Prove or refute that a network is a machine.

    Exits with 0 if they agree on every word, and 1 with a word on which they differ. Otherwise
    it exits with 3, and says up to what length they agree.
    """
    pair = _load_pair(load, network, machine)
    with progress_bar("trying all words") as update:
        verdict = nm.verify(*pair, progress=update, limits=load.limits, **choices)
    lines = str(verdict).split("\n")
    if certificate and verdict.certificate is not None:
        verdict.certificate.save(certificate)
        lines.append(wrote(certificate))
    data = vars(verdict) | {
        "answers": answers_data(verdict.answers),
        "certificate": certificate if verdict else None,
        "shortest": verdict.shortest,
    }
    report(data, lines, {"proved": 0, "refuted": NO, "unknown": UNKNOWN}[verdict.status])


@options.command(machines=True, networks=True)
@click.argument("certificate")
@click.argument("network")
@click.argument("machine")
def check(certificate: str, network: str, machine: str, load: Loader) -> None:
    """Check a certificate from verify again, without any search."""
    if is_pattern(certificate):
        certificate, network, machine = network, machine, certificate
    pair = _load_pair(load, network, machine)
    result = nm.check_certificate(certificate, *pair, limits=load.limits)
    report({"valid": bool(result), **vars(result)}, str(result).split("\n"), 0 if result else NO)


COMMANDS = verify, check
