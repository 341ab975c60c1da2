"""Marking a language model against an acceptor.

The model *allows* the tokens that are likelier than a threshold. A token is *legal* if some word
that the machine accepts goes on with it. The model is right where the two coincide.
"""

import sys
from functools import cached_property

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Bools, Floats, Ints
from neuromata.automata.kinds import DFA, Moore
from neuromata.automata.learning.teacher import Budget
from neuromata.automata.learning.word_rows import lengths_of
from neuromata.automata.machine import Deterministic
from neuromata.automata.sampling.training_arrays import legal_steps
from neuromata.automata.tables import Tables
from neuromata.compile.asking.teachers import teacher_for
from neuromata.compile.assessment.markers import Marker, Mistake
from neuromata.compile.translation import table_of
from neuromata.neural.decoding import Decoder
from neuromata.neural.network import Network, traits_of
from neuromata.neural.traits import Traits
from neuromata.neural.word_model import Evaluation, WordModel

_USUAL_THRESHOLD = 0.01
"""As in Vafa and others, "Evaluating the world model implicit in a generative model"."""
_PREFIXES = ("illegal", "legal", "complete")
"""What a prefix can be: one with a forbidden token, one without, or one that may also end."""
_TOKENS_PER_CALL = 2**21


class AllowedPrefixes(WordModel):
    """A language model as a transducer, which the searches for a failing word can ask.

    Its output for a prefix says whether the model allows all its tokens, and then its end.
    """

    stepwise, kind, outputs = True, "moore", _PREFIXES

    def __init__(self, model: Network, threshold: float, judges_ends: bool) -> None:
        self.inputs, self.threshold, self.judges_ends = model.inputs, threshold, judges_ends
        self._model, self.teacher = model, teacher_for(model, Budget(sys.maxsize))
        self._named, self._places = 0.0, 0

    @cached_property
    def _traits(self) -> Traits:
        own = traits_of(self._model)
        return Traits(decoder=Decoder(False), step_cost=own.step_cost, max_length=own.max_length)

    def _batch_size(self, length: int) -> int:
        return sys.maxsize  # `chances` makes its own

    @property
    def outside(self) -> float:
        """The mean probability so far of the tokens that are neither an input nor the end."""
        return max(0.0, 1 - self._named / max(self._places, 1))

    def chances(self, words: Ints) -> Floats:
        """Return the probability of each input and of the end, after each prefix of each word.

        The shape is (words, length + 1, inputs + 1). An end that is not judged has 0.
        """
        lengths, parts = lengths_of(words), []
        calls = 1 + int(self.teacher.prices(lengths).sum()) // _TOKENS_PER_CALL
        for some in np.array_split(words, max(1, min(calls, len(words)))):
            answers = self.teacher.along(some, again=True)
            self._named += float(answers.margins.sum(dtype=float))
            parts.append(answers.distributions)
        self._places += int(lengths.sum()) + len(words)
        chances = np.concatenate(parts)
        chances[..., -1] *= self.judges_ends
        return chances

    def _evaluate_batch(self, words: Ints, hidden: bool) -> Evaluation:
        allowed = self.chances(words) > self.threshold
        legal = allowed_so_far(allowed, words)
        said = legal.astype(int) + (legal & (allowed[..., -1] | (not self.judges_ends)))
        return Evaluation(np.eye(len(_PREFIXES), dtype=np.float32).take(said, axis=0))


def allowed_so_far(allowed: Bools, words: Ints) -> Bools:
    """Return, for each prefix from the empty one on, whether all its tokens were allowed."""
    taken = np.take_along_axis(allowed[:, :-1], words[..., None], axis=2)[..., 0]
    return np.logical_and.accumulate(np.pad(taken, ((0, 0), (1, 0)), constant_values=True), axis=1)


