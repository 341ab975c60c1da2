"""One table of typed words, answered by `neuromata run` and replayed on the page."""

import json
import math
import random
import re
from itertools import product

import pytest
from browser import CHROMIUM, FIREFOX, in_chromium, in_firefox
from click.testing import CliRunner
from helpers import FIXTURES

import neuromata as nm
from neuromata.automata.alphabet import format_word
from neuromata.cli.main import cli

pytestmark = pytest.mark.slow

FAMILY, PERSIAN = "👨\u200d👩\u200d👧", "می\u200cرود"
ODD = ["LISTEN", "SYN(V,V,1)", "log in", 'say "x"', FAMILY, PERSIAN, "10\u00a0km", "λ", "a\x07"]
MACHINES = {
    "dfa": nm.named_machine("tomita4"),
    "partial dfa": nm.from_regex("a(bc)*"),
    "a blank": nm.from_regex("ab( ab)*"),
    "a comma and a quote": nm.from_regex('a(,"|b)*'),
    "other letters": nm.from_regex("[^,]+,."),
    "nfa": nm.NFA(
        {"p": {"0": {"p", "q"}, "1": "p"}, "q": {"": "r"}, "r": {"1": "s"}, "t": {"0": "s"}},
        start={"p", "t"},
        accepting="s",
    ),
    "mealy": nm.named_machine("login"),
    "odd symbols": nm.Mealy(
        {"p": {s: ("q", t) for s, t in zip(ODD, [*ODD[1:], "ε"], strict=True)}}
        | {"q": {s: ("p", s) for s in ODD[:-2]}}
    ),
    "moore": nm.Moore(
        {"p": {"0": "q", "1": "p"}, "q": {"0": "p"}}, state_outputs={"p": "x", "q": "y z"}
    ),
    "extended mealy": nm.ExtendedMealy(
        {"s": {"": ("p", "hi")}, "p": {"0": ("p", ["x", "y"]), "1": ("q", "")}}
        | {"q": {"1": ("p", "")}},
        accepting="p",
    ),
    "probabilistic": nm.ProbabilisticDFA(
        {"p": {"a": ("q", 0.6), "b": ("p", 0.001)}, "q": {"a": ("p", 0.3), "c": ("q", 0.7)}}
    ),
    "counts": nm.load_machine(FIXTURES / "machine-v3-counts.json"),
}
PATTERNS = [
    (r"\w+@.", "python"),
    (r"\d\s?[a-c]", "python"),
    ("Σ*1", "textbook"),
    (". quit", "named"),
]
UNNAMED = ["é@é", "a@€", "٣\u2003a", "7 b", "01", "0 x 1", "log quit", 'a@"', '"x" 1', "x,1"]
REPLAY = """(texts) => texts.map((text) => {
  const field = document.getElementById("word");
  field.value = text;
  field.dispatchEvent(new Event("input"));
  const tape = document.getElementById("tape");
  return [document.querySelector("#answers strong").textContent, tape.children.length];
})"""


def typed(machine):
    """Words as people type them, and slips."""
    texts = ["", " ", "ε", "λ", '""', "<eps>", "?", "é", '"', ",", "\u00a0", *UNNAMED]
    generator = random.Random(0)
    words = [word for length in (1, 2) for word in product(machine.inputs[:4], repeat=length)]
    words += [generator.choices(machine.inputs, k=length) for length in (1, 2, 3, 4, 200) * 3]
    words += nm.make_sample(machine, 6, max_length=8).words
    for word in words:
        texts += [format_word(word), generator.choice(["", " ", ",", ", ", "  "]).join(word)]
    for text in generator.sample(texts, 30):
        cut = generator.randint(0, len(text))
        texts.append(text[:cut] + generator.choice(' ,"?\u00a0') + text[cut:])
    # The field takes one line.
    return [text for text in dict.fromkeys(texts) if not re.search("[\r\n]", text)]


def answered(source, text):
    """What `run` prints and the word that it read, or None if it has no answer."""
    lines = [
        CliRunner().invoke(cli, ["run", *flag, *source, "--", text]) for flag in ([], ["--json"])
    ]
    assert "internal error" not in lines[0].stderr
    if lines[0].exit_code:
        return None
    return lines[0].stdout.removesuffix("\n"), json.loads(lines[1].stdout)[0]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """For each machine: its page, and `run`'s answer to each text."""
    folder, made = tmp_path_factory.mktemp("pages"), {}
    sources = {}
    for name, machine in MACHINES.items():
        nm.save_machine(machine, path := folder / f"{len(sources)}.json")
        sources[name] = machine, [str(path)]
    for text, syntax in PATTERNS:
        sources[text] = nm.from_regex(text, syntax=syntax), ["--regex", text, "--syntax", syntax]
    for name, (machine, source) in sources.items():
        page = folder / f"{len(made)}.html"
        CliRunner().invoke(cli, ["draw", *source, "-o", str(page), "--no-codes"])
        made[name] = page, {text: answered(source, text) for text in typed(machine)}
    return made


def agrees(shown, cells, expected):
    if expected is None:
        return shown.startswith("none")
    line, data = expected
    if cells != len(data["word"]):
        return False
    if "log_probability" not in data:
        return shown == (line if "output" in data else f"{line}ed")
    if not data["accepted"]:
        return re.match(r"probability 0(,|$)", shown) is not None
    digits, power, log = re.fullmatch(r"probability ([\d.]+)e?(\S*) \(\S+ (\S+)\)", shown).groups()
    logs = math.log(float(digits)) + math.log(10) * int(power or 0), float(log)
    return logs == pytest.approx([data["log_probability"]] * 2, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize(
    ("browser", "program"),
    [(in_chromium, CHROMIUM), (in_firefox, FIREFOX)],
    ids=["chromium", "firefox"],
)
def test_the_page_answers_as_run_does(table, browser, program):
    if program is None:
        pytest.skip("the browser is absent")
    with browser() as evaluate:
        wrong = [
            (name, text, shown, expected)
            for name, (page, rows) in table.items()
            for (text, expected), shown in zip(
                rows.items(), evaluate(page, REPLAY, list(rows)), strict=True
            )
            if not agrees(*shown, expected)
        ]
    assert wrong == []


def test_the_table_has_every_kind_and_answers_of_every_sort(table):
    assert {type(m) for m in MACHINES.values()} >= {
        *(nm.DFA, nm.NFA, nm.Mealy, nm.Moore, nm.ExtendedMealy, nm.ProbabilisticDFA)
    }
    for _, rows in table.values():
        assert len({row and row[0] for row in rows.values()}) >= 2
    assert table["odd symbols"][1]["λ"][0] == "a\\x07"
    assert table["moore"][1][""][0] == "ε"
