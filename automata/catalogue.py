"""Well-known small machines, by name."""

from collections.abc import Callable

from neuromata.automata.alphabet import listed
from neuromata.automata.errors import NeuromataError
from neuromata.automata.kinds import DFA, ExtendedMealy, Mealy
from neuromata.automata.machine import Deterministic


def _binary(rows: str, accepting: str) -> Callable[[], DFA]:
    """A DFA over 0 and 1. Each row is a state's two successors, one digit each."""
    transitions = {
        f"q{state}": {"0": f"q{row[0]}", "1": f"q{row[1]}"}
        for state, row in enumerate(rows.split())
    }
    return lambda: DFA(transitions, accepting=[f"q{state}" for state in accepting])


def _reber() -> DFA:
    return DFA(
        {
            "q0": {"B": "q1"},
            "q1": {"T": "q2", "P": "q3"},
            "q2": {"S": "q2", "X": "q4"},
            "q3": {"T": "q3", "V": "q5"},
            "q4": {"X": "q3", "S": "q6"},
            "q5": {"P": "q4", "V": "q6"},
            "q6": {"E": "q7"},
        },
        accepting="q7",
    )


def _bit_stuffing() -> ExtendedMealy:
    """Copies bits, and inserts a 0 after three 1s in a row: more is written than read."""
    return ExtendedMealy(
        {
            "none": {"0": ("none", "0"), "1": ("one", "1")},
            "one": {"0": ("none", "0"), "1": ("two", "1")},
            "two": {"0": ("none", "0"), "1": ("stuff", "1")},
            "stuff": {"": ("none", "0")},
        }
    )


def _login() -> Mealy:
    """A toy protocol that locks after two bad passwords in a row."""
    return Mealy(
        {
            "out": {
                "good": ("in", "welcome"),
                "bad": ("warned", "retry"),
                "get": ("out", "denied"),
            },
            "warned": {
                "good": ("in", "welcome"),
                "bad": ("locked", "bye"),
                "get": ("warned", "denied"),
            },
            "in": {"good": ("in", "welcome"), "bad": ("out", "bye"), "get": ("in", "data")},
            "locked": dict.fromkeys(["good", "bad", "get"], ("locked", "denied")),
        }
    )


CATALOGUE: dict[str, Callable[[], Deterministic]] = {
    "tomita1": _binary("10 11", "0"),
    "tomita2": _binary("21 02 22", "0"),
    "tomita3": _binary("01 20 34 23 44", "013"),
    "tomita4": _binary("10 20 30 33", "012"),
    "tomita5": _binary("12 03 30 21", "0"),
    "tomita6": _binary("21 02 10", "0"),
    "tomita7": _binary("01 21 23 43 44", "0123"),
    "tomita3-paper": _binary("01 20 34 21 44", "013"),
    "tomita5-paper": _binary("12 63 36 45 60 06 66", "0"),
    "parity": _binary("01 10", "0"),
    "reber": _reber,
    "bit-stuffing": _bit_stuffing,
    "login": _login,
}


def named_machine(name: str) -> Deterministic:
    """A machine of the catalogue. The `-paper` languages are as Das and Mozer word them.

    Raises:
        NeuromataError: no machine has this name. The message lists those that do.

    >>> named_machine("tomita4").accepts("1001")
    True

    References:
        Tomita, "Dynamic construction of finite automata from examples using hill-climbing", 1982.
        Reber, "Implicit learning of artificial grammars", 1967.
    """
    if name.lower() not in CATALOGUE:
        raise NeuromataError(f"no machine is named {name!r}; choose from {listed(CATALOGUE, 99)}")
    return CATALOGUE[name.lower()]()
