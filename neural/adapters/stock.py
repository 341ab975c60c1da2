"""Recognising a module that is a stock network, which we can run fast and prove things of.

A stock network is a lookup of each token, one `nn.RNN`, `nn.GRU` or `nn.LSTM` that starts from
zero, and one linear layer on its last h. Three checks must agree: the operations that
`forward` runs (`recording.py`), where its data flows, and its logits.
"""

from contextlib import ExitStack
from dataclasses import fields
from functools import partial
from typing import Any, cast

import numpy as np
import torch
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from neuromata.automata.arrays import Floats, Ints
from neuromata.neural.adapters import probing, traced
from neuromata.neural.adapters.recording import Recorder
from neuromata.neural.adapters.state_dict import ZERO_STATE, as_array, assembled
from neuromata.neural.adapters.token_model import TokenModel
from neuromata.neural.adapters.torch_copy import evaluating
from neuromata.neural.adapters.torch_runner import TorchRunner, result_arrays
from neuromata.neural.architectures.fixed import cast_note
from neuromata.neural.architectures.recurrent import Layer, RecurrentNetwork
from neuromata.neural.decoding import chances_of
from neuromata.neural.readouts import start_states, traits_of

_CELLS = {"RNN_TANH": "tanh", "RNN_RELU": "relu", "GRU": "gru", "LSTM": "lstm"}
_STOCK_FORWARDS = torch.nn.RNN.forward, torch.nn.GRU.forward, torch.nn.LSTM.forward

_RECORDED_LENGTHS = 5, 11
"""Any two will do that are longer than the slices that are allowed."""

_COMPARED_LENGTH = 3
"""A chaotic network blows rounding up, so the logits of longer words need not agree."""

_SLACK = 10
"""Our kernels' tanh and sums round otherwise than PyTorch's, and not just in another order."""


def stock_network(model: TokenModel) -> RecurrentNetwork | None:
    """The network that `model` is, or None if there is any doubt that it is a stock one."""
    runner = cast(TorchRunner, model.runner)
    try:
        if isinstance(runner.module, torch.jit.ScriptModule):
            parts = traced.stock_parts(runner.module, model.vocabulary.tokens)
        else:
            parts = _recorded_parts(model, runner)
        if parts is None:
            return None
        checked = (
            f"forward is this stock {parts['cell']} network, as its operations and logits show"
        )
        notes = [
            checked,
            *runner.assumptions,
            *model.scale.assumptions,
            *cast_note(str(runner.dtype)),
        ]
        if model.is_acceptor and not traits_of(model).answers_empty:
            notes.append(ZERO_STATE)
        # Without an answer for the empty word, outputs on states are outputs on edges.
        kind = model.kind if model.is_acceptor or traits_of(model).answers_empty else "mealy"
        network = assembled(
            **parts, inputs=model.inputs, outputs=model.outputs, kind=kind, assumptions=notes
        )
    except Exception:  # whatever a module makes of being watched, running it as it is stays right
        return None
    return network if _same_logits(network, model, _SLACK * runner.tolerance) else None


