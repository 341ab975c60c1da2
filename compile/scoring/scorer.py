"""`score`: which questions fit a subject and a sample, and the counting of right answers."""

from collections import Counter
from dataclasses import replace
from itertools import zip_longest
from statistics import harmonic_mean

import numpy as np

from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.algorithms.operands import over
from neuromata.automata.alphabet import Word, format_word
from neuromata.automata.errors import NeuromataError
from neuromata.automata.events import Events
from neuromata.automata.formats.samples.reader import load_sample
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic, Machine
from neuromata.automata.probabilistic import ProbabilisticDFA
from neuromata.automata.sample import Sample
from neuromata.compile.scoring import answers
from neuromata.compile.scoring.answers import Stop
from neuromata.compile.scoring.result import ACCEPT, REJECT, Failure, Score, name_of
from neuromata.compile.scoring.sessions import score_sessions
from neuromata.neural.network import Network, check_reading, checked_network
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

    >>> from neuromata import from_regex
    >>> result = score(from_regex("a*b"), Sample(["ab", "aba", "ba"], labels=[True, True, False]))
    >>> print(result.failures[0])
    example 2: a b [a]: expected accept, but state 'q1' has no transition on 'a'
    >>> coin = ProbabilisticDFA({"p": {"a": ("p", 0.5)}})
    >>> round(score(coin, Sample(["a", "aaa"])).perplexity, 6)
    2.0

    Raises:
        NeuromataError: if the sample is empty, or of a kind that the subject cannot answer.
    """
    subject: Deterministic | Network
    if isinstance(machine_or_network, Machine):
        subject = determinize(machine_or_network, limits=limits)
    else:
        checked_network(subject := machine_or_network)
    if not isinstance(sample, Sample):
        sample = load_sample(sample, subject=subject, limits=limits)
    if not len(sample):
        raise NeuromataError("the sample has no examples to score")
    if isinstance(subject, Machine):
        subject = determinize(over(subject, sample.inputs, limits))
    elif isinstance(subject, WordModel):
        subject.expect_words(sample.words)
    predicts = isinstance(subject, ProbabilisticDFA) or kind_of(subject).predicts
    if (subject.is_acceptor or predicts) == (sample.outputs is not None):
        wanted = "traces" if sample.outputs is None else "words, with or without labels"
        raise NeuromataError(
            f"the kind {subject.kind} is scored on {wanted}, but the sample has {sample.kind}"
        )
    calibrated = isinstance(subject, ProbabilisticDFA) and subject.calibration is not None
    if false_alarms is not None and not calibrated:
        raise NeuromataError("a rate of false alarms needs a machine that learn made from a log")
    if sample.outputs is not None:
        return _score_traces(subject, sample, sample.outputs)
    result = Score(size=len(sample))
    if subject.is_acceptor and not (
        predicts and (all(sample.labels or ()) or _allows_all(subject))
    ):
        result = _score_labels(subject, sample)
    if predicts:
        assert isinstance(subject, ProbabilisticDFA | Network)
        result = score_sessions(subject, sample, result, false_alarms)
    return result


def _allows_all(subject: Deterministic | Network) -> bool:
    """Whether it accepts every word, as a smoothed machine does, so that accuracy says nothing."""
    return isinstance(subject, Machine) and subject.is_complete and all(subject.tables.accepting)


def _score_labels(subject: Deterministic | Network, sample: Sample) -> Score:
    events = Events.of(sample.words, subject.inputs)
    stops = answers.unanswerable(subject, sample.words, events)
    verdicts = None
    if isinstance(subject, Network):
        accepted = answers.network_verdicts(subject, events, stops)
        check_reading(subject)
    else:
        verdicts = answers.MachineVerdicts(subject, events)
        accepted = verdicts.accepted
    labels = np.array(sample.labels or [True] * len(sample))
    answered = np.ones(len(sample), bool)
    answered[list(stops)] = False
    right = answered & (accepted == labels)

    def failure(example: int) -> Failure:
        if example in stops:
            return _failure(sample, example, stops[example])
        stop = Stop(len(sample.words[example]) + 1, "the model disagrees")
        stop = verdicts.stop(example) if verdicts else stop
        reason = f"expected {ACCEPT if labels[example] else REJECT}, but {stop.reason}"
        return _failure(sample, example, replace(stop, reason=reason))

    confusion: dict[tuple[str | None, str | None], int] = {}
    classes = [(ACCEPT, labels), (REJECT, ~labels)][: 1 if sample.labels is None else 2]
    for expected, rows in classes:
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


def _score_traces(
    subject: Deterministic | Network, sample: Sample, traces: tuple[Word, ...]
) -> Score:
    stops = answers.unanswerable(subject, sample.words, Events.of(sample.words, subject.inputs))
    words = [w[: stops[n].position - 1] if n in stops else w for n, w in enumerate(sample.words)]
    if isinstance(subject, Network):
        outputs = answers.network_outputs(subject, words, stops)
    else:
        outputs = answers.machine_outputs(subject, words, stops)
    confusion: Counter[tuple[str | None, str | None]] = Counter()
    failures = []
    for example, (trace, output) in enumerate(zip(traces, outputs, strict=True)):
        confusion.update(zip_longest(trace, output))
        stop = stops.get(example)
        if output != (trace[: len(output)] if stop else trace):
            stop = _first_wrong_output(subject, sample.words[example], trace, output)
        if stop:
            failures.append(_failure(sample, example, stop))
    right = sum(count for (expected, given), count in confusion.items() if expected == given)
    return Score(
        size=len(sample),
        accuracy=1 - len(failures) / len(sample),
        output_accuracy=right / confusion.total() if confusion else 1.0,
        confusion=dict(confusion.most_common()),
        failures=tuple(failures),
    )


def _first_wrong_output(
    subject: Deterministic | Network, word: Word, trace: Word, output: Word
) -> Stop:
    place = next(n for n, pair in enumerate(zip_longest(trace, output)) if pair[0] != pair[1])
    expected, given = (
        format_word(outputs[place : place + 1]) if place < len(outputs) else "nothing"
        for outputs in (trace, output)
    )
    reason = f"output {place + 1} should be {expected}, but is {given}"
    # With ε-moves, an output belongs to no one symbol, so only the whole word can be blamed.
    position = len(word) if kind_of(subject).epsilon_moves else min(place, len(word))
    return Stop(position + 1, reason)


def _failure(sample: Sample, example: int, stop: Stop) -> Failure:
    return Failure(
        example, name_of(sample, example), sample.words[example], stop.position, stop.reason
    )
