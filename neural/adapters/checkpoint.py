"""PyTorch's .pt files, read without running code."""

import pickle
from collections.abc import Mapping
from typing import Any

from neuromata.automata.alphabet import listed
from neuromata.automata.arrays import Array
from neuromata.automata.errors import NeuromataError, import_extra
from neuromata.automata.files import PathLike


def read_checkpoint(path: PathLike) -> dict[str, Array]:
    """The state dict in a .pt file, which may lie inside a checkpoint."""
    torch = import_extra("torch", "torch")
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise NeuromataError(
            "the file pickles a whole module or other objects, and loading those would run code; "
            "save it again with torch.save(model.state_dict(), path)"
        ) from None
    except Exception as error:  # torch raises many kinds on a damaged file
        cause = str(error).partition("\n")[0][:100]
        raise NeuromataError(f"not a PyTorch state dict, or a truncated one ({cause})") from None
    found: dict[str, Mapping[str, Any]] = {}
    pending, seen = [("the top level", content)], set()
    for place, value in pending:
        if id(value) in seen or not isinstance(value, Mapping | list | tuple):
            continue
        seen.add(id(value))
        items = value.items() if isinstance(value, Mapping) else enumerate(value)
        tensors = {str(key): item for key, item in items if torch.is_tensor(item)}
        if any("weight_hh" in key for key in tensors):
            found[place] = tensors
        else:
            inner = value.items() if isinstance(value, Mapping) else enumerate(value)
            pending += [(str(key), item) for key, item in inner]
    if len(found) != 1:
        places = f", under {listed(found)}" if found else ""
        raise NeuromataError(
            f"the file holds {len(found)} state dicts of a recurrent network{places}; save the "
            "one you want with torch.save(model.state_dict(), path)"
        )
    return as_arrays(found.popitem()[1])


def as_arrays(tensors: Mapping[str, Any]) -> dict[str, Array]:
    return {name: tensor.detach().cpu().double().numpy() for name, tensor in tensors.items()}
