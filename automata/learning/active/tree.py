"""One prefix tree holds every answer that a model has given, so that no word is asked twice.

Two prefixes are *apart* if the same *separating word* gives different answers after them. A network
is less sure of its drift than of what it was taught, and drifts more on longer words. So each
difference has a *strength* from 0 to 1: how much the answers differ, times the lower of their
confidences, times a discount for the length of the separating word.
"""

import numpy as np

from neuromata.automata.answer_table import UNSEEN, AnswerTable, ends_run
from neuromata.automata.arrays import Bools, Floats, Ints
from neuromata.automata.learning.active import tree_kernels as kernels
from neuromata.automata.learning.active.tree_kernels import Nodes, Scale
from neuromata.automata.learning.active.trials import Trials
from neuromata.automata.learning.active.votes import Votes
from neuromata.automata.learning.paths import lengths_of, spelled
from neuromata.automata.learning.teacher import Answers, BudgetSpentError, Teacher
from neuromata.automata.tables import NONE

DISCOUNT = 0.85
"""A separating word of five symbols counts half as much as one of a single symbol."""
AGREEMENT = 0.1
"""Two distributions agree if they differ by this much probability; two margins, by this share."""
CHOICES = 16
"""Where the best of several words is taken, it is of this many. More are hardly better."""
_SHORTEST = 50
"""An answer's usual margin is taken from this many of its shortest words, where drift is least."""
_MOST_NUMBERS = 2**26
"""The answers take no more, which is 256 MB and bounds the time of a walk over them."""


