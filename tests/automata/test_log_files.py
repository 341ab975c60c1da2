"""XES, and samples in compressed files."""

import bz2
import gzip
import io
import lzma
import tracemalloc
import zipfile

import pytest
from helpers import SHARED, needs_shared

import neuromata as nm

XES = """<log xes.version="1.0" xmlns="http://www.xes-standard.org/">
<global scope="event"><string key="concept:name" value="__INVALID__"/></global>
<string key="concept:name" value="the log"/>
<trace><string key="concept:name" value="p"/><boolean key="fine" value="true"/>
  <event><string key="concept:name" value="weigh"><string key="concept:name" value="x"/></string>
    <date key="time:timestamp" value="2024-01-02T10:00:00+01:00"/>
    <string key="org:resource" value="ann"/></event>
  <event><list key="parts"><values><string key="concept:name" value="x"/></values></list>
    <date key="time:timestamp" value="2024-01-01T10:00:00+01:00"/>
    <string key="concept:name" value="R&amp;D"/><string key="org:resource" value="bob"/></event>
</trace>
<trace><event><string key="concept:name" value="pay"/><string key="org:resource" value="ann"/>
    <date key="time:timestamp" value="2024-01-01T12:00:00+01:00"/></event>
  <string key="concept:name" value="p"/><boolean key="fine" value="false"/></trace>
<trace><boolean key="fine" value="false"/></trace>
</log>
"""
WORDS = (("weigh", "R&D"), ("pay",), ())


def zipped(*contents):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for number, content in enumerate(contents):
            archive.writestr(f"{number}.csv", content)
    return data.getvalue()


PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zip": zipped}


@pytest.mark.parametrize(
    "text",
    [
        XES,
        f'\ufeff<?xml version="1.0" encoding="UTF-8"?>\n<!-- exported -->\n{XES}',
        XES.replace("<", "<x:").replace("<x:/", "</x:").replace("xmlns", "xmlns:x"),
    ],
    ids=["bare", "declared", "prefixed"],
)
def test_each_trace_is_a_session_in_the_file_s_order(file, text):
    log = nm.load_sample(file("log", text))
    assert (log.words, log.names) == (WORDS, ("p", "p", "3"))


@pytest.mark.parametrize(
    ("columns", "sample"),
    [
        ({"event": "org:resource"}, nm.Sample([["ann", "bob"], ["ann"], []])),
        ({"time": "time:timestamp"}, nm.Sample([["R&D", "weigh"], ["pay"], []])),
        ({"label": "case:fine"}, nm.Sample(WORDS, labels=[1, 0, 0])),
        ({"session": "org:resource"}, nm.Sample([["pay", "weigh"], ["R&D"]])),
    ],
)
def test_attributes_are_columns(file, columns, sample):
    assert nm.load_sample(file("log.xes", XES), columns=columns) == sample


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (XES[:-20], "bad XML: .* line 15"),
        ("<log/>", "no traces"),
        ("<log><event/></log>", "line 1: this event is in no trace"),
        (XES.replace('"concept:name"', '"task"'), "no event has 'concept:name'.* 'task'"),
        ('<?xml version="1.0"?><structure/>', "not a sample"),
        ('<!DOCTYPE log [<!ENTITY a "b">]><log/>', "entities are refused"),
    ],
    ids=range(6),
)
def test_bad_xes(file, text, message):
    with pytest.raises(nm.NeuromataError, match=message):
        nm.load_sample(file("log.xes", text))


def test_xes_is_streamed(file):
    note = f'<string key="note" value="{"x" * 10_000}"/>'
    event = f'<event><string key="concept:name" value="a"/>{note}</event>'
    path = file("log.xes.gz", gzip.compress(f"<log><trace>{event * 1000}</trace></log>".encode()))
    nm.load_sample(file("small.xes", XES))  # so that no import is measured
    tracemalloc.start()
    try:
        assert nm.load_sample(path, limits=nm.Limits(file_bytes=100)) == nm.Sample(["a" * 1000])
        assert tracemalloc.get_traced_memory()[1] < len(event) * 1000 / 5
    finally:
        tracemalloc.stop()


@needs_shared
@pytest.mark.parametrize(
    ("name", "traces", "events", "completed"),
    [("orders", 17, 154, None), ("reviewing", 100, 3730, 2278)],
)
def test_real_logs_have_the_counts_that_pm4py_gives(name, traces, events, completed):
    log = nm.load_sample(path := SHARED / "logs" / f"{name}.xes.gz")
    assert (len(log), sum(map(len, log.words))) == (traces, events)
    if completed:
        assert log.words[0][:2] == ("invite reviewers+start", "invite reviewers")
        assert sum(map(len, nm.load_sample(path, lifecycle="complete").words)) == completed


@pytest.mark.parametrize("suffix", PACKERS)
def test_compressed_files(file, suffix):
    table, markup = PACKERS[suffix](b"case,event\r\n1,a\r\n1,b\r\n"), PACKERS[suffix](XES.encode())
    assert nm.load_sample(file(f"log.csv.{suffix}", table)) == nm.Sample(["ab"])
    assert nm.load_sample(file(f"log.xes.{suffix}", markup)).words == WORDS
    with pytest.raises(nm.NeuromataError, match="cannot unpack"):
        nm.load_sample(file(f"cut.csv.{suffix}", table[:-9]))


@pytest.mark.parametrize("suffix", PACKERS)
def test_the_limit_counts_unpacked_bytes(file, suffix):
    path = file(f"s.{suffix}", PACKERS[suffix](b"ab\n" * 20_000))
    with pytest.raises(nm.NeuromataError, match=r"60,000 bytes.*file_bytes"):
        nm.load_sample(path, limits=nm.Limits(file_bytes=10_000))


def test_plain_text_is_not_saved_under_an_archive_s_name(tmp_path):
    with pytest.raises(nm.NeuromataError, match="another suffix"):
        nm.save_sample(nm.Sample(["ab"]), tmp_path / "s.csv.gz")


def test_an_archive_of_several_files_is_refused(file):
    with pytest.raises(nm.NeuromataError, match="holds 2 files"):
        nm.load_sample(file("s.zip", zipped(b"ab\n", b"ba\n")))
