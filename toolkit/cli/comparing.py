"""Commands that hold a machine against others, against a rule, or against an implementation."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import neuromata as nm
from neuromata.automata.errors import counted
from neuromata.cli.destinations import Destination
from neuromata.cli.options import (
    Loader,
    MachineCommand,
    json_flag,
    loads,
    output,
    shown,
)
from neuromata.cli.output import BAD_INPUT, NO, answer_data, notice, report

if TYPE_CHECKING:
    from neuromata.automata.algorithms.diff import Difference
    from neuromata.automata.algorithms.grading import Grade
    from neuromata.automata.alphabet import Word


@click.command(cls=MachineCommand)
@click.argument("a")
@click.argument("others", metavar="B...", nargs=-1, required=True)
@click.option("--ignore-empty", is_flag=True, help="Leave the empty word out.")
@click.option("--csv", metavar="FILE", callback=Destination(".csv"), help="Write the table here.")
@json_flag
@loads(machines=True)
def compare(
    a: str,
    others: tuple[str, ...],
    ignore_empty: bool,
    csv: str | None,
    as_json: bool,
    load: Loader,
) -> None:
    """Say whether machines are equivalent, or where they differ.

    With one B, it gives a shortest word on which they differ. With several, a folder, or --csv,
    A is the reference and each file gets a row in a table.
    """
    from neuromata.automata.algorithms.divergence import TOLERANCE

    reference = load.machine(a)
    files = tuple(file for source in others for file in _files_in(source, a, csv, load))
    if len(others) > 1 or csv or files != others:
        grades = nm.grade(
            reference, files, ignore_empty=ignore_empty, load=load.machine, limits=load.limits
        )
        return _report_grades(list(grades), reference.inputs, csv, as_json)
    other = load.machine(others[0])
    result = nm.compare(reference, other, ignore_empty, limits=load.limits)
    weighted = [isinstance(machine, nm.ProbabilisticDFA) for machine in (reference, other)]
    data, lines = _comparison_data(result), ["equivalent"]
    if all(weighted):
        data["tolerance"] = TOLERANCE
        lines.append(f"each step's probabilities agree to a relative tolerance of {TOLERANCE:g}")
    elif any(weighted):
        notice("only one machine has probabilities, so only their languages were compared")
    if (word := result.counterexample) is not None and result.answers is not None:
        lines = [f"they differ on: {_spelled(word, (*reference.inputs, *other.inputs))}"]
        answers = zip((a, *others), result.answers, strict=True)
        lines += [f"  {shown(name)}: {answer}" for name, answer in answers]
        lines += _about_others([word])
        if all(weighted):
            divergence = nm.divergence(reference, other, limits=load.limits)
            lines += str(divergence).splitlines()
            data["divergence"] = vars(divergence)
    return report(as_json, data, lines, 0 if result else NO)


def _files_in(source: str, reference: str, csv: str | None, load: Loader) -> list[str]:
    """A folder's answers: not the reference, hidden files or symbol tables. A file is itself."""
    if shown(source) != source or not Path(source).is_dir() or load.is_network(source):
        return [source]
    if csv and Path(csv).resolve().is_relative_to(Path(source).resolve()):
        raise nm.NeuromataError(f"{csv}: it would be graded next time; write it outside {source}")
    files = [
        str(path)
        for path in sorted(Path(source).rglob("*"))
        if path.is_file() and not path.suffix.endswith("syms")
        if not (os.path.lexists(reference) and path.samefile(reference))
        if not any(part.startswith(".") for part in path.relative_to(source).parts)
    ]
    if not files:
        raise nm.NeuromataError(f"{source}: the folder has no files")
    return files


def _spelled(word: "Word", alphabet: "Word") -> str:
    from neuromata.automata.alphabet import format_word

    return format_word(word, alphabet) + " (the empty word)" * (not word)


def _about_others(words: "Iterable[Word]") -> list[str]:
    from neuromata.automata.alphabet import OTHER

    line = f"{OTHER} is any letter that no operand names; --inputs fixes a pattern's alphabet"
    return [line] * any(OTHER in word for word in words)


def _comparison_data(result: "nm.Comparison") -> dict[str, Any]:
    data = {"equivalent": result.equivalent, "counterexample": result.counterexample}
    return data | ({"answers": list(map(answer_data, result.answers))} if result.answers else {})


