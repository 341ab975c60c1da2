"""`neuromata run --input`, which answers in batches, and `compile` to a folder."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner
from helpers import behaviour, machines
from hypothesis import given, settings
from hypothesis import strategies as st

import neuromata as nm
from neuromata.cli import running
from neuromata.cli.main import cli
from neuromata.neural.answering import answers

PARTIAL = nm.Mealy({"p": {"a": ("q", "x y")}, "q": {"a": ("p", "é"), "b": ("q", "ε")}})


@pytest.fixture
def run():
    def invoke(*arguments):
        result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
        return result.exit_code, result.stdout, result.stderr

    return invoke


@pytest.fixture(params=["m.json", "n.safetensors", "folder"])
def subject(request, tmp_path):
    path = tmp_path / request.param
    if path.suffix == ".json":
        nm.save_machine(PARTIAL, path)
    else:
        architecture = "second-order" if path.suffix else "transformer"
        nm.save_network(nm.compile_machine(PARTIAL, architecture=architecture, max_length=9), path)
    return path


@settings(max_examples=40)
@given(machines(), st.lists(st.text("ab", max_size=40).map(tuple)))
def test_batches_answer_as_single_words_do(machine, words):
    wanted, found = [behaviour(machine, word) for word in words], []
    try:
        found.extend(answers(nm.compile_machine(machine), words))
    except nm.WordError:
        found.append(None)
    assert found == wanted[: wanted.index(None) + 1 if None in wanted else None]


@pytest.mark.parametrize("size", [1, 5, 2**18])
def test_any_line_ends_in_reads_of_any_size(subject, size, run, monkeypatch):
    monkeypatch.setattr(running, "_BYTES_AT_ONCE", size)
    (words := subject.with_name("words")).write_bytes("\ufeffa a\r\n\nε\ra,b\nab".encode())
    assert run("run", subject, "a", "--input", words)[1].splitlines() == [
        *('"x y"', '"x y" é', "ε", "ε", '"x y" "ε"', '"x y" "ε"')
    ]
    listed = json.loads(run("run", subject, "--input", words, "--json")[1])
    assert (len(listed), listed[0]) == (
        5,
        {"word": ["a", "a"], "accepted": True, "output": ["x y", "é"]},
    )


@pytest.mark.parametrize(("bad", "cause"), [("b", "no transition"), ("a z", "not in the alphabet")])
def test_the_failing_line_is_named_after_the_answers_before_it(subject, bad, cause, run):
    (words := subject.with_name("words")).write_text("a\n" * 70 + bad + "\na\n")
    status, out, err = run("run", subject, "a", "--input", words)
    assert (status, len(out.splitlines())) == (2, 71)
    assert "line 71: " in err and cause in err


def test_a_probabilistic_machine_gives_its_probability(tmp_path, run):
    machine = nm.ProbabilisticDFA({"p": {"a": ("q", 0.5)}, "q": {}})
    nm.save_machine(machine, path := tmp_path / "m.json")
    assert run("run", path, "a", "aa")[1] == "accept (log-probability -0.6931)\nreject\n"
    assert json.loads(run("run", path, "aa", "--json")[1])[0]["log_probability"] is None


def test_a_pipe_gets_each_answer_before_the_next_word(tmp_path):
    nm.save_machine(nm.named_machine("parity"), tmp_path / "m.json")
    program = "from neuromata.cli.main import main; main()"
    command = [sys.executable, "-c", program, "run", tmp_path / "m.json", "--input", "-"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as child:
        for word, answer in [("1", "reject"), ("11", "accept")]:
            print(word, file=child.stdin, flush=True)
            assert child.stdout.readline().strip() == answer


def test_the_round_trip_through_a_transformer(tmp_path, run):
    folder, back = tmp_path / "model", tmp_path / "back.dot"
    options = "--architecture", "transformer", "--max-length", 32, "--mix", "--width", 70
    status, out, _ = run("compile", "@login", *options, "-o", folder)
    assert status == 0 and "70 units" in out and "up to 32 symbols" in out
    assert run("run", folder, "bad good")[1] == "retry welcome\n"
    assert run("extract", folder, "-o", back, "--max-steps", 50_000)[0] == 0
    assert nm.compare(nm.load_machine(back), nm.named_machine("login"))
    verdict = nm.verify(nm.load_network(folder), nm.named_machine("login"), search_steps=20_000)
    assert verdict.status == "unknown" and 3 <= verdict.checked_length <= 32


def test_writing_a_transformer_needs_no_pytorch(tmp_path):
    program = f"""
import sys, neuromata as nm
network = nm.compile_machine(nm.named_machine("parity"), architecture="transformer")
nm.save_network(network, {str(tmp_path)!r})
assert nm.load_network({str(tmp_path)!r}).accepts("11")
assert not {{"torch", "transformers", "tokenizers"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_answers_before_an_error_are_valid_json(run):
    status, out, err = run("run", "@parity", "11", "12", "1", "--json")
    assert (status, json.loads(out)) == (2, [{"word": ["1", "1"], "accepted": True}])
    assert "'2'" in err
    assert run("run", "@parity", "2", "--json")[:2] == (2, "")
