"""XES, the XML in which process mining keeps its logs, read as a stream.

As in pm4py, each trace is a session with its events in the file's order, a trace's attribute is
called `case:KEY`, and neither global defaults nor nested attributes count as an event's own.
"""

from collections.abc import Collection
from io import BufferedReader
from sys import intern
from xml.parsers import expat

from neuromata.automata.alphabet import listed
from neuromata.automata.errors import NeuromataError
from neuromata.automata.formats.cells import Columns
from neuromata.automata.formats.samples.options import SampleOptions
from neuromata.automata.formats.samples.roles import Roles

_TRACE, _NAME, _TIME = "<trace>", "case:concept:name", "time:timestamp"
_STANDARD = {"session": _TRACE, "event": "concept:name", "lifecycle": "lifecycle:transition"}


def read(stream: BufferedReader, options: SampleOptions) -> tuple[Columns, Roles]:
    # Only the times can order events that are gathered from several traces.
    keys = _STANDARD | ({"time": _TIME} if "session" in options.columns else {"name": _NAME})
    chosen = {
        role: tuple(name.split("+"))
        for role, name in (keys | options.named).items()
        if not options.leaves_out(role)
    }
    handler = _Handler({key for each in chosen.values() for key in each})
    try:
        handler.parser.ParseFile(stream)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise NeuromataError(f"bad XML: {error}") from None
    if not handler.table.lines:
        raise NeuromataError("the log has no traces")
    for role, wanted in list(chosen.items()):
        if role == "lifecycle" and role not in options.named and wanted[0] not in handler.seen:
            del chosen[role]
        elif missing := [key for key in wanted if key not in handler.seen | {_TRACE, _NAME}]:
            raise NeuromataError(
                f"no event has {missing[0]!r}; say --column {role}=KEY (columns=) with one of "
                f"{listed(sorted(handler.seen), 20)}"
            )
    return handler.table, Roles({r: [each] for r, each in chosen.items()}, has_empty_words=True)


class _Handler:
    """Keeps the wanted attributes of each event, and nothing else of the XML."""

    def __init__(self, wanted: Collection[str]) -> None:
        self.table = Columns({key: [] for key in wanted}, [], titled=True)
        self.seen: set[str] = set()
        self.parser = expat.ParserCreate()
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._start, self._end
        self.parser.EntityDeclHandler = self._refuse_entity
        self._open: list[str] = []
        self._trace: dict[str, str] = {}
        self._events: list[tuple[int, dict[str, str]]] = []
        self._traces = self._trace_line = 0

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        parent = self._open[-1] if self._open else None
        self._open.append(tag := tag.rpartition(":")[2])
        if parent in ("event", "trace") and "key" in attributes:
            key = attributes["key"] if parent == "event" else f"case:{attributes['key']}"
            self.seen.add(key)
            if key in self.table.cells:
                owner = self._events[-1][1] if parent == "event" else self._trace
                owner[key] = intern(attributes.get("value", ""))
        elif tag == "event":
            self._events.append((line := self.parser.CurrentLineNumber, {}))
            if parent != "trace":
                raise NeuromataError(f"line {line}: this event is in no trace")
        elif tag == "trace":
            self._traces, self._trace_line = self._traces + 1, self.parser.CurrentLineNumber
            self._trace = dict.fromkeys((_TRACE, _NAME), str(self._traces))
        elif parent is None and tag != "log":
            raise NeuromataError("this is a machine or other markup, not a sample or XES")

    def _end(self, _: str) -> None:
        if self._open.pop() == "trace":
            for line, event in self._events or [(self._trace_line, {})]:
                self.table.lines.append(line)
                for key, column in self.table.cells.items():
                    column.append(event.get(key) or self._trace.get(key, ""))
            self._events = []

    def _refuse_entity(self, *_: object) -> None:
        raise NeuromataError("XML entities are refused; XES has no use for them")
