"""The next-token test, compression and distinction, on models whose true figures are known."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from planted import LanguageModel, forgetful_language_model
from torch_models import Custom, Model

import neuromata as nm
from neuromata.automata.sampling.training_arrays import legal_steps
from neuromata.compile.translation import table_of

FLIP_FLOP, DYCK = map(nm.named_machine, ("flip-flop", "dyck:2,3"))
LENGTHS = [6, 24]


def of_machine(machine, change=lambda odds, words: odds):
    """Even odds over what is legal, and then the `change`."""
    machine = nm.complete(machine)
    table, legal = table_of(machine, machine), legal_steps(machine.tables).astype(float)
    return LanguageModel(machine.inputs, lambda w: change(legal[table.states_along(w)], w))


def figures(found):
    return found.legal_rate, found.compression, found.distinction


@settings(max_examples=25)
@given(st.integers(1, 7), st.integers(0, 999))
def test_a_model_of_the_machine_passes_everything(states, seed):
    machine = nm.random_machine("dfa", states, seed=seed)
    found = nm.audit(of_machine(machine), machine, LENGTHS, words=20)
    if not nm.is_empty(machine):
        assert set(figures(found)) <= {1, None} and found.counterexample is None
        assert set(found.accuracy_by_length.values()) == {1}


def test_legal_tokens_are_no_sign_of_a_world_model():
    found = nm.audit(forgetful_language_model(DYCK, 3), DYCK, LENGTHS)
    assert found.legal_rate > 0.97 and found.compression < 0.6 and found.distinction < 0.7


def test_a_model_that_allows_everything_compresses_and_tells_nothing_apart():
    def even(odds, words):
        return np.ones_like(odds) + 0.1 * odds

    found = nm.audit(of_machine(FLIP_FLOP, even), FLIP_FLOP, LENGTHS)
    assert figures(found) == (1, 1, 0) and set(found.accuracy_by_length.values()) == {0}
    assert found.counterexample == () and found.answers[0].startswith("allows the end")


def test_a_model_that_remembers_what_the_state_forgets_fails_compression_by_that_share():
    """The state is always the same. Two prefixes begin with different symbols half of the time."""
    machine = nm.from_regex("[ab]*", "abc")

    def biased(odds, words):
        odds[:, 1:, 2] = words[:, :1] == 0
        return odds

    found = nm.audit(of_machine(machine, biased), machine, [20], words=2000)
    assert found.compression == pytest.approx(0.5, abs=0.05) and found.distinction is None
    assert found.counterexample == ("a", "c") and list(found.wrong_transitions) == [("q0", "c")]


def test_distinction_needs_the_continuation_that_lies_beyond_the_next_token():
    machine = nm.from_regex("(axc|bxd)*")
    blind = nm.from_regex("([ab]x[cd])*")
    found = nm.audit(of_machine(blind), machine, [30], words=2000)
    # Of the 20 ordered pairs of its five states, 4 differ only in the letter remembered.
    assert found.compression == 1 and found.distinction == pytest.approx(0.8, abs=0.03)


def test_the_legal_rate_is_the_planted_share():
    machine = nm.from_regex("[ab]*", "abc")

    def stray(odds, words):
        odds[:, 3::4, 2] = 2
        return odds

    found = nm.audit(of_machine(machine, stray), machine, [200], words=20)
    assert found.legal_rate == pytest.approx(0.75, abs=0.005)


def test_an_illegal_token_counts_though_no_word_takes_it():
    found = nm.audit(of_machine(nm.named_machine("dyck:2,4")), DYCK, [64])
    assert found.accuracy_by_kind[64]["accepted"] < 0.05 and len(found.counterexample) == 4
    assert {(len(state), symbol) for state, symbol in found.wrong_transitions} == {(3, "(")}


def test_the_probability_of_other_tokens_is_reported():
    module = Model("GRU", symbols=4, classes=4)
    module.last.weight.data.zero_()
    module.last.bias.data = torch.tensor([1.0, 1, 1, 7]).log()
    network = nm.from_torch(module, "ab", bos=2, eos=2, language_model=True)
    found = nm.audit(network, nm.from_regex("[ab]*"), [8], words=8)
    assert found.outside == pytest.approx(0.7, abs=1e-4) and "70.0% of its probability" in str(
        found
    )


def test_a_model_that_is_run_on_each_prefix_gets_shorter_words():
    module = Custom(lambda m, words: m.head(m.embedding(words).mean(1)), classes=3, units=4)
    network = nm.from_torch(module, "ab", bos=2, eos=2, language_model=True)
    assert max(nm.audit(network, nm.from_regex("[ab]*"), words=4).accuracy) == 128


def test_the_threshold_decides_what_is_allowed():
    leaky = of_machine(FLIP_FLOP, lambda odds, words: odds + 0.02)
    assert nm.audit(leaky, FLIP_FLOP, LENGTHS).reliable_length == 0
    assert nm.audit(leaky, FLIP_FLOP, LENGTHS, threshold=0.05).reliable_length == 24


def test_the_default_threshold_suits_many_tokens_and_rare_ones():
    many = nm.DFA({"p": {f"t{n}": "p" for n in range(150)}}, accepting="p")
    rare = nm.ProbabilisticDFA({"p": {"a": ("p", 0.9), "b": ("q", 0.001)}, "q": {"a": ("p", 1)}})
    for network, machine in ((of_machine(many), many), (nm.compile_machine(rare), rare)):
        found = nm.audit(network, machine, [5], words=20)
        assert (found.accuracy_by_length, found.counterexample) == ({5: 1}, None)


def test_a_forbidden_end_is_placed_and_its_probability_given():
    def reluctant(odds, words):
        odds[..., -1] *= 0.003
        return odds

    found = nm.audit(of_machine(FLIP_FLOP, reluctant), FLIP_FLOP, LENGTHS)
    assert set(found.wrong_transitions) == {("gave0", "<end>"), ("gave1", "<end>")}
    assert found.answers[0].startswith("forbids the end, with the probability 0.000999, under")
    assert set(found.accuracy_by_length.values()) == {0.5}


def test_without_an_end_token_legal_prefixes_are_accepted():
    module = Model("GRU", symbols=3, classes=3)
    module.last.weight.data.zero_()
    module.last.bias.data.zero_()
    machine = nm.from_regex("[ab]*a")
    found = nm.audit(nm.from_torch(module, "ab", bos=2, language_model=True), machine, [8], words=8)
    assert (found.accuracy_by_length, found.counterexample) == ({8: 1}, None)
    assert "may end anywhere" in str(found)


def test_a_short_context_is_never_exceeded():
    module = Model("GRU", symbols=5, classes=5)
    network = nm.from_torch(module, DYCK.inputs, bos=4, eos=4, language_model=True, max_length=6)
    found = nm.audit(network, DYCK)
    assert list(found.accuracy) == [2, 4, 6] and None not in figures(found)


def test_other_models_have_no_such_figures_and_a_transducer_is_refused():
    assert figures(nm.audit(nm.compile_machine(DYCK), DYCK, [4])) == (None, None, None)
    parity = nm.named_machine("parity")
    with pytest.raises(nm.NeuromataError, match="against an acceptor"):
        nm.audit(of_machine(parity), nm.named_machine("cyclic:2"))
