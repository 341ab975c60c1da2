"""Figure 1 of Ñeco et al.: the smallest gain H(L) that is right on all words up to length L."""

from bisect import bisect_left
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.algorithms.generation import random_machine
from neuromata.automata.machine import Deterministic
from neuromata.compile.refutation.exhaustive import Exhaustive
from neuromata.compile.targets.h_scheme import encode
from neuromata.compile.targets.tight import tightest
from neuromata.compile.translation import table_of
from neuromata.neural.bound import MARGIN, weight_bound
from neuromata.neural.sigmoids import LOGISTIC
from neuromata.plots import PALETTE, Plot, canvas

SIZES = (3, 4, 7, 10)
"""The machines' numbers of states."""
_HUNDREDTHS = 100
"""Gains are searched in whole hundredths."""


@dataclass(frozen=True)
class GainCurve:
    """The greatest H(L) among the random machines of one size, divided by the paper's bound."""

    states: int
    forbidden_interval: bool
    """True for the theoretical ε₀, False for ε₀ = ½."""
    ratios: list[float]
    """For L = 1, 2, …"""
    proved: float
    """For L = ∞."""


def gain_curves(
    executor: Executor, machines: int, length: int, seed: int, progress: Callable[[int, int], None]
) -> list[GainCurve]:
    """Return a curve for each size and each ε₀, from this many `machines`, up to L = `length`."""
    jobs = list(product((True, False), SIZES, range(seed * machines, (seed + 1) * machines)))
    rows = []
    for row in executor.map(partial(_gains, length), jobs):
        rows.append(row)
        progress(len(rows), len(jobs))
    highest = np.reshape(rows, (-1, machines, length + 1)).max(axis=1).tolist()
    return [
        GainCurve(states, banded, ratios[:-1], ratios[-1])
        for (banded, states, _), ratios in zip(jobs[::machines], highest, strict=True)
    ]


def _gains(length: int, job: tuple[bool, int, int]) -> list[float]:
    """Return one machine's H(L) for L = 1, 2, … and ∞, each divided by the bound."""
    banded, states, seed = job
    machine = determinize(random_machine("extended_mealy", states, seed=seed))
    bound, epsilon0 = weight_bound(states)
    bands = (epsilon0, 1 - epsilon0) if banded else (0.5, 0.5)
    proved = tightest(machine, bound * MARGIN, bands, LOGISTIC).gain
    gains = [1]
    for limit in range(1, length + 1):
        gains.append(_least(partial(_is_right, machine, bands, limit), gains[-1]))
    return [gain / bound for gain in (*(g / _HUNDREDTHS for g in gains[1:]), proved)]


def _least(passes: Callable[[int], bool], low: int) -> int:
    """Return the least number from `low` up that passes. It is usually near, so gallop first."""
    high, stride = low, 1
    while not passes(high):
        low, high, stride = high + 1, high + stride, 2 * stride
    return bisect_left(range(high), True, low, key=passes)


def _is_right(machine: Deterministic, bands: tuple[float, float], length: int, gain: int) -> bool:
    network = encode(machine, gain / _HUNDREDTHS, bands, LOGISTIC)
    return Exhaustive(network, table_of(machine, network)).check(length) is None


def plot_gain(curves: list[GainCurve]) -> Plot:
    with canvas(1, 2, (10, 4.5), sharey=True) as (plot, axes):
        for curve in curves:
            axis = axes[0 if curve.forbidden_interval else 1]
            color = PALETTE[SIZES.index(curve.states)]
            lengths = range(1, len(curve.ratios) + 1)
            axis.plot(lengths, curve.ratios, ".-", color=color, label=f"{curve.states} states")
            axis.axhline(curve.proved, color=color, linestyle="--", linewidth=1)
            axis.set(xlabel="word length L", xticks=lengths[1::2], ylim=(0, 1.05))
        axes[0].set(title="Theoretical ε₀", ylabel="H(L) / theoretical H")
        axes[1].set(title="ε₀ = ½")
        axes[1].plot([], [], "k--", linewidth=1, label="proved, L = ∞")
        axes[1].legend(frameon=False, loc="lower right")
    return plot
