"""A subclass's `max_length` is honoured just as that of `from_function` is."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
from helpers import words_up_to

import neuromata as nm

MACHINES = {name: nm.named_machine(name) for name in ("tomita4", "login")}


class Limited(nm.Network):
    """A machine's state one-hot, and then the count of steps, which must stay within the limit."""

    def __init__(self, machine, max_length):
        self.inputs, self.outputs, self.max_length = machine.inputs, machine.outputs, max_length
        self.tables = nm.complete(machine).tables if machine.is_acceptor else machine.tables
        self.units = len(self.tables.targets)
        self.longest = 0

    def start(self):
        first = [self.tables.accepting[self.tables.start], 0]
        return np.append(np.eye(self.units)[self.tables.start], first)

    def step(self, states, symbols):
        sources = self.hidden(states).argmax(axis=1)
        targets, counts = self.tables.targets[sources, symbols], states[:, -1] + 1
        self.longest = max(self.longest, counts.max(initial=0))
        if self.is_acceptor:
            answers = self.tables.accepting[targets]
        else:
            answers = self.tables.writes[sources, symbols]
        return np.column_stack([np.eye(self.units)[targets], answers, counts])

    def readout(self, states):
        return np.eye(len(self.outputs) or 2)[states[:, -2].astype(int)]

    def hidden(self, states):
        return states[:, : self.units]


def as_function(machine, max_length):
    def answer(words):
        return [machine.accepts(w) if machine.is_acceptor else list(machine.run(w)) for w in words]

    return nm.from_function(answer, machine.inputs, machine.outputs or None, max_length=max_length)


@pytest.fixture(params=[("tomita4", 1), ("tomita4", 2), ("tomita4", 7), ("login", 1), ("login", 6)])
def case(request):
    name, limit = request.param
    machine = MACHINES[name]
    network = Limited(machine, np.int64(limit))
    yield machine, network, as_function(machine, limit)
    assert network.longest <= limit


def test_extraction(case):
    machine, network, function = case
    sample = nm.make_sample(machine, 30, max_length=12)
    for options in ({}, {"sample": sample}, {"method": "kmeans"}):
        result = nm.extract(network, **options)
        assert json.dumps(result.max_length) == str(network.max_length)
    if network.max_length > 5:
        assert nm.compare(nm.extract(network).machine, machine)
    assert nm.extract(network).verdict == nm.extract(function).verdict


def test_verify(case):
    machine, network, function = case
    ours, theirs = (nm.verify(each, machine, search_steps=10_000) for each in (network, function))
    assert (ours.status, ours.checked_length) == (theirs.status, theirs.checked_length)
    assert (ours.status, ours.checked_length) == ("unknown", network.max_length)


def test_a_difference_beyond_the_limit_refutes_nothing():
    machine, everything = MACHINES["tomita4"], nm.from_regex("[01]*")
    assert nm.verify(Limited(machine, 2), everything).status == "unknown"
    assert nm.verify(Limited(machine, 3), everything).counterexample == ("0", "0", "0")


def test_audit(case):
    machine, network, function = case
    ours, theirs = nm.audit(network, machine), nm.audit(function, machine)
    assert ours.accuracy_by_length == theirs.accuracy_by_length
    assert ours.reliable_length == network.max_length
    with pytest.raises(nm.NeuromataError, match="max_length"):
        nm.audit(network, machine, lengths=[50])


def test_score_and_hidden_states(case):
    machine, network, function = case
    sample = nm.make_sample(machine, 60, max_length=12)
    assert str(nm.score(network, sample)) == str(nm.score(function, sample))
    for words in (None, sample):
        assert max(map(len, nm.hidden_states(network, machine, words).words)) <= network.max_length


def test_running(case):
    machine, network, _ = case
    limit = int(network.max_length)
    assert all(network.accepts(w) == machine.accepts(w) for w in words_up_to(1, machine.inputs))
    word, rows = machine.inputs[:1] * (limit + 1), np.zeros((2, limit + 1), int)
    calls = [(network.accepts, word), (network.trace, word), (network.run_batch, rows)]
    for call, argument in calls if machine.is_acceptor else [*calls, (network.run, word)]:
        with pytest.raises(
            nm.WordError, match=f"{limit + 1} symbols.*the model takes at most {limit} "
        ):
            call(argument)
    assert network.process(rows, [limit, 0]).read.tolist() == [limit, 0]
    assert nm.describe(network)["max_length"] == limit


def test_the_limit_may_change_after_use():
    network = Limited(MACHINES["tomita4"], None)
    assert network.accepts("1" * 9) and "max_length" not in nm.describe(network)
    network.max_length = 8
    with pytest.raises(nm.WordError, match="at most 8"):
        network.accepts("1" * 9)


@pytest.mark.parametrize("limit", [0, -1, 2.5, "8", True, [8]])
def test_a_limit_that_is_no_length_is_refused(limit):
    machine = MACHINES["tomita4"]
    network = Limited(machine, limit)
    for call in (nm.extract, nm.describe, lambda net: net.accepts("0")):
        with pytest.raises(nm.NeuromataError, match="max_length must be a whole number from 1 up"):
            call(network)


def test_a_dataclass_may_have_it_as_a_field_before_others():
    @dataclass(eq=False)
    class Fields(Limited):
        max_length: int
        machine: nm.Machine

        def __post_init__(self):
            super().__init__(self.machine, self.max_length)

    network = Fields(3, MACHINES["tomita4"])
    assert network.accepts("101")
    with pytest.raises(nm.WordError, match="at most 3"):
        network.accepts("1010")
