"""Leaving the user's module as it was: we run a copy, or else put back what a run changes."""

import copy
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NoReturn, TypeVar

import torch

from neuromata.automata.errors import NeuromataError, cause_of

Result = TypeVar("Result")


class _ReachesOriginal(BaseException):
    """No `Exception`, so that it passes the handlers of a failing model."""


def unwrapped(module: Any) -> Any:
    """The module inside `DataParallel` and `torch.compile`, which change only how it is run."""
    while True:
        if isinstance(module, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
            module = module.module
        elif "_orig_mod" in dict(module.named_children()):
            module = module.get_submodule("_orig_mod")
        else:
            return module


def with_copy(module: Any, use: Callable[[Any], Result]) -> Result:
    """`use` a copy in evaluation mode, which later training does not change.

    If the module cannot be copied, or a closure leads from the copy back to it, `use` the module.
    """

    def stop(*_: Any) -> NoReturn:
        raise _ReachesOriginal

    twin = copied(module)
    if twin is not None:
        try:
            with ExitStack() as hooks:
                for part in _python_modules(module):
                    hooks.enter_context(part.register_forward_pre_hook(stop, prepend=True))
                return use(twin)
        except _ReachesOriginal:
            pass
    return use(module)


def move(module: Any, device: str, is_ours: bool) -> None:
    """Put a module on a device, unless it is the user's own and is elsewhere."""
    try:
        target = torch.zeros(1, device=device).device
        torch.zeros(1, device=target).item()
        if is_ours:
            module.to(target)
    except Exception as error:  # each backend has its own
        raise NeuromataError(f"the device {device!r} cannot be used ({cause_of(error)})") from None
    if any(weight.device != target for weight in module.parameters()):
        raise NeuromataError(f"the module cannot be copied, so move it to {device!r} yourself")


@contextmanager
def evaluating(module: Any) -> Iterator[None]:
    """Evaluation mode for one run. Modes, embeddings and the random state are then put back."""
    parts = list(module.modules())
    training = [part for part in parts if part.training]
    renormalised = [part.weight for part in parts if getattr(part, "max_norm", None) is not None]
    saved = [weight.detach().clone() for weight in renormalised]
    try:
        for part in training:
            part.training = False
        with torch.random.fork_rng([]):
            yield
    finally:
        for part in training:
            part.training = True
        for weight, values in zip(renormalised, saved, strict=True):
            weight.data.copy_(values)


def _python_modules(module: Any) -> list[Any]:
    return [part for part in module.modules() if not isinstance(part, torch.jit.ScriptModule)]


def copied(module: Any) -> Any:
    """A copy in evaluation mode, on the same device, or None."""
    memo: dict[int, Any] = {}
    try:
        for part in _python_modules(module):
            for value in vars(part).values():
                for item in value if isinstance(value, tuple | list) else [value]:
                    if torch.is_tensor(item) and not item.is_leaf:  # deepcopy refuses these
                        memo[id(item)] = item.detach().clone()
                    elif not torch.is_tensor(item) and not _can_be_copied(item):  # such as a lock
                        memo[id(item)] = item
        with torch.inference_mode(False):
            twin = copy.deepcopy(module, memo)
    except Exception:  # an attribute may refuse in any way
        return None
    return twin.eval()


def _can_be_copied(value: Any) -> bool:
    try:
        copy.copy(value)
    except TypeError:
        return False
    return True
