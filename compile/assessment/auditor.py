"""`audit`: how far a model agrees with a machine that is known.

A plan fixes the lengths and the words, and a marker asks the model and marks its answers. The
mistakes are then shortened to a counterexample, and counted by where they begin. A language model
also gets the tests of `world_model.py`.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from numbers import Integral, Real

import numpy as np

from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.algorithms.operands import within
from neuromata.automata.algorithms.reshape import complete
from neuromata.automata.alphabet import decode_word, listed
from neuromata.automata.cascade.architectures import ARCHITECTURES, RNN, Prospect
from neuromata.automata.cascade.decomposition import decompose
from neuromata.automata.errors import NeuromataError, checked_seed
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic, Machine
from neuromata.automata.probabilistic import without_probabilities
from neuromata.automata.sampling.words import enumerate_words
from neuromata.automata.tables import NONE
from neuromata.compile.assessment.assessment import Assessment, together
from neuromata.compile.assessment.language_models import LanguageMarker
from neuromata.compile.assessment.markers import Marker, WholeOutputMarker
from neuromata.compile.assessment.mistakes import Mistakes
from neuromata.compile.assessment.plan import planned
from neuromata.compile.assessment.result import Audit, Tally
from neuromata.compile.assessment.world_model import world_marks
from neuromata.compile.refutation.interfaces import check_kinds, check_names
from neuromata.compile.translation import table_of
from neuromata.neural.network import Network, check_reading, checked_network, traits_of
from neuromata.neural.word_model import WordModel

_OR_MACHINE_ORDER = ", or give --machine-order"


def audit(
    network: Network,
    machine: Machine,
    lengths: Iterable[int] | None = None,
    *,
    words: int | None = None,
    threshold: float | None = None,
    architecture: str | None = None,
    ignore_empty: bool = False,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Audit:
    """Measure a model's accuracy by length against a machine, and find where it goes wrong.

    Args:
        lengths: by default 1, 2, 4, … 512, and some more where the model stops being reliable.
            No longer word than the longest is asked.
        words: how many to ask at each length; by default 400, and fewer of a slow model.
        threshold: a language model allows the tokens whose probability is above this; by default
            0.01, and less over ten or more tokens.
        architecture: "transformer", "mamba" (any diagonal state-space model with gates from 0 up),
            "deltanet" or "rnn", for a model whose kind is not recognised.
        ignore_empty: do not give the empty word as the counterexample.
        progress: told the symbols asked so far, and about how many there will be.

    Raises:
        NeuromataError: if the two cannot be compared, or no word has one of the lengths.

    >>> import neuromata as nm
    >>> def forgetful(words):  # it counts only the last 20 symbols
    ...     return [word[-20:].count("1") % 2 == 0 for word in words]
    >>> result = audit(nm.from_function(forgetful, "01"), nm.named_machine("parity"))
    >>> result.reliable_length, len(result.counterexample)
    (20, 21)
    """
    checked_network(network)
    _check_settings(machine, words, threshold, architecture)
    machine = within(machine, network.inputs, limits)
    machine, seed = determinize(machine, limits=limits), checked_seed(seed)
    marker, traits = _marker_for(network, machine, threshold), traits_of(network)
    plan = planned(marker, lengths, words, seed, limits)
    mistakes = Mistakes(marker, plan, progress)
    assessment = Assessment(plan.drawn, mistakes.mark, pooled=True)
    world, outside = {}, None
    with np.errstate(all="ignore"):
        assessment.measure(plan.lengths)
        if lengths is None:
            assessment.narrow(plan.lengths[0], plan.extra_symbols / plan.count)
        mistakes.scan_prefixes()
        mistake, checked = mistakes.shortest(ignore_empty)
        fails_at = len(mistake.word) if mistake else 0
        if lengths is None and 0 < fails_at < (assessment.reliable_length or 0):
            assessment.measure([fails_at])  # at its length, it may be one of many
        answers = mistake and marker.answers(mistake)
        if isinstance(marker, LanguageMarker):
            world = world_marks(marker, plan, limits)
            threshold, outside = marker.network.threshold, marker.network.outside
    check_reading(network)

    marks = dict(sorted(assessment.marks.items()))
    states, transitions = mistakes.places(mistake)
    unreached = plan.words.within_reach(max(marks)) & ~mistakes.visited
    architecture = architecture or traits.architecture
    return Audit(
        machine=marker.machine,
        accuracy={length: Tally.of(together(kinds)) for length, kinds in marks.items()},
        accuracy_by_kind={
            length: {kind: float(right.mean()) for kind, right in kinds.items()}
            for length, kinds in marks.items()
            if machine.is_acceptor
        },
        reliable_length=assessment.reliable_length or 0,
        counterexample=mistake and decode_word(mistake.word, network.inputs),
        answers=answers,
        checked_length=checked,
        ignores_empty=bool(ignore_empty) or not marker.teacher.answers_empty,
        last_outputs_only=not (machine.is_acceptor or marker.judges_whole_outputs),
        wrong_states=states,
        wrong_transitions=transitions,
        unreached_states=decode_word(np.flatnonzero(unreached), marker.machine.states),
        planned_lengths=tuple(plan.lengths),
        shortened_lengths=tuple(n for n in marks if set(plan.words.lengths(n)) - {0, n}),
        skipped_lengths=plan.skipped,
        world={test: Tally.of(right) for test, right in world.items() if len(right)},
        threshold=threshold,
        outside=outside,
        architecture=architecture,
        prospect=_prospect(machine, architecture, limits) if architecture else None,
        max_length=traits.max_length,
        assumptions=(*traits.assumptions, *marker.assumptions),
    )


def _check_settings(
    machine: Machine, words: int | None, threshold: float | None, architecture: str | None
) -> None:
    if not isinstance(machine, Machine):
        raise NeuromataError(f"expected a machine to audit against, not {type(machine).__name__}")
    if words is not None and not (isinstance(words, Integral) and words >= 4):
        raise NeuromataError(f"words must be a whole number from 4 up, not {words!r}")
    if threshold is not None and not (isinstance(threshold, Real) and 0 <= threshold < 1):
        raise NeuromataError(f"the threshold must be a probability under 1, not {threshold!r}")
    if architecture is not None and architecture not in ARCHITECTURES:
        raise NeuromataError(
            f"no architecture is called {architecture!r}; choose from {listed(ARCHITECTURES)}"
        )


def _marker_for(network: Network, machine: Deterministic, threshold: float | None) -> Marker:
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


def _prospect(machine: Machine, architecture: str, limits: Limits) -> Prospect | None:
    """Return whether the architecture can hold the machine, or None if `decompose` cannot say."""
    if architecture == "rnn":  # which holds every machine
        return RNN
    with suppress(NeuromataError):
        return decompose(machine, limits=limits).architectures[architecture]
    return None
