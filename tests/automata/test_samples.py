import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import neuromata as nm


@pytest.mark.parametrize(
    "text",
    [
        "3 2\n1 2 0 1\n0 0\n0 3 1 1 0 \n",
        "01\tTRUE\n\tfalse\n110\tFalse\n",
        "\ufeffword,label\r\n01,1\r\n,0\r\n\r\n110,0\r\n",
        "My words;;\nid;Label;Word\n1;+;01\n2;-;ε\n3;-;110\n",
        '"0 1","yes"\n"","no"\n"1 1 0","no"\n',
        "x,y\n01,1\n,0\n110,0\n",
        "true,01\nfalse,\nfalse,110\n",
        "01 1\nε 0\n110 0\n",
        "# a comment\n+01\n-\n-110\n",
        "01: 1\neps: 0\n1 1 0: 0\n",
        "Input String,Accepted?\n01,Y\n,N\n110,n\n",
        "word,label\n\"['0', '1']\",1\n[],0\n\"[1, 1, 0]\",0\n",
        "+ 01\n- ε\n- 110\n",
    ],
)
def test_labelled_words(file, text):
    assert nm.load_sample(file("s", text)) == nm.Sample(["01", "", "110"], labels=[1, 0, 0])


@pytest.mark.parametrize(
    "text",
    [
        "ab → 01\nb → 1\n",
        "Input,Output\na b,0 1\nb,1\n",
        "a/0 b/1\nb/1\n",
        "a / 0 b / 1\nb / 1\n",
        "ab => 01\nb => 1\n",
        "ab\t01\nb\t1\n",
    ],
)
def test_traces(file, text):
    assert nm.load_sample(file("s", text)) == nm.Sample(["ab", "b"], outputs=["01", "1"])


@pytest.mark.parametrize(
    "text", ["011\n10\n", "0 1 1\n1 0\n", "2 2\n3 0 1 1\n2 1 0\n", "2 2\n-1 3 0 1 1\n-1 2 1 0\n"]
)
def test_unlabelled_words(file, text):
    assert nm.load_sample(file("s", text)) == nm.Sample(["011", "10"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "empty"),
        ("word,label\n", "no examples"),
        ("01,1\n1.01E+11,0\n", "line 2: a spreadsheet"),
        ("ab,1\nb,0\nabb,maybe\n", "line 3: 'maybe' is no label"),
        ("3 2\n1 1 a\n0 2 a b\n1 3 a\n", "line 4: the length"),
        ("a,b,1\nb,a,0\n", "two columns"),
    ],
)
def test_refusals(file, text, message):
    with pytest.raises(nm.NeuromataError, match=message):
        nm.load_sample(file("s", text))


@pytest.mark.parametrize("text", ["ab → xy\na → z\n", "ab\t1\nab\t0\n"])
def test_a_conflict_is_reported_with_both_lines(file, text):
    with pytest.warns(nm.NeuromataWarning, match=r"line 1 \(a b → .*contradicts line 2"):
        assert len(nm.load_sample(file("s", text))) == 2


symbols = st.lists(
    st.sampled_from(["0", "1", "a", "go", "two words", "a,b", "=", "-", '"', "ε", "x/y", ";"]),
    min_size=1,
    max_size=3,
)


@given(
    st.data(),
    st.sampled_from(["s.txt", "s.csv", "s.dat"]),
    st.sampled_from(["labels", "outputs", None]),
)
def test_writing_loses_nothing_or_refuses(data, name, answers):
    words = data.draw(
        st.lists(st.lists(st.sampled_from(data.draw(symbols)), max_size=3), min_size=1, max_size=4)
    )
    output = st.sampled_from(data.draw(symbols))
    extra = {
        "labels": [data.draw(st.booleans()) for _ in words],
        "outputs": [[data.draw(output) for _ in w] for w in words],
    }
    sample = nm.Sample(words, **({answers: extra[answers]} if answers else {}))
    with tempfile.TemporaryDirectory() as folder:
        try:
            nm.save_sample(sample, Path(folder, name))
        except nm.NeuromataError as error:
            assert "cannot hold" in str(error) and name == "s.dat"
        else:
            assert nm.load_sample(Path(folder, name)) == sample


def test_one_word_that_is_split_otherwise_is_named(file):
    with pytest.warns(nm.NeuromataWarning, match="line 2: .ab ba. is read letter by letter"):
        nm.load_sample(file("s", "ab,1\nab ba,0\nba,0\nabb,1\nbb,0\naab,1\n"))
