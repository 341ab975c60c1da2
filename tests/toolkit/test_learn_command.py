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
    assert result.exit_code == 0 and "--effort 10" in result.stderr
    assert "did not converge" in result.stdout and "little evidence" in result.stdout


def test_an_unknown_format_is_refused_before_the_sample_is_read(run, tmp_path):
    (tmp_path / "examples.txt").write_text("ab\t1\nb\t0\n")
    result = run("learn examples.txt -o machine.xyz")
    assert result.exit_code == 2 and "xyz" in result.stderr and "words" not in result.stderr