def _report_grades(grades: "list[Grade]", inputs: "Word", csv: str | None, as_json: bool) -> None:
    from neuromata.automata.alphabet import format_word
    from neuromata.automata.files import write_file
    from neuromata.automata.formats.cells import write_rows

    rows, data = [("file", "result", "states", "deterministic", "details")], []
    for grade in grades:
        result, details, found = "error", grade.problem or "", grade.comparison
        if found is not None:
            result = "equivalent" if found else "differs"
            if found.answers:
                word = format_word(found.counterexample or (), inputs)
                details = f"on {word}: {found.answers[1]}, not {found.answers[0]}"
                details += f"; {grade.remark}" * bool(grade.remark)
        deterministic = {True: "yes", False: "no", None: ""}[grade.deterministic]
        rows.append((shown(grade.file), result, str(grade.states or ""), deterministic, details))
        data.append(
            {
                "file": shown(grade.file),
                "states": grade.states,
                "deterministic": grade.deterministic,
            }
            | ({"error": grade.problem} if found is None else _comparison_data(found))
            | ({"remark": grade.remark} if grade.remark else {})
        )
    if csv:
        write_file(csv, write_rows(rows, ","))
    right = sum(bool(grade.comparison) for grade in grades)
    words = [g.comparison.counterexample or () for g in grades if g.comparison is not None]
    lines = [*_columns(rows), *_about_others(words), f"{right:,} of {len(grades):,} equivalent"]
    failed = any(grade.comparison is None for grade in grades)
    report(as_json, data, lines, BAD_INPUT if failed else NO * (right < len(grades)))


def _columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


@click.command(cls=MachineCommand)
@click.argument("a")
@click.argument("b")
@click.option("--shared-inputs", is_flag=True, help="Read only the symbols that both know.")
@click.option("--ignore-punctuation", is_flag=True, help="Compare outputs by letters and digits.")
@click.option("--draw", metavar="FILE", callback=Destination(".svg"), help="Draw both as one.")
@json_flag
@loads(machines=True)
def diff(a: str, b: str, draw: str | None, as_json: bool, load: Loader, **choices: bool) -> None:
    """List every difference between two machines.

    They are grouped by the pair of states, with a shortest word that leads there.
    """
    from neuromata.automata.drawing.picture import drawing_suffix

    if draw:
        drawing_suffix(draw)
    first, second = (load.machine(source, state_labels=True) for source in (a, b))
    result = nm.diff(first, second, limits=load.limits, **choices)
    data = {
        "equivalent": result.equivalent,
        "inputs": result.inputs,
        "differences": [
            {
                "states": found.states,
                "word": found.word,
                "answers": found.answers and list(map(answer_data, found.answers)),
                "steps": [{"input": step.input, "outputs": step.outputs} for step in found.steps],
            }
            for found in result.differences
        ],
    }
    lines = [f"- {shown(a)}", f"+ {shown(b)}"] * (not result.equivalent)
    lines += [
        line for found in result.differences for line in _difference_lines(found, result.inputs)
    ]
    lines += _about_others(found.word for found in result.differences)
    pairs = f"{len(result.differences):,} of {counted(len(result.pairs), 'pair')} of states"
    verdict = ["equivalent"] if result.equivalent else ["", f"they differ in {pairs}"]
    verdict[-1] += f", on {counted(len(result.inputs), 'shared input')}" * choices["shared_inputs"]
    # The list comes first, as it stands even if the picture is too large.
    report(as_json, data, [*lines, *verdict])
    if draw:
        nm.draw(result, limits=load.limits).save(draw)
    click.get_current_context().exit(0 if result.equivalent else NO)


def _difference_lines(difference: "Difference", alphabet: "Word") -> Iterator[str]:
    from neuromata.automata.alphabet import format_word

    states = " | ".join("∅" if state is None else state for state in difference.states)
    yield from ["", f"in {states}, after {_spelled(difference.word, alphabet)}"]
    if difference.answers:
        yield from (f"  {sign} {a}" for sign, a in zip("-+", difference.answers, strict=True))
    inputs = defaultdict(list)
    for step in difference.steps:
        inputs[step.outputs].append(format_word([step.input]))
    for outputs, symbols in inputs.items():
        yield f"  on {', '.join(symbols)}"
        for sign, written in zip("-+", outputs, strict=True):
            yield f"    {sign} {'(no transition)' if written is None else format_word(written)}"


