"""Refusing a model and a machine that cannot be compared, for `verify` and `audit` alike."""

from neuromata.automata.alphabet import listed
from neuromata.automata.errors import NeuromataError
from neuromata.automata.machine import Machine
from neuromata.neural.network import Network


def check_kinds(network: Network, machine: Machine) -> None:
    """Raise `NeuromataError` if one is an acceptor and the other a transducer."""
    if network.is_acceptor == machine.is_acceptor:
        return
    remedy = "name its classes with --outputs (outputs=)"
    if machine.is_acceptor:
        remedy = "name no outputs for an acceptor, and give a language model --language-model"
    raise NeuromataError(
        f"the model's kind is {network.kind} and the machine's {machine.kind}, and an acceptor "
        f"cannot be a transducer; {remedy}"
    )


def check_names(network: Network, machine: Machine, side: str, other_remedy: str = "") -> None:
    """Raise `NeuromataError` if they share no name on this `side`, "inputs" or "outputs"."""
    ours, theirs = getattr(network, side), getattr(machine, side)
    if ours and theirs and set(ours).isdisjoint(theirs):
        raise NeuromataError(
            f"the model's {side} ({listed(ours, 4)}) share no name with the machine's "
            f"({listed(theirs, 4)}); name them in order with --{side} ({side}=){other_remedy}"
        )
