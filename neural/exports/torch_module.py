"""The module that `to_torch` returns. It has a file of its own, as it imports PyTorch."""

from typing import Any

import torch

from neuromata.automata.errors import NeuromataError, WordError
from neuromata.neural.architectures.fixed import cast_note
from neuromata.neural.architectures.second_order import (
    CODEBOOK,
    WEIGHTS,
    Codebook,
    SecondOrderNetwork,
)
from neuromata.neural.sigmoids import SIGMOIDS

_FUNCTIONS = {
    SIGMOIDS["logistic"]: torch.sigmoid,
    SIGMOIDS["gompertz"]: lambda z: torch.exp(-torch.exp(-z.clamp(min=-10))),
}


class SecondOrderModule(torch.nn.Module):  # type: ignore[misc]
    """Maps int64 `symbols` (batch, length) to `scores` (batch, length, readout units).

    A quantiser is applied going forwards and passed straight through going backwards. As in
    `run_batch`, −1 pads a word; its scores there are all 0, so no output is high.
    """

    def __init__(self, network: SecondOrderNetwork) -> None:
        super().__init__()
        if network.sigmoid not in _FUNCTIONS:
            raise NeuromataError(f"the sigmoid {network.sigmoid.name!r} has no PyTorch form")
        self.inputs, self.outputs = network.inputs, network.outputs
        self._interface, self._corners = network._interface, network.corners
        for name in WEIGHTS:
            setattr(self, name, torch.nn.Parameter(torch.tensor(getattr(network, name))))
        self.register_buffer("initial_state", torch.tensor(network.initial_state))
        book = network.codebook
        for name in CODEBOOK:
            self.register_buffer(name, torch.tensor(getattr(book, name)) if book else None)

    def _layer(self, weights: Any, bias: Any, state: Any, symbols: Any) -> Any:
        function = _FUNCTIONS[self._interface["sigmoid"]]
        if weights.dim() == 2:
            return function(state @ weights.T + bias)
        every = torch.einsum("ijk,bj->bki", weights, state) + bias.T
        return function(every[torch.arange(len(symbols)), symbols])

    def step(self, state: Any, symbols: Any) -> tuple[Any, Any]:
        """Return the next state and its scores, for one symbol per row."""
        lines = self.state_bias.shape[1]
        # A compiled graph cannot branch on data.
        if not torch.compiler.is_compiling() and ((symbols < 0) | (symbols >= lines)).any():
            raise WordError(f"a step takes symbol indices from 0 to {lines - 1}")
        following = snapped = self._layer(self.state_weights, self.state_bias, state, symbols)
        if self.centres is not None:
            distances = (following[:, None] - self.centres).square().sum(-1)
            snapped = self.centres[(self.offsets - self.precisions * distances).argmax(-1)]
        if self._corners:
            snapped = (following > 0.5).to(following.dtype)
        if snapped is not following:
            following = snapped + (following - following.detach())
        source = following if self.output_weights.dim() == 2 else state
        return following, self._layer(self.output_weights, self.output_bias, source, symbols)

    def forward(self, symbols: Any, state: Any = None) -> Any:
        state = self.initial_state.expand(len(symbols), -1) if state is None else state
        padding = symbols == -1
        if not torch.compiler.is_compiling() and (padding[:, :-1] & ~padding[:, 1:]).any():
            raise WordError("−1 pads the end of a word, and cannot stand before a symbol")
        scores = [state.new_zeros(len(symbols), 0, len(self.output_bias))]
        for column, ended in zip(symbols.unbind(1), padding.unbind(1), strict=True):
            following, score = self.step(state, column.masked_fill(ended, 0))
            state = torch.where(ended[:, None], state, following)
            scores.append(score.masked_fill(ended[:, None], 0)[:, None])
        return torch.cat(scores, 1)

    def to_network(self) -> SecondOrderNetwork:
        """Return a network with the present weights. Its largest output wins, as in training."""

        def array(name: str) -> Any:
            return getattr(self, name).detach().cpu().float().numpy()

        arrays = {name: array(name) for name in (*WEIGHTS, "initial_state")}
        if self.centres is not None:
            arrays["codebook"] = Codebook(*map(array, CODEBOOK))
        arguments: dict[str, Any] = self._interface | arrays | {"bands": None}
        arguments["assumptions"] = cast_note(str(self.state_weights.dtype))
        return SecondOrderNetwork(**arguments, corners=self._corners)


def is_our_module(module: Any) -> bool:
    """Say whether a module came from `to_torch`, and has gained no override and no hook."""
    if not isinstance(module, SecondOrderModule) or module._forward_hooks:
        return False
    names = "forward", "step", "_layer"
    return not module._forward_pre_hooks and all(
        getattr(getattr(module, name), "__func__", None) is getattr(SecondOrderModule, name)
        for name in names
    )
