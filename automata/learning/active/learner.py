"""The active learner, which finds a machine that overlooks no difference above a threshold.

It follows L# (Vaandrager, Garhewal, Rot and Wißmann, "A new approach for active automata learning
based on apartness", 2022). The *basis* is a set of words that are pairwise apart, one for each
state. A transition's word is a basis word and a symbol, and its *candidates* are the states from
which it is not yet apart. With no candidate it becomes a state. With several, the learner guesses
one, and asks the word that rules out most of the others if the guess is right. All open
transitions ask their next word in one batch.
"""

from itertools import count

import numpy as np

from neuromata.automata.answer_table import UNSEEN, AnswerTable, ends_run
from neuromata.automata.arrays import Bools, Ints
from neuromata.automata.learning.active import tree_kernels as kernels
from neuromata.automata.learning.active.tree import CHOICES, AnswerTree
from neuromata.automata.learning.paths import concatenated, lengths_of
from neuromata.automata.tables import NONE

_UNLIKELY = 1e-4
"""A language model's rarer transitions are only guessed, or a large vocabulary would cost dear."""


class Learner:
    """Transition t is state t // inputs with the symbol t % inputs."""

    def __init__(self, tree: AnswerTree, threshold: float, most_states: int) -> None:
        self.tree, self.threshold, self._most_states = tree, threshold, most_states
        self._revision, self._clock, self._inputs = tree.revision, NONE, tree.teacher.inputs
        self.basis, self._nodes = np.zeros((2, 0), int)
        self.witnesses = np.zeros((0, 0), int)
        """For two states, the node below the first at which it differs from the second."""
        self._apart = np.zeros((0, 0))
        # Each candidate is a transition, a state, and the strongest difference between them.
        self._transitions, self._states = np.zeros((2, 0), int)
        self._gaps = np.zeros(0)
        self._corrections, self._refuted = len(tree.overturned), False
        self._add_states(np.zeros(1, int))
        self.update()

    @property
    def is_current(self) -> bool:
        """Whether all that it found apart still is. If not, a new learner must take over."""
        return self._revision == self.tree.revision and not self._refuted

    def identify(self) -> None:
        """Ask until no word is known that would tell any transition's candidates apart."""
        for asked in count():
            # Where each word rules out only one candidate, as in a counter, one at a time is slow.
            questions = self._questions(each=max(1, asked // 2) ** 2)
            if not (len(questions) and self.is_current):
                return
            self.tree.ask(questions)
            self.update()

    def update(self) -> None:
        """Take in the new answers. The shortest words without a candidate become states."""
        tree = self.tree
        while True:
            if self._clock != tree.clock:
                self._compare(np.arange(len(self._gaps)), self._clock)
                self._clock = tree.clock
                self._take_corrections()
            alone = np.setdiff1d(self._nodes, self._nodes[self._transitions])
            labels = tree.nodes.labels[alone]
            alone = alone[(labels != UNSEEN) & ~ends_run(labels)]
            if not len(alone):
                return
            alone = alone[tree.nodes.depths[alone] == tree.nodes.depths[alone].min()]
            new: list[int] = []
            while len(alone) and len(self.basis) + len(new) < self._most_states:
                new.append(alone[0])
                pairs = np.column_stack([alone[1:], np.full(len(alone) - 1, alone[0])])
                alone = alone[1:][tree.separate(pairs, self.threshold)[0] > self.threshold]
            if not new:
                return
            if self._is_confirmed(np.array(new)):
                self._add_states(np.array(new))

    def _is_confirmed(self, new: Ints) -> bool:
        """Ask a live system again about the answers that make these words states.

        Until it has flaked, only each word's surprise is asked: the newest of those answers.
        """
        tree, basis = self.tree, np.append(self.basis, new)
        if not tree.teacher.live:
            return True
        later, earlier = np.nonzero(np.tri(len(new), len(basis), len(self.basis) - 1))
        witnesses = tree.separate(np.column_stack([new[later], basis[earlier]]))[1]
        if not tree.votes.flakes:
            firsts = later.searchsorted(np.arange(len(new)))
            witnesses = np.maximum.reduceat(witnesses.max(axis=1), firsts)
        return bool(tree.confirm(witnesses[witnesses >= 0]).all())

    def _take_corrections(self) -> None:
        """Look again at each candidate that an answer may have ruled out before it was outvoted."""
        tree = self.tree
        changed = np.array(tree.overturned[self._corrections :], int)
        self._corrections = len(tree.overturned)
        if not len(changed):
            return
        own = self._nodes if tree.teacher.on_edges else self.basis
        self._refuted |= bool(np.isin(changed, np.append(self.witnesses, own)).any())
        above = tree.paths(tree.words(changed))
        doubted = np.isin(self._nodes, above)[:, None] | np.isin(self.basis, above)
        doubted[self._transitions, self._states] = False
        self._add_candidates(doubted)

    @property
    def is_full(self) -> bool:
        """Whether a transition needs a new state, for which there is no room."""
        return bool(np.delete(self._going(), self._transitions).any())

    def _going(self) -> Bools:
        """The transitions whose answer is known, and does not end the run."""
        labels = self.tree.nodes.labels[self._nodes]
        return np.asarray((labels != UNSEEN) & ~ends_run(labels))

    def _add_states(self, new: Ints) -> None:
        tree, old, inputs = self.tree, len(self.basis), self._inputs
        self.basis = basis = np.append(self.basis, new)
        self.witnesses = np.pad(self.witnesses, (0, len(new)), constant_values=NONE)
        self._apart = np.pad(self._apart, (0, len(new)), constant_values=np.inf)
        later, earlier = np.nonzero(np.arange(len(basis)) < np.arange(old, len(basis))[:, None])
        self._find_witnesses(later + old, earlier)

        symbols = np.tile(np.arange(inputs), len(new))[:, None]
        self._nodes = np.append(self._nodes, tree.paths(symbols, new.repeat(inputs))[:, 1])
        fresh = np.ones((len(self._nodes), len(basis)), bool)
        fresh[: old * inputs, :old] = False
        self._add_candidates(fresh)

    def _add_candidates(self, fresh: Bools) -> None:
        """`fresh` has a row for each transition, and marks the states to compare it with."""
        # A start without an answer of its own could pass for two states, so nothing enters it.
        fresh[:, 0] &= self.tree.teacher.answers_empty
        own = np.flatnonzero(np.isin(self._nodes, self.basis))
        fresh[own] &= self._nodes[own, None] == self.basis
        transitions, states = np.nonzero(fresh)
        self._transitions = np.append(self._transitions, transitions)
        self._states = np.append(self._states, states)
        self._gaps = np.append(self._gaps, np.zeros(len(states)))
        self._compare(np.arange(len(self._gaps) - len(states), len(self._gaps)), NONE)

    def _find_witnesses(self, first: Ints, second: Ints) -> None:
        strengths, nodes = self.tree.separate(self.basis[np.column_stack([first, second])])
        self.witnesses[first, second], self.witnesses[second, first] = nodes.T
        self._apart[first, second] = np.where(strengths > 0, strengths, np.inf)

    def _pairs(self) -> Ints:
        """For each candidate, the nodes of its transition and of its state."""
        return np.column_stack([self._nodes[self._transitions], self.basis[self._states]])

    def _compare(self, which: Ints, since: int) -> None:
        """Update these candidates, and drop all that are apart."""
        pairs = self._pairs()
        which = which[pairs[which, 0] != pairs[which, 1]]
        found = self.tree.separate(pairs[which], self.threshold, self._gaps[which], since)
        self._gaps[which] = found[0]
        kept = self._gaps <= self.threshold
        self._transitions, self._states = self._transitions[kept], self._states[kept]
        self._gaps = self._gaps[kept]

    def _ranked(self) -> tuple[Ints, Ints]:
        """The candidates by transition, likeliest first, and where each transition's begin.

        The likeliest is the nearest. Among equals it is the target that this symbol and this
        answer have had most often elsewhere, where all loops count as one target.
        """
        transitions, states, tree = self._transitions, self._states, self.tree
        sources, symbols = np.divmod(transitions, self._inputs)
        labels = np.unique(tree.nodes.labels[self._nodes], return_inverse=True)[1][transitions]
        settled, loops = np.bincount(transitions)[transitions] == 1, sources == states
        votes = [
            _counts(kinds * len(self.basis) + states, settled)
            + _counts(kinds, settled & loops) * loops
            for kinds in (0 * symbols, symbols, labels * self._inputs + symbols)
        ]
        # A state whose word is longer may be of no use before `max_length` is reached.
        depths = tree.nodes.depths[self.basis]
        deeper = (depths[states] > depths[sources] + 1) & (tree.teacher.max_length is not None)
        order = np.lexsort((~loops, *np.negative(votes), deeper, self._gaps, transitions))
        return order, np.searchsorted(transitions[order], np.arange(len(self._nodes) + 1))

    def _questions(self, each: int) -> Ints:
        """For each open transition, its word followed by `each` of the best separating words."""
        tree, (order, firsts) = self.tree, self._ranked()
        nodes, longest = tree.nodes, tree.teacher.max_length or np.inf
        transitions, states = self._transitions[order], self._states[order]
        ranks = np.arange(len(order)) - firsts[transitions]
        tried = (ranks > 0) & (ranks <= CHOICES)
        worth = self._worth_asking() & ~ends_run(nodes.labels[self._nodes])
        unknown = ~tree.known(self._nodes) & worth & (nodes.depths[self._nodes] <= longest)
        tried &= (worth & (tree.teacher.stepwise | ~unknown))[transitions]
        transitions, guesses = transitions[tried], states[firsts[transitions[tried]]]
        witnesses = self.witnesses[guesses, states[tried]]
        words = tree.words(witnesses, nodes.depths[self.basis[guesses]])
        askers, counts = self._nodes[transitions], np.zeros(len(words), int)
        spans = np.column_stack([firsts[transitions] + 1, firsts[transitions + 1]])
        rated = words, askers, self.basis[guesses], self.basis[states], spans, counts
        kernels.rate_words(nodes, tree.scale, self.threshold, *rated)
        lengths = nodes.depths[askers] + lengths_of(words)
        best = np.lexsort((lengths, -counts, transitions))
        best = best[((counts > 0) & (lengths <= longest))[best]]
        best = best[np.arange(len(best)) - transitions[best].searchsorted(transitions[best]) < each]
        unknown[transitions[best]] = False
        endings = np.pad(words[best], ((0, unknown.sum()), (0, 0)), constant_values=NONE)
        return concatenated(tree.words(np.append(askers[best], self._nodes[unknown])), endings)

    def _worth_asking(self) -> Bools:
        """All transitions but those that a language model all but rules out."""
        if not self.tree.teacher.predicts:
            return np.ones(len(self._nodes), bool)
        return np.asarray(self.tree.distributions(self.basis)[:, :-1].ravel() > _UNLIKELY)

    def table(self) -> AnswerTable:
        """Each transition goes to its likeliest candidate. It asks nothing."""
        nodes, teacher, (order, firsts) = self.tree.nodes, self.tree.teacher, self._ranked()
        shape, found = (len(self.basis), self._inputs), np.diff(firsts) > 0
        targets = np.arange(len(self._nodes)) // max(self._inputs, 1)
        if self.tree.has_margins:
            # Drift far along a word must not outweigh an unsure answer to the next symbol.
            pairs = self._pairs()
            several = np.diff(firsts)[self._transitions] > 1
            near = np.zeros(len(pairs))
            near[several] = self.tree.separate(pairs[several], discount=1 / 2)[0]
            order = order[np.lexsort((near[order], self._transitions[order]))]
        targets[found] = self._states[order[firsts[:-1][found]]]
        labels = nodes.labels[self._nodes].astype(int)
        for lost in np.flatnonzero(~found & self._going()):
            pairs = np.column_stack([np.full(len(self.basis), self._nodes[lost]), self.basis])
            skipped = int(not teacher.answers_empty and len(self.basis) > 1)
            targets[lost] = skipped + self.tree.separate(pairs[skipped:])[0].argmin()
        targets[ends_run(labels)] = NONE
        if not teacher.on_edges:
            labels = np.where(targets >= 0, nodes.labels[self.basis[targets]], labels)
        said = nodes.labels[self._nodes[self._going()]]
        labels[labels == UNSEEN] = said[0] if len(said) else 0
        distributions = self.tree.distributions(self.basis) if teacher.predicts else None
        targets, labels = targets.reshape(shape), labels.reshape(shape)
        return AnswerTable(targets, labels, 0, int(nodes.labels[0]), self._inputs, distributions)

    def refutes(self, table: AnswerTable) -> bool:
        """Whether some transition is now apart from its target in this earlier table."""
        if len(self.basis) > len(table.targets):
            return True
        held = self._transitions[table.targets.ravel()[self._transitions] == self._states]
        return bool(np.delete(self._going(), held).any())

    def identifiers(self) -> Ints:
        """For each state, its basis node and then its distinct witnesses, padded with `NONE`."""
        ends = np.sort(self.witnesses, axis=1)
        distinct = np.where(np.diff(ends, prepend=NONE) != 0, ends, NONE)
        return concatenated(self.basis[:, None], distinct)

    def weakest(self) -> float:
        """The strength of the weakest difference between two states."""
        self._find_witnesses(*np.nonzero(self._apart < min(1, 2 * self._apart.min())))
        return float(min(1, self._apart.min()))

    def overlooked(self) -> float:
        """The strength of the strongest difference between a transition and its target."""
        order, firsts = self._ranked()
        return float(self._gaps[order[firsts[:-1][np.diff(firsts) > 0]]].max(initial=0))

    def explain(self, table: AnswerTable, counterexamples: Ints) -> None:
        """Find the transition at which each of these nodes' words goes wrong.

        Ever more of the word's beginning is replaced by the basis word of its state. That starts
        at the model's answer and ends at the table's, and a binary search finds where it flips
        (Rivest and Schapire). The rest of the word then separates a transition from its target.
        """
        tree, rows = self.tree, np.arange(len(counterexamples))
        words = tree.words(counterexamples)
        states, places = table.states_along(words), np.arange(words.shape[1])

        def asked(cuts: Ints) -> Ints:
            rests = np.where(places >= cuts[:, None], words, NONE)
            ends = tree.ask(concatenated(tree.words(self.basis[states[rows, cuts]]), rests))
            if tree.votes.flakes:
                tree.confirm(ends)
            return ends

        low = np.isin(tree.paths(words), self.basis).sum(axis=1) - 1
        # An answer that belongs to the last transition needs its symbol asked again.
        last = (states[rows, lengths_of(words)] < 0) | tree.teacher.on_edges
        high = np.maximum(low, lengths_of(words) - last)
        at_low, at_high = counterexamples, asked(high)
        while (open_ := high - low > 1).any():
            at_middle = asked(middle := np.where(open_, (low + high) // 2, low))
            early = tree.differences(at_low, at_middle) > tree.differences(at_middle, at_high)
            low, at_low = np.where(early, low, middle), np.where(early, at_low, at_middle)
            high, at_high = np.where(early, middle, high), np.where(early, at_middle, at_high)
        self.update()


def _counts(keys: Ints, voters: Bools) -> Ints:
    """For each key, the voters that have it."""
    cast = np.sort(keys[voters])
    return np.searchsorted(cast, keys, "right") - np.searchsorted(cast, keys)
