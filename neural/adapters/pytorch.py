"""PyTorch modules as networks.

A module is run by its own `forward`, unless that is shown to be a stock network, which runs in our
kernels. Only a module without a `forward` is read from its weights.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from neuromata.automata.alphabet import listed
from neuromata.automata.errors import NeuromataError, import_extra
from neuromata.neural.adapters import hugging_face_heads
from neuromata.neural.adapters.runner import CallError
from neuromata.neural.adapters.state_dict import as_array, from_state_dict
from neuromata.neural.adapters.vocabulary import (
    Interface,
    Names,
    Tokens,
    named_tokens,
    numbered_names,
)
from neuromata.neural.architectures.fixed import cast_note
from neuromata.neural.network import Network

_MODEL_TYPES = {
    "mamba": "mamba mamba2 falcon_mamba",
    "transformer": "albert bert bloom deberta deberta-v2 distilbert electra falcon gemma gemma2 "
    "gpt2 gpt_neo gpt_neox gptj llama mistral modernbert olmo olmo2 opt phi phi3 qwen2 qwen3 "
    "roberta xlm-roberta",
}
"""The `model_type`s of each architecture in `transformers`. Its other models may be hybrids."""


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
    """Return a network that answers as a copy of the module does in evaluation mode.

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
    """Do as `from_torch` does. A module that is not `shared` with the user needs no copy."""
    torch = import_extra("torch", "torch")
    from neuromata.neural.adapters import torch_copy
    from neuromata.neural.exports.torch_module import is_our_module

    if not isinstance(module, torch.nn.Module):
        raise NeuromataError(
            f"expected a torch.nn.Module, not {type(module).__name__}; from_function takes any "
            "callable"
        )
    module = torch_copy.unwrapped(module)
    if is_our_module(module) and interface.is_plain:
        return _with_same_names(module.to_network(), interface)
    if getattr(module.forward, "__func__", None) is torch.nn.Module.forward:
        return _from_weights(module, interface, nonlinearity)
    interface = hugging_face_heads.configured(interface, module)
    interface = replace(interface, architecture=_mixing_layers(module))

    def build(runnable: Any) -> Network:
        if is_ours := runnable is not module or not shared:
            hugging_face_heads.allow_batches(runnable)
        if interface.device is not None:
            torch_copy.move(runnable, interface.device, is_ours)
        return _from_forward(runnable, interface)

    return torch_copy.with_copy(module, build) if shared else build(module)


def _with_same_names(network: Network, interface: Interface) -> Network:
    """Return the network of a module from `to_torch`, or raise if other names were given."""
    for what in ("input", "output"):
        given, own = getattr(interface, f"{what}s"), getattr(network, f"{what}s")
        if given is not None and named_tokens(given, what) != named_tokens(own, what):
            raise NeuromataError(f"the module names its own {what}s: {listed(own) or 'none'}")
    return network


def _mixing_layers(module: Any) -> str | None:
    """Return "rnn", "transformer" or "mamba" if all layers that mix places are of that kind."""
    nn, found = import_extra("torch", "torch").nn, set()
    for part in module.modules():
        stated = getattr(getattr(part, "config", None), "model_type", None)
        found |= {name for name, types in _MODEL_TYPES.items() if stated in types.split()}
        if isinstance(part, nn.RNNBase | nn.RNNCellBase):
            found.add("rnn")
        elif isinstance(part, nn.MultiheadAttention):
            found.add("transformer")
    return found.pop() if len(found) == 1 else None


def _from_forward(module: Any, interface: Interface) -> Network:
    """Return the stock network that the module is, or else a network that runs the module."""
    from neuromata.neural.adapters import prefix_cache, stock, torch_runner

    widths = torch_runner.input_widths(module)
    if interface.inputs is None and widths and not interface.language_model:
        interface = replace(interface, inputs=numbered_names(widths[0], "inputs"))
    vocabulary = interface.vocabulary
    if interface.fillers:
        module = torch_runner.WithFillers(module, interface.fillers, len(vocabulary.bos))
    # An embedding is only looked up, so its size costs no time.
    computing = (part for part in module.modules() if not hasattr(part, "num_embeddings"))
    size = sum(weight.numel() for part in computing for weight in part.parameters(recurse=False))
    runners = torch_runner.runners(module, vocabulary, size)
    try:
        model = prefix_cache.CachingModel(runners, interface, "PyTorch module", size)
    except CallError as failure:
        raise NeuromataError(
            f"{failure}; check inputs=, or wrap the module so that it takes int64 tokens "
            "(batch, length)"
        ) from failure
    if (
        model.max_length is None
        and interface.is_plain
        and not isinstance(interface.outputs, Mapping)
    ):
        return stock.stock_network(model) or model
    return model


def _from_weights(module: Any, interface: Interface, nonlinearity: str | None) -> Network:
    """Read a module without a `forward`. Its layers' classes settle what a file leaves open."""
    interface.check_plain("a module without a forward")
    nn, embeddings = import_extra("torch", "torch").nn, []
    for name, part in module.named_modules():
        family = type(part).__module__.rpartition(".")[2]
        keeps_answers = isinstance(part, nn.Sigmoid | nn.Softmax | nn.LogSoftmax)
        if family in ("activation", "pooling", "normalization") and not keeps_answers:
            raise NeuromataError(f"only a forward can show where {name!r} acts; give it one")
        if isinstance(part, nn.Embedding):
            if part.max_norm is not None:
                raise NeuromataError(
                    "an embedding has a max_norm; give the module a forward to run"
                )
            embeddings.append(f"{name}.weight")
    tensors = {name: t for name, t in module.state_dict().items() if hasattr(t, "dtype")}
    own = (part.nonlinearity for part in module.modules() if hasattr(part, "nonlinearity"))
    return from_state_dict(
        {name: as_array(tensor) for name, tensor in tensors.items()},
        interface.inputs,
        interface.outputs,
        next(own, nonlinearity),
        cast_note(*(str(tensor.dtype) for tensor in tensors.values())),
        embeddings,
    )
