"""Comparing many files with one reference, as a teacher does with a class's answers."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from neuromata.automata.algorithms.comparison import Comparison, compare
from neuromata.automata.algorithms.conversion import to_blueprint
from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.algorithms.operands import over
from neuromata.automata.alphabet import OTHER, listed
from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import PathLike
from neuromata.automata.formats.machine_files import load_machine
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic, Machine, reads_others
from neuromata.automata.patterns.regex import Pattern

_SHARE_WITH_WILDCARD, _SHARE_WITHOUT_WILDCARD = 0.1, 0.5
"""The share of the answers that must use a symbol which the reference lacks, for it to count as
part of the alphabet and not as a typing error. A reference without a wildcard such as Σ names its
whole alphabet, so there it takes more.
"""


@dataclass(frozen=True)
class Grade:
    """One file against the reference. It has a `comparison`, or else a `problem`."""

    file: str
    comparison: Comparison | None = None
    problem: str | None = None
    states: int | None = None
    deterministic: bool | None = None
    remark: str | None = None
    """A hint, if symbols that the reference lacks may explain the difference."""


def grade(
    reference: Machine,
    files: Iterable[PathLike],
    *,
    ignore_empty: bool = False,
    load: Callable[[str], Machine] = load_machine,
    limits: Limits = DEFAULT_LIMITS,
) -> Iterator[Grade]:
    """Compare each file with the reference. One that cannot be read does not stop the rest.

    A wildcard such as Σ matches the symbols of the reference and of all the files, but for a few
    files' slips, so that one student's typing error does not fail the others.

    >>> import neuromata as nm
    >>> grades = grade(nm.from_regex("a+"), ["aa*", "a*", "("], load=nm.from_regex)
    >>> [(bool(g.comparison), g.problem is None) for g in grades]
    [(True, True), (False, True), (False, False)]

    Raises:
        LimitError: the reference itself is too large to determinise.
    """
    reference = determinize(reference, limits=limits)
    loaded = [(file, _loaded(file, load)) for file in map(str, files)]
    machines = [machine for _, machine in loaded if isinstance(machine, Machine)]
    uses = Counter(symbol for machine in machines for symbol in machine.inputs)
    least = _SHARE_WITHOUT_WILDCARD * len(machines)
    if isinstance(reference, Pattern) and not reads_others(reference):
        least = math.floor(_SHARE_WITH_WILDCARD * len(machines)) + 1
    symbols = [*reference.inputs, *(symbol for symbol, n in uses.items() if n >= least)]
    for file, machine in loaded:
        if isinstance(machine, str):
            yield Grade(file, None, machine)
            continue
        deterministic = (
            isinstance(machine, Deterministic) or to_blueprint(machine).is_deterministic()
        )
        comparison = problem = None
        try:
            expected, given = (over(m, symbols, limits) for m in (reference, machine))
            comparison = compare(expected, given, ignore_empty, limits=limits)
        except NeuromataError as error:
            problem = str(error)
        remark = None if comparison is None else _remark(comparison, reference, machine, symbols)
        yield Grade(file, comparison, problem, machine.state_count, deterministic, remark)


def _remark(
    found: Comparison, reference: Machine, answer: Machine, shared: list[str]
) -> str | None:
    if found.counterexample is None:
        return None
    if strays := sorted(set(answer.inputs) - {*shared, OTHER}):
        return f"it has {listed(strays, 6)}, which the reference lacks"
    if borrowed := set(found.counterexample) - {*reference.inputs, *answer.inputs}:
        return f"only other answers have {listed(sorted(borrowed))}; see --inputs (inputs=)"
    return None


def _loaded(file: str, load: Callable[[str], Machine]) -> Machine | str:
    """Return the file's machine, or the message of the error in reading it."""
    try:
        return load(file)
    except NeuromataError as error:
        return str(error).removeprefix(f"{file}: ")
