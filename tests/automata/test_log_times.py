"""A log's events come in the order of their times, or the log is refused."""

import re
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import neuromata as nm

pytestmark = pytest.mark.filterwarnings("error::neuromata.NeuromataWarning")


def log_of(times, events="abcdefgh", title="time"):
    rows = (f'1,{event},"{time}"\n' for event, time in zip(events, times, strict=False))
    return f"case,activity,{title}\n{''.join(rows)}"


def order(path, **options):
    return "|".join(map("".join, nm.load_sample(path, **options).words))


@pytest.mark.parametrize(
    ("early", "late"),
    [
        ("10:00:00.000000100", "10:00:00.000000900"),
        ("2024-01-02T10:00:00.0000001Z", "2024-01-02T10:00:00.0000009Z"),
        ("1700000000.000000100", "1700000000.000000900"),
        ("2024-01-02 10:00:00,123", "2024-01-02 10:00:00,2"),
        ("2024-01-02", "2024-01-02 10:00"),
        ("2024-10-27T02:50:00+02:00", "2024-10-27T02:10:00+0100"),
        ("2024-01-02 12:00:00+05:30", "2024-01-02 08:00:00+01"),
        ("2024-01-02 10:00 CET", "2024-01-02 11:00 CET"),
        ("[30/Sep/2000:13:55:36 -0700]", "[01/Oct/2000:09:00:00 -0700]"),
        ("Sep 30 22:14:15", "Oct  1 02:00:00"),
        ("Sun Dec 04 04:47:44 2005", "Mon Jan 02 01:00:00 2006"),
        ("Tue, 30 Jan 2024 10:00:00 GMT", "Thu, 01 Feb 2024 09:00:00 GMT"),
        ("Tue Jan 02 2024 10:00:00 GMT+0100 (CET)", "Tue Jan 02 2024 09:30:00 GMT+0000 (GMT)"),
        ("March 3rd, 2024 at 5:00pm", "April 1st, 2024 at 9:00am"),
        ("1/31/2024 12:30 AM", "1/31/2024 1:00 AM"),
        ("10:00 a.m.", "1:00 p.m."),
        ("30-JAN-24 10.00.00.123456 AM", "01-FEB-24 01.00.00.000000 PM"),
        ("30-12-2010:11.02", "05-01-2011:10.00"),
        ("10:15 31/01/2024", "09:15 01/02/2024"),
        ("20240102T101500Z", "20240103T091500Z"),
        ("2024年1月2日 10:00", "2024年1月10日 9:00"),
        ("31/12/99", "13/01/00"),
        ("30.01.24 09:05", "13.02.24 08:00"),
        ("2180-01-01 10:00", "2210-01-01 09:00"),
    ],
)
def test_times_are_found_and_sorted_under_any_title(file, early, late):
    assert order(file("s", log_of([early, late], "ab", "Wann"))) == "ab"
    assert order(file("s", log_of([late, early], "ba", "Wann"))) == "ab"


@pytest.mark.parametrize(
    ("early", "late", "reading"),
    [
        ("23:58", "00:01", "rollover"),
        ("235958", "000001", "clock,rollover"),
        ("Dec 31 23:59:00", "Jan  1 00:01:00", "rollover"),
        ("31/12/68", "01/01/69", "rollover"),
        ("24-01-30", "24-02-01", "year-first"),
        ("01/02/2024", "02/01/2024", "month-first"),
        ("31012024", "01022024", "day-first"),
        ("998", "1,002", "decimal-point"),
        ("998", "1.002", "decimal-comma"),
        ("10:15:29:95", "10:15:29:120", "milliseconds"),
    ],
)
def test_rival_readings_are_named_and_the_option_chooses(file, early, late, reading):
    path = file("s", log_of([early, late]))
    with pytest.raises(nm.NeuromataError, match=f"lines 2, 3: .*--time-format {reading}"):
        nm.load_sample(path)
    assert order(path, time_format=reading) == "ab"


@pytest.mark.parametrize(
    ("title", "times"),
    [
        ("time", ["noon", "dawn"]),
        ("time", ["1.7E+12", "1.8E+12"]),
        ("Quand", ["2 mars 2024", "1 avril 2024"]),
        ("Quand", ["2024-01-02 11h15", "2024-01-02 10h15"]),
        ("Quand", ["59:58.1", "00:01.2"]),
        ("Quand", ["Mon 10:00", "Tue 09:00"]),
    ],
)
def test_what_looks_like_a_time_is_never_ignored(file, title, times):
    path = file("s", log_of(times, title=title))
    with pytest.raises(nm.NeuromataError, match=re.escape(f"cannot read the time {times[0]!r}")):
        nm.load_sample(path)
    assert order(path, columns={"time": None}) == "ab"


@pytest.mark.parametrize(
    "times",
    [
        ["23:50", "23:55", "23:58", "00:01", "00:07", "00:30"],
        ["28/01/24", "29/01/24", "30/01/24", "01/02/24", "02/02/24", "03/02/24"],
        ["10/01/2024", "11/01/2024", "12/01/2024", "01/02/2024", "02/02/2024", "03/02/2024"],
    ],
)
def test_a_file_that_is_in_order_under_one_reading_settles_it(file, times):
    assert order(file("s", log_of(times))) == "abcdef"
    assert order(file("s", log_of(times[::-1], "fedcba"))) == "abcdef"
    with pytest.raises(nm.NeuromataError, match="their order depends"):
        nm.load_sample(file("s", log_of(sorted(times))))  # as text


