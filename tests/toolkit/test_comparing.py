"""The commands compare, diff, check-traces, suite, regex and draw."""

import json

import pytest
from click.testing import CliRunner
from helpers import FIXTURES

import neuromata as nm
from neuromata.cli.main import cli


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(cli, words, catch_exceptions=False)


def test_a_rule_is_judged_on_what_was_seen_and_a_violation_has_its_counts(run):
    machine, scope = str(FIXTURES / "machine-v3-counts.json"), "ends seen in 1,000 sessions"
    held = run("check-traces", machine, "--always", "open .* close")
    assert held.exit_code == 0 and scope in held.stdout
    broken = run("check-traces", machine, "--never", ".* fail .*")
    assert broken.exit_code == 1 and scope in broken.stdout
    assert "busy fail → idle seen 1× idle" in " ".join(broken.stdout.split())
    assert "its rarest step was seen 1×" in broken.stdout
    data = json.loads(run("check-traces", machine, "--never", ".* fail .*", "--json").stdout)
    assert (data["sessions"], data["counts"]) == (1000, [1001, 1, 1001, 1000, 1000])
    assert "sessions: 1000\nseen transitions: 3\n" in run("info", machine).stdout


def test_one_table_for_a_class_with_a_broken_file(run, tmp_path):
    guess = nm.NFA({"p": {"0": {"p", "q"}, "1": "p"}, "q": {"1": "r"}}, accepting="r")
    nm.save_machine(guess, "=nfa.jff")
    nm.save_machine(nm.from_regex("[01]*1"), "wrong.dot")
    (tmp_path / "broken.jff").write_text("<structure>")
    files = "broken.jff", "=nfa.jff", "wrong.dot"
    result = run("compare", "--regex", "[01]*01", *files, "--csv", "grades.csv")
    rows = [line.split()[:4] for line in result.stdout.splitlines()]
    assert rows[1][:2] == ["broken.jff", "error"]
    assert rows[2:4] == [
        ["=nfa.jff", "equivalent", "3", "no"],
        ["wrong.dot", "differs", "2", "yes"],
    ]
    assert "on 1: accept, not reject" in result.stdout
    assert result.exit_code == 2
    assert "'=nfa.jff,equivalent" in (tmp_path / "grades.csv").read_text()
    result = run("compare", "--regex", "[01]*01", *files[1:], "--json")
    assert [row["counterexample"] for row in json.loads(result.stdout)] == [None, ["1"]]
    assert result.exit_code == 1


def test_a_folder_of_homework_in_every_form(run, tmp_path):
    answers = {
        "ann.txt": "\ufeff# exercise 2\r\n\r\nΣ*1 \r\n",
        "bo.jff": "<structure><type>re</type><expression>(0+1+!)*1</expression></structure>",
        "cy.regex": "11*",
        "di.txt": "01",
        "ed.txt": "0 0 0 0\n0 1 1 1\n1 0 0 0\n1 1 1 1\n1\n",
        ".DS_Store": "\0",
    }
    (tmp_path / "class").mkdir()
    for name, text in answers.items():
        (tmp_path / "class" / name).write_bytes(text.encode())
    options = "--syntax", "textbook", "--epsilon", "none", "--json"
    rows = json.loads(run("compare", "--regex", "Σ*1", "class", *options).stdout)
    assert [row["counterexample"] for row in rows] == [None, None, ["0", "1"], ["1"], None]


@pytest.mark.parametrize("pattern", ["(0+1)*01", "a|ε", "Σ*"])
def test_a_textbooks_pattern_is_not_read_as_pythons_unasked(run, pattern):
    refused = run("info", "--regex", pattern)
    assert refused.exit_code == 2 and "--syntax textbook" in refused.stderr
    asked = run("info", "--regex", pattern, "--syntax", "python")
    assert (asked.exit_code, asked.stderr) == (0, "")


def test_a_dot_holds_other_letters_in_every_command(run, tmp_path):
    result = run("compare", "--regex", "[^,]+", "--regex", "[^;]+")
    assert (result.exit_code, result.stderr) == (1, "")
    assert "⍰ is any letter" in run("compare", "--regex", ".*", "--regex", "[ab]*").stdout
    run("combine", "intersection", "--regex", "/srv/.*", "--regex", "/srv/logs.*", "-o", "m.dot")
    words = "/srv/logs", "/srv/logs/my file,1", "/srv/x"
    assert run("run", "m.dot", *words).stdout.split() == ["accept", "accept", "reject"]
    assert run("compare", "m.dot", "--regex", "/srv/logs.*").exit_code == 0
    assert run("regex", "m.dot").stdout == "/srv/logs.*\n"
    (tmp_path / "s.csv").write_text("word,label\n01,1\n10,0\n221,1\n")
    assert run("score", "--regex", ".*1", "s.csv", "--at-least", "1").exit_code == 0
    run("compile", "--regex", "[01]*1", "-o", "n.safetensors")
    assert (
        run("verify", "n.safetensors", "--regex", ".*1", "--certificate", "c.json").exit_code == 0
    )
    assert run("check", "c.json", "n.safetensors", "--regex", ".*1").exit_code == 0
    audit = run("audit", "n.safetensors", "--regex", ".*1", "--lengths", "5", "--json")
    assert json.loads(audit.stdout)["accuracy_by_length"] == {"5": 1.0}


