"""The rule for outputs, and faults in a command's surroundings."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import neuromata as nm
from neuromata.cli import output
from neuromata.cli.main import cli


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("m.dot", "m.csv", "m.att", "locked.dot"):
        nm.save_machine(nm.named_machine("parity"), name)
    Path("locked.dot").chmod(0o444)
    Path("locked").mkdir(0o555)
    Path("alias.dot").symlink_to("m.dot")
    Path("loop.dot").symlink_to("loop.dot")
    return lambda line: CliRunner().invoke(cli, line.split(), catch_exceptions=False)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("draw m.dot -o m.dot", "destroy the input"),
        ("draw m.dot -o ./alias.dot", "destroy the input"),
        ("sample m.csv -o m.csv", "destroy the input"),
        ("minimize m.dot --input-symbols m.csv -o m.csv", "destroy the input"),
        ("minimize m.att -o m.txt", "m.isyms: writing there would destroy"),
        ("sweep absent.txt m.csv -o m.csv", "destroy the input"),
        ("extract absent.pt -o x.dot --draw ./x.dot", "two outputs"),
        ("minimize m.dot -o locked.dot", "it is read-only"),
        ("train absent.txt -o locked/n.safetensors", "folder is read-only"),
        ("minimize m.dot -o loop.dot", "loop"),
        ("minimize m.dot -o - --json", "standard output"),
    ],
)
def test_outputs_are_checked_before_the_work(run, line, cause):
    before, result = files(), run(line)
    assert (result.exit_code, files()) == (2, before) and cause in result.stderr


def test_a_machine_may_replace_itself(run):
    assert run("minimize m.dot -o m.dot").exit_code == run("minimize m.att -o m.att").exit_code == 0


def test_the_demo_replaces_only_its_own_files(run):
    Path("login.dot").write_text("precious")
    assert (run("demo -o .").exit_code, Path("login.dot").read_text()) == (2, "precious")


def test_a_dash_is_standard_output(run):
    before, result = files(), run("convert m.dot -o - --to-format csv")
    assert (result.stdout, files()) == (Path("m.csv").read_text(), before)
    assert "wrote standard output" in result.stderr


def test_a_crash_does_not_exit_with_1(run, monkeypatch):
    monkeypatch.setattr(nm, "describe", lambda _: 1 / 0)
    result = run("info m.dot")
    assert result.exit_code == 2 and result.stderr.startswith("internal error: ZeroDivisionError")


def test_a_narrow_console_encoding():
    program = [sys.executable, "-c", "from neuromata.cli.main import main; main()"]
    narrow = os.environ | {"PYTHONIOENCODING": "cp1252"}
    for arguments in (["words", "--help"], ["words", "@parity", "-n", "1"]):
        assert b"<eps>" in subprocess.check_output(program + arguments, env=narrow)


def test_piped_progress_speaks_only_during_long_work(monkeypatch, capsys):
    clock = [0.0]
    monkeypatch.setattr(output.time, "monotonic", lambda: clock[0])
    with output.progress_bar("work") as update:
        for clock[0] in range(25):
            update(clock[0], 25)
    assert capsys.readouterr().err == "work: 10/25 (10 s)\nwork: 20/25 (20 s)\n"


def test_the_help_lists_every_command_once(run):
    listed = run("--help").stdout.partition("Work with machines:")[2].splitlines()
    names = [line.split()[0] for line in listed if line[:2] == "  " and line[2] != " "]
    assert sorted(names) == sorted(cli.commands)


@pytest.mark.parametrize(
    ("name", "text", "kind"),
    [
        ("s.csv", "word,label\n0,1\n1,0\n", "labelled words"),
        ("s.csv", "case,state,event\n1,x,a\n1,y,b\n", "unlabelled words"),
        (
            "s.csv",
            "CaseID,ActivityID,CompleteTimestamp\n2,1,2012-04-03 16:55\n",
            "unlabelled words",
        ),
        (
            "s.csv",
            "case,event,from,to,at\n1,a,p,q,2024-01-02\n1,b,q,p,2024-01-03\n",
            "unlabelled words",
        ),
        ("s.txt", "10\t1\n0\t0\n", "labelled words"),
        ("s.txt", "2 2\n1 2 a b\n0 1 b\n", "labelled words"),
        ("s.log", "ab → xy\n", "traces"),
        ("s.txt", "0 1 a a\n1\n", "dfa"),
        ("s.csv", "from,input,output,to\np,a,x,p\n", "mealy"),
        ("s.csv", ",a\n>*p,p\n", "dfa"),
    ],
)
def test_info_tells_samples_from_machines(run, name, text, kind):
    Path(name).write_text(text, encoding="utf-8")
    assert json.loads(run(f"info {name} --json").stdout)["kind"] == kind


def test_how_a_log_was_read_goes_to_stderr(tmp_path):
    (tmp_path / "s.csv").write_text("case,event,step\n1,b,2\n1,c,3\n1,a,1\n")
    program = [sys.executable, "-c", "from neuromata.cli.main import main; main()"]
    done = subprocess.run(
        [*program, "info", "s.csv", "--json"], cwd=tmp_path, capture_output=True, text=True
    )
    assert json.loads(done.stdout)["first"] == ["session 1 (a b c)"]
    assert done.stderr == "s.csv: session 'case', event 'event'; events sorted by 'step'\n"


def test_info_shows_a_sample_as_it_was_read(run):
    Path("s.csv").write_text("who;what\nann;open\nann;shut\n")
    shown = run("info s.csv --column session=who --column event=what").stdout
    assert "inputs: 2 ('open', 'shut')\nfirst:\n  session ann (open shut)\n" in shown
