"""Start-up, and time and memory at ten times the size. Each job runs in a process of its own."""

import gzip
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import chdir
from datetime import datetime, timedelta
from pathlib import Path

from measure import in_new_process, race, table

import neuromata as nm

PROGRAM = str(Path(sys.executable).with_name("neuromata"))
WARM = """for size in (5000, 99):
    n = nm.compile_machine(m := nm.random_machine('mealy', size)); n.run('ab'); nm.verify(n, m)
nm.extract(n)
"""
ONE_RUN = "settings = nm.TrainingSettings(restarts=1, warmup_steps=100, steps=30)"

# name: (the smaller size, what is prepared, what is timed)
JOBS = {
    "load DOT, edges": (10**4, "", "nm.load_machine('{n}.dot')"),
    "compile, save, load, run 100 symbols, states": (
        10**4,
        "m = nm.load_machine('{n}.json')",
        "nm.save_network(nm.compile_machine(m), 'n.safetensors')\n"
        "nm.load_network('n.safetensors').run('ab' * 50)",
    ),
    "verify, states": (
        10**4,
        "m = nm.load_machine('{n}.json'); n = nm.compile_machine(m)",
        "assert nm.verify(n, m)",
    ),
    "train 130 steps, words": (
        3000,
        f"{ONE_RUN}; t = nm.named_machine('tomita4')\n"
        "nm.train(nm.make_sample(t, 50), settings=settings)\n"
        "s = nm.make_sample(t, {n}, max_length=20)",
        "nm.train(s, settings=settings)",
    ),
    "extract, states": (
        500,
        "n = nm.compile_machine(nm.random_machine('mealy', {n}))",
        "nm.extract(n)",
    ),
}

# The same, for jobs that need no network, in CPU seconds.
WARM_CPU = "time.perf_counter = time.process_time; nm.from_regex('[ab]*a{300}')\n"
READING = {
    "load an event log, events": (10**5, "", "nm.load_sample('{n}.log')"),
    "the same with day-first times, events": (10**5, "", "nm.load_sample('{n}.day-first.log')"),
    "the same as gzipped XES, events": (10**5, "", "nm.load_sample('{n}.xes.gz')"),
    "the first in pandas (read, sort, group), events": (
        10**5,
        "import pandas as pd",
        "log = pd.read_csv('{n}.log', parse_dates=['time']).sort_values('time', kind='stable')\n"
        "log.groupby('session')['event'].agg(tuple)",
    ),
    "load that log from a data frame, events": (
        10**5,
        "import pandas as pd; log = pd.read_csv('{n}.log', parse_dates=['time'])",
        "nm.load_sample(log)",
    ),
    "save and load labelled words, words": (
        10**4,
        "s = nm.make_sample(nm.named_machine('parity'), {n}, max_length=30)",
        "nm.save_sample(s, 's.csv'); nm.load_sample('s.csv')",
    ),
    "save and load probabilities as AT&T, states": (
        10**3,
        "from neuromata.automata.tables import Tables; g = np.random.default_rng(0)\n"
        "t = Tables.probabilistic(g.integers({n}, size=({n}, 4)), g.dirichlet([1] * 5, {n}))\n"
        "m = nm.ProbabilisticDFA.from_tables(t, 'abcd')",
        "nm.save_machine(m, 'p.att'); nm.load_machine('p.att')",
    ),
    "load KISS2 of 16 bits, states": (40, "", "nm.load_machine('{n}.kiss2')"),
    "the regex `[ab]*a{n}`, n": (800, "", "nm.from_regex('[ab]*a{{{n}}}')"),
    "the first word of `a{n}`, n": (
        1000,
        "m = nm.from_regex('a{{{n}}}')",
        "next(nm.enumerate_words(m))",
    ),
    "count Tomita 4's words, length": (
        10**5,
        "",
        "nm.count_words(nm.named_machine('tomita4'), {n})",
    ),
    "sample 10 of them, longest length": (
        10**4,
        "",
        "nm.make_sample(nm.named_machine('tomita4'), 10, max_length={n})",
    ),
}


def log_rows(events):
    """Interleaved sessions of about 20 events, with two columns that are of no use."""
    generator, start = random.Random(0), datetime(2024, 1, 1)
    for second in range(events):
        session, event = generator.randrange(events // 20), generator.randrange(20)
        time = start + timedelta(seconds=second)
        yield time, f"s{session}", f"host{session % 9}", f"event{event}", second % 1500


def write_logs(events):
    for suffix, date in (("log", "%Y-%m-%d"), ("day-first.log", "%d/%m/%Y")):
        with Path(f"{events}.{suffix}").open("w") as log:
            log.write("time,session,host,event,bytes\n")
            for time, *cells in log_rows(events):
                print(time.strftime(f"{date} %H:%M:%S"), *cells, sep=",", file=log)
    traces = defaultdict(list)
    for time, session, host, event, size in log_rows(events):
        traces[session].append(
            f'<event><date key="time:timestamp" value="{time.isoformat()}"/>'
            f'<string key="host" value="{host}"/><string key="concept:name" value="{event}"/>'
            f'<int key="bytes" value="{size}"/></event>\n'
        )
    with gzip.open(f"{events}.xes.gz", "wt", compresslevel=1) as log:
        log.write("<log>\n")
        for session, trace in traces.items():
            name = f'<string key="concept:name" value="{session}"/>'
            log.write(f"<trace>{name}\n{''.join(trace)}</trace>\n")
        log.write("</log>\n")


def reading():
    for events in (10**5, 10**6):
        write_logs(events)
    for states in (40, 400):
        rows = (f"{'-' * 16} s{n} s{(n + 1) % states} {n % 2}\n" for n in range(states))
        Path(f"{states}.kiss2").write_text(".r s0\n" + "".join(rows))
    header = ["Job, and what grows", "Size", "At that size", "At ten times"]
    table("Files and words", header, (growth(name, READING, WARM_CPU) for name in READING))


def growth(name, jobs=JOBS, warm=WARM):
    size, setup, work = jobs[name]
    runs = [in_new_process(warm + setup.format(n=n), work.format(n=n)) for n in (size, 10 * size)]
    return name, f"{size:,}", *(f"{seconds:.2f} s, {peak:.0f} MB" for seconds, peak in runs)


def startup():
    commands = {
        'python -c "import numba"': [sys.executable, "-c", "import numba"],
        "neuromata --help": [PROGRAM, "--help"],
        "neuromata run NET WORD": [PROGRAM, "run", "small.safetensors", "ab"],
    }
    best = race(
        {
            name: lambda c=c: subprocess.run(c, check=True, capture_output=True)
            for name, c in commands.items()
        },
        budget=10,
    )
    return [
        (f"`{name}`", f"{s:.2f}", f"{s / next(iter(best.values())):.1f}×")
        for name, s in best.items()
    ]


def main():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        nm.save_network(nm.compile_machine(nm.random_machine("mealy", 8)), "small.safetensors")
        for n in (10**4, 10**5):
            nm.save_machine(nm.random_machine("mealy", n // 2), f"{n}.dot")
            nm.save_machine(nm.random_machine("mealy", n), f"{n}.json")
        table("Start-up, with a warm cache", ["Command", "Seconds", "Of numba's import"], startup())
        table(
            "Ten times the size",
            ["Job, and what grows", "Size", "At that size", "At ten times"],
            map(growth, JOBS),
        )
        reading()
