import inspect
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import neuromata as nm
from neuromata.cli.main import cli

PROGRAM = str(Path(sys.executable).with_name("neuromata"))
pytestmark = pytest.mark.filterwarnings("always::neuromata.NeuromataWarning")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(line, *words, status=0, **options):
        result = CliRunner().invoke(cli, [*line.split(), *words], catch_exceptions=False, **options)
        assert result.exit_code == status, result.output
        return result

    return invoke


def test_the_round_trip(run):
    run("convert @login -o m.dot")
    run("compile m.dot -o n.safetensors")
    assert run("run n.safetensors", "bad good", "", "get").stdout == "retry welcome\nε\ndenied\n"
    assert json.loads(run("extract n.safetensors -o back.dot --json").stdout)["fidelity"] == 1
    assert run("compare m.dot back.dot").stdout == "equivalent\n"
    assert run("verify n.safetensors back.dot --certificate c.json").stdout.startswith("proved")
    run("check c.json n.safetensors m.dot")
    run("check c.json n.safetensors @bit-stuffing", status=1)
    run("draw n.safetensors --word bad -o run.svg")
    assert "forbidden" in Path("run.svg").read_text()
    assert json.loads(run("info n.safetensors --json").stdout)["units"] == 4


def test_demo(run):
    assert "equivalent to the original" in run("demo -o here").stdout
    assert {"login.svg", "extracted.svg", "run.svg"} <= {
        path.name for path in Path("here").iterdir()
    }


def test_a_regex_stands_wherever_a_machine_does(run):
    assert (
        run("run --regex (ab)* abab aba").stdout
        == run("run abab aba --regex=(ab)*").stdout
        == "accept\nreject\n"
    )
    assert "the empty word" in run("compare --regex a* --regex a+", status=1).stdout
    run("combine difference --regex [01]* @tomita4 -o m.json")
    assert run("words m.json -n 1").stdout == "0 0 0\n"
    run("compile --regex 1* --inputs 0,1 -o n.safetensors")
    run("verify --regex 1* n.safetensors")
    assert json.loads(run("verify n.safetensors @parity --json", status=1).stdout)[
        "counterexample"
    ] == ["0"]


def test_words_stream_from_a_file(run):
    assert (
        run("run @parity --input -", input="11\r\n\r\n1\r\n").stdout == "accept\naccept\nreject\n"
    )
    assert json.loads(run("run @parity --json --input -", input="1\n0").stdout)[1] == {
        "word": ["0"],
        "accepted": True,
    }
    assert "line 2: the symbol 'z'" in run("run @parity --input -", input="1\nz\n", status=2).stderr


def test_learning(run):
    run("sample @tomita4 -n 300 --noise 0.01 -o s.txt")
    assert (
        "3 examples taken to be mislabelled"
        in run("train s.txt -o n.safetensors --plot t.png").stdout
    )
    run("extract n.safetensors -o m.dot --draw m.png --plot h.png")
    run("compare m.dot @tomita4")
    failed = run(
        "train s.txt -o n.safetensors --set warmup_steps=1 --set steps=1 "
        "--set restarts=1 --method nc",
        status=3,
    )
    assert "did not converge" in failed.stdout and "--set" in failed.stderr


@pytest.mark.parametrize(
    "line",
    [
        "info missing.dot",
        "info .",
        "run @login nonsense",
        "compare @login @parity",
        "convert @login -o m.kiss2",
        "convert @login -o nowhere/m.dot",
        "compile @login -o n.safetensors --gain -1",
        "extract missing.pt -o m.dot",
        "draw @login -o m.gif",
        "sample @parity -o s.txt --noise 2",
        "info --regex a{5} --limit regex_repeat=2",
    ],
)
def test_bad_input_gets_one_line(run, line):
    result = run(line, status=2)
    assert (result.stdout, result.stderr.count("\n"), list(Path().iterdir())) == ("", 1, [])
    assert result.stderr.startswith("error: ")


