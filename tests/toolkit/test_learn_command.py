import json

import pytest
from click.testing import CliRunner

import neuromata as nm
from neuromata.cli.main import cli


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda command: CliRunner().invoke(cli, command.split(), catch_exceptions=False)


def test_it_reports_the_size_the_noise_and_the_wrong_lines(run):
    run("sample @tomita4 -n 300 --noise 0.01 -o examples.txt")
    result = run("learn examples.txt -o machine.json --effort 2 --workers 2 --json")
    data = json.loads(result.stdout)
    assert (result.exit_code, data["states"], data["noise"]) == (0, 4, 0.01)
    assert [line.split()[0] for line in data["mislabelled"]] == ["line"] * 3
    assert nm.compare(nm.load_machine("machine.json"), nm.named_machine("tomita4"))


def test_a_sample_too_small_to_learn_from_gets_advice(run):
    nm.save_sample(nm.Sample(["ab", "ba", "abb"], labels=[1, 0, 0]), "few.txt")
    result = run("learn few.txt -o machine.dot")
    assert result.exit_code == 3 and "--effort 10" in result.stderr
    assert "did not converge" in result.stdout and "little evidence" in result.stdout


def test_an_unknown_format_is_refused_before_the_sample_is_read(run, tmp_path):
    (tmp_path / "examples.txt").write_text("ab\t1\nb\t0\n")
    result = run("learn examples.txt -o machine.xyz")
    assert result.exit_code == 2 and "xyz" in result.stderr and "words" not in result.stderr


def test_train_has_not_converged_on_labels_that_it_can_only_memorise(run):
    words = ["a", "b", "ab", "ba", "aa", "bb", "aab", "abb", "bab", "bba", "aba", "baa"]
    nm.save_sample(nm.Sample(words, labels=[1, 0, 0, 1, 1, 1, 0, 1, 0, 0, 1, 0]), "random.txt")
    result = run("train random.txt -o net.safetensors --set restarts=2")
    assert result.exit_code == 3 and "did not converge" in result.stdout
    assert "wrong on" not in result.stdout


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ("", 0),
        ("--at-least 0.75", 0),
        ("--at-least 0.76", 1),
        ("--at-least 0.5 --at-least balanced-rate=0.7", 1),
        ("--at-least recall=0.5", 2),
        ("--at-least high", 2),
        ("--at-least nan", 2),
    ],
)
def test_at_least_makes_a_score_a_check(run, options, status):
    nm.save_sample(nm.Sample(["11", "00", "1", "101"], labels=[1, 1, 0, 0]), "s.tsv")
    assert run(f"score @parity s.tsv {options}").exit_code == status


def test_the_machine_settles_how_a_scored_file_is_split(run, tmp_path):
    (tmp_path / "s.csv").write_text("input,output\ngood,welcome\nbad,retry\n")
    assert run("score @login s.csv --at-least 1").exit_code == 0
    assert nm.score(nm.named_machine("login"), "s.csv").accuracy == 1


def test_a_log_is_learned_and_scored_at_the_rate_that_was_given(run):
    nm.save_sample(nm.Sample(["ab"] * 90 + ["acb"] * 10), "usual.tsv")
    nm.save_sample(nm.Sample(["ab", "acb", "ba"], labels=[1, 1, 0]), "judged.tsv")
    assert "at most 10% false alarms" in run("learn usual.tsv -o m.dot --false-alarms 0.1").stdout
    data = json.loads(run("score m.dot judged.tsv --json").stdout)
    figures = [data[name] for name in ("false_alarms", "accuracy", "precision", "recall", "auc")]
    assert figures == [0.1, None, 1, 1, 1] and data["sessions"][0]["expected"][0][0] == "a"
