"""Watching a `forward` run, to tell whether it is a stock network and nothing more.

A *stock* network is a lookup of tokens, one RNN, GRU or LSTM, and one linear layer. Logits on a few
words cannot show that: a clamp or a branch may act only on words that nobody tried. So this is a
taint analysis. What derives from the word may only pass those layers, be rearranged or packed,
shape a tensor of zeros, or enter a final sigmoid or softmax. The word's length is handed out as a
`_WordLength`. A run that gets through takes the same path on every word but the empty one.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import torch

_LOOKUPS = {"embedding", "one_hot", "scatter", "scatter_", "__getitem__"}
_REARRANGEMENTS = {
    *("view", "reshape", "flatten", "squeeze", "unsqueeze", "transpose", "permute", "t", "T"),
    *("swapaxes", "movedim", "select", "__getitem__", "cat", "concat", "pad", "contiguous"),
    *("clone", "detach", "data", "to", "cpu", "float", "double", "long", "type", "type_as"),
    "dropout",
}
_ZEROS = {"zeros", "new_zeros", "zeros_like"}
_FINAL_ACTIVATIONS = {"sigmoid", "log_sigmoid", "softmax", "log_softmax"}
_SIZES = {"shape", "size", "numel", "__len__"}
_HARMLESS = {"dim", "ndim", "dtype", "device", "is_cuda", "is_floating_point", "requires_grad"}


class NotStock(Exception):
    """`forward` did something that a stock network does not."""


class _WordLength:
    """A size that varies with the word. It may shape or index a tensor, or be tested for 0.

    It may also be reduced by 1 or multiplied by an integer, but the result may not be tested.
    """

    def __init__(self, value: int, recorder: "Recorder", derived: bool = False) -> None:
        self.value, self._recorder, self._derived = value, recorder, derived

    @classmethod
    def __torch_function__(cls, *_: Any, **__: Any) -> NoReturn:
        """PyTorch takes an object with this method in place of an int, and calls the recorder."""
        raise NotStock

    def _refuse(self, *_: Any) -> NoReturn:
        self._recorder.refuse()

    def _allow_only(self, other: Any, harmless: int) -> None:
        if self._derived or type(other) is not int or other != harmless:
            self._refuse()

    def __eq__(self, other: Any) -> bool:
        self._allow_only(other, 0)
        return False

    def __gt__(self, other: Any) -> bool:
        self._allow_only(other, 0)
        return True

    def __lt__(self, other: Any) -> bool:
        self._allow_only(other, 1)
        return False

    def __bool__(self) -> bool:
        return self > 0

    def __sub__(self, other: Any) -> "_WordLength":
        self._allow_only(other, 1)
        return _WordLength(self.value - 1, self._recorder, derived=True)

    def __mul__(self, other: Any) -> "_WordLength":
        if type(other) is not int:
            self._refuse()
        return _WordLength(self.value * other, self._recorder, derived=True)

    __rmul__ = __mul__
    # It has no __index__, so `range` and the like raise a TypeError.
    __int__ = __hash__ = __repr__ = __le__ = __ge__ = _refuse


class Recorder(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Checks each PyTorch operation of one run, through the stages input, recurrence and output.

    A size that differs from that in an `earlier` run, on shorter words, is the word's length. The
    recurrent layer's stand-in calls `note_recurrence`, and `head` takes the linear layer's place.
    """

    def __init__(self, head: Callable[[Any, Any, Any], Any], earlier: "Recorder | None") -> None:
        super().__init__()
        self.sizes: list[tuple[int, ...]] = []
        self._refused = False
        self._head, self._earlier = head, earlier
        self._stage, self._paused = "input", False
        self._derived: dict[int, Any] = {}
        """The tensors that depend on the word, by the address of the storage that views share.

        They are held so that no address is used again."""

    def refuse(self) -> NoReturn:
        """Stop the run. The refusal is also remembered, as `forward` may catch the exception."""
        self._refused = True
        raise NotStock

    @property
    def finished(self) -> bool:
        """Whether the run reached the linear layer without a refusal."""
        return not self._refused and self._stage == "output"

    def derive(self, value: Any) -> None:
        """Note that the tensors in `value` depend on the word."""
        for tensor in filter(torch.is_tensor, _leaves(value)):
            if tensor.numel():
                self._derived[tensor.untyped_storage().data_ptr()] = tensor

    def is_derived(self, value: Any) -> bool:
        tensors = filter(torch.is_tensor, _leaves(value))
        return any(tensor.untyped_storage().data_ptr() in self._derived for tensor in tensors)

    @contextmanager
    def note_recurrence(self) -> Iterator[None]:
        """Mark the one run of the recurrent layer. Operations inside it are not checked."""
        if self._stage != "input":
            self.refuse()
        self._stage, self._paused = "recurrence", True
        yield
        self._paused = False

    def __torch_function__(
        self, function: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if self._paused:
            return function(*args, **kwargs)
        name = function.__self__.__name__ if function.__name__ == "__get__" else function.__name__
        sized = any(isinstance(leaf, _WordLength) for leaf in _leaves((args, kwargs)))
        if name in _HARMLESS or not (sized or self.is_derived((args, kwargs))):
            return function(*args, **kwargs)
        if name == "linear" and self._stage == "recurrence":
            given = dict(zip(("input", "weight", "bias"), args, strict=False)) | kwargs
            if self.is_derived([given["weight"], given.get("bias")]):
                self.refuse()
            self._stage, result = "output", self._head(*map(given.get, ("input", "weight", "bias")))
        elif _called_by_packing():
            result = function(*args, **kwargs)
        elif name in _SIZES:
            return self._size(name, *args, **kwargs)
        else:
            result = function(*_plain(args), **_plain(kwargs))
            if not self._allowed(name, args, kwargs, result):
                self.refuse()
        if sized or name not in ("zeros", "new_zeros"):
            self.derive(result)
        return result

    def _allowed(self, name: str, args: Any, kwargs: dict[str, Any], result: Any) -> bool:
        """Return whether a stock network may apply this operation to the word at this stage."""
        if name in _ZEROS or (name in _FINAL_ACTIVATIONS and self._stage == "output"):
            return True
        if name == "__getitem__" and not all(map(_is_plain_index, _leaves(args[1]))):
            return False
        if name in _LOOKUPS and (name != "__getitem__" or self.is_derived(args[1])):
            renormalises = kwargs.get("max_norm") is not None
            of_a_table = name != "__getitem__" or not self.is_derived(args[0])
            return self._stage == "input" and of_a_table and not renormalises
        source = next(filter(torch.is_tensor, _leaves((args, kwargs))), None)
        if name not in _REARRANGEMENTS or kwargs.get("training") or not torch.is_tensor(result):
            return False
        # A cast may widen the type, but not narrow it.
        return (
            source is not None and torch.promote_types(source.dtype, result.dtype) == result.dtype
        )

    def _size(self, name: str, tensor: Any, dim: int | None = None) -> Any:
        """Return a tensor's size, with a `_WordLength` where it varies with the word."""
        self.sizes.append(tuple(tensor.shape))
        before = (self._earlier or self).sizes[len(self.sizes) - 1]
        pairs = zip(tensor.shape, before, strict=True)
        shape = tuple(size if size == other else _WordLength(size, self) for size, other in pairs)
        if name == "numel":
            return tensor.numel() if tensor.shape == before else _WordLength(tensor.numel(), self)
        if name == "__len__":
            return int(shape[0])
        return shape if dim is None else shape[dim]


def _is_plain_index(index: Any) -> bool:
    """Return False for a slice such as `[-100:]`, which cuts only words longer than the probes."""
    if not isinstance(index, slice):
        return True
    return index.step is None and all(end in (None, 0, 1, -1) for end in (index.start, index.stop))


def _called_by_packing() -> bool:
    """Return whether the caller is PyTorch's packing, which only sorts and counts."""
    frame, dispatchers = inspect.currentframe(), (__name__, "torch.overrides", "torch._tensor")
    while frame and frame.f_globals.get("__name__") in dispatchers:
        frame = frame.f_back
    return frame is not None and frame.f_globals.get("__name__") == "torch.nn.utils.rnn"


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value


def _plain(value: Any) -> Any:
    """Return the value with an int in place of each `_WordLength`."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if type(value) in (tuple, list):
        return type(value)(map(_plain, value))
    return value.value if isinstance(value, _WordLength) else value
