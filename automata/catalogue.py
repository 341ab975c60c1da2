"""Well-known machines, by name."""

import re
from collections.abc import Callable

from neuromata.automata import families
from neuromata.automata.alphabet import listed
from neuromata.automata.errors import NeuromataError
from neuromata.automata.kinds import DFA, ExtendedMealy, Mealy
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic

_SIZE = re.compile(r" *0*[1-9][0-9]{0,99} *")


def _binary(rows: str, accepting: str) -> Callable[[], DFA]:
    """Return a builder of a DFA over 0 and 1. A row has a state's two successors as digits."""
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


def _flip_flop() -> DFA:
    """Build the DFA in which write, read or ignore precede each bit, and a read recalls a write."""
    transitions = {"start": {"w": "write"}, "write": {"0": "has0", "1": "has1"}}
    for bit in "01":
        instructions = {"w": "write", "r": f"read{bit}", "i": f"ignore{bit}"}
        transitions |= {
            f"has{bit}": instructions,
            f"read{bit}": {bit: f"gave{bit}"},
            f"gave{bit}": instructions,
            f"ignore{bit}": dict.fromkeys("01", f"has{bit}"),
        }
    return DFA(transitions, accepting=["gave0", "gave1"], inputs="wri01")


def _bit_stuffing() -> ExtendedMealy:
    """Build a transducer that copies bits, and inserts a 0 after three 1s in a row."""
    return ExtendedMealy(
        {
            "none": {"0": ("none", "0"), "1": ("one", "1")},
            "one": {"0": ("none", "0"), "1": ("two", "1")},
            "two": {"0": ("none", "0"), "1": ("stuff", "1")},
            "stuff": {"": ("none", "0")},
        }
    )


def _login() -> Mealy:
    """Build a toy protocol that locks after two bad passwords in a row."""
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
    "flip-flop": _flip_flop,
    "bit-stuffing": _bit_stuffing,
    "login": _login,
}
_FAMILIES: dict[str, tuple[str, Callable[..., Deterministic]]] = {
    "cyclic": ("N", families.cyclic),
    "symmetric": ("N", families.symmetric),
    "alternating": ("N", families.alternating),
    "dyck": ("KINDS,DEPTH", families.dyck),
}


def named_machine(name: str, *, limits: Limits = DEFAULT_LIMITS) -> Deterministic:
    """Return a well-known machine, or a family's member such as "symmetric:5" or "dyck:2,3".

    The `-paper` languages are as Das and Mozer word them.

    Raises:
        NeuromataError: no machine has this name. The message lists those that do.
        LimitError: the machine would have more than `limits.states` or `limits.table_cells`.

    >>> named_machine("tomita4").accepts("1001")
    True
    >>> named_machine("cyclic:7").run("3 5 6".split())
    ('3', '1', '0')

    References:
        Tomita, "Dynamic construction of finite automata from examples using hill-climbing", 1982.
        Reber, "Implicit learning of artificial grammars", 1967.
        Merrill, Petty and Sabharwal, "The illusion of state in state-space models", 2024 (groups).
        Hewitt and others, "RNNs can generate bounded hierarchical languages with optimal memory",
        2020 (Dyck).
        Liu and others, "Exposing attention glitches with flip-flop language modeling", 2023.
    """
    if name.lower() in CATALOGUE:
        return CATALOGUE[name.lower()]()
    family, _, given = name.lower().partition(":")
    if family not in _FAMILIES:
        names = [*CATALOGUE, *(f"{each}:{form}" for each, (form, _) in _FAMILIES.items())]
        raise NeuromataError(f"no machine is named {name!r:.80}; choose from {listed(names, 99)}")
    (form, build), sizes = _FAMILIES[family], given.split(",")
    if len(sizes) != len(form.split(",")) or not all(map(_SIZE.fullmatch, sizes)):
        raise NeuromataError(
            f"write {family}:{form} with whole numbers from 1 up, and not {name!r:.80}"
        )
    return build(*map(int, sizes), limits)
