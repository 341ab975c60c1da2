"""The command that judges a machine or a network on a sample."""

import math
from typing import TYPE_CHECKING, Any

import click

import neuromata as nm
from neuromata.cli.options import REGEX, Loader, MachineCommand, json_flag, loads
from neuromata.cli.output import report

if TYPE_CHECKING:
    from neuromata import Score


@click.command(cls=MachineCommand)
@click.argument("machine")
@click.argument("sample")
@click.option(
    "--top",
    type=click.IntRange(min=0),
    metavar="N",
    help="List N failures or sessions.  [default: every failure, and 10 sessions]",
)
@json_flag
@loads(machines=True, networks=True, samples=True)
def score(machine: str, sample: str, top: int | None, as_json: bool, load: Loader) -> None:
    """Judge a machine or a network on a sample or a log.

    Labelled words and traces give the accuracy and the failing examples. A model with
    probabilities gives the perplexity, and ranks the sessions by their most surprising event.
    """
    machine, sample = sorted((machine, sample), key=lambda source: not source.startswith(REGEX))
    result = nm.score(load.either(machine), load.sample(sample), limits=load.limits)
    lines = result.lines(None, 10) if top is None else result.lines(top, top)
    report(as_json, as_json and _data(result, top), lines)


def _data(result: "Score", top: int | None) -> dict[str, Any]:
    data = _fields(result)
    data["confusion"] = [
        {"expected": expected, "given": given, "count": count}
        for (expected, given), count in result.confusion.items()
    ]
    data["failures"] = list(map(_fields, result.failures[:top]))
    data["sessions"] = [_fields(entry) | {"event": entry.event} for entry in result.sessions[:top]]
    return data


def _fields(record: object) -> dict[str, Any]:
    """JSON has no infinity, so that becomes null."""
    return {
        name: None if isinstance(value, float) and math.isinf(value) else value
        for name, value in vars(record).items()
    }


COMMANDS = (score,)
