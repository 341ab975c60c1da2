"""Wildcards match what other operands name, against Python's own engine."""

import pickle
import re
import warnings

import pytest
from helpers import words_up_to
from hypothesis import given
from hypothesis import strategies as st

import neuromata as nm

PATTERNS = st.recursive(
    st.sampled_from(["a", "b", ",", ".", "[^a]", "[^,b]", r"\W", "[ab]"]),
    lambda inner: st.one_of(
        st.builds("(?:{}|{})".format, inner, inner),
        st.builds("{}{}".format, inner, inner),
        st.builds("(?:{}){}".format, inner, st.sampled_from("*+?")),
    ),
    max_leaves=4,
)
WORDS = ["".join(word) for word in words_up_to(3, "ab,%")]


def matches(pattern, word):
    return re.fullmatch(pattern, "".join(word)) is not None


def accepts(machine, word):
    try:
        return machine.accepts(word)
    except nm.WordError:
        assert "⍰" not in machine.inputs
        return False


def textbook(pattern):
    return nm.from_regex(pattern, syntax="textbook")


@given(PATTERNS, PATTERNS)
def test_comparing_is_as_fullmatch(a, b):
    with warnings.catch_warnings(action="error"):
        word = nm.compare(nm.from_regex(a), nm.from_regex(b)).counterexample
    shortest = next((w for w in WORDS if matches(a, w) != matches(b, w)), None)
    assert word is None or matches(a, word) != matches(b, word)
    assert shortest is None or len(word) <= len(shortest)


@given(PATTERNS, PATTERNS, PATTERNS)
def test_results_go_on_holding_other_letters(a, b, c):
    x, y, z = map(nm.from_regex, (a, b, c))
    joined = nm.difference(nm.concatenate(nm.star(x), y), nm.reverse(nm.reverse(z)))
    both = nm.minimize(nm.intersection(x, y))
    written = nm.to_regex(both)
    for word in WORDS:
        assert accepts(both, word) == (matches(a, word) and matches(b, word))
        assert accepts(both, word) == matches(written, word)
        assert accepts(joined, word) == (matches(f"(?:{a})*{b}", word) and not matches(c, word))


@given(PATTERNS, st.text("ab,%é٣\n \u00a0", max_size=3))
def test_a_pattern_with_a_wildcard_reads_any_word(pattern, word):
    machine = pickle.loads(pickle.dumps(nm.from_regex(f"{pattern}.?")))
    assert machine.accepts(word) == matches(f"{pattern}.?", word)


@pytest.mark.parametrize(
    ("a", "b", "word"),
    [
        ("[^,]+", "[^;]+", (",",)),
        (".*", "[ab]*", ("⍰",)),
        (".*", "[^\n]*", None),
        ("(?s).", ".|a\n", ("\n",)),
        (r"\w", r"[\wé]", None),
        (r"[^\u2000-\u3000]", "(?!)", ("⍰",)),
    ],
)
def test_letters_that_one_or_none_names(a, b, word):
    assert nm.compare(nm.from_regex(a), nm.from_regex(b)).counterexample == word


@pytest.mark.parametrize("pattern", [".*", r"[\s\S]*", "[^,]+"])
def test_a_written_wildcard_treats_the_line_break_as_the_pattern_did(pattern):
    assert matches(nm.to_regex(nm.from_regex(pattern)), "\n") == matches(pattern, "\n")


def test_inputs_close_the_alphabet():
    assert nm.compare(nm.from_regex(".*", "ab"), nm.from_regex("[ab]*"))
    assert nm.compare(nm.complement(nm.from_regex(".*a.*")), nm.from_regex("[^a]*"))


def test_a_result_refuses_the_letters_that_its_sign_may_not_stand_for():
    result = nm.minimize(nm.from_regex(r"\d."))
    assert result.accepts("1é")
    for word in ("٣a", "1\n"):
        with pytest.raises(nm.WordError):
            result.accepts(word)
    with pytest.raises(nm.NeuromataError, match="does not tell"):
        nm.compare(result, nm.from_regex("٣"))


def test_sigma_is_the_alphabet_of_all_operands():
    assert nm.compare(textbook("Σ*1"), textbook("(0+1)*1"))
    assert nm.diff(textbook("(0+1)*1"), textbook("Σ*1")).equivalent
    assert textbook("Σ*1").accepts("01") and textbook("Σ*1").inputs == ("1",)
    assert nm.complement(textbook("Σ*1"), inputs="0").accepts("10")
    assert not nm.complement(textbook("Σ*1"), inputs="0").accepts("01")
    named = (nm.from_regex(p, syntax="named") for p in (".* quit", "(get | quit)* quit"))
    assert nm.compare(*named)


def test_in_a_class_one_students_slip_does_not_fail_the_others():
    def grades(reference, *answers):
        return [bool(g.comparison) for g in nm.grade(textbook(reference), answers, load=textbook)]

    assert grades("Σ*1", "(0+1)*1", "11*") == [True, False]
    three = "Σ*1", "(0+1)*1", "(O+1)*1"
    assert grades("(0+1)*1", *three) == [True, True, False]
    assert "it has 'O'" in list(nm.grade(textbook("(0+1)*1"), three, load=textbook))[2].remark
    assert (
        "other answers have 'O'" in list(nm.grade(textbook("Σ*1"), three, load=textbook))[1].remark
    )
    answers = ["Σ*1", "(0+1)*1"] * 5
    for reference in answers[:2]:
        assert grades(reference, *answers, "(O+1)*1") == [True] * 10 + [False]


@pytest.mark.parametrize(
    ("name", "text", "syntax", "pattern"),
    [
        ("a.txt", "[01]*01\n", None, "[01]*01"),
        ("a.TXT", "```\n  a+\n```\n", None, "aa*"),
        ("a.txt", "0 + 1", "textbook", "0|1"),
        ("a.txt", "0 1", "textbook", "01"),
        ("a.txt", "∑^{*}(Λ+0)1", "textbook", "[01]*1"),
        ("a.re", "go stop*", "named", None),
        ("a.jff", "<structure><type>re</type><expression/></structure>", None, ""),
        (
            "a.jff",
            "<structure><type>re</type><expression>a.+!</expression></structure>",
            None,
            r"a\.|",
        ),
    ],
)
def test_patterns_in_files(file, name, text, syntax, pattern):
    expected = nm.from_regex(text, syntax=syntax) if pattern is None else nm.from_regex(pattern)
    assert nm.compare(nm.load_machine(file(name, text), syntax=syntax), expected)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", "ab+ba", "--syntax textbook"),
        ("a.txt", "Σ*", "--syntax textbook"),
        ("a.txt", "0", "--format regex"),
        ("a.txt", "Ann Lee\na*", "one line"),
        ("a.txt", "0 0 (0+1)*", "--syntax textbook"),
        ("a.txt", "[01]*01 # ends in 01", "comment"),
    ],
)
def test_a_file_with_two_readings_is_refused(file, name, text, cause):
    with pytest.raises(nm.NeuromataError, match=cause):
        nm.load_machine(file(name, text))
