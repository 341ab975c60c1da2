"""`extract`, which checks its arguments, divides the budget, and runs search and assessment."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from neuromata.automata.alphabet import listed
from neuromata.automata.arrays import Ints
from neuromata.automata.errors import LimitError, ModelError, NeuromataError, checked_seed, warn
from neuromata.automata.files import PathLike
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.learning.active.tree import AnswerTree
from neuromata.automata.learning.active.votes import NondeterminismError
from neuromata.automata.learning.teacher import Budget, BudgetSpentError
from neuromata.automata.learning.word_rows import lengths_of
from neuromata.automata.sample import Sample
from neuromata.automata.threads import one_blas_thread
from neuromata.compile.asking.cache import opened_cache
from neuromata.compile.asking.teachers import default_steps, encoded_words, teacher_for
from neuromata.compile.extraction.classic import CLASSIC_METHODS
from neuromata.compile.extraction.fidelity import assessment_steps
from neuromata.compile.extraction.findings import findings
from neuromata.compile.extraction.result import Extraction, StopReason
from neuromata.compile.extraction.search import ExtractionOptions, MachineSearch
from neuromata.compile.extraction.status import Status, StatusReporter
from neuromata.compile.extraction.usage import SIDE_SHARE, ask_affordable, split_sample
from neuromata.compile.extraction.verdict import prove_exact
from neuromata.neural.adapters.function import REPEATABLE, FunctionModel
from neuromata.neural.network import CHECK_STEPS, Network, check_reading, checked_network, traits_of
from neuromata.neural.word_model import WordModel

_FRESH_WORDS_SHARE = SIDE_SHARE**2
"""The share of the budget that is kept for measuring the machine on made-up words."""


def extract(
    network: Network,
    seed: int = 0,
    *,
    method: str = "auto",
    clusters: int | None = None,
    sample: Sample | None = None,
    states: int | None = None,
    max_states: int = 20_000,
    max_steps: int | None = None,
    ignore_empty: bool = False,
    cache: PathLike | None = None,
    progress: Callable[[int, int], None] | None = None,
    status: Callable[[Status], None] | None = None,
) -> Extraction:
    """Find the smallest machine that explains a model, and say how far to trust it.

    After Ctrl-C, or if the model raises, it returns the best machine so far, as "approximate".

    Args:
        method: "auto", or for comparison a classic clustering, such as "kmeans" or "grid".
        clusters: for a classic method, the number of clusters or grid levels; by default several.
        sample: choose on most of these words and measure on the rest, and not on random ones.
        states: give the candidate of this size, with its own verdict, and not the chosen one.
        max_states: no larger machine is considered.
        max_steps: the most symbols to put to the network, or words to a function. By default
            20 million, fewer for a slow network, and 300,000 for a function, which may
            be asked as many again to outvote its flakes.
        ignore_empty: never ask the empty word, on which many networks were not trained.
        cache: a file that keeps each answer as it arrives. A later call asks none of them again.
        progress: is called with the steps taken so far, and the most that may be.
        status: is called with the words asked, the states so far and the time left.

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
    if states is not None and states < 1:
        raise NeuromataError("the number of states must be positive")
    if max_steps is not None and max_steps < CHECK_STEPS:
        raise _nothing_found(StopReason.STEPS)
    checked_network(network)
    _check_method(network, method, clusters)
    seed = checked_seed(seed)
    words = None if sample is None else encoded_words(sample, network)
    steps = int(max_steps or default_steps(network))
    budget = Budget(steps, spare=0 if max_steps else steps)
    if not isinstance(network, WordModel):
        budget.spend(CHECK_STEPS)
        if cache is not None:
            warn(
                "the cache stays empty, as a recurrent network is stepped and not asked whole words"
            )
    options = ExtractionOptions(max_states, method, clusters, partial(prove_exact, network))
    with opened_cache(cache, network) as answers:
        teacher = teacher_for(network, budget, ignore_empty, answers)
        budget.on_progress = reporter = StatusReporter(teacher, progress, status)
        try:
            with one_blas_thread(), np.errstate(over="ignore", invalid="ignore", divide="ignore"):
                search = MachineSearch(AnswerTree(teacher), options, np.random.default_rng(seed))
                reporter.search = search
                result = _result_even_if_halted(network, search, words, states)
        except BudgetSpentError:
            raise _nothing_found(StopReason.STEPS) from None
    check_reading(network)
    assumed = (*traits_of(network).assumptions, *result.assumptions)
    if not teacher.answers_empty:
        assumed += ("that the empty word does not count",)
    if result.flake_rate:
        assumed = tuple(each for each in assumed if each != REPEATABLE)
    return replace(
        result,
        steps=budget.spent + budget.repeats,
        method=method,
        subject=traits_of(network).subject,
        max_length=teacher.max_length,
        assumptions=tuple(dict.fromkeys(assumed)),
    )


