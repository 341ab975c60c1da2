"""One step of each kind of network, on zones: it mirrors the kernels operation for operation."""

import numpy as np

from neuromata.automata.arrays import Array, Bools, Ints
from neuromata.compile.proof.trusted.zones import OWN_ERROR, Zone, rounding_error, summation_error
from neuromata.neural import rounding
from neuromata.neural.architectures.compiled import CompiledNetwork
from neuromata.neural.architectures.recurrent import RecurrentNetwork
from neuromata.neural.architectures.second_order import Codebook, SecondOrderNetwork
from neuromata.neural.decoding import SILENT, UNDEFINED, Reading
from neuromata.neural.network import Network
from neuromata.neural.readouts import memory_of, start_states, traits_of
from neuromata.neural.sigmoids import LOGISTIC, Sigmoid

KNOWN = CompiledNetwork, SecondOrderNetwork, RecurrentNetwork
"""A subclass may compute anything, so only exactly these are proved."""


def first_state(network: Network) -> Array:
    return memory_of(network, start_states(network, 1)).astype(float)


def image(network: Network, zone: Zone, line: int) -> tuple[Zone, Zone]:
    """Zones that hold the next states and their scores."""
    if isinstance(network, RecurrentNetwork):
        return _recurrent(network, zone, line)
    if isinstance(network, CompiledNetwork):
        return _structured(network, zone, line)
    assert isinstance(network, SecondOrderNetwork)
    return _dense(network, zone, line)


def activate(g: Sigmoid, low: Array, high: Array) -> tuple[Array, Array]:
    """Bounds on what the network computes for g between these net inputs."""

    def error(value: Array) -> Array:
        if g != LOGISTIC:  # computed in float64, then rounded
            return 2 * rounding.ROUNDOFF * value + rounding.UNDERFLOW
        relative = rounding.SIGMOID_RELATIVE * value + rounding.UNDERFLOW
        return np.minimum(relative, rounding.SIGMOID_ABSOLUTE)

    least, most = g(low), g(high)
    return np.maximum(least - error(least), 0), most + error(most)


def structured_error(network: CompiledNetwork, mass: Array) -> Array:
    """The error of H·(2·Σ_fed x − Σ x), where Σ|x| ≤ mass."""
    relative = summation_error(network.units)
    if network.units > rounding.WIDE_UNITS:
        relative = summation_error(1) + network.units * 2.0**-52
    return rounding_error(3 * float(np.float32(network.gain)) * mass, relative) + OWN_ERROR


def _structured(network: CompiledNetwork, zone: Zone, line: int) -> tuple[Zone, Zone]:
    fed, gain = network._fed[line], float(np.float32(network.gain))
    fed_low, fed_high = (fed @ zone.low.T).T, (fed @ zone.high.T).T
    error = structured_error(network, zone.size.sum(axis=1, keepdims=True))
    low = gain * (fed_low + fed_high - zone.high.sum(axis=1, keepdims=True)) - error
    high = gain * (fed_low + fed_high - zone.low.sum(axis=1, keepdims=True)) + error
    everything = Zone.box(*activate(network.sigmoid, low, high))
    return everything[:, : network.units], everything[:, network.units :]


def _dense(network: SecondOrderNetwork, zone: Zone, line: int) -> tuple[Zone, Zone]:
    def layer(source: Zone, weights: Array, bias: Array) -> Zone:
        if weights.ndim == 3:
            weights, bias = weights[..., line], bias[..., line]
        sums = source.linear(weights, bias)
        return Zone.box(*activate(network.sigmoid, sums.low, sums.high))

    state = layer(zone, network.state_weights, network.state_bias)
    if network.codebook is not None:
        state = _possible_centres(network.codebook, state)
    if network.corners:
        state = Zone.box(*(np.where(np.isnan(b), b, b > 0.5) for b in (state.low, state.high)))
    source = state if network._reads_new_state else zone
    return state, layer(source, network.output_weights, network.output_bias)


