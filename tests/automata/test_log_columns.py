"""Which column of a log is taken for what, and which logs are refused for having rivals."""

import logging

import pandas as pd
import pytest

import neuromata as nm

pytestmark = pytest.mark.filterwarnings("error::neuromata.NeuromataWarning")

TIMES = {f"T{day}": f"2021-03-0{day} 10:00:00" for day in range(1, 5)}


@pytest.fixture
def load(file):
    """Loads rows that have `|` between them, and `{T1}` to `{T4}` for times."""

    def load(rows, **options):
        return nm.load_sample(file("s", rows.format(**TIMES).replace("|", "\n")), **options)

    return load


@pytest.mark.parametrize(
    "rows",
    [
        "case,activity,Start Date,Start Time|1,a,2021-03-01,22:00|1,b,2021-03-02,09:00",
        "case;activity;Uhrzeit;Datum;Dauer|1;b;09:00;02.03.2021;5,5|1;a;22:00;01.03.2021;7",
        "case,activity,date,time|1,b,20210302,090000|1,a,20210301,220000",
        "case,activity,Date,Time|1,b,2021-03-02,0900|1,a,2021-03-01,2200",
        "case,activity,Date,Time|1,b,3/13/2021 0:00,12/30/1899 9:00|1,a,3/12/2021,1/1/1900 22:00",
        "case,activity,Month,Date,Time|1,b,Jul,1,09:00:00|1,a,Jun,30,22:00:00",
        "case,activity,Date,Day,Time|1,b,Jul,1,09:00:00|1,a,Jun,30,22:00:00",
        "case,activity,Datum,Uhrzeit|1,b,2021-03-02,00:10:00|1,a,2021-03-01,00:50:00",
        "case,activity,Zeit,Dauer|1,a,{T1},00:10:00|1,b,{T2},00:05:00",
        "case concept:name,event User,event concept:name|1,x,a|1,y,b",
        "case,activity,Tag,Uhr|1,a,20210301,22:00|1,b,20210302,21:00",
        "case,activity,year,month,day,time|1,b,2024,2,1,09:00|1,a,2024,1,31,10:00",
        "case,activity,Timestamp (UTC)|1,b,{T2}|1,a,{T1}",
        "case,activity,start,end|1,b,{T3},{T4}|1,a,{T1},{T2}",
        "case,activity,start,end|1,b,{T3},|1,a,{T1},{T2}",
        "case,activity,born,seen|1,b,1950-05-01,{T2}|1,a,1950-05-01,{T1}",
        "case,activity,due,timestamp|1,b,2021-05-01,{T2}|1,a,2021-06-01,{T1}",
        "case,activity,created|1,b,1700000005|1,a,1700000001",
        "case,activity,Sequence No|1,b,10|1,a,9",
        "case,activity,date,step|1,b,2024-01-01,2|1,a,2024-01-01,1",
        "case,activity,response_time,cost,duration|1,a,9,3,00:10:00|1,b,2,1,00:05:00",
        "case,activity,address,version|1,a,10.0.0.2:22,1.2.3|1,b,10.0.0.1:22,1.2.1",
        "order_id,timestamp,activity,cost,resource|1,{T2},b,5,ann|1,{T1},a,7,bob",
        "id,Order Number,Event Name,Date/Time|1,7,b,{T2}|2,7,a,{T1}",
        "case_id,user_id,user_action,host|1,ann,a,x|1,bob,b,y",
        "case,activity,date,hour|1,b,2024-01-01,10|1,a,2024-01-01,9",
        "case,activity,stored at,up to date|1,a,Oslo,no|1,b,Bern,yes",
        "case,activity,closed_at|1,a,|1,b,{T1}",
        "case,status,timestamp|1,b,{T2}|1,a,{T1}",
        ",concept:name,time:timestamp,case:concept:name,Action|0,b,{T2},c,x|1,a,{T1},c,y",
        "_raw,_time,action,date_hour,session_id|{T2} did b,{T2},b,10,s|{T1} did a,{T1},a,10,s",
        "Exported,{T1},by me|case,event,time|1,b,{T2}|case,event,time|1,a,{T1}",
    ],
)
def test_ordinary_logs_need_no_option(load, rows):
    assert load(rows) == nm.Sample(["ab"])


