"""Where, along given words, a network leaves its table."""

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Ints
from neuromata.automata.tables import NONE
from neuromata.neural.network import Network
from neuromata.neural.readouts import read_start, read_states, start_states, traits_of

_BATCH_FLOATS = 4_000_000


def affordable(network: Network, length: int, wanted: int) -> int:
    """Fewer words than wanted, where words are long and the network is large."""
    return int(
        np.clip(2e8 // ((length + 1) * traits_of(network).step_cost), min(wanted, 4), wanted)
    )


def first_differences(network: Network, table: AnswerTable, words: Ints) -> Ints:
    """For each padded word, the symbols read when the network leaves the table, or `NONE`."""
    if read_start(network).labels[0] != table.first_label:
        return np.zeros(len(words), int)
    size = max(1, _BATCH_FLOATS // len(network.start()))
    parts = [_differences(network, table, words[n : n + size]) for n in range(0, len(words), size)]
    return np.concatenate(parts or [np.zeros(0, int)])


def _differences(network: Network, table: AnswerTable, words: Ints) -> Ints:
    words = np.pad(words, ((0, 0), (0, 1)), constant_values=NONE)
    result = np.full(len(words), NONE)
    rows, read = np.arange(len(words)), np.zeros(len(words), int)
    vectors, states = start_states(network, len(words)), np.full(len(words), table.start)
    while True:
        moving = table.moving[states]
        lines = np.where(moving, table.inputs, words[rows, read])
        if not (going := (lines >= 0) & (states >= 0)).all():
            rows, read, vectors, states = rows[going], read[going], vectors[going], states[going]
            moving, lines = moving[going], lines[going]
        if not len(rows):
            return result
        vectors, read = network.step(vectors, lines), read + ~moving
        wrong = read_states(network, vectors).labels != table.labels[states, lines]
        result[rows[wrong]] = read[wrong]
        states = np.where(wrong, NONE, table.targets[states, lines])
