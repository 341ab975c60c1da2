"""The smallest gain that can be proved for one machine."""

from neuromata.automata.machine import Deterministic
from neuromata.compile.proof.search import invariants
from neuromata.compile.proof.trusted.checker import flaw
from neuromata.compile.targets.h_scheme import encode
from neuromata.compile.translation import machine_of, table_of
from neuromata.neural.architectures.compiled import CompiledNetwork
from neuromata.neural.sigmoids import Sigmoid

_DECIMALS = 2


def tightest(
    machine: Deterministic, safe_gain: float, bands: tuple[float, float], sigmoid: Sigmoid
) -> CompiledNetwork:
    """Bisect below a gain that is known to be safe. Only a checked proof lowers the result."""
    best = encode(machine, safe_gain, bands, sigmoid)
    table = table_of(machine_of(invariants.wiring(best), best), best)
    unfolded = list(invariants.histories(table, best.units))[-1:]

    def provable(network: CompiledNetwork) -> bool:
        if flaw(network, table, invariants.find_bands(network)) is None:
            return True
        found = [invariants.boxes_by_history(network, table, each) for each in unfolded]
        return any(boxes is not None and flaw(network, table, boxes) is None for boxes in found)

    too_low = 0.0
    while too_low < (gain := round((too_low + best.gain) / 2, _DECIMALS)) < best.gain:
        if provable(network := encode(machine, gain, bands, sigmoid)):
            best = network
        else:
            too_low = gain
    return best
