"""Commands that set machines side by side."""

import click

import neuromata as nm
from neuromata.cli.options import Loader, MachineCommand, json_flag, loads, shown
from neuromata.cli.output import NO, answer_data, report


@click.command(cls=MachineCommand)
@click.argument("a")
@click.argument("b")
@click.option("--ignore-empty", is_flag=True, help="Leave the empty word out.")
@json_flag
@loads(machines=True)
def compare(a: str, b: str, ignore_empty: bool, as_json: bool, load: Loader) -> None:
    """Say whether two machines are equivalent, or give a shortest word on which they differ."""
    from neuromata.automata.alphabet import format_word

    result = nm.compare(load.machine(a), load.machine(b), ignore_empty, limits=load.limits)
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
