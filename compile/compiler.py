"""Compiling: check the options, and hand the machine to the module of its architecture."""

from typing import Any, Literal

from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.errors import NeuromataError
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Machine
from neuromata.compile.targets.options import Options
from neuromata.compile.targets.registry import target_named
from neuromata.neural.sigmoids import Sigmoid, sigmoid_named


def compile_machine(
    machine: Machine,
    gain: float | Literal["tight"] | None = None,
    *,
    architecture: str = "second-order",
    max_length: int | None = None,
    mix: bool = False,
    width: int | None = None,
    seed: int = 0,
    sigmoid: str | Sigmoid = "logistic",
    epsilon0: float | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Any:
    """Return a network that behaves as the machine does.

    >>> import neuromata as nm
    >>> network = compile_machine(nm.named_machine("login"), architecture="lstm")
    >>> network.run(["get"]) == nm.named_machine("login").run(["get"])
    True

    Args:
        gain: the weight H. By default the bound plus 2%, which is right on words of every
            length. "tight" finds the smallest that can be proved for a second-order network.
        architecture: "second-order", whose state unit i stands for `machine.states[i]`, or a
            stock "elman" RNN, "gru", "lstm", "transformer", "mamba" or "deltanet". The last two
            hold the minimal machine, and a Mamba only a counter-free one.
        max_length: the longest word that a transformer must answer, by default 256. The other
            architectures are right at every length.
        mix: spread the machine's state over all units, so that no unit shows it alone.
            The network's `ground_truth` then has the change of basis.
        width: the number of hidden units, if more than the machine needs.
        seed: of the mixing and the spare units.
        sigmoid: the activation function of a second-order network.
        epsilon0: the top of its low band, by default the bound's. 0.5 leaves nothing forbidden,
            and is what "tight" uses.

    Raises:
        NeuromataError: if the architecture cannot hold this machine, or has no such option.
        LimitError: if the network would be too large. Nothing has been allocated by then.

    The second-order network is that of Ñeco, Forcada, Carrasco and Valdés-Muñoz, "Encoding of
    Sequential Translators in Discrete-Time Recurrent Neural Nets". docs/architectures.md derives
    the others.
    """
    target = target_named(architecture)
    options = Options(
        gain=gain,
        sigmoid=sigmoid_named(sigmoid),
        epsilon0=epsilon0,
        max_length=max_length,
        mix=mix,
        width=width,
        seed=seed,
        limits=limits,
    )
    if refused := sorted(options.chosen - target.TAKES):
        raise NeuromataError(f"the {architecture} architecture takes no {' or '.join(refused)}")
    return target.build(determinize(machine, limits=limits), options)