@pytest.mark.parametrize(
    ("command", "function"),
    [
        ("audit", "audit"),
        ("compile", "compile_machine"),
        ("extract", "extract"),
        ("learn", "learn"),
        ("sample", "make_sample"),
        ("suite", "conformance_suite"),
        ("train", "train"),
        ("verify", "verify"),
    ],
)
def test_a_command_has_the_librarys_defaults(command, function):
    """The commands repeat them, so that their help needs no heavy import."""
    values = cli.commands[command].make_context(command, [], resilient_parsing=True).params
    defaults = {
        name: parameter.default
        for name, parameter in inspect.signature(getattr(nm, function)).parameters.items()
        if name in values and parameter.default is not parameter.empty
    }
    assert {name: values[name] for name in defaults} == defaults


def test_a_mistyped_method_is_refused_before_a_table_is_replaced(run):
    from neuromata.compile.extraction.classic import CLASSIC_METHODS

    (option,) = (each for each in cli.commands["extract"].params if each.name == "method")
    assert list(option.type.choices) == ["auto", *CLASSIC_METHODS]
    nm.save_network(nm.compile_machine(nm.named_machine("parity")), "n.safetensors")
    Path("table.csv").write_text("earlier results")
    run("extract n.safetensors n.safetensors --csv table.csv --method kmean", status=2)
    assert Path("table.csv").read_text() == "earlier results"


def test_the_help_does_not_load_numpy():
    program = "import sys, neuromata.cli.main; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_users_text_cannot_steer_the_terminal(run):
    nm.save_machine(nm.Mealy({"p": {"a": ("p", "\x1b[2J[red]")}}), "m.json")
    assert run("run m.json a").stdout == "\\x1b[2J[red]\n"


def test_reproductions(run):
    assert "3.113    3.1130" in run("reproduce bound").stdout
    for curve in json.loads(
        run("reproduce gain --machines 1 --length 6 --workers 1 --json").stdout
    ):
        assert curve["ratios"] == sorted(curve["ratios"])
        assert 0 < curve["ratios"][-1] <= curve["proved"] <= 1.02
    assert Path("gain.png").exists()


def test_the_tomita_table_has_a_column_for_each_method(run, monkeypatch):
    from neuromata.experiments import tomita

    cells = [
        tomita.TomitaCell(language, method, [0, 2 * row + column], 1)
        for row, language in enumerate(tomita.PROTOCOL)
        for column, method in enumerate(tomita.COLUMNS)
    ]
    monkeypatch.setattr(tomita, "tomita_table", lambda *_: cells)
    lines = [" ".join(line.split()) for line in run("reproduce tomita").stdout.splitlines()]
    assert lines[1:3] == ["NC RQ LQ DF DG default", "tomita1 0.0 0.5 1.0 1.5 2.0 2.5"]
    assert lines[-4:-1] == [
        "mean 3.0 3.5 4.0 4.5 5.0 5.5",
        "runs without error 8 7 7 7 7 7",
        "runs converged 7 7 7 7 7 7",
    ]


def test_light_commands_do_not_load_numba(run):
    run("compile @login -o n.safetensors")
    lines = [
        "--help",
        "convert --regex a*b -o m.dot",
        "info m.dot",
        "draw m.dot -o m.svg",
        "info n.safetensors",
        "compare m.dot m.dot",
    ]
    program = (
        "import sys; from neuromata.cli.main import cli\n"
        f"for line in {lines}: assert not cli(line.split(), standalone_mode=False)\n"
        "assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_keeps_the_best_network(run, stop):
    pty = pytest.importorskip("pty")
    run("sample @tomita7 -n 2000 --noise 0.2 -o s.txt")
    ours, theirs = pty.openpty()
    command = [
        PROGRAM,
        "train",
        "s.txt",
        "-o",
        "n.safetensors",
        "--set",
        "restarts=500",
        "--set",
        "fits=500",
    ]
    interruptible = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    terminal = os.environ | {"TERM": "xterm", "TTY_INTERACTIVE": "1", "COLUMNS": "120"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=theirs, env=terminal, **interruptible
    ) as process:
        os.close(theirs)
        bar = b""
        while b"clusters" not in bar:
            bar += os.read(ours, 4096)
        process.send_signal(stop)
        with pytest.raises(OSError, match="Input/output"):
            while os.read(ours, 4096):
                pass
        assert b"interrupted" in process.stdout.read()
    assert nm.load_network("n.safetensors").inputs == ("0", "1")
