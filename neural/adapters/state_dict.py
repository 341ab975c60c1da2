"""Finding a recurrent network in a PyTorch state dict, by parameter names and shapes."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from neuromata.automata.alphabet import listed
from neuromata.automata.arrays import Array
from neuromata.automata.errors import NeuromataError, warn
from neuromata.neural.architectures.recurrent import GATES, Layer, RecurrentNetwork

_PARAMETER = re.compile(r"(.*?)(weight|bias)_(ih|hh|hr)(?:_l(\d+))?(_reverse)?")
_BY_HAND = "for another architecture, subclass neuromata.Network"


def from_state_dict(
    tensors: Mapping[str, Array],
    inputs: Iterable[str] | None,
    outputs: Iterable[str] | None,
    nonlinearity: str | None,
    kind: str | None = None,
    gain: float | None = None,
) -> RecurrentNetwork:
    if nonlinearity not in (None, "tanh", "relu"):
        raise NeuromataError(f"the nonlinearity must be 'tanh' or 'relu', not {nonlinearity!r}")
    rest = dict(tensors)
    layers = _take_layers(rest)
    units, width = layers[0].weight_hh.shape[1], layers[0].weight_ih.shape[1]
    cells = [name for name, gates in GATES.items() if gates * units == len(layers[0].weight_hh)]
    if not cells:
        raise NeuromataError(f"the recurrent weights fit no RNN, GRU or LSTM; {_BY_HAND}")
    if len(cells) > 1 and nonlinearity is None:
        warn("the weights cannot tell tanh from ReLU, so tanh is assumed; see --nonlinearity")
    if len(cells) == 1 and nonlinearity == "relu":
        raise NeuromataError(f"this is a {cells[0].upper()}, which has no choice of nonlinearity")
    names = None if inputs is None else tuple(inputs)
    head_weight, head_bias = _take_head(rest, units, width, names)
    embeddings = [n for n, t in rest.items() if n.endswith("weight") and t.shape[1:] == (width,)]
    unfolded = None
    if len(embeddings) == 1:
        unfolded = rest.pop(embeddings[0]), layers[0].weight_ih
        folded = unfolded[1].astype(float) @ unfolded[0].T
        layers[0] = Layer(folded, layers[0].weight_hh, layers[0].bias_ih, layers[0].bias_hh)
    if rest:
        raise NeuromataError(
            f"unexplained tensors beside the embedding, the recurrent layers and one linear head: "
            f"{listed(rest)}; {_BY_HAND}"
        )
    count = layers[0].weight_ih.shape[1]
    if names is None:
        names = tuple(map(str, range(count)))
        warn(f"the inputs are called 0 to {count - 1}; name them in order with --inputs (inputs=)")
    if len(names) != count:
        raise NeuromataError(
            f"the network reads {count} symbols, but {len(names)} inputs are named; give one name "
            "per index, in order, with --inputs (inputs=)"
        )
    if outputs is None and len(head_weight) > 2:
        outputs = map(str, range(len(head_weight)))
        warn(f"outputs are called 0 to {len(head_weight) - 1}; name them with --outputs (outputs=)")
    return RecurrentNetwork(
        cell="relu" if nonlinearity == "relu" else cells[0],
        layers=layers,
        head_weight=head_weight,
        head_bias=head_bias,
        inputs=names,
        outputs=outputs or (),
        kind=kind,
        gain=gain,
        unfolded=unfolded,
    )


def _take_layers(tensors: dict[str, Array]) -> list[Layer]:
    found = [match for name in tensors if (match := _PARAMETER.fullmatch(name))]
    if not found:
        raise NeuromataError(
            f"no recurrent layer (weight_ih_l0) is among {listed(tensors, 4)}; {_BY_HAND}"
        )
    if any(match[5] for match in found):
        raise NeuromataError(
            "the network is bidirectional, so it has no state after a prefix; train it with "
            "bidirectional=False"
        )
    if any(match[3] == "hr" for match in found):
        raise NeuromataError(f"an LSTM with proj_size is not supported; {_BY_HAND}")
    if len(owners := {match[1] for match in found}) > 1:
        raise NeuromataError(
            f"there are several recurrent modules, {listed(sorted(owners))}; {_BY_HAND}"
        )
    parts = {(int(m[4] or 0), f"{m[2]}_{m[3]}"): tensors.pop(m[0]) for m in found}
    layers = []
    for number in range(len({layer for layer, _ in parts})):
        weights = [parts.get((number, name), np.zeros(0)) for name in ("weight_ih", "weight_hh")]
        if any(weight.ndim != 2 or not weight.size for weight in weights):
            raise NeuromataError(f"layer {number} lacks a weight_ih or weight_hh matrix")
        none = np.zeros(len(weights[0]))
        biases = [parts.get((number, name), none) for name in ("bias_ih", "bias_hh")]
        layers.append(Layer(*weights, *biases))
    return layers


def _take_head(
    tensors: dict[str, Array], units: int, width: int, inputs: tuple[str, ...] | None
) -> tuple[Array, Array]:
    def bias_of(name: str) -> str:
        return name.removesuffix("weight") + "bias"

    heads = [n for n, t in tensors.items() if n.endswith("weight") and t.shape[1:] == (units,)]
    if len(heads) == 2 and width == units:
        # The embedding has the head's width. It has no bias, and it has a row for each input.
        for is_head in (
            lambda name: bias_of(name) in tensors,
            lambda name: inputs is not None and len(tensors[name]) != len(inputs),
            lambda name: "emb" not in name.lower(),
        ):
            if len(chosen := list(filter(is_head, heads))) == 1:
                heads = chosen
                break
    if len(heads) != 1:
        raise NeuromataError(
            f"expected one linear head on the {units} hidden units, but the other tensors are "
            f"{listed(tensors) or 'none'}; {_BY_HAND}"
        )
    weight = tensors.pop(heads[0])
    return weight, tensors.pop(bias_of(heads[0]), np.zeros(len(weight)))


def chosen_cell(gates: int, nonlinearity: str | None) -> str:
    """The cell with so many gates. Only a plain RNN has a choice of nonlinearity."""
    if nonlinearity not in (None, "tanh", "relu"):
        raise NeuromataError(f"the nonlinearity must be 'tanh' or 'relu', not {nonlinearity!r}")
    cell = next(name for name, count in GATES.items() if count == gates)
    if nonlinearity == "relu" and gates > 1:
        raise NeuromataError(f"this is a {cell.upper()}, which has no choice of nonlinearity")
    return "relu" if nonlinearity == "relu" else cell
