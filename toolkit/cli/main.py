"""The entry point: it gathers the commands, and turns errors into messages and exit statuses."""

import atexit
import codecs
import gc
import io
import logging
import os
import signal
import sys
import traceback
import warnings
from typing import Any

import click

from neuromata.automata.errors import NeuromataError, NeuromataWarning
from neuromata.cli import (
    auditing,
    comparing,
    compiling,
    drawing,
    experiments,
    extracting,
    learning,
    machines,
    proving,
    running,
    scoring,
    sweeping,
)
from neuromata.cli.output import BAD_INPUT, notice

_SECTIONS = {
    "Work with machines": (machines, running, comparing, drawing),
    "Learn from examples": (learning, scoring, sweeping),
    "Go between machines and networks": (compiling, extracting, auditing, proving),
    "See it at work": (experiments,),
}
"""The sections of the help. Each lists the `COMMANDS` of its modules."""

_PLAIN_SPELLINGS = {
    "ε": "<eps>",
    "⍰": "<other>",
    "→": "->",
    "−": "-",
    "…": "...",
    "≤": "<=",
    "≥": ">=",
    "₀": "0",
    "⁰": "0",
    "¹": "1",
}


class _Group(click.Group):
    """Lists the commands by section, and reports every warning and error as a line on stderr."""

    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for title, modules in _SECTIONS.items():
            commands = [command for module in modules for command in module.COMMANDS]
            rows = [(each.name.ljust(width), each.get_short_help_str(200)) for each in commands]
            with formatter.section(title):
                formatter.write_dl(rows)

    def invoke(self, context: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("default", NeuromataWarning)
            warnings.showwarning = lambda message, *_, **__: notice(f"warning: {message}")
            try:
                return super().invoke(context)
            except (click.exceptions.Exit, click.UsageError):
                raise
            except KeyboardInterrupt:
                notice("interrupted")
                context.exit(130)
            except BrokenPipeError:
                # The reader has gone, as `head` does. Python would complain on flushing at exit.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                context.exit(141)
            except (NeuromataError, UnicodeEncodeError, OSError, click.ClickException) as error:
                notice(f"error: {error}")
            except SystemExit as error:
                # Its status would pass for a verdict.
                notice(f"error: your own code ended the program, with the status {error.code}")
            except MemoryError:
                notice("error: out of memory")
            except Exception as error:
                # Left to Python, this would exit with 1, which scripts read as "no".
                if os.environ.get("NEUROMATA_TRACEBACK"):
                    traceback.print_exc()
                notice(f"internal error: {type(error).__name__}: {error}")
                notice("this is a fault in neuromata; NEUROMATA_TRACEBACK=1 shows where")
            raise click.exceptions.Exit(BAD_INPUT)


@click.group(
    cls=_Group,
    commands=[c for modules in _SECTIONS.values() for module in modules for c in module.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="neuromata")
def cli() -> None:
    """Finite-state machines into recurrent networks and back, with proofs.

    A machine is a file (DOT, JSON, JFLAP, KISS2, AT&T, CSV, a regex), --regex PATTERN, or @NAME
    from the catalogue, such as @tomita4. Exit status: 0 yes, 1 no, 2 bad input, 3 unknown.
    """


def _spell_plainly(error: UnicodeError) -> tuple[str, int]:
    """Replace a character that the console's encoding lacks by a spelling in ASCII."""
    assert isinstance(error, UnicodeEncodeError)
    letter = error.object[error.start]
    return _PLAIN_SPELLINGS.get(letter, ascii(letter)[1:-1]), error.start + 1


def main() -> None:
    """Set up the process for one command, and run it."""
    # Importing numba makes many objects that stay. Searching them for garbage, again and
    # again and at exit, would take much of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    codecs.register_error("neuromata.plain", _spell_plainly)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="neuromata.plain")
    log = logging.getLogger("neuromata")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    cli()
