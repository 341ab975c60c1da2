"""A second-order network whose output units are a probabilistic DFA's next-symbol probabilities.

State units follow the H-weight scheme. Output unit m has the weight logit(p[j, m]) from state
unit j, so it shows p[j, m] when unit j is 1 and the others are 0. How near they come:

1. Suppose that the current unit is at least 1 − 3·10⁻⁷ and the others at most δ = 2·e⁻ᴴ. With
   fewer than 10⁵ units and H = 30, each net input is then within 10⁻⁴ of ±H, so the same holds
   after the step, the sigmoid's error (`neural.rounding`) included. Errors never add up.
2. With weights of at most L = 50, an output's net input is off by at most L·3·10⁻⁷ for the current
   unit, L·10⁵·δ for the others, and 2·L·2⁻²⁴ for float32: 2.2·10⁻⁵ in all. The logarithm of the
   logistic function has a slope below 1, so that bounds the output's relative error too.
3. The sigmoid adds a relative 10⁻⁵, and dividing by the outputs' sum doubles the total.
"""

import numpy as np

from neuromata.automata.alphabet import fresh_name
from neuromata.automata.kind_traits import END
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic
from neuromata.neural.architectures.second_order import SecondOrderNetwork

RELATIVE_TOLERANCE = 1e-4
ABSOLUTE_TOLERANCE = 1e-21
"""After any word, each probability p comes out within RELATIVE·p + ABSOLUTE."""

_GAIN = 30.0
# e⁻⁵⁰ stands in for 0. The kernels' sigmoid keeps its relative accuracy that far down.
_LARGEST_LOGIT = 50.0


def compile_predictor(
    machine: Deterministic, limits: Limits = DEFAULT_LIMITS
) -> SecondOrderNetwork:
    """Return a next-symbol predictor with a unit for each state. It skips an impossible symbol.

    >>> from neuromata import ProbabilisticDFA
    >>> network = compile_predictor(ProbabilisticDFA({"p": {"a": ("p", 0.75)}}))
    >>> [round(p, 5) for p in network.readout(network.start()[None])[0].tolist()]
    [0.75, 0.25]

    Raises:
        LimitError: if the network would have too many weights.
    """
    tables, table = machine.tables, machine.tables.probabilities
    assert table is not None
    count, width = tables.targets.shape
    size = count * (count * width + width + 1)
    limits.check("dense_weights", size, f"this predictor has {size:,} weights")
    sources, symbols = np.indices(tables.targets.shape)
    state_weights = np.full((count, count, width), -_GAIN, np.float32)
    state_weights[np.where(tables.targets >= 0, tables.targets, sources), sources, symbols] = _GAIN
    with np.errstate(divide="ignore"):
        logits = np.log(table) - np.log1p(-table.clip(max=1))
    return SecondOrderNetwork(
        inputs=machine.inputs,
        outputs=(*machine.inputs, fresh_name(END, machine.inputs)),
        kind="predictor",
        state_weights=state_weights,
        output_weights=logits.T.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT),
        initial_state=np.eye(1, count, tables.start)[0],
        unit_names=machine.states,
    )
