"""A table of several networks' extractions, to follow how a machine forms during training."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from neuromata.automata.algorithms.comparison import compare
from neuromata.automata.alphabet import format_word
from neuromata.automata.errors import NeuromataError
from neuromata.automata.machine import Deterministic
from neuromata.compile.assessment.assessment import model_caveats
from neuromata.compile.extraction.result import Extraction, StopReason


@dataclass(frozen=True)
class CheckpointRow:
    """What extraction found in one network."""

    network: str
    verdict: str
    """An extraction's, or "error"."""
    states: int | None = None
    fidelity: float | None = None
    same_as: str | None = None
    """The first of the networks that gave an equivalent machine."""
    counterexample: str | None = None
    note: str | None = None
    """What was assumed, or what went wrong."""


def checkpoints(
    names: Iterable[str], extract: Callable[[str], Extraction]
) -> Iterator[CheckpointRow]:
    """Yield each network's row. An error in one does not stop the rest, but Ctrl-C does."""
    seen: dict[str, Deterministic] = {}
    for name in names:
        try:
            result = extract(name)
        except NeuromataError as error:
            yield CheckpointRow(name, "error", note=str(error))
            continue
        machine, word = result.machine, result.counterexample
        alike = (n for n, m in seen.items() if m.kind == machine.kind and compare(m, machine))
        if (twin := next(alike, None)) is None:
            seen[name] = machine
        shown = None if word is None else format_word(word)
        fidelity = round(result.fidelity, 4)
        caveats = model_caveats(result.max_length, result.assumptions)
        note = " ".join([result.error or "", *caveats]).strip()
        yield CheckpointRow(name, result.verdict, machine.state_count, fidelity, twin, shown, note)
        if result.stopped == StopReason.INTERRUPTED:
            return