@pytest.mark.parametrize(
    ("rows", "role", "words"),
    [
        (
            "order_id,user,timestamp,activity|1,ann,{T1},a|1,bob,{T2},b|2,ann,{T3},c",
            "session",
            {"order_id": ["ab", "c"], "user": ["ac", "b"]},
        ),
        (
            "ticket,user,activity|1,ann,a|1,bob,b|2,ann,c",
            "session",
            {"ticket": ["ab", "c"], "user": ["ac", "b"]},
        ),
        ("case,event,action|1,a,x|1,b,y", "event", {"event": ["ab"], "action": ["xy"]}),
        ("case,event_id,what|1,1,a|1,2,b", "event", {"event_id": ["12"], "what": ["ab"]}),
        (
            "case,event,start,end|1,a,{T1},{T4}|1,b,{T2},{T3}",
            "time",
            {"start": ["ab"], "end": ["ba"]},
        ),
        *(
            (f"case,event,x|1,a,{first}|1,b,{second}", "time", {"x": ["ba"], "none": ["ab"]})
            for first, second in [("1.2.11", "1.1.10"), ("00:07:00", "00:05:00")]
        ),
        (
            "case,event,Zeit|1,a,9|2,a,70|1,b,8|1,c,2.5|2,b,3",
            "time",
            {"Zeit": ["cba", "ba"], "none": ["abc", "ab"]},
        ),
        (
            "case,event,due_date|1,a,2024-05-05|1,b,2024-01-01",
            "time",
            {"due_date": ["ba"], "none": ["ab"]},
        ),
        ("case,event,sim_time|1,a,9|1,b,2", "time", {"sim_time": ["ba"], "none": ["ab"]}),
    ],
)
def test_rival_columns_are_named_and_the_option_chooses(load, rows, role, words):
    options = " or ".join(f"--column {role}={title}" for title in words)
    with pytest.raises(nm.NeuromataError, match=options):
        load(rows)
    for title, expected in words.items():
        assert load(rows, columns={role: title}) == nm.Sample(expected)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("case,event|1.23457E+15,a|1.23457E+15,b", "line 2: a spreadsheet has turned a session"),
        ("Fall;Schritt;Zeit|1;b;{T2}|1;a;{T1}", "which of 'Fall', .* is the session"),
        ("case,event,start,end|1,a,{T1},{T4}|1,b,{T2},{T3}|1,c,{T4},", "on the time column"),
        ("case,event,day,time|1,a,Mon,10:00|1,b,Tue,09:00", "cannot read the time 'Mon 10:00'"),
        ("case,event,time|1,a,1|1,b,|1,c,0", "line 3: cannot read the time ''"),
        ("case,event,date,time|1,a,2024-01-01,1500|1,b,2024-01-01,2575", "cannot read the time"),
        ("case,event,time|1,a,|1,b,|1,c,2|1,d,1", "lines 2, 3: cannot read the time ''"),
        ("case,event,time", "no examples"),
    ],
)
def test_refusals(load, rows, message):
    with pytest.raises(nm.NeuromataError, match=message):
        load(rows)


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        ("Fall;Schritt;Zeit|1;b;{T2}|1;a;{T1}", {"session": "Fall"}),
        ("Fall;Schritt;Zeit|1;b;{T2}|1;a;{T1}", {"session": 1, "event": 2}),
        ("1;b;{T2}|1;a;{T1}", {"session": 1, "event": 2}),
        ("case,event,d,t|1,b,2021-03-02,09:00|1,a,2021-03-01,10:00", {"time": "t"}),
        ("case,event,m,d,t|1,b,Jul,1,09:00|1,a,Jun,30,10:00", {"time": "m+d+t"}),
    ],
)
def test_what_the_user_leaves_unsaid_is_still_found(load, rows, columns):
    assert load(rows, columns=columns) == nm.Sample(["ab"])


def test_a_data_frame_s_date_and_clock():
    times = pd.to_datetime(["2024-01-02 09:00", "2024-01-01 22:00"])
    log = pd.DataFrame({"case": 1, "event": [*"ba"], "on": times.normalize(), "at": times.time})
    assert nm.load_sample(log) == nm.Sample(["ab"])


@pytest.mark.parametrize("title", ["lifecycle:transition", "status", "event_type"])
def test_lifecycles(load, title):
    rows = f"case,activity,{title}|1,weigh,START|1,weigh,COMPLETE|2,pay,COMPLETE"
    assert load(rows).words == (("weigh+start", "weigh"), ("pay",))
    assert load(rows, lifecycle="complete").words == (("weigh",), ("pay",))
    with pytest.raises(nm.NeuromataError, match="there is 'start', 'complete'"):
        load(rows, lifecycle="done")


def test_events_may_be_called_start_and_stop(load):
    assert load("case,event|1,start|1,stop").words == (("start", "stop"),)
    with pytest.raises(nm.NeuromataError, match="found no lifecycle"):
        load("case,event|1,start|1,stop", lifecycle="complete")


def test_flexfringe_s_tables(load):
    sample = load("id,type,symb|1,1,a|2,0,b|1,1,b|3,0,")
    assert sample == nm.Sample(["ab", "b", ""], labels=[1, 0, 0])
    sample = load("id:from,id:to,symb:kind,symb:size,attr/f:time|p,q,a,1,9|p,q,b,2,8|p,r,a,1,7")
    assert sample.words == (("a+1", "b+2"), ("a+1",))


@pytest.mark.parametrize(
    ("rows", "order"),
    [
        ("case,event|1,a|1,b", "events in the file's order"),
        ("case,event,step|1,a,1|1,b,2", "events in the file's order, which agrees with 'step'"),
        (
            "case,event,time,due|1,b,31/01/2024 11:00,{T1}|1,a,31/01/2024 10:00,{T2}",
            "events sorted by 'time' (day-first), with ties reversed as the newest come first; "
            "not used: 'due'",
        ),
    ],
)
def test_one_line_says_how_a_log_was_read(load, caplog, tmp_path, rows, order):
    with caplog.at_level(logging.INFO, "neuromata"):
        load(rows)
    line = f"{tmp_path / 's'}: session 'case', event 'event'; {order}"
    assert caplog.messages == [line]
