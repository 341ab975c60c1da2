"""Any transducer seen one input symbol at a time, with its ε-moves folded in."""

from neuromata.automata.alphabet import Word
from neuromata.automata.tables import NONE, Tables


class Steps:
    """A machine's steps from reading state to reading state. A missing one leads to `NONE`."""

    def __init__(self, tables: Tables, input_count: int, outputs: Word) -> None:
        self._targets, self._writes = tables.targets, tables.edge_outputs()
        self._accepting = tables.accepting
        self._epsilon = input_count if tables.targets.shape[1] > input_count else None
        self._outputs = outputs
        self.start, self.initial_output = self._settle(tables.start, [])

    def accepts(self, state: int) -> bool:
        return state != NONE and bool(self._accepting[state])

    def step(self, state: int, column: int) -> tuple[int, Word]:
        """Return the state after one symbol and its ε-moves, and all that is written on the way."""
        if state == NONE or self._targets.item(state, column) == NONE:
            return NONE, ()
        return self._settle(self._targets.item(state, column), [self._writes.item(state, column)])

    def _settle(self, state: int, written: list[int]) -> tuple[int, Word]:
        while self._epsilon is not None and self._targets.item(state, self._epsilon) != NONE:
            written.append(self._writes.item(state, self._epsilon))
            state = self._targets.item(state, self._epsilon)
        return state, tuple(self._outputs[output] for output in written if output != NONE)
