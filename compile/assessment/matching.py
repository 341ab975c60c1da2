"""Checking that a model can be audited against a machine, and choosing the `Marker` for them."""

from dataclasses import replace

import numpy as np

from neuromata.automata.algorithms.reshape import complete
from neuromata.automata.algorithms.words import enumerate_words
from neuromata.automata.alphabet import listed
from neuromata.automata.errors import NeuromataError
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.machine import Deterministic
from neuromata.automata.probabilistic import without_probabilities
from neuromata.automata.tables import NONE
from neuromata.compile.assessment.language_models import LanguageMarker
from neuromata.compile.assessment.markers import Marker, WholeOutputMarker
from neuromata.compile.refutation.interfaces import check_kinds, check_names
from neuromata.compile.translation import table_of
from neuromata.neural.network import Network
from neuromata.neural.word_model import WordModel

_OR_MACHINE_ORDER = ", or give --machine-order"


def marker_for(network: Network, machine: Deterministic, threshold: float | None) -> Marker:
    """Return the marker for these two, or raise `NeuromataError` if they cannot be compared."""
    if missing := sorted(set(machine.inputs) - set(network.inputs), key=machine.inputs.index):
        raise NeuromataError(
            f"the model's inputs ({listed(network.inputs, 4)}) lack the machine's "
            f"{listed(missing, 4)}; name them in order with --inputs (inputs=){_OR_MACHINE_ORDER}"
        )
    if isinstance(network, WordModel) and not machine.is_acceptor:
        network.expect_words(enumerate_words(machine, 2))
        network.expect_outputs(machine.outputs)
    if kind_of(network).predicts:
        if not machine.is_acceptor:
            raise NeuromataError(
                f"a language model is audited against an acceptor, not a {machine.kind} machine"
            )
        return LanguageMarker(network, machine, _with_sink(machine, network), threshold)
    if threshold is not None:
        raise NeuromataError("a threshold is for a language model (--language-model)")
    check_kinds(network, machine)
    check_names(network, machine, "outputs", _OR_MACHINE_ORDER)
    if kind_of(network).epsilon_moves or kind_of(machine).epsilon_moves:
        return WholeOutputMarker(network, machine)
    known = set(machine.inputs)
    is_own = np.array([name in known for name in network.inputs], bool)
    machine = _with_sink(machine, network) if machine.is_acceptor else machine
    table = table_of(machine, network)
    language = replace(table, targets=np.where(is_own, table.targets, NONE))
    marker = Marker(network, machine, language)
    if others := [name for name in network.inputs if name not in known]:
        marker.assumptions = (f"no word has {listed(others, 4)}, which the machine does not read",)
    return marker


def _with_sink(acceptor: Deterministic, network: Network) -> Deterministic:
    """Return the acceptor with a state "sink" in place of the transitions that it lacks."""
    plain = without_probabilities(acceptor)
    # Where states are only numbered, the sink would get a number too, so they are named first.
    named = plain.from_tables(plain.tables, plain.inputs, states=plain.states)
    return complete(named, inputs=network.inputs)
