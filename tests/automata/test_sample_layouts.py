"""Samples and logs as people have them: read rightly, or with a word on what is in doubt."""

import threading
import warnings

import pytest

import neuromata as nm

pytestmark = pytest.mark.filterwarnings("error::neuromata.NeuromataWarning")


def spelled(sample):
    return [" ".join(word) for word in sample.words]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("word,label\n\"('a', 'b')\",True\n(),True\n\"('a',)\",False\n", ["a b", "", "a"]),
        ("word,label\n['go' 'stop'],1\n[],0\n", ["go stop", ""]),
        ("word,label\n[0 1 10],1\n[1],0\n", ["0 1 10", "1"]),
        ("word,label\n\"[np.str_('go'), np.int64(1)]\",1\n", ["go 1"]),
        ("word\n\"('a', 'b')\"\n()\n", ["a b", ""]),
        ("word,label\n(),1\n(()),1\n((),0\n", ["( )", "( ( ) )", "( ( )"]),
        (",word\n0,ab\n1,b\n", ["a b", "b"]),
        ("word,label\nab,1\n\ufeffWord,Label\nb,0\n", ["a b", "b"]),
        ("word\nab\nword\nb\n", ["a b", "b"]),
        ("word,label\n,-\na,+\n", ["", "a"]),
        ("# made by hand, in May\nword,label\na b,1\n# a b,0\n# the end\n", ["a b", "# a b"]),
        ("word,label,created\nab,1,2024-01-02\nb,0,2024-01-01\n", ["a b", "b"]),
        ("2 2\n1 2 syn tcp:80\n0 1 syn\n", ["syn tcp:80", "syn"]),
        ("word,label\nopen close,1\nread,0\nseek,0\n", ["open close", "read", "seek"]),
        ("5 3\n2 1 0\n3 2 0 1\n1 0\n2 1 1\n4 3 1 0 2\n", ["1 0", "2 0 1", "0", "1 1", "3 1 0 2"]),
        ('{"word": ["go", "up"], "label": true}\n{"word": [], "label": 0}\n', ["go up", ""]),
    ],
)
def test_words(file, text, words):
    assert spelled(nm.load_sample(file("s", text))) == words


@pytest.mark.parametrize("bad", ["Anomaly", "anomalous", "ABNORMAL"])
def test_labels_as_logs_spell_them(file, bad):
    expected = nm.Sample(["ab", "b"], labels=[True, False])
    assert nm.load_sample(file("s", f"a b,Normal\nb,{bad}\n")) == expected
    log = file("s", f"case,event,label\n1,a,normal\n1,b,normal\n2,b,{bad}\n")
    assert nm.load_sample(log, columns={"label": "label"}) == expected


@pytest.mark.parametrize("title", ["", "input,output\n"])
def test_normal_may_be_an_output(file, title):
    sample = nm.load_sample(file("s", f"{title}up,normal\nup up,normal high\ndown,normal\n"))
    assert sample.outputs == (("normal",), ("normal", "high"), ("normal",))


