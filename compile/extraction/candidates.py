"""The machines found so far, and how they are ranked."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from neuromata.automata.algorithms.minimization import minimize
from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.errors import LimitError, NeuromataError
from neuromata.automata.machine import Deterministic
from neuromata.compile.extraction.exam import Exam
from neuromata.compile.translation import machine_of, table_of
from neuromata.neural.network import Network

SMALL_ERROR = 0.01
_SIZE_COST = 1.6
_RUNNERS_UP = 8


@dataclass(frozen=True, eq=False)
class Found:
    machine: Deterministic
    script: AnswerTable
    error: float = 0.0

    @property
    def size(self) -> int:
        return self.machine.state_count


class Candidates:
    """Equal machines are kept once, so they can be told by identity."""

    def __init__(self, network: Network, max_states: int) -> None:
        self._network, self._max_states = network, max_states
        self._known: dict[bytes, Found] = {}

    def add(self, script: AnswerTable, merge: bool = True) -> Found:
        try:
            machine = machine_of(script, self._network)
        except NeuromataError as error:
            raise NeuromataError(f"the network behaves like no machine: {error}") from None
        if merge:
            machine = minimize(machine)
        script = table_of(machine, self._network)
        key = script.targets.tobytes() + script.labels.tobytes()
        return self._known.setdefault(key, Found(machine, script))

    def ranked(self, exam: Exam, leader: Found | None = None) -> list[Found]:
        """Best first, after any leader. Only the top few, and the best of each size, are kept."""
        first = leader and self.add(leader.script).machine
        marked = {
            key: replace(found, error=exam.error(found.script))
            for key, found in self._known.items()
            if found.size <= self._max_states
        }
        if not marked:
            raise LimitError(
                f"no machine fits within --max-states (max_states=) {self._max_states}"
            )
        ranked = sorted(by_merit(marked.values()), key=lambda found: found.machine is not first)
        best_of_size = {found.size: found for found in reversed(ranked)}
        kept = {*best_of_size.values(), *ranked[:_RUNNERS_UP]}
        self._known = {key: found for key, found in marked.items() if found in kept}
        return ranked


def by_merit(candidates: Iterable[Found]) -> list[Found]:
    """Best first, by error plus a price for size.

    What no candidate explains is drift or noise, and a machine could shave that by memorising.
    So the more of it there is, the more a state must gain.
    """
    everything = list(candidates)
    price = _SIZE_COST * (min(found.error for found in everything) + SMALL_ERROR)
    return sorted(everything, key=lambda found: found.error + price * math.log(found.size + 2))


def front(candidates: list[Found]) -> list[Found]:
    """Those that no other beats on both size and error, smallest first."""
    kept: list[Found] = []
    for found in sorted(candidates, key=lambda found: (found.size, found.error)):
        if not kept or found.error < kept[-1].error:
            kept.append(found)
    return kept
