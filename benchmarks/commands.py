"""What running costs beyond the arithmetic: names, lines of text, and compiling the kernels."""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import ROOT, SHARED, one_core, race, table

import neuromata as nm

ROUND_TRIP = [
    ["compile", ROOT / "examples" / "login.dot", "-o", "login.safetensors"],
    ["run", "login.safetensors", "bad good get"],
    ["extract", "login.safetensors", "-o", "back.dot"],
    ["compare", ROOT / "examples" / "login.dot", "back.dot"],
    ["verify", "login.safetensors", "back.dot"],
    ["draw", "back.dot", "-o", "back.svg"],
]


def cpu_seconds(commands, folder, **environment):
    """Each command in a process of its own, as a user runs it."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    for command in commands:
        program = [sys.executable, "-P", "-c", "from neuromata.cli.main import main; main()"]
        options = {"cwd": folder, "env": os.environ | environment, "capture_output": True}
        subprocess.run([*program, *map(str, command)], check=True, **options)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def machines():
    yield "8 states", nm.random_machine("mealy", 8, seed=1)
    yield "Login", nm.named_machine("login")
    for path in SHARED.glob("corpus/dot/*-OpenSSL_1.0.2_server_regular.dot"):
        yield "OpenSSL", nm.load_machine(path)


def names_row(name, machine):
    network = nm.compile_machine(machine)
    indices = np.random.default_rng(0).integers(len(machine.inputs), size=(1, 10**6))
    word = [machine.inputs[index] for index in indices[0]]
    contenders = {"names": lambda: network.run(word), "indices": lambda: network.run_batch(indices)}
    names, plain = race(contenders, rounds=15).values()
    return name, f"{names * 1e3:.0f}", f"{plain * 1e3:.0f}", f"**{names / plain:.1f}×**"


def lines_row(name, machine, count=10**6, length=10):
    words = np.random.default_rng(0).choice(machine.inputs, (count, length)).tolist()
    with tempfile.TemporaryDirectory() as folder:
        nm.save_network(nm.compile_machine(machine), Path(folder, "net.safetensors"))
        Path(folder, "words").write_text("".join(" ".join(word) + "\n" for word in words))
        command = ["run", "net.safetensors", "--input", "words"]
        seconds = min(cpu_seconds([command], folder) for _ in range(2))
    return name, f"**{round(count / seconds, -3):,.0f}**"


def cache_row():
    with tempfile.TemporaryDirectory() as folder:
        cold, *warm = (cpu_seconds(ROUND_TRIP, folder, NUMBA_CACHE_DIR=folder) for _ in range(3))
    return f"{cold:.1f}", f"{min(warm):.1f}", f"**{cold / min(warm):.1f}×**"


def main():
    with one_core():
        header = ["Machine", "`run` on names, ms", "`run_batch` on indices, ms", "Ratio"]
        table("A word of 10⁶ symbols", header, (names_row(*each) for each in machines()))
    rows = (lines_row(*each) for each in machines())
    table("`run --input`, on 10⁶ words of 10 symbols", ["Machine", "Lines per CPU second"], rows)
    header = ["Empty cache, CPU s", "Warm cache, CPU s", "Ratio"]
    table("The README's round trip", header, [cache_row()])
