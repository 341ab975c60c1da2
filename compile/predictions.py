"""A language model's scores for the next symbol, before each event of many words."""

from collections.abc import Iterator

import numpy as np

from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.events import NUMBERS_PER_BATCH, Events
from neuromata.neural.network import Network, scores_of, start_states
from neuromata.neural.word_model import WordModel


def predictions(network: Network, events: Events) -> Iterator[tuple[Ints, Floats]]:
    """Yield batches of places in `events`, with the predictor's scores just before each."""
    if isinstance(network, WordModel) and network.stepwise:
        for _, places in events.by_length(len(network.outputs)):
            scores = network.evaluate(events.codes[places[:, :-1]]).scores
            yield places.ravel(), scores.reshape(places.size, -1)
        return
    size = max(1, NUMBERS_PER_BATCH // (len(network.start()) + len(network.outputs)))
    for places in np.array_split(events.starts, len(events.ends) // size + 1):
        states = start_states(network, len(places))
        while places.size:
            yield places, scores_of(network, states)
            going = events.codes[places] < len(network.inputs)
            if (places := places[going] + 1).size:
                states = network.step(states[going], events.codes[places - 1])


def normalised(scores: Floats) -> Floats:
    """Return a predictor's scores as distributions over its inputs and the end."""
    scores = scores.astype(np.float64)
    sums = np.einsum("ij->i", scores)[:, None]  # on short rows, several times as fast as `sum`
    if not (np.isfinite(sums).all() and (sums > 0).all() and scores.min(initial=0) >= 0):
        raise NeuromataError(
            "a predictor's scores must be probabilities, but some are negative, NaN or all zero"
        )
    return np.asarray(scores / sums)
