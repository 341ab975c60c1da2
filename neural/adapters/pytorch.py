"""PyTorch modules as networks. A module's `forward` is the truth."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from neuromata.automata.errors import NeuromataError, import_extra
from neuromata.neural.adapters import hugging_face_heads
from neuromata.neural.adapters.architecture import architecture_of
from neuromata.neural.adapters.runner import CallError
from neuromata.neural.adapters.state_dict import as_array, default_inputs, from_state_dict
from neuromata.neural.adapters.vocabulary import Interface, Names, Tokens
from neuromata.neural.architectures.fixed import cast_note
from neuromata.neural.network import Network
from neuromata.neural.readouts import traits_of


def from_torch(
    module: Any,
    inputs: Names | None = None,
    outputs: Names | None = None,
    *,
    bos: Tokens = None,
    eos: Tokens = None,
    max_length: int | None = None,
    language_model: bool = False,
    scores: str | None = None,
    device: str | None = None,
) -> Network:
    """A network that answers as a copy of the module does in evaluation mode.

    `forward` takes int64 tokens (batch, length) or one-hot floats, and gives logits for the word
    (batch, ...) or for each step (batch, length, ...). A plain RNN, GRU or LSTM with a linear head
    becomes a `RecurrentNetwork`, which `verify` can prove things of.

    Args:
        inputs: names in token order, or {name: token}.
        outputs: the name of each class. One or two logits without any make an acceptor.
        bos, eos: a token or a list of them, put before and after each word.
        max_length: the module is never given a word of more symbols.
        language_model: whether the logits are for the next token. `eos` then is the end.
        scores: "logits", "probabilities" or "log-probabilities", if the values leave it in doubt.
        device: where the copy runs, such as "cuda". By default, where the module is.

    Raises:
        NeuromataError: if `forward` fails, gives no logits, or does not fit the names.

    >>> import torch
    >>> class MostlyA(torch.nn.Module):
    ...     def forward(self, tokens):
    ...         return (0.5 - tokens.float()).sum(dim=1)
    >>> from_torch(MostlyA(), "ab").accepts("aba")
    True
    """
    interface = Interface(
        inputs=inputs,
        outputs=outputs,
        bos=bos,
        eos=eos,
        max_length=max_length,
        language_model=language_model,
        scores=scores,
        device=device,
    )
    return from_module(module, interface)


def from_module(
    module: Any, interface: Interface, nonlinearity: str | None = None, shared: bool = True
) -> Network:
    """As `from_torch`. A module that is not `shared` with the user needs no copy."""
    torch = import_extra("torch", "torch")
    from neuromata.neural.adapters import torch_copy
    from neuromata.neural.adapters.fillers import WithFillers
    from neuromata.neural.exports.torch_module import is_our_module

    if not isinstance(module, torch.nn.Module):
        raise NeuromataError(
            f"expected a torch.nn.Module, not {type(module).__name__}; from_function takes any "
            "callable"
        )
    module = torch_copy.unwrapped(module)
    if is_our_module(module) and interface.is_plain:
        network: Network = module.to_network()
        return network
    if getattr(module.forward, "__func__", None) is torch.nn.Module.forward:
        return _from_weights(module, interface, nonlinearity)
    interface = hugging_face_heads.configured(interface, module)
    interface = replace(interface, architecture=architecture_of(module))

    def build(runnable: Any) -> Network:
        if is_ours := runnable is not module or not shared:
            hugging_face_heads.allow_batches(runnable)
        if interface.device is not None:
            torch_copy.move(runnable, interface.device, is_ours)
        if interface.fillers:
            runnable = WithFillers(runnable, interface.fillers, len(interface.vocabulary.bos))
        return _from_forward(runnable, interface)

    return torch_copy.with_copy(module, build) if shared else build(module)


def _from_forward(module: Any, interface: Interface) -> Network:
    from neuromata.neural.adapters import stock, torch_runner
    from neuromata.neural.adapters.resuming_model import ResumingModel

    if interface.inputs is None:
        widths = torch_runner.input_widths(module)
        if not widths or interface.language_model:
            raise NeuromataError("name the model's tokens with --inputs (inputs=)")
        interface = replace(interface, inputs=default_inputs(widths[0]))
    # A table is only looked up, so its size costs no time.
    computing = (part for part in module.modules() if not hasattr(part, "num_embeddings"))
    size = sum(weight.numel() for part in computing for weight in part.parameters(recurse=False))
    runners = torch_runner.runners(module, interface.vocabulary, size)
    try:
        model = ResumingModel(runners, interface, "PyTorch module", size)
    except CallError as failure:
        raise NeuromataError(
            f"{failure}; check inputs=, or wrap the module so that it takes int64 tokens "
            "(batch, length)"
        ) from failure
    unbounded = traits_of(model).max_length is None
    if unbounded and interface.is_plain and not isinstance(interface.outputs, Mapping):
        return stock.stock_network(model) or model
    return model


def _from_weights(module: Any, interface: Interface, nonlinearity: str | None) -> Network:
    interface.check_plain("a module without a forward")
    tensors = {name: t for name, t in module.state_dict().items() if hasattr(t, "dtype")}
    own = (part.nonlinearity for part in module.modules() if hasattr(part, "nonlinearity"))
    return from_state_dict(
        {name: as_array(tensor) for name, tensor in tensors.items()},
        interface.inputs,
        interface.outputs,
        next(own, nonlinearity),
        cast_note(*(str(tensor.dtype) for tensor in tensors.values())),
        _declared_embeddings(module),
    )


def _declared_embeddings(module: Any) -> list[str]:
    """A module's classes settle what a file leaves to guesses."""
    torch = import_extra("torch", "torch")
    parts = list(module.named_modules())
    squashes = torch.nn.Sigmoid, torch.nn.Softmax, torch.nn.LogSoftmax  # at the end, no matter
    for name, part in parts:
        if type(part).__module__.rpartition(".")[2] in (
            "activation",
            "pooling",
            "normalization",
        ) and not isinstance(part, squashes):
            raise NeuromataError(f"only a forward can show where {name!r} acts; give it one")
    found = {name: part for name, part in parts if isinstance(part, torch.nn.Embedding)}
    if any(part.max_norm is not None for part in found.values()):
        raise NeuromataError("an embedding has a max_norm; give the module a forward to run")
    return [f"{name}.weight" for name in found]