class LanguageMarker(Marker):
    """Marks a language model, which must allow a word's legal tokens and no illegal one.

    The end is a token too, unless the model has none or the machine's words never end. Then every
    legal prefix counts as accepted. `machine` is the `given` one with a sink.
    """

    network: AllowedPrefixes
    passes = 2  # the tests of its world model take about as long again

    def __init__(
        self, model: Network, given: Deterministic, machine: Deterministic, threshold: float | None
    ) -> None:
        alive = np.zeros(machine.state_count, bool)
        alive[: given.state_count] = legal_steps(given.tables).any(axis=1)
        judges_ends = traits_of(model).has_end and bool(given.accepting)
        targets, start = machine.tables.targets, machine.tables.start
        ends = machine.tables.accepting if judges_ends else alive
        threshold = _default_threshold(model, given) if threshold is None else threshold
        language = table_of(DFA.from_tables(Tables(targets, ends, start), machine.inputs), model)
        super().__init__(AllowedPrefixes(model, threshold, judges_ends), machine, language)
        self._prefixes = Tables(targets, np.ones_like(ends), start, shows=alive.astype(int) + ends)
        self.legal = np.column_stack([alive[language.targets], ends & judges_ends])
        """For each state: the inputs that may come next, and the end if that is judged."""
        self._alive = np.append(alive, False)
        self.assumptions = (
            f"a token is allowed if it has over {threshold:.2g} of the probability of the inputs "
            "and the end",
        )
        if not judges_ends:
            self.assumptions += ("a word may end anywhere, as ends cannot be compared",)

    @cached_property
    def table(self) -> AnswerTable:
        due = Moore.from_tables(self._prefixes, self.machine.inputs, _PREFIXES)
        return table_of(due, self.network)

    def tokens(self, length: int) -> int:
        """Return more than the length for a model that must be run again on each prefix."""
        return int(self.network.teacher.prices(np.array(float(length))))

    def marked(self, words: Ints, states: Ints) -> tuple[Bools, list[Mistake]]:
        """A word fails at the first token that is allowed but illegal, or its own but forbidden."""
        allowed, legal = self.network.chances(words) > self.network.threshold, self.legal[states]
        rows, lengths, end = np.arange(len(words)), lengths_of(words), len(self.network.inputs)
        tokens = np.pad(words, ((0, 0), (0, 1)))
        tokens[rows, lengths] = end
        # Of the legal tokens only the word's own count, as a model may well find others unlikely.
        wrong = (allowed != legal) & (allowed | (tokens[..., None] == np.arange(end + 1)))
        wrong[rows, lengths, :end] = False  # these belong to longer words
        wrong[lengths > 0, 0, end] = False  # and this to the empty one
        wrong[~self._alive[states]] = False
        wrong = wrong.reshape(len(words), -1)
        failing = np.flatnonzero(wrong.any(axis=1))
        places, symbols = np.divmod(wrong[failing].argmax(axis=1), end + 1)
        mistakes = []
        for row, place, symbol in zip(failing, places, symbols.tolist(), strict=True):
            prefix = words[row, :place]
            word = prefix if symbol == end else np.append(prefix, symbol)
            mistakes.append(Mistake(word, int(states[row, place]), symbol))
        return ~np.isin(rows, failing), mistakes

    def state_to_blame(self, source: int, symbol: int) -> int:
        return source

    def answers(self, mistake: Mistake) -> tuple[str, str]:
        is_end, threshold = mistake.symbol == len(self.network.inputs), self.network.threshold
        chance = self.network.chances(mistake.word[None])[0, -1 if is_end else -2, mistake.symbol]
        what = f"{'the end' if is_end else 'the last token'}, with the probability {chance:.3g}"
        if self.legal[mistake.source, mistake.symbol]:
            return f"forbids {what}, under --threshold {threshold:.2g}", "allows it"
        return f"allows {what}", "forbids it"


def _default_threshold(model: Network, machine: Deterministic) -> float:
    """Return a threshold well under an even share of the tokens, and the machine's rarest."""
    chances = machine.tables.probabilities
    least = 1.0 if chances is None else float(chances[chances > 0].min())
    return min(_USUAL_THRESHOLD, 0.1 / len(model.outputs), least / 2)
