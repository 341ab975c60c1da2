"""`run_batch` against PyTorch and ONNX Runtime on the paper's dense weights."""

import re
import tempfile
from pathlib import Path

import numba
import numpy as np
import onnxruntime
import torch
from measure import SHARED, one_core, race, table
from onnx import TensorProto, helper, numpy_helper

import neuromata as nm
from neuromata.neural.kernels import lanes, second_order
from neuromata.neural.kernels.functions import sigmoid
from neuromata.neural.kernels.memory import WIDTH, aligned_zeros
from neuromata.neural.kernels.vectors import load, store


def dense_weights(net):
    """[input, from, to], with the output units after the state units."""
    return np.ascontiguousarray(np.concatenate([net.state_weights, net.output_weights]).T)


def session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options)


def onnx_peer(net, single):
    """A Scan whose step is one product. One word picks its matrix; a batch uses u ⊗ x."""
    weights, units = dense_weights(net), net.units
    node, value = helper.make_node, helper.make_tensor_value_info
    constants = {"parts": np.array([units, len(net.outputs)])}
    if single:
        constants["w"] = weights
        nodes = [node("Gather", ["w", "u"], ["matrix"]), node("MatMul", ["x", "matrix"], ["z"])]
    else:
        constants |= {"w": weights.reshape(-1, weights.shape[2]), "one": np.array([1])}
        nodes = [
            node("Unsqueeze", ["x", "one"], ["row"]),
            node("Mul", ["u", "row"], ["outer"]),
            node("Flatten", ["outer"], ["pairs"]),
            node("MatMul", ["pairs", "w"], ["z"]),
        ]
    nodes += [node("Sigmoid", ["z"], ["all"]), node("Split", ["all", "parts"], ["x2", "y"], axis=1)]
    real, symbol = TensorProto.FLOAT, TensorProto.INT64 if single else TensorProto.FLOAT
    body = helper.make_graph(
        nodes,
        "step",
        [value("x", real, None), value("u", symbol, None)],
        [value("x2", real, ["batch", units]), value("y", real, ["batch", len(net.outputs)])],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    graph = helper.make_graph(
        [node("Scan", ["x0", "us"], ["last", "ys"], body=body, num_scan_inputs=1)],
        "peer",
        [value("x0", real, None), value("us", symbol, None)],
        [value("ys", real, None)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    runtime, one_hot = session(model.SerializeToString()), np.eye(len(net.inputs), dtype=np.float32)

    def run(words):
        symbols = words[0] if single else one_hot[words.T][..., None]
        feed = {"x0": np.tile(net.initial_state, (len(words), 1)), "us": symbols}
        return runtime.run(None, feed)[0].argmax(2).T

    return run


def torch_peer(net, single):
    weights, units = torch.tensor(dense_weights(net)), net.units
    matrices, stacked = list(weights.transpose(1, 2).contiguous()), weights.flatten(0, 1)

    @torch.inference_mode()
    def run_one(words):
        rows = torch.empty(words.shape[1], weights.shape[2])
        x = torch.tensor(net.initial_state)
        for k, row, state in zip(words[0].tolist(), rows, rows[:, :units], strict=True):
            torch.mv(matrices[k], x, out=row).sigmoid_()
            x = state
        return rows[None, :, units:].numpy().argmax(2)

    @torch.inference_mode()
    def run_many(words):
        x, scores = torch.tensor(net.initial_state).expand(len(words), -1), []
        for u in torch.eye(len(matrices))[torch.tensor(words.T)]:
            y = ((u[:, :, None] * x[:, None]).flatten(1) @ stacked).sigmoid_()
            x = y[:, :units]
            scores.append(y[:, units:].clone())
        return torch.stack(scores, 1).numpy().argmax(2)

    @torch.inference_mode()
    def run_grouped(words):
        """Each input's rows times that input's matrix: no multiplying by zeros."""
        x, scores = torch.tensor(net.initial_state).expand(len(words), -1), []
        for column in torch.tensor(words.T):
            y = torch.empty(len(words), weights.shape[2])
            for k, matrix in enumerate(weights):
                rows = (column == k).nonzero()[:, 0]
                y.index_copy_(0, rows, x.index_select(0, rows) @ matrix)
            x = y.sigmoid_()[:, :units]
            scores.append(y[:, units:].clone())
        return torch.stack(scores, 1).numpy().argmax(2)

    return [run_one] if single else [run_many, run_grouped]


def our_export(net):
    with tempfile.TemporaryDirectory() as folder:
        nm.export_onnx(net, Path(folder, "net.onnx"))
        runtime = session(str(Path(folder, "net.onnx")))
    return lambda words: runtime.run(["scores"], {"symbols": words})[0].argmax(2)


@numba.njit
def sigmoids_alone(values, out, repeats):
    for _ in range(repeats):
        for i in range(0, len(values), WIDTH):
            store(out, i, sigmoid(load(values, i)))
        values, out = out, values


def row(name, net, count):
    """Nanoseconds per symbol. The peers get a prefix of the words when they are slow."""
    generator, single = np.random.default_rng(0), count == 1
    words = generator.integers(len(net.inputs), size=(count, 20_000 if single else 128))
    cost = net.units**2 * len(net.inputs) * count
    short = words[:, : int(np.clip(2e9 // cost, 4, words.shape[1]))]
    peers = {f"torch {n}": run for n, run in enumerate(torch_peer(net, single))}
    peers |= {"onnx 0": onnx_peer(net, False), "export": our_export(net)}
    if single:
        peers["onnx 1"] = onnx_peer(net, True)
    for peer, run in peers.items():
        assert (run(short) == net.run_batch(short)).all(), peer
    values, units = aligned_zeros(2, 2048), net.units + len(net.outputs)
    contenders = {peer: lambda run=run: run(short) for peer, run in peers.items()}
    contenders["ours"] = lambda: net.run_batch(words, threads=1)
    contenders["limit"] = lambda: sigmoids_alone(*values, words.size * units // 2048)
    best = race(contenders, rounds=8, budget=5, burst=3)
    ours, limit = (best.pop(key) / words.size * 1e9 for key in ("ours", "limit"))
    torch_ns, onnx_ns, export = (
        min(seconds for peer, seconds in best.items() if peer.startswith(family)) / short.size * 1e9
        for family in ("torch", "onnx", "export")
    )
    figures = (f"{ns:,.1f}" for ns in (ours, torch_ns, onnx_ns))
    ratio = min(torch_ns, onnx_ns) / ours
    return (
        name,
        f"{count:,}",
        *figures,
        f"**{ratio:.1f}×**",
        f"{export:,.0f}",
        f"{limit:.1f}",
        f"{ours / limit:.1f}×",
    )


def networks():
    for states in (8, 32, 256, 1024):
        yield f"{states:,} states", nm.compile_machine(nm.random_machine("mealy", states, seed=1))
    for name in ("OpenSSL_1.0.2_server_regular", "tcp_server_ubuntu_trans", "m106"):
        for path in SHARED.glob(f"corpus/dot/*-{name}.dot"):
            net = nm.compile_machine(nm.load_machine(path))
            yield f"{name.split('_')[0]} ({net.units} × {len(net.inputs)})", net


def two_cores(states):
    net = nm.compile_machine(nm.random_machine("mealy", states, seed=1))
    words = np.random.default_rng(0).integers(2, size=(1024, 2048))
    best = race(
        {n: lambda n=n: net.run_batch(words, threads=n) for n in (1, 2)}, rounds=15, burst=3
    )
    return f"{states:,}", f"{best[1] / best[2]:.2f}×"


def vector_share(kernel):
    """Compile afresh, as code from numba's cache cannot be inspected."""
    signature = kernel.signatures[0]
    assembly = numba.njit(signature, _nrt=False)(kernel.py_func).inspect_asm(signature)
    packed = re.findall(r"\bv?(?:fn?madd\d+|mul|div)ps\b.*?%([xyz]mm)", assembly)
    scalar = re.findall(r"\bv?(?:fn?madd\d+|div)ss\b", assembly)
    return kernel.__name__, len(packed), ", ".join(sorted(set(packed))), len(scalar)


def main():
    torch.set_num_threads(1)
    header = (
        "Machine|Words|Ours|PyTorch|ONNX Runtime|Ratio|Our ONNX export|Sigmoids alone|Over that"
    )
    with one_core():
        rows = (row(name, net, count) for name, net in networks() for count in (1, 1024))
        table("Running: ns per symbol on one core", header.split("|"), rows)
    rows = map(two_cores, (8, 32, 256, 1024))
    table("Two cores over one: 1,024 words of 2,048 symbols", ["States", "Gain"], rows)
    header = ["Kernel", "Packed multiplies and divides", "Registers", "Scalar FMAs and divides"]
    table(
        "Vector instructions", header, map(vector_share, (second_order.run_words, lanes.run_lanes))
    )
