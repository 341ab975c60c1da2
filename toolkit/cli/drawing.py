"""The command that makes pictures."""

from typing import TYPE_CHECKING

import click

import neuromata as nm
from neuromata.cli.options import Loader, MachineCommand, json_flag, loads, output
from neuromata.cli.output import notice, report

if TYPE_CHECKING:
    pass


@click.command(cls=MachineCommand)
@click.argument("file")
@output("The picture: .svg, .png or .pdf, or .dot for a machine.")
@click.option("--word", help="Highlight this word's path. A network is drawn running it.")
@click.option("--hide-sink", is_flag=True, help="Leave out the states that nothing leaves.")
@json_flag
@loads(machines=True, networks=True)
def draw(
    file: str, output: str, word: str | None, hide_sink: bool, as_json: bool, load: Loader
) -> None:
    """Draw a machine, or a network's units as it runs a word."""
    from neuromata.automata.alphabet import parse_word

    subject = load.either(file)
    symbols = None if word is None else parse_word(word, subject.inputs)
    if isinstance(subject, nm.Machine):
        drawing = nm.draw(subject, symbols, hide_sink=hide_sink, limits=load.limits)
        drawing.save(output)
        if drawing.edges > 100 and not hide_sink:
            notice("this is a large drawing: --hide-sink may thin it, and an SVG zooms best")
    elif symbols is None:
        raise nm.NeuromataError(
            "a network is drawn running a --word; for its machine, use extract --draw"
        )
    else:
        nm.plot_run(subject, symbols).save(output)
    report(as_json, {"path": output}, [f"wrote {output}"])


COMMANDS = (draw,)
