import math
import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import SHARED, needs_shared, words_up_to
from hypothesis import given, settings
from hypothesis import strategies as st
from probabilistic_machines import random_probabilistic_dfa

import neuromata as nm
from neuromata.automata.learning.description import DescriptionLength
from neuromata.automata.learning.edge_search import EdgeSearch, completed, improved
from neuromata.automata.learning.merge_kernels import LOGGED
from neuromata.automata.learning.merging import Merger
from neuromata.automata.learning.prefix_tree import prefix_tree
from neuromata.experiments.tomita import PROTOCOL, training_sample

WORDS = st.lists(st.lists(st.integers(0, 2), max_size=7), min_size=1, max_size=25)
TASKS = st.sampled_from(["ends", "steps", "edges", "next"])
SEEDS = st.integers(0, 2**32)
# A trial is undone by a copy in a small table, and node by node in a large one.
SPARE_STATES = st.sampled_from([0, 300])
quick = settings(max_examples=40, deadline=None)


def observed(words, task, generator, table=None):
    """A tree, and its observations as (prefix, class). A table's states give the classes."""

    def answer(prefix):
        return int(generator.integers(3)) if table is None else int(state_of(table, prefix) % 3)

    if task == "next":
        seen = [(tuple(w[:n]), c) for w in words for n, c in enumerate([*w, 3])]
        return prefix_tree(words, 3), seen
    if task == "ends":
        seen = [(tuple(word), answer(word)) for word in words]
        return prefix_tree(words, 3, at_ends=[c for _, c in seen], class_count=3), seen
    steps = [[answer(word[: n + 1]) for n in range(len(word))] for word in words]
    seen = [
        (tuple(word[: n + 1]), c)
        for word, row in zip(words, steps, strict=True)
        for n, c in enumerate(row)
    ]
    return prefix_tree(words, 3, at_steps=steps, on_edges=task == "edges", class_count=3), seen


def state_of(table, word):
    state = 0
    for symbol in word:
        state = table[state, symbol]
    return state


def naive_bits(measure, table, words, seen):
    """The description length, straight from its definition."""
    tree, log = measure.tree, math.log2
    edges = {(state_of(table, w[:n]), w[n]) for w in words for n in range(len(w))}
    entries = Counter([0, *(table[edge] for edge in edges)])
    states, ways = len(entries), math.factorial(len(entries) + len(edges))
    bits = log(ways) - 2 * log(math.factorial(states - 1))
    bits -= sum(log(math.factorial(count)) for count in entries.values())
    slots, errors = {}, 0
    for prefix, seen_class in seen:
        slot = (state_of(table, prefix[:-1]), prefix[-1]) if tree.on_edges else None
        counts = slots.setdefault(slot or (state_of(table, prefix), 0), Counter())
        if tree.predicts:
            bits += log((counts.total() + 4 * 0.2) / (counts[seen_class] + 0.2))
        counts[seen_class] += 1
    for (_, symbol), counts in {} if tree.predicts else slots.items():
        most = max(counts.values())
        errors += counts.total() - most
        bits -= log(max(measure.class_shares[symbol, c] for c in counts if counts[c] == most))
    return bits + measure.error_bits[errors], errors


@quick
@given(WORDS, TASKS, SEEDS)
def test_the_tree_has_each_prefix_once_with_its_observations(words, task, seed):
    tree, seen = observed(words, task, np.random.default_rng(seed))
    prefixes = [()]
    for parent, symbol in zip(tree.parents[1:], tree.symbols[1:], strict=True):
        prefixes.append((*prefixes[parent], symbol))
    assert prefixes == sorted({tuple(w[:n]) for w in words for n in range(len(w) + 1)})
    assert [list(prefixes[node]) for node in tree.word_nodes] == words
    for node, prefix in enumerate(prefixes):
        assert prefixes[node : tree.stops[node]] == [
            p for p in prefixes if p[: len(prefix)] == prefix
        ]
    counted = zip(tree.observers, tree.classes, tree.amounts, strict=True)
    assert {(prefixes[node], c): amount for node, c, amount in counted} == Counter(seen)


@quick
@given(WORDS, TASKS, SEEDS)
def test_the_description_length_against_its_definition(words, task, seed):
    generator = np.random.default_rng(seed)
    tree, seen = observed(words, task, generator)
    measure, table = DescriptionLength(tree), generator.integers(5, size=(5, 3))
    before, after = measure.of(table), improved(measure, table)
    for found in (before, after):
        bits, errors = naive_bits(measure, found.targets, words, seen)
        assert (found.bits, found.errors) == (pytest.approx(bits), errors)
    assert after.bits <= before.bits + 1e-6


