"""How a Mamba or a DeltaNet holds a cascade's moves in its stream, and looks up the next ones.

Every feature is a small whole number, and every weight is one times a power of two. So no sum or
product is ever rounded, and the networks are exact at any length. docs/architectures.md goes
through each operation.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from neuromata.automata.arrays import Floats
from neuromata.automata.cascade.decomposition import Cascade, skeleton_of
from neuromata.compile.targets.answers import HOLDS, AnswerCode
from neuromata.compile.targets.features import FeatureBlocks, binary, bit_count, bits_of
from neuromata.compile.targets.moves import Move, Table, Value, moves_of
from neuromata.compile.targets.options import Options
from neuromata.compile.targets.steps import StepTable

SCALE = 128.0
"""The scale of every gate. On multiples of it, SiLU and softplus are exactly ReLU in float32."""

_MIXING_ROUNDS = 4
"""A feature spreads over up to 4⁴ units, in sixteenths, for which bfloat16 has the digits."""
_FILLER_LOGIT = 1024
"""More than the logarithm of any float64, so it beats each answer's logit."""

_HOLDS = {
    "one": "1, in place of biases",
    "level": "in binary, the height of the level that the move is for; 0 once all are done",
    "table": "in binary, which of that level's tables gives the next move",
    "reset": "1 if the move resets the register",
    "positions": "for each dial, the one that the move resets it to, or two that a DeltaNet swaps",
    "new": "in binary, each dial's position after the symbol, between a level's two layers",
    "old": "the same before the symbol, within a level's second layer",
    "last": "1 at the first token and at the last token of each symbol",
    "phase": "in binary, which filler this is; 0 for other tokens",
    **HOLDS,
    "spare": "noise that depends on the token, and that nothing reads",
}


class Gate(NamedTuple):
    """An AND for one row of a table. It writes the next move.

    With a `phase`, it writes only the swaps that the token of that number within a symbol makes.
    """

    table: int
    value: Value
    reads_new: bool
    move: Move
    phase: int | None = None