def test_words_with_a_blank_are_printed_as_run_reads_them(run):
    words = run("words", "--regex", "ab( ab)*", "-n", "3").stdout.splitlines()
    assert run("run", "--regex", "ab( ab)*", *words).stdout.split() == ["accept"] * 3


def test_the_empty_word_can_be_left_out(run):
    assert run("compare", "--regex", "a*", "--regex", "a+").exit_code == 1
    assert run("compare", "--regex", "a*", "--regex", "a+", "--ignore-empty").exit_code == 0


def test_probabilistic_machines_get_their_divergence(run):
    nm.save_machine(nm.ProbabilisticDFA({"p": {"a": ("p", 0.5)}}), "a.json")
    nm.save_machine(nm.ProbabilisticDFA({"p": {"a": ("q", 0.5)}, "q": {}}), "b.json")
    assert "KL divergence" in run("compare", "a.json", "b.json").stdout
    data = json.loads(run("compare", "a.json", "b.json", "--json").stdout)
    assert data["divergence"]["per_word"] is None


def test_the_tolerance_of_probabilities_is_stated(run):
    for name, p in ("a", 0.5), ("b", 0.500004), ("c", 0.50002):
        nm.save_machine(nm.ProbabilisticDFA({"p": {"a": ("p", p)}}), f"{name}.json")
    near = run("compare", "a.json", "b.json")
    assert near.exit_code == 0 and "relative tolerance of 1e-05" in near.stdout
    assert json.loads(run("compare", "a.json", "b.json", "--json").stdout)["tolerance"] == 1e-5
    assert run("compare", "a.json", "c.json").exit_code == 1
    listed = run("diff", "a.json", "c.json")
    assert listed.exit_code == 2 and "compare weighs them" in listed.stderr


def test_diff_lists_and_draws(run, tmp_path):
    nm.save_machine(nm.Mealy({"out": {"bad": ("out", "retry")}}), "lax.dot")
    result = run("diff", "@login", "lax.dot", "--shared-inputs", "--draw", "d.html", "--json")
    assert [found["word"] for found in json.loads(result.stdout)["differences"]] == [
        ["bad"],
        ["bad", "bad"],
    ]
    assert result.exit_code == 1
    assert "warned | out" in (tmp_path / "d.html").read_text(encoding="utf-8")
    assert "+ (no transition)" in run("diff", "@login", "lax.dot").stdout
    assert run("diff", "@login", "@login").exit_code == 0
    assert run("diff", "@login", "lax.dot", "--draw", "lax.dot").exit_code == 2


def test_every_one_of_several_rules_is_checked(run):
    rules = "--never", "./data", "--never", "^ ./bye", "--always", ".*"
    broken = run("check-traces", "@login", *rules)
    assert broken.exit_code == 1 and "--never './data' is broken by: good get" in broken.stdout
    assert run("check-traces", "@login", *rules[2:]).stdout == "every rule holds\n"


def test_blanks_and_quotes_are_letters_to_a_wildcard(run):
    for pattern, word in (
        ('.*"[^"]*".*', 'say "hi" now'),
        (".", " "),
        ('".+"', '"a"'),
        ("a.", "a b"),
    ):
        assert run("run", "--regex", pattern, word).stdout == "accept\n"


def test_check_says_yes_no_or_why_not(run):
    assert run("check-traces", "@login", "--never", "^[^good]* ./data").exit_code == 0
    assert "broken by: good get" in run("check-traces", "@login", "--never", "./data").stdout
    result = run("check-traces", "@login", "--always", "[^./bye]*", "--json")
    assert [step["output"] for step in json.loads(result.stdout)["violation"]][-1] == "bye"
    assert result.exit_code == 1
    assert (
        run("check-traces", "@login").exit_code
        == run("check-traces", "@login", "--never", "(").exit_code
        == 2
    )


@pytest.mark.parametrize("name", ["login", "tomita4"])
def test_a_suite_reloads_as_the_same_sample(name, run):
    assert run("suite", f"@{name}", "--extra-states", "1", "-o", "suite.csv").exit_code == 0
    assert nm.load_sample("suite.csv") == nm.conformance_suite(nm.named_machine(name), 1)


def test_regex_answers_in_the_syntax_that_was_read(run):
    pattern = "--regex", "(1+0)*01", "--syntax", "textbook"
    assert run("regex", *pattern).stdout == "(0+1)*01\n"
    assert run("regex", *pattern, "--to-syntax", "python").stdout == "[01]*01\n"


def test_draw_uses_dots_state_labels(run, tmp_path):
    (tmp_path / "m.dot").write_text(
        'digraph { a [label=Idle]; b [label=Busy]; a -> b [label="go"] }'
    )
    assert run("draw", "m.dot", "--around", "Busy", "-o", "m.mmd").exit_code == 0
    assert 'state "Idle"' in (tmp_path / "m.mmd").read_text()
