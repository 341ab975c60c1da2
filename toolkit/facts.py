"""The facts that `neuromata info` shows."""

from typing import TYPE_CHECKING

from neuromata.automata.kinds import Moore
from neuromata.automata.machine import Machine

if TYPE_CHECKING:
    from neuromata.neural.network import Network


def describe(subject: "Machine | Network") -> dict[str, object]:
    """The main facts of a machine or a network, fit for JSON."""
    facts: dict[str, object] = {"kind": subject.kind}
    facts |= _of_machine(subject) if isinstance(subject, Machine) else _of_network(subject)
    facts["inputs"] = list(subject.inputs)
    return facts if subject.is_acceptor else facts | {"outputs": list(subject.outputs)}


def _of_machine(machine: Machine) -> dict[str, object]:
    facts: dict[str, object] = {
        "states": machine.state_count,
        "transitions": machine.transition_count,
        "complete": machine.is_complete,
        "start": ", ".join(machine.starts),
    }
    if isinstance(machine, Moore):
        facts["initial_output"] = machine.initial_output
    elif machine.kind != "mealy":
        facts["accepting_states"] = len(machine.accepting)
    if machine.kind in ("nfa", "extended_mealy"):
        facts["epsilon_moves"] = sum(not transition.input for transition in machine.transitions())
    return facts


def _of_network(network: "Network") -> dict[str, object]:
    from neuromata.compile.targets.bound import weight_bound
    from neuromata.neural.architectures.compiled import CompiledNetwork
    from neuromata.neural.architectures.recurrent import RecurrentNetwork
    from neuromata.neural.architectures.second_order import SecondOrderNetwork

    if isinstance(network, RecurrentNetwork):
        gain = {"gain": network.gain} if network.gain else {}
        return {
            "network": network.cell,
            "layers": len(network.layers),
            "units": network.units,
            **gain,
        }
    if not isinstance(network, CompiledNetwork | SecondOrderNetwork):
        return {"network": type(network).__name__, "units": len(network.start())}
    facts: dict[str, object] = {"network": "second-order", "units": network.units}
    if isinstance(network, CompiledNetwork):
        bound = weight_bound(network.units, network.sigmoid).gain
        facts |= {"network": "compiled second-order", "gain": network.gain, "bound": bound}
    elif network.codebook is not None:
        facts["centres"] = len(network.codebook.centres)
    if network.bands:
        facts |= {"epsilon0": network.bands[0], "epsilon1": network.bands[1]}
    facts["sigmoid"] = network.sigmoid.name
    return facts | {"controls": list(network.controls)} if network.controls else facts
