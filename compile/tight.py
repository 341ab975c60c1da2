"""The smallest gain that can be proved for one machine."""

from neuromata.automata.machine import Deterministic
from neuromata.compile.encoding import encode
from neuromata.compile.proof import invariants
from neuromata.compile.proof.checker import flaw
from neuromata.compile.script import Script
from neuromata.neural.compiled import CompiledNetwork
from neuromata.neural.sigmoids import Sigmoid

_DECIMALS = 2


def tightest(
    machine: Deterministic, safe_gain: float, bands: tuple[float, float], sigmoid: Sigmoid
) -> CompiledNetwork:
    """Bisect below a gain that is known to be safe. Only a checked proof lowers the result."""
    best = encode(machine, safe_gain, bands, sigmoid)
    script = Script.of(invariants.wiring(best).machine(best), best)
    unfolded = list(invariants.histories(script, best.units))[-1:]

    def provable(network: CompiledNetwork) -> bool:
        if flaw(network, script, invariants.find_bands(network)) is None:
            return True
        found = [invariants.boxes_by_history(network, script, each) for each in unfolded]
        return any(boxes is not None and flaw(network, script, boxes) is None for boxes in found)

    too_low = 0.0
    while too_low < (gain := round((too_low + best.gain) / 2, _DECIMALS)) < best.gain:
        if provable(network := encode(machine, gain, bands, sigmoid)):
            best = network
        else:
            too_low = gain
    return best
