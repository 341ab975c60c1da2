"""Models with planted faults, whose true figures are known."""

import numpy as np

import neuromata as nm
from neuromata.automata.sampling.training_arrays import legal_steps
from neuromata.neural.word_model import Evaluation, WordModel


def function(machine, answer, **options):
    """A network over the machine's inputs that gives `answer(word)`."""
    return nm.from_function(lambda words: list(map(answer, words)), machine.inputs, **options)


class LanguageModel(WordModel):
    """`odds` gives, for (words, length) tokens, the odds of each input and of the end."""

    stepwise, kind = True, "predictor"

    def __init__(self, inputs, odds):
        self.inputs, self.outputs, self._odds = inputs, (*inputs, "<end>"), odds

    def _evaluate_batch(self, words, hidden):
        odds = self._odds(words) + 1e-9
        return Evaluation((odds / odds.sum(axis=2, keepdims=True)).astype(np.float32))


def forgetful_language_model(machine, window):
    """It knows the machine, but sees only the last `window` tokens, and so a set of states.

    A token is as likely as the share of those states in which it is legal.
    """
    tables = nm.complete(machine).tables
    legal, states = legal_steps(tables), np.arange(len(tables.targets))

    def odds(words):
        found = np.zeros((len(words), words.shape[1] + 1, legal.shape[1]))
        exact = np.full(len(words), tables.start)
        for place in range(words.shape[1] + 1):
            possible = exact[:, None]
            if place > window:
                possible = np.tile(states, (len(words), 1))
                for column in words[:, place - window : place].T:
                    possible = tables.targets[possible, column[:, None]]
            found[:, place] = legal[possible].sum(axis=1)
            if place < words.shape[1]:
                exact = tables.targets[exact, words[:, place]]
        return found

    return LanguageModel(machine.inputs, odds)
