"""A network's answer to a word, in the same terms as a machine's."""

from collections.abc import Iterable

from neuromata.automata.algorithms.comparison import Answer, answer
from neuromata.automata.alphabet import Word
from neuromata.automata.errors import ForbiddenOutputError, WordError
from neuromata.automata.machine import Machine
from neuromata.neural.network import Network
from neuromata.neural.readouts import read_start


def network_answer(network: Network, word: Iterable[str]) -> Answer:
    """Raises `ForbiddenOutputError`, which is a fault of the network and no answer of any kind."""
    word = tuple(word)
    try:
        if network.is_acceptor:
            return Answer(network.accepts(word))
        if not word and network.kind == "moore":
            if (first := read_start(network).output[0]) < 0:
                raise ForbiddenOutputError("the initial output is neither low nor high")
            return Answer(True, (network.outputs[first],))
        return Answer(True, network.run(word))
    except WordError as error:
        return Answer(False, problem=None if network.is_acceptor else str(error))


def disagreement(network: Network, machine: Machine, word: Word) -> tuple[Answer, Answer] | None:
    """The network's and the machine's answers, if they really differ when both are run."""
    expected = answer(machine, word)
    try:
        said = network_answer(network, word)
    except ForbiddenOutputError as error:
        if word or network.kind != "moore" or machine.kind == "moore":
            return Answer(False, problem=str(error)), expected
        said = Answer(True, ())
    has_initial = network.kind == "moore", machine.kind == "moore"
    if not word and has_initial[0] != has_initial[1]:
        # Beside another kind, an initial output is no part of the behaviour.
        said, expected = (
            Answer(True, ()) if has else a
            for has, a in zip(has_initial, (said, expected), strict=True)
        )
    differ = (said.accepted, said.output) != (expected.accepted, expected.output)
    return (said, expected) if differ else None
