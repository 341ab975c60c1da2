"""`audit`: how far a model agrees with a machine that is known.

A plan fixes the lengths and the words, and a marker asks the model and marks its answers. The
mistakes are then shortened to a counterexample, and counted by where they begin. A language model
also gets the tests of `world_model.py`.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from numbers import Integral, Real

import numpy as np

from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.algorithms.operands import within
from neuromata.automata.alphabet import decode_word, listed
from neuromata.automata.cascade.architectures import ARCHITECTURES, RNN, Prospect
from neuromata.automata.cascade.decomposition import decompose
from neuromata.automata.errors import NeuromataError, checked_seed
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Machine
from neuromata.compile.assessment.assessment import Assessment, together
from neuromata.compile.assessment.language_models import LanguageMarker
from neuromata.compile.assessment.matching import marker_for
from neuromata.compile.assessment.mistakes import Mistakes
from neuromata.compile.assessment.plan import planned
from neuromata.compile.assessment.result import Audit, Tally
from neuromata.compile.assessment.world_model import world_marks
from neuromata.neural.network import Network, check_reading, checked_network
from neuromata.neural.readouts import traits_of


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
    marker, traits = marker_for(network, machine, threshold), traits_of(network)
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


def _prospect(machine: Machine, architecture: str, limits: Limits) -> Prospect | None:
    """Return whether the architecture can hold the machine, or None if `decompose` cannot say."""
    if architecture == "rnn":  # which holds every machine
        return RNN
    with suppress(NeuromataError):
        return decompose(machine, limits=limits).architectures[architecture]
    return None
