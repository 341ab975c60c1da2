"""Comparing many files with one reference, as a teacher does with a class's answers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from neuromata.automata.algorithms.comparison import Comparison, compare
from neuromata.automata.algorithms.conversion import to_blueprint
from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import PathLike
from neuromata.automata.formats.registry import load_machine
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic, Machine


@dataclass(frozen=True)
class Grade:
    """One file against the reference. It has a `comparison`, or else a `problem`."""

    file: str
    comparison: Comparison | None = None
    problem: str | None = None
    states: int | None = None
    deterministic: bool | None = None


def grade(
    reference: Machine,
    files: Iterable[PathLike],
    *,
    ignore_empty: bool = False,
    load: Callable[[str], Machine] = load_machine,
    limits: Limits = DEFAULT_LIMITS,
) -> Iterator[Grade]:
    """Compare each file with the reference. One that cannot be read does not stop the rest.

    >>> import neuromata as nm
    >>> grades = grade(nm.from_regex("a+"), ["aa*", "a*", "("], load=nm.from_regex)
    >>> [(bool(g.comparison), g.problem is None) for g in grades]
    [(True, True), (False, True), (False, False)]

    Raises:
        LimitError: the reference itself is too large to determinise.
    """
    expected = determinize(reference, limits=limits)
    for file in map(str, files):
        states = deterministic = None
        try:
            machine = load(file)
            states = machine.state_count
            deterministic = (
                isinstance(machine, Deterministic) or to_blueprint(machine).is_deterministic()
            )
            comparison = compare(expected, machine, ignore_empty, limits=limits)
        except NeuromataError as error:
            yield Grade(file, None, str(error).removeprefix(f"{file}: "), states, deterministic)
        else:
            yield Grade(file, comparison, None, states, deterministic)
