"""The options that overrule what the sample reader would guess."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from neuromata.automata.alphabet import listed
from neuromata.automata.errors import NeuromataError, warn

FORMATS = ("labelled", "traces", "words", "log", "abbadingo", "pautomac")
ROLES = ("session", "event", "time", "word", "label", "output", "lifecycle")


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
    is_trial: bool = False
    """Whether this reading only tests a guess, so that `warn` and `refuse` do nothing."""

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

    @property
    def named(self) -> dict[str, str]:
        """The title or number that the user gave for each role."""
        return {role: str(name) for role, name in self.columns.items() if not self.leaves_out(role)}

    @property
    def for_trial(self) -> "SampleOptions":
        return replace(self, is_trial=True)

    def leaves_out(self, role: str) -> bool:
        """Return whether the user said that no column has this role."""
        return self.columns.get(role, "") in (None, "none")

    def warn(self, message: str) -> None:
        """Report a guess that some rows speak against."""
        if not self.is_trial:
            warn(message)

    def refuse(self, message: str) -> None:
        """Give up, as another reading is about as likely as the guess."""
        if not self.is_trial:
            raise NeuromataError(message)


def character(name: str) -> str:
    """Return the delimiter or separator that a name such as "tab" stands for, or else the name."""
    return {"tab": "\t", "\\t": "\t", "blank": " ", "space": " "}.get(name, name)
