"""A probabilistic DFA from a language model, and how far apart the two are.

Words are drawn from the model, and graphs of every size are fitted to its next-token distributions
along them. Further words, which the fitting never saw, choose the size and give the figures.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr

from neuromata.automata.algorithms.reachability import reachable
from neuromata.automata.alphabet import decode_word
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.probabilistic import ProbabilisticDFA, probability_table
from neuromata.automata.sample import Sample
from neuromata.automata.tables import Tables
from neuromata.compile.events import Events, normalised, states_before
from neuromata.compile.extraction.language_models.clustering import sums_by
from neuromata.compile.extraction.language_models.data import Observations, Sampler
from neuromata.compile.extraction.language_models.exact import (
    exact_tables,
    least_probability,
    without_negligible,
)
from neuromata.compile.extraction.language_models.search import ROUNDING, Search, chosen_size
from neuromata.compile.extraction.result import FAITHFUL, Candidate, Extraction
from neuromata.compile.teachers import NetworkTeacher
from neuromata.neural.word_model import WordModel

AGREEMENT = 0.1
"""Two next-token distributions agree if moving this much probability makes them the same."""

_MEASURED = 0.25  # the share of the words that is kept from the fitting
_LENGTHS = (5, 10, 20, 50, 100)


@dataclass(frozen=True)
class LanguageModelExtraction(Extraction):
    cut_at: int | None = None
    """The length at which words were cut, if any were."""

    def _findings(self) -> Iterator[str]:
        states = self.machine.state_count
        size = f"{states:,} state{'s' * (states != 1)}"
        yield {
            "exact": f"The network takes finitely many states, and is this machine of {size}.",
            "faithful": f"A machine of {size} agrees with the model on every word tried.",
            "drifts": f"A machine of {size} explains the model, which at times drifts from it.",
            "approximate": f"A machine of {size} approximates the model.",
        }[self.verdict]
        yield f"Their KL divergence is {self.divergence:.2g} nats per token"
        yield f"(with a single state, {self.candidates[0].divergence:.2g})."
        if self.outside is not None:
            yield f"The model gave {self.outside:.1%} of its probability to other tokens."
        if self.cut_at is not None:
            yield f"Words were cut after {self.cut_at:,} tokens."


def extract_language_model(
    teacher: NetworkTeacher, *, sample: Sample | None, seed: int, max_states: int
) -> Extraction:
    """What `extract` does with a next-symbol predictor. A `sample` is fitted and measured on."""
    exact = exact_tables(teacher, max_states)
    study = _Study(teacher, sample, seed)
    graphs = Search(study.fitted).graphs(max_states if exact is None else len(exact.targets) - 1)
    candidates = [study.candidate(study.tables_of(graph.targets)) for graph in graphs]
    if exact is not None:
        chosen, teacher.budget.ran_out = study.candidate(exact), False
        smaller = [c for c in candidates if c.machine.state_count < len(exact.targets)]
        return study.result(chosen, [*smaller, chosen], exact=True)
    by_size = {each.machine.state_count: each for each in candidates}
    chosen = by_size[chosen_size({size: each.divergence or 0 for size, each in by_size.items()})]
    teacher.budget.ran_out |= chosen.machine.state_count == max_states
    return study.result(chosen, candidates)


def with_probabilities(
    teacher: NetworkTeacher, targets: Ints, sample: Sample | None, seed: int
) -> Extraction:
    """The same for a graph that was found in another way, and starts in row 0."""
    study = _Study(teacher, sample, seed)
    chosen = study.candidate(study.tables_of(np.where(targets < 0, 0, targets)))
    return study.result(chosen, [study.candidate(study.tables_of(0 * targets[:1])), chosen])


class _Study:
    """The words that machines are fitted to, and those that they are measured on."""

    def __init__(self, teacher: NetworkTeacher, sample: Sample | None, seed: int) -> None:
        self._network, self._least = teacher.network, least_probability(teacher.network)
        sampler = Sampler(teacher, seed)
        if sample is None:
            self.measured = sampler.draw(_MEASURED)
            self.fitted = sampler.draw(1 - _MEASURED)
        else:
            words = Events.of(sample.words, self._network.inputs)
            if (words.codes < 0).any():
                raise NeuromataError("the sample has symbols that are not the model's inputs")
            self.measured = sampler.read(words, 1 / 2)
            self.fitted = Observations.joined(self.measured, sampler.draw(1 / 2))

    def tables_of(self, targets: Ints) -> Tables:
        """Each state takes its events' mean distribution, which has the least divergence."""
        seen = self.fitted
        mass = seen.distributions * seen.weights[:, None]
        sums = sums_by(states_before(targets, 0, seen.events), mass, len(targets))
        sums[~sums.any(axis=1)] = mass.sum(axis=0)
        tables = Tables.probabilistic(targets, without_negligible(normalised(sums), self._least))
        return tables.rows(reachable(tables))

    def candidate(self, tables: Tables) -> Candidate:
        machine = ProbabilisticDFA.from_tables(tables, self._network.inputs)
        seen, (_, given, differences) = self.measured, self._compared(machine)
        # What the machine leaves out as negligible counts as that small, and not as impossible.
        losses = rel_entr(seen.distributions, np.where(given > 0, given, self._least / 2))
        divergence = max(0.0, float(np.average(losses.sum(axis=1), weights=seen.weights)))
        fidelity = np.average(differences < 0, weights=seen.weights[seen.events.ends])
        return Candidate(machine, float(fidelity), divergence)

    def _compared(self, machine: ProbabilisticDFA) -> tuple[Ints, Floats, Ints]:
        """Each event's state and distribution, and the place of each word's first disagreement."""
        seen = self.measured
        states = states_before(machine.tables.targets, 0, seen.events)
        given = probability_table(machine)[states]
        distances = np.abs(given - seen.distributions).sum(axis=1) / 2
        return states, given, seen.events.first(distances > AGREEMENT)

    def result(
        self, chosen: Candidate, candidates: list[Candidate], exact: bool = False
    ) -> Extraction:
        machine, seen, events = chosen.machine, self.measured, self.measured.events
        assert isinstance(machine, ProbabilisticDFA)
        states, _, places = self._compared(machine)
        lasting, counts = (
            np.where(places < 0, np.inf, places - events.starts),
            seen.weights[events.ends],
        )
        by_length = {
            length: float(np.average(lasting[long] > length, weights=counts[long]))
            for length in _LENGTHS
            if (long := events.lengths >= length).any()
        }
        counterexample, verdict = None, "exact" if exact else "faithful"
        if places[word := lasting.argmin()] >= 0:
            counterexample = decode_word(
                events.codes[events.starts[word] : places[word]], machine.inputs
            )
            verdict = "drifts" if chosen.fidelity >= FAITHFUL else "approximate"
        support = np.bincount(states, seen.weights, machine.state_count).astype(int).tolist()
        outside = None
        if isinstance(self._network, WordModel):
            outside = max(0.0, 1 - float(np.average(seen.mass, weights=seen.weights)))
        return LanguageModelExtraction(
            machine,
            chosen.fidelity,
            counterexample,
            verdict,
            by_length,
            dict(zip(machine.states, support, strict=True)),
            _trade_off(candidates, chosen),
            dict(machine.probabilities),
            divergence=chosen.divergence,
            outside=outside,
            cut_at=None if exact else seen.cut_at,
        )


def _trade_off(candidates: list[Candidate], chosen: Candidate) -> tuple[Candidate, ...]:
    """Those that are nearer to the model than any smaller one."""
    kept, least = [], math.inf
    for each in sorted(candidates, key=lambda c: (c.machine.state_count, c.divergence)):
        if (each.divergence or 0) < least - ROUNDING or each is chosen:
            kept.append(each)
            least = min(least, each.divergence or 0)
    return tuple(kept)
