"""The L# learner, with prefixes apart only if they differ by more than a threshold of strength.

See Vaandrager, Garhewal, Rot and Wißmann, "A new approach for active automata learning based on
apartness" (2022). The *basis* is a set of nodes that are pairwise apart, one for each state. The
*frontier* has a node for each transition: a basis word and a symbol. A transition's *candidates*
are the states from which its node is not yet apart. With none, that node is promoted to the basis.
With several, separating words are asked until one is left.

Unlike the paper's, this learner guesses the likeliest candidate, and asks the word that rules out
most others if the guess is right. All unidentified transitions ask their next word in one batch.
The threshold is fixed for a learner: `refinement.py` lowers it, and handles counterexamples.
"""

from itertools import count

import numpy as np

from neuromata.automata.answer_table import UNSEEN, AnswerTable, ends_run
from neuromata.automata.arrays import Bools, Ints
from neuromata.automata.learning.active import tree_kernels as kernels
from neuromata.automata.learning.active.tree import SHORTLIST, AnswerTree
from neuromata.automata.learning.word_rows import concatenated, lengths_of
from neuromata.automata.tables import NONE

_LEAST_ASKED_PROBABILITY = 1e-4
"""A language model's rarer transitions are only guessed, or a large vocabulary would cost dear."""


class Learner:
    """The basis, frontier and candidates for one threshold, with at most `most_states` states.

    Transition t leaves state t // inputs on the symbol t % inputs.
    """

    def __init__(self, tree: AnswerTree, threshold: float, most_states: int) -> None:
        self.tree, self.threshold, self._most_states = tree, threshold, most_states
        self._inputs = tree.teacher.inputs
        self.basis, self._frontier = np.zeros((2, 0), int)
        self.witnesses = np.zeros((0, 0), int)
        """For states p and q, the node of p's word followed by a word that separates it from q."""
        self._apartness = np.zeros((0, 0))
        # Each candidate is a transition, a state, and the strongest difference between them.
        self._transitions, self._states = np.zeros((2, 0), int)
        self._strengths = np.zeros(0)
        # How much of the tree's history has been taken in.
        self._revision, self._clock, self._corrections = tree.revision, NONE, len(tree.corrected)
        self._lost_witness = False
        self._promote(np.zeros(1, int))
        self.update()

    @property
    def is_valid(self) -> bool:
        """Whether all that it found apart still is. If not, a new learner must take over."""
        return self._revision == self.tree.revision and not self._lost_witness

    @property
    def is_full(self) -> bool:
        """Whether a transition needs a new state, for which there is no room."""
        return bool(np.delete(self._needs_target(), self._transitions).any())

    def identify(self) -> None:
        """Ask separating words until none is known that would rule out a further candidate."""
        for batches in count():
            # Where each word rules out only one candidate, as in a counter, one at a time is slow.
            queries = self._queries(per_transition=max(1, batches // 2) ** 2)
            if not (len(queries) and self.is_valid):
                return
            self.tree.ask(queries)
            self.update()

    def update(self) -> None:
        """Drop the candidates that new answers rule out, and promote the nodes that have none."""
        while True:
            if self._clock != self.tree.clock:
                self._drop_apart(np.arange(len(self._strengths)), self._clock)
                self._clock = self.tree.clock
                self._take_corrections()
            if not len(new := self._promotable()):
                return
            if self._is_confirmed(new):
                self._promote(new)

    def _promotable(self) -> Ints:
        """Return the shortest frontier nodes that are apart from the basis and from each other."""
        tree = self.tree
        isolated = self._needs_target()
        isolated[self._transitions] = False
        nodes = np.sort(self._frontier[isolated])
        depths = tree.nodes.depths[nodes]
        nodes = nodes[depths == depths.min()] if len(nodes) else nodes
        new: list[int] = []
        while len(nodes) and len(self.basis) + len(new) < self._most_states:
            first, others = nodes[0], nodes[1:]
            new.append(first)
            pairs = np.column_stack([others, np.full(len(others), first)])
            nodes = others[tree.separate(pairs, self.threshold)[0] > self.threshold]
        return np.array(new, int)

    def _is_confirmed(self, new: Ints) -> bool:
        """Return whether a live system repeats the answers that make these nodes new states.

        Until it has flaked, only the newest of each node's witnesses is asked again.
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
        """Restore the candidates that a flake may have ruled out before it was outvoted."""
        tree = self.tree
        changed = np.array(tree.corrected[self._corrections :], int)
        self._corrections = len(tree.corrected)
        if not len(changed):
            return
        labelling = self._frontier if tree.teacher.on_edges else self.basis
        self._lost_witness |= bool(np.isin(changed, np.append(self.witnesses, labelling)).any())
        prefixes = tree.paths(tree.words(changed))
        affected = np.isin(self._frontier, prefixes)[:, None] | np.isin(self.basis, prefixes)
        affected[self._transitions, self._states] = False
        self._add_candidates(affected)

    def _needs_target(self) -> Bools:
        """Return which transitions have an answer, and one that does not end the run."""
        labels = self.tree.nodes.labels[self._frontier]
        return np.asarray((labels != UNSEEN) & ~ends_run(labels))

    def _promote(self, new: Ints) -> None:
        """Add these nodes to the basis, and their children to the frontier."""
        old, inputs = len(self.basis), self._inputs
        self.basis = np.append(self.basis, new)
        self.witnesses = np.pad(self.witnesses, (0, len(new)), constant_values=NONE)
        self._apartness = np.pad(self._apartness, (0, len(new)), constant_values=np.inf)
        later, earlier = np.nonzero(np.tri(len(new), len(self.basis), old - 1))
        self._find_witnesses(later + old, earlier)

        children = self.tree.children(new.repeat(inputs), np.tile(np.arange(inputs), len(new)))
        self._frontier = np.append(self._frontier, children)
        uncompared = np.ones((len(self._frontier), len(self.basis)), bool)
        uncompared[: old * inputs, :old] = False
        self._add_candidates(uncompared)

    def _add_candidates(self, marked: Bools) -> None:
        """Make the `marked` pairs of a transition and a state candidates, unless they are apart."""
        # A start without an answer of its own could pass for two states, so nothing enters it.
        marked[:, 0] &= self.tree.teacher.answers_empty
        promoted = np.flatnonzero(np.isin(self._frontier, self.basis))
        marked[promoted] &= self._frontier[promoted, None] == self.basis
        transitions, states = np.nonzero(marked)
        old = len(self._states)
        self._transitions = np.append(self._transitions, transitions)
        self._states = np.append(self._states, states)
        self._strengths = np.append(self._strengths, np.zeros(len(states)))
        self._drop_apart(np.arange(old, len(self._states)), NONE)

    def _find_witnesses(self, first: Ints, second: Ints) -> None:
        """Note the strongest difference between each two of these states, and its witnesses."""
        strengths, nodes = self.tree.separate(self.basis[np.column_stack([first, second])])
        self.witnesses[first, second], self.witnesses[second, first] = nodes.T
        self._apartness[first, second] = np.where(strengths > 0, strengths, np.inf)

    def _candidate_nodes(self) -> Ints:
        """Return for each candidate the nodes of its transition and of its state."""
        return np.column_stack([self._frontier[self._transitions], self.basis[self._states]])

    def _drop_apart(self, which: Ints, since: int) -> None:
        """Compare these candidates on the answers `since` that time, and drop the apart ones."""
        pairs = self._candidate_nodes()
        which = which[pairs[which, 0] != pairs[which, 1]]
        earlier = self._strengths[which]
        self._strengths[which], _ = self.tree.separate(pairs[which], self.threshold, earlier, since)
        kept = self._strengths <= self.threshold
        self._transitions, self._states = self._transitions[kept], self._states[kept]
        self._strengths = self._strengths[kept]

    def _ranked(self) -> tuple[Ints, Ints]:
        """Return the candidates by transition, likeliest first, and where each transition's begin.

        The likeliest is the one with the weakest difference. Among equals it is the commonest
        target of the identified transitions: of those with the same symbol and answer, then of
        those with the same symbol, then of all. A self-loop also counts all other self-loops.
        """
        transitions, states, tree = self._transitions, self._states, self.tree
        sources, symbols = np.divmod(transitions, self._inputs)
        labels = np.unique(tree.nodes.labels[self._frontier], return_inverse=True)[1][transitions]
        identified, loops = np.bincount(transitions)[transitions] == 1, sources == states
        precedents = [
            _count_alike(groups * len(self.basis) + states, identified)
            + _count_alike(groups, identified & loops) * loops
            for groups in (np.zeros_like(symbols), symbols, labels * self._inputs + symbols)
        ]
        # A state with a longer word than the transition's may be untested up to `max_length`.
        depths = tree.nodes.depths[self.basis]
        deeper = (depths[states] > depths[sources] + 1) & (tree.teacher.max_length is not None)
        order = np.lexsort((~loops, *np.negative(precedents), deeper, self._strengths, transitions))
        return order, np.searchsorted(transitions[order], np.arange(len(self._frontier) + 1))

    def _queries(self, per_transition: int) -> Ints:
        """Return the next words to ask: frontier words, followed by their best separating words."""
        tree, nodes = self.tree, self.tree.nodes
        longest = tree.teacher.max_length or np.inf
        relevant = ~ends_run(nodes.labels[self._frontier])
        if tree.teacher.predicts:
            relevant &= tree.distributions(self.basis)[:, :-1].ravel() > _LEAST_ASKED_PROBABILITY
        unasked = relevant & ~tree.is_answered(self._frontier)
        unasked &= nodes.depths[self._frontier] <= longest
        # Only a stepwise model answers a frontier word along with its separating word.
        ready = relevant if tree.teacher.stepwise else relevant & ~unasked
        transitions, words, ruled_out = self._separating_words(ready)

        lengths = nodes.depths[self._frontier[transitions]] + lengths_of(words)
        best = np.lexsort((lengths, -ruled_out, transitions))
        best = best[((ruled_out > 0) & (lengths <= longest))[best]]
        ranks = np.arange(len(best)) - transitions[best].searchsorted(transitions[best])
        best = best[ranks < per_transition]
        unasked[transitions[best]] = False
        starts = tree.words(np.append(self._frontier[transitions[best]], self._frontier[unasked]))
        endings = np.pad(words[best], ((0, unasked.sum()), (0, 0)), constant_values=NONE)
        return concatenated(starts, endings)

    def _separating_words(self, ready: Bools) -> tuple[Ints, Ints, Ints]:
        """List the words that separate each `ready` transition's guess from its runners-up.

        Returns for each its transition, the word, and how many candidates it would rule out.
        """
        tree, (order, firsts) = self.tree, self._ranked()
        transitions, states = self._transitions[order], self._states[order]
        ranks = np.arange(len(order)) - firsts[transitions]
        runners_up = (ranks > 0) & (ranks <= SHORTLIST) & ready[transitions]
        transitions = transitions[runners_up]
        guesses = states[firsts[transitions]]
        witnesses = self.witnesses[guesses, states[runners_up]]
        words = tree.words(witnesses, tree.nodes.depths[self.basis[guesses]])
        nodes = self._frontier[transitions], self.basis[guesses], self.basis[states]
        spans = np.column_stack([firsts[transitions] + 1, firsts[transitions + 1]])
        counts = np.zeros(len(words), int)
        kernels.count_ruled_out(tree.nodes, tree.rule, self.threshold, words, *nodes, spans, counts)
        return transitions, words, counts

    def hypothesis(self) -> AnswerTable:
        """Return the table that sends each transition to its likeliest candidate."""
        nodes, teacher = self.tree.nodes, self.tree.teacher
        targets, labels = self._likeliest_targets(), nodes.labels[self._frontier].astype(int)
        answered = labels[self._needs_target()]
        targets[ends_run(labels)] = NONE
        if not teacher.on_edges:
            labels = np.where(targets >= 0, nodes.labels[self.basis[targets]], labels)
        labels[labels == UNSEEN] = answered[0] if len(answered) else 0
        distributions = self.tree.distributions(self.basis) if teacher.predicts else None
        shape = len(self.basis), self._inputs
        targets, labels = targets.reshape(shape), labels.reshape(shape)
        return AnswerTable(targets, labels, 0, int(nodes.labels[0]), self._inputs, distributions)

    def _likeliest_targets(self) -> Ints:
        """Return each transition's best candidate, or without one the state that differs least."""
        tree, (order, firsts) = self.tree, self._ranked()
        counts = np.diff(firsts)
        if tree.has_margins:
            # A steeper discount, so that drift far along a word does not outweigh an unsure answer
            # to the next symbol.
            several, near = counts[self._transitions] > 1, np.zeros(len(order))
            near[several], _ = tree.separate(self._candidate_nodes()[several], discount=1 / 2)
            order = order[np.lexsort((near[order], self._transitions[order]))]
        targets = np.arange(len(self.basis)).repeat(self._inputs)
        targets[counts > 0] = self._states[order[firsts[:-1][counts > 0]]]
        first = 0 if tree.teacher.answers_empty or len(self.basis) == 1 else 1
        for transition in np.flatnonzero((counts == 0) & self._needs_target()):
            states = self.basis[first:]
            pairs = np.column_stack([np.full(len(states), self._frontier[transition]), states])
            targets[transition] = first + tree.separate(pairs)[0].argmin()
        return targets

    def refutes(self, table: AnswerTable) -> bool:
        """Return whether an earlier hypothesis lacks a state, or has a target that is ruled out."""
        if len(self.basis) > len(table.targets):
            return True
        upheld = self._transitions[table.targets.ravel()[self._transitions] == self._states]
        return bool(np.delete(self._needs_target(), upheld).any())

    def identifiers(self) -> Ints:
        """Return a row for each state: its basis node, then its distinct witnesses, then `NONE`."""
        ends = np.sort(self.witnesses, axis=1)
        distinct = np.where(np.diff(ends, prepend=NONE) != 0, ends, NONE)
        return concatenated(self.basis[:, None], distinct)

    def weakest(self) -> float:
        """Return how strongly the two closest states are apart."""
        # Newer answers may separate the closest pairs more strongly.
        self._find_witnesses(*np.nonzero(self._apartness < min(1, 2 * self._apartness.min())))
        return float(min(1, self._apartness.min()))

    def overlooked(self) -> float:
        """Return the strongest difference between a transition and its likeliest candidate."""
        order, firsts = self._ranked()
        return float(self._strengths[order[firsts[:-1][np.diff(firsts) > 0]]].max(initial=0))


def _count_alike(keys: Ints, counted: Bools) -> Ints:
    """Return for each key how many of the `counted` keys are equal to it."""
    ordered = np.sort(keys[counted])
    return np.searchsorted(ordered, keys, "right") - np.searchsorted(ordered, keys)
