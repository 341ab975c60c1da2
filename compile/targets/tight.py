"""Finding the smallest gain at which one machine's second-order network can be proved right."""

import logging
import time
from contextlib import suppress

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.machine import Deterministic
from neuromata.compile.proof.search.attempts import NoInvariant
from neuromata.compile.proof.search.bands import by_bands, wiring
from neuromata.compile.proof.search.histories import by_history
from neuromata.compile.proof.trusted.checker import flaw
from neuromata.compile.proof.trusted.compiled import CompiledEnclosure
from neuromata.compile.proof.trusted.machines import answers_due
from neuromata.compile.targets.h_scheme import encode
from neuromata.compile.translation import machine_of
from neuromata.neural.architectures.compiled import CompiledNetwork
from neuromata.neural.sigmoids import Sigmoid

_DECIMALS = 2
_QUIET_SECONDS = 2.0
"""A search that takes longer logs each gain that it tries."""


def tightest(
    machine: Deterministic, safe_gain: float, bands: tuple[float, float], sigmoid: Sigmoid
) -> CompiledNetwork:
    """Return the network of the least gain that has a checked proof, by bisecting a safe one."""
    best, too_low, began = encode(machine, safe_gain, bands, sigmoid), 0.0, time.perf_counter()
    table = answers_due(machine_of(wiring(best), best), best.outputs)
    while too_low < (gain := round((too_low + best.gain) / 2, _DECIMALS)) < best.gain:
        if _is_provable(network := encode(machine, gain, bands, sigmoid), table):
            best = network
        else:
            too_low = gain
        if time.perf_counter() - began > _QUIET_SECONDS:
            message = "the tight gain is above %.2f and at most %.2f"
            logging.getLogger("neuromata").info(message, too_low, best.gain)
    return best


def _is_provable(network: CompiledNetwork, table: AnswerTable) -> bool:
    """Say whether a proof holds by the bands, or by the longest history that `verify` tries."""
    step = CompiledEnclosure(network, portable=True)
    for attempt in [*by_bands(step, table, 0), *list(by_history(step, table, 0))[-1:]]:
        with suppress(NoInvariant), np.errstate(all="ignore"):
            if flaw(step, attempt.find(), table) is None:
                return True
    return False
