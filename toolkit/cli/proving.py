"""Commands that decide whether a network is a machine."""

from typing import TYPE_CHECKING, Any

import click

import neuromata as nm
from neuromata.cli import options
from neuromata.cli.options import REGEX, Loader, MachineCommand, json_flag, loads
from neuromata.cli.output import NO, UNKNOWN, answer_data, report

if TYPE_CHECKING:
    from neuromata import Machine, Network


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


COMMANDS = verify, check
