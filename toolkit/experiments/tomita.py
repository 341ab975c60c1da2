"""Figure 4 of Das and Mozer: five methods on the seven Tomita languages."""

import random
import warnings
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product

import numpy as np

from neuromata.automata.algorithms.languages import complement
from neuromata.automata.alphabet import encode_word, numbered
from neuromata.automata.arrays import Ints, as_rows
from neuromata.automata.catalogue import named_machine
from neuromata.automata.sample import Sample
from neuromata.automata.sampling.census import Census
from neuromata.automata.sampling.examples import make_sample
from neuromata.compile.training import train
from neuromata.neural.training.settings import TrainingSettings
from neuromata.plots import PALETTE, Plot, canvas

PROTOCOL = {
    "tomita1": (50, 8),
    "tomita2": (80, 10),
    "tomita3-paper": (150, 10),
    "tomita4": (100, 10),
    "tomita5-paper": (150, 10),
    "tomita6": (100, 8),
    "tomita7": (150, 10),
}
"""The number of training words and their greatest length. The paper gives only the ranges."""

COLUMNS = ("NC", "RQ", "LQ", "DF", "DG", "default")
"""The paper's names for its five methods, and our own default."""
TEST_WORDS = 3000
_TEST_LENGTH = 30


@dataclass(frozen=True)
class TomitaCell:
    """The results of one method on one language."""

    language: str
    method: str
    errors: list[int]
    """For each replication, the number of unseen words that its network gets wrong."""
    converged: int


def training_sample(language: str, seed: int) -> Sample:
    size, length = PROTOCOL[language]
    with warnings.catch_warnings():
        # Languages 1, 2 and 5 have too few short words to balance, so all are taken.
        warnings.simplefilter("ignore")
        machine = named_machine(language)
        return make_sample(machine, size, max_length=length, near_misses=0, seed=seed)


@cache
def _test_words(language: str, seed: int) -> Ints:
    """Return unseen words, the accepted half first. They may repeat, as 1* has so few."""
    machine, seen = named_machine(language), set(training_sample(language, seed).words)
    generator, words = random.Random(seed), list[Ints]()
    for census, goal in (
        (Census(machine), TEST_WORDS // 2),
        (Census(complement(machine)), TEST_WORDS),
    ):
        while len(words) < goal:
            count = census.count(length := generator.randint(0, _TEST_LENGTH))
            if count and (word := census.word(length, generator.randrange(count))) not in seen:
                words.append(encode_word(word, numbered(machine.inputs)))
    return as_rows(words)


def _replicate(base: TrainingSettings, seed: int, job: tuple[str, str, int]) -> tuple[int, bool]:
    """Train one network, and return its errors on the test words and whether it converged."""
    language, column, replication = job
    # The paper's five are compared alike: no repair, and the first run that converges counts.
    method, settings = column, replace(base, repair=False, fits=1)
    if column == "default":
        method, settings = "dolce", TrainingSettings()
    sample = training_sample(language, seed)
    training = train(sample, method, replication, settings=settings, fallback=False, threads=1)
    accepted = training.network.process(_test_words(language, seed)).accepted
    return int((accepted != (np.arange(TEST_WORDS) < TEST_WORDS // 2)).sum()), training.converged


def tomita_table(
    executor: Executor,
    settings: TrainingSettings,
    replications: int,
    seed: int,
    progress: Callable[[int, int], None],
) -> list[TomitaCell]:
    """Train each method on one sample per language. Replications differ in their first weights."""
    jobs = list(product(PROTOCOL, COLUMNS, range(replications)))
    results = []
    for result in executor.map(partial(_replicate, settings, seed), jobs):
        results.append(result)
        progress(len(results), len(jobs))
    cells = np.reshape(results, (-1, replications, 2))
    return [
        TomitaCell(language, column, cell[:, 0].tolist(), int(cell[:, 1].sum()))
        for (language, column, _), cell in zip(jobs[::replications], cells, strict=True)
    ]


def plot_tomita(cells: list[TomitaCell]) -> Plot:
    with canvas(2, 4, (13, 5.5)) as (plot, axes):
        for axis, language in zip(axes, PROTOCOL, strict=False):
            means = [float(np.mean(cell.errors)) for cell in cells if cell.language == language]
            bars = axis.bar(COLUMNS, means, color=PALETTE[: len(COLUMNS)])
            axis.bar_label(bars, fmt="%.1f", fontsize=8)
            axis.set(title=language, ylim=(0, 1.15 * max(*means, 1)))
        axes[-1].axis("off")
        plot.figure.supylabel(f"mean errors on {TEST_WORDS:,} unseen words", fontsize=10)
    return plot