@quick
@given(WORDS, TASKS, SEEDS, SPARE_STATES)
def test_margins_are_what_trying_every_target_gives(words, task, seed, spare):
    generator = np.random.default_rng(seed)
    # Short words keep every trial below the length at which one may be given up.
    tree, _ = observed([word[:2] for word in words[:3]], task, generator)
    measure = DescriptionLength(tree)
    best = improved(measure, generator.integers(4, size=(4 + spare, 3)))
    margins = EdgeSearch(measure, best.targets).margins()
    for state, symbol in np.argwhere(best.uses):
        rivals = []
        for target in set(np.flatnonzero(best.in_use)) - {best.targets[state, symbol]}:
            table = best.targets.copy()
            table[state, symbol] = target
            rivals.append(measure.of(table).bits - best.bits)
        assert margins[state, symbol] == pytest.approx(min([24, *rivals]), abs=1e-3)


@quick
@given(WORDS, TASKS, SEEDS, SPARE_STATES)
def test_sampling_keeps_the_counts_of_a_fresh_run(words, task, seed, spare):
    generator = np.random.default_rng(seed)
    measure = DescriptionLength(observed(words, task, generator)[0])
    search = EdgeSearch(measure, generator.integers(4, size=(6 + spare, 3)))
    search.sample(generator)
    _, fresh, _ = measure.run(search.targets)
    for name in ("node_states", "node_edges", "sums", "counts", "uses", "entries", "tally"):
        np.testing.assert_allclose(getattr(search._usage, name), getattr(fresh, name), atol=1e-6)


@quick
@given(WORDS, st.sampled_from(["ends", "steps", "edges"]), SEEDS, st.integers(1, 9))
def test_merging_without_noise_fits_every_observation(words, task, seed, beam):
    generator = np.random.default_rng(seed)
    tree, _ = observed(words, task, generator, generator.integers(20, size=(20, 3)))
    measure = DescriptionLength(tree, noise=0)
    merged = Merger(measure, beam, seed=seed).run()
    assert merged.finished and measure.of(completed(merged.targets)).errors == 0


def test_merging_grows_a_log_that_is_too_short(monkeypatch):
    words = np.random.default_rng(0).integers(3, size=(60, 6))
    merger = Merger(DescriptionLength(prefix_tree(words, 3, at_ends=words[:, 1] % 2), 0), beam=3)
    expected, forest = merger.run().targets, merger._forest()
    short = forest._replace(log=forest.log[: forest.counts[LOGGED]])
    monkeypatch.setattr(Merger, "_forest", lambda self: short)
    assert (merger.run().targets == expected).all()


@pytest.mark.parametrize("name", PROTOCOL)
def test_tomita(name):
    result = nm.learn(training_sample(name, 1))
    assert result.converged and nm.compare(result.machine, nm.named_machine(name))


@pytest.mark.parametrize(("states", "size", "noise"), [(16, 1500, 0.1), (32, 2000, 0)])
def test_it_finds_the_size_and_the_wrong_labels(states, size, noise):
    problem = nm.random_problem(np.int64(states), size, noise=noise, seed=np.int64(7))
    sample, result = problem.sample, nm.learn(problem.sample, np.int32(1))
    labelled = enumerate(zip(sample.words, sample.labels, strict=True))
    flipped = tuple(n for n, (word, label) in labelled if problem.target.accepts(word) != label)
    assert nm.compare(result.machine, problem.target)
    assert result.machine.state_count == problem.target.state_count
    assert (result.converged, result.mislabelled, result.noise) == (True, flipped, noise)
    assert not set(sample.words) & set(problem.unseen.words)


@pytest.mark.parametrize(("states", "size"), [(4, 12), (8, 50), (12, 100), (40, 150)])
def test_small_clean_samples_lose_nothing(states, size):
    for seed in range(3):
        target = nm.random_machine("dfa", states, seed=seed, minimal=True)
        sample = nm.make_sample(target, size, max_length=10, seed=seed)
        result = nm.learn(sample)
        assert tuple(map(result.machine.accepts, sample.words)) == sample.labels
        assert result.mislabelled == ()


def test_random_labels_are_not_called_learned():
    words = words_up_to(7, "01")
    result = nm.learn(nm.Sample(words, labels=np.random.default_rng(0).random(len(words)) < 0.5))
    assert (result.converged, result.mislabelled) == (False, ())


def test_of_contradicting_examples_only_the_outvoted_one_is_dropped():
    sample = nm.Sample(["a", "b", "ab", "a", "bb", "a"], labels=[1, 0, 0, 0, 1, 1])
    assert nm.learn(sample).mislabelled == (3,)


def test_traces_with_wrong_outputs():
    target = nm.random_machine("mealy", 10, 3, 4, minimal=True)
    sample = nm.make_sample(target, 300, max_length=10, noise=0.02)
    result = nm.learn(sample)
    wrong = tuple(n for n, w in enumerate(sample.words) if target.run(w) != sample.outputs[n])
    assert nm.compare(result.machine, target) and result.mislabelled == wrong


