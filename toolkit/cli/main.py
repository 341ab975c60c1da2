"""The entry point: it gathers the commands, and turns errors into messages and exit statuses."""

import atexit
import gc
import logging
import os
import sys
import warnings
from typing import Any

import click

from neuromata.automata.errors import NeuromataError
from neuromata.cli import (
    comparing,
    compiling,
    drawing,
    experiments,
    extracting,
    learning,
    machines,
    proving,
    running,
    sweeping,
)
from neuromata.cli.output import BAD_INPUT, notice


class _Group(click.Group):
    def invoke(self, context: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: notice(f"warning: {message}")
            try:
                return super().invoke(context)
            except (NeuromataError, UnicodeEncodeError) as error:
                notice(f"error: {error}")
            except MemoryError:
                notice("error: out of memory")
            except KeyboardInterrupt:
                notice("interrupted")
                context.exit(130)
            except BrokenPipeError:
                # The reader has gone, as `head` does. Python would complain on flushing at exit.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                context.exit(141)
            except OSError as error:
                notice(f"error: {error}")
            raise click.exceptions.Exit(BAD_INPUT)


@click.group(
    cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="neuromata")
def cli() -> None:
    """Finite-state machines into recurrent networks and back, with proofs.

    A machine is a file (DOT, JSON, JFLAP, KISS2, AT&T, CSV), --regex PATTERN, or @NAME from the
    catalogue, such as @tomita4. Exit status: 0 yes, 1 no, 2 bad input, 3 unknown.
    """


for _module in (
    machines,
    running,
    comparing,
    drawing,
    compiling,
    extracting,
    proving,
    learning,
    sweeping,
    experiments,
):
    for _command in _module.COMMANDS:
        cli.add_command(_command)


def main() -> None:
    # Importing numba makes many objects that stay. Searching them for garbage, again and
    # again and at exit, would take much of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    log = logging.getLogger("neuromata")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    cli()
