"""Hidden vectors, each with the state that a machine is in after the same word."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.alphabet import Word, decode_word, format_word
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.errors import NeuromataError, checked_seed
from neuromata.automata.files import PathLike, write_file
from neuromata.automata.formats.cells import write_rows
from neuromata.automata.learning.word_rows import Paths
from neuromata.automata.machine import Machine
from neuromata.automata.sample import Sample
from neuromata.compile.asking.teachers import encoded_words
from neuromata.compile.extraction.usage import SHORT_WORD
from neuromata.compile.translation import table_of
from neuromata.neural.network import Network, checked_network, start_states, traits_of
from neuromata.neural.word_model import WordModel

_VECTOR_SUFFIXES = (".npz", ".csv")
_COVERING_WORDS, _COVERING_LENGTH = 200, 60
"""Without a sample, these give a few thousand vectors: plenty for a picture or a linear probe."""


@dataclass(frozen=True, eq=False)
class HiddenStates:
    """Prefixes, shortest first, with their vectors and states. `hidden_states` has an example."""

    words: tuple[Word, ...]
    vectors: Floats
    states: Ints
    """Places in `names`, or −1 after a transition that the machine lacks."""
    names: tuple[str, ...]
    """The machine's states."""

    def save(self, path: PathLike) -> None:
        """Write the four fields as NumPy's .npz, or as CSV. Raises `NeuromataError` for others."""
        check_vectors_path(path)
        words = list(map(format_word, self.words))
        if Path(path).suffix.lower() == ".npz":
            arrays = io.BytesIO()
            np.savez(
                arrays, words=words, vectors=self.vectors, states=self.states, names=self.names
            )
            return write_file(path, arrays.getvalue())
        names = [*self.names, ""]
        texts = [("word", "state"), *zip(words, (names[n] for n in self.states), strict=True)]
        units = [f"h{unit}" for unit in range(self.vectors.shape[1])]
        # The numbers go past the guard against formulas, which would quote a minus sign.
        lines = (
            f"{write_rows([text], ',')[:-1]},{','.join(map(str, numbers))}\n"
            for text, numbers in zip(texts, [units, *self.vectors], strict=True)
        )
        return write_file(path, "".join(lines))


def check_vectors_path(path: PathLike) -> None:
    """Raise `NeuromataError` unless `HiddenStates.save` can write a file of this name."""
    if Path(path).suffix.lower() not in _VECTOR_SUFFIXES:
        raise NeuromataError(f"{path}: hidden vectors are saved as {' or '.join(_VECTOR_SUFFIXES)}")


def hidden_states(
    network: Network, machine: Machine, sample: Sample | None = None, *, seed: int = 0
) -> HiddenStates:
    """Return the network's hidden vectors with the machine's states, for a probe or a plot.

    They are those along the `sample`'s words, or else along words through every state. A model
    without hidden vectors gives its scores.

    Raises:
        NeuromataError: if the sample has a symbol that the network does not read.

    >>> import neuromata as nm
    >>> parity = nm.named_machine("parity")
    >>> found = nm.hidden_states(nm.compile_machine(parity), parity)
    >>> bool((found.vectors.argmax(axis=1) == found.states).all())
    True
    """
    checked_network(network)
    machine, traits = determinize(machine), traits_of(network)
    table, generator = table_of(machine, network), np.random.default_rng(checked_seed(seed))
    if sample is None:
        words = Paths(table).covering_words(_COVERING_WORDS, SHORT_WORD, generator)
        words = words[:, :_COVERING_LENGTH]
    else:
        words = encoded_words(sample, network)
    words = words[:, : traits.max_length]
    along, nodes = table.states_along(words), np.zeros(len(words), int)
    reached = start_states(network, 1)
    # For each length: a word for each distinct prefix, the length, and the prefixes' vectors.
    levels = [(np.zeros(1, int), 0, network.hidden(reached))] if traits.answers_empty else []
    for length, column in enumerate(words.T, 1):
        if not (going := np.flatnonzero((column >= 0) & (along[:, length - 1] >= 0))).size:
            break
        cells = nodes[going] * table.inputs + column[going]
        _, firsts, children = np.unique(cells, return_index=True, return_inverse=True)
        rows = going[firsts]
        if isinstance(network, WordModel):
            reached = network.step(reached[nodes[rows]], column[rows])
        else:  # which takes the ε-moves too
            reached = network.process(column[rows, None], states=reached[nodes[rows]]).states
        nodes[going] = children
        levels.append((rows, length, network.hidden(reached)))
    states = np.concatenate([along[rows, length] for rows, length, _ in levels])
    return HiddenStates(
        tuple(decode_word(w, network.inputs) for rows, n, _ in levels for w in words[rows, :n]),
        np.vstack([vectors for _, _, vectors in levels]),
        np.where(states < machine.state_count, states, -1),
        machine.states,
    )
