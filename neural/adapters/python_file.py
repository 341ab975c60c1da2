"""Running a user's Python file to get the model that it defines, for `--run-python`.

Whatever the file or its function prints goes to stderr, since a command's results go to stdout.
"""

import contextlib
import importlib.util
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from neuromata.automata.errors import NeuromataError, cause_of
from neuromata.automata.files import naming
from neuromata.neural.adapters.function import from_function
from neuromata.neural.adapters.pytorch import from_module
from neuromata.neural.adapters.vocabulary import Interface
from neuromata.neural.network import Network

_USUAL_NAMES = "network", "model"


def run_python_file(source: str, interface: Interface) -> Network:
    """Run FILE.py and return its `network` or `model` as a network; FILE.py:NAME picks another.

    That may be a `Network`, a PyTorch module, or a function as `from_function` takes it.
    """
    file, name = (source, "") if source.lower().endswith(".py") else source.rsplit(":", 1)
    with naming(file):
        names = vars(_executed(Path(file)))
        found = next((names[n] for n in ([name] if name else _USUAL_NAMES) if n in names), None)
        if found is None:
            wanted = repr(name) if name else "'network' or 'model'; name another as FILE.py:NAME"
            raise NeuromataError(f"the file defines no {wanted}")
        return _as_network(found, interface)


def _executed(path: Path) -> Any:
    """Import the file, so that its `__main__` part is not run, and return the module."""
    name, folder = f"_neuromata_{path.stem}", str(path.resolve(strict=True).parent)
    spec: Any = importlib.util.spec_from_file_location(name, path)
    sys.path.insert(0, folder)  # as for a script, so that it finds its neighbours
    try:
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        with contextlib.redirect_stdout(sys.stderr):
            spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise NeuromataError(f"the file failed: {cause_of(error)}") from error
    finally:
        sys.path.remove(folder)
    return module


def _as_network(found: Any, interface: Interface) -> Network:
    if isinstance(found, Network):
        if interface != Interface():
            raise NeuromataError(
                "the file builds a network, so it names its own inputs and options"
            )
        return found
    if hasattr(found, "state_dict") and not isinstance(found, type):
        return from_module(found, interface)
    if isinstance(found, type) or not callable(found):
        raise NeuromataError(
            f"expected a network, a PyTorch module or a function, not {found!r:.60}"
        )
    bare = replace(interface, max_length=None, scores=None)
    bare.check_plain("a function, which takes only max_length and scores")
    if interface.inputs is None:
        raise NeuromataError("name the function's inputs with --inputs")

    def quiet(words: Any) -> Any:
        with contextlib.redirect_stdout(sys.stderr):
            answers = found(words)
        return _quietly(answers) if isinstance(answers, Iterator) else answers

    options: dict[str, Any] = {"max_length": interface.max_length, "scores": interface.scores}
    return from_function(quiet, interface.inputs, interface.outputs, **options)


def _quietly(answers: Iterator[Any]) -> Iterator[Any]:
    """Yield a generator's answers, with stdout redirected only while it computes each."""
    while True:
        with contextlib.redirect_stdout(sys.stderr):
            taken = list(islice(answers, 1))
        if not taken:
            return
        yield taken[0]
