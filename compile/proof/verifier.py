"""`verify`: prove that a network is a machine, refute it with a word, or say what was tried."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice, starmap

import numpy as np

from neuromata.automata.algorithms.comparison import Answer, compare
from neuromata.automata.algorithms.conversion import convert
from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.algorithms.minimization import minimize
from neuromata.automata.algorithms.reshape import joint_inputs
from neuromata.automata.algorithms.words import enumerate_words, sample_words
from neuromata.automata.alphabet import Word, decode_word, listed
from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.errors import NeuromataError, checked_seed
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.kinds import DFA
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic, Machine
from neuromata.compile.extraction.extractor import extract
from neuromata.compile.proof.search import invariants
from neuromata.compile.proof.trusted import images
from neuromata.compile.proof.trusted.certificate import Certificate, fingerprint
from neuromata.compile.proof.trusted.checker import MAX_UNROLLING, Bands, Boxes, flaw
from neuromata.compile.refutation.answers import disagreement
from neuromata.compile.refutation.drift import search_drift
from neuromata.compile.translation import machine_of, table_of
from neuromata.neural import rounding
from neuromata.neural.architectures.compiled import CompiledNetwork
from neuromata.neural.architectures.recurrent import RecurrentNetwork
from neuromata.neural.network import Network, checked_network
from neuromata.neural.readouts import read_start
from neuromata.neural.sigmoids import LOGISTIC

_WIDTHS = (0.8, 0.4, 0.2, 0.1, 0.05)
_MOST_TRACKED_UNITS = 256


@dataclass(frozen=True)
class Verdict:
    """`status` is "proved", "refuted" or "unknown". Only "proved" is true."""

    status: str
    counterexample: Word | None = None
    answers: tuple[Answer, Answer] | None = None
    """The network's and the machine's, on the counterexample."""
    tried: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    certificate: Certificate | None = None

    def __bool__(self) -> bool:
        return self.status == "proved"


def verify(
    network: Network,
    machine: Machine,
    *,
    seed: int = 0,
    search_steps: int = 2_000_000,
    proof_steps: int = 12_000,
    limits: Limits = DEFAULT_LIMITS,
) -> Verdict:
    """Decide whether network and machine give the same answer on every word.

    Args:
        search_steps: steps of the network to spend on looking for drift; 0 turns that off.
        proof_steps: images of regions to spend on each attempt at an invariant.
    """
    checked_network(network)
    machine = determinize(machine, limits=limits)
    _check_interfaces(network, machine)
    case = _Case(network, machine, checked_seed(seed), search_steps, proof_steps, limits)
    with np.errstate(all="ignore"):
        decided = next((verdict for verdict in case.attempts() if verdict is not None), None)
    return Verdict("unknown", tried=tuple(case.tried)) if decided is None else decided


@dataclass
class _Case:
    network: Network
    machine: Deterministic
    seed: int
    search_steps: int
    proof_steps: int
    limits: Limits
    tried: list[str] = field(default_factory=list)

    def attempts(self) -> Iterator[Verdict | None]:
        """Cheapest first. Each gives a verdict, or None."""
        network, own = self.network, _in_step_with(self.network, self.machine, self.seed)
        difference = (
            None if own is None else compare(own, self.machine, limits=self.limits).counterexample
        )
        if difference is not None:
            yield self._refuted(difference)
        if own is None or difference is not None:
            self.tried.append("short and random words; the network's own machine was not found")
            yield from map(self._refuted, _plain_words(self.machine, network, self.seed))
            return
        table, provable = table_of(own, network), type(network) in images.KNOWN
        proved = partial(self._proved, own, table)
        if provable and isinstance(network, CompiledNetwork):
            yield proved("the paper's bands", invariants.find_bands(network))
        yield self._searched(table, self.search_steps // 50)
        if provable:
            yield from starmap(proved, _plain_boxes(network, table, self.proof_steps))
        yield self._searched(table, self.search_steps)
        if provable:
            yield from starmap(proved, _unrolled_boxes(network, table, self.proof_steps))
        else:
            self.tried.append("no invariant, as the network's arithmetic is unknown")

    def _refuted(self, word: Word) -> Verdict | None:
        for longer in _with_accepted_endings(self.machine, word):
            if answers := disagreement(self.network, self.machine, longer):
                return Verdict("refuted", longer, answers, tuple(self.tried))
        return None

    def _searched(self, table: AnswerTable, steps: int) -> Verdict | None:
        if steps <= 0:
            return None
        search = search_drift(self.network, table, steps, self.seed)
        self.tried.append(f"a search for drift, of {search.steps:,} steps")
        return (
            None
            if search.word is None
            else self._refuted(decode_word(search.word, self.network.inputs))
        )

    def _proved(
        self, own: Deterministic, table: AnswerTable, name: str, invariant: Bands | Boxes | None
    ) -> Verdict | None:
        cause = "none was found" if invariant is None else flaw(self.network, table, invariant)
        self.tried.append(f"{name}: {cause or 'holds'}")
        if invariant is None or cause is not None:
            return None
        certificate = Certificate(own, invariant, fingerprint(self.network))
        return Verdict(
            "proved", None, None, tuple(self.tried), _assumptions(self.network), certificate
        )


def _check_interfaces(network: Network, machine: Deterministic) -> None:
    if kind_of(network).predicts:
        raise NeuromataError("a next-symbol predictor gives probabilities, which no machine is")
    if network.is_acceptor != machine.is_acceptor:
        raise NeuromataError(
            f"the network's kind is {network.kind} and the machine's {machine.kind}; an acceptor "
            "cannot be a transducer (to read a head as outputs, name them with --outputs)"
        )
    for side in ("inputs", "outputs"):
        ours, theirs = getattr(network, side), getattr(machine, side)
        if (
            ours
            and theirs
            and set(ours).isdisjoint(theirs)
            and isinstance(network, RecurrentNetwork)
        ):
            raise NeuromataError(
                f"the network's {side} ({listed(ours, 4)}) share no name with the machine's "
                f"({listed(theirs, 4)}); name them in order with --{side} ({side}=)"
            )


def _in_step_with(network: Network, machine: Deterministic, seed: int) -> Deterministic | None:
    """The machine that the network would be if it is right, cycle for cycle.

    It is only a guess, until an invariant ties it to the network and `compare` to the machine.
    """
    with suppress(NeuromataError):
        if isinstance(network, CompiledNetwork):
            return machine_of(invariants.wiring(network), network)
    if "extended_mealy" in (network.kind, machine.kind):
        with suppress(NeuromataError):
            return extract(network, seed).machine
    with suppress(NeuromataError):
        # A second-order network may have a unit for each of two equivalent states.
        labels = minimize(machine) if isinstance(network, RecurrentNetwork) else machine
        if network.kind == "moore" and machine.kind != "moore":
            labels = _as_moore(labels, network)
        elif kind_of(network).outputs_on_edges:
            labels = determinize(convert(labels, network.kind))
        return machine_of(table_of(labels, network), network)
    return None


def _as_moore(machine: Deterministic, network: Network) -> Deterministic:
    """The machine with a start of its own, which shows the network's initial output."""
    moore = determinize(convert(machine, "moore"))
    rows = np.append(np.arange(moore.state_count), moore.tables.start)
    tables = moore.tables.rows(rows, np.arange(moore.state_count, dtype=np.int32))
    assert tables.shows is not None
    outputs = tuple(dict.fromkeys((*moore.outputs, *network.outputs)))
    tables.shows[-1] = outputs.index(network.outputs[max(read_start(network).output[0], 0)])
    return moore.from_tables(replace(tables, start=moore.state_count), moore.inputs, outputs)


