"""Finding the bands of Ñeco et al., which prove a compiled network of any size.

The bands are two numbers: the unit of the current state stays above one, and all others below the
other.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.tables import NONE
from neuromata.compile.proof.search.attempts import NoInvariant, ProofAttempt
from neuromata.compile.proof.trusted.compiled import Bands, CompiledEnclosure
from neuromata.neural.architectures.compiled import CompiledNetwork
from neuromata.neural.decoding import Reading
from neuromata.neural.network import read_start

_MOST_ROUNDS = 30_000
"""As the gain nears the bound, the bands take ever more rounds to settle."""


def wiring(network: CompiledNetwork) -> AnswerTable:
    """Return the table that the network would follow if its units were exactly 0 and 1."""
    feeds, controls = network.feeds.T, network.controls
    on = {name: feeds[:, 2 + controls.index(name)] >= 0 for name in controls}
    everywhere = np.ones_like(feeds[:, 0], bool)
    advance, defined = on.get("advance", everywhere), on.get("defined", everywhere)
    if network.is_acceptor:
        output = accepting = feeds[:, 1] >= 0
    else:
        output = np.maximum(feeds[:, 1] - network.units, NONE)
        accepting = on.get("accepting", everywhere) & advance
    labels = Reading(output.astype(int), accepting.astype(bool), advance).labels
    start, first = int(network.initial_state.argmax()), int(read_start(network).labels[0])
    return AnswerTable(
        np.where(defined, feeds[:, 0], NONE), labels, start, first, len(network.inputs)
    )


def by_bands(step: Any, table: AnswerTable, budget: int) -> Iterator[ProofAttempt]:
    """Try the bands. It takes no budget."""
    yield ProofAttempt("the paper's bands", partial(_settled_bands, step))


def _settled_bands(step: CompiledEnclosure) -> Bands:
    """Widen the initial state's bands until a step stays within them."""
    x = np.sort(step.start.low[0])
    bands = Bands(x[:-1].max(initial=0), x[-1])
    for _ in range(_MOST_ROUNDS):
        after = bands.after_step(step)
        if after.low <= bands.low and after.high >= bands.high:
            return bands
        if not after.low < after.high:
            break
        # A little further than needed, or they would creep towards their limit for ever.
        bands = Bands(max(bands.low, after.low * (1 + 1e-6)), min(bands.high, after.high - 1e-7))
    raise NoInvariant("at this gain, the worst case and its rounding break them")
