"""Each architecture's enclosure must hold what every kernel and export really computes."""

import numpy as np
import pytest
import torch
from helpers import machines
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_models import Model

import neuromata as nm
from neuromata.compile.proof.registry import support_for
from neuromata.compile.proof.trusted.intervals import Box
from neuromata.compile.proof.trusted.recurrent import LARGEST_CELL
from neuromata.compile.proof.trusted.zonotopes import Zonotope
from neuromata.neural import rounding
from neuromata.neural.adapters.state_dict import from_state_dict
from neuromata.neural.network import read_states, start_states
from neuromata.neural.sigmoids import LOGISTIC

POINTS = 256
SEEDS, WIDTHS = st.integers(0, 10**6), st.sampled_from([0, 1e-6, 1e-3, 0.05, 1])
few = settings(max_examples=settings().max_examples // 4)


def enclosure(network, portable):
    return support_for(network).enclosure(network, portable)


def cloud(generator, centre, width):
    """Points, many of them on faces and corners, and the box around them."""
    offsets = generator.uniform(-3, 3, (POINTS, len(centre))).clip(-1, 1)
    points = (centre + width * offsets).astype(np.float32)
    return points, Box(points.min(0)[None].astype(float), points.max(0)[None].astype(float))


def holds(region, values):
    return ((region.low <= np.asarray(values)) & (np.asarray(values) <= region.high)).all()


def own_kernels(network, points, line):
    """The next states by one step, one word at a time, and as a batch large enough for lanes."""
    states, lines = start_states(network, POINTS), np.full(POINTS, line)
    states[:, : points.shape[1]] = points
    yield network.step(states, lines)
    if network.kind != "extended_mealy":
        yield network.process(lines[:1, None], states=states[:1]).states
        yield network.process(lines[:, None], states=states).states


def exports(network, points, line, folder):
    """The next states and scores in PyTorch and in ONNX Runtime."""
    with torch.no_grad():
        yield nm.to_torch(network).step(torch.tensor(points), torch.full((POINTS,), line))
    runtime = pytest.importorskip("onnxruntime")
    nm.export_onnx(network, folder / "n.onnx", streaming=True)
    session = runtime.InferenceSession(folder / "n.onnx")
    found = session.run(None, {"symbols": np.full((POINTS, 1), line), "state": points})
    found = dict(zip((output.name for output in session.get_outputs()), found, strict=True))
    scores = found["scores"][:, :, network.is_acceptor :]
    yield found["next_state"], np.dstack([scores, found.get("controls", scores[:, :, :0])])[:, 0]


def check_second_order(network, generator, width, folder):
    centre = generator.random(network.units) ** generator.choice([1, 30])
    (points, box), line = cloud(generator, centre, width), generator.integers(len(network.inputs))
    for step in (enclosure(network, False), enclosure(network, True)):
        states, scores = step.image(step.prepare(box), line)
        for vectors in own_kernels(network, points, line):
            assert holds(states, network.hidden(vectors)) and holds(
                scores, network.readout(vectors)
            )
        for label in np.unique(labels := read_states(network, vectors).labels):
            assert not step.says(scores, label[None])[0] or (labels == label).all()
    for vectors, readouts in exports(network, points, line, folder) if step.portable else ():
        assert holds(states, vectors) and holds(scores, readouts)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("exports")


LIFTED = nm.Sigmoid("lifted", lambda z: 0.01 + (1 + np.tanh(z)) * 0.99, 0.01, 2.0)


@few
@given(machines(most=6), st.sampled_from(["logistic", "gompertz", LIFTED]), WIDTHS, SEEDS)
def test_compiled_networks(folder, machine, sigmoid, width, seed):
    generator = np.random.default_rng(seed)
    network = nm.compile_machine(machine, 10 ** generator.uniform(-1, 2), sigmoid=sigmoid)
    check_second_order(network, generator, width, folder)


@pytest.mark.parametrize("states", [40, 300])
@pytest.mark.parametrize("width", [0, 1e-3])
def test_compiled_networks_that_use_the_structured_kernels(folder, states, width):
    network = nm.compile_machine(nm.random_machine("mealy", states), 2 / states)
    check_second_order(network, np.random.default_rng(states), width, folder)


def test_compiled_networks_that_sum_in_float64():
    network = nm.compile_machine(nm.random_machine("dfa", rounding.WIDE_UNITS + 1))
    points, box = cloud(np.random.default_rng(0), np.full(network.units, 1e-4), 0)
    step = enclosure(network, False)
    for vectors in own_kernels(network, points, 1):
        assert holds(step.image(box, 1)[0], network.hidden(vectors))


@few
@given(st.integers(1, 40), st.sampled_from([None, "codebook", "corners"]), WIDTHS, SEEDS)
def test_dense_networks(folder, units, quantiser, width, seed):
    generator = np.random.default_rng(seed)

    def weights(*shape):
        return generator.normal(0, 10 ** generator.uniform(-1, 3), shape)

    lines = (2,) if generator.random() < 0.5 else ()
    book = nm.Codebook(generator.random((5, units)), generator.uniform(1, 9, 5), weights(5) / 100)
    network = nm.SecondOrderNetwork(
        inputs="ab",
        outputs="xyz",
        initial_state=np.zeros(units),
        state_weights=weights(units, units, 2),
        state_bias=weights(units, 2),
        output_weights=weights(3, units, *lines),
        output_bias=weights(3, *lines),
        codebook=book if quantiser == "codebook" else None,
        corners=quantiser == "corners",
    )
    check_second_order(network, generator, width, folder)


CELLS = [
    {"cell": "RNN"},
    {"cell": "RNN", "nonlinearity": "relu"},
    {"cell": "GRU"},
    {"cell": "LSTM"},
]


def pytorch_step(model, points, line):
    layers, units = model.core.num_layers, model.core.hidden_size
    parts = torch.tensor(points).reshape(POINTS, -1, units).transpose(0, 1).split(layers)
    parts = tuple(part.contiguous() for part in parts)
    symbols = torch.full((POINTS, 1), line)
    with torch.no_grad():
        inputs = model.lookup(symbols) if model.lookup else torch.eye(3)[symbols]
        top, after = model.core(inputs, parts if len(parts) == 2 else parts[0])
        after = torch.cat(after) if len(parts) == 2 else after
        return after.transpose(0, 1).reshape(POINTS, -1).numpy(), model.last(top[:, 0]).numpy()


@pytest.mark.parametrize("options", CELLS)
@few
@given(st.integers(1, 2), st.sampled_from([0, 30]), st.sampled_from([0, 3, None]), WIDTHS, SEEDS)
def test_recurrent_networks(options, layers, embedding, directions, width, seed):
    """Boxes for one step, and zonotopes for several, against our kernel and PyTorch."""
    torch.manual_seed(seed)
    model = Model(units=6, num_layers=layers, classes=2, embedding=embedding, **options)
    generator = np.random.default_rng(seed)
    for parameter in model.parameters():
        parameter.data *= generator.choice([1, 4])
    network = nm.from_torch(model, "abc")
    step, own = enclosure(network, True), enclosure(network, False)
    points, box = cloud(generator, generator.uniform(-0.5, 0.5, len(network.start())), width / 2)
    regions, theirs = Zonotope.around(box), points
    for number, line in enumerate(generator.integers(3, size=5).tolist()):
        regions, scores = step.image(step.prepare(regions.correlated(directions)), line)
        images = [(regions, scores)] + [step.image(step.prepare(box), line)] * (not number)
        points, (theirs, logits) = (
            network.step(points, [line] * POINTS),
            pytorch_step(model, theirs, line),
        )
        assert all(holds(states, theirs) and holds(bounds, logits) for states, bounds in images)
        images += [own.image(own.prepare(box), line)] * (not number)
        assert all(holds(s, points) and holds(b, network.readout(points)) for s, b in images)
    assert width or regions.reach.max() < 0.05 * max(1, regions.size.max())


def test_an_embedding_whose_product_cancels():
    """The folded weight is small, but PyTorch's sum has large terms, and their rounding."""
    torch.manual_seed(0)
    model = Model("GRU", units=6, embedding=30)
    model.lookup.weight.data += 300
    model.core.weight_ih_l0.data -= model.core.weight_ih_l0.data.mean(1, keepdim=True)
    weights = {name: value.numpy() for name, value in model.state_dict().items()}
    network = from_state_dict(weights, "abc", None, None)
    points, box = cloud(np.random.default_rng(0), np.zeros(6), 0)
    step = enclosure(network, True)
    for line in range(3):
        assert holds(step.image(step.prepare(box), line)[0], pytorch_step(model, points, line)[0])


def test_a_saturated_cell_keeps_its_near_bound():
    model = Model("LSTM", units=2)
    model.core.bias_ih_l0.data.fill_(30)
    network = nm.from_torch(model, "abc")
    low, high = np.array([[0.9, 0.9, 5, 5]]), np.array([[1.001, 1.001, LARGEST_CELL, LARGEST_CELL]])
    step, points = enclosure(network, True), np.linspace(low[0], high[0], POINTS, dtype=np.float32)
    states, _ = step.image(step.prepare(Box(low, high)), 0)
    assert holds(Box(low, high), states.low) and holds(Box(low, high), states.high)
    assert holds(states, network.step(points, [0] * POINTS))
    assert holds(states, pytorch_step(model, points, 0)[0])


def test_the_activations_of_pytorch_and_onnx_runtime(folder):
    """On every 512th float32 of size 2⁻¹² to 2⁷, and far beyond."""
    first, last = np.float32([2**-12, 2**7]).view(np.int32)
    sizes = np.arange(first, last, 512, dtype=np.int32).view(np.float32)
    z = np.concatenate([sizes, -sizes, np.float32([0, 1e29, -1e29])])
    assert (
        np.abs(torch.tensor(z).tanh().numpy() - np.tanh(z.astype(float))).max()
        <= rounding.TANH_ABSOLUTE
    )
    runtime = pytest.importorskip("onnxruntime")
    for sigmoid in ("logistic", "gompertz"):
        ones = np.ones((1, 1, 1))
        network = nm.SecondOrderNetwork(
            inputs="a", state_weights=ones, output_weights=ones, initial_state=[0], sigmoid=sigmoid
        )
        nm.export_onnx(network, folder / "g.onnx", streaming=True)
        given = {"symbols": np.zeros((len(z), 1), np.int64), "state": z[:, None]}
        (by_onnx,) = runtime.InferenceSession(folder / "g.onnx").run(["next_state"], given)
        by_torch, _ = nm.to_torch(network).step(
            torch.tensor(z[:, None]), torch.zeros(len(z), dtype=int)
        )
        for found in (by_onnx, by_torch.detach().numpy()):
            assert np.abs(found[:, 0] - network.sigmoid(z)).max() <= rounding.SIGMOID_ABSOLUTE


@pytest.mark.parametrize("cell", ["GRU", "LSTM"])
def test_the_activations_inside_pytorchs_fused_cells(cell):
    """Unit 0 shows the sigmoid of the input, and unit 1 its tanh. Their other gates are 0 or 1."""
    z, core = np.linspace(-20, 20, 100_001, dtype=np.float32), getattr(torch.nn, cell)(1, 2)
    if cell == "GRU":
        weights, biases, h = [0, 0, 1, 0, 0, 1], [0, 0, 0, -99, 0, 0], torch.ones(1, len(z), 2)
    else:
        weights, biases, h = [1, 0, 0, 0, 0, 1, 0, 0], [0, 99, 0, 0, 99, 0, 0, 0], None
    with torch.no_grad():
        for parameter in core.parameters():
            parameter.zero_()
        core.weight_ih_l0[:, 0], core.bias_ih_l0[:] = torch.tensor(weights), torch.tensor(biases)
        shown = core(torch.tensor(z)[None, :, None], h)[1][-1].reshape(-1, 2).numpy()
    assert np.abs(shown[:, 0] - LOGISTIC(z)).max() <= rounding.SIGMOID_ABSOLUTE
    assert np.abs(shown[:, 1] - np.tanh(z.astype(float))).max() <= rounding.TANH_ABSOLUTE
    assert shown[:, 0].min() >= 0 and np.abs(shown).max() <= 1


def test_factors_that_do_not_make_the_folded_weight():
    torch.manual_seed(0)
    true = nm.from_torch(Model("GRU", units=6), "abc")
    parts = {name: getattr(true, name) for name in ("cell", "layers", "head_weight", "head_bias")}
    network = nm.RecurrentNetwork(inputs="abc", unfolded=(np.eye(3), np.zeros((18, 3))), **parts)
    step = enclosure(network, True)
    assert holds(step.image(step.prepare(step.start), 0)[0], network.trace("a")[1])
