from xml.etree import ElementTree

import pytest

import neuromata as nm


def texts(drawing):
    return [
        node.text
        for node in ElementTree.fromstring(drawing.svg()).iter("{http://www.w3.org/2000/svg}text")
    ]


@pytest.mark.parametrize(
    "text", ["a:b", "<eps>", "\\", '"', "\\n", "\\N", "&amp;", "<b>x</b>", "a\\", '\\"', "{a|b}"]
)
def test_names_are_drawn_literally(text):
    assert texts(nm.draw(nm.DFA({text: {text: text}}, accepting=text))) == [text, text]
    assert texts(nm.draw(nm.Moore({"p": {}}, state_outputs={"p": text}))) == ["p", f"/ {text}"]


def test_control_characters_are_spelled_out():
    assert "a\\x1b\\n" in texts(nm.draw(nm.DFA({"p": {"a\x1b\n": "p"}}, accepting=())))


def test_parallel_edges_merge_and_a_sink_hides():
    machine = nm.named_machine("tomita1")
    assert "0, 1" in texts(nm.draw(machine))
    assert sorted(texts(nm.draw(machine, hide_sink=True))) == ["1", "hidden: q1", "q0"]


def test_only_the_words_path_is_highlighted():
    source = nm.draw(nm.named_machine("login"), ["bad", "bad"]).source
    lit = [line for line in source.splitlines() if "->" in line and "penwidth" in line]
    assert [line.split('"')[1] for line in lit] == ["bad / retry", "bad / bye"]


def test_long_labels_are_wrapped():
    machine = nm.Mealy(
        {"p": {f"Request{n}": ("p", "Alert Fatal " * 9 + "!" * (n % 2)) for n in range(40)}}
    )
    assert max(map(len, texts(nm.draw(machine)))) <= 40


@pytest.mark.parametrize(
    ("suffix", "opening"),
    [("svg", b"<?xml"), ("png", b"\x89PNG"), ("pdf", b"%PDF"), ("dot", b"digraph")],
)
def test_renders_with_an_empty_path(suffix, opening, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    nm.draw(nm.named_machine("parity")).save(tmp_path / f"m.{suffix}")
    assert (tmp_path / f"m.{suffix}").read_bytes().startswith(opening)


def test_notebooks_and_large_machines(tmp_path):
    large = nm.random_machine("dfa", 5000)
    assert "<svg" in nm.named_machine("parity")._repr_svg_()
    assert large._repr_svg_() is None
    with pytest.raises(nm.LimitError, match="minimise"):
        nm.draw(large).save(tmp_path / "m.svg")
