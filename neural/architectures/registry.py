"""The architectures whose weights we know: how each is described, stored and built again.

A new one is a module next door and an entry in `ARCHITECTURES`.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Generic, TypeVar

from neuromata.automata.arrays import Array
from neuromata.automata.errors import NeuromataError
from neuromata.neural.architectures.compiled import CompiledNetwork
from neuromata.neural.architectures.recurrent import Layer, RecurrentNetwork
from neuromata.neural.architectures.second_order import WEIGHTS, Codebook, SecondOrderNetwork
from neuromata.neural.network import Network

Settings = dict[str, Any]
Tensors = dict[str, Array]
Built = TypeVar("Built", bound=Network)


@dataclass(frozen=True)
class Architecture(Generic[Built]):
    name: str
    """Its "type" in a file."""
    network_class: type[Built]
    contents: Callable[[Built], tuple[Settings, Tensors]]
    """All that defines it. Certificates hold a digest of this, so it must never change."""
    arguments: Callable[[Tensors], dict[str, Any]]
    """Its constructor's arguments for the stored tensors."""
    facts: Callable[[Built], dict[str, object]]


def architecture_of(network: Network) -> Architecture[Any] | None:
    found = (entry for entry in ARCHITECTURES.values() if isinstance(network, entry.network_class))
    return next(found, None)


def _recurrent_contents(network: RecurrentNetwork) -> tuple[Settings, Tensors]:
    """The tensors are the state dict of a module with the attributes `rnn` and `head`."""
    tensors = {
        f"rnn.{name}_l{number}": values
        for number, layer in enumerate(network.layers)
        for name, values in vars(layer).items()
    }
    tensors |= {"head.weight": network.head_weight, "head.bias": network.head_bias}
    settings: Settings = {"kind": network.kind, "cell": network.cell, "gain": network.gain}
    return settings | {"partial": True} if network.partial else settings, tensors


def _recurrent_arguments(tensors: Tensors) -> dict[str, Any]:
    rest, layers = dict(tensors), list[Layer]()
    while not layers or f"rnn.weight_hh_l{len(layers)}" in rest:
        layers.append(Layer(*(rest.pop(f"rnn.{f.name}_l{len(layers)}") for f in fields(Layer))))
    head = {"head_weight": rest.pop("head.weight"), "head_bias": rest.pop("head.bias")}
    if rest:
        raise NeuromataError(f"the tensor {next(iter(rest))!r} is no part of the network")
    return {"layers": layers, **head}


def _recurrent_facts(network: RecurrentNetwork) -> dict[str, object]:
    facts = {"network": network.cell, "layers": len(network.layers), "units": network.units}
    return facts | {"gain": network.gain} if network.gain else facts


def _sigmoid_contents(network: CompiledNetwork | SecondOrderNetwork) -> tuple[Settings, Tensors]:
    names = "kind", "controls", "bands", "unit_names"
    settings = {name: getattr(network, name) for name in names} | {"sigmoid": network.sigmoid.name}
    return settings, {name: getattr(network, name) for name in ("initial_state", "initial_scores")}


def _sigmoid_facts(network: CompiledNetwork | SecondOrderNetwork) -> dict[str, object]:
    facts: dict[str, object] = {}
    if network.bands:
        facts |= {"epsilon0": network.bands[0], "epsilon1": network.bands[1]}
    facts["sigmoid"] = network.sigmoid.name
    return facts | {"controls": list(network.controls)} if network.controls else facts


def _compiled_contents(network: CompiledNetwork) -> tuple[Settings, Tensors]:
    settings, tensors = _sigmoid_contents(network)
    return settings | {"gain": network.gain}, tensors | {"feeds": network.feeds}


def _compiled_facts(network: CompiledNetwork) -> dict[str, object]:
    facts = {"network": "compiled second-order", "units": network.units, "gain": network.gain}
    return facts | _sigmoid_facts(network)


def _dense_contents(network: SecondOrderNetwork) -> tuple[Settings, Tensors]:
    settings, tensors = _sigmoid_contents(network)
    tensors |= {name: getattr(network, name) for name in WEIGHTS}
    tensors |= vars(network.codebook) if network.codebook else {}
    return settings | {"corners": network.corners}, tensors


def _dense_arguments(tensors: Tensors) -> dict[str, Any]:
    arguments: dict[str, Any] = dict(tensors)
    if "centres" in arguments:
        arguments["codebook"] = Codebook(*map(arguments.pop, ("centres", "precisions", "offsets")))
    return arguments


def _dense_facts(network: SecondOrderNetwork) -> dict[str, object]:
    facts: dict[str, object] = {"network": "second-order", "units": network.units}
    if network.codebook is not None:
        facts["centres"] = len(network.codebook.centres)
    return facts | _sigmoid_facts(network)


_ENTRIES: list[Architecture[Any]] = [
    Architecture(
        "recurrent", RecurrentNetwork, _recurrent_contents, _recurrent_arguments, _recurrent_facts
    ),
    Architecture("compiled", CompiledNetwork, _compiled_contents, dict, _compiled_facts),
    Architecture("dense", SecondOrderNetwork, _dense_contents, _dense_arguments, _dense_facts),
]
ARCHITECTURES = {entry.name: entry for entry in _ENTRIES}
