"""The observation tree: one prefix tree with every answer of a model, so that none is asked twice.

As in L#, two prefixes are *apart* if some *separating word* gives different answers after them.
But a trained network is no exact machine. It *drifts*, which is to answer wrongly on rare or long
words, and is then less sure of its answer. So here each difference has a *strength* from 0 to 1:

    how much the answers differ × the lower of their confidences × DISCOUNT^(length − 1)

The length is the separating word's. An answer's *confidence* is its margin as a share of the usual
margin for that answer; for a language model, it falls with each unlikely symbol of the word. A
model without margins gets no discount either, so its strengths are 0 or 1, as in plain L#.

The answers of a live system may not repeat. Each then counts as a vote, as `votes.py` explains.
"""

import numpy as np

from neuromata.automata.answer_table import UNSEEN, AnswerTable, ends_run
from neuromata.automata.arrays import Bools, Floats, Ints
from neuromata.automata.learning.active import tree_kernels as kernels
from neuromata.automata.learning.active.tree_kernels import AnswerNodes, StrengthRule
from neuromata.automata.learning.active.votes import FlakeDiagnosis, Votes
from neuromata.automata.learning.teacher import BudgetSpentError, Observations, Teacher
from neuromata.automata.learning.word_rows import lengths_of, spelled
from neuromata.automata.tables import NONE

DISCOUNT = 0.85
"""A separating word of five symbols counts half as much as one of a single symbol."""
SHORTLIST = 16
"""How many words are compared where only the best is wanted. More are hardly better."""
_AGREEMENT = 0.1
"""Two distributions agree if they differ by this much probability; two margins, by this share."""
_LEAST_CONFIDENCE = 0.01
"""An answer with no margin at all is still an answer."""
_CALIBRATION_WORDS = 50
"""An answer's usual margin is the median on this many of its shortest words, which drift least."""
_MOST_TREE_NUMBERS = 2**26
"""The answers take at most 256 MB, which also bounds the time of a walk over them."""


