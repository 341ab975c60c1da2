"""The facts that `neuromata info` shows."""

from typing import TYPE_CHECKING

from neuromata.automata.kind_traits import kind_of
from neuromata.automata.machine import Machine
from neuromata.automata.sample import Sample, sample_facts

if TYPE_CHECKING:
    from neuromata.neural.network import Network


def describe(subject: "Machine | Network | Sample") -> dict[str, object]:
    """Return the main facts of a machine, a network or a sample, fit for JSON.

    A network's facts include what was assumed about the model that it stands for.

    >>> import neuromata as nm
    >>> describe(nm.named_machine("login"))["states"]
    4
    """
    if isinstance(subject, Sample):
        return sample_facts(subject)
    facts: dict[str, object] = {"kind": subject.kind}
    if isinstance(subject, Machine):
        facts |= _of_machine(subject)
    else:
        from neuromata.neural.network import facts_of

        facts |= facts_of(subject)
    facts["inputs"] = list(subject.inputs)
    # A function's outputs are not known until they appear in its answers.
    if not subject.is_acceptor and not getattr(subject, "finds_outputs", False):
        facts["outputs"] = list(subject.outputs)
    return facts


def _of_machine(machine: Machine) -> dict[str, object]:
    facts: dict[str, object] = {
        "states": machine.state_count,
        "transitions": machine.transition_count,
        "complete": machine.is_complete,
        "start": ", ".join(machine.starts),
    }
    if kind_of(machine).outputs_on_states:
        facts["initial_output"] = machine.state_outputs[machine.starts[0]]
    if machine.is_probabilistic:
        facts["probabilistic"] = True
        if machine.end_counts:
            facts["sessions"] = sum(machine.end_counts.values())
            facts["seen_transitions"] = machine.seen().transition_count
    elif kind_of(machine).rejecting_states:
        facts["accepting_states"] = len(machine.accepting)
    if kind_of(machine).epsilon_moves:
        facts["epsilon_moves"] = sum(not transition.input for transition in machine.transitions())
    return facts