def test_zones_that_have_only_names_are_refused(file):
    path = file("s", log_of(["2024-10-26 10:00 CEST", "2024-10-28 09:00 CET"]))
    with pytest.raises(nm.NeuromataError, match=r"'CEST', 'CET'.*--time-format one-zone"):
        nm.load_sample(path)
    assert order(path, time_format="one-zone") == "ab"


@pytest.mark.parametrize(
    "times", [["5ms", "1s"], ["23:00:00", "100:00:00"], ["2 days 09:00:00", "10 days 01:00:00"]]
)
def test_elapsed_times(file, times):
    assert order(file("s", log_of(times[::-1], "ba"))) == "ab"


def test_a_short_step_back_among_clocks_may_be_another_day(file):
    times = ["10:00", "11:00", "14:00", "09:30", "10:30"]
    for path in (file("old", log_of(times)), file("new", log_of(times[::-1], "edcba"))):
        with pytest.raises(nm.NeuromataError, match="no-rollover or --time-format rollover"):
            nm.load_sample(path)
        assert order(path, time_format="rollover") == "abcde"
    assert order(file("s", log_of(["10:00", "11:00", "14:00", "13:59", "15:00"]))) == "abdce"


def test_ties_keep_the_file_s_direction(file):
    assert order(file("s", log_of([1, 2, 2, 3], "abcd"))) == "abcd"
    assert order(file("s", log_of([3, 2, 2, 1], "dcba"))) == "abcd"
    assert order(file("s", log_of([2, 2, 3, 1], "bcda"))) == "abcd"


@pytest.mark.parametrize(
    ("rows", "newest_first"),
    [("2,b,9 2,a,9 1,b,8 1,a,8", "ab|ab"), ("1,a,1 1,b,1 2,c,2 3,c,3 4,b,5 4,a,4", "ba|c|c|ab")],
)
def test_a_direction_in_doubt_is_refused(file, rows, newest_first):
    path = file("s", "\n".join(["case,event,time", *rows.split()]))
    with pytest.raises(nm.NeuromataError, match=r"oldest-first or .* newest-first"):
        nm.load_sample(path)
    assert order(path, time_format="newest-first") == newest_first


@pytest.mark.parametrize(
    ("time_format", "message"),
    [("dayfirst", "among day-first"), ("%Q", "bad time format"), ("day-first", "cannot read")],
)
def test_a_time_format_that_does_not_fit(file, time_format, message):
    with pytest.raises(nm.NeuromataError, match=message):
        nm.load_sample(file("s", log_of(["01/13/2024", "01/14/2024"])), time_format=time_format)


PLAIN = ["%Y-%m-%dT%H:%M:%S", "%d.%m.%Y %H:%M:%S", "%d/%b/%Y:%H:%M:%S", "%B %d, %Y %I:%M:%S %p"]
RISKY = ["%d/%m/%Y %X", "%m/%d/%Y %X", "%y-%m-%d %X", "%d/%m/%y %X", "%b %d %X", "%y%m%d %H%M%S"]


@given(
    start=st.datetimes(datetime(1995, 1, 1), datetime(2035, 1, 1)),
    gaps=st.lists(st.integers(1, 5 * 86_400), min_size=2, max_size=12),
    pattern=st.sampled_from(PLAIN + RISKY),
    title=st.sampled_from(["time", "End Timestamp", "Zeitpunkt"]),
    layout=st.sampled_from(["oldest first", "newest first", "by session", "shuffled"]),
    generator=st.randoms(),
)
def test_a_log_is_read_rightly_or_refused(start, gaps, pattern, title, layout, generator):
    times = [start + timedelta(seconds=sum(gaps[:n])) for n in range(len(gaps) + 1)]
    rows = [
        (generator.choice("xy"), f"e{n}", time.strftime(pattern)) for n, time in enumerate(times)
    ]
    expected = {case: tuple(row[1] for row in rows if row[0] == case) for case, _, _ in rows}
    rows = {
        "oldest first": rows,
        "newest first": rows[::-1],
        "by session": sorted(rows, key=lambda row: row[0]),
        "shuffled": generator.sample(rows, len(rows)),
    }[layout]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        path.write_text("\n".join(map(";".join, [("case", "activity", title), *rows])))
        try:
            log = nm.load_sample(path)
        except nm.NeuromataError as error:
            assert pattern in RISKY and "--time-format" in str(error)
        else:
            assert dict(zip(log.names, log.words, strict=True)) == expected


def test_times_beyond_the_lines_that_are_tried_first(file):
    times = [f"{datetime(2024, 1, 1) + timedelta(minutes=n)}" for n in range(1500)]
    events = "a" * 1499 + "b"
    assert order(file("s", log_of(times[::-1], events[::-1]))) == events
    with pytest.raises(nm.NeuromataError, match="line 1501: cannot read the time 'soon'"):
        nm.load_sample(file("s", log_of([*times[:-1], "soon"], events)))
