"""Start-up, and time and memory at ten times the size. Each job runs in a process of its own."""

import subprocess
import sys
import tempfile
from contextlib import chdir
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
    "run a word, symbols": (10**6, "word = 'ab' * ({n} // 2)", "n.run(word)"),
    "run --input, lines": (
        10**4,
        "from neuromata.cli.main import cli",
        "cli(['run', 'small.safetensors', '--input', '{n}.words'], standalone_mode=False)",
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


def growth(name):
    size, setup, work = JOBS[name]
    runs = [in_new_process(WARM + setup.format(n=n), work.format(n=n)) for n in (size, 10 * size)]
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
            Path(f"{n}.words").write_text("abbaababbb\n" * n)
        table("Start-up, with a warm cache", ["Command", "Seconds", "Of numba's import"], startup())
        table(
            "Ten times the size",
            ["Job, and what grows", "Size", "At that size", "At ten times"],
            map(growth, JOBS),
        )
