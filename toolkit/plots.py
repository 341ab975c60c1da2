"""Plots of a network's run, its hidden space and its training. They need the `plot` extra."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.alphabet import encode_word, numbered, printable
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.errors import NeuromataError, import_extra
from neuromata.automata.files import PathLike, write_file
from neuromata.automata.kind_traits import DECISIONS
from neuromata.automata.machine import Machine
from neuromata.hidden_space import has_hidden_vectors, hidden_space, projection
from neuromata.neural.clustering import squared_distances
from neuromata.neural.network import Network, scores_of, states_along, traits_of

if TYPE_CHECKING:
    from neuromata.compile.training import Training

PALETTE = [
    *("#4e9fd1", "#f2a541", "#69b578", "#b58ad6", "#e8787a", "#8fd3d1", "#c9b458"),
    *("#f0a8c8", "#9aa5b1", "#a9784f", "#a6c8ff", "#ffd9a0", "#b9e4a8", "#dcc6f0"),
    *("#f7b9ad", "#3f9c9a", "#e3e36b", "#c76b9b", "#66758a", "#d6b394"),
]

LEGEND_BESIDE = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False, "fontsize": 8}

_SHOWN_UNITS = 12
_LABELLED_STEPS = _LABELLED_STATES = 40
_STYLE = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}


@dataclass(frozen=True)
class Plot:
    """A matplotlib `figure` that shows itself in a notebook.

    >>> import neuromata as nm
    >>> plot_run(nm.compile_machine(nm.named_machine("parity")), "1").render("pdf")[:4]
    b'%PDF'
    """

    figure: Any

    def render(self, format: str) -> bytes:
        """Return the plot as "png", "svg" or "pdf"."""
        data = io.BytesIO()
        self.figure.savefig(data, format=format, dpi=130)
        return data.getvalue()

    def save(self, path: PathLike) -> None:
        """Write PNG, SVG or PDF, by the suffix."""
        check_plot_path(path)
        write_file(path, self.render(Path(path).suffix.lower()[1:]))

    def _repr_png_(self) -> bytes:
        return self.render("png")


def check_plot_path(path: PathLike) -> None:
    """Raise unless matplotlib is installed, and the path has the suffix of a plot."""
    import_extra("matplotlib", "plot")
    if Path(path).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise NeuromataError(f"{path}: a plot's name must end in .png, .svg or .pdf")


@contextmanager
def canvas(
    rows: int, columns: int, size: tuple[float, float], **sharing: Any
) -> Iterator[tuple[Plot, Any]]:
    """Yield a new plot of `size` inches, and its grid of axes as a flat array."""
    with import_extra("matplotlib", "plot").rc_context(_STYLE):
        figure = import_extra("matplotlib.figure", "plot").Figure(size, layout="constrained")
        yield Plot(figure), figure.subplots(rows, columns, squeeze=False, **sharing).ravel()


def state_colors(machine: Machine) -> dict[str, str]:
    """Return the colours that `plot_hidden` gives the states. Pass them to `draw` as `colors`.

    >>> import neuromata as nm
    >>> state_colors(nm.from_regex("a*"))
    {'q0': '#4e9fd1'}
    """
    return {state: PALETTE[number % len(PALETTE)] for number, state in enumerate(machine.states)}


def shortened(text: str) -> str:
    """Return a name in a form that is fit for a label."""
    text = printable(text)
    return text if len(text) <= 28 else text[:27] + "…"


def plot_run(network: Network, word: Iterable[str]) -> Plot:
    """Plot the state units and the readout units at each step of a word.

    For a network whose units must be low or high, the forbidden band between those is shaded.

    >>> import neuromata as nm
    >>> len(plot_run(nm.compile_machine(nm.named_machine("parity")), "0110").figure.axes)
    2

    Raises:
        WordError: the word has an unknown symbol, or is longer than the model takes.
    """
    lines, states = states_along(network, word)
    decoder, hidden = traits_of(network).decoder, network.hidden(states)
    units = getattr(network, "unit_names", None) or [f"unit {n}" for n in range(hidden.shape[1])]
    scores = scores_of(network, states)
    outputs = network.outputs or DECISIONS[2 - scores.shape[1] :]
    panels = {
        "state units": (hidden, units),
        "readout units": (scores, (*outputs, *decoder.controls)),
    }
    if not has_hidden_vectors(network):
        del panels["state units"]
    with canvas(len(panels), 1, (9, 3 * len(panels)), sharex=True) as (plot, axes):
        for axis, (title, (values, names)) in zip(axes, panels.items(), strict=True):
            # NaN is where a model has no answer, as for the empty word.
            peaks = np.fmax.reduce(values, axis=0)
            busiest = np.sort(np.argsort(-peaks, kind="stable")[:_SHOWN_UNITS])
            marker = "o" if len(lines) <= _LABELLED_STEPS else None
            handles = [
                axis.plot(values[:, unit], color=PALETTE[n], marker=marker, markersize=4)[0]
                for n, unit in enumerate(busiest)
            ]
            axis.legend(handles, [shortened(names[n]) for n in busiest], **LEGEND_BESIDE)
            if len(busiest) < len(names):
                title += f" ({len(busiest)} most active of {len(names):,})"
            axis.set_title(title, loc="left", fontsize=10)
            if decoder.exclusive:
                _shade_bands(axis, decoder.low, decoder.high)
        axes[-1].set_xlabel("step")
        if len(lines) <= _LABELLED_STEPS:
            ticks = ["start", *(shortened((*network.inputs, "ε")[line]) for line in lines)]
            slant = {"rotation": 35, "ha": "right"} if max(map(len, ticks)) > 5 else {}
            axes[-1].set_xticks(range(len(ticks)), ticks, parse_math=False, **slant)
    return plot


def _shade_bands(axis: Any, low: float, high: float) -> None:
    top = low + high
    bands = [("low", -0.1 * top, low, "#e3edf7"), ("high", high, 1.1 * top, "#e5f3e3")]
    if low < high:
        bands.append(("forbidden", low, high, "#fdf0ee"))
    for name, bottom, upper, color in bands:
        axis.axhspan(bottom, upper, color=color, zorder=0)
        place = {"transform": axis.get_yaxis_transform(), "va": "center", "ha": "right"}
        axis.text(0.995, (bottom + upper) / 2, name, color="gray", fontsize=8, **place)
    axis.set_ylim(-0.1 * top, 1.1 * top)
    axis.margins(x=0.08)


def _scatter(axis: Any, points: Floats, groups: Ints) -> None:
    colors = np.array(PALETTE)[groups % len(PALETTE)]
    axis.scatter(*points.T, c=colors, s=12, alpha=0.6, linewidths=0)
    axis.set(xticks=[], yticks=[], xlabel="first principal component", ylabel="second")


def plot_hidden(
    network: Network, machine: Machine, word: Iterable[str] | None = None, *, seed: int = 0
) -> Plot:
    """Plot the hidden vectors in two dimensions, coloured by state, with the path of a word.

    A model without hidden vectors has its scores plotted instead.

    >>> import neuromata as nm
    >>> parity = nm.named_machine("parity")
    >>> plot_hidden(nm.compile_machine(parity), parity, "011").figure.axes[0].get_title("left")
    "Hidden vectors, coloured by the machine's state"

    Raises:
        NeuromataError: the machine does not have the network's alphabet and kind.
    """
    machine = determinize(machine)
    space = hidden_space(network, machine, seed)
    points, groups = space.points, space.states
    with canvas(1, 1, (7.5, 6)) as (plot, (axis,)):
        _scatter(axis, points, groups)
        for state in np.unique(groups)[:_LABELLED_STATES]:
            own = points[groups == state]
            middle = own[np.linalg.norm(own - np.median(own, axis=0), axis=1).argmin()]
            box = {"boxstyle": "round", "color": PALETTE[state % len(PALETTE)], "alpha": 0.9}
            label = shortened(machine.states[state])
            axis.annotate(label, middle, (7, 7), textcoords="offset points", bbox=box)
        if word is not None:
            symbols = [network.inputs[n] for n in encode_word(word, numbered(network.inputs))]
            first = 1 if symbols and not traits_of(network).answers_empty else 0
            path = space.project(network.trace(symbols)[first:])
            axis.plot(*path.T, color="#d1495b", marker=".", linewidth=1, label="the word's path")
            label = f"its end, after {len(symbols)} symbols"
            axis.plot(*path[-1], "kX", markersize=11, label=label)
            axis.legend(frameon=False, loc="upper left", bbox_to_anchor=(0, -0.04), ncols=2)
        shown = "Hidden vectors" if has_hidden_vectors(network) else "Scores"
        axis.set_title(f"{shown}, coloured by the machine's state", loc="left")
    return plot


def plot_training(training: "Training") -> Plot:
    """Plot the training curves, and the hidden space before and after clustering.

    Raises:
        NeuromataError: if the extra `plot` is not installed.

    >>> import neuromata as nm
    >>> training = nm.train(nm.make_sample(nm.named_machine("tomita1"), 20))
    >>> isinstance(plot_training(training), nm.Plot)
    True
    """
    from neuromata.compile.training import snapshots_of

    steps, errors, clusters, _ = np.array(training.history).reshape(-1, 4).T
    before, after = snapshots_of(training)
    if (book := training.network.codebook) is not None:
        after = after._replace(centres=book.centres[:, : after.hidden.shape[1]])
    project = projection(after.hidden)
    with canvas(2, 2, (10, 7.5)) as (plot, axes):
        axes[0].semilogy(steps, np.maximum(errors, 1e-7), color=PALETTE[0])
        axes[0].set(xlabel="step", title="Squared error")
        axes[1].plot(steps, clusters, color=PALETTE[1], label="live in the mixture")
        axes[1].plot(steps[-1:], [len(after.centres)][: len(steps)], "k*", label="kept at the end")
        axes[1].set(xlabel="step", title="Clusters")
        axes[1].legend(frameon=False)
        for axis, title, (hidden, centres) in zip(
            axes[2:], ("Before", "After"), (before, after), strict=True
        ):
            groups = np.zeros(len(hidden), int)
            if len(centres):
                groups = squared_distances(hidden, centres).argmin(axis=1)
                axis.plot(*project(centres).T, "k+", zorder=3)
            _scatter(axis, project(hidden), groups)
            axis.set_title(f"{title} clustering: {len(centres)} centres")
    return plot