def _recorded_parts(model: TokenModel, runner: TorchRunner) -> dict[str, Any] | None:
    count, recorder = len(model.inputs), None
    for length in _RECORDED_LENGTHS:
        rows = max(probing.PROBE_WORDS, -(-count // _RECORDED_LENGTHS[0]))
        words = np.random.default_rng(0).permutation(rows * length).reshape(rows, length) % count
        run = _RunOnNoise(recorder)
        logits = run.logits(model, runner, words)
        recorder = run.recorder
        table = np.zeros((count, run.fed.shape[2]))
        table[words] = run.fed
        places = min(length, logits.shape[1])
        flows = _alike(run.expected[:, -places:], logits[:, -places:], runner.tolerance)
        if not (recorder.finished and flows and np.array_equal(table[words], run.fed)):
            return None
    return run.parts | {"embedding": table}


class _RunOnNoise:
    """Noise stands in for the layer's states and the head's weights.

    So the logits show which numbers reach the head, even where the real ones happen to be equal.
    """

    def __init__(self, earlier: Recorder | None) -> None:
        self.recorder, self.parts = Recorder(self._head, earlier), dict[str, Any]()
        self._generator = torch.Generator().manual_seed(0)

    def logits(self, model: TokenModel, runner: TorchRunner, words: Ints) -> Floats:
        tokens = model.vocabulary.encode(words)
        given, extras = runner.arguments(tokens)
        self.recorder.derive((given, extras))
        with ExitStack() as stack:
            for part in runner.module.modules():
                if getattr(part.forward, "__func__", None) in _STOCK_FORWARDS:
                    part.forward = partial(self._recurrence, part)
                    stack.callback(delattr, part, "forward")
            with torch.no_grad(), evaluating(runner.module), self.recorder:
                result = runner.module(given, **extras)
        numbers = model.layout.logits(runner.arranged(result_arrays(result), tokens), tokens)
        return model.scale.converted(numbers)

    def _noise(self, like: Any, *shape: int) -> Any:
        return (torch.rand(shape, generator=self._generator) - 0.5).to(like)

    def _recurrence(self, layer: Any, input: Any, hx: Any = None) -> tuple[Any, Any]:
        with self.recorder.note_recurrence():
            starts = [] if hx is None else hx if isinstance(hx, tuple | list) else [hx]
            weights = [_layer_weights(layer, number) for number in range(layer.num_layers)]
            odd = layer.bidirectional or layer.proj_size or (layer.training and layer.dropout)
            if odd or self.recorder.is_derived((starts, weights)) or any(h.any() for h in starts):
                self.recorder.refuse("has a recurrent layer that is not the plain one")
            packed = isinstance(input, PackedSequence)
            if packed:
                steps, lengths = pad_packed_sequence(input, batch_first=True)
            else:
                steps = input if layer.batch_first else input.transpose(0, 1)
            self.fed = as_array(steps)
            self.parts["cell"] = _CELLS[layer.mode]
            self.parts["layers"] = [Layer(*map(as_array, each)) for each in weights]
            self._states = self._noise(steps, *steps.shape[:2], layer.hidden_size)
            h, c = (self._noise(steps, layer.num_layers, *self._states.shape[::2]) for _ in "hc")
            h[-1] = self._states[:, -1]
            output = self._states if layer.batch_first else self._states.transpose(0, 1)
            if packed:
                output = pack_padded_sequence(self._states, lengths, batch_first=True)
            result = (
                output if packed else output.contiguous(),
                (h, c) if layer.mode == "LSTM" else h,
            )
            self.recorder.derive(result)
        return result

    def _head(self, given: Any, weight: Any, bias: Any) -> Any:
        self.parts["head_weight"] = as_array(weight)
        self.parts["head_bias"] = np.zeros(len(weight)) if bias is None else as_array(bias)
        noise = self._noise(weight, *weight.shape) / weight.shape[1] ** 0.5
        self.expected = as_array(self._states @ noise.T)
        return given @ noise.T


def _layer_weights(layer: Any, number: int) -> list[Any]:
    zeros = torch.zeros(len(getattr(layer, f"weight_hh_l{number}")))
    return [getattr(layer, f"{field.name}_l{number}", zeros) for field in fields(Layer)]


def _alike(first: Floats, second: Floats, tolerance: float) -> bool:
    """Whether they are the same logits. A softmax shifts those of one place alike."""
    if first.shape != second.shape:
        return False
    shift = (second - first).mean(axis=-1, keepdims=True) if first.shape[-1] > 1 else 0
    return probing.close(second, first + shift, tolerance)


def _same_logits(network: RecurrentNetwork, model: TokenModel, tolerance: float) -> bool:
    count = len(model.inputs)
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
    if model.scale.is_squashed:  # these keep no digits of a large logit
        return probing.close(chances_of(truth), chances_of(logits), tolerance)
    return _alike(logits, truth, tolerance)
