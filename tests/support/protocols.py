"""The corpus's protocol models, and a machine's answers by the plainest means."""

from helpers import SHARED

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
