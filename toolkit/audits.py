"""Audits as a table, a plot, a drawing and a page. Several are given as {name: audit}."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import cycle
from typing import TYPE_CHECKING, Any

from neuromata.automata.alphabet import printable
from neuromata.automata.drawing.faults import chart_of_faults
from neuromata.automata.drawing.labels import Diagram, labelled
from neuromata.automata.drawing.page import Page, machine_page
from neuromata.automata.drawing.picture import Drawing, drawing_of
from neuromata.automata.errors import NeuromataError
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.compile.assessment.assessment import RELIABLE
from neuromata.compile.assessment.result import Audit
from neuromata.plots import LEGEND_BESIDE, Plot, canvas, shortened

if TYPE_CHECKING:
    import pandas

Audits = Audit | Mapping[str, Audit]

_COLORS = (
    *("#1769aa", "#d9822b", "#23794a", "#c9304a", "#7b52ab"),
    *("#3f9c9a", "#8a6240", "#c76b9b", "#66758a", "#9a9a22"),
)
_MARKERS = "osD^v<>"
_LANGUAGE_TESTS = "legal_rate", "compression", "distinction"


def _named(audits: Audits) -> dict[str, Audit]:
    named = {"model": audits} if isinstance(audits, Audit) else audits
    if not (isinstance(named, Mapping) and named) or not all(
        isinstance(each, Audit) for each in named.values()
    ):
        raise NeuromataError("expected an audit, or several as {name: audit}")
    return {str(name): audit for name, audit in named.items()}


def _table_rows(audits: Audits) -> list[dict[str | int, Any]]:
    """Return a row for each model. A length is a column if it was planned for some model."""
    named, rows = _named(audits), []
    lengths = _planned_lengths(named)
    tests = _LANGUAGE_TESTS if any(audit.world for audit in named.values()) else ()
    for name, audit in named.items():
        fails_at = None if audit.counterexample is None else len(audit.counterexample)
        rows.append(
            {"model": name, "reliable_length": audit.reliable_length, "fails_at": fails_at}
            | {length: audit.accuracy_by_length.get(length) for length in lengths}
            | {test: getattr(audit, test) for test in tests}
        )
    return rows


def _planned_lengths(named: dict[str, Audit]) -> list[int]:
    return sorted({length for audit in named.values() for length in audit.planned_lengths})


def text_rows(audits: Audits) -> list[list[str]]:
    """Return the table of `audit_table` as rows of text, with the headings first."""

    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.3f}"
        return "-" if value is None else printable(str(value))

    rows = _table_rows(audits)
    return [list(map(cell, row)) for row in (rows[0], *map(dict.values, rows))]


def audit_table(audits: Audits) -> "pandas.DataFrame":
    """Return a row for each model: its reliable length, `fails_at`, and its accuracy by length.

    `fails_at` is the length of its counterexample. Language models have their three tests too.

    >>> import neuromata as nm
    >>> parity = nm.named_machine("parity")
    >>> found = nm.audit(nm.compile_machine(parity), parity, [9])
    >>> float(audit_table({"compiled": found}).loc["compiled", 9])
    1.0
    """
    import pandas

    table = pandas.DataFrame(_table_rows(audits)).set_index("model")
    shares = table.columns.drop(["reliable_length", "fails_at"])
    return table.astype(dict.fromkeys(shares, float) | {"fails_at": "Int64"})


def plot_audits(audits: Audits, title: str | None = None) -> Plot:
    """Plot accuracy against length, with a line and its 95% intervals for each model.

    >>> import neuromata as nm
    >>> parity = nm.named_machine("parity")
    >>> plot_audits(nm.audit(nm.compile_machine(parity), parity)).figure.axes[0].get_xlabel()
    'length of the word'
    """
    named = _named(audits)
    with canvas(1, 1, (7.5, 3.6)) as (plot, (axis,)):
        lines, looks = [], zip(cycle(_COLORS), cycle(_MARKERS))
        for rank, (audit, (color, marker)) in enumerate(zip(named.values(), looks, strict=False)):
            shares, lows, highs = zip(
                *((t.share, t.low, t.high) for t in audit.accuracy.values()), strict=True
            )
            # Ever smaller hollow markers, so that lines which coincide can all be seen.
            size = 3.5 + 6 * (len(named) - 1 - rank) / len(named)
            look = {"color": color, "marker": marker, "markersize": size, "fillstyle": "none"}
            lines += axis.plot(list(audit.accuracy), shares, linewidth=1.4, **look)
            axis.fill_between(list(audit.accuracy), lows, highs, color=color, alpha=0.12, lw=0)
        axis.axhline(RELIABLE, color="gray", linestyle=":", linewidth=1, zorder=0)
        ticks = _tick_lengths(_planned_lengths(named))
        axis.set(xscale="log", ylim=(-0.03, 1.04), xlabel="length of the word", ylabel="accuracy")
        axis.set_xticks(ticks, list(map(str, ticks)))
        axis.minorticks_off()
        axis.legend(lines, list(map(shortened, named)), **LEGEND_BESIDE | {"fontsize": 9})
        axis.set_title(printable(title or ""), loc="left")
    return plot


def _tick_lengths(lengths: list[int]) -> list[int]:
    """Return the lengths whose labels do not run into each other on a logarithmic axis."""
    kept, least_ratio = lengths[:1], (lengths[-1] / lengths[0]) ** (1 / 14)
    for length in lengths[1:]:
        if length >= least_ratio * kept[-1]:
            kept.append(length)
    return kept


def _diagram(audit: Audit, limits: Limits) -> Diagram:
    marks = audit.wrong_states, audit.wrong_transitions, audit.counterexample or ()
    return labelled(chart_of_faults(audit.machine, *marks, limits.drawn_edges), None)


def draw_audit(audit: Audit, *, limits: Limits = DEFAULT_LIMITS) -> Drawing:
    """Draw the machine, marking the states and transitions at which the model first goes wrong.

    >>> import neuromata as nm
    >>> wrong = nm.compile_machine(nm.named_machine("tomita7"))
    >>> "first go wrong" in draw_audit(nm.audit(wrong, nm.named_machine("tomita4"))).svg()
    True
    """
    if not isinstance(audit, Audit):
        raise NeuromataError(f"expected one audit to draw, not {type(audit).__name__}")
    return drawing_of(_diagram(audit, limits), limits)


def audit_page(
    audits: Audits, title: str | None = None, *, limits: Limits = DEFAULT_LIMITS
) -> Page:
    """Return a page with the findings, the accuracy by length, and the machine with its marks.

    Of several models, the marks and the word are those of the first that is not reliable.

    >>> import neuromata as nm
    >>> parity = nm.named_machine("parity")
    >>> "Accuracy by length" in audit_page(nm.audit(nm.compile_machine(parity), parity)).html
    True
    """
    named = _named(audits)
    name = min(named, key=lambda n: (_is_reliable(named[n]), named[n].counterexample is None))
    audit = named[name]
    curves = [
        [printable(each), color, [[n, t.share, t.low, t.high] for n, t in found.accuracy.items()]]
        for (each, found), color in zip(named.items(), cycle(_COLORS))
    ]
    report: dict[str, Any] = {
        "verdict": "reliable" if _is_reliable(audit) else "unreliable",
        "text": printable(audit.headline),
        "facts": list(audit.caveats()),
        "curves": {"lines": curves, "reliable": RELIABLE},
        "figures": audit.rows(),
        "accounts": [{"title": "Findings", "lines": list(audit.findings())}],
    }
    if len(named) > 1:
        report["text"] = printable(f"{name}: {audit.headline}")
        report["facts"].insert(0, f"The machine is marked for {printable(name)}.")
        report["figures"] = text_rows(named)
        report["accounts"] = [
            {"title": printable(each), "lines": [a.headline, *a.findings(), *a.caveats()]}
            for each, a in named.items()
        ]
    diagram = _diagram(audit, limits)
    diagram = replace(diagram, chart=replace(diagram.chart, word=audit.counterexample))
    return machine_page(diagram, title or "An audit against the machine", limits, report)


def _is_reliable(audit: Audit) -> bool:
    """Return whether the model is reliable up to the greatest length that was tried."""
    return audit.reliable_length == max(audit.accuracy)
