"""What `learn` makes of repeats and of long traces, and its check on answers kept back."""

import numpy as np
import pytest
from helpers import SHARED, needs_shared, words_up_to
from hypothesis import given, settings
from hypothesis import strategies as st

import neuromata as nm
from neuromata.automata.learning.cross_validation import folds
from neuromata.automata.learning.description import DescriptionLength
from neuromata.automata.learning.prefix_tree import prefix_tree, sample_tree

WORDS = st.lists(st.lists(st.integers(0, 2), max_size=7), min_size=2, max_size=30)
quick = settings(max_examples=40, deadline=None)


def long_traces(machine, seed, count=3, length=2000):
    words = np.random.default_rng(seed).choice(machine.inputs, (count, length)).tolist()
    return nm.Sample(words, outputs=map(machine.run, words))


def prefixes_of(tree):
    prefixes = [()]
    for parent, symbol in zip(tree.parents[1:], tree.symbols[1:], strict=True):
        prefixes.append((*prefixes[parent], int(symbol)))
    return prefixes


@quick
@given(WORDS, st.booleans())
def test_a_fold_is_hidden_from_the_rest_which_is_the_tree_of_its_words(words, traces):
    def tree_of(words):
        if traces:
            steps = [np.cumsum(word, dtype=int) % 2 for word in words]
            return prefix_tree(words, 3, at_steps=steps, on_edges=True)
        return prefix_tree(words, 3, at_ends=[sum(word) % 2 for word in words])

    whole, used = tree_of(words), []
    for fold in folds(whole, np.random.default_rng(0)):
        rest, prefixes = fold.rest, prefixes_of(fold.rest)
        twin = tree_of([prefixes[node] for node in rest.word_nodes])
        for name in ("parents", "symbols", "depths", "stops", "offsets", "classes", "word_nodes"):
            assert getattr(rest, name).tolist() == getattr(twin, name).tolist()
        hidden = [prefixes_of(whole)[node] for node in whole.observers[fold.kept_back]]
        assert hidden and not set(hidden) & {prefixes[node] for node in rest.observers}
        used += hidden
    assert len(used) == len(set(used))


@quick
@given(WORDS, st.integers(0, 2**32))
def test_the_bits_of_the_accepted_words_are_those_of_predicting_them(words, seed):
    words = list({tuple(word) for word in words})
    labels = [sum(word) % 2 for word in words]
    accepted = [word for word, label in zip(words, labels, strict=True) if label]
    table = np.random.default_rng(seed).integers(4, size=(4, 3))
    counts, bits = np.zeros((4, 4)), 0
    for word in accepted:
        state = 0
        for outcome in (*word, 3):
            bits += np.log2((counts[state].sum() + 4 * 0.2) / (counts[state, outcome] + 0.2))
            counts[state, outcome] += 1
            state = table[state, outcome % 3]
    tree = prefix_tree(words, 3, at_ends=labels)
    both, alone = (DescriptionLength(tree, walks=walks).of(table).bits for walks in (True, False))
    assert both - alone == pytest.approx(bits)


def test_repeats_count_once_by_their_majority():
    sample = nm.Sample("aaaaabbbcccc", labels=[1] * 5 + [1, 0, 0] + [0, 1] * 2)
    tree = sample_tree(sample, sample.inputs)[0]
    assert (tree.classes.tolist(), tree.amounts.tolist()) == ([1, 0, 0, 1], [1, 1, 1, 1])
    traces = nm.Sample(["ab", "ab", "aa"], outputs=["xy", "xy", "xx"])
    assert sample_tree(traces, traces.inputs)[0].amounts.tolist() == [2, 1, 1]


def test_a_wrong_label_does_not_become_right_by_being_repeated():
    words = ["a" * n for n in range(100)] + ["a" * 50] * 30
    result = nm.learn(nm.Sample(words, labels=[len(w) % 3 == 0 or len(w) == 50 for w in words]))
    assert result.machine.state_count == 3 and len(result.mislabelled) == 31


def test_repeating_random_labels_does_not_make_them_learned():
    words = words_up_to(5, "01")
    labels = list(np.random.default_rng(0).random(len(words)) < 0.5)
    slips = [not label for label in labels[:9]]
    result = nm.learn(nm.Sample(words * 20 + words[:9], labels=labels * 20 + slips))
    assert not result.converged and result.held_out.errors > result.held_out.size / 4


def test_a_short_machine_that_fails_on_the_words_kept_back_has_not_converged():
    target = nm.random_machine("dfa", 20, seed=1, minimal=True)
    result = nm.learn(nm.make_sample(target, 100, max_length=10, seed=0))
    fresh = nm.make_sample(target, 500, max_length=10, seed=1)
    assert result.machine.state_count < 20 and nm.score(result.machine, fresh).accuracy < 0.8
    assert not result.converged and not result.mislabelled


@pytest.mark.parametrize(("size", "seed"), [(30, 0), (15, 3), (15, 19)])
def test_a_small_clean_sample_keeps_the_label_that_a_smaller_machine_contradicts(size, seed):
    assert nm.learn(nm.make_sample(nm.named_machine("tomita5"), size, seed=seed)).mislabelled == ()


@pytest.mark.parametrize(("inputs", "outputs", "seed"), [(2, 2, 0), (3, 2, 1), (4, 3, 1)])
def test_three_long_traces_give_their_machine(inputs, outputs, seed):
    target = nm.random_machine("mealy", 10, inputs, outputs, seed=seed, minimal=True)
    result = nm.learn(long_traces(target, seed))
    assert result.converged and nm.compare(result.machine, target)


def test_one_long_trace_of_a_machine_that_no_input_resets():
    moves = {
        str(n): {"up": (str((n + 1) % 7), "xy"[n == 0]), "double": (str(2 * n % 7), "xy"[n < 3])}
        for n in range(7)
    }
    target = nm.Mealy(moves)
    assert nm.compare(nm.learn(long_traces(target, 0, count=1)).machine, target)


def test_the_sink_at_the_end_of_long_traces_confirms_nothing():
    generator = np.random.default_rng(0)
    words = generator.choice(["a", "b"], (3, 500)).tolist()
    outputs = [generator.choice(["x", "y"], 60).tolist() + ["closed"] * 440 for _ in words]
    result = nm.learn(nm.Sample(words, outputs=outputs), effort=0.2)
    assert not result.converged and result.held_out.size <= 180


@pytest.mark.slow
@needs_shared
def test_stamina_26_with_its_repeats():
    sample = nm.load_sample(SHARED / "logs/stamina26.dat")
    labels = dict(zip(sample.words, sample.labels, strict=True))
    fresh = list(labels)[::5]
    given = [word for word in sample.words if word not in set(fresh)]
    result = nm.learn(nm.Sample(given, labels=map(labels.get, given)))
    score = nm.score(result.machine, nm.Sample(fresh, labels=map(labels.get, fresh)))
    assert result.converged and not result.mislabelled and score.balanced_rate >= 0.95
