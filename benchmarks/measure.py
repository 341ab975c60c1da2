"""What the benchmarks share: timing, peak memory, one-core runs and Markdown tables."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from threadpoolctl import threadpool_limits

SHARED = Path(__file__).resolve().parents[2] / "shared"


def race(contenders, rounds=7, budget=3.0):
    """Each one's best time in seconds. They take turns, so a noisy moment hits them all."""
    best = dict.fromkeys(contenders, float("inf"))
    deadline = time.perf_counter() + budget
    for number in range(rounds + 1):
        for name, run in contenders.items():
            start = time.perf_counter()
            run()
            best[name] = min(best[name], time.perf_counter() - start)
        if number >= 1 and time.perf_counter() > deadline:
            break
    return best


def timed(run):
    start = time.perf_counter()
    result = run()
    return result, time.perf_counter() - start


@contextmanager
def one_core():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        with threadpool_limits(1):
            yield
    finally:
        os.sched_setaffinity(0, cores)


def in_new_process(setup, work):
    """The seconds that `work` takes after `setup`, and the whole process's peak megabytes."""
    program = f"""
import re, time, warnings, numpy as np, neuromata as nm
warnings.simplefilter("ignore")
{setup}
start = time.perf_counter()
{work}
print(time.perf_counter() - start)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
    done = subprocess.run([sys.executable, "-P", "-c", program], stdout=subprocess.PIPE, check=True)
    seconds, kilobytes = done.stdout.split()[-2:]
    return float(seconds), int(kilobytes) / 1024


def table(title, header, rows):
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{' --- |' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
