"""The options that overrule what the sample reader would guess."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from neuromata.automata.alphabet import listed
from neuromata.automata.errors import NeuromataError, warn

FORMATS = ("labelled", "traces", "words", "log", "abbadingo", "pautomac")
ROLES = ("word", "label", "output", "session", "event", "time")


@dataclass(frozen=True, kw_only=True)
class SampleOptions:
    """The keyword arguments of `load_sample`, which explains them."""

    format: str | None = None
    delimiter: str | None = None
    separator: str | None = None
    columns: Mapping[str, str | int | None] = field(default_factory=dict)
    time_format: str | None = None
    doubt: Callable[[str], None] = warn
    """Is told each guess that some rows speak against."""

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

    def leaves_out(self, role: str) -> bool:
        return self.columns.get(role, "") in (None, "none")


def character(name: str) -> str:
    """A delimiter or separator, of which those that are hard to type have names."""
    return {"tab": "\t", "\\t": "\t", "blank": " ", "space": " "}.get(name, name)
