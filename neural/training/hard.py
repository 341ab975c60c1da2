"""The hard network as a table: judging it by description length, pruning it and mending it.

With hard MAP, the state is always a centre, so the network is a table from (centre, input) to
centre. Gradient descent finds the structure of that table but leaves stray edges and duplicate
states. Trying single changes removes both, and the result is written back into the weights.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from neuromata.automata.arrays import Array, Bools, Floats, Ints
from neuromata.automata.kind_traits import kind_of
from neuromata.neural.architectures.second_order import Codebook, SecondOrderNetwork
from neuromata.neural.kernels import repair as kernels
from neuromata.neural.training.prefix_tree import PrefixTree

# A Beta prior on the share of wrong labels: rare, but of no fixed size.
_NOISE_PRIOR = 0.5, 50.0
_TRUSTED_ERROR_BITS = 1e4
_EDIT_BITS = 4.0
_SWEEPS = 12


@dataclass(frozen=True, eq=False)
class Prior:
    """A roughly right machine: its targets, with the start as state 0, and its classes."""

    targets: Ints
    classes: Ints


@dataclass(frozen=True, eq=False)
class Table:
    """`targets[i, k]` is the centre after centre i and input k. Centre 0 is the start."""

    targets: Ints
    usage: kernels.Usage
    bits: float

    @property
    def states(self) -> int:
        return int(np.count_nonzero(self.usage.visits))

    @property
    def errors(self) -> int:
        return int(self.usage.tally.sum() - self.usage.tally.max(axis=1).sum())


class Judge:
    """Prices tables against one sample."""

    def __init__(
        self, tree: PrefixTree, most_states: int, prior: Prior | None = None, state_price: float = 1
    ) -> None:
        self.tree, self.prior = tree, prior
        nodes, classes = np.nonzero(tree.counts)
        offsets = np.searchsorted(nodes, np.arange(len(tree.parents) + 1))
        self._evidence = kernels.Evidence(
            tree.parents,
            tree.symbols,
            offsets,
            classes.copy(),
            tree.counts[nodes, classes],
            tree.on_edges,
        )
        width, choices = len(tree.inputs), tree.counts.shape[1]
        known = prior or Prior(np.zeros((0, width), np.int32), np.zeros(0, np.int32))
        # A target for each edge and a class for each slot, less the ways to number the states.
        sizes = np.arange(1, most_states + 1)
        edges = (
            sizes * width * np.log2(sizes + len(known.targets))
            - np.log2(sizes).cumsum()
            + np.log2(sizes)
        )
        labels = sizes * (width if tree.on_edges else 1) * math.log2(choices)
        # Errors one by one, each dearer the fewer came before: which ones, and what they should be.
        before, (a, b) = np.arange(tree.size), _NOISE_PRIOR
        each = np.log2((tree.size - before - 1 + b) / (before + a)).clip(0.1) + math.log2(
            max(choices - 1, 1)
        )
        errors = np.zeros(0) if tree.kind == "predictor" else np.append(0, each.cumsum())
        self._prices = kernels.Prices(
            state_price * np.append(0, edges + labels),
            errors,
            _EDIT_BITS,
            known.targets,
            known.classes,
        )
        self._trusting = self._prices._replace(errors=np.arange(len(errors)) * _TRUSTED_ERROR_BITS)

    def table(self, targets: Ints) -> Table:
        targets = np.array(targets, np.int32, order="C")
        slots = targets.size if self.tree.on_edges else len(targets)
        shapes = len(self.tree.parents), len(targets), (slots, self.tree.counts.shape[1])
        usage = kernels.Usage(*(np.zeros(shape, np.int32) for shape in shapes))
        kernels.run_table(self._evidence, targets, usage)
        return Table(targets, usage, kernels.description_length(targets, usage, self._prices))

    def mend(self, table: Table, trust_labels: bool) -> Table:
        """Move single edges and merge states, rarest first, for as long as that saves bits."""
        table = self.table(table.targets)
        prices, visits = self._trusting if trust_labels else self._prices, table.usage.visits
        for _ in range(_SWEEPS):
            changed = False
            for state in np.argsort(visits, kind="stable"):
                if visits[state]:
                    changed |= self._redirect(table, np.argwhere(table.targets == state), prices)
            for state in np.argsort(-visits, kind="stable"):
                for symbol in range(table.targets.shape[1] if visits[state] else 0):
                    changed |= self._redirect(table, np.array([[state, symbol]]), prices)
            if not changed:
                break
        return self.table(table.targets)

    def without(self, targets: Ints, state: int) -> Table:
        """The table with this state merged into whichever other one fits best."""
        table = self.table(targets)
        free = self._prices._replace(
            states=np.where(np.arange(len(targets) + 1) < table.states, 0, 1e9)
        )
        self._redirect(table, np.argwhere(targets == state), free)
        return self.table(table.targets)

    def _redirect(self, table: Table, edges: Ints, prices: kernels.Prices) -> bool:
        usage = table.usage
        # Where the examples leave a choice, guess the busiest state, often a sink, and then a loop.
        visits = usage.visits.astype(float)
        visits[edges[:1, 0]] = np.maximum(visits[edges[:1, 0]], visits.max() - 0.5)
        popular = np.argsort(-visits, kind="stable")
        choices = popular[self.in_use(table)[popular]]
        trial = kernels.Usage(usage.states, np.empty_like(usage.visits), np.empty_like(usage.tally))
        arguments = (
            np.ascontiguousarray(edges),
            choices,
            usage,
            prices,
            trial,
            np.empty_like(usage.states),
        )
        return len(edges) > 0 and kernels.redirect(self._evidence, table.targets, *arguments)

    def in_use(self, table: Table) -> Bools:
        known = 0 if self.prior is None else len(self.prior.targets)
        return (table.usage.visits > 0) | (np.arange(len(table.targets)) < known)


class HardNetwork:
    """A network with a codebook, seen from its centres. The start is its first centre."""

    def __init__(self, network: SecondOrderNetwork, judge: Judge) -> None:
        assert network.codebook is not None
        self.network, self.judge = network, judge
        first = (network.codebook.centres == network.initial_state).all(axis=1).argmax()
        order = np.arange(len(network.codebook.centres))
        order[[0, first]] = first, 0
        self.book = _rows(network.codebook, order)
        self._sums = _layer(network.state_weights, network.state_bias, self.book.centres)
        images = network.sigmoid(self._sums).astype(np.float32).reshape(-1, network.units)
        self._merits = self.book.merits(images).reshape(len(order), -1, len(order))
        self.table = judge.table(self._targets(True))
        scores = _layer(network.output_weights, network.output_bias, self.book.centres)
        scores = scores.reshape(-1, scores.shape[-1])
        self._classes = (
            (scores[:, 0] > 0).astype(int) if network.is_acceptor else scores.argmax(axis=1)
        )

    def errors(self, live: Bools | bool = True) -> int:
        """The network's own errors, if only the `live` centres were left."""
        tally = self.judge.table(self._targets(live)).usage.tally
        return int(tally.sum() - tally[np.arange(len(tally)), self._classes].sum())

    def _targets(self, live: Bools | bool) -> Ints:
        return np.asarray(np.where(live, self._merits, -np.inf).argmax(axis=2))

    def pruned(self) -> SecondOrderNetwork:
        """Delete centres, least used first, as long as the errors do not grow."""
        live, fewest = np.ones(len(self._merits), bool), self.errors()
        for centre in np.tile(np.argsort(self.table.usage.visits, kind="stable"), 2):
            if centre and live[centre]:
                live[centre] = False
                count = self.errors(live)
                live[centre], fewest = count > fewest, min(count, fewest)
        return self.network.replace(codebook=_rows(self.book, live))

    def realizing(self, table: Table) -> SecondOrderNetwork:
        """The network on the table's states, with the least change of weights that makes it so."""
        network, kept = self.network, self.judge.in_use(table)
        # An edge that no example takes keeps the network's own choice, among what is left.
        fallback = self._targets(kept)
        targets = (kept.cumsum() - 1)[np.where(kept[table.targets], table.targets, fallback)[kept]]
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

    def _wanted_scores(self, table: Table) -> Floats:
        """Logits of the frequencies seen. A prior breaks ties, or else the network."""
        network, tally = self.network, table.usage.tally.astype(float)
        if kind_of(network).predicts:
            shares = (tally + 1e-6) / (tally + 1e-6).sum(axis=1, keepdims=True)
            return _logit(shares.clip(1e-7, 1 - 1e-7))
        leaning = self._classes.copy()
        if network.is_acceptor:
            # A state in which no example ends takes after the states that follow it.
            ahead = np.sign(tally[:, 1] - tally[:, 0])[table.targets].sum(axis=1)
            leaning = np.where(ahead == 0, leaning, ahead > 0)
        if (prior := self.judge.prior) is not None:
            leaning[: len(prior.classes)] = prior.classes
        tally[np.arange(len(tally)), leaning] += 0.5
        chosen = tally.argmax(axis=1)[:, None] == np.arange(tally.shape[1])
        scores = np.where(chosen[:, -len(network.output_bias) :], 4.0, -4.0)
        return scores.reshape(len(table.targets), *network.output_bias.T.shape)


def _rows(book: Codebook, rows: Array) -> Codebook:
    return replace(book, **{name: values[rows] for name, values in vars(book).items()})


def _layer(weights: Floats, bias: Floats, centres: Floats) -> Floats:
    """Net inputs from each centre: [centre, input, unit], or [centre, unit]."""
    return np.tensordot(centres, np.moveaxis(weights, 0, -1), 1) + bias.T


def _logit(p: Floats) -> Floats:
    return np.log(p / (1 - p))
