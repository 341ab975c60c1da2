"""The search for a tree's shortest table: rounds of attempts, with ever wider beams.

Neither the size nor the noise rate is given. The first rounds take the sample to be right. Until
some table explains the sample, each later round tries several rates, and from then on the rate that
the best table shows. Results are taken in a fixed order, and work is counted in steps, so the
outcome does not depend on who does the work, even where a round ends early.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from neuromata.automata.arrays import Ints
from neuromata.automata.learning import noise
from neuromata.automata.learning.attempts import (
    SAME_BITS,
    SHORT_SHARE,
    Attempt,
    AttemptResult,
    attempt,
)
from neuromata.automata.learning.description import DescriptionLength, Hypothesis, shortest
from neuromata.automata.learning.long_traces import cut_at_homing_runs, with_best_start
from neuromata.automata.learning.merging import Merger
from neuromata.automata.learning.prefix_tree import PrefixTree
from neuromata.automata.learning.random_walks import RandomWalks, walk_merger
from neuromata.automata.learning.smoothing import likeliest_pseudocount
from neuromata.automata.learning.workers import Workers

_STEPS_PER_NODE, _LEAST_STEPS, _MOST_STEPS = 18_000, 10**7, 25 * 10**8
"""The budget at effort 1. A core takes 30 to 70 million steps a second."""
_STEPS_PER_WORD, _PREDICTING_STEPS = 4500, (9 * 10**7, 3 * 10**8)
"""For prediction the most is less, as the first merging is right, or else no table is."""
_THOROUGH_STEPS = 2 * 10**6
"""The least work of a thorough search. Small samples are the ambiguous ones, and this is quick."""
_FEW_NODES = 1000
"""A tree this small is searched from nothing even where a good table is at hand."""
_OPENING_SHARE = 1 / 12
"""The share of the budget for an attempt that is quick if it succeeds."""
_CERTAIN_SHARE, _PROMISING_SHARE = 1 / 6, 1 / 2
"""Shares of the bits of a constant guess. A table without errors that is under the first ends the
search. An opening merge that is over the second has failed."""
_GUESSED_RATES = 0.0, 0.05, 0.15
"""The noise rates to try at first. One of the last two copes with anything from 1% to 30%."""
_LEAST_CLEAR_RATE = 0.03
"""Below this rate, the errors may be those of a nearly right table."""
_GAIN_PER_STATE = 0.25
"""The bits that a round must gain for each state. A large table nearly always gains a little."""
_BEAM_GROWTH = 4
"""The factor by which the beam widens from round to round."""
_CLEAN_BEAM, _NOISY_BEAM = 32, 2
"""The beams after the opening. Trials without noise end at the first conflict, so they are cheap.
With noise, the search over edges does more than a wider beam, which grows by the square root."""
_WIDEST_BEAM = 50_000
"""This keeps a beam's scores within some hundred megabytes."""
_WALK_MERGERS, _WALK_BEAM = 3, 64
"""The mergings that follow the accepted words. More of them do more than a wider beam."""
_WALK_ALLOWANCE = 1.2
"""The table that describes the accepted words best may be this much longer on the labels alone."""
_MOST_CELLS = 5 * 10**6
"""The most counts in the tally of one table, which a large alphabet makes wide."""


@dataclass(eq=False)
class SearchContext:
    """What all the searches of one call of `learn` share."""

    seed: int
    effort: float
    workers: Workers
    progress: Callable[[float, int], None] | None
    budgets_spent: float = 0.0

    def report(self, budget_share: float, states: int) -> None:
        """Tell `progress` that this share of one search's budget was spent, and the best size."""
        self.budgets_spent += budget_share
        if self.progress is not None and not self.workers.interrupted:
            # Most runs take less than two budgets: one for the folds, and one for all the words.
            self.progress(min(1.0, self.budgets_spent / 2), states)


def search(
    tree: PrefixTree,
    context: SearchContext,
    given: Sequence[Ints] = (),
    *,
    anew: bool = True,
    thorough: bool = True,
) -> "TableSearch":
    """Search for the tree's shortest table, and return the search, whose `best` is that table.

    Args:
        given: tables to go on from.
        anew: whether to start from nothing too, which a small tree always does.
        thorough: whether a small sample gets more attempts than it takes to confirm a table.
    """
    if anew and (pieces := cut_at_homing_runs(tree)) is not None:
        found = TableSearch(pieces, context, (), thorough)
        found.run(anew)
        if noise.explains(found.measure, found.best):
            given = [*given, with_best_start(DescriptionLength(tree), found.best)]
    found = TableSearch(tree, context, given, thorough)
    found.run(anew)
    return found


