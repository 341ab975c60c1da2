"""`score`: choosing the figures that suit a subject and a sample, and counting right answers."""

from collections import Counter
from itertools import zip_longest
from statistics import harmonic_mean

import numpy as np

from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.algorithms.operands import over
from neuromata.automata.alphabet import Word, format_word
from neuromata.automata.errors import NeuromataError
from neuromata.automata.events import Events
from neuromata.automata.formats.samples.reader import load_sample
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Machine
from neuromata.automata.sample import Sample
from neuromata.compile.scoring.machines import ScoredMachine
from neuromata.compile.scoring.networks import ScoredNetwork
from neuromata.compile.scoring.result import ACCEPT, REJECT, Failure, Score, failure_of
from neuromata.compile.scoring.scored import Fault, Scored
from neuromata.compile.scoring.sessions import score_sessions
from neuromata.neural.network import Network, checked_network
from neuromata.neural.word_model import WordModel


def score(
    machine_or_network: Machine | Network,
    sample: Sample,
    *,
    false_alarms: float | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Score:
    """Judge a machine or a network on a sample, or on anything that `load_sample` reads.

    An acceptor is held to the labels, or without labels to accepting every word. A transducer is
    held to traces. A probabilistic DFA or a next-symbol predictor says how likely each word is.
    An unknown symbol fails its word, or counts as a very unlikely event.

    A machine that `learn` made from a log also flags the odd sessions. `false_alarms` is the share
    of usual ones that it may flag, in place of the rate that it was learned with.

    >>> from neuromata import ProbabilisticDFA, from_regex
    >>> result = score(from_regex("a*b"), Sample(["ab", "aba", "ba"], labels=[True, True, False]))
    >>> print(result.failures[0])
    example 2: a b [a]: expected accept, but state 'q1' has no transition on 'a'
    >>> coin = ProbabilisticDFA({"p": {"a": ("p", 0.5)}})
    >>> round(score(coin, Sample(["a", "aaa"])).perplexity, 6)
    2.0

    Raises:
        NeuromataError: if the sample is empty, or of a kind that the subject cannot answer.
    """
    scored, sample = _prepared(machine_or_network, sample, limits)
    if (scored.is_acceptor or scored.predicts) == (sample.outputs is not None):
        wanted = "traces" if sample.outputs is None else "words, with or without labels"
        raise NeuromataError(
            f"the kind {scored.kind} is scored on {wanted}, but the sample has {sample.kind}"
        )
    if false_alarms is not None and scored.calibration is None:
        raise NeuromataError("a rate of false alarms needs a machine that learn made from a log")
    if sample.outputs is not None:
        return _score_traces(scored, sample, sample.outputs)
    if not scored.predicts:
        return _score_labels(scored, sample)
    # An accuracy says something only if the machine rejects some words, and the sample does too.
    has_accuracy = scored.is_acceptor and not scored.accepts_all and not all(sample.labels or ())
    result = _score_labels(scored, sample) if has_accuracy else Score(size=len(sample))
    return score_sessions(scored, sample, result, false_alarms)


def _prepared(subject: Machine | Network, sample: Sample, limits: Limits) -> tuple[Scored, Sample]:
    """Return the subject as a `Scored`, and the sample, which is loaded if it is not one yet."""
    if isinstance(subject, Machine):
        subject = determinize(subject, limits=limits)
    else:
        checked_network(subject)
    if not isinstance(sample, Sample):
        sample = load_sample(sample, subject=subject, limits=limits)
    if not len(sample):
        raise NeuromataError("the sample has no examples to score")
    if isinstance(subject, Machine):
        return ScoredMachine(determinize(over(subject, sample.inputs, limits))), sample
    if isinstance(subject, WordModel):
        subject.expect_words(sample.words)
    return ScoredNetwork(subject), sample


def _score_labels(scored: Scored, sample: Sample) -> Score:
    """Score an acceptor against the labels, or without labels against accepting every word."""
    events = Events.of(sample.words, scored.inputs)
    faults = scored.unreadable(sample.words, events)
    accepted, explain = scored.verdicts(events, faults)
    labels = np.array(sample.labels or [True] * len(sample))
    answered = np.ones(len(sample), bool)
    answered[list(faults)] = False
    right = answered & (accepted == labels)

    def failure(example: int) -> Failure:
        if example in faults:
            return failure_of(sample, example, faults[example])
        fault = explain(example)
        reason = f"expected {ACCEPT if labels[example] else REJECT}, but {fault.reason}"
        return failure_of(sample, example, Fault(fault.position, reason))

    confusion: dict[tuple[str | None, str | None], int] = {}
    classes = {ACCEPT: labels} if sample.labels is None else {ACCEPT: labels, REJECT: ~labels}
    for expected, rows in classes.items():
        confusion[expected, ACCEPT] = int((rows & answered & accepted).sum())
        confusion[expected, REJECT] = int((rows & answered & ~accepted).sum())
        if silent := int((rows & ~answered).sum()):
            confusion[expected, None] = silent
    rates = [float(right[rows].mean()) for rows in (labels, ~labels) if rows.any()]
    return Score(
        size=len(sample),
        accuracy=float(right.mean()),
        balanced_rate=float(harmonic_mean(rates)) if len(rates) == 2 else None,
        confusion=confusion,
        failures=tuple(map(failure, np.flatnonzero(~right).tolist())),
    )


def _score_traces(scored: Scored, sample: Sample, traces: tuple[Word, ...]) -> Score:
    """Score a transducer. A word that it cannot read whole is run as far as it can."""
    faults = scored.unreadable(sample.words, Events.of(sample.words, scored.inputs))
    words = [w[: faults[n].position - 1] if n in faults else w for n, w in enumerate(sample.words)]
    outputs = scored.outputs(words, faults)
    confusion: Counter[tuple[str | None, str | None]] = Counter()
    failures = []
    for example, (trace, output) in enumerate(zip(traces, outputs, strict=True)):
        confusion.update(zip_longest(trace, output))
        fault = faults.get(example)
        if output != (trace[: len(output)] if fault else trace):
            fault = _first_wrong_output(scored, sample.words[example], trace, output)
        if fault:
            failures.append(failure_of(sample, example, fault))
    right = sum(count for (expected, given), count in confusion.items() if expected == given)
    return Score(
        size=len(sample),
        accuracy=(len(sample) - len(failures)) / len(sample),
        output_accuracy=right / confusion.total() if confusion else 1.0,
        confusion=dict(confusion.most_common()),
        failures=tuple(failures),
    )


def _first_wrong_output(scored: Scored, word: Word, trace: Word, output: Word) -> Fault:
    """Return the fault at the first place where the output is not the trace."""
    place = next(n for n, (due, got) in enumerate(zip_longest(trace, output)) if due != got)
    expected, given = (
        format_word(outputs[place : place + 1]) if place < len(outputs) else "nothing"
        for outputs in (trace, output)
    )
    reason = f"output {place + 1} should be {expected}, but is {given}"
    # With ε-moves, an output belongs to no one symbol, so only the whole word can be blamed.
    position = len(word) if scored.epsilon_moves else min(place, len(word))
    return Fault(position + 1, reason)
