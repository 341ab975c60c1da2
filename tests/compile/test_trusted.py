"""The trusted base stays small and apart, and its own algorithms agree with the library's."""

import ast
import re

import pytest
from helpers import ROOT, machines
from hypothesis import given
from hypothesis import strategies as st

import neuromata as nm
from neuromata.compile.proof.trusted.machines import behave_alike

FILES = sorted((ROOT / "compile" / "proof" / "trusted").glob("*.py"))
LIBRARIES = {"abc", "collections", "dataclasses", "functools", "typing", "numpy", "scipy"}
ALLOWED = {
    # The machine, as plain tables. `machine` is for annotations only.
    "automata.answer_table",
    "automata.arrays",
    "automata.machine",
    # The network that the proof is about: its weights, how it is read, and its error bounds.
    "neural.architectures.compiled",
    "neural.architectures.recurrent",
    "neural.architectures.second_order",
    "neural.architectures.sigmoid_network",
    "neural.decoding",
    "neural.network",
    "neural.rounding",
    "neural.sigmoids",
    *(f"compile.proof.trusted.{path.stem}" for path in FILES),
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from ((alias.name,) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.module, f"{node.module}.{alias.name}") for alias in node.names)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_it_imports_only_what_is_allowed(path):
    for names in imports(path):
        ours = {name.removeprefix("neuromata.") for name in names}
        assert names[0].partition(".")[0] in LIBRARIES or ours & ALLOWED, names[-1]


def test_the_docs_state_its_size():
    page = (ROOT / "docs" / "proofs.md").read_text(encoding="utf-8")
    modules, most = re.search(r"(\d+) modules of under ([\d,]+) lines", page).groups()
    lines = sum(len(path.read_text(encoding="utf-8").splitlines()) for path in FILES)
    assert int(modules) == len(FILES) - 1 and lines < int(most.replace(",", ""))


@given(
    st.sampled_from([["dfa"], ["mealy", "moore", "extended_mealy"], ["extended_mealy"]]).flatmap(
        lambda kinds: st.tuples(*(machines(kinds, 2, inputs, "xy") for inputs in ("a", "ab", "a")))
    ),
    st.booleans(),
)
def test_behave_alike_is_compare(three, ignore_empty):
    first = three[0]
    for other in (*three, nm.minimize(first), nm.trim(first)):
        expected = nm.compare(first, other, ignore_empty).equivalent
        assert behave_alike(first, other, ignore_empty) == expected
        assert behave_alike(other, first, ignore_empty) == expected


def test_outputs_that_lag_by_different_amounts():
    def machine(after_a, after_b, at_end):
        table = {"p": {"a": ("q", after_a), "b": ("q", after_b)}, "q": {"a": ("r", at_end)}}
        return nm.ExtendedMealy(table, accepting="r")

    early = machine(["x"], ["x"], [])
    assert behave_alike(early, machine([], [], ["x"]), False)
    assert not behave_alike(early, machine([], ["x"], ["x"]), False)
    assert not behave_alike(early, machine(["x"], [], ["x"]), False)
