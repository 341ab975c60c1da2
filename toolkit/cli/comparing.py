"""Commands that compare a machine with others, check it against a rule, or make tests from it."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import neuromata as nm
from neuromata.automata.errors import counted
from neuromata.automata.text_tables import aligned
from neuromata.cli import options
from neuromata.cli.destinations import DRAWING, Destination
from neuromata.cli.loading import SYNTAXES, Loader, display_name, is_network, is_pattern
from neuromata.cli.output import (
    BAD_INPUT,
    NO,
    answers_data,
    exit_unless_zero,
    notice,
    report,
    save_table,
    wrote,
)

if TYPE_CHECKING:
    from neuromata.automata.algorithms.diff import Difference
    from neuromata.automata.grading import Grade
    from neuromata.automata.patterns.trace_rules import TraceCheck


@options.command(machines=True)
@click.argument("a")
@click.argument("others", metavar="B...", nargs=-1, required=True)
@options.ignore_empty
@options.csv
def compare(
    a: str, others: tuple[str, ...], ignore_empty: bool, csv: str | None, load: Loader
) -> None:
    """Say whether machines are equivalent, or where they differ.

    With one B, it gives a shortest word on which they differ. With several, a folder, or --csv,
    A is the reference and each file gets a row in a table.
    """
    from neuromata.automata.algorithms.divergence import TOLERANCE

    reference = load.machine(a)
    files = tuple(file for source in others for file in _files_to_grade(source, a, csv))
    if len(others) > 1 or csv or files != others:
        grades = nm.grade(
            reference, files, ignore_empty=ignore_empty, load=load.machine, limits=load.limits
        )
        return _report_grades(list(grades), reference.inputs, csv)
    other = load.machine(others[0])
    result = nm.compare(reference, other, ignore_empty, limits=load.limits)
    data, lines = _comparison_data(result), ["equivalent"]
    if both_probabilistic := reference.is_probabilistic and other.is_probabilistic:
        data["tolerance"] = TOLERANCE
        lines.append(f"each step's probabilities agree to a relative tolerance of {TOLERANCE:g}")
    elif reference.is_probabilistic or other.is_probabilistic:
        notice("only one machine has probabilities, so only their languages were compared")
    if (word := result.counterexample) is not None and result.answers is not None:
        lines = [f"they differ on: {_spelled(word, (*reference.inputs, *other.inputs))}"]
        answers = zip((a, *others), result.answers, strict=True)
        lines += [f"  {display_name(source)}: {answer}" for source, answer in answers]
        lines += _wildcard_note([word])
        if both_probabilistic:
            data["divergence"] = nm.divergence(reference, other, limits=load.limits)
            lines += str(data["divergence"]).splitlines()
    return report(data, lines, 0 if result else NO)


def _files_to_grade(source: str, reference: str, csv: str | None) -> list[str]:
    """Return a folder's files but the reference, hidden ones and symbol tables, or one source."""
    if is_pattern(source) or not Path(source).is_dir() or is_network(source):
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


def _spelled(word: Sequence[str], alphabet: Sequence[str]) -> str:
    from neuromata.automata.alphabet import format_word

    return format_word(word, alphabet) if word else "ε (the empty word)"


def _wildcard_note(words: Iterable[Sequence[str]]) -> Iterator[str]:
    """Yield a line that explains the symbol for all other letters, if some word has it."""
    from neuromata.automata.alphabet import OTHER

    if any(OTHER in word for word in words):
        yield f"{OTHER} is any letter that no operand names; --inputs fixes a pattern's alphabet"


def _comparison_data(result: "nm.Comparison") -> dict[str, Any]:
    data = {"equivalent": result.equivalent, "counterexample": result.counterexample}
    return data | {"answers": answers_data(result.answers)} if result.answers else data


def _report_grades(grades: "list[Grade]", inputs: Sequence[str], csv: str | None) -> None:
    from neuromata.automata.alphabet import format_word

    rows, data = [("file", "result", "states", "deterministic", "details")], []
    for grade in grades:
        name, found = display_name(grade.file), grade.comparison
        entry: dict[str, Any] = {"file": name, "states": grade.states}
        entry["deterministic"] = grade.deterministic
        entry |= {"error": grade.problem} if found is None else _comparison_data(found)
        if found is None:
            result, details = "error", grade.problem or ""
        elif found.answers is None:
            result, details = "equivalent", ""
        else:
            word = format_word(found.counterexample or (), inputs)
            result, details = "differs", f"on {word}: {found.answers[1]}, not {found.answers[0]}"
        if grade.remark:
            entry["remark"] = grade.remark
            details += f"; {grade.remark}"
        deterministic = {True: "yes", False: "no", None: ""}[grade.deterministic]
        rows.append((name, result, str(grade.states or ""), deterministic, details))
        data.append(entry)
    if csv:
        save_table(rows, csv)
    compared = [grade.comparison for grade in grades if grade.comparison is not None]
    right = sum(map(bool, compared))
    note = _wildcard_note(each.counterexample or () for each in compared)
    report(data, [*aligned(rows, left=True), *note, f"{right:,} of {len(grades):,} equivalent"])
    if len(compared) < len(grades):
        exit_unless_zero(BAD_INPUT)
    exit_unless_zero(0 if all(compared) else NO)


