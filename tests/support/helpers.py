"""Naive twins, random machines, and the way to the shared material."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st

import neuromata as nm

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
FIXTURES = ROOT / "tests" / "fixtures"
KINDS = ["dfa", "nfa", "mealy", "moore", "extended_mealy"]
TRANSDUCERS = KINDS[2:]

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")


def expected(section):
    path = SHARED / "corpus" / "expected.json"
    return json.loads(path.read_text(encoding="utf-8"))[section] if path.exists() else {}


def shared_networks():
    return sorted(path.stem for path in (SHARED / "networks").glob("*.json"))


def shared_network(name):
    """A trained network, its target machine and its description."""
    folder = SHARED / "networks"
    facts = json.loads((folder / f"{name}.json").read_text())
    path = folder / f"{name}.safetensors"
    network = nm.load_network(path, facts["inputs"], facts["outputs"], nonlinearity="tanh")
    return network, nm.load_machine(folder / facts["target"]), facts


def words_up_to(length, alphabet="ab"):
    return [word for n in range(length + 1) for word in product(alphabet, repeat=n)]


def behaviour(subject, word):
    """Acceptance, or the output; None where there is none."""
    try:
        return subject.accepts(word) if subject.is_acceptor else subject.run(word)
    except nm.WordError:
        return False if subject.is_acceptor else None
    except nm.ForbiddenOutputError:
        return "forbidden"


def naive_behaviour(machine, word):
    """The same, straight from the list of transitions."""
    edges, runs, ends = list(machine.transitions()), [(s, 0, ()) for s in machine.starts], set()
    for run in runs:
        state, position, written = run
        if position == len(word) and state in machine.accepting:
            ends.add(written)
        for source, symbol, output, target in edges:
            if source == state and symbol in ("", *word[position : position + 1]):
                following = (
                    target,
                    position + bool(symbol),
                    (*written, output) if output else written,
                )
                if following not in runs:
                    runs.append(following)
    return bool(ends) if machine.is_acceptor else next(iter(ends), None)


@st.composite
def machines(draw, kinds=KINDS, most=4, inputs="ab", outputs="xy", names=None):
    """Partial or complete, with unreachable states, silent edges and rejecting states."""
    kind = draw(st.sampled_from(kinds))
    states = names or [f"s{n}" for n in range(draw(st.integers(1, most)))]
    state, output = st.sampled_from(states), st.sampled_from(list(outputs))
    accepting, complete = draw(st.sets(state)), draw(st.booleans())
    table = {}
    for number, source in enumerate(states):
        symbols = [s for s in inputs if complete or draw(st.booleans())]
        if kind == "nfa":
            table[source] = {s: draw(st.sets(state, max_size=2)) for s in [*symbols, ""]}
        elif kind == "mealy":
            table[source] = {s: (draw(state), draw(output)) for s in symbols}
        elif kind != "extended_mealy":
            table[source] = {s: draw(state) for s in symbols}
        elif number + 1 < len(states) and draw(st.integers(0, 3)) == 0:
            later = st.sampled_from(states[number + 1 :])
            table[source] = {"": (draw(later), draw(st.lists(output, max_size=2)))}
        else:
            table[source] = {s: (draw(state), draw(st.lists(output, max_size=2))) for s in symbols}
    common = {"inputs": inputs, "start": draw(state)}
    if kind in ("dfa", "nfa"):
        return (nm.DFA if kind == "dfa" else nm.NFA)(table, accepting=accepting, **common)
    if kind == "mealy":
        return nm.Mealy(table, outputs=outputs, **common)
    if kind == "moore":
        shown = {s: draw(output) for s in states}
        return nm.Moore(table, state_outputs=shown, outputs=outputs, **common)
    return nm.ExtendedMealy(table, accepting=accepting or None, outputs=outputs, **common)


def chain(length):
    targets = np.minimum(np.arange(length) + 1, length - 1)[:, None]
    return nm.DFA.from_tables(nm.Tables(targets, np.arange(length) == length - 1), "a")


def combination_lock(length):
    secret = np.random.default_rng(0).integers(2, size=length)
    targets = np.zeros((length, 2), int)
    targets[np.arange(length), secret] = np.minimum(np.arange(length) + 1, length - 1)
    return nm.DFA.from_tables(nm.Tables(targets, np.arange(length) == length - 1), "ab")


def dense_trace(net, lines):
    """The paper's equations in float64: the states, and the readouts after each step."""
    x, states, readouts = net.initial_state.astype(float), [], []
    weights, heads = net.state_weights, net.output_weights
    for k in lines:
        states.append(x)
        readouts.append(net.sigmoid(heads[:, :, k] @ x))
        x = net.sigmoid(weights[:, :, k] @ x)
    return np.array([*states, x]), np.array(readouts)


def perturbed(network, noise, seed=0):
    """The dense form with noisy weights and shuffled units."""
    dense, generator = network.dense(), np.random.default_rng(seed)
    order = generator.permutation(dense.units)

    def shaken(weights):
        return weights + generator.normal(0, noise, weights.shape)

    return nm.SecondOrderNetwork(
        inputs=dense.inputs,
        outputs=dense.outputs,
        kind=dense.kind,
        controls=dense.controls,
        state_weights=shaken(dense.state_weights[order][:, order]),
        output_weights=shaken(dense.output_weights[:, order]),
        initial_state=dense.initial_state[order],
        initial_scores=dense.initial_scores,
    )
