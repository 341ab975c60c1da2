"""PyTorch modules as networks. A module's `forward` is the truth."""

from typing import Any

from neuromata.automata.errors import NeuromataError, import_extra
from neuromata.neural.adapters.checkpoint import as_arrays
from neuromata.neural.adapters.state_dict import from_state_dict
from neuromata.neural.adapters.token_model import Interface, TokenModel
from neuromata.neural.adapters.vocabulary import Names, Tokens, Vocabulary
from neuromata.neural.network import Network


def from_torch(
    module: Any,
    inputs: Names | None = None,
    outputs: Names | None = None,
    *,
    bos: Tokens = None,
    eos: Tokens = None,
    max_length: int | None = None,
    language_model: bool = False,
) -> Network:
    """A snapshot of a live module."""
    torch = import_extra("torch", "torch")
    from neuromata.neural.adapters import torch_runner
    from neuromata.neural.exports.torch_module import SecondOrderModule

    if isinstance(module, SecondOrderModule):
        return module.to_network()
    if not isinstance(module, torch.nn.Module):
        raise NeuromataError(f"expected a torch.nn.Module, not {type(module).__name__}")

    def weights() -> Network:
        kinds = [part.nonlinearity for part in module.modules() if hasattr(part, "nonlinearity")]
        tensors = as_arrays(module.state_dict())
        return from_state_dict(tensors, inputs, outputs, next(iter(kinds), None))

    if type(module).forward is torch.nn.Module.forward or inputs is None:
        return weights()
    copy, vocabulary = torch_runner.snapshot(module), Vocabulary.of(inputs, bos, eos)
    config = getattr(module, "config", None)
    interface = Interface(
        vocabulary=vocabulary,
        outputs=outputs,
        max_length=max_length,
        positions=getattr(config, "max_position_embeddings", None),
        language_model=language_model,
    )
    if next(copy.parameters(), torch.zeros(0)).dtype == torch.bfloat16:
        copy.float()
    size = sum(weight.numel() for weight in copy.parameters())
    model = TokenModel(torch_runner.runners(copy, vocabulary.size), interface, "module", size)
    if bos is None and eos is None and max_length is None and not language_model:
        import numpy as np

        try:
            stock = weights()
        except NeuromataError:
            return model
        words = np.random.default_rng(0).integers(len(stock.inputs), size=(64, 12))
        ours = stock.readout(stock.process(words).states)
        if np.allclose(ours, model.evaluate(words).scores[:, -1], atol=1e-4):
            return stock
    return model
