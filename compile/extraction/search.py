"""The search for a model's machine: it runs the proposers in turn, and notes why it stops.

First the hidden vectors are clustered (`closure.py`), which is cheap and settles a network whose
states are tight clusters. If no such machine passes the tests, the active learner gives ever finer
ones. If none of those has a gap (`choice.py`) and there are words that the model is used on, a
machine is fitted to those (`fitting.py`). A classic clustering (`classic.py`) runs only if it is
asked for, and then alone.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Ints
from neuromata.automata.learning.active.learner import Learner
from neuromata.automata.learning.active.oracle import EquivalenceOracle
from neuromata.automata.learning.active.refinement import FIRST_THRESHOLD, Proposal, finer_machines
from neuromata.automata.learning.active.testers import LONG_WORD
from neuromata.automata.learning.active.tree import AnswerTree
from neuromata.automata.learning.active.votes import NondeterminismError
from neuromata.automata.learning.word_rows import Paths, joined_rows
from neuromata.compile.extraction.choice import Choice
from neuromata.compile.extraction.classic import classic_tables
from neuromata.compile.extraction.closure import closures, exact_closure
from neuromata.compile.extraction.counting import COUNTER_REPEATS, is_counter, states_by_depth
from neuromata.compile.extraction.fidelity import FRESH_WORDS
from neuromata.compile.extraction.fitting import fitted_table
from neuromata.compile.extraction.result import StopReason
from neuromata.compile.extraction.usage import SHORT_WORD, SIDE_SHARE, ask_affordable, generate
from neuromata.compile.refutation.drift import drift_words

_LEARNER_TRANSITIONS, _LEARNER_STATES = 4000, 100
"""The learner's work grows with the square of the states, so its machines keep to one of these."""
_ENDLESS_SIZE = 50
"""So many states that rest on weak differences, or so deep a count, are taken to have no end."""
_WEAK_STRENGTH = 0.2
"""A difference below this strength is weak: ten symbols deep, or a fifth as sure as usual."""
_COARSER_SIZES = 25
"""A language model whose clusters closed also gets a smaller candidate of each size below this."""


@dataclass(frozen=True)
class ExtractionOptions:
    """What `extract` was told, and the one thing for which a search needs more than a teacher."""

    max_states: int
    method: str
    clusters: int | None
    prove_exact: Callable[[AnswerTable], tuple[str, ...] | None]
    """Returns the assumptions of a proof that the network is this table, or None without one."""