class CascadePlan:
    """The features and the gates of each level, which are known before any weight exists.

    A DeltaNet has its `registers_in_stream`. A Mamba keeps them in its channels' states.
    """

    def __init__(self, cascade: Cascade, options: Options, registers_in_stream: bool) -> None:
        self.cascade, self._options = cascade, options
        answers = AnswerCode.of(cascade.machine, StepTable.of(cascade.machine))
        self.moves = moves_of(cascade, answers.of_step, options.limits)
        self.tables = self.moves.tables or {1: []}  # `transformers` needs a layer
        self._roots = [self.moves.first, *self.moves.of_inputs]
        handed = (move for level in self.tables.values() for t in level for _, move in t.rows)
        self.stride = max(1, *map(_swap_count, (*self._roots, *handed)))
        """The number of tokens for each symbol: one for each swap of the longest permutation."""
        self.answers = answers.with_fillers(self.stride - 1)
        if self.stride > 1:
            # Fillers must know their symbol. A new top level has a table for each symbol, and the
            # fillers fetch its number.
            top, tables = max(self.tables) + 1, [Table((((), root),)) for root in self._roots]
            self.tables = {top: tables} | self.tables
            self._roots = [Move(top, number) for number in range(len(tables))]
        values = [value for tiles in self.moves.values for value in tiles]
        self.dials: list[int] = np.max(values or [(1,)], axis=0).tolist()
        """The number of positions of each dial."""
        bits = sum(size.bit_length() for size in self.dials)
        registers = {"new": bits, "old": bits, "last": 1, "phase": bit_count(self.stride)}
        sizes = {
            "one": 1,
            "level": max(self.tables).bit_length(),
            "table": bit_count(max(map(len, self.tables.values()))),
            "reset": 1,
            "positions": sum(self.dials),
            **(registers if registers_in_stream else {}),
            "state": bit_count(len(cascade.states)),
            "answer": answers.size,
        }
        least = sum(sizes.values())
        self.features = FeatureBlocks(sizes | {"spare": options.width_from(least) - least})
        self.width = self.features.count
        if options.mix:  # the ground truth lists the basis, at eight times a weight's memory
            room = 8 * self.width**2
            options.limits.check("dense_weights", room, f"mixing takes {room:,} weights' memory")
        self.gates = {height: list(self._gates(tables)) for height, tables in self.tables.items()}

    def _gates(self, tables: list[Table]) -> Iterator[Gate]:
        for number, table in enumerate(tables):
            for value, move in table.rows:
                yield (gate := Gate(number, value, table.reads_new, move))
                if self.stride > 1:
                    yield from (gate._replace(phase=phase) for phase in range(_swap_count(move)))

    @property
    def most_gates(self) -> int:
        """The most rows that `lookup` returns for any level."""
        return max(map(len, self.gates.values())) + 1 + sum(self.dials)

    def lookup(self, height: int) -> tuple[Floats, Floats]:
        """Return the patterns and writes of a level's gates, which replace its move by the next.

        A pattern is +1 where a feature must be on and −1 where it must be off. The caller adds the
        register's value. Further gates follow `gates[height]`, and clear `reset` and `positions`.
        """
        gates, features = self.gates[height], self.features
        level = binary([height], features.sizes["level"])
        tables = binary([gate.table for gate in gates], features.sizes["table"])
        patterns = features.placed(table=2 * tables - 1, level=2 * level - 1)
        writes = self._codes([gate.move for gate in gates])
        writes -= features.placed(table=tables, level=level)
        for row, gate in enumerate(gates):
            if gate.phase is not None:
                phase = binary(gate.phase, features.sizes["phase"])
                patterns[row, features.blocks["phase"]] = 2 * phase - 1
                writes[row] = 0
                writes[row, self._swapped(gate.move, gate.phase)] = 1
        control = features.selected("reset", "positions")
        clearing = control + features.placed(level=2 * level - 1)
        return np.vstack([patterns, clearing]), np.vstack([writes, -control])

    def _codes(self, moves: Sequence[Move]) -> Floats:
        """Return the features for each move, without the swaps that have gates of their own."""
        features, states = self.features, len(self.cascade.states)
        heights = np.array([move.height for move in moves], int)
        tables = np.array([move.table for move in moves], int)
        rows = features.placed(
            level=binary(heights, features.sizes["level"]),
            table=binary(tables * (heights > 0), features.sizes["table"]),
        )
        entered, answers = np.array(self.moves.outcomes)[tables[heights == 0]].T
        rows[heights == 0] = features.placed(
            state=bits_of(entered, states), answer=self.answers.codes[answers]
        )
        for row, move in zip(rows, moves, strict=True):
            if move.reset:
                row[features.blocks["reset"]] = 1
                row[[self.position(*each) for each in enumerate(move.reset)]] = 1
            elif move.swaps and self.stride == 1:
                row[self._swapped(move, 0)] = 1
        return rows

    def _swapped(self, move: Move, phase: int) -> list[int]:
        """Return the features of the positions that a move swaps in this phase."""
        due = ((dial, each[phase]) for dial, each in enumerate(move.swaps) if phase < len(each))
        return [self.position(dial, position) for dial, pair in due for position in pair]

    def position(self, dial: int, position: int) -> int:
        """Return the number of the feature that stands for this position of this dial."""
        return int(self.features.blocks["positions"].start) + sum(self.dials[:dial]) + position - 1

    def scores(self, patterns: Floats) -> Floats:
        """Return weights that give 1 where a pattern matches, and a lower whole number if not."""
        return patterns + self.features.placed(one=1 - (patterns > 0).sum(axis=1, keepdims=True))

    def embedding(self) -> Floats:
        """Return a row for each token, with its move. An output has none, and changes nothing."""
        vocabulary, features = self.answers.vocabulary, self.features
        inputs, fillers = list(vocabulary.inputs.values()), list(vocabulary.fillers)
        shape = len(vocabulary.tokens), features.sizes["spare"]
        noise = np.random.default_rng([self._options.seed, 1]).choice([-1, 1], shape)
        rows = features.placed(spare=noise, one=1)
        rows[[vocabulary.first, *inputs]] += self._codes(self._roots)
        if "last" in features.blocks:
            rows += features.selected("last")
        if fillers:
            phases = binary(np.arange(1, self.stride), features.sizes["phase"])
            rows[fillers] += features.placed(phase=phases) + self._codes(self._roots[:1])
            rows[[*inputs, *fillers[:-1]]] -= features.selected("last")
        return self.to_units(rows)

    def head(self) -> Floats:
        """Return the head. Within a symbol it predicts the next filler, so sampling adds them."""
        features, fillers = self.features, list(self.answers.vocabulary.fillers)
        rows = features.placed(answer=self.answers.head.T)
        if fillers:
            before = binary(np.arange(len(fillers)), features.sizes["phase"])
            rows[fillers] += _FILLER_LOGIT * self.scores(
                features.placed(phase=2 * before - 1, last=-1)
            )
        return self.to_units(rows)

    def to_units(self, rows: Floats) -> Floats:
        """Map rows from features to units. Mixing uses Hadamard matrices, which round nothing."""
        rows = rows.astype(np.float32)
        if not self._options.mix:
            return rows
        random = np.random.default_rng(self._options.seed)
        hadamard, stop = 0.5 - np.eye(4, dtype=np.float32), self.width // 4 * 4
        for _ in range(_MIXING_ROUNDS):
            rows = rows[:, random.permutation(self.width)]
            rows *= random.choice([-1, 1], self.width)
            rows[:, :stop] = (rows[:, :stop].reshape(-1, 4) @ hadamard).reshape(-1, stop)
        return rows

    def ground_truth(self, layers: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """Return what the stream and the registers hold, and the given account of the layers."""
        cascade, values = self.cascade, self.moves.values
        names, skeleton = self.answers.state_names, skeleton_of(cascade)
        members = [[names[state] for state in np.flatnonzero(row)] for row in skeleton.members]
        levels: dict[int, list[dict[str, Any]]] = {height: [] for height in self.moves.tables}
        for number, height in enumerate(skeleton.heights):
            if height in levels:
                tiles = [members[tile] for tile in skeleton.tiles[number]]
                listed = list(map(list, values[number]))
                levels[height].append({"states": members[number], "tiles": tiles, "values": listed})
        return {
            "blocks": self.features.ground_truth(_HOLDS),
            "layers": layers,
            "levels": [{"height": height, "sets": sets} for height, sets in levels.items()],
            "dials": self.dials,
            **self.answers.ground_truth(),
            "mixed": self._options.mix,
            **({"basis": self.to_units(np.eye(self.width)).tolist()} if self._options.mix else {}),
        }


def _swap_count(move: Move) -> int:
    return max(map(len, move.swaps), default=0)
