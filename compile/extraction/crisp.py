"""Extraction where states are points or tight clusters, as in compiled and DOLCE networks."""

from dataclasses import replace

import numpy as np

from neuromata.automata.errors import LimitError
from neuromata.automata.kind_traits import kind_of
from neuromata.compile.extraction.breadth_first import explore
from neuromata.compile.extraction.candidates import Candidates, Found, by_merit
from neuromata.compile.extraction.probe import Probe
from neuromata.neural.network import Network
from neuromata.neural.readouts import memory_of, read_states, start_states

_EXACT_VECTORS, _EXACT_STEPS = 600, 150_000
_RADII = (0.4, 0.25, 0.12)
"""As shares of the hidden space's width."""
_TIGHT = 0.6
"""Clusters are tight if their spread is under this share of their separation."""


def exact(probe: Probe, candidates: Candidates) -> Found | None:
    """The network's own machine, if it only ever takes a few distinct states."""
    network, steps = probe.network, min(probe.max_steps, _EXACT_STEPS)
    most = min(probe.max_states, _EXACT_VECTORS, steps // max(probe.inputs, 1))
    # Not by `hidden`, which may lose something, as an LSTM's tanh(c) does.
    found = explore(network, lambda states: memory_of(network, states), 0, most)
    # Two states that predict the same next symbol may still give it different odds.
    return candidates.add(found.script, merge=network.kind != "predictor") if found else None


def tight(probe: Probe, candidates: Candidates) -> Found | None:
    """The machine of the breadth-first clusters, if they are crisp and the network agrees.

    Nothing else can follow ε-moves, so for those the best such machine has to do.
    """
    network, width = probe.network, _width(probe)
    units = network.hidden(start_states(network, 1)).shape[1]
    most = min(probe.max_states, probe.max_steps // max(probe.inputs, 1), 4 * units + 64)
    only_way, tried = kind_of(network).epsilon_moves, list[Found]()
    for radius in _RADII:
        if (found := explore(network, probe.sketch, radius * width + 1e-6, most)) is None:
            probe.exhausted = most < units and not tried
            break
        probe.steps += found.script.targets.size
        candidate = candidates.add(found.script)
        crisp = found.spread < _TIGHT * found.separation or as_if_compiled(candidate, network)
        if only_way or crisp:
            tried.append(replace(candidate, error=probe.error_on_long_words(candidate.script)))
            if not tried[-1].error:
                return candidate
    if only_way and not tried:
        raise LimitError(
            f"the network's states do not close within {most:,} clusters; it may not be "
            "finite-state, or --max-states (max_states=) is too low"
        )
    return by_merit(tried)[0] if only_way else None


def as_if_compiled(found: Found, network: Network) -> bool:
    """Whether there is nearly a state for each unit."""
    return bool(found.size > network.hidden(start_states(network, 1)).shape[1] / 2)


def _width(probe: Probe) -> float:
    """Roughly the greatest distance between the hidden vectors of short words."""
    network = probe.network
    vectors, seen = start_states(network, 64), [probe.sketch(start_states(network, 1))]
    for column in probe.uniform(64, 6).T:
        lines = np.where(read_states(network, vectors).advance, column, probe.inputs)
        seen.append(probe.sketch(vectors := network.step(vectors, lines)))
    points = np.vstack(seen)
    return float(max(np.linalg.norm(points - points[n], axis=1).max() for n in (0, -1)))