def test_an_edge_that_no_example_follows_up_is_weak():
    parity = nm.named_machine("parity")
    words = words_up_to(6, "01")
    labels = [*map(parity.accepts, words), True]
    result = nm.learn(nm.Sample([*words, "2"], labels=labels))
    weak = [(edge.source, edge.input, edge.examples) for edge in result.weak_edges]
    assert ("q1", "2", 0) in weak and {symbol for _, symbol, _ in weak} == {"2"}


def test_unlabelled_words_give_their_source():
    source = random_probabilistic_dfa(12, 5, seed=3)
    words = source.sample(4000, seed=1)
    machine = nm.learn(nm.Sample(words)).machine
    fresh = source.sample(500, seed=2)
    loss = sum(source.log_probability(word) - machine.log_probability(word) for word in fresh)
    assert machine.state_count == 12 and loss / sum(map(len, fresh)) < 0.005
    assert all(math.isfinite(machine.log_probability(w)) for w in words_up_to(3, source.inputs))


def test_accepted_words_alone_and_data_frames_count_as_unlabelled():
    pandas = pytest.importorskip("pandas")
    words = [("open", "close"), ("open", "read", "close")] * 20
    rows = [(f"s{n}", event) for n, word in enumerate(words) for event in word]
    with pytest.warns(nm.NeuromataWarning, match="every word is accepted"):
        machine = nm.learn(nm.Sample(words, labels=[True] * 40)).machine
    assert machine == nm.learn(pandas.DataFrame(rows, columns=["session", "event"])).machine
    assert math.exp(machine.log_probability(words[0])) == pytest.approx(0.5, abs=0.03)


class Pickling(ThreadPoolExecutor):
    """Jobs and results travel as they do to another process."""

    def submit(self, *job):
        function, *arguments = pickle.loads(pickle.dumps(job))
        return super().submit(lambda: pickle.loads(pickle.dumps(function(*arguments))))


def test_the_result_does_not_depend_on_who_works():
    sample = nm.random_problem(8, 300, noise=0.05).sample
    with Pickling(3) as pool:
        ways = {"threads": 1}, {"threads": 4}, {"executor": pool}
        results = [nm.learn(sample, 3, effort=1.1, **way) for way in ways]
    assert results[0].machine == results[1].machine == results[2].machine


def test_a_round_that_ends_early_ends_at_the_same_attempt_for_all_workers():
    problem, runs = nm.random_problem(32, 800, seed=2), []
    with Pickling(3) as pool:
        for way in ({"threads": 1}, {"threads": 4}, {"executor": pool}):
            reports = []
            result = nm.learn(problem.sample, progress=lambda *r, to=reports: to.append(r), **way)
            runs.append((result.machine, reports))
    assert runs[0] == runs[1] == runs[2] and nm.compare(result.machine, problem.target)


def test_ctrl_c_keeps_the_best_so_far():
    def interrupt(spent, states):
        if states > 1:
            raise KeyboardInterrupt

    problem = nm.random_problem(16, 1500)
    result = nm.learn(problem.sample, progress=interrupt)
    assert result.interrupted and nm.compare(result.machine, problem.target)


@pytest.mark.parametrize(
    ("sample", "options", "message"),
    [
        (nm.Sample([], labels=[]), {}, "empty"),
        (nm.Sample(["a", "b"], labels=[0, 0]), {}, "only one class"),
        (nm.Sample(["ab"], outputs=["x"]), {}, "one output for each input"),
        (nm.Sample(["a"]), {"effort": math.nan}, "effort"),
        (nm.Sample(["a"]), {"threads": 0}, "threads"),
        (nm.Sample(["a"]), {"seed": -1}, "seed"),
    ],
)
def test_bad_input(sample, options, message):
    with pytest.raises(nm.NeuromataError, match=message):
        nm.learn(sample, **options)


@pytest.mark.slow
@pytest.mark.parametrize(("states", "size", "noise"), [(50, 5000, 0.1), (64, 2499, 0)])
def test_competition_problems(states, size, noise):
    problem = nm.random_problem(states, size, noise=noise, seed=1)
    machine, unseen = nm.learn(problem.sample).machine, problem.unseen
    assert np.mean(np.array([*map(machine.accepts, unseen.words)]) == unseen.labels) >= 0.99


@pytest.mark.slow
@needs_shared
def test_stamina_with_ten_symbols():
    sample = nm.load_sample(SHARED / "corpus/stamina/42_training.txt.dat")
    part = nm.Sample(sample.words[2000:], labels=sample.labels[2000:], inputs=sample.inputs)
    result = nm.learn(part)
    said = np.array([*map(result.machine.accepts, sample.words[:2000])])
    assert not result.mislabelled and np.mean(said == sample.labels[:2000]) > 0.99


@pytest.mark.parametrize("seed", [201, 202])
def test_too_few_clean_words_are_not_called_noise(seed):
    machine = nm.random_machine("dfa", 20, seed=seed, minimal=True)
    assert nm.learn(nm.make_sample(machine, 100, seed=seed)).mislabelled == ()
