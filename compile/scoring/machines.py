"""A machine's verdicts, outputs and probabilities for many words, and where each word fails."""

from collections.abc import Callable

import numpy as np

from neuromata.automata.alphabet import Word
from neuromata.automata.arrays import Bools, Ints
from neuromata.automata.events import Events, states_before
from neuromata.automata.machine import Deterministic, walk
from neuromata.automata.reachability import live
from neuromata.compile.scoring.scored import Expected, Fault, Faults, Forecast, Scored

_MOST_EXPECTED_EVENTS = 3


class ScoredMachine(Scored):
    flags_sessions = True

    def __init__(self, machine: Deterministic) -> None:
        super().__init__(machine)
        self._machine, self._tables = machine, machine.tables
        self.predicts, self.calibration = machine.is_probabilistic, machine.calibration
        self.accepts_all = machine.is_complete and bool(machine.tables.accepting.all())

    def verdicts(self, events: Events, faults: Faults) -> tuple[Bools, Callable[[int], Fault]]:
        """A rejection is explained at the first event after which nothing can be accepted."""
        tables, end, starts = self._tables, len(self.inputs), events.starts
        states = states_before(tables.targets, tables.start, events)
        # For each state and event: whether some accepted word goes on so.
        viable = np.column_stack([np.append(live(tables), False)[tables.targets], tables.accepting])
        lost = events.first(~viable[states, events.codes.clip(0, end)])
        places = np.where(lost < 0, events.ends, lost)

        def explain(word: int) -> Fault:
            place = places[word]
            state, code = states[place], events.codes[place]
            name = repr(self._machine.states[state])
            if code == end:
                reason = f"it ends in state {name}"
            elif tables.targets[state, code] < 0:
                reason = f"state {name} has no transition on {self.inputs[code]!r}"
            else:
                reason = f"nothing is accepted after {self.inputs[code]!r} in state {name}"
            return Fault(int(place - starts[word]) + 1, reason)

        return lost < 0, explain

    def outputs(self, words: list[Word], faults: Faults) -> list[Word]:
        machine, writes, outputs = self._machine, self._tables.edge_outputs(), []
        for number, word in enumerate(words):
            cells, state, stop = walk(machine, word)
            outputs.append(tuple(machine.outputs[o] for o in map(writes.item, cells) if o >= 0))
            if stop is not None:
                read = sum(column < len(self.inputs) for _, column in cells)
                faults[number] = Fault(read + 1, stop)
            elif not self._tables.accepting[state] and number not in faults:
                reason = f"it ends in state {machine.states[state]!r}, which does not accept"
                faults[number] = Fault(len(word) + 1, reason)
        return outputs

    def forecast(self, events: Events) -> Forecast:
        tables, chances, counts = self._tables, self._tables.probabilities, self._tables.counts
        assert chances is not None
        states = states_before(tables.targets, tables.start, events)

        def likeliest(state: int) -> Expected:
            # Smoothing gives every event some probability, so only those seen are named.
            row = chances[state] if counts is None else chances[state] * (counts[state] > 0)
            best = np.argsort(-row, kind="stable")[:_MOST_EXPECTED_EVENTS]
            return tuple((self.event_names[code], float(row[code])) for code in best if row[code])

        def expected(places: Ints) -> list[Expected]:
            asked = states[places].tolist()
            by_state = {state: likeliest(state) for state in set(asked)}
            return [by_state[state] for state in asked]

        seen = None if counts is None else counts[states, events.codes]
        return Forecast(chances[states, events.codes], bool(tables.accepting.any()), expected, seen)