@click.command("check-traces", cls=MachineCommand)
@click.argument("machine")
@click.option(
    "--never", metavar="PATTERN", multiple=True, help="This may occur nowhere in a trace."
)
@click.option(
    "--always", metavar="PATTERN", multiple=True, help="Every trace must match this as a whole."
)
@json_flag
@loads(machines=True)
def check_traces(
    machine: str, never: tuple[str, ...], always: tuple[str, ...], as_json: bool, load: Loader
) -> None:
    """Find a shortest trace that breaks a rule.

    A pattern is a regular expression over whole symbols. A step is INPUT or INPUT/OUTPUT; . is any
    symbol, and ~TEXT any that contains TEXT. --never matches anywhere, as grep does, and ^ and $
    tie it to the ends. For example: --never '^ [^Finished]* ./~ApplicationData'

    Of several rules, the first that is broken is shown. A machine learned from a log is judged on
    the steps and ends that were seen in it.
    """
    rules = [*(("never", text) for text in never), *(("always", text) for text in always)]
    if not rules:
        raise click.UsageError("give a rule, with --never or --always")
    loaded = load.machine(machine, state_labels=True)
    results = [nm.check_traces(loaded, **{way: text}, limits=load.limits) for way, text in rules]
    result, (way, text) = min(zip(results, rules, strict=True), key=lambda pair: bool(pair[0]))
    trace, scope = result.violation, []
    data: dict[str, object] = {"holds": trace is None}
    subject = "the rule"
    if len(rules) > 1:
        subject = "every rule" if trace is None else f"--{way} {text!r}"
        data["rule"] = None if trace is None else {way: text}
    data["violation"] = trace and [step._asdict() for step in trace]
    if result.sessions is not None:
        data |= {"sessions": result.sessions, "counts": result.counts}
        scope = [f"judged on the steps and ends seen in {counted(result.sessions, 'session')}"]
    if trace is None:
        return report(as_json, data, [f"{subject} holds", *scope])
    rows: list[tuple[str, ...]] = [
        ("", s.source, s.input or "ε", f"/ {s.output or 'ε'}", f"→ {s.target}") for s in trace
    ]
    rows = [row[:3] + row[4:] if loaded.is_acceptor else row for row in rows]
    if result.counts:
        rows.append(("", trace[-1].target if trace else loaded.starts[0], "(end)", ""))
        rows = [(*row, f"seen {n:,}×") for row, n in zip(rows, result.counts, strict=True)]
        rarest = f"its rarest step was seen {min(result.counts):,}×"
        scope.insert(0, f"{rarest}, though perhaps no one session took the whole trace")
    if way == "never" and not trace:
        scope.insert(0, "the pattern needs no step to match, since * or ? lets each be left out")
    word = _spelled(tuple(step.input for step in trace if step.input), loaded.inputs)
    return report(as_json, data, [f"{subject} is broken by: {word}", *_columns(rows), *scope], NO)


@click.command(cls=MachineCommand)
@click.argument("machine")
@output("The sample to write: CSV if *.csv, Abbadingo if *.dat, and else tab-separated.", ".tsv")
@click.option(
    "--extra-states",
    type=click.IntRange(min=0),
    default=0,
    show_default=True,
    help="How many more states an implementation may have.",
)
@json_flag
@loads(machines=True)
def suite(machine: str, output: str, extra_states: int, as_json: bool, load: Loader) -> None:
    """Write tests that every faulty implementation fails."""
    made = nm.conformance_suite(load.machine(machine), extra_states, limits=load.limits)
    nm.save_sample(made, output)
    symbols = sum(map(len, made.words))
    data = {"path": output, "kind": made.kind, "size": len(made), "symbols": symbols}
    report(
        as_json,
        data,
        [f"wrote {output}: {counted(len(made), 'test')}, {counted(symbols, 'symbol')}"],
    )


@click.command(cls=MachineCommand)
@click.argument("machine")
@click.option(
    "--to-syntax",
    type=click.Choice(["python", "textbook", "named"]),
    help="The syntax to write; by default that of --syntax.",
)
@json_flag
@loads(machines=True)
def regex(machine: str, to_syntax: str | None, as_json: bool, load: Loader) -> None:
    """Write an acceptor as a regular expression."""
    syntax = to_syntax or load.syntax or "python"
    pattern = nm.to_regex(load.machine(machine), syntax=syntax, limits=load.limits)
    report(as_json, {"pattern": pattern, "syntax": syntax}, [pattern])


COMMANDS = compare, diff, check_traces, suite, regex
