"""`to_arrays`: a sample as the padded arrays that a training loop takes."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.alphabet import Word, encode_words, numbered
from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Bools, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import PathLike, write_file
from neuromata.automata.kind_traits import DECISIONS, kind_of
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Machine
from neuromata.automata.reachability import live
from neuromata.automata.sample import Sample
from neuromata.automata.tables import NONE, Tables

SUFFIX = ".npz"
_NUMBERS_PER_PLACE = 3


@dataclass(frozen=True, eq=False, repr=False)
class Arrays:
    """A row for each word, and a place for each of its symbols. `to_arrays` has an example.

    What stands at a place is true after that place's token. Past a word's end, numbers are −1 and
    nothing is legal.
    """

    tokens: Ints
    """Indices into `input_names`."""
    states: Ints
    """Indices into `state_names`, and −1 once the word has met a missing transition."""
    answers: Ints
    """Indices into `answer_names`: an acceptor's 0 or 1 for the word so far, or the output."""
    legal: Bools
    """(words, places, inputs + 1): whether each input, and last the end, may come next."""
    first_legal: Bools
    """(inputs + 1): the same before the first token."""
    lengths: Ints
    accepted: Bools
    """For each whole word. A transducer accepts the words for which it has an output."""
    input_names: Word
    state_names: Word
    answer_names: Word

    def save(self, path: PathLike) -> None:
        """Write every field to NumPy's .npz, which `numpy.load` reads without a pickle."""
        if Path(path).suffix.lower() != SUFFIX:
            raise NeuromataError(f"{path}: arrays are saved as {SUFFIX}")
        file = io.BytesIO()
        np.savez_compressed(file, **vars(self))
        write_file(path, file.getvalue())

    def __repr__(self) -> str:
        words, places = self.tokens.shape
        return f"<Arrays: {words} words, {places} places, {len(self.input_names)} inputs>"


def to_arrays(machine: Machine, sample: Sample, *, limits: Limits = DEFAULT_LIMITS) -> Arrays:
    """Return a sample's words and the machine's response to each symbol, as padded arrays.

    All answers are the machine's own, whatever labels or outputs the sample has.

    >>> import neuromata as nm
    >>> data = to_arrays(nm.named_machine("dyck:1,2"), nm.Sample(["(()", "()"]))
    >>> data.tokens.tolist(), data.answers.tolist()
    ([[0, 0, 1], [0, 1, -1]], [[0, 0, 0], [0, 1, -1]])
    >>> data.legal[1, 1].tolist()  # after "()": "(", or the end
    [True, False, True]

    Raises:
        WordError: a word has a symbol that the machine does not know.
        NeuromataError: the machine has ε-moves, and so not one answer for each symbol.
        LimitError: the arrays would take more than `limits.array_bytes`.
    """
    if not (isinstance(machine, Machine) and isinstance(sample, Sample)):
        raise NeuromataError("to_arrays takes a machine and then a Sample(words)")
    machine = determinize(machine, limits=limits)
    if kind_of(machine).epsilon_moves:
        raise NeuromataError(
            "an extended Mealy machine may write any number of outputs for a symbol, so its "
            "answers fit no array; save its traces as text"
        )
    tables, inputs = machine.tables, len(machine.inputs)
    lengths = np.fromiter(map(len, sample.words), int, len(sample))
    size = len(sample) * int(lengths.max(initial=0)) * (inputs + 1 + 8 * _NUMBERS_PER_PLACE)
    limits.check("array_bytes", size, f"the arrays would take {size:,} bytes")
    tokens = encode_words(sample.words, numbered(machine.inputs))
    table = AnswerTable(tables.targets, tables.edge_outputs(), tables.start, NONE, inputs)
    # Each lookup has a last row for `NONE`.
    passed, accepting = table.states_along(tokens), np.append(tables.accepting, False)
    legal, states = np.pad(legal_steps(tables), ((0, 1), (0, 0))), passed[:, 1:].copy()
    answers = accepting[states] if machine.is_acceptor else table.labels_along(tokens)[:, 1:]
    return Arrays(
        tokens,
        states,
        np.where(tokens >= 0, answers, NONE).clip(NONE),
        legal[states],
        legal[tables.start],
        lengths,
        accepting[passed[np.arange(len(lengths)), lengths]],
        machine.inputs,
        machine.states,
        DECISIONS if machine.is_acceptor else machine.outputs,
    )


def legal_steps(tables: Tables) -> Bools:
    """Return, for each state, which inputs can lead to acceptance, and last whether it accepts.

    With probabilities, whatever has any is legal, as such a machine's words need never end.
    """
    if tables.probabilities is not None:
        return np.asarray(tables.probabilities > 0)
    return np.column_stack([np.append(live(tables), False)[tables.targets], tables.accepting])
