"""The machine of a predictor that takes only finitely many hidden vectors."""

import numpy as np

from neuromata.automata.algorithms.minimization import equivalence_classes, number_distributions
from neuromata.automata.arrays import Floats
from neuromata.automata.learning.teacher import Prefixes
from neuromata.automata.tables import NONE, Tables
from neuromata.compile.events import normalised
from neuromata.compile.teachers import NetworkTeacher
from neuromata.neural.architectures.second_order import SecondOrderNetwork
from neuromata.neural.network import Network
from neuromata.neural.rounding import SIGMOID_RELATIVE
from neuromata.neural.word_model import WordModel

_MOST_NUMBERS = 2**24  # 64 MB of hidden vectors


def least_probability(network: Network) -> float:
    """No sigmoid or softmax gives 0, so this much and less is the network's way to say "never".

    `train` writes at most 10⁻⁶ for what it has not seen, and leaves a codebook in the network.
    For any other, the bound is rarer than a sample could show.
    """
    return 2e-6 if isinstance(network, SecondOrderNetwork) and network.codebook else 1e-12


def without_negligible(distributions: Floats, least: float) -> Floats:
    return normalised(np.where(distributions > least, distributions, 0))


def exact_tables(teacher: NetworkTeacher, max_states: int) -> Tables | None:
    """Follow every possible symbol, breadth first, until no new hidden vector turns up."""
    if isinstance(teacher.network, WordModel) or teacher.max_length is not None:
        return None
    level, least = teacher.root(), least_probability(teacher.network)
    numbers = {level.handles[0].tobytes(): 0}
    # One more than allowed, as the start's vector may differ from that of a return to it.
    most = min(max_states + 1, _MOST_NUMBERS // level.handles.size)
    steps, targets, distributions = teacher.budget.left // 2, [], []
    while len(level):
        distributions.append(without_negligible(normalised(teacher.scores(level)), least))
        targets.append(np.full((len(level), teacher.inputs), NONE, np.int32))
        rows, symbols = np.nonzero(distributions[-1][:, :-1])
        if (steps := steps - len(rows)) < 0:
            return None
        fresh = [level[:0]]
        for symbol in np.unique(symbols).tolist():
            sources = rows[symbols == symbol]
            reached, known = (
                teacher.extend(level[sources], np.full(len(sources), symbol)),
                len(numbers),
            )
            found = np.array(
                [numbers.setdefault(v.tobytes(), len(numbers)) for v in reached.handles]
            )
            targets[-1][sources, symbol] = found
            distinct, firsts = np.unique(found, return_index=True)
            fresh.append(reached[firsts[distinct >= known]])
            if len(numbers) > most:
                return None
        level = Prefixes.joined(fresh)
    tables = _merged(Tables.probabilistic(np.concatenate(targets), np.concatenate(distributions)))
    return tables if len(tables.targets) <= max_states else None


def _merged(tables: Tables) -> Tables:
    """As `minimize`, where probabilities are only as good as float32."""
    assert tables.probabilities is not None
    colours = number_distributions(tables.probabilities, SIGMOID_RELATIVE)
    blocks = equivalence_classes(Tables(tables.targets, tables.accepting, shows=colours))
    return tables.rows(np.unique(blocks, return_index=True)[1], blocks)
