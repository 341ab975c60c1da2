"""The command that judges a machine or a network on a sample."""

import math
from typing import Any

import click

import neuromata as nm
from neuromata.cli import options
from neuromata.cli.loading import Loader, patterns_first
from neuromata.cli.output import NO, report, wants_json

_LISTED_SESSIONS = 10


def _figure_and_least(text: str) -> tuple[str, float]:
    """Parse `[FIGURE=]VALUE`. An empty name stands for the main figure."""
    name, _, value = text.rpartition("=")
    if math.isnan(least := click.FLOAT(value)):
        raise click.BadParameter("expected a number")
    return name.lower().replace("-", "_"), least


@options.command(machines=True, networks=True, samples=True)
@click.argument("machine")
@click.argument("sample")
@click.option(
    "--top",
    type=click.IntRange(min=0),
    metavar="N",
    help=f"List N failures or sessions.  [default: every failure, and {_LISTED_SESSIONS} sessions]",
)
@click.option(
    "--false-alarms",
    type=float,
    metavar="RATE",
    help="The share of usual sessions that may be flagged.  [default: as given to learn]",
)
@click.option(
    "--at-least",
    metavar="[FIGURE=]VALUE",
    multiple=True,
    type=_figure_and_least,
    help="Exit with 1 if the main figure, or one such as recall, is lower.",
)
def score(
    machine: str,
    sample: str,
    top: int | None,
    false_alarms: float | None,
    at_least: tuple[tuple[str, float], ...],
    load: Loader,
) -> None:
    """Judge a machine or a network on a sample or a log.

    Labelled words and traces give the accuracy and the failing examples. A model with
    probabilities gives the perplexity, and ranks the sessions. A machine that learn made from a
    log also flags the odd ones.
    """
    machine, sample = patterns_first(machine, sample)
    subject = load.machine_or_network(machine)
    examples = load.sample(sample, subject)
    result = nm.score(subject, examples, false_alarms=false_alarms, limits=load.limits)
    checks = [_check_at_least(result, name, least) for name, least in at_least]
    lines = result.lines(top, _LISTED_SESSIONS if top is None else top)
    verdicts = [
        f"{c['figure']} {c['value']:.6g} is {'at least' if c['passed'] else 'below'} {c['least']:g}"
        for c in checks
    ]
    # The data lists every session of a log, which is too much work to do for nothing.
    data = _data(result, top) | {"checks": checks} if wants_json() else None
    report(data, [*lines, *verdicts], 0 if all(c["passed"] for c in checks) else NO)


def _check_at_least(result: "nm.Score", name: str, least: float) -> dict[str, Any]:
    figures = result.figures()
    name = name or result.main_figure or ""
    if name not in figures:
        raise click.UsageError(f"--at-least takes FIGURE=VALUE here, with {' or '.join(figures)}")
    # A share that is exactly the least value must not fall short of it by rounding.
    passed = round(figures[name], 12) >= least
    return {"figure": name, "value": figures[name], "least": least, "passed": passed}


def _data(result: "nm.Score", top: int | None) -> dict[str, Any]:
    data = vars(result) | {"unflagged": result.unflagged}
    data["confusion"] = [
        {"expected": expected, "given": given, "count": count}
        for (expected, given), count in result.confusion.items()
    ]
    data["failures"] = [vars(failure) for failure in result.failures[:top]]
    data["sessions"] = [vars(s) | {"event": s.event} for s in result.sessions[:top]]
    return data


COMMANDS = (score,)
