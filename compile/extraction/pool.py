"""Hidden vectors along some words, their successors, and the machine that a partition gives."""

from dataclasses import dataclass

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Array, Floats, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.tables import NONE
from neuromata.compile.extraction.breadth_first import Sketch, own_facts
from neuromata.neural.decoding import SILENT, Reading
from neuromata.neural.network import Network
from neuromata.neural.readouts import read_start, read_states, start_states

_OFF_SAMPLE = 1e-6


@dataclass(frozen=True, eq=False)
class Pool:
    """Points 0 to n − 1 lie on the words, the start first. Point n + i·K + k follows i on k."""

    points: Floats
    facts: Ints
    labels: Ints
    """(n, K): what is read out after each step."""
    weights: Floats
    """(n, K): how much each step counts."""
    first_label: int

    @classmethod
    def gather(
        cls, network: Network, sketch: Sketch, words: Ints, decay: float, own_words: bool
    ) -> "Pool":
        """A prefix counts `decay` less per symbol, as drift grows with length.

        A step counts once more for each word that takes it, so the ways into deep states are not
        outvoted. With `own_words`, the steps that the words do not take count for next to nothing.
        """
        inputs, first = len(network.inputs), read_start(network)
        vectors, facts, taken, decays = (
            [start_states(network, 1)],
            [own_facts(network, first)],
            [],
            [1.0],
        )
        nodes = np.zeros(len(words), int)
        for column in words.T:
            going = (column >= 0) & (nodes >= 0)
            cells = nodes[going] * inputs + column[going]
            taken.append(np.bincount(cells, minlength=len(vectors[-1]) * inputs))
            distinct, children = np.unique(cells, return_inverse=True)
            nodes[:], nodes[going] = NONE, children
            if not len(distinct):
                break
            vectors.append(network.step(vectors[-1][distinct // inputs], distinct % inputs))
            facts.append(own_facts(network, read_states(network, vectors[-1])))
            decays += [max(decays[-1] * decay, 1e-12)] * len(distinct)
        else:
            taken.append(np.zeros(len(vectors[-1]) * inputs, int))
        sources = np.vstack(vectors)
        weights = np.tile(np.array(decays)[:, None], inputs)
        weights *= np.concatenate(taken).reshape(-1, inputs) + (_OFF_SAMPLE if own_words else 1)
        following = network.step(
            sources.repeat(inputs, axis=0), np.tile(np.arange(inputs), len(sources))
        )
        reading = read_states(network, following)
        points = np.vstack([sketch(sources), sketch(following)])
        if not np.abs(points).max() < 1e15:
            raise NeuromataError(
                "the network's hidden vectors overflow, so they cannot be clustered"
            )
        return cls(
            points,
            np.concatenate([*facts, own_facts(network, reading)]),
            reading.labels.reshape(-1, inputs),
            weights,
            int(first.labels[0]),
        )

    @property
    def sources(self) -> int:
        return len(self.labels)

    def script(self, clusters: Ints) -> AnswerTable:
        """Each cluster's transitions by weighted majority. Clusters must not mix `facts`."""
        count, inputs = int(clusters.max()) + 1, self.labels.shape[1]
        cells = (clusters[: self.sources, None] * inputs + np.arange(inputs)).ravel()
        successors, weights = clusters[self.sources :], self.weights.ravel()
        # A cluster that only successors fell into has no transitions, so it cannot be a target.
        populated = np.bincount(clusters[: self.sources], minlength=count) > 0
        targets = majority(cells, successors, weights * populated[successors], count * inputs)
        targets = np.where(populated[targets], targets, clusters[0])
        facts = np.zeros(count, int)
        facts[clusters] = self.facts
        low = int(self.labels.min())
        agreeing = self.facts[self.sources :] == facts[targets[cells]]
        labels = low + majority(
            cells, self.labels.ravel() - low, weights * agreeing, count * inputs
        )
        if (self.facts[self.sources :] == self.labels.ravel()).all():
            labels = facts[targets]
        targets[Reading.of(labels).output < SILENT] = NONE
        shape = count, inputs
        return AnswerTable(
            targets.reshape(shape),
            labels.reshape(shape),
            int(clusters[0]),
            self.first_label,
            inputs,
        )


def votes(cells: Ints, choices: Ints, weights: Floats, count: int) -> Array:
    width = int(choices.max()) + 1
    return np.bincount(cells * width + choices, weights, count * width).reshape(count, width)


def majority(cells: Ints, choices: Ints, weights: Floats, count: int) -> Ints:
    return np.asarray(votes(cells, choices, weights, count).argmax(axis=1))
