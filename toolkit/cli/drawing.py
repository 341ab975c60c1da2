"""The command that makes pictures."""

from pathlib import Path
from typing import Any

import click

import neuromata as nm
from neuromata.cli.options import Loader, MachineCommand, json_flag, loads, output, shown
from neuromata.cli.output import notice, report

_LARGE = 150
"""With more arrows than this, a still picture is hard to read on any page."""


@click.command(cls=MachineCommand)
@click.argument("file")
@output("The picture: .svg, .png or .pdf; for a machine also .html, .tex, .mmd or .dot.", ".svg")
@click.option("--word", help="Highlight this word's path. A network is drawn running it.")
@click.option("--hide-sink", is_flag=True, help="Leave out the states that nothing leaves.")
@click.option("--around", metavar="STATE", help="Draw only this state and its neighbours.")
@click.option("--radius", type=click.IntRange(min=1), default=1, help="How far --around reaches.")
@click.option("--codes/--no-codes", default=None, help="Shorten long symbols, with a legend.")
@click.option("--threshold", type=click.FloatRange(0, 1), help="Hide edges less likely than this.")
@json_flag
@loads(machines=True, networks=True)
def draw(
    file: str, output: str, word: str | None, as_json: bool, load: Loader, **choices: Any
) -> None:
    """Draw a machine, a network's wiring, or its run on a word."""
    from neuromata.automata.alphabet import parse_word
    from neuromata.automata.drawing.picture import drawing_suffix

    still = drawing_suffix(output) != ".html"
    subject = load.either(file, state_labels=True)
    symbols = None if word is None else parse_word(word, subject.inputs)
    if isinstance(subject, nm.Machine):
        drawing = nm.draw(subject, symbols, limits=load.limits, **choices)
        title = Path(file).name if shown(file) == file else shown(file)
        (drawing if still else drawing.page(title)).save(output)
        if still and drawing.diagram and len(drawing.diagram.arrows) > _LARGE:
            notice("this is a large drawing: explore it as .html, or draw --around a state")
    elif symbols is None:
        nm.draw_wiring(subject, limits=load.limits).save(output)
    else:
        nm.plot_run(subject, symbols).save(output)
    report(as_json, {"path": output}, [f"wrote {output}"])


COMMANDS = (draw,)
