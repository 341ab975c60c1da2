"""The corpus's protocol models, S₅, and a machine's answers by the plainest means."""

from itertools import permutations

from helpers import SHARED

import neuromata as nm

PROTOCOLS = sorted(
    path
    for name in ("mosquitto", "OpenSSL", "TCP_Linux_Client", "CYW43455")
    for path in (SHARED / "corpus" / "dot").glob(f"aalpy-{name}*.dot")
)


def answers_along(machine, indices):
    """The index of the output after each symbol, or for an acceptor 1 or 0."""
    word = [machine.inputs[index] for index in indices]
    if not machine.is_acceptor:
        return [machine.outputs.index(output) for output in machine.run(word)]
    edges = {(source, symbol): target for source, symbol, _, target in machine.transitions()}
    state, answers = machine.starts[0], []
    for symbol in word:
        state = edges.get((state, symbol))
        answers.append(int(state in machine.accepting))
    return answers


def symmetric_group(on_itself):
    """S₅ from a swap and a rotation: acting on five points, or on its own 120 elements."""
    moves = {"swap": (1, 0, 2, 3, 4), "turn": (1, 2, 3, 4, 0)}
    states = list(permutations(range(5))) if on_itself else [(n,) for n in range(5)]
    table = {
        str(state): {name: str(tuple(move[n] for n in state)) for name, move in moves.items()}
        for state in states
    }
    return nm.Moore(table, state_outputs={name: name for name in table})
