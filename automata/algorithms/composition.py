"""Feeding one transducer's output to another."""

from neuromata.automata.algorithms.steps import Steps
from neuromata.automata.alphabet import EPSILON, Word, numbered
from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import NeuromataError
from neuromata.automata.kinds import build
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Machine, Transducer
from neuromata.automata.tables import NONE


def compose(first: Machine, second: Machine, *, limits: Limits = DEFAULT_LIMITS) -> Machine:
    """Return the transducer whose `run(word)` is `second.run(first.run(word))`, where defined.

    It is a Mealy machine if that can express it, and an extended one otherwise.

    >>> from neuromata import Mealy
    >>> swap = Mealy({"p": {"a": ("p", "b"), "b": ("p", "a")}})
    >>> compose(swap, swap).run("ab")
    ('a', 'b')

    Raises:
        NeuromataError: if either is an acceptor.
        LimitError: if the result has too many states.
    """
    if not (isinstance(first, Transducer) and isinstance(second, Transducer)):
        raise NeuromataError("only transducers can be composed; convert the acceptor first")
    a, b = (Steps(m.tables, len(m.inputs), m.outputs) for m in (first, second))
    columns = numbered(second.inputs)

    def feed(state: int, word: Word) -> tuple[int, Word]:
        written: list[str] = []
        for symbol in word:
            state, output = b.step(state, columns[symbol]) if symbol in columns else (NONE, ())
            written += output
        return state, tuple(written)

    entry, opening = feed(b.start, a.initial_output)
    accepting: set[str] = set()
    blueprint = Blueprint(
        ["q0"],
        accepting,
        inputs=first.inputs,
        outputs=second.outputs,
        transducer=True,
        limits=limits,
    )
    blueprint.add_states("q0")
    if b.initial_output + opening:
        blueprint.starts = ["start"]
        blueprint.add("start", EPSILON, "q0", b.initial_output + opening)
    pairs = [(a.start, entry)]
    names = {pairs[0]: "q0"}
    for p, q in pairs:
        if a.accepts(p) and b.accepts(q):
            accepting.add(names[p, q])
        for column, symbol in enumerate(first.inputs):
            next_p, between = a.step(p, column)
            next_q, output = feed(q, between)
            if NONE in (next_p, next_q):
                continue
            if (next_p, next_q) not in names:
                names[next_p, next_q] = f"q{len(pairs)}"
                pairs.append((next_p, next_q))
            blueprint.add(names[p, q], symbol, names[next_p, next_q], output)
        limits.check("states", len(pairs), "the composition has too many states")
    return build(blueprint)