@options.command(machines=True)
@click.argument("a")
@click.argument("b")
@click.option("--shared-inputs", is_flag=True, help="Read only the symbols that both know.")
@click.option("--ignore-punctuation", is_flag=True, help="Compare outputs by letters and digits.")
@click.option("--draw", type=DRAWING, help="Draw both as one.")
def diff(a: str, b: str, draw: str | None, load: Loader, **choices: bool) -> None:
    """List every difference between two machines.

    They are grouped by the pair of states, with a shortest word that leads there.
    """
    first, second = (load.machine(source, state_labels=True) for source in (a, b))
    result = nm.diff(first, second, limits=load.limits, **choices)
    differences = [
        {
            "states": found.states,
            "word": found.word,
            "answers": answers_data(found.answers),
            "steps": [{"input": step.input, "outputs": step.outputs} for step in found.steps],
        }
        for found in result.differences
    ]
    lines = ["equivalent"]
    if not result.equivalent:
        lines = [f"- {display_name(a)}", f"+ {display_name(b)}"]
        for found in result.differences:
            lines += _difference_lines(found, result.inputs)
        lines += _wildcard_note(found.word for found in result.differences)
        pairs = counted(len(result.pairs), "pair")
        lines += ["", f"they differ in {len(differences):,} of {pairs} of states"]
    if choices["shared_inputs"]:
        lines[-1] += f", on {counted(len(result.inputs), 'shared input')}"
    data = {"equivalent": result.equivalent, "inputs": result.inputs, "differences": differences}
    # The list comes first, as it stands even if the picture is too large.
    report(data, lines)
    if draw:
        nm.draw(result, limits=load.limits).save(draw)
    exit_unless_zero(0 if result.equivalent else NO)


def _difference_lines(difference: "Difference", alphabet: Sequence[str]) -> Iterator[str]:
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


@options.command("check-traces", machines=True)
@click.argument("machine")
@click.option(
    "--never", metavar="PATTERN", multiple=True, help="This may occur nowhere in a trace."
)
@click.option(
    "--always", metavar="PATTERN", multiple=True, help="Every trace must match this as a whole."
)
def check_traces(machine: str, never: Sequence[str], always: Sequence[str], load: Loader) -> None:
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
    first_broken = next((number for number, holds in enumerate(results) if not holds), 0)
    result, (way, text) = results[first_broken], rules[first_broken]
    data: dict[str, object] = {"holds": bool(result)}
    subject = "the rule"
    if len(rules) > 1:
        subject = "every rule" if result else f"--{way} {text!r}"
        data["rule"] = None if result else {way: text}
    data["violation"] = result.violation and [step._asdict() for step in result.violation]
    lines = [f"{subject} holds"]
    if (trace := result.violation) is not None:
        word = _spelled([step.input for step in trace if step.input], loaded.inputs)
        lines = [
            f"{subject} is broken by: {word}",
            *aligned(_trace_rows(loaded, result), left=True),
        ]
        if way == "never" and not trace:
            lines.append("the pattern needs no step to match, since * or ? lets each be left out")
        if result.counts:
            rarest = f"its rarest step was seen {min(result.counts):,}×"
            lines.append(f"{rarest}, though perhaps no one session took the whole trace")
    if result.sessions is not None:
        data |= {"sessions": result.sessions, "counts": result.counts}
        lines.append(f"judged on the steps and ends seen in {counted(result.sessions, 'session')}")
    report(data, lines, 0 if result else NO)


def _trace_rows(machine: "nm.Machine", result: "TraceCheck") -> list[list[str]]:
    """Return a row for each step of a violation, with how often it was seen if that is known."""
    rows, trace = [], result.violation or ()
    for step in trace:
        output = [] if machine.is_acceptor else [f"/ {step.output or 'ε'}"]
        rows.append(["", step.source, step.input or "ε", *output, f"→ {step.target}"])
    if result.counts:
        rows.append(["", trace[-1].target if trace else machine.starts[0], "(end)", ""])
        rows = [[*row, f"seen {n:,}×"] for row, n in zip(rows, result.counts, strict=True)]
    return rows


@options.command(machines=True)
@click.argument("machine")
@options.output(
    Destination(".tsv"),
    "The sample to write: CSV if *.csv, Abbadingo if *.dat, and else tab-separated.",
)
@options.integer("--extra-states", 0, "How many more states an implementation may have.")
def suite(machine: str, output: str, extra_states: int, load: Loader) -> None:
    """Write tests that every faulty implementation fails."""
    made = nm.conformance_suite(load.machine(machine), extra_states, limits=load.limits)
    nm.save_sample(made, output)
    symbols = sum(map(len, made.words))
    data = {"path": output, "kind": made.kind, "size": len(made), "symbols": symbols}
    report(data, [wrote(output, f"{counted(len(made), 'test')}, {counted(symbols, 'symbol')}")])


@options.command(machines=True)
@click.argument("machine")
@click.option(
    "--to-syntax", type=SYNTAXES, help="The syntax to write; by default that of --syntax."
)
def regex(machine: str, to_syntax: str | None, load: Loader) -> None:
    """Write an acceptor as a regular expression."""
    syntax = to_syntax or load.machine_options["syntax"] or "python"
    pattern = nm.to_regex(load.machine(machine), syntax=syntax, limits=load.limits)
    report({"pattern": pattern, "syntax": syntax}, [pattern])


COMMANDS = compare, diff, check_traces, suite, regex