def test_symbols_between_commas_may_hold_blanks(file):
    sample = nm.load_sample(file("s", "log in,pay bill\t1\nlog out\t0\n"))
    assert sample.words == (("log in", "pay bill"), ("log out",))


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        (
            'word,label\nopen close,1\n"open, read, close",1\nread read,0\n',
            ["open close", "open read close", "read read"],
            "line 3: split at commas",
        ),
        ("01\t1\n10\t0\n00 11\t1\n000\t1\n", ["0 1", "1 0", "0 0 1 1", "0 0 0"], "line 3: '00 11'"),
        ("0 1\t1\n1 1\t0\n00\t0\n", ["0 1", "1 1", "0 0"], "line 3: '00'"),
        ("2 2:1\n1 2 a:0.5 b:1.5\n0 1:7 b:0.2\n", ["a b", "b"], "attributes"),
        ("word,label\n,-\nab,1\nb,0\n", ["a b", "b"], "line 2 is taken as a row of units"),
        ("word,label\n0,1,1\n11,0\n", ["0", "1 1"], "line 2: cells beyond the header"),
        ("a,1\nb,0\nc,-1\nd,0\n", ["a", "b", "c", "d"], "line 3: the labels 0 and -1"),
        ("Go on,1\ngo on,0\n", ["Go on", "go on"], "'Go' and 'go'"),
        ("x,y\nab,1\nx,y\nb,0\n", ["a b", "b"], "above line 2"),
        ("case,event\n1,a\n,b\n1,c\n", ["a c"], "line 3: left out"),
        ("2 2\n1 2 a:0.5 b:1.5,2.0\n0 1 b\n", ["a b", "b"], "attributes"),
        ("2 2\n1 2 a:1 b:2\n0 1 b:3\n", ["a b", "b"], "attributes"),
    ],
)
def test_rows_that_disagree_are_named(file, text, words, message):
    with pytest.warns(nm.NeuromataWarning, match=message):
        assert spelled(nm.load_sample(file("s", text))) == words


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("word,label\n01,1\n1E+11,0\n", "line 3: a spreadsheet"),
        ("word,label\n01,1\n#NAME?,0\n", "line 3: a spreadsheet"),
        ("input,output\nab,1\nba,0\nabb,1\nb,maybe\n", "line 5: 'maybe' is no label"),
        ("ab 1\nba 0\nabb 1\nbb maybe\naa 0\n", "line 4: 'maybe' is no label"),
        ("+ab\n-b\nba\n+bb\n", "line 3: unlike the others"),
        ("a/x b/y\nb/y\na/x\na b/y\n", "line 4: expected input/output pairs"),
        ("word,label\n\"['a', ..., 'b']\",1\n", "line 2: .* no whole list"),
        ('ab,1\n"b,0\nba,1\n', "line 2: bad quoting"),
        ("visitor,event,time\nann,a,1\n", "which of .* is the session"),
        ("case,event,time\n1,a,1\n1,b,2\n1,c,soon\n", "line 4: cannot read the time 'soon'"),
        ("case,event,time\n1,a,01/02/2024\n1,b,02/01/2024\n", "day-first or .* month-first"),
        ("digraph { p -> q }", "not a sample"),
    ],
)
def test_refusals(file, text, message):
    with pytest.raises(nm.NeuromataError, match=message):
        nm.load_sample(file("s", text))


@pytest.mark.parametrize(
    ("text", "options", "sample"),
    [
        ("SYN,ACK\n", {"separator": "none"}, nm.Sample([["SYN"]], outputs=[["ACK"]])),
        ("go>up\t1\n", {"separator": ">"}, nm.Sample([["go", "up"]], labels=[1])),
        ("a,b\t1\n", {"separator": "letters"}, nm.Sample(["a,b"], labels=[1])),
        ("a,b,c\nb,a\n", {"delimiter": "none"}, nm.Sample(["abc", "ba"])),
        ("a\t1\nb\t0\n", {"format": "traces"}, nm.Sample("ab", outputs="10")),
        ("0 1 1\n1 0\n", {"format": "labelled"}, nm.Sample(["01", "1"], labels=[1, 0])),
        ("2 a b\n", {"format": "pautomac"}, nm.Sample(["ab"])),
        ("1 2\n1 2 a b\n", {"columns": {"label": None}}, nm.Sample(["ab"])),
        (
            "p,q,r\n7,no,ab\n",
            {"columns": {"word": "R", "label": "q"}},
            nm.Sample(["ab"], labels=[0]),
        ),
        ("x a\ny b\nx c\n", {"columns": {"session": 1, "event": 2}}, nm.Sample(["ac", "b"])),
        ("time,event\n2,a\n1,b\n", {"columns": {"session": None}}, nm.Sample(["ba"])),
        ("case,event,time\n1,a,2\n1,b,1\n", {"columns": {"time": None}}, nm.Sample(["ab"])),
        ("case,event,time\n1,a,Apr\n1,b,Feb\n", {"time_format": "%b"}, nm.Sample(["ba"])),
    ],
)
def test_options_overrule_every_guess(file, text, options, sample):
    assert nm.load_sample(file("s", text), **options) == sample


