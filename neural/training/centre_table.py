"""A clustered network read as a table from (centre, input) to centre, and written back.

When the network takes the most probable centre, its state is always a centre. Gradient descent
finds the structure of that table but leaves stray edges and duplicate states, which the edge search
of `automata/learning` removes.
"""

from dataclasses import replace

import numpy as np

from neuromata.automata.arrays import Array, Bools, Floats, Ints
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.learning.description import DescriptionLength, Hypothesis
from neuromata.neural.architectures.second_order import Codebook, SecondOrderNetwork


class CentreTable:
    """The `table` of a network with a codebook, with a state for each centre. The start is 0."""

    def __init__(self, network: SecondOrderNetwork, measure: DescriptionLength) -> None:
        assert network.codebook is not None
        self.network, self.measure = network, measure
        first = (network.codebook.centres == network.initial_state).all(axis=1).argmax()
        order = np.arange(len(network.codebook.centres))
        order[[0, first]] = first, 0
        self.book = _rows(network.codebook, order)
        sums = _layer(network.state_weights, network.state_bias, self.book.centres)
        images = network.sigmoid(sums).astype(np.float32).reshape(-1, network.units)
        self._merits = self.book.merits(images).reshape(len(order), -1, len(order))
        self.table = measure.of(self._targets(True))
        scores = _layer(network.output_weights, network.output_bias, self.book.centres)
        scores = scores.reshape(-1, scores.shape[-1])
        self._classes = (
            (scores[:, 0] > 0).astype(int) if network.is_acceptor else scores.argmax(axis=1)
        )

    def errors(self, live: Bools | bool = True) -> int:
        """Return the network's own errors, if only the `live` centres were left."""
        tally = self.measure.of(self._targets(live)).tally
        return int(tally.sum() - tally[np.arange(len(tally)), self._classes].sum())

    def _targets(self, live: Bools | bool) -> Ints:
        return np.asarray(np.where(live, self._merits, -np.inf).argmax(axis=2))

    def pruned(self) -> SecondOrderNetwork:
        """Return the network without the centres that it can spare, trying the least used first."""
        live, fewest = np.ones(len(self._merits), bool), self.errors()
        for centre in np.tile(np.argsort(self.table.visits, kind="stable"), 2):
            if centre and live[centre]:
                live[centre] = False
                count = self.errors(live)
                live[centre], fewest = count > fewest, min(count, fewest)
        return self.network.replace(codebook=_rows(self.book, live))

    def realizing(self, table: Hypothesis) -> SecondOrderNetwork:
        """Return a network that runs this table on the centres, by the least change of weights."""
        network, kept = self.network, table.in_use
        targets = (kept.cumsum() - 1)[table.targets[kept]]
        centres, count = self.book.centres[kept].astype(float).clip(0.02, 0.98), len(targets)
        extra = 0
        if count > network.units or np.linalg.svd(centres, compute_uv=False)[-1] < 0.1:
            # Too few units to tell these centres apart linearly, so each gains one of its own.
            centres, extra = np.hstack([centres, 0.02 + 0.96 * np.eye(count)]), count
        inverse = np.linalg.pinv(centres)

        def corrected(weights: Floats, bias: Floats, wanted: Floats) -> Floats:
            change = np.tensordot(inverse, wanted - _layer(weights, bias, centres), 1)
            return weights + np.moveaxis(change, -1, 0)

        state_weights = np.pad(network.state_weights, [(0, extra), (0, extra), (0, 0)])
        state_bias = np.pad(network.state_bias, [(0, extra), (0, 0)])
        widening = [(0, 0), (0, extra), (0, 0)][: network.output_weights.ndim]
        head = np.pad(network.output_weights, widening), network.output_bias
        wanted = self._wanted_scores(table)[kept]
        return network.replace(
            state_weights=corrected(state_weights, state_bias, _logit(centres[targets])),
            state_bias=state_bias,
            output_weights=corrected(*head, wanted),
            initial_state=centres[0],
            initial_scores=None,
            codebook=Codebook.plain(centres),
        )

    def _wanted_scores(self, table: Hypothesis) -> Floats:
        """Return the logits that give each slot its class. A prior breaks ties, or the network."""
        network, tally = self.network, table.tally.astype(float)
        if kind_of(network).predicts:
            shares = (tally + 1e-6) / (tally + 1e-6).sum(axis=1, keepdims=True)
            return _logit(shares.clip(1e-7, 1 - 1e-7))
        tie_breaks = self._classes.copy()
        if network.is_acceptor:
            # A state in which no example ends takes after the states that follow it.
            ahead = np.sign(tally[:, 1] - tally[:, 0])[table.targets].sum(axis=1)
            tie_breaks = np.where(ahead == 0, tie_breaks, ahead > 0)
        if (prior := self.measure.prior) is not None:
            tie_breaks[: len(prior.classes)] = prior.classes
        tally[np.arange(len(tally)), tie_breaks] += 0.5
        chosen = tally.argmax(axis=1)[:, None] == np.arange(tally.shape[1])
        scores = np.where(chosen[:, -len(network.output_bias) :], 4.0, -4.0)
        return scores.reshape(len(table.targets), *network.output_bias.T.shape)


def _rows(book: Codebook, rows: Array) -> Codebook:
    """Return the codebook of only these centres."""
    return replace(book, **{name: values[rows] for name, values in vars(book).items()})


def _layer(weights: Floats, bias: Floats, centres: Floats) -> Floats:
    """Return a layer's net inputs from each centre: [centre, input, unit], or [centre, unit]."""
    return np.tensordot(centres, np.moveaxis(weights, 0, -1), 1) + bias.T


def _logit(p: Floats) -> Floats:
    return np.log(p / (1 - p))
