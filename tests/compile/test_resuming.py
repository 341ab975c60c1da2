"""An extraction that is cut short keeps its machine, and with a cache also its answers."""

import json
import shutil
from itertools import count

import numpy as np
import pytest
from click.testing import CliRunner
from helpers import FIXTURES
from systems import System
from torch_models import Custom, tiny

import neuromata as nm
from neuromata.cli.main import cli

LOGIN, TOMITA = nm.named_machine("login"), nm.named_machine("tomita3")
CHECKS = 9
"""The words that are asked again: one for the function's kind, and eight to check the cache."""


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "answers.jsonl"


@pytest.mark.parametrize("machine", [LOGIN, TOMITA])
@pytest.mark.parametrize(
    ("error", "stopped"), [(KeyboardInterrupt, "interrupted"), (OSError, "failed")]
)
@pytest.mark.parametrize("share", [0.002, 0.3, 0.99])
def test_a_search_that_is_cut_short_resumes_where_it_was(cache, machine, error, stopped, share):
    due = nm.extract((whole := System(machine)).network)
    first = System(machine, lasts=int(share * len(whole.asked)), error=error)
    partial = nm.extract(first.network, cache=cache)
    assert (partial.verdict, partial.stopped) == ("approximate", stopped)
    assert ("OSError: gone" in str(partial)) == (error is OSError)
    assert share < 0.1 or nm.compare(partial.machine, machine)
    result = nm.extract((second := System(machine)).network, cache=cache)
    assert str(result) == str(due) and nm.compare(result.machine, machine)
    assert len(first.asked) + len(second.asked) <= len(whole.asked) + CHECKS


def test_an_undeclared_output_leaves_the_machine_so_far():
    def function(words):
        return [["late" if n > 12 else o for n, o in enumerate(LOGIN.run(w))] for w in words]

    result = nm.extract(nm.from_function(function, LOGIN.inputs, LOGIN.outputs))
    assert result.stopped == "failed" and "'late'" in result.error


def test_a_model_that_fails_at_once_is_an_error():
    with pytest.raises(nm.NeuromataError, match="gone"):
        nm.extract(System(LOGIN, lasts=0).network)


