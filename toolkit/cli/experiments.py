"""The demonstration, and the two papers' tables and figures."""

from pathlib import Path
from statistics import mean
from typing import Any

import click

import neuromata as nm
from neuromata.automata.files import check_writable, naming
from neuromata.automata.text_tables import aligned
from neuromata.cli import options
from neuromata.cli.destinations import PLOT
from neuromata.cli.learning import settings_grid
from neuromata.cli.output import NO, notice, progress_bar, report, wrote


@options.command()
@click.option("-o", "--output", metavar="DIR", default="neuromata-demo", show_default=True)
def demo(output: str) -> None:
    """Take a small protocol through the round trip, with drawings."""
    folder = Path(output)
    _prepare_demo_folder(folder)
    machine, word = nm.named_machine("login"), ("bad", "good", "get", "bad", "get")
    nm.save_machine(machine, folder / "login.dot")
    nm.draw(machine, word).save(folder / "login.svg")
    compiled = nm.compile_machine(machine)
    nm.save_network(compiled, folder / "login.safetensors")
    network = nm.load_network(folder / "login.safetensors")
    extracted = nm.extract(network).machine
    nm.save_machine(extracted, folder / "extracted.dot")
    nm.draw(extracted).save(folder / "extracted.svg")
    same, verdict = nm.compare(machine, extracted), nm.verify(network, machine)
    answer = network.run(word)
    try:
        nm.plot_run(network, word).save(folder / "run.svg")
    except nm.NeuromataError as error:
        notice(f"the network's run is not drawn: {error}")
    lines = [
        f"1. We start from a login protocol: a Mealy machine with {machine.state_count} states.",
        f"2. It compiles to {compiled.units} sigmoid units, every weight ±{compiled.gain:.2f}.",
        f"3. Given '{' '.join(word)}', the network answers '{' '.join(answer)}'.",
        f"4. Clustering its hidden vectors gives a machine of {extracted.state_count} states,",
        f"   which is {'equivalent to' if same else 'DIFFERENT from'} the original.",
        f"5. That network and machine agree on words of every length: {verdict.status}.",
        f"The machines, the network and the drawings are in {folder}/",
    ]
    data = {"folder": output, "output": answer, "equivalent": bool(same), "verify": verdict.status}
    report(data, lines, 0 if same and verdict else NO)


def _prepare_demo_folder(folder: Path) -> None:
    """Make the folder, and refuse it if the demo would replace files that are not its own."""
    names = "login.dot", "login.svg", "login.safetensors", "extracted.dot", "extracted.svg"
    paths = [folder / name for name in (*names, "run.svg")]
    with naming(folder):
        folder.mkdir(parents=True, exist_ok=True)
    present = [path for path in paths if path.exists()]
    # An earlier demo left its network too. Without that, these names are someone's own.
    if present and not {"login.safetensors", "extracted.dot"} <= {path.name for path in present}:
        raise nm.NeuromataError(f"{present[0]}: the demo would replace it; choose another folder")
    for path in paths:
        with naming(path):
            check_writable(path)


@options.command()
def bound() -> None:
    """Table 1 of Ñeco et al.: the weight H for each number of units."""
    from neuromata.experiments.bound import bound_table

    rows = bound_table()
    cells = [
        (r.units, r.paper_gain, f"{r.gain:.4f}", r.paper_epsilon0, f"{r.epsilon0:.5f}")
        for r in rows
    ]
    report(rows, aligned([("N", "H (paper)", "H (ours)", "ε₀ (paper)", "ε₀ (ours)"), *cells]))


@options.command()
@click.option("-o", "--output", type=PLOT, default="gain.png", show_default=True)
@options.integer("--machines", 10, "Machines of each size.", least=1)
@click.option("--length", type=click.IntRange(1, 24), default=20, show_default=True)
@options.seed
@options.parallel
def gain(output: str, machines: int, length: int, seed: int, **where: Any) -> None:
    """Figure 1 of Ñeco et al.: the gain that words up to each length need."""
    from neuromata.experiments.executors import open_executor
    from neuromata.experiments.gain import gain_curves, plot_gain

    with open_executor(**where) as executor, progress_bar("searching") as update:
        curves = gain_curves(executor, machines, length, seed, update)
    plot_gain(curves).save(output)
    columns = [["states", "ε₀", *range(1, length + 1), "∞ (proved)"]]
    for curve in curves:
        ratios = [f"{ratio:.3f}" for ratio in (*curve.ratios, curve.proved)]
        columns.append([curve.states, "theory" if curve.forbidden_interval else "½", *ratios])
    title = "H(L) over the theoretical H, by word length L"
    report(curves, [title, *aligned(zip(*columns, strict=True)), wrote(output)])


@options.command()
@click.option("-o", "--output", type=PLOT, default="tomita.png", show_default=True)
@options.integer("--replications", 10, least=1)
@options.preset
@options.seed
@options.parallel
def tomita(output: str, replications: int, preset: str, seed: int, **where: Any) -> None:
    """Figure 4 of Das and Mozer: five methods on the Tomita languages, beside our default."""
    from neuromata.experiments import tomita as experiment
    from neuromata.experiments.executors import open_executor

    (settings,) = settings_grid(preset)
    with open_executor(**where) as executor, progress_bar("training") as update:
        cells = experiment.tomita_table(executor, settings, replications, seed, update)
    experiment.plot_tomita(cells).save(output)
    columns: list[list[object]] = [
        ["", *experiment.PROTOCOL, "mean", "runs without error", "runs converged"]
    ]
    for method in experiment.COLUMNS:
        own = [cell for cell in cells if cell.method == method]
        means = [mean(cell.errors) for cell in own]
        runs = sum(cell.errors.count(0) for cell in own), sum(cell.converged for cell in own)
        columns.append([method, *(f"{errors:.1f}" for errors in (*means, mean(means))), *runs])
    title = f"Mean errors on {experiment.TEST_WORDS:,} unseen words"
    report(cells, [title, *aligned(zip(*columns, strict=True)), wrote(output)])


@click.group(commands=[bound, gain, tomita])
def reproduce() -> None:
    """Redo the tables and figures of the two papers."""


COMMANDS = demo, reproduce
