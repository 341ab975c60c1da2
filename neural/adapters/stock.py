"""Recognising a module that is a stock network, which we can run fast and prove things of.

A stock network is a lookup of each token, one `nn.RNN`, `nn.GRU` or `nn.LSTM` that starts from
zero, and one linear layer on its last h. A module must pass three checks: `forward` runs no other
operations (`recording.py`), the last h is what reaches the head, and our logits equal its own.
For a TorchScript module, a look at its graph takes the place of the first two.
"""

import math
from collections import Counter
from contextlib import ExitStack
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from neuromata.automata.arrays import Floats, Ints
from neuromata.neural.adapters import probing
from neuromata.neural.adapters.prefix_cache import CachingModel
from neuromata.neural.adapters.recording import NotStock, Recorder
from neuromata.neural.adapters.state_dict import ZERO_STATE, StockWeights, as_array, find_weights
from neuromata.neural.adapters.torch_copy import evaluating
from neuromata.neural.adapters.torch_runner import TorchRunner
from neuromata.neural.architectures.fixed import cast_note
from neuromata.neural.architectures.recurrent import Layer, RecurrentNetwork
from neuromata.neural.decoding import chances_of
from neuromata.neural.network import start_states, traits_of

_CELLS = {"rnn_tanh": "tanh", "rnn_relu": "relu", "gru": "gru", "lstm": "lstm"}
_STOCK_FORWARDS = torch.nn.RNN.forward, torch.nn.GRU.forward, torch.nn.LSTM.forward
_STOCK_NODES = {
    *("GetAttr", "Constant", "ListConstruct", "TupleConstruct", "TupleUnpack", "NumToTensor"),
    *("size", "Int", "zeros", "eye", "one_hot", "index", "embedding", "linear", "to", "dropout"),
    *("select", "slice", "squeeze", "unsqueeze", "transpose", "permute", "contiguous"),
}
_FLOAT32_CODE = 6
"""This is how `aten::to` names float32."""

_RECORDED_LENGTHS = 5, 11
"""Any two lengths will do that exceed the slices that `forward` is allowed."""

_COMPARED_LENGTH = 3
"""A chaotic network blows rounding up, so the logits of longer words need not agree."""

_TOLERANCE_FACTOR = 10
"""Our kernels' tanh and sums round otherwise than PyTorch's, and not just in another order."""


def stock_network(model: CachingModel) -> RecurrentNetwork | None:
    """Return the stock network that `model` is, or None if there is any doubt that it is one."""
    runner, answers_empty = model.runner, traits_of(model).answers_empty
    try:
        is_script = isinstance(runner.module, torch.jit.ScriptModule)
        cell, weights = _read_graph(model) if is_script else _record(model)
        notes = [f"forward is this stock {cell} network, as its operations and logits show"]
        notes += (
            runner.assumptions + model.reader.assumptions + cast_note(str(runner.example.dtype))
        )
        if model.is_acceptor and not answers_empty:
            notes.append(ZERO_STATE)
        # Without an answer for the empty word, outputs on states are outputs on edges.
        kind = model.kind if model.is_acceptor or answers_empty else "mealy"
        network = weights.network(
            cell=cell, inputs=model.inputs, outputs=model.outputs, kind=kind, assumptions=notes
        )
    except Exception:  # `NotStock`, or any failure under watch; to run it as it is stays right
        return None
    return network if _same_logits(network, model) else None


def _record(model: CachingModel) -> tuple[str, StockWeights]:
    """Return the cell and the weights that two watched runs show, or raise `NotStock`."""
    count, recorder = len(model.inputs), None
    rows = max(probing.PROBE_WORDS, math.ceil(count / _RECORDED_LENGTHS[0]))
    for length in _RECORDED_LENGTHS:
        words = np.random.default_rng(0).permutation(rows * length).reshape(rows, length) % count
        run = _RunOnNoise(recorder)
        logits = model.reader.converted(run.numbers(model.runner, model.vocabulary.encode(words)))
        recorder = run.recorder
        # The recurrent layer's input must depend on the symbol alone, which makes it a lookup.
        table = np.zeros((count, run.fed.shape[2]))
        table[words] = run.fed
        places = min(length, logits.shape[1])
        flows = _equal_logits(
            run.expected[:, -places:], logits[:, -places:], model.runner.tolerance
        )
        if not (recorder.finished and flows and np.array_equal(table[words], run.fed)):
            raise NotStock
    return run.cell, StockWeights(run.layers, table, run.head_weight, run.head_bias)


