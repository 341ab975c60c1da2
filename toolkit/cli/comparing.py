"""Commands that set machines side by side."""

from typing import TYPE_CHECKING

import click

import neuromata as nm
from neuromata.cli.options import Loader, MachineCommand, json_flag, loads, shown
from neuromata.cli.output import NO, answer_data, report

if TYPE_CHECKING:
    pass


@click.command(cls=MachineCommand)
@click.argument("a")
@click.argument("b")
@json_flag
@loads(machines=True)
def compare(a: str, b: str, as_json: bool, load: Loader) -> None:
    """Say whether two machines are equivalent, or give a shortest word on which they differ."""
    from neuromata.automata.alphabet import format_word

    result = nm.compare(load.machine(a), load.machine(b), limits=load.limits)
    data: dict[str, object] = {
        "equivalent": result.equivalent,
        "counterexample": result.counterexample,
    }
    if result.counterexample is None or result.answers is None:
        return report(as_json, data, ["equivalent"])
    data["answers"] = list(map(answer_data, result.answers))
    word = format_word(result.counterexample) + " (the empty word)" * (not result.counterexample)
    lines = [
        f"  {shown(name)}: {answer}" for name, answer in zip((a, b), result.answers, strict=True)
    ]
    return report(as_json, data, [f"they differ on: {word}", *lines], NO)


COMMANDS = (compare,)