class MachineSearch:
    """One search. Its proposals go to `choice`, and `stop` says why it ended.

    A spent budget leaves a method by an exception, so `stop` is set to `STEPS` beforehand.
    """

    def __init__(
        self, tree: AnswerTree, options: ExtractionOptions, generator: np.random.Generator
    ) -> None:
        self.tree, self.generator, self._options = tree, generator, options
        self._teacher = teacher = tree.teacher
        self._sample: Ints | None = None
        self._usage: Ints | None = None
        """The words that the model is used on, if any are known."""
        self.oracle, self.choice = EquivalenceOracle(tree, generator), Choice(tree, None)
        self.stop = StopReason.STEPS
        self.halted_by: BaseException | None = None
        self.assumptions: tuple[str, ...] = ()
        """The proof's assumptions, if the search stopped at `StopReason.CLOSED`."""
        self.can_learn = options.method == "auto" and teacher.inputs > 0
        self.can_learn &= not teacher.epsilon_moves

    def set_sample(self, sample: Ints | None) -> None:
        """Judge proposals on these words of the user's, and on those a language model generates."""
        self._sample = sample
        self._usage = self._usage_words()
        self.choice = Choice(self.tree, self._usage)

    def run(self) -> None:
        """Run the proposers that suit the model and the method, until one settles the matter."""
        if self._teacher.predicts:
            self.propose_coarser([1])
        if self._options.method != "auto" and self._teacher.inputs:
            self._cluster_classically()
        elif self._close_clusters():
            if self._teacher.predicts:
                self.propose_coarser(range(2, min(self.choice.chosen().size, _COARSER_SIZES)))
        elif self.can_learn:
            self.learn()

    def learn(self) -> None:
        """Run the active learner, and if it finds no gap, prepare the choice of the best fit."""
        choice, budget, most = self.choice, self._teacher.budget, self._options.max_states
        choice.leader, self.stop = None, StopReason.STEPS
        with budget.at_most(budget.left * (1 if self._usage is None else 1 - SIDE_SHARE)):
            self.stop = self._refine()
        self._withdraw_unconfirmed()
        if choice.leader is not None or not choice.proposals:
            return
        if self._usage is None:
            self._ask_held_out()
            return
        best = choice.chosen().table
        if choice.losses(best).any() and (words := self._usage_words()) is not None:
            table = fitted_table(self.tree, words, best, most, self.generator)
            if table is not None:
                choice.add(Proposal(table))

    def propose_coarser(self, sizes: Iterable[int]) -> None:
        """Propose the learner's machines of at most these sizes, from the answers at hand."""
        leader = self.choice.leader
        threshold = 0 if leader is None else leader.overlooked or 0
        for size in sizes:
            self.choice.add(Proposal(Learner(self.tree, threshold, size).hypothesis()))

    def halt(self, cause: BaseException) -> None:
        """Ask nothing more, and propose a machine from the answers at hand, or raise the cause."""
        self._teacher.budget.close()
        self.halted_by, self.stop = cause, StopReason.FAILED
        if isinstance(cause, KeyboardInterrupt):
            self.stop = StopReason.INTERRUPTED
        elif isinstance(cause, NondeterminismError):
            self.stop = StopReason.FLAKY
            if cause.held_until is not None:
                self.choice.go_back(cause.held_until)
        if self.choice.leader is None and not self._teacher.epsilon_moves:
            learner = Learner(self.tree, FIRST_THRESHOLD, self._most_states)
            self.choice.add(Proposal(learner.hypothesis()))
        if not self.choice.proposals:
            raise cause
        self._withdraw_unconfirmed()

    @property
    def leader_is_consistent(self) -> bool:
        """Whether there is a leader, and no answer so far contradicts it."""
        leader = self.choice.leader
        return leader is not None and not self.tree.contradicts(leader.table).any()

    def counter_states(self) -> dict[int, int] | None:
        """Return the states needed for each depth, if the learner stopped amid an endless count."""
        unfinished = (StopReason.NO_GAP, StopReason.DEPTH, StopReason.STEPS, StopReason.STATES)
        if self.stop not in unfinished or not self.can_learn or self.choice.has_clear_gap:
            return None
        return states_by_depth([each.table for each in self.choice.proposals])

    @property
    def _most_states(self) -> int:
        """The largest machine that the learner may hold."""
        inputs = max(self._teacher.inputs, 1)
        most = max(_LEARNER_STATES, _LEARNER_TRANSITIONS // inputs)
        return min(most, self._options.max_states, 1 + self.tree.capacity // inputs)

    def _usage_words(self) -> Ints | None:
        """Return the sample and, new each time, words that a language model generates."""
        parts = [] if self._sample is None else [self._sample]
        if self._teacher.predicts:
            parts.append(generate(self.tree, self.generator))
        return joined_rows(parts) if sum(map(len, parts)) else None

    def _withdraw_unconfirmed(self) -> None:
        """Withdraw the unrepeated counterexamples of a flaky system, when no budget is left.

        The flakes of a batch that was cut short would make coarser machines look as good.
        """
        tree, proposals = self.tree, self.choice.proposals
        if tree.votes.flakes and proposals:
            with self._teacher.budget.at_most(0):
                tree.confirm(np.flatnonzero(tree.contradicts(proposals[-1].table)))

    def _ask_held_out(self) -> None:
        """Ask new words for the choice, as the finer machines may have memorised drift."""
        tree, teacher, generator = self.tree, self._teacher, self.generator
        if tree.has_margins and not teacher.predicts:
            # Through every machine's states, so that each is tried where it differs from the rest.
            paths = [Paths(each.table) for each in self.choice.finalists()]
            count = 1 + 2 * FRESH_WORDS // len(paths)
            words = joined_rows([p.covering_words(count, SHORT_WORD, generator) for p in paths])
            words = generator.permutation(words[:, : teacher.max_length])
            words = words[~tree.is_answered(tree.nodes_of(words))]
            words = ask_affordable(tree, words, teacher.quick_steps * SIDE_SHARE)
            self.choice.held_out = np.unique(tree.nodes_of(words))

    def _close_clusters(self) -> bool:
        """Return whether clustering the hidden vectors gives a machine that is proved or tested."""
        budget, most = self._teacher.budget, self._options.max_states
        table = None
        with budget.at_most(budget.left / 2):
            table = exact_closure(self.tree, most)
        if table is not None and (assumptions := self._options.prove_exact(table)) is not None:
            self.choice.add(Proposal(table, tested=True, overlooked=0))
            self.stop, self.assumptions = StopReason.CLOSED, assumptions
            return True
        tables = closures(self.tree, most, self.generator)
        while table is None or not self._passes_tests(table):
            table = None
            # Clusters that close at all do so in far fewer steps than the learner takes.
            with budget.at_most(budget.left * (SIDE_SHARE if self.can_learn else 1)):
                table = next(tables, None)
                self.stop = StopReason.METHOD
            if table is None:
                return False
        return True

    def _cluster_classically(self) -> None:
        """Cluster twice, the second time on words through the states that the first time found."""
        tree, options, guide = self.tree, self._options, None
        for _ in range(2):
            for table in classic_tables(
                tree, self._usage, guide, options.method, options.clusters, self.generator
            ):
                if len(Paths(table).reachable) <= options.max_states:
                    self.choice.add(Proposal(table))
            if not self.choice.proposals:
                self.stop = StopReason.STATES
                return
            guide = self.choice.chosen().table
        self._passes_tests(self.choice.chosen().table)

    def _passes_tests(self, table: AnswerTable) -> bool:
        """Propose a table that comes from clustering, and return whether it passes all tests."""
        self.stop = StopReason.STEPS
        self.choice.add(Proposal(table))
        self.oracle.begin(table)
        refuted = self.tree.contradicts(table).any() or self.oracle.find_counterexample()
        if refuted or self._fails_on_cycles(table):
            self.stop = StopReason.METHOD
            return False
        self.choice.add(Proposal(table, tested=True, overlooked=0))
        self.stop = StopReason.TESTED
        return True

    def _fails_on_cycles(self, table: AnswerTable) -> bool:
        """Return whether a network leaves the table on the long cycles that `verify` would try."""
        tree, teacher = self.tree, self._teacher
        if teacher.predicts or teacher.live:
            return False
        steps = int(min(teacher.quick_steps, teacher.budget.left) * SIDE_SHARE / 2)
        if batches := list(drift_words(teacher, table, steps, self.generator)):
            tree.ask(table.with_moves(joined_rows(batches)))
        return bool(tree.contradicts(table).any())

    def _refine(self) -> StopReason:
        """Propose the learner's ever finer machines, and return why no more are wanted."""
        tree, choice = self.tree, self.choice
        # A deep count may yet end. It is taken not to if it goes on well past a depth at which a
        # machine agreed with all answers.
        consistent_depth = np.inf
        for found in finer_machines(tree, self.oracle, self._most_states, choice.is_promising):
            choice.add(found)
            if found.overlooked == 0:
                if self.leader_is_consistent and self._fails_on_cycles(found.table):
                    choice.leader = None
                    return self._refine()
                return StopReason.TESTED
            if (depth := Paths(found.table).depth) >= _ENDLESS_SIZE and is_counter(found.table):
                if depth > min(consistent_depth + COUNTER_REPEATS, LONG_WORD):
                    return StopReason.DEPTH
                if not tree.contradicts(found.table).any():
                    consistent_depth = depth
            if found.overlooked is not None and self._is_finest(found.table, found.overlooked):
                return StopReason.GAP if choice.has_clear_gap else StopReason.NO_GAP
        return StopReason.STATES

    def _is_finest(self, table: AnswerTable, overlooked: float) -> bool:
        """Return whether no finer machine than this one could take the lead.

        Its further states would be apart by at most the strength that this one has `overlooked`.
        """
        leader = self.choice.leader
        many = _ENDLESS_SIZE if leader is None else 2 * leader.size + COUNTER_REPEATS
        if len(table.targets) > many and overlooked < _WEAK_STRENGTH:
            return True
        # A model that is sure wherever it differs may yet be a larger machine, to be followed.
        next_at_best = Proposal(table, weakest=overlooked, overlooked=0)
        return self.tree.shows_drift(table) and not self.choice.is_promising(next_at_best)