class _RunOnNoise:
    """One watched run, in which noise stands in for the layer's states and the head's weights.

    So the logits show which numbers reach the head, even where the real ones happen to be equal.
    The run notes the real weights, what the layer was `fed`, and the logits to be `expected`.
    """

    def __init__(self, earlier: Recorder | None) -> None:
        self.recorder = Recorder(self._head, earlier)
        self._generator = torch.Generator().manual_seed(0)

    def numbers(self, runner: TorchRunner, tokens: Ints) -> Floats:
        given, extras = runner.arguments(tokens)
        self.recorder.derive((given, extras))
        with ExitStack() as stack:
            for part in runner.module.modules():
                if getattr(part.forward, "__func__", None) in _STOCK_FORWARDS:
                    part.forward = partial(self._recurrence, part)
                    stack.callback(delattr, part, "forward")
            with torch.no_grad(), evaluating(runner.module), self.recorder:
                result = runner.module(given, **extras)
        return runner.logits_in(result, tokens)

    def _noise(self, like: Any, *shape: int) -> Any:
        return (torch.rand(shape, generator=self._generator) - 0.5).to(like)

    def _recurrence(self, layer: Any, input: Any, hx: Any = None) -> tuple[Any, Any]:
        """Stand in for the `forward` of a recurrent layer, whose argument names it keeps."""
        with self.recorder.note_recurrence():
            starts = [h for h in (hx if isinstance(hx, tuple | list) else [hx]) if h is not None]
            weights = [_layer_weights(layer, number) for number in range(layer.num_layers)]
            odd = layer.bidirectional or layer.proj_size or (layer.training and layer.dropout)
            if odd or self.recorder.is_derived((starts, weights)) or any(h.any() for h in starts):
                self.recorder.refuse()
            if packed := isinstance(input, PackedSequence):
                steps, lengths = pad_packed_sequence(input, batch_first=True)
            else:
                steps = input if layer.batch_first else input.transpose(0, 1)
            self.fed, self.cell = as_array(steps), _CELLS[layer.mode.lower()]
            self.layers = [Layer(*map(as_array, each)) for each in weights]
            count, length = steps.shape[:2]
            states = self._states = self._noise(steps, count, length, layer.hidden_size)
            h, c = (
                self._noise(steps, layer.num_layers, count, layer.hidden_size) for _ in range(2)
            )
            h[-1] = states[:, -1]
            if packed:
                output = pack_padded_sequence(states, lengths, batch_first=True)
            else:
                output = states if layer.batch_first else states.transpose(0, 1).contiguous()
            result = output, (h, c) if self.cell == "lstm" else h
            self.recorder.derive(result)
        return result

    def _head(self, given: Any, weight: Any, bias: Any) -> Any:
        self.head_weight = as_array(weight)
        self.head_bias = np.zeros(len(weight)) if bias is None else as_array(bias)
        noise = self._noise(weight, *weight.shape) / weight.shape[1] ** 0.5
        self.expected = as_array(self._states @ noise.T)
        return given @ noise.T


def _layer_weights(layer: Any, number: int) -> list[Any]:
    zeros = torch.zeros(len(getattr(layer, f"weight_hh_l{number}")))
    return [getattr(layer, f"{field.name}_l{number}", zeros) for field in fields(Layer)]


def _read_graph(model: CachingModel) -> tuple[str, StockWeights]:
    """Return the cell and the weights of a TorchScript module, or raise `NotStock`."""
    module = model.runner.module
    nodes = [(node.kind().partition("::")[2], node) for node in module.inlined_graph.nodes()]
    counts = Counter(name for name, _ in nodes)
    cells = [_CELLS[name] for name in counts.elements() if name in _CELLS]
    lookups = counts["embedding"] + counts["one_hot"] + counts["index"]
    tables = [name for name, part in module.named_modules() if part.original_name == "Embedding"]
    if (
        len(cells) != 1
        or counts["linear"] != 1
        or lookups > 1
        or len(tables) != counts["embedding"]
    ):
        raise NotStock
    if list(module.buffers()) or not all(_is_stock_node(name, node) for name, node in nodes):
        raise NotStock
    tensors = {name: as_array(tensor) for name, tensor in module.state_dict().items()}
    weights, _ = find_weights(tensors, None, [f"{name}.weight" for name in tables])
    return cells[0], weights.for_tokens(model.vocabulary.tokens)


def _is_stock_node(name: str, node: Any) -> bool:
    """Return whether a stock network's graph may have this node, with these arguments."""
    inputs = list(node.inputs())
    if name == "Constant":
        return bool(node.output().type().kind() != "TensorType")
    if name == "slice":
        start, stop, step = (value.toIValue() for value in inputs[2:])
        return start in (0, -1) and stop == np.iinfo(np.int64).max and step == 1
    if name == "to":
        return _FLOAT32_CODE in [value.toIValue() for value in inputs[1:3]]
    if name in _CELLS:
        starts = list(inputs[1].node().inputs()) if name == "lstm" else [inputs[1]]
        reads_c = name == "lstm" and any(
            use.user.kind() != "prim::TupleConstruct" for use in node.outputsAt(2).uses()
        )
        return all(start.node().kind() == "aten::zeros" for start in starts) and not reads_c
    return name in _STOCK_NODES


def _equal_logits(first: Floats, second: Floats, tolerance: float) -> bool:
    """Return whether logits are equal, but for a shift at each place, which a softmax allows."""
    if first.shape != second.shape:
        return False
    shift = (second - first).mean(axis=-1, keepdims=True) if first.shape[-1] > 1 else 0
    return probing.close(second, first + shift, tolerance)


def _same_logits(network: RecurrentNetwork, model: CachingModel) -> bool:
    """Return whether both give the same logits on short words, which begin with every input."""
    count, tolerance = len(model.inputs), _TOLERANCE_FACTOR * model.runner.tolerance
    words = probing.random_words(model.vocabulary, _COMPARED_LENGTH, max(count, 32))
    words[:count, 0] = np.arange(count)
    ours, theirs, states = [], [], start_states(network, len(words))
    for length in range(_COMPARED_LENGTH + 1):
        if length:
            states = network.step(states, words[:, length - 1])
        if length or traits_of(model).answers_empty:
            ours.append(network.readout(states))
            theirs.append(model.evaluate(words[:, :length]).scores[:, -1])
    logits, truth = np.array(ours), np.array(theirs)
    if model.reader.gives_probabilities:  # these keep no digits of a large logit
        return probing.close(chances_of(truth), chances_of(logits), tolerance)
    return _equal_logits(logits, truth, tolerance)
