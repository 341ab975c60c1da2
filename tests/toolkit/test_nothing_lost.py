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
        ("decompose absent.dot --draw x.gif", "a drawing's name"),
        ("audit absent.pt absent.dot --draw x.gif", "a drawing's name"),
    ],
)
def test_outputs_are_checked_before_the_work(run, line, cause):
    before, result = files(), run(line)
    assert (result.exit_code, files()) == (2, before) and cause in result.stderr


def test_a_machine_may_replace_itself(run):
    assert run("minimize m.dot -o m.dot").exit_code == run("minimize m.att -o m.att").exit_code == 0


EVEN = "digraph g {{ rankdir=LR; node [shape=circle]; start -> e; e [shape=doublecircle]; {} }}"
ARCS = "e -> o [label=a]; o -> e [label=a];"


@pytest.mark.parametrize(
    ("name", "text", "lost"),
    [
        ("x.csv", "State;a;Accepting\n->e;o;yes\no;e;no\n", None),
        ("x.csv", "from,input,to\n->*e,a,o\no,a,e\n", None),
        ("x.dot", EVEN.format(ARCS), None),
        ("x.kiss2", ".i 1\n.o 1\n.r e\n- e e 1\n.e\n", None),
        ("x.csv", "state,a,notes\n->*e,o,so far\no,e,\n", "'notes', 'so'"),
        ("x.csv", "from,input,to,notes\n->*e,a,o,yes\no,a,e,✓\n", "'notes'"),
        ("x.dot", EVEN.format(ARCS + " // e -> o\n"), "'// e -> o'"),
        ("x.txt", "(a|b)*", "(a|b)*"),
        ("x.csv", "state,a,score\n->*e,o,25\no,e,\n", "'score'"),
        ("x.csv", "Homework\nstate,a\n->*e,o\no,e\n", "'Homework'"),
        ("x.dot", EVEN.format(ARCS + " /* checked */"), "checked"),
        ("x.dot", EVEN.format(ARCS + " o [label=Odd]"), "'Odd'"),
        ("x.att", "# mine\n0 1 a\n1\n", "'# mine'"),
    ],
)
def test_a_file_is_replaced_only_if_it_holds_nothing_but_the_machine(run, name, text, lost):
    Path(name).write_text(text)
    before, result = files(), run(f"minimize {name} -o ./{name}")
    assert result.exit_code == (2 if lost else 0)
    assert not lost or (files() == before and lost in result.stderr)


@pytest.mark.parametrize("option", ["--to nfa", "--to-format csv"])
def test_probabilities_are_not_converted_away_in_place(run, option):
    nm.save_machine(nm.ProbabilisticDFA({"p": {"a": ("p", 0.5)}}), "p.json")
    assert "destroy its probabilities" in run(f"convert p.json {option} -o p.json").stderr
    assert run("minimize p.json -o p.json").exit_code == 0


def test_symbol_tables_replace_only_our_own(run):
    Path("x.isyms").write_text("<eps> 0\ngo 1\n")
    before = files()
    assert "x.isyms" in run("convert @parity -o x.txt").stderr
    assert "m.isyms" in run("convert @login -o m.txt").stderr and files() == before
    assert run("convert @login -o m.att").exit_code == 0


def test_what_is_no_path_is_not_taken_for_an_input(run):
    Path("s.tsv").write_text("a.b\t1\nb\t0\n")
    for folder in ("union", "dolce"):
        Path(folder).mkdir()
    for _ in range(2):
        assert run("combine union m.dot m.csv -o union/u.dot").exit_code == 0
        assert run("learn s.tsv --separator . -o learned.dot").exit_code in (0, 3)
        sweep = "sweep s.tsv -o dolce/r.jsonl --seeds 1 --workers 1 --set restarts=1"
        assert run(f"{sweep} --set warmup_steps=15 --set steps=15").exit_code == 0


def test_a_format_that_would_lose_the_probabilities_is_refused_before_learning(run):
    Path("log.txt").write_text("a b\na b b\n")
    result = run("learn log.txt -o usual.jff")
    assert result.exit_code == 2 and "write .json or .dot" in result.stderr


@pytest.mark.parametrize("size", [0, 50, 5000])
def test_a_full_disk_is_blamed_on_the_output(run, size):
    Path("keep.html").write_text("old")
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"
    program = [sys.executable, "-Bc", f"from neuromata.cli.main import main; {limit}; main()"]
    done = subprocess.run([*program, "draw", "m.dot", "-o", "keep.html"], capture_output=True)
    assert done.stderr.startswith(b"error: keep.html: ") and b"m.dot" not in done.stderr
    assert Path("keep.html").read_text() == "old"


def test_the_demo_replaces_only_its_own_files(run):
    Path("login.dot").write_text("precious")
    assert (run("demo -o .").exit_code, Path("login.dot").read_text()) == (2, "precious")


def test_a_dash_is_standard_output(run):
    before, result = files(), run("convert m.dot -o - --to-format csv")
    assert (result.stdout, files()) == (Path("m.csv").read_text(), before)
    assert "wrote standard output" in result.stderr


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_a_plot_may_go_to_standard_output(run, name):
    run("compile m.dot -o n.safetensors")
    assert "<svg" in run(f"audit n.safetensors m.dot --lengths 2 --plot {name}").stdout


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