def _plain_words(machine: Deterministic, network: Network, seed: int) -> Iterator[Word]:
    """Short words and then random ones, for when no table of the network is to be had."""
    everything = DFA(
        {"q": dict.fromkeys(joint_inputs(machine.inputs, network.inputs), "q")}, accepting="q"
    )
    yield from islice(enumerate_words(everything), 300)
    for length in range(4, 40):
        with suppress(NeuromataError):
            yield from sample_words(machine, length, 10, seed=seed)


def _with_accepted_endings(machine: Deterministic, word: Word) -> Iterator[Word]:
    """A wrong step shows in the answer only once the word is accepted."""
    yield word
    if kind_of(machine).epsilon_moves and set(word) <= set(machine.inputs):
        _, state, stop = machine._walk(word)
        rest = machine.from_tables(
            replace(machine.tables, start=state), machine.inputs, machine.outputs
        )
        yield from (word + ending for ending in islice(enumerate_words(rest), 0 if stop else 20))


def _plain_boxes(
    network: Network, table: AnswerTable, steps: int
) -> Iterator[tuple[str, Boxes | None]]:
    units, recurrent = images.first_state(network).size, isinstance(network, RecurrentNetwork)
    if isinstance(network, RecurrentNetwork) and network.cell == "tanh":
        yield "a box in each corner visited", invariants.boxes_at_corners(network, table)
    for unfolded in () if recurrent else invariants.histories(table, units):
        name = f"a box for each state and its last {unfolded.length} symbols"
        yield name, invariants.boxes_by_history(network, table, unfolded)
    if isinstance(network, CompiledNetwork) and units > _MOST_TRACKED_UNITS:
        return
    # On top of the budget, there is room for a box for each state, as a quantised network needs.
    budget = steps + table.targets.size * bool(steps)
    for width in _WIDTHS[: 1 if recurrent else None]:
        yield (
            f"boxes up to {width} wide",
            invariants.boxes_by_worklist(network, table, width, 1, budget),
        )


def _unrolled_boxes(
    network: Network, table: AnswerTable, steps: int
) -> Iterator[tuple[str, Boxes | None]]:
    if isinstance(network, RecurrentNetwork) and len(network.start()) <= _MOST_TRACKED_UNITS:
        # An image costs the square of the state's size.
        budget = min(steps, steps * 32**2 // len(network.start()) ** 2)
        for width in _WIDTHS:
            boxes = invariants.boxes_by_worklist(network, table, width, MAX_UNROLLING, budget)
            yield f"boxes from {width} wide, with zonotopes between", boxes


def _assumptions(network: Network) -> tuple[str, ...]:
    arithmetic = "IEEE float32, rounded to nearest, in any order of sums"
    if getattr(network, "sigmoid", LOGISTIC) != LOGISTIC:
        return arithmetic, "the sigmoid is monotone, and right to float32 precision"
    return (
        arithmetic,
        f"neuromata's own sigmoid, within {rounding.SIGMOID_ABSOLUTE:g} of the real one",
    )
