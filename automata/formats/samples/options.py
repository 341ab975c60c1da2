"""The options that overrule what the sample reader would guess."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace

from neuromata.automata.alphabet import listed
from neuromata.automata.errors import NeuromataError, warn

FORMATS = ("labelled", "traces", "words", "log", "abbadingo", "pautomac")
ROLES = ("session", "event", "time", "word", "label", "output", "lifecycle")
READINGS = (
    ("day-first", "month-first", "year-first", "clock", "decimal-point", "decimal-comma"),
    ("fraction", "milliseconds"),
    ("no-rollover", "rollover"),
    ("one-zone",),
    ("oldest-first", "newest-first"),
)
"""The names by which `time_format` chooses a reading. Those of one row exclude each other."""

_READING = re.compile(rf"(?:^|, ?)({'|'.join(name for row in READINGS for name in row)})(?=,|$)")


def _refuse(cause: str) -> None:
    raise NeuromataError(cause)


@dataclass(frozen=True, kw_only=True)
class SampleOptions:
    """The keyword arguments of `load_sample`, which explains them."""

    format: str | None = None
    delimiter: str | None = None
    separator: str | None = None
    columns: Mapping[str, str | int | None] = field(default_factory=dict)
    time_format: str | None = None
    lifecycle: str | None = None
    alphabets: Mapping[str, Collection[str]] = field(default_factory=dict)
    """The symbols to expect in a "word" and in an "output", where they are known."""
    doubt: Callable[[str], None] = warn
    """Is told each guess that some rows speak against."""
    ambiguous: Callable[[str], None] = _refuse
    """Is told where another reading is about as likely as the guess."""

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise NeuromataError(
                f"no sample format is called {self.format!r}; choose from {listed(FORMATS)}"
            )
        if strays := [role for role in self.columns if role not in ROLES]:
            raise NeuromataError(f"a column cannot be {strays[0]!r}; choose from {listed(ROLES)}")
        for name, text in (("delimiter", self.delimiter), ("separator", self.separator)):
            if text is not None and (not text or set(text) & set('"\n\r')):
                raise NeuromataError(f"a {name} cannot be {text!r}")
        if self.time_pattern and "%" not in self.time_pattern:
            names = ", ".join(name for row in READINGS for name in row)
            raise NeuromataError(f"a time format is a pattern such as %d.%m.%Y, or among {names}")

    @property
    def time_pattern(self) -> str:
        return _READING.sub("", self.time_format or "").strip(", ")

    @property
    def readings(self) -> list[str]:
        return _READING.findall(self.time_format or "")

    def allows(self, reading: str) -> bool:
        """Return whether `time_format` names this reading, or else none of its rivals."""
        rivals = next(row for row in READINGS if reading in row)
        return reading in self.readings or set(rivals).isdisjoint(self.readings)

    @property
    def named(self) -> dict[str, str]:
        return {role: str(name) for role, name in self.columns.items() if not self.leaves_out(role)}

    @property
    def quiet(self) -> "SampleOptions":
        """The same options with no objection to a guess, for a trial reading."""
        return replace(self, doubt=lambda _: None, ambiguous=lambda _: None)

    def leaves_out(self, role: str) -> bool:
        return self.columns.get(role, "") in (None, "none")


def character(name: str) -> str:
    """A delimiter or separator, of which those that are hard to type have names."""
    return {"tab": "\t", "\\t": "\t", "blank": " ", "space": " "}.get(name, name)
