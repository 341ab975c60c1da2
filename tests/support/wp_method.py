"""The words that AALpy's Wp oracle tries on a machine of ours."""

from aalpy.automata import Dfa, MealyMachine
from aalpy.oracles import WpMethodEqOracle
from aalpy.SULs import AutomatonSUL


def aalpy_suite(machine, extra_states):
    def twin():
        rows = {state: {} for state in (machine.start, *machine.states)}
        for source, symbol, output, target in machine.transitions():
            rows[source][symbol] = target if machine.is_acceptor else (output, target)
        if machine.is_acceptor:
            return Dfa.from_state_setup({s: (s in machine.accepting, rows[s]) for s in rows})
        return MealyMachine.from_state_setup(rows)

    bound = machine.state_count + extra_states
    oracle = WpMethodEqOracle(list(machine.inputs), AutomatonSUL(twin()), bound)
    assert oracle.find_cex(twin()) is None
    return oracle.cache
