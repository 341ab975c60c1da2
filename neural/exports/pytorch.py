"""Exporting a second-order network to PyTorch."""

from typing import Any

from neuromata.automata.errors import NeuromataError, import_extra
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.neural.architectures.second_order import SecondOrderNetwork
from neuromata.neural.architectures.sigmoid_network import SigmoidNetwork
from neuromata.neural.network import Network


def to_torch(network: Network, *, limits: Limits = DEFAULT_LIMITS) -> Any:
    """Return a second-order network as a differentiable `torch.nn.Module`.

    It maps int64 symbols (batch, length) to scores (batch, length, readout units), and
    `from_torch` brings it back.

    Raises:
        NeuromataError: for any other architecture, or a sigmoid of one's own.
        LimitError: if a compiled network is too large to be dense.

    >>> import torch, neuromata as nm
    >>> module = to_torch(nm.compile_machine(nm.named_machine("parity")))
    >>> (module(torch.tensor([[1, 1]]))[0, :, 0] > 0.5).tolist()
    [False, True]
    """
    import_extra("torch", "torch")
    from neuromata.neural.exports.torch_module import SecondOrderModule

    if not isinstance(network, SigmoidNetwork):
        raise NeuromataError(
            "only second-order networks convert; the file that save_network writes for an RNN, "
            "GRU or LSTM already is a state dict"
        )
    return SecondOrderModule(SecondOrderNetwork(**network._dense_arguments(limits)))
