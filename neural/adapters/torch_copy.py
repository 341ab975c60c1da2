"""Running a user's PyTorch module without changing it: as a copy, or else by undoing each run."""

import copy
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NoReturn

import torch

from neuromata.automata.errors import NeuromataError, cause_of
from neuromata.neural.network import Network


class _ReachesOriginal(BaseException):
    """The copy called the original. It is no `Exception`, so handlers of failures let it pass."""


def unwrapped(module: Any) -> Any:
    """Return the module inside `DataParallel` or `torch.compile`, which only change how it runs."""
    while True:
        if isinstance(module, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
            module = module.module
        elif "_orig_mod" in dict(module.named_children()):
            module = module.get_submodule("_orig_mod")
        else:
            return module


def with_copy(module: Any, build: Callable[[Any], Network]) -> Network:
    """Build a network from a copy of the module, which later training does not change.

    The module itself is used if it cannot be copied, or if a closure leads from the copy to it.
    """

    def stop(*_: Any) -> NoReturn:
        raise _ReachesOriginal

    if (duplicate := copied(module)) is not None:
        try:
            with ExitStack() as hooks:
                for part in _python_modules(module):
                    hooks.enter_context(part.register_forward_pre_hook(stop, prepend=True))
                return build(duplicate)
        except _ReachesOriginal:
            pass
    return build(module)


def move(module: Any, device: str, is_ours: bool) -> None:
    """Move a module of ours to a device. The user's own must be there already."""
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
    """Set evaluation mode for one run, then restore modes, embeddings and the random state."""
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
    """Return a copy in evaluation mode on the same device, or None if none can be made."""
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
            duplicate = copy.deepcopy(module, memo)
    except Exception:  # an attribute may refuse in any way
        return None
    return duplicate.eval()


def _can_be_copied(value: Any) -> bool:
    try:
        copy.copy(value)
    except TypeError:
        return False
    return True