class AnswerTree:
    """Asks a teacher, and keeps its answers in the first `size` of the `nodes`.

    A *node* is the number of a word, and a *path* is a row with the nodes of a word's prefixes.
    """

    def __init__(self, teacher: Teacher) -> None:
        self.teacher, self.size, self.answer_count = teacher, 1, 0
        self.clock = 0
        """Rises with each batch of answers."""
        self.revision = 0
        """Rises when the strengths of known differences change, which may undo an apartness."""
        self.rule = StrengthRule(DISCOUNT if teacher.predicts else 1.0, teacher.on_edges)
        self.votes = Votes()
        self.corrected: list[int] = []
        """The nodes whose answers were outvoted or withdrawn, oldest first."""
        self._diagnosis = FlakeDiagnosis(self.votes, self._again, teacher.stepwise)
        self._usual_margins: dict[int, float] = {}
        self._calibrated_size = 0
        width = teacher.inputs + 1 if teacher.predicts else 0
        self.nodes = kernels.root_node(width)
        self.capacity = _MOST_TREE_NUMBERS // (len(self.nodes) + width)
        """With this many answers, `ask` treats the budget as spent."""
        self.ask(np.zeros((1, 0), int))

    @property
    def has_margins(self) -> bool:
        """Whether the model is surer of some answers than of others."""
        return self.rule.discount < 1

    def paths(self, words: Ints, origins: Ints | int = 0) -> Ints:
        """Return the words' paths from the `origins`, adding missing nodes. Nothing is asked."""
        if (needed := self.size + int(np.count_nonzero(words >= 0))) > len(self.nodes.parents):
            grown = (np.pad(a[: self.size], (0, 2 * needed - self.size)) for a in self.nodes[:-1])
            self.nodes = AnswerNodes._make([*grown, self.nodes.distributions])
        paths = np.full((len(words), words.shape[1] + 1), NONE)
        paths[:, 0] = origins
        try:
            kernels.insert(self.nodes, self.size, np.array(words, int, order="C"), paths)
        finally:  # Ctrl-C lands here, and the tree is still needed after it
            self.size = max(self.size, int(paths.max(initial=0)) + 1)
        return paths

    def nodes_of(self, words: Ints) -> Ints:
        """Return the node of each word, adding it if need be. Nothing is asked."""
        return np.asarray(self.paths(words).max(axis=1))

    def children(self, parents: Ints, symbols: Ints) -> Ints:
        """Return the child of each parent on its symbol, adding it if need be. Nothing is asked."""
        return self.paths(symbols[:, None], parents)[:, 1]

    def words(self, nodes: Ints, skipped: Ints | int = 0) -> Ints:
        """Return the nodes' words, without their first `skipped` symbols."""
        lengths = self.nodes.depths[nodes] - skipped
        return spelled(self.nodes.parents, self.nodes.symbols, nodes, lengths)

    def distributions(self, nodes: Ints) -> Floats:
        """Return a language model's next-symbol distributions after these nodes' words."""
        return np.asarray(self.nodes.distributions[self.nodes.rows[nodes]])

    def is_answered(self, nodes: Ints | slice) -> Bools:
        return np.asarray(self.nodes.labels[nodes] != UNSEEN)

    def ask(self, words: Ints) -> Ints:
        """Ask the words that are new, cut to `max_length`, and return the node of each word.

        Raises `BudgetSpentError`, after asking as many as the budget allows.
        """
        words = words[:, : self.teacher.max_length]
        paths = self.paths(words)
        ends: Ints = paths.max(axis=1)
        firsts = np.sort(np.unique(ends, return_index=True)[1])
        new = firsts[~(self.is_answered(ends) | self._is_implied(ends, paths))[firsts]]
        paid = self.teacher.affordable(words[new])
        sizes = lengths_of(paid) if self.teacher.stepwise else np.ones(len(paid))
        paid = paid[sizes.cumsum() <= self.capacity - self.answer_count]
        if len(paid):
            self._record_along(paths[new[: len(paid)]], self.teacher.along(paid))
        if len(paid) < len(new):
            raise BudgetSpentError
        return ends

    def record(self, nodes: Ints, answers: Observations) -> None:
        """Keep the answers that the teacher has given to these nodes' words, by `observe`."""
        self._record_along(nodes[:, None], answers[:, None])

    def _is_implied(self, ends: Ints, paths: Ints) -> Bools:
        """Return which words a stepwise model answers anyway, as prefixes of the `paths`."""
        return np.isin(ends, self.nodes.parents[paths[paths > 0]]) & self.teacher.stepwise

    def _record_along(self, paths: Ints, answers: Observations) -> None:
        """Keep the answers along these paths. An earlier answer stands unless it is outvoted."""
        nodes, labels = self.nodes, answers.labels
        self.clock += 1
        nodes.changed[paths[paths >= 0]] = self.clock
        if (ended := ends_run(labels)).any():
            # What a model says after the end of its run is no answer, so the end is repeated.
            last = np.take_along_axis(labels, ended.argmax(axis=1)[:, None], axis=1)
            labels = np.where(ended.cumsum(axis=1) > 0, last, labels)
        seen = (labels != UNSEEN) & (paths >= 0)
        new = seen & ~self.is_answered(paths)
        answered = paths[new]
        nodes.labels[answered], nodes.margins[answered] = labels[new], answers.margins[new]
        distinct, firsts = np.unique(answered, return_index=True)
        self.answer_count += len(distinct)
        if self.teacher.predicts:
            self._record_distributions(distinct, answers.distributions[new][firsts])
        else:
            self._set_confidences(answered)
        if self.teacher.live:
            if self.teacher.on_edges and paths[0, 0] == 0:
                seen[:, 0] = False  # a transducer is not really asked the empty word
            self._vote(paths, seen, labels, answers.margins)

    def _record_distributions(self, answered: Ints, distributions: Floats) -> None:
        count = self.answer_count
        if (spare := len(self.nodes.distributions) - count) < 1:
            grown = np.pad(self.nodes.distributions, ((0, 1 - spare + count // 2), (0, 0)))
            self.nodes = self.nodes._replace(distributions=grown)
        self.nodes.rows[answered] = rows = count - np.arange(len(answered))
        self.nodes.distributions[rows] = distributions
        kernels.set_prediction_confidences(self.nodes, answered)

    def _set_confidences(self, answered: Ints) -> None:
        """Turn these nodes' margins into confidences, or all nodes' if a usual margin has moved."""
        nodes, usual = self.nodes, self._usual_margins
        has_new_label = not usual.keys() >= set(np.unique(nodes.labels[answered]).tolist())
        if (has_new_label or self.size > 2 * self._calibrated_size) and self._calibrate():
            answered = np.flatnonzero(self.is_answered(slice(self.size)))
        labels, places = np.unique(nodes.labels[answered], return_inverse=True)
        expected = np.array([usual[label] for label in labels.tolist()])[places]
        shares = np.nan_to_num(nodes.margins[answered] / expected, nan=1)
        # The empty word's answer is the start state's. If it were doubted, all words that return
        # to that state would take it on.
        nodes.confidences[answered] = np.where(answered == 0, 1, shares.clip(_LEAST_CONFIDENCE, 1))
        if not self.has_margins and (shares < 1 - _AGREEMENT).any():
            self.rule = self.rule._replace(discount=DISCOUNT)
            self.revision += 1

    def _calibrate(self) -> bool:
        """Estimate each answer's usual margin anew, and return whether any has moved."""
        nodes, self._calibrated_size, moved = self.nodes, self.size, False
        known = np.flatnonzero(self.is_answered(slice(self.size)))
        known = known[np.lexsort((nodes.depths[known], nodes.labels[known]))]
        labels, firsts = np.unique(nodes.labels[known], return_index=True)
        for label, group in zip(labels.tolist(), np.split(known, firsts[1:]), strict=False):
            margin = float(np.median(nodes.margins[group[:_CALIBRATION_WORDS]]))
            if abs(self._usual_margins.setdefault(label, margin) - margin) > _AGREEMENT * margin:
                self._usual_margins[label], moved = margin, True
        self.revision += moved
        return moved

    def _vote(self, paths: Ints, seen: Bools, labels: Ints, margins: Floats) -> None:
        """Count a live system's answers as votes, and diagnose those that did not repeat."""
        nodes, voted = self.nodes, paths[seen]
        if len(overturning := self.votes.add(voted, labels[seen], nodes.labels)):
            nodes.margins[voted[overturning]] = margins[seen][overturning]
            self.corrected += voted[overturning].tolist()
        withdrawn = nodes.confidences[voted] == 0
        if len(changed := np.append(voted[withdrawn], voted[overturning])):
            self._set_confidences(changed)
        rows, places = np.nonzero(seen & (nodes.labels[paths] != labels))
        self._diagnosis.examine(paths[rows, places], paths[rows].max(axis=1), nodes.labels)

    def _again(self, nodes: Ints) -> Observations:
        """Ask as many of these nodes' words again as the budget allows, and record nothing."""
        words = self.teacher.affordable(self.words(nodes))
        answers = self.teacher.along(words, again=True)
        self.teacher.budget.book_as_repeats(len(words))
        return answers

    def confirm(self, doubted: Ints) -> Bools:
        """Ask a live system these nodes' words until each answer is confirmed or outvoted.

        Returns which answers still stand. If the budget ends first, a flaky system's answer that
        never repeated is *withdrawn*: it has confidence 0 until it is given again.
        """
        before = self.nodes.labels[doubted]
        while self.teacher.live:
            undecided = self.votes.leads(doubted) < self.votes.needed_lead
            ends = np.unique(doubted[undecided & (self.nodes.labels[doubted] == before)])
            paths = self.paths(self.words(ends))
            ends = ends[~self._is_implied(ends, paths)][: self.teacher.budget.left]
            if not len(ends):
                break
            self._record_along(self.paths(self.words(ends)), self._again(ends))
        standing = self.nodes.labels[doubted] == before
        if not self.votes.flakes:
            return np.asarray(standing)
        unrepeated = standing & (self.votes.leads(doubted) < 2)
        if len(withdrawn := doubted[unrepeated & (self.nodes.confidences[doubted] > 0)]):
            self.nodes.confidences[withdrawn] = 0
            self.clock += 1
            self.corrected += withdrawn.tolist()
        return np.asarray(standing & ~unrepeated)

    def first_confirmed(self, doubted: Ints, count: int = 1) -> Ints:
        """Confirm the nodes in order until some stand, and return at most `count` of those."""
        first, size = 0, count
        while len(some := doubted[first : first + size]):
            if (standing := self.confirm(some)).any():
                return some[standing][:count]
            first, size = first + size, 2 * size
        return some

    def counterexamples(self, table: AnswerTable, paths: Ints | None = None) -> Ints:
        """Return the nodes that contradict the table, shortest first. The first is confirmed."""
        while True:
            wrong = self.contradicts(table, paths)
            found = np.flatnonzero(wrong) if paths is None else np.unique(paths[wrong])
            found = found[np.argsort(self.nodes.depths[found], kind="stable")]
            corrections = len(self.corrected)
            self.first_confirmed(found)
            if len(self.corrected) == corrections:
                return found

    def separate(
        self,
        pairs: Ints,
        enough: float = 1.0,
        earlier: Floats | None = None,
        since: int = NONE,
        discount: float | None = None,
    ) -> tuple[Floats, Ints]:
        """Return how strongly each pair of nodes is apart, and the two nodes that witness it.

        The search of a pair stops at the first strength above `enough`. Given the `earlier`
        strengths at the `clock` time `since`, it looks only at newer answers.
        """
        pairs = np.array(pairs, int, order="C").reshape(-1, 2)
        strengths = np.zeros(len(pairs)) if earlier is None else earlier.copy()
        witnesses, queue = np.full_like(pairs, NONE), np.empty((self.size, 2), np.int32)
        rule = self.rule._replace(discount=discount or self.rule.discount)
        kernels.separate(self.nodes, rule, pairs, since, float(enough), strengths, witnesses, queue)
        return strengths, witnesses

    def differences(self, first: Ints, second: Ints) -> Floats:
        """Return the strength of the difference between the answers at each two nodes."""
        found = np.zeros(len(first))
        kernels.differences(self.nodes, np.column_stack([first, second]), found)
        return found

    def run(self, table: AnswerTable, paths: Ints | None = None) -> tuple[Ints, Floats]:
        """Return the table's state and its error at every node, or at each place of the `paths`.

        An error is 1 for another label, or the distance from a language model's distribution.
        """
        order = np.arange(self.size) if paths is None else paths
        parents = self.nodes.parents if paths is None else np.arange(-1, paths.size, dtype=np.int32)
        states, errors = np.zeros(order.shape, np.int32), np.zeros(order.shape, np.float32)
        due = np.zeros((0, 0)) if table.distributions is None else table.distributions
        arrays = table.targets.astype(int), table.labels.astype(int), due.astype(np.float32)
        results = states.ravel(), errors.ravel()
        kernels.follow(self.nodes, order.ravel(), parents, int(table.start), *arrays, *results)
        if self.nodes.labels[0] not in (UNSEEN, table.first_label):
            errors[order == 0] = 1
        return states, errors

    def contradicts(self, table: AnswerTable, paths: Ints | None = None) -> Bools:
        """Return where the answer differs from the table's, at every node or along the `paths`."""
        return np.asarray(self.run(table, paths)[1] > _AGREEMENT)

    def shows_drift(self, table: AnswerTable) -> bool:
        """Return whether some contradiction has under half the confidence of the short right words.

        Drift passes through small margins, while a missing state is as sure as the others.
        """
        nodes, wrong = self.nodes, self.contradicts(table)
        right = np.flatnonzero(self.is_answered(slice(self.size)) & ~wrong)
        shortest = right[np.argsort(nodes.depths[right], kind="stable")[:SHORTLIST]]
        usual = 1 if self.teacher.predicts else nodes.confidences[shortest].min(initial=1)
        return bool((2 * nodes.confidences[: self.size][wrong] < usual).any())

    def balanced_weights(self) -> Floats:
        """Return node weights that sum to 1 for each answer, and favour its short, sure words."""
        nodes, weights = self.nodes, np.zeros(self.size)
        known = np.flatnonzero(nodes.confidences[: self.size])
        answers = nodes.labels[known] - nodes.labels[known].min(initial=0)
        depths = nodes.depths[known]
        odds = (nodes.confidences[known] * DISCOUNT ** depths.clip(max=50)) ** 2  # never 0
        # The words of one answer and length share their weight, however many were asked.
        groups = answers * (depths.max(initial=0) + 1) + depths
        odds /= np.bincount(groups)[groups]
        weights[known] = odds / np.bincount(answers, odds)[answers]
        return weights
