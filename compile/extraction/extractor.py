"""`extract`: the machine inside a network, and how far to trust it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from neuromata.automata.alphabet import listed
from neuromata.automata.errors import LimitError, NeuromataError, checked_seed
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.learning.teacher import Budget, BudgetSpentError
from neuromata.automata.sample import Sample
from neuromata.automata.threads import one_blas_thread
from neuromata.compile.extraction.classic import CLASSIC
from neuromata.compile.extraction.language_models.extractor import (
    extract_language_model,
    with_probabilities,
)
from neuromata.compile.extraction.measurement import measured
from neuromata.compile.extraction.result import Extraction
from neuromata.compile.extraction.search import search
from neuromata.compile.teachers import NetworkTeacher, default_steps, encoded_words, teacher_for
from neuromata.neural.network import CHECK_STEPS, Network, checked_network
from neuromata.neural.word_model import WordModel


def extract(
    network: Network,
    seed: int = 0,
    *,
    method: str = "auto",
    clusters: int | None = None,
    sample: Sample | None = None,
    max_states: int = 20_000,
    max_steps: int | None = None,
    ignore_empty: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Extraction:
    """The smallest machine that explains a network, found by clustering its hidden vectors.

    Args:
        method: "auto", or for comparison "kmeans", "grid", "forgy" or "gmm".
        clusters: for those four, the number of clusters or grid levels; by default several.
        sample: choose and measure on these words, and not on random ones.
        max_states: no larger machine is considered.
        max_steps: the most symbols to put to the network, or words to a function. By default
            20 million, fewer for a slow network, and 100,000 for a function.
        ignore_empty: never ask the empty word, on which many networks were not trained.
        progress: told the steps taken so far, and the most that may be.

    Raises:
        NeuromataError: if an argument is wrong, or the network behaves like no machine.
        LimitError: if the budgets are too low for any machine at all.

    Clustering follows Das and Mozer, "Dynamic on-line clustering and state extraction" (1998).

    >>> import neuromata as nm
    >>> even = nm.from_function(lambda words: [w.count("a") % 2 == 0 for w in words], "ab")
    >>> result = nm.extract(even)
    >>> result.machine, result.verdict
    (<DFA: 2 states, 2 inputs>, 'faithful')
    """
    if max_states < 1 or (max_steps is not None and max_steps < 1):
        raise NeuromataError("the budgets must be positive")
    too_few = LimitError("--max-steps (max_steps=) is too low for any machine to be found")
    if max_steps is not None and max_steps < CHECK_STEPS:
        raise too_few
    checked_network(network)
    _check_method(network, method, clusters)
    seed = checked_seed(seed)
    budget = Budget(int(max_steps or default_steps(network)), progress)
    budget.spend(0 if isinstance(network, WordModel) else CHECK_STEPS)
    teacher = teacher_for(network, budget, ignore_empty)
    try:
        with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
            result = _extracted(teacher, sample, seed, max_states, method, clusters)
    except BudgetSpentError:
        raise too_few from None
    assumed = (*teacher.traits.assumptions, *result.assumptions)
    if teacher.ignore_empty and not teacher.on_edges:
        assumed += ("that the empty word does not count",)
    return replace(
        result,
        budget_spent=result.budget_spent or budget.ran_out,
        steps=budget.spent,
        method=method,
        max_length=teacher.max_length,
        assumptions=tuple(dict.fromkeys(assumed)),
    )


def _extracted(
    teacher: NetworkTeacher,
    sample: Sample | None,
    seed: int,
    max_states: int,
    method: str,
    clusters: int | None,
) -> Extraction:
    words = None if sample is None else encoded_words(sample, teacher.network)
    generator = np.random.default_rng(seed)
    if not kind_of(teacher.network).predicts:
        findings = search(teacher, words, max_states, generator, method, clusters)
        return measured(teacher, findings, words, generator)
    if method == "auto":
        return extract_language_model(teacher, sample=sample, seed=seed, max_states=max_states)
    findings = search(teacher, words, max_states, generator, method, clusters)
    return with_probabilities(teacher, findings.best.table.targets, sample, seed)


def _check_method(network: Network, method: str, clusters: int | None) -> None:
    if method != "auto" and method not in CLASSIC:
        raise NeuromataError(
            f"no method is called {method!r}; choose from {listed(['auto', *CLASSIC])}"
        )
    if clusters is not None and (method == "auto" or clusters < 1):
        raise NeuromataError("a number of clusters must be positive, and needs a classic method")
    if method != "auto" and kind_of(network).epsilon_moves:
        raise NeuromataError("only the method 'auto' can follow ε-moves")
