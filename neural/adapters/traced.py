"""Recognising a stock network in a TorchScript module, whose operations are in its graph."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from neuromata.neural.adapters.state_dict import as_array, find_parts

_CELLS = {"rnn_tanh": "tanh", "rnn_relu": "relu", "gru": "gru", "lstm": "lstm"}
_PLAIN = {
    *("GetAttr", "Constant", "ListConstruct", "TupleConstruct", "TupleUnpack", "NumToTensor"),
    *("size", "Int", "zeros", "eye", "one_hot", "index", "embedding", "linear", "to", "dropout"),
    *("select", "slice", "squeeze", "unsqueeze", "transpose", "permute", "contiguous", *_CELLS),
}
_FLOAT32 = 6
"""As `aten::to` numbers the types."""


def stock_parts(module: Any, tokens: Sequence[int]) -> dict[str, Any] | None:
    """The arguments of `assembled`, if the graph has only a stock network's steps."""
    nodes = [(node.kind().partition("::")[2], node) for node in module.inlined_graph.nodes()]
    counts = Counter(name for name, _ in nodes)
    cells = [_CELLS[name] for name in counts.elements() if name in _CELLS]
    lookups = counts["embedding"] + counts["one_hot"] + counts["index"]
    if len(cells) != 1 or counts["linear"] != 1 or lookups > 1 or list(module.buffers()):
        return None
    if not all(name in _PLAIN and _is_plain(name, node) for name, node in nodes):
        return None
    tensors = {name: as_array(tensor) for name, tensor in module.state_dict().items()}
    tables = [name for name, part in module.named_modules() if part.original_name == "Embedding"]
    if len(tables) != counts["embedding"]:
        return None
    parts = find_parts(tensors, None, [f"{name}.weight" for name in tables])
    width = parts.layers[0].weight_ih.shape[1]
    table = np.eye(width) if parts.embedding is None else parts.embedding
    head = {"head_weight": parts.head_weight, "head_bias": parts.head_bias}
    return {"cell": cells[0], "layers": parts.layers, "embedding": table[list(tokens)], **head}


def _is_plain(name: str, node: Any) -> bool:
    inputs = list(node.inputs())
    if name == "Constant":
        return bool(node.output().type().kind() != "TensorType")
    if name == "slice":
        start, stop, step = (value.toIValue() for value in inputs[2:])
        return start in (0, -1) and stop == np.iinfo(np.int64).max and step == 1
    if name == "to":
        return _FLOAT32 in [value.toIValue() for value in inputs[1:3]]
    if name in _CELLS:
        starts = list(inputs[1].node().inputs()) if name == "lstm" else [inputs[1]]
        reads_c = name == "lstm" and any(
            use.user.kind() != "prim::TupleConstruct" for use in node.outputsAt(2).uses()
        )
        return all(start.node().kind() == "aten::zeros" for start in starts) and not reads_c
    return True
