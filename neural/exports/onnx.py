"""Second-order networks as ONNX graphs of standard operators: one Scan over the symbols."""

from typing import Any

import numpy as np

from neuromata.automata.errors import LimitError, NeuromataError
from neuromata.automata.files import PathLike, write_file
from neuromata.automata.kind_traits import DECISIONS
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.neural.architectures.fixed import contents_of
from neuromata.neural.architectures.onnx_graph import Graph
from neuromata.neural.architectures.sigmoid_network import SigmoidNetwork
from neuromata.neural.network import Network

_PROTOBUF_BYTES = 2**31 - 2**26
"""What one file can hold, less room for the graph."""
_NO_INDEX = 2**31 - 1


def export_onnx(
    network: Network, path: PathLike, *, streaming: bool = False, limits: Limits = DEFAULT_LIMITS
) -> None:
    """Write a model from int64 `symbols` (batch, length) to `scores` (batch, length, outputs).

    An acceptor's outputs are "reject" and "accept". Control units come as `controls`. With
    `streaming`, `state` (batch, units) is a further input and `next_state` a further output.
    Words are padded with −1, as for `run_batch`. There every score is 0, and the state stays.

    >>> import tempfile, neuromata as nm
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     export_onnx(nm.compile_machine(nm.named_machine("parity")), f"{folder}/parity.onnx")

    Raises:
        NeuromataError: if the network is not second-order, or has a sigmoid of your own.
        LimitError: if it has too many weights for the limits, or for one ONNX file.
    """
    if not isinstance(network, SigmoidNetwork):
        raise NeuromataError(
            "only second-order networks are exported; PyTorch exports its own models"
        )
    size = sum(tensor.size for tensor in contents_of(network)[1].values())
    limits.check("dense_weights", size, f"the export has {size:,} weights")
    if 4 * size > _PROTOBUF_BYTES:
        raise LimitError(f"{size:,} weights do not fit the 2 GB that one ONNX file can hold")

    graph, units = Graph("main"), network.units
    state = "state"
    if not streaming:
        batch = graph("Shape", "symbols", end=1)
        state = graph("Expand", network.initial_state, graph("Concat", batch, [units], axis=0))
    symbols, live = _checked_symbols(graph)
    body = _scan_body(network, streaming)
    results = ["next_state", "readouts"]
    graph.node("Scan", [state, symbols, live], results, body=body, num_scan_inputs=2)
    readouts, present = (
        graph("Transpose", graph("Slice", steps, [0], [-1], [0]), perm=[1, 0, 2])
        for steps in ("readouts", graph.cast(live, np.float32))
    )
    readouts = graph("Mul", readouts, present)
    width = len(network.initial_scores) - len(network.controls)
    names, first = network.outputs, network.initial_scores[:width]
    if network.is_acceptor:
        # The one output unit is the score of "accept", and its mirror image that of "reject".
        span = np.float32(network.sigmoid.floor + network.sigmoid.ceiling)
        rejects = graph("Sub", graph("Mul", present, span), readouts)
        graph("Concat", rejects, readouts, axis=2, to_name="scores")
        names, first = DECISIONS, np.append(span - first, first)
    else:
        graph.columns(readouts, 0, width, "scores")

    inputs: dict[str, Any] = {"symbols": (np.int64, ["batch", "length"])}
    outputs: dict[str, Any] = {"scores": (np.float32, ["batch", "length", len(names)])}
    metadata = {"inputs": network.inputs, "outputs": names, "initial_scores": first.tolist()}
    metadata["kind"] = network.kind
    if network.controls:
        graph.columns(readouts, width, len(network.initial_scores), "controls")
        outputs["controls"] = np.float32, ["batch", "length", len(network.controls)]
        metadata["controls"] = network.controls
        metadata["initial_controls"] = network.initial_scores[width:].tolist()
    if streaming:
        inputs["state"] = outputs["next_state"] = np.float32, ["batch", units]
        metadata["initial_state"] = network.initial_state.tolist()
    write_file(path, graph.serialized(inputs, outputs, metadata))


def _checked_symbols(graph: Graph) -> tuple[str, str]:
    """Add the inputs of the Scan: the symbols, and a mask that is false where they are padding.

    Scan cannot run zero times, so it gets one step of padding more, which is later cut off.
    """
    longer = graph("Pad", graph("Transpose", "symbols"), [0, 0, 2, 0], np.int64(-1))
    symbols, following = (
        graph("Slice", longer, [n], [stop], [0]) for n, stop in [(0, -1), (1, _NO_INDEX)]
    )
    padding = graph("And", *(graph("Equal", each, np.int64(-1)) for each in (symbols, following)))
    # Gather would count a negative index from the end. It refuses one that is too large.
    symbols = graph("Where", graph("Less", symbols, np.int64(0)), np.int64(_NO_INDEX), symbols)
    live = graph("Unsqueeze", graph("Not", padding), [2])
    return graph("Where", padding, np.int64(0), symbols), live


def _scan_body(network: SigmoidNetwork, streaming: bool) -> Any:
    """Return the graph of one step. With `streaming`, padding leaves the state as it is."""
    step = Graph("step")
    state, scores = network._onnx_step(step)
    if streaming:
        state = step("Where", "live", state, "x")
    vector: Any = np.float32, ["batch", network.units]
    return step.finished(
        {"x": vector, "k": (np.int64, ["batch"]), "live": (np.bool_, ["batch", 1])},
        {state: vector, scores: (np.float32, ["batch", len(network.initial_scores)])},
    )
