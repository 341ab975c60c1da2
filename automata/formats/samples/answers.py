"""Samples with a row for each word: what the column beside the words says about them."""

from collections import Counter
from collections.abc import Sequence

from neuromata.automata.alphabet import Word, listed
from neuromata.automata.errors import NeuromataError
from neuromata.automata.formats.cells import Columns, named_lines, nearly_all
from neuromata.automata.formats.samples.options import SampleOptions
from neuromata.automata.formats.samples.words import split_words
from neuromata.automata.sample import LABELS, Sample

_INITIALS = {"y": "yes", "n": "no", "t": "true", "f": "false"}
_ADVICE = "say --sample-format labelled or traces (format=)"


def read_answers(table: Columns, options: SampleOptions) -> Sample:
    """Return the words of a table with their labels, with their outputs, or alone."""
    answers = table.cells.keys() - {"word"}
    if not answers or options.format == "words":
        words = split_words(table, "word", options)
        if table.titled and options.format is None:
            return Sample(words, lines=table.lines)
        return words_or_traces(words, table.lines, options)
    (role,) = answers
    if options.format == "labelled" or (
        options.format is None and _are_labels(table, role, options)
    ):
        is_label = [cell.lower() in LABELS for cell in table.cells[role]]
        table = _without_titles(table, is_label, options)
        labels = read_labels(table.cells[role], table.lines, options)
        words = split_words(table, "word", options)
        return Sample(words, labels=labels, lines=table.lines)
    return _traces(table, role, options)


def read_labels(cells: Sequence[str], lines: Sequence[int], options: SampleOptions) -> list[bool]:
    spellings = [_INITIALS.get(text, text) for text in map(str.lower, cells)]
    if bad := [row for row, text in enumerate(spellings) if text not in LABELS]:
        raise NeuromataError(
            f"{named_lines([lines[row] for row in bad])}: {cells[bad[0]][:40]!r} is no label; "
            "write 1/0, true/false or +/-, or say --column label=none"
        )
    counts = Counter(spellings)
    if "0" in counts and "-1" in counts:
        line = lines[spellings.index(min("0", "-1", key=counts.__getitem__))]
        options.warn(f"line {line}: the labels 0 and -1 both occur, and both are read as reject")
    return [LABELS[text] for text in spellings]


def words_or_traces(words: Sequence[Word], lines: Sequence[int], options: SampleOptions) -> Sample:
    """Return words that have no column of answers: as traces if they read `in/out in/out …`."""
    paired = {symbol: "/" in symbol[1:-1] for symbol in set().union(*words)}
    odd = [n for n, word in zip(lines, words, strict=True) if not all(map(paired.get, word))]
    filled = sum(map(bool, words))
    if options.format == "labelled":
        raise NeuromataError("found no labels; say where they are with --delimiter or --column")
    look_paired = options.format != "words" and nearly_all(filled - len(odd), filled)
    if options.format != "traces" and not look_paired:
        return Sample(words, lines=lines)
    if odd:
        raise NeuromataError(
            f"{named_lines(odd)}: expected input/output pairs; --sample-format words (format=) "
            "takes slashes as part of the symbols"
        )
    pairs = [[symbol.split("/", 1) for symbol in word] for word in words]
    inputs, outputs = ([[pair[side] for pair in trace] for trace in pairs] for side in (0, 1))
    return Sample(inputs, outputs=outputs, lines=lines)


def _are_labels(table: Columns, role: str, options: SampleOptions) -> bool:
    """Return whether the column beside the words has one label each, not an output per input."""
    if role == "label" or role in options.columns:
        return role == "label"
    cells = [cell.lower() for cell in table.cells[role]]
    labels = sum(cell in LABELS for cell in cells)
    if 2 * labels < len(cells):
        return False
    words, outputs = (split_words(table, r, options.for_trial) for r in ("word", role))
    in_step = all(len(word) == len(output) for word, output in zip(words, outputs, strict=True))
    if labels == len(cells):
        return role != "output" or not in_step
    # Outputs that are 0 and 1 look like labels wherever a trace has just one.
    like_labels = all(symbol.lower() in LABELS for output in outputs for symbol in output)
    if role == "output" and like_labels and not in_step and nearly_all(labels, len(cells)):
        odd = [line for line, cell in zip(table.lines, cells, strict=True) if cell not in LABELS]
        options.refuse(f"{named_lines(odd)}: no label, so the others may be outputs too; {_ADVICE}")
    return not in_step and not (role == "output" and like_labels)


def _without_titles(table: Columns, is_example: Sequence[bool], options: SampleOptions) -> Columns:
    """Return the table without the rows above its first example, and without their repeats."""
    first = is_example.index(True) if True in is_example and not table.titled else 0
    if not first:
        return table
    options.warn(f"everything above line {table.lines[first]} is taken as a title or header")
    rows = list(zip(*table.cells.values(), strict=True))
    titles = set(rows[:first])
    return table.keeping([n for n, row in enumerate(rows) if row not in titles])


def _traces(table: Columns, role: str, options: SampleOptions) -> Sample:
    """Return each word with the outputs beside it, and object where their lengths differ."""
    if not table.titled and len(table.lines) > 5:
        # A heading shows by symbols that no later line has.
        pairs = zip(
            *(split_words(table, r, options.for_trial) for r in ("word", role)), strict=True
        )
        symbols = [{*word, *output} for word, output in pairs]
        later = set().union(*symbols[2:])
        table = _without_titles(table, [2 * len(s - later) <= len(s) for s in symbols], options)
    words, outputs = (split_words(table, r, options) for r in ("word", role))
    uneven = [n for n, w, o in zip(table.lines, words, outputs, strict=True) if len(w) != len(o)]
    if uneven and options.format is None:
        if nearly_all(len(words) - len(uneven), len(words)):
            options.warn(f"{named_lines(uneven)}: the inputs and outputs differ in number")
        elif role != "output":
            options.refuse(
                f"the second column ({listed(sorted({c[:20] for c in table.cells[role]}), 3)}) has "
                f"neither an output for each input, nor labels such as 1/0 or +/-; {_ADVICE}"
            )
    return Sample(words, outputs=outputs, lines=table.lines)
