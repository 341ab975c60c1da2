"""What a machine's transitions do not imply, and a file or a picture must therefore state."""

from collections.abc import Iterable, Sequence

from neuromata.automata.alphabet import EPSILON, Word
from neuromata.automata.machine import Machine, Transition


def needs_accepting_marks(machine: Machine, transitions: Sequence[Transition]) -> bool:
    """Return whether the accepting states must be marked.

    A transducer without marks accepts in every state that has no ε-move.
    """
    if machine.is_acceptor:
        return True
    moving_on = {t.source for t in transitions if t.input == EPSILON}
    return machine.accepting != set(machine.states) - moving_on


def alphabets_to_state(
    machine: Machine, transitions: Sequence[Transition], other_outputs: Iterable[str] = ()
) -> dict[str, Word]:
    """Return the "inputs" and the "outputs", each unless it is just the used symbols, sorted."""
    alphabets = {"inputs": machine.inputs, "outputs": machine.outputs}
    used = {
        "inputs": {t.input for t in transitions},
        "outputs": {t.output for t in transitions}.union(other_outputs),
    }
    return {
        name: alphabet
        for name, alphabet in alphabets.items()
        if list(alphabet) != sorted(used[name] - {EPSILON})
    }
