"""TikZ and Mermaid."""

import re
import shutil
import subprocess

import pytest

import neuromata as nm

NASTY = ["\\input{x}", "a_b^c~", "50% & $#", "[x]--<y>|", '"`!`', "é ε ≠ 語 þ", "a;b:c", "%%{init}"]


def awkward():
    table = {name: {name: (NASTY[number - 1], name)} for number, name in enumerate(NASTY)}
    return nm.Mealy(table)


def test_tikz_uses_the_automata_library():
    source = nm.draw(nm.from_regex("ab*")).render("tex").decode()
    assert "\\usetikzlibrary{automata" in source
    assert re.findall(r"\\node\[(.*?)\]", source) == ["state, initial left", "state, accepting"]
    assert re.findall(r"node at \S+ \{(.*)\};", source) == ["a", "b"]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is absent")
@pytest.mark.parametrize("codes", [True, False])
def test_latex_compiles_any_text(codes, tmp_path):
    nm.draw(awkward(), NASTY[:1], codes=codes).save(tmp_path / "m.tex")
    command = [
        "pdflatex",
        "-interaction=nonstopmode",
        "-halt-on-error",
        "-no-shell-escape",
        "m.tex",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]
    assert "(1 page" in done.stdout


def test_mermaid_marks_the_start_and_acceptance():
    lines = nm.draw(nm.from_regex("ab*")).render("mmd").decode().split("\n")
    arrows = [line.strip() for line in lines if "-->" in line]
    assert arrows == ["[*] --> s0", "s0 --> s1 : a", "s1 --> s1 : b", "s1 --> [*]"]


def test_mermaid_gets_users_text_only_as_entities():
    source = nm.draw(awkward(), codes=False).render("mmd").decode()
    labels = re.findall(r'state "(.*)" as', source)
    assert [re.sub(r"#(\d+);", lambda m: chr(int(m[1])), text) for text in labels] == NASTY
    assert not re.search(r'[\\"<>{}%;:`$&]', re.sub(r"#\d+;", "", "".join(labels)))