def test_a_network_of_ones_own_that_raises_leaves_a_machine():
    class Fragile(nm.Network):
        inputs, steps = ("a", "b"), 0

        def start(self):
            return np.zeros(1)

        def step(self, states, symbols):
            self.steps += len(symbols)
            return np.tanh(0.5 * states + 2 - 4.0 * symbols[:, None]) * (1 // (self.steps < 3000))

        def readout(self, states):
            return states

    result = nm.extract(Fragile())
    assert result.stopped == "failed" and nm.compare(result.machine, nm.from_regex("[ab]*a"))


@pytest.mark.parametrize("rate", [0, 0.02])
def test_a_finished_search_is_repeated_for_nothing(cache, rate):
    first = nm.extract(System(LOGIN, rate).network, cache=cache)
    size, again = cache.stat().st_size, System(LOGIN, rate, seed=1)
    assert str(nm.extract(again.network, cache=cache)) == str(first)
    assert len(again.asked) <= CHECKS * (5 if rate else 1) and cache.stat().st_size == size


def test_another_seed_asks_no_word_that_the_cache_implies(cache):
    nm.extract((first := System(LOGIN)).network, cache=cache)
    nm.extract((second := System(LOGIN)).network, seed=1, cache=cache)
    known = {word[:end] for word in first.asked for end in range(len(word) + 1)}
    assert sum(word in known for word in second.asked) <= CHECKS + 2 * LOGIN.state_count


def test_a_kept_answer_that_this_search_did_not_ask_still_counts(cache):
    rare = ("0", "1") * 20
    network = nm.from_function(lambda words: [word == rare for word in words], "01")
    assert nm.extract(network, cache=cache).verdict == "faithful"
    with cache.open("a") as file:
        print(json.dumps([rare, "end", True]), file=file)
    result = nm.extract(network, cache=cache)
    assert result.machine.accepts(rare) or result.verdict == "approximate"


@pytest.mark.parametrize("kept", [0, 20, -1, -9])
def test_a_cut_off_last_line_is_dropped(cache, kept):
    nm.extract(System(LOGIN).network, cache=cache, max_steps=200)
    cache.write_bytes((whole := cache.read_bytes())[:kept])
    assert nm.compare(nm.extract(System(LOGIN).network, cache=cache, max_steps=200).machine, LOGIN)
    assert all(map(json.loads, cache.read_text().splitlines()))
    assert kept < 0 or cache.read_bytes() == whole


def changed_login():
    rows = {}
    for source, symbol, output, target in LOGIN.transitions():
        rows.setdefault(source, {})[symbol] = target, output.replace("data", "more")
    return nm.Mealy(rows, start=LOGIN.start)


@pytest.mark.parametrize(
    ("kept", "machine", "edit", "message"),
    [
        (LOGIN, nm.random_machine("mealy", 2), None, "another alphabet"),
        (LOGIN, nm.random_machine("dfa", 2, LOGIN.inputs), None, "another kind"),
        (LOGIN, changed_login(), None, "another answer to"),
        (TOMITA, nm.named_machine("tomita4"), None, "another answer to"),
        (LOGIN, LOGIN, lambda _: "my thesis", "no cache of answers"),
        (LOGIN, LOGIN, lambda text: text.replace('"version":1', '"version":2'), "upgrade"),
        (LOGIN, LOGIN, lambda text: text.replace("\n", "\n[1,2]\n", 1), "line 2 is damaged"),
    ],
)
def test_a_cache_of_something_else_is_refused_and_left_alone(cache, kept, machine, edit, message):
    nm.extract(System(kept).network, cache=cache, max_steps=500)
    cache.write_text(text := (edit or str)(cache.read_text()))
    with pytest.raises(nm.NeuromataError, match=message):
        nm.extract(System(machine).network, cache=cache)
    assert cache.read_text() == text


def test_the_first_version_of_the_cache_still_serves(cache):
    shutil.copy(FIXTURES / "answers-v1.jsonl", cache)
    lines = [json.loads(line) for line in cache.read_text().splitlines()[1:]]
    nm.extract((system := System(LOGIN)).network, cache=cache, max_steps=60)
    assert len(lines) > 40 and len(system.asked) < 30


@pytest.mark.parametrize("between", [lambda h: h.relu(), lambda h: h.mean(1)])
def test_a_modules_scores_and_vectors_are_kept(cache, between):
    runs = []
    module = Custom(lambda m, x: runs.append(len(x)) or m.head(between(m.steps(x))) * 9)
    due = nm.extract(network := nm.from_torch(module, "abc"), max_steps=5000, cache=cache)
    runs.clear()
    assert str(nm.extract(network, max_steps=5000, cache=cache)) == str(due)
    assert sum(runs) <= CHECKS
    module.head.bias.data += 1
    with pytest.raises(nm.NeuromataError, match="another model"):
        nm.extract(nm.from_torch(module, "abc"), cache=cache)


def test_the_status_has_words_states_and_time():
    told, system = [], System(LOGIN)
    nm.extract(system.network, status=told.append)
    assert (told[-1].words, told[-1].states) == (len(system.asked), 4)
    assert any(not each.is_bound and each.seconds_left > 0 for each in told)
    assert all(each.steps <= each.most_steps for each in told)


PROGRAM = """
import pathlib, neuromata as nm
login, asked = nm.named_machine("login"), []
def model(words):
    asked.extend(words)
    if len(asked) > 500 and not pathlib.Path("mended").exists():
        raise ConnectionResetError
    return [login.run(word) for word in words]
"""


def test_the_command_writes_its_machine_and_resumes(file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    line = ["extract", str(file("system.py", PROGRAM)), "--run-python", "--cache", "c.jsonl"]
    line += ["--inputs", ",".join(LOGIN.inputs), "-o", "m.dot", "--report", "r.html"]
    broken = CliRunner().invoke(cli, line)
    assert broken.exit_code == 3 and "ConnectionResetError" in broken.stdout
    assert nm.compare(nm.load_machine("m.dot"), LOGIN)
    file("mended", "")
    mended = CliRunner().invoke(cli, line)
    assert mended.exit_code == 0 and "network" not in mended.output


def test_a_full_stop_among_the_inputs_is_no_folder(file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file("m.py", "model = lambda words: ['.' in word for word in words]")
    line = ["extract", "m.py", "--run-python", "--inputs", "a,.", "-o", "m.dot", "--cache", "c"]
    assert [CliRunner().invoke(cli, line).exit_code for _ in range(2)] == [0, 0]
    assert "would destroy" in CliRunner().invoke(cli, [*line[:-1], "m.py"]).stderr


def test_noise_in_logits_that_changes_no_answer_is_no_other_model(cache):
    noise = np.random.default_rng(0)
    network = nm.from_function(
        lambda words: [6 * TOMITA.accepts(w) - 3 + noise.normal(0, 0.05) for w in words], "01"
    )
    assert all(
        nm.compare(nm.extract(network, cache=cache, max_steps=3000).machine, TOMITA) for _ in "123"
    )


def test_an_interrupted_language_model_claims_no_divergence():
    calls = count()

    def interrupt(*_):
        if next(calls) == 20:
            raise KeyboardInterrupt

    module = Custom(lambda m, x: m.head(m.steps(x)), classes=3)
    result = nm.extract(nm.from_torch(module, "ab", bos=2, language_model=True), progress=interrupt)
    assert (result.stopped, result.divergence, result.outside) == ("interrupted", None, None)


@pytest.mark.parametrize("machine", [nm.from_regex("(ab)*"), LOGIN])
@pytest.mark.parametrize("rate", [0.02, 0.1])
def test_a_flaky_system_is_not_refused_its_own_cache(cache, machine, rate):
    for seed in range(6):
        cache.unlink(missing_ok=True)
        nm.extract(System(machine, rate, seed, lasts=600).network, cache=cache)
        again = System(machine, rate, seed + 100)
        assert nm.extract(again.network, cache=cache, max_steps=20).steps <= 20


def test_language_models_differ_even_where_their_tokens_are_rare(cache):
    module = tiny("GPT2LMHeadModel", vocab_size=20_000, initializer_range=0.1)
    first, second = (nm.from_torch(module, "ab", bos=n, language_model=True) for n in (2, 3))
    nm.extract(first, cache=cache, max_steps=1000)
    with pytest.raises(nm.NeuromataError, match="another model"):
        nm.extract(second, cache=cache, max_steps=1000)


def test_a_search_that_is_cut_short_still_gives_the_size_asked_for():
    assert nm.extract(System(LOGIN, lasts=500).network, states=2).machine.state_count == 2
