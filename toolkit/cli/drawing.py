"""The command that makes pictures."""

from pathlib import Path
from typing import Any

import click

import neuromata as nm
from neuromata.cli import options
from neuromata.cli.destinations import DRAWING
from neuromata.cli.loading import Loader, display_name, is_pattern
from neuromata.cli.output import notice, report, wrote

_READABLE_ARROWS = 150
"""With more arrows than this, a still picture is hard to read on any page."""


@options.command(machines=True, networks=True)
@click.argument("file")
@options.output(
    DRAWING, "The picture: .svg, .png or .pdf; for a machine also .html, .tex, .mmd or .dot."
)
@click.option("--word", help="Highlight this word's path. A network is drawn running it.")
@click.option("--hide-sink", is_flag=True, help="Leave out the states that nothing leaves.")
@click.option("--around", metavar="STATE", help="Draw only this state and its neighbours.")
@click.option("--radius", type=click.IntRange(min=1), default=1, help="How far --around reaches.")
@click.option("--codes/--no-codes", default=None, help="Shorten long symbols, with a legend.")
@click.option("--threshold", type=click.FloatRange(0, 1), help="Hide edges less likely than this.")
def draw(file: str, output: str, word: str | None, load: Loader, **choices: Any) -> None:
    """Draw a machine, a network's wiring, or its run on a word."""
    from neuromata.automata.alphabet import parse_word

    subject = load.machine_or_network(file, state_labels=True)
    symbols = None if word is None else parse_word(word, subject.inputs)
    if isinstance(subject, nm.Machine):
        drawing = nm.draw(subject, symbols, limits=load.limits, **choices)
        if output.lower().endswith(".html"):
            drawing.page(display_name(file) if is_pattern(file) else Path(file).name).save(output)
        else:
            drawing.save(output)
            if drawing.diagram and len(drawing.diagram.arrows) > _READABLE_ARROWS:
                notice("this is a large drawing: explore it as .html, or draw --around a state")
    elif symbols is None:
        nm.draw_wiring(subject, limits=load.limits).save(output)
    else:
        nm.plot_run(subject, symbols).save(output)
    report({"path": output}, [wrote(output)])


COMMANDS = (draw,)
