"""The command that judges a machine or a network on a sample."""

import math
from typing import TYPE_CHECKING, Any

import click

import neuromata as nm
from neuromata.cli.options import REGEX, Loader, MachineCommand, json_flag, loads
from neuromata.cli.output import NO, report

if TYPE_CHECKING:
    from neuromata import Score


def _bars(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list[tuple[str, float]]:
    """The figure and its least value in each `[FIGURE=]VALUE`. The main figure is unnamed."""
    bars = []
    for text in texts:
        name, _equals, value = text.rpartition("=")
        if math.isnan(least := click.FLOAT(value)):
            raise click.BadParameter("expected a number")
        bars.append((name.lower().replace("-", "_"), least))
    return bars


@click.command(cls=MachineCommand)
@click.argument("machine")
@click.argument("sample")
@click.option(
    "--top",
    type=click.IntRange(min=0),
    metavar="N",
    help="List N failures or sessions.  [default: every failure, and 10 sessions]",
)
@click.option(
    "--false-alarms",
    type=float,
    metavar="RATE",
    help="The share of usual sessions that may be flagged.  [default: as given to learn]",
)
@click.option(
    "--at-least",
    "bars",
    metavar="[FIGURE=]VALUE",
    multiple=True,
    callback=_bars,
    help="Exit with 1 if the main figure, or one such as recall, is lower.",
)
@json_flag
@loads(machines=True, networks=True, samples=True)
def score(
    machine: str,
    sample: str,
    top: int | None,
    false_alarms: float | None,
    bars: list[tuple[str, float]],
    as_json: bool,
    load: Loader,
) -> None:
    """Judge a machine or a network on a sample or a log.

    Labelled words and traces give the accuracy and the failing examples. A model with
    probabilities gives the perplexity, and ranks the sessions. A machine that learn made from a
    log also flags the odd ones.
    """
    machine, sample = sorted((machine, sample), key=lambda source: not source.startswith(REGEX))
    subject = load.either(machine)
    examples = load.sample(sample, subject)
    result = nm.score(subject, examples, false_alarms=false_alarms, limits=load.limits)
    checks = [_check(result, *bar) for bar in bars]
    lines = result.lines(None, 10) if top is None else result.lines(top, top)
    verdicts = [
        f"{c['figure']} {c['value']:.6g} is {'at least' if c['passed'] else 'below'} {c['least']:g}"
        for c in checks
    ]
    data = as_json and _data(result, top) | {"checks": checks}
    report(as_json, data, [*lines, *verdicts], 0 if all(c["passed"] for c in checks) else NO)


def _check(result: "Score", name: str, least: float) -> dict[str, Any]:
    figures = result.figures()
    name = name or result.main_figure or ""
    if name not in figures:
        raise click.UsageError(f"--at-least takes FIGURE=VALUE here, with {' or '.join(figures)}")
    # A share that is exactly the bar must not fall short of it by rounding.
    passed = round(figures[name], 12) >= least
    return {"figure": name, "value": figures[name], "least": least, "passed": passed}


def _data(result: "Score", top: int | None) -> dict[str, Any]:
    data = vars(result) | {"unflagged": result.unflagged}
    data["confusion"] = [
        {"expected": expected, "given": given, "count": count}
        for (expected, given), count in result.confusion.items()
    ]
    data["failures"] = [vars(failure) for failure in result.failures[:top]]
    data["sessions"] = [vars(s) | {"event": s.event} for s in result.sessions[:top]]
    return data


COMMANDS = (score,)