@pytest.mark.parametrize(
    ("inputs", "outputs", "text", "words", "answers"),
    [
        (["good", "bad"], ["yes", "no"], "good,yes\nugly,no\n", ["good", "ugly"], ["yes", "no"]),
        ("01", ["00", "01"], "0,01\n01,01 00\n", ["0", "0 1"], ["01", "01 00"]),
        (["a", "b"], ["x"], "ab,xx\nac,xx\n", ["a b", "a c"], ["x x", "x x"]),
    ],
)
def test_a_machine_s_alphabets_settle_how_cells_are_split(
    file, inputs, outputs, text, words, answers
):
    edges = dict.fromkeys(inputs, ("p", outputs[0]))
    machine = nm.Mealy({"p": edges}, outputs=outputs)
    sample = nm.load_sample(file("s", f"input,output\n{text}"), subject=machine)
    assert (spelled(sample), [" ".join(output) for output in sample.outputs]) == (words, answers)


def test_a_row_for_each_step_of_a_trace(file):
    sample = nm.load_sample(file("s", "session,input,output\n1,SYN,ACK\n1,FIN,ACK\n2,FIN,RST\n"))
    assert sample == nm.Sample([["SYN", "FIN"], ["FIN"]], outputs=[["ACK", "ACK"], ["RST"]])


def test_sessions_that_never_repeat_are_only_names(file):
    sample = nm.load_sample(file("s", "session,input,output\n1,ab,xy\n2,b,y\n"))
    assert sample == nm.Sample(["ab", "b"], outputs=["xy", "y"])


@pytest.mark.parametrize(
    ("early", "late"),
    [
        ("9", "10"),
        ("1700000000000000001", "1700000000000000002"),
        ("2024-01-02T12:00:00+05:00", "2024-01-02 08:00:00Z"),
        ("2024/1/9 9:00", "2024/1/10 8:00"),
        ("31.01.2024", "01.02.2024"),
        ("1/31/2024 11:00 AM", "1/31/2024 1:00 PM"),
        ("9:59:59.5", "10:00:00"),
    ],
)
def test_interleaved_sessions_are_ordered_by_time(file, early, late):
    rows = f"{late};b;log out;x\n{early};a;look;y\n{early};b;log in;z\n"
    sample = nm.load_sample(file("s", f"Export of May\nTimestamp;Case ID;Activity;Result\n{rows}"))
    assert (sample.names, sample.words) == (("b", "a"), (("log in", "log out"), ("look",)))


def test_data_frames():
    pd = pytest.importorskip("pandas")
    times = pd.to_datetime(["2024-01-02", "2024-01-01", "2024-01-01"])
    log = pd.DataFrame({"who": [7.0, 8.0, 7.0], "event": ["b", "c", "a"], "time": times})
    for frame in (log, log.set_index("who")):
        sample = nm.load_sample(frame, columns={"session": "who"})
        assert (sample.names, sample.words) == (("7", "8"), (("a", "b"), ("c",)))
    words = pd.DataFrame({"word": [("go", "up"), (), ("go",)], "label": [True, False, True]})
    assert nm.load_sample(words) == nm.Sample(words["word"], labels=words["label"])
    assert nm.load_sample(pd.DataFrame({"x": ["ab", "b"]})) == nm.Sample(["ab", "b"])


@pytest.mark.parametrize("name", ["s.txt", "s.csv", "s.dat"])
@pytest.mark.parametrize("symbols", ["ab", ["go", "a,b"]])
def test_a_very_long_word_reloads(tmp_path, name, symbols):
    sample = nm.Sample([list(symbols) * 70_000, symbols], labels=[True, False])
    nm.save_sample(sample, tmp_path / name)
    assert nm.load_sample(tmp_path / name) == sample


def test_threads_leave_the_warning_filters_alone(file):
    path, before = file("s", "ab\txy\nba\tyx\n" * 200), list(warnings.filters)
    threads = [threading.Thread(target=nm.load_sample, args=[path]) for _ in range(8)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert warnings.filters == before


def test_each_file_gets_its_own_warning(file):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        for name in ("one.csv", "two.csv"):
            nm.load_machine(file(name, ",a\n*p,p\n"))
    assert ["one.csv: " in str(each.message) for each in caught] == [True, False]
    assert {each.filename for each in caught} == {__file__}
