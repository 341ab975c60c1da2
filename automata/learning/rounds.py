"""Which attempts to make: rounds with ever wider beams, until a table is confirmed.

Neither the size nor the noise rate is given. The first round takes the sample to be right. Until
some table explains the sample, each later round tries several rates, and from then on the rate that
the best table shows. A round depends only on those before it, and work is counted in steps, so the
result does not depend on who does the work.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from neuromata.automata.arrays import Ints
from neuromata.automata.learning import noise
from neuromata.automata.learning.attempts import SAME_BITS, SHORT, Attempt, Result
from neuromata.automata.learning.description import DescriptionLength, Hypothesis
from neuromata.automata.learning.merging import Merger
from neuromata.automata.learning.prefix_tree import PrefixTree
from neuromata.automata.learning.smoothing import likeliest_pseudocount
from neuromata.automata.learning.walks import Walks, walker

_STEPS_PER_NODE, _LEAST_STEPS, _MOST_STEPS = 18_000, 10**7, 25 * 10**8
"""The budget at effort 1. A core takes 15 to 30 million steps a second."""
_CHEAP_STEPS = 2 * 10**6
"""Small samples are the ambiguous ones, and a tenth of a second more is not noticed."""
_FEW_NODES = 1000
"""A tree this small is searched from nothing even where a good table is at hand."""
_STEPS_PER_WORD, _PREDICTING_STEPS = 4500, (9 * 10**7, 3 * 10**8)
"""For prediction the most is less, as the first merging is right, or else no table is."""
_OPENING_SHARE = 1 / 12
"""Of the budget, for an attempt that is quick if it succeeds."""
_OBVIOUS = 1 / 6
"""A table without errors that is this much shorter than a list of the answers ends the search."""
_GUESSED_RATES = 0.0, 0.05, 0.15
"""One of the last two copes with anything from 1% to 30%."""
_MAYBE_CLEAN = 0.03
"""Below this rate, the errors may be those of a nearly right table."""
_GAIN_PER_STATE = 0.25
"""In bits. A large machine nearly always has a rare edge to shave, which is not worth a round."""
_GROWTH = 4
"""Of the beam, from round to round."""
_CLEAN_BEAM, _NOISY_BEAM = 32, 2
"""In the second round. Trials without noise end at the first conflict, so they are cheap. With
noise, the search over edges does more than a wider beam, which grows by the square root only."""
_WALKERS, _WALKING_BEAM = 3, 64
"""For following the accepted words. More tries do more than a wider beam."""
_WALKING_ALLOWANCE = 1.2
"""The table that describes the accepted words best may be this much longer on the labels alone."""
_WIDEST_BEAM = 50_000
"""Which keeps a beam's scores within some hundred megabytes."""
_MOST_CELLS = 5 * 10**6
"""In the tally of one table, which a large alphabet makes wide."""