class AnswerTree:
    """The answers, as `nodes`. The first `count` of them are in use."""

    def __init__(self, teacher: Teacher) -> None:
        self.teacher, self.count, self.clock = teacher, 1, 0
        self.scale = Scale(DISCOUNT if teacher.predicts else 1.0, teacher.on_edges)
        self.revision = 0
        """Rises when the confidences of known answers change, which may undo an apartness."""
        self.votes = Votes()
        self.overturned: list[int] = []
        """The nodes whose answers were outvoted or withdrawn, in that order."""
        self._trials = Trials(self.votes, self._again, teacher.stepwise)
        self._usual: dict[int, float] = {}
        self._calibrated = 0
        width = (teacher.inputs + 1) * teacher.predicts
        links = np.array([[NONE], [NONE], [0], [NONE], [NONE], [0], [UNSEEN], [0]], np.int32)
        numbers = (np.zeros(shape, np.float32) for shape in (1, 1, (1, width)))
        self.nodes = Nodes._make([*links, *numbers])
        self.capacity = _MOST_NUMBERS // (len(self.nodes) + width)
        """With this many answers, `ask` treats the budget as spent."""
        self.answers = 0
        self.ask(np.zeros((1, 0), int))

    @property
    def has_margins(self) -> bool:
        """Whether the model is surer of some answers than of others."""
        return self.scale.discount < 1

    def paths(self, words: Ints, origins: Ints | int = 0) -> Ints:
        """The node of each prefix from the empty one on, then `NONE`. Nothing is asked."""
        if (needed := self.count + int(np.count_nonzero(words >= 0))) > len(self.nodes.parents):
            grown = (np.pad(a[: self.count], (0, 2 * needed - self.count)) for a in self.nodes[:-1])
            self.nodes = Nodes._make([*grown, self.nodes.distributions])
        paths = np.full((len(words), words.shape[1] + 1), NONE)
        paths[:, 0] = origins
        try:
            kernels.insert(self.nodes, self.count, np.array(words, int, order="C"), paths)
        finally:  # Ctrl-C lands here, and the tree is still needed after it
            self.count = max(self.count, int(paths.max(initial=0)) + 1)
        return paths

    def words(self, ends: Ints, skipped: Ints | int = 0) -> Ints:
        """The nodes' words, without their first `skipped` symbols."""
        nodes = self.nodes
        return spelled(nodes.parents, nodes.symbols, ends, nodes.depths[ends] - skipped)

    def distributions(self, nodes: Ints) -> Floats:
        """A language model's, after these nodes' words."""
        return np.asarray(self.nodes.distributions[self.nodes.rows[nodes]])

    def known(self, nodes: Ints) -> Bools:
        return np.asarray(self.nodes.labels[nodes] != UNSEEN)

    def ask(self, words: Ints) -> Ints:
        """Ask the words that are new, cut to `max_length`, and return the node of each.

        Raises `BudgetSpentError`, after asking as many as the budget allows.
        """
        words = words[:, : self.teacher.max_length]
        paths = self.paths(words)
        ends: Ints = paths.max(axis=1)
        firsts = np.sort(np.unique(ends, return_index=True)[1])
        new = firsts[~(self.known(ends) | self._implied(ends, paths))[firsts]]
        paid = self.teacher.affordable(words[new], np.inf)
        sizes = lengths_of(paid) if self.teacher.stepwise else np.ones(len(paid))
        paid = paid[sizes.cumsum() <= self.capacity - self.answers]
        if len(paid):
            self.record(paths[new[: len(paid)]], self.teacher.along(paid))
        if len(paid) < len(new):
            raise BudgetSpentError
        return ends

    def _implied(self, ends: Ints, paths: Ints) -> Bools:
        """A stepwise model answers a word for nothing if it begins another one."""
        return np.isin(ends, self.nodes.parents[paths[paths > 0]]) & self.teacher.stepwise

    def record(self, paths: Ints, answers: Answers) -> None:
        """Keep the answers along these paths. One that is known stands, unless it is outvoted."""
        nodes, labels = self.nodes, answers.labels
        self.clock += 1
        nodes.changed[paths[paths >= 0]] = self.clock
        if (ended := ends_run(labels)).any():
            # What a model says after the end of its run is no answer, so the end is repeated.
            last = np.take_along_axis(labels, ended.argmax(axis=1)[:, None], axis=1)
            labels = np.where(ended.cumsum(axis=1) > 0, last, labels)
        seen = (labels != UNSEEN) & (paths >= 0)
        new = seen & ~self.known(paths)
        answered = paths[new]
        nodes.labels[answered], nodes.margins[answered] = labels[new], answers.margins[new]
        distinct, firsts = np.unique(answered, return_index=True)
        self.answers += len(distinct)
        if self.teacher.predicts:
            self._keep_distributions(distinct, answers.distributions[new][firsts])
        else:
            self._weigh_by_margin(answered)
        if self.teacher.live:
            seen[:, 0] &= not (self.teacher.on_edges and paths[0, 0] == 0)
            self._count(paths, seen, labels, answers.margins)

    def _keep_distributions(self, answered: Ints, distributions: Floats) -> None:
        if (spare := len(self.nodes.distributions) - self.answers) < 1:
            grown = np.pad(self.nodes.distributions, ((0, 1 - spare + self.answers // 2), (0, 0)))
            self.nodes = self.nodes._replace(distributions=grown)
        self.nodes.rows[answered] = rows = self.answers - np.arange(len(answered))
        self.nodes.distributions[rows] = distributions
        kernels.weigh_by_chance(self.nodes, answered)

    def _count(self, paths: Ints, seen: Bools, labels: Ints, margins: Floats) -> None:
        """Take a live system's answers as votes, and look into those that did not repeat."""
        nodes, voted = self.nodes, paths[seen]
        if len(overturning := self.votes.add(voted, labels[seen], nodes.labels)):
            nodes.margins[voted[overturning]] = margins[seen][overturning]
            self.overturned += voted[overturning].tolist()
        withdrawn = nodes.confidences[voted] == 0
        if len(changed := np.append(voted[withdrawn], voted[overturning])):
            self._weigh_by_margin(changed)
        rows, places = np.nonzero(seen & (nodes.labels[paths] != labels))
        self._trials.look_into(paths[rows].max(axis=1), paths[rows, places], nodes.labels)

    def _again(self, nodes: Ints) -> Answers:
        """The answers along as many of these nodes' words as the budget allows."""
        words = self.teacher.affordable(self.words(nodes), np.inf)
        answers = self.teacher.along(words, again=True)
        self.teacher.budget.book_as_repeats(len(words))
        return answers

    def confirm(self, doubted: Ints) -> Bools:
        """Ask a live system these words until each answer is confirmed or overturned.

        Returns which answers still stand. Where the budget ends first, a flaky system's answer
        that never repeated is withdrawn: it has no confidence until it is given again.
        """
        before = self.nodes.labels[doubted]
        while self.teacher.live:
            open_ = self.votes.leads(doubted) < self.votes.needed
            ends = np.unique(doubted[open_ & (self.nodes.labels[doubted] == before)])
            paths = self.paths(self.words(ends))
            ends = ends[~self._implied(ends, paths)][: self.teacher.budget.left]
            if not len(ends):
                break
            self.record(self.paths(self.words(ends)), self._again(ends))
        standing = self.nodes.labels[doubted] == before
        if not self.votes.flakes:
            return np.asarray(standing)
        lone = standing & (self.votes.leads(doubted) < 2)
        if len(withdrawn := doubted[lone & (self.nodes.confidences[doubted] > 0)]):
            self.nodes.confidences[withdrawn], self.clock = 0, self.clock + 1
            self.overturned += withdrawn.tolist()
        return np.asarray(standing & ~lone)

    def first_confirmed(self, doubted: Ints, count: int = 1) -> Ints:
        """Up to `count` of the first nodes whose answers stand. It is empty if all were flakes."""
        first, size = 0, count
        while len(some := doubted[first : first + size]):
            if (standing := self.confirm(some)).any():
                return some[standing][:count]
            first, size = first + size, 2 * size
        return some

    def counterexamples(self, table: AnswerTable, paths: Ints | None = None) -> Ints:
        """The nodes that contradict the table, shortest first. The first one is no flake."""
        while True:
            wrong = self.contradicts(table, paths)
            found = np.flatnonzero(wrong) if paths is None else np.unique(paths[wrong])
            found = found[np.argsort(self.nodes.depths[found], kind="stable")]
            corrections = len(self.overturned)
            self.first_confirmed(found)
            if len(self.overturned) == corrections:
                return found

    def _weigh_by_margin(self, answered: Ints) -> None:
        """A confidence is a margin as a share of the usual one for its answer, and at most 1."""
        nodes, labels = self.nodes, np.unique(self.nodes.labels[answered]).tolist()
        stale = self.count > 2 * self._calibrated or not self._usual.keys() >= set(labels)
        if stale and self._calibrate():
            answered = np.flatnonzero(self.known(np.arange(self.count)))
        labels, places = np.unique(nodes.labels[answered], return_inverse=True)
        usual = np.array([self._usual[label] for label in labels.tolist()])[places]
        shares = np.nan_to_num(nodes.margins[answered] / usual, nan=1)
        # An answer with no margin at all is still an answer. The empty word's is the start
        # state's, and if it were doubted, the words that return there would take it on.
        nodes.confidences[answered] = np.where(answered, shares.clip(AGREEMENT**2, 1), 1)
        if not self.has_margins and (shares < 1 - AGREEMENT).any():
            self.scale, self.revision = self.scale._replace(discount=DISCOUNT), self.revision + 1

    def _calibrate(self) -> bool:
        """Find each answer's usual margin, and say whether any has moved."""
        nodes, self._calibrated, moved = self.nodes, self.count, False
        known = np.flatnonzero(self.known(np.arange(self.count)))
        known = known[np.lexsort((nodes.depths[known], nodes.labels[known]))]
        labels, firsts = np.unique(nodes.labels[known], return_index=True)
        for label, group in zip(labels.tolist(), np.split(known, firsts[1:]), strict=False):
            margin = float(np.median(nodes.margins[group[:_SHORTEST]]))
            if abs(self._usual.setdefault(label, margin) - margin) > AGREEMENT * margin:
                self._usual[label], moved = margin, True
        self.revision += moved
        return moved

    def balanced(self) -> Floats:
        """A weight for each node: in all 1 for each answer, and most for its short, sure words."""
        nodes, weights = self.nodes, np.zeros(self.count)
        known = np.flatnonzero(nodes.confidences[: self.count])
        answers = nodes.labels[known] - nodes.labels[known].min(initial=0)
        depths = nodes.depths[known]
        cells = answers * (depths.max(initial=0) + 1) + depths
        odds = (nodes.confidences[known] * DISCOUNT ** depths.clip(max=_SHORTEST)) ** 2
        odds /= np.bincount(cells)[cells]
        weights[known] = odds / np.bincount(answers, odds)[answers]
        return weights

    def separate(
        self,
        pairs: Ints,
        enough: float = 1.0,
        known: Floats | None = None,
        since: int = NONE,
        discount: float | None = None,
    ) -> tuple[Floats, Ints]:
        """Each pair's strongest difference, or one that is `enough`, and the two nodes that differ.

        With the strengths that were `known` at the time `since`, only newer answers are looked at.
        """
        pairs = np.array(pairs, int, order="C").reshape(-1, 2)
        strengths = np.zeros(len(pairs)) if known is None else known.copy()
        witnesses, queue = np.full_like(pairs, NONE), np.empty((self.count, 2), np.int32)
        limits = since, float(enough)
        scale = self.scale._replace(discount=discount or self.scale.discount)
        kernels.separate(self.nodes, scale, pairs, *limits, strengths, witnesses, queue)
        return strengths, witnesses

    def differences(self, first: Ints, second: Ints) -> Floats:
        """The strength of the difference between the nodes' own answers."""
        found = np.zeros(len(first))
        kernels.differences(self.nodes, np.column_stack([first, second]), found)
        return found

    def contradicts(self, table: AnswerTable, paths: Ints | None = None) -> Bools:
        """Whether the answer differs from the table's, at every node or along the `paths`."""
        return np.asarray(self.run(table, paths)[1] > AGREEMENT)

    def doubts(self, table: AnswerTable) -> bool:
        """Whether some contradiction is under half as sure as any short word that agrees.

        Drift creeps up on an answer's border, while a further state is as sure as the others.
        """
        nodes, wrong = self.nodes, self.contradicts(table)
        right = np.flatnonzero(self.known(np.arange(self.count)) & ~wrong)
        shortest = right[np.argsort(nodes.depths[right], kind="stable")[:CHOICES]]
        usual = 1 if self.teacher.predicts else nodes.confidences[shortest].min(initial=1)
        return bool((2 * nodes.confidences[: self.count][wrong] < usual).any())

    def run(self, table: AnswerTable, paths: Ints | None = None) -> tuple[Ints, Floats]:
        """The table's state and its error at every node, or at each place of the `paths`.

        An error is 1 for another label, or the distance from a language model's distribution.
        """
        nodes, order = self.nodes, np.arange(self.count) if paths is None else paths
        before = nodes.parents if paths is None else np.arange(-1, paths.size, dtype=np.int32)
        states, errors = np.zeros(order.shape, np.int32), np.zeros(order.shape, np.float32)
        due = np.zeros((0, 0)) if table.distributions is None else table.distributions
        parts = table.targets.astype(int), table.labels.astype(int), due.astype(np.float32)
        flat = states.ravel(), errors.ravel()
        kernels.run_table(nodes, order.ravel(), before, int(table.start), *parts, *flat)
        if nodes.labels[0] not in (UNSEEN, table.first_label):
            errors[order == 0] = 1
        return states, errors
