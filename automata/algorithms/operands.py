"""One alphabet for all the operands of an operation, so that a wildcard matches what others name.

A `Pattern` is read again over the larger alphabet. Any other acceptor may have the input `OTHER`,
whose transitions then serve for each new letter. The remaining machines stay as they are.
"""

from collections.abc import Iterable
from dataclasses import replace

from neuromata.automata.algorithms.determinize import as_dfa
from neuromata.automata.alphabet import OTHER, numbered, other_stands_for
from neuromata.automata.errors import NeuromataError
from neuromata.automata.kinds import DFA
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Machine, given_names, reads_others


def over(machine: Machine, symbols: Iterable[str], limits: Limits = DEFAULT_LIMITS) -> Machine:
    """Return the machine with those symbols added to its inputs that its wildcards can match.

    >>> from neuromata import from_regex
    >>> over(from_regex("a.*"), "b").inputs, over(from_regex("a*"), "b").inputs
    (('a', 'b', '⍰'), ('a',))
    """
    if not isinstance(machine, Machine):
        raise NeuromataError(f"expected a machine, not {type(machine).__name__}")
    machine = machine._over(symbols := list(symbols))
    if not reads_others(machine):
        return machine
    own = numbered(machine.inputs)
    new = [s for s in dict.fromkeys(symbols) if len(s) == 1 and s not in own]
    for letter in new:
        if not other_stands_for(letter, own):
            raise NeuromataError(
                f"the machine's {OTHER} does not tell whether its pattern matched {letter!r}; "
                "give the pattern itself, or fix the alphabet with --inputs (inputs=)"
            )
    columns = own | dict.fromkeys(new, own[OTHER])
    return _with_columns(machine, columns, limits) if new else machine


def sharing_inputs(*machines: Machine, limits: Limits = DEFAULT_LIMITS) -> list[Machine]:
    """Return the machines with each one's wildcards matching the symbols of all."""
    symbols = [symbol for machine in machines for symbol in getattr(machine, "inputs", ())]
    return [over(machine, symbols, limits) for machine in machines]


def within(machine: Machine, symbols: Iterable[str], limits: Limits = DEFAULT_LIMITS) -> Machine:
    """Do as `over`, and drop the input `OTHER`, since only these symbols will be read."""
    machine = over(machine, symbols := list(symbols), limits)
    if OTHER in symbols or not reads_others(machine):
        return machine
    columns = {symbol: n for n, symbol in enumerate(machine.inputs) if symbol != OTHER}
    return _with_columns(machine, columns, limits)


def _with_columns(machine: Machine, columns: dict[str, int], limits: Limits) -> DFA:
    """Return the DFA in which each input copies the given column of the machine's table."""
    dfa = as_dfa(machine, limits)
    cells = dfa.state_count * len(columns)
    limits.check("table_cells", cells, f"the transition table has {cells:,} cells")
    tables = replace(dfa.tables, targets=dfa.tables.targets[:, list(columns.values())])
    return DFA.from_tables(tables, columns, states=given_names(dfa))