class Rounds:
    """Yields lists of attempts. Each list's results must be `weigh`ed before the next is taken."""

    def __init__(
        self, tree: PrefixTree, seed: int, effort: float, given: Sequence[Ints], brief: bool
    ) -> None:
        """It goes on from the `given` tables. If `brief`, a small sample gets no second look."""
        self.tree, self.effort, self._generator = tree, effort, np.random.default_rng(seed)
        self._least_steps = 0 if brief else effort * _CHEAP_STEPS
        self.measure, self._given = DescriptionLength(tree), given
        self.best = min([self.measure.guess, *map(self.measure.of, given)], key=_bits)
        self.shortest_fit: Hypothesis | None = None
        """The shortest table that fits every example."""
        self._fresh: list[float] = []
        """The bits that the attempts from nothing came to."""
        labelled = tree.class_count == 2 and not (tree.on_edges or tree.predicts)
        self._walks = Walks(self.measure) if labelled else None
        most = _MOST_STEPS
        if tree.predicts:
            most = int(np.clip(_STEPS_PER_WORD * len(tree.word_nodes), *_PREDICTING_STEPS))
        self.budget = effort * min(max(_STEPS_PER_NODE * len(tree.parents), _LEAST_STEPS), most)
        self.steps, self._least_rate = 0, noise.proven_rate(self.measure)

    def searching(self, anew: bool) -> Iterator[list[Attempt]]:
        """Go on from the best given table. Start from nothing too if `anew`, or if it is cheap."""
        predicts = self.tree.predicts
        if not predicts and self.measure.fits(self.measure.guess):
            return
        if self._given and predicts:
            self._fit_pseudocount()
        if self._given and (predicts or not self.measure.fits(self.best)):
            yield self._attempts([self.best.targets], _OPENING_SHARE, math.inf)
        if not self._is_obvious() and (anew or len(self.tree.parents) < _FEW_NODES):
            yield from self._from_nothing()

    def weigh(self, plan: Attempt, result: Result) -> None:
        self.steps += result.steps
        tables = [self.measure.of(table) for table in result.tables]
        self.best = min([self.best, *tables], key=_bits)
        fits = [table for table in tables if self.measure.fits(table)]
        self.shortest_fit = min(filter(None, [self.shortest_fit, *fits]), key=_bits, default=None)
        if self._walks:
            self._walks.weigh(result.tables)
        if isinstance(plan.start, Merger):
            self._fresh.append(tables[-1].bits)

    def _from_nothing(self) -> Iterator[list[Attempt]]:
        # Effort goes partly into more attempts, which can run side by side.
        copies = math.ceil(self.effort ** (1 / 3))
        width, waited = max(1.0, self.effort / copies), 0
        promise = math.inf if self.tree.predicts else 2 * SHORT
        for starts in self._openings(width):
            yield self._attempts(starts, _OPENING_SHARE, promise)
            if self._is_obvious():
                return
        if self.tree.predicts:
            yield from self._predicting(width, copies)
            return
        if self._walks and self._walks.are_telling:
            yield from self._walking(self._walks, copies)
            if self.best is self.shortest_fit and self.steps > self._least_steps:
                return
        while not self._is_confirmed(waited):
            steps, bits = self.steps, self.best.bits
            mergers = [self._merger(rate, width) for rate in self._rates() * copies]
            yield self._attempts([*mergers, self.best.targets], 1 / 2 / len(mergers), 1)
            gain = bits - self.best.bits
            waited = 0 if gain >= SAME_BITS + _GAIN_PER_STATE * self.best.states else waited + 1
            room = (self.budget - self.steps) / max(self.steps - steps, 1)
            if room < 0.5 or (waited and width * _CLEAN_BEAM >= _WIDEST_BEAM):
                return
            growth = _GROWTH if self._is_unsolved() else 1
            width = min(max(1.0, width * min(growth, room)), _WIDEST_BEAM / _CLEAN_BEAM)

    def _walking(self, walks: Walks, copies: int) -> Iterator[list[Attempt]]:
        """Search by the measure that codes the accepted words too, and look for noise beside it."""
        walkers = [walker(self._merger(0, 1), _WALKING_BEAM) for _ in range(_WALKERS * copies)]
        trusting: list[Merger | Ints] = [*self._given, walks.best.targets, *walkers]
        doubting: list[Merger | Ints] = [walks.best.targets, self._merger(_GUESSED_RATES[1], 1)]
        steps = int(self.budget * _OPENING_SHARE / 2)
        yield [
            *(Attempt(walks.trusting, start, self._seed(), steps) for start in trusting),
            *(Attempt(self.measure, start, self._seed(), steps) for start in doubting),
        ]
        table = self.measure.of(walks.best.targets)
        bar = _WALKING_ALLOWANCE * noise.bits_to_beat(self.measure, self.best)
        if self.measure.fits(table) and table.bits <= bar:
            self.best = self.shortest_fit = table

    def _predicting(self, width: float, copies: int) -> Iterator[list[Attempt]]:
        """Unless the openings agree, merge under a fitted prior, and spend the rest on edges."""
        if self._agreeing() > 1 and self.effort <= 1:
            return
        self._fit_pseudocount()
        yield self._attempts([self._merger(0, width / _GROWTH)], _OPENING_SHARE, math.inf)
        yield self._attempts([self.best.targets] * copies, 1 / copies, math.inf)

    def _fit_pseudocount(self) -> None:
        pseudocount = likeliest_pseudocount(self.best.tally[self.best.in_use])
        self.measure = replace(self.measure, pseudocount=pseudocount)
        self.best = self.measure.of(self.best.targets)

    def _is_unsolved(self) -> bool:
        """Whether a wider beam may find what the search over edges cannot."""
        measure, best = self.measure, self.best
        suspect = best.errors and not measure.contradictions and not noise.errs_evenly(best)
        return bool(suspect) or not noise.explains(measure, best)

    def _is_obvious(self) -> bool:
        short = self.best.bits < _OBVIOUS * self.measure.guess.bits / max(self.effort, 1)
        return short and not self.best.errors and not self.tree.predicts

    def _is_confirmed(self, waited: int) -> bool:
        """By two attempts that agree, or by rounds that bring nothing: one, if it is short."""
        patience = 1 if self.best.bits <= SHORT * self.measure.guess.bits else 2
        repeated = self._agreeing() > 1 or waited >= patience
        tried = self.steps > self._least_steps
        return tried and repeated and noise.explains(self.measure, self.best)

    def _agreeing(self) -> int:
        return sum(abs(bits - self.best.bits) < SAME_BITS for bits in self._fresh)

    def _openings(self, width: float) -> Iterator[list[Merger | Ints]]:
        """For machines with a few busy states, as protocols are, and then for all others."""
        tree, even = self.tree, self._merger(0, width / _GROWTH)
        busy = replace(
            even, new_state_odds=math.sqrt(even.new_state_odds), popularity=1.0, seed=self._seed()
        )
        yield [replace(busy, beam=max(1, busy.beam // 2))]
        starts: list[Merger | Ints] = [even]
        if tree.predicts and tree.width**2 <= _MOST_CELLS:
            # A Markov chain: the state is the last symbol.
            starts.append(np.tile(np.arange(1, tree.width + 1), (tree.width + 1, 1)))
        elif self._walks:
            starts.append(walker(even, _WALKING_BEAM // _GROWTH**2))
            # Repeats say which words are usual, but they also make a rare word's path look fixed.
            # So they count in a merging of their own, which wins only if its table is shorter.
            if len(tree.word_nodes) > len(np.unique(tree.word_nodes)):
                starts.append(walker(even, 1, repeats=True))
        yield starts

    def _rates(self) -> tuple[float, ...]:
        rate = self.best.errors / self.tree.size
        if noise.explains(self.measure, self.best):
            return rate, rate * (rate > _MAYBE_CLEAN)
        return _GUESSED_RATES

    def _merger(self, rate: float, width: float) -> Merger:
        tree, rate = self.tree, max(rate, self._least_rate)
        cheap = not rate and not tree.predicts
        # The odds of a new state stand for the states to come, which a larger sample has more of.
        # Without noise they are higher still: a needless state is easily merged later, while a
        # wrong merge spoils all that follows.
        novelty = math.sqrt(tree.size) * self._generator.uniform(2, 5) if cheap else tree.size**0.4
        # A merging may go on to twice its steps, with a beam of one.
        needed = tree.predicts or (self.steps and self._is_unsolved())
        steps = (self.budget - self.steps) * (1 / 3 if needed else _OPENING_SHARE / 2)
        return Merger(
            replace(self.measure, noise=rate),
            beam=max(1, round(_CLEAN_BEAM * width if cheap else _NOISY_BEAM * math.sqrt(width))),
            new_state_odds=novelty,
            popularity=float(tree.predicts or tree.on_edges),
            seed=self._seed(),
            most_states=self._most_states(self.best.bits),
            most_steps=int(steps),
        )

    def _most_states(self, bits: float) -> int:
        """A table needs about log₂ n + 3 bits for each of its n states."""
        tree, sizes = self.tree, np.arange(1, len(self.tree.parents) + 1)
        affordable = int((sizes * (np.log2(sizes) + 3) < bits).sum())
        cells = max(tree.width, tree.class_count * (tree.width if tree.on_edges else 1))
        return max(1, min(max(affordable, 2 * self.best.states + 8), _MOST_CELLS // cells))

    def _attempts(self, starts: list[Merger | Ints], share: float, promise: float) -> list[Attempt]:
        """Each gets a share of what is left.

        A merging that trusts the sample has failed unless it is down to `promise` times a guess.
        """
        steps, attempts = int(share * (self.budget - self.steps)), []
        for start in starts:
            trusting = isinstance(start, Merger) and not start.measure.noise
            bits = promise * self.measure.guess.bits if trusting else math.inf
            # The search over edges sees only the labels, and would undo what the walks showed.
            bits = 0 if isinstance(start, Merger) and start.walks else bits
            attempts.append(Attempt(self.measure, start, self._seed(), steps, bits))
        return attempts

    def fitting(self, most_bits: float) -> Iterator[list[Attempt]]:
        """Look for a table that is like the best but fits every example.

        It takes the best one's place if it has up to `most_bits`, or is not clearly longer.
        """
        best, trusting = self.best, replace(self.measure, noise=0)
        if self.measure.fits(best):
            return
        bar = max(most_bits, noise.bits_to_beat(self.measure, best))
        steps = int(self.budget) // 8
        # Several errors for each edge are no matter of a few rare states.
        plainly_noise = self._least_rate or best.errors > best.targets.size * 4
        if plainly_noise and not most_bits and noise.explains(self.measure, best):
            return
        if not self.shortest_fit or self.shortest_fit.bits > noise.bits_to_beat(self.measure, best):
            most = self._most_states(2 * bar)
            merger = Merger(
                trusting, hints=best.node_states, most_states=most, most_steps=4 * steps
            )
            yield [Attempt(trusting, merger, self._seed(), steps, 2 * bar)]
        if self.shortest_fit and self.shortest_fit.bits < 2 * bar:
            yield [Attempt(trusting, self.shortest_fit.targets, self._seed(), steps)]
        if self.shortest_fit and self.shortest_fit.bits <= bar:
            self.best = self.shortest_fit

    def _seed(self) -> int:
        return int(self._generator.integers(2**62))


def _bits(table: Hypothesis) -> float:
    return table.bits