class TableSearch:
    """The state of one search on one tree. After Ctrl-C it keeps what it has, and does no more."""

    def __init__(
        self, tree: PrefixTree, context: SearchContext, given: Sequence[Ints], thorough: bool
    ) -> None:
        self.tree, self.measure, self._given = tree, DescriptionLength(tree), given
        self.best = shortest([self.measure.guess, *map(self.measure.of, given)])
        self.shortest_fit: Hypothesis | None = None
        """The shortest table that an attempt found to fit every example."""
        most = _MOST_STEPS
        if tree.predicts:
            most = int(np.clip(_STEPS_PER_WORD * len(tree.word_nodes), *_PREDICTING_STEPS))
        usual = min(max(_STEPS_PER_NODE * len(tree.parents), _LEAST_STEPS), most)
        self.steps, self.budget = 0, context.effort * usual
        self._effort, self._workers, self._report = context.effort, context.workers, context.report
        self._generator = np.random.default_rng(context.seed)
        self._least_steps = context.effort * _THOROUGH_STEPS if thorough else 0
        self._least_rate = noise.least_rate(self.measure)
        self._merged_bits: list[float] = []
        """The bits that each attempt from nothing came to."""
        labelled = tree.class_count == 2 and not (tree.on_edges or tree.predicts)
        self._walks = RandomWalks(self.measure) if labelled else None

    def run(self, anew: bool) -> None:
        """Go on from the best given table. Start from nothing too if `anew`, or if it is cheap."""
        measure, predicts = self.measure, self.tree.predicts
        if self._workers.interrupted or (not predicts and measure.fits(measure.guess)):
            return
        with self._workers.interruptible():
            if self._given and predicts:
                self._fit_pseudocount()
            if self._given and (predicts or not measure.fits(self.best)):
                self._round(self._attempts([self.best.targets], _OPENING_SHARE))
            if not self._is_certain() and (anew or len(self.tree.parents) < _FEW_NODES):
                self._from_nothing()

    def prefer_a_fit(self, most_bits: float) -> None:
        """Look for a table that is like the best but fits every example.

        It takes the best one's place if it has up to `most_bits`, or is not clearly longer.
        """
        best, trusting = self.best, replace(self.measure, noise=0)
        if self._workers.interrupted or self.measure.fits(best):
            return
        # Several errors for each edge are no matter of a few rare states.
        plainly_noise = self._least_rate or best.errors > best.targets.size * 4
        if plainly_noise and not most_bits and noise.explains(self.measure, best):
            return
        allowed = noise.bits_allowed_for_a_fit(self.measure, best)
        bar, steps = max(most_bits, allowed), int(self.budget) // 8
        with self._workers.interruptible():
            if not self.shortest_fit or self.shortest_fit.bits > allowed:
                states, hints = self._most_states(2 * bar), best.node_states
                merger = Merger(trusting, hints=hints, most_states=states, most_steps=4 * steps)
                self._round([Attempt(trusting, merger, self._seed(), steps, 2 * bar)])
            if self.shortest_fit and self.shortest_fit.bits < 2 * bar:
                self._round([Attempt(trusting, self.shortest_fit.targets, self._seed(), steps)])
            if self.shortest_fit and self.shortest_fit.bits <= bar:
                self.best = self.shortest_fit

    def _from_nothing(self) -> None:
        # Effort goes partly into copies of attempts, which can run side by side.
        copies = math.ceil(self._effort ** (1 / 3))
        width = max(1.0, self._effort / copies)
        self._open(width)
        if self._is_certain():
            return
        if self.tree.predicts:
            self._refine_prediction(width, copies)
            return
        if self._walks and self._walks.are_informative:
            self._follow_walks(self._walks, copies)
            if self.best is self.shortest_fit and self.steps > self._least_steps:
                return
        self._widen(width, copies)

    def _open(self, width: float) -> None:
        """Try narrow beams: first for a few busy states, as protocols have, and then for others."""
        tree, even = self.tree, self._merger(0, width / _BEAM_GROWTH)
        promising = math.inf if tree.predicts else _PROMISING_SHARE
        odds, beam = math.sqrt(even.new_state_odds), max(1, even.beam // 2)
        busy = replace(even, beam=beam, new_state_odds=odds, popularity=1.0, seed=self._seed())
        self._round(self._attempts([busy], _OPENING_SHARE, promising))
        if self._is_certain():
            return
        starts: list[Merger | Ints] = [even]
        if tree.predicts and tree.width**2 <= _MOST_CELLS:
            # A Markov chain: the state is the last symbol.
            starts.append(np.tile(np.arange(1, tree.width + 1), (tree.width + 1, 1)))
        elif self._walks:
            starts.append(walk_merger(even, _WALK_BEAM // _BEAM_GROWTH**2))
            # Repeats say which words are usual, but they also make a rare word's path look fixed.
            # So they count in a merging of their own, which wins only if its table is shorter.
            if len(tree.word_nodes) > len(np.unique(tree.word_nodes)):
                starts.append(walk_merger(even, 1, repeats=True))
        self._round(self._attempts(starts, _OPENING_SHARE, promising))

    def _refine_prediction(self, width: float, copies: int) -> None:
        """Unless the openings agree, merge under a fitted prior, and spend the rest on edges."""
        if self._two_agree() and self._effort <= 1:
            return
        self._fit_pseudocount()
        self._round(self._attempts([self._merger(0, width / _BEAM_GROWTH)], _OPENING_SHARE))
        self._round(self._attempts([self.best.targets] * copies, 1 / copies))

    def _follow_walks(self, walks: RandomWalks, copies: int) -> None:
        """Search by the measure that codes the accepted words too, and look for noise beside it."""
        count = _WALK_MERGERS * copies
        mergers = [walk_merger(self._merger(0, 1), _WALK_BEAM) for _ in range(count)]
        trusting: list[Merger | Ints] = [*self._given, walks.best.targets, *mergers]
        doubting: list[Merger | Ints] = [walks.best.targets, self._merger(_GUESSED_RATES[1], 1)]
        steps = int(self.budget * _OPENING_SHARE / 2)
        self._round(
            [Attempt(walks.trusting, start, self._seed(), steps) for start in trusting]
            + [Attempt(self.measure, start, self._seed(), steps) for start in doubting]
        )
        table = self.measure.of(walks.best.targets)
        bar = _WALK_ALLOWANCE * noise.bits_allowed_for_a_fit(self.measure, self.best)
        if self.measure.fits(table) and table.bits <= bar:
            self.best = self.shortest_fit = table

    def _widen(self, width: float, copies: int) -> None:
        """Run rounds with ever wider beams, until a table is confirmed or the budget is spent."""
        idle = 0
        while not self._is_confirmed(idle):
            steps, bits, rates = self.steps, self.best.bits, self._rates()
            mergers = [self._merger(rate, width) for rate in rates * copies]
            plans = self._attempts([*mergers, self.best.targets], 1 / 2 / len(mergers), 1)
            self._round(plans, partial(self._ends_round, rates))
            gain = bits - self.best.bits
            idle = 0 if gain >= SAME_BITS + _GAIN_PER_STATE * self.best.states else idle + 1
            rounds_left = (self.budget - self.steps) / max(self.steps - steps, 1)
            if rounds_left < 0.5 or (idle and width * _CLEAN_BEAM >= _WIDEST_BEAM):
                return
            growth = min(_BEAM_GROWTH if self._is_unsolved() else 1, rounds_left)
            width = min(max(1.0, width * growth), _WIDEST_BEAM / _CLEAN_BEAM)

    def _round(self, plans: list[Attempt], is_over: Callable[[], bool] = bool) -> None:
        """Run the attempts and keep their best tables, until `is_over()`."""

        def receive(plan: Attempt, result: AttemptResult) -> bool:
            self.steps += result.steps
            tables = [self.measure.of(table) for table in result.tables]
            self.best = shortest([self.best, *tables])
            for fit in filter(self.measure.fits, tables):
                self.shortest_fit = shortest([self.shortest_fit or fit, fit])
            if self._walks:
                self._walks.consider(result.tables)
            if isinstance(plan.start, Merger):
                self._merged_bits.append(tables[-1].bits)
            self._report(result.steps / self.budget, self.best.states)
            return is_over()

        self._workers.run(attempt, plans, receive)

    def _fit_pseudocount(self) -> None:
        pseudocount = likeliest_pseudocount(self.best.tally[self.best.in_use])
        self.measure = replace(self.measure, pseudocount=pseudocount)
        self.best = self.measure.of(self.best.targets)

    def _is_unsolved(self) -> bool:
        """Return whether a wider beam may find what the search over edges cannot."""
        measure, best = self.measure, self.best
        if best.errors and not measure.contradictions and not noise.errs_evenly(best):
            return True
        return not noise.explains(measure, best)

    def _is_certain(self) -> bool:
        """Return whether the best table is without errors, and too short to need confirming."""
        bar = _CERTAIN_SHARE * self.measure.guess.bits / max(self._effort, 1)
        return self.best.bits < bar and not self.best.errors and not self.tree.predicts

    def _is_confirmed(self, idle: int) -> bool:
        """Return whether the best table explains the sample, and more attempts seem needless.

        They do if two agree, or after two `idle` rounds without a gain; one, for a short table.
        """
        most_idle = 1 if self.best.bits <= SHORT_SHARE * self.measure.guess.bits else 2
        repeated = self._two_agree() or idle >= most_idle
        tried = self.steps > self._least_steps
        return tried and repeated and noise.explains(self.measure, self.best)

    def _ends_round(self, rates: tuple[float, ...]) -> bool:
        """Return whether a promising table without errors makes the rest of a round needless.

        It does if it is confirmed, or if the round's `rates` still guess at noise.
        """
        if self.best.errors or self.best.bits > _PROMISING_SHARE * self.measure.guess.bits:
            return False
        return rates != self._rates() or self._is_confirmed(idle=0)

    def _two_agree(self) -> bool:
        """Return whether two attempts from nothing have come to the best table's bits."""
        return sum(abs(bits - self.best.bits) < SAME_BITS for bits in self._merged_bits) > 1

    def _rates(self) -> tuple[float, ...]:
        """Return the noise rates at which the next round merges."""
        if not noise.explains(self.measure, self.best):
            return _GUESSED_RATES
        rate = self.best.errors / self.tree.size
        return rate, rate if rate > _LEAST_CLEAR_RATE else 0.0

    def _merger(self, rate: float, width: float) -> Merger:
        """Return a merging at this noise rate, with `width` times the usual beam."""
        tree, rate = self.tree, max(rate, self._least_rate)
        # The odds of a new state stand for the states to come, which a larger sample has more of.
        if rate or tree.predicts:
            beam, odds = _NOISY_BEAM * math.sqrt(width), tree.size**0.4
        else:
            # A needless state is easily merged later, while a wrong merge spoils all that follows.
            beam, odds = _CLEAN_BEAM * width, math.sqrt(tree.size) * self._generator.uniform(2, 5)
        # A merging may go on to twice its steps, with a beam of one.
        needed = tree.predicts or (self.steps and self._is_unsolved())
        steps = (self.budget - self.steps) * (1 / 3 if needed else _OPENING_SHARE / 2)
        return Merger(
            replace(self.measure, noise=rate),
            beam=max(1, round(beam)),
            new_state_odds=odds,
            popularity=float(tree.predicts or tree.on_edges),
            seed=self._seed(),
            most_states=self._most_states(self.best.bits),
            most_steps=int(steps),
        )

    def _most_states(self, bits: float) -> int:
        """Return how many states a merging may make, if its table is to have about these bits."""
        tree, sizes = self.tree, np.arange(1, len(self.tree.parents) + 1)
        # A table needs about log₂ n + 3 bits for each of its n states.
        affordable = int((sizes * (np.log2(sizes) + 3) < bits).sum())
        cells = max(tree.width, tree.class_count * (tree.width if tree.on_edges else 1))
        return max(1, min(max(affordable, 2 * self.best.states + 8), _MOST_CELLS // cells))

    def _attempts(
        self, starts: list[Merger | Ints], share: float, promising: float = math.inf
    ) -> list[Attempt]:
        """Return an attempt from each start, with this share of the remaining budget for each.

        A merging that trusts the sample has failed unless it is down to `promising` times a guess.
        """
        steps, plans = int(share * (self.budget - self.steps)), []
        for start in starts:
            most_bits = math.inf
            if isinstance(start, Merger) and start.walks:
                # The search over edges sees only the labels, and would undo what the walks showed.
                most_bits = 0
            elif isinstance(start, Merger) and not start.measure.noise:
                most_bits = promising * self.measure.guess.bits
            plans.append(Attempt(self.measure, start, self._seed(), steps, most_bits))
        return plans

    def _seed(self) -> int:
        return int(self._generator.integers(2**62))