def _result_even_if_halted(
    network: Network, search: MachineSearch, sample: Ints | None, states: int | None
) -> Extraction:
    """Return the search's result, or after Ctrl-C or a failure that of the answers so far."""
    try:
        if isinstance(network, FunctionModel):  # it has answered this word already
            search.tree.ask(np.zeros((1, len(network.first_word)), int))
        return _search_and_assess(network, search, sample, states)
    except (KeyboardInterrupt, ModelError, NondeterminismError) as cause:
        if search.tree.answer_count <= 1 and not isinstance(cause, NondeterminismError):
            raise
        search.halt(cause)
    with suppress(NeuromataError):  # it may not have reached so many states
        return findings(network, search, states, None)
    return findings(network, search, None, None)


def _search_and_assess(
    network: Network, search: MachineSearch, sample: Ints | None, states: int | None
) -> Extraction:
    """Search, then assess. If that finds a tested machine's first error, the search goes on."""
    tree, teacher, budget = search.tree, search.tree.teacher, search.tree.teacher.budget
    words, kept_back, share = None, None, budget.total * SIDE_SHARE
    # The search leaves a reserve for the assessment, and a larger one if the model is slow.
    made_up = budget.total * _FRESH_WORDS_SHARE + assessment_steps(teacher) - teacher.quick_steps
    reserve = 1 + (share if teacher.predicts else min(made_up, share))
    if sample is not None:
        words, kept_back = split_sample(sample[:, : teacher.max_length], search.generator)
        words = ask_affordable(tree, words, share)
    if kept_back is not None:
        reserve += min(share, teacher.prices(lengths_of(kept_back)).sum())
    search.set_sample(words)
    propose = search.run
    while True:
        with budget.at_most(max(budget.left - reserve, 0)):
            propose()
        if not search.choice.proposals:
            raise _nothing_found(search.stop)
        passed = search.leader_is_consistent and search.stop == StopReason.TESTED
        result = findings(network, search, states, kept_back)
        # The words that were kept back must never feed the search.
        if not (passed and search.can_learn and kept_back is None):
            return result
        with budget.suspended():
            tree.ask(teacher.remembered())
        if search.leader_is_consistent:
            return result
        propose = search.learn


def _nothing_found(stop: StopReason) -> LimitError:
    """Return the error for a search that stopped for this reason before it had any machine."""
    if stop == StopReason.STEPS:
        return LimitError("--max-steps (max_steps=) is too low for any machine to be found")
    if stop == StopReason.STATES:
        return LimitError("--max-states (max_states=) is too low for any machine to be found")
    return LimitError(
        "a network with ε-moves can be followed only if its hidden vectors form tight clusters, "
        "and this one's do not within --max-states (max_states=)"
    )


def _check_method(network: Network, method: str, clusters: int | None) -> None:
    if method != "auto" and method not in CLASSIC_METHODS:
        raise NeuromataError(
            f"no method is called {method!r}; choose from {listed(['auto', *CLASSIC_METHODS])}"
        )
    if clusters is not None and (method == "auto" or clusters < 1):
        raise NeuromataError("a number of clusters must be positive, and needs a classic method")
    if method != "auto" and kind_of(network).epsilon_moves:
        raise NeuromataError("only the method 'auto' can follow ε-moves")
