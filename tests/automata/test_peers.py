"""Against OpenFst and AALpy."""

import numpy as np
import pytest
from aalpy import load_automaton_from_file

import neuromata as nm

fst = pytest.importorskip("pywrapfst", reason="OpenFst has no wheel for this platform")


def compiled(machine, folder):
    """What `fstcompile` makes of our files."""
    nm.save_machine(machine, folder / "m.att")
    tables = [fst.SymbolTable.read_text(str(folder / f"m.{side}syms")) for side in "io"]
    compiler = fst.Compiler(
        isymbols=tables[0], osymbols=tables[1], keep_isymbols=True, keep_osymbols=True
    )
    compiler.write((folder / "m.att").read_text())
    return compiler.compile()


def smallest(automaton):
    return fst.determinize(automaton.rmepsilon()).connect().minimize()


@pytest.mark.parametrize("seed", range(12))
def test_minimal_sizes_and_operations(seed, tmp_path):
    generator = np.random.default_rng(seed)
    tables = nm.Tables(
        generator.integers(-60, 400, (400, 2)).clip(-1), generator.random(400) < 0.05
    )
    a, b = nm.DFA.from_tables(tables, "ab"), nm.random_machine("nfa", 5, seed=seed)
    theirs = compiled(a, tmp_path), compiled(b, tmp_path)
    assert nm.trim(nm.minimize(a)).state_count == max(1, smallest(theirs[0].copy()).num_states())
    for ours, reference in [
        (nm.union(a, b), theirs[0].copy().union(theirs[1])),
        (nm.intersection(a, b), fst.intersect(theirs[0].arcsort("olabel"), theirs[1])),
        (nm.star(b), theirs[1].copy().closure()),
    ]:
        assert fst.equivalent(smallest(compiled(ours, tmp_path)), smallest(reference))


def test_openfst_compiles_epsilons_and_we_read_what_it_prints(tmp_path):
    machine = nm.ExtendedMealy({"p": {"a": ("q", "")}, "q": {"b": ("p", ["b", "two words"])}})
    (tmp_path / "printed.att").write_text(compiled(machine, tmp_path).print())
    assert nm.compare(nm.load_machine(tmp_path / "printed.att"), machine)


@pytest.mark.parametrize("kind", ["dfa", "mealy", "moore"])
def test_aalpy_loads_our_dot(kind, tmp_path):
    plain = nm.random_machine(kind, 6, ["label", "go on", "f(a,b)"], ["x & y", "up / down"], seed=2)
    names = ["{p, q}", "a->b", "node", "é", 'say "no"', "0"]
    for machine in (plain, plain.from_tables(plain.tables, plain.inputs, plain.outputs, names)):
        nm.save_machine(machine, tmp_path / "m.dot")
        theirs = load_automaton_from_file(tmp_path / "m.dot", kind)
        word = list(np.random.default_rng(0).choice(machine.inputs, 40))
        said = theirs.execute_sequence(theirs.initial_state, word)
        if kind == "dfa":
            assert said == [machine.accepts(word[: n + 1]) for n in range(40)]
        else:
            assert tuple(said) == machine.run(word)