def _possible_centres(book: Codebook, zone: Zone) -> Zone:
    """The box around every centre that could win somewhere in the zone."""
    centres = book.centres.astype(float)
    gaps, reach = np.abs(zone.middle[:, None] - centres), zone.reach[:, None]
    best = book.offsets - book.precisions * (np.maximum(gaps - reach, 0) ** 2).sum(axis=2)
    worst = book.offsets - book.precisions * ((gaps + reach) ** 2).sum(axis=2)
    slack = 1e-9 * (1 + np.abs(worst) + np.abs(book.offsets))
    # A zone that holds NaN loses to nothing, so every centre stays possible.
    loses = (best + slack < (worst - slack).max(axis=1, keepdims=True))[:, :, None]
    return Zone.box(
        np.where(loses, np.inf, centres).min(1), np.where(loses, -np.inf, centres).max(1)
    )


def _recurrent(network: RecurrentNetwork, zone: Zone, line: int) -> tuple[Zone, Zone]:
    units, depth = network.units, len(network.layers)

    def part(whole: Zone, number: int) -> Zone:
        return whole[:, number * units : (number + 1) * units]

    hs: list[Zone] = []
    cs: list[Zone] = []
    for number, layer in enumerate(network.layers):
        h = part(zone, number)
        own = h.linear(layer.weight_hh, layer.bias_hh)
        if hs:
            above = hs[-1].linear(layer.weight_ih, layer.bias_ih)
        else:
            above = h[:, :0].linear(
                layer.weight_ih[:, :0], layer.weight_ih[:, line] + layer.bias_ih
            )
        sums = above + own
        if network.cell == "gru":
            candidate = (part(above, 2) + part(sums, 0).sigmoid() * part(own, 2)).tanh()
            hs.append(part(sums, 1).sigmoid().blend(h, candidate))
        elif network.cell == "lstm":
            kept = part(sums, 1).sigmoid() * part(zone, depth + number)
            cs.append(kept + part(sums, 0).sigmoid() * part(sums, 2).tanh())
            hs.append(part(sums, 3).sigmoid() * cs[-1].tanh())
        else:
            hs.append(sums.tanh() if network.cell == "tanh" else sums.relu())
    return Zone.joined(hs + cs), hs[-1].linear(network.head_weight, network.head_bias)


def says(network: Network, scores: Zone, labels: Ints) -> Bools:
    """Whether all scores in each zone are read as that label."""
    decoder, wanted = traits_of(network).decoder, Reading.of(labels)
    high, low = scores.low > np.float32(decoder.high), scores.high <= np.float32(decoder.low)
    count = high.shape[1] - len(decoder.controls)
    if decoder.acceptor and count == 1:
        right = np.where(wanted.output == 1, high[:, 0], low[:, 0])
    else:
        chosen = wanted.output[:, None] == np.arange(count)
        if decoder.exclusive:
            right = np.asarray(np.where(chosen, high[:, :count], low[:, :count]).all(axis=1))
        else:
            rivals = np.where(chosen, -np.inf, scores.high[:, :count]).max(axis=1, initial=-np.inf)
            right = np.where(chosen, scores.low[:, :count], 0).sum(axis=1) > rivals
        right &= chosen.any(axis=1)
    levels = control_levels(network, wanted)
    right = np.where(
        wanted.output >= 0, right, (wanted.output == SILENT) & ("write" in decoder.controls)
    )
    for place, name in enumerate(decoder.controls, count):
        right &= np.where(levels[name], high[:, place], low[:, place])
    # Without a control unit, a network always says the ordinary thing.
    for name in levels.keys() - set(decoder.controls):
        right &= levels[name]
    if "defined" in decoder.controls:
        right |= (wanted.output == UNDEFINED) & low[:, count + decoder.controls.index("defined")]
    return right


def control_levels(network: Network, wanted: Reading) -> dict[str, Bools]:
    """Whether each control unit must be high for this reading."""
    unasked = network.is_acceptor or "accepting" not in traits_of(network).decoder.controls
    return {
        "advance": wanted.advance,
        "write": wanted.output >= 0,
        "accepting": wanted.accepting | network.is_acceptor | (unasked & ~wanted.advance),
        "defined": wanted.output != UNDEFINED,
    }
