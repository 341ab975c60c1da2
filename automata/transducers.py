"""The machines that write an output. The first state written is the default start."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from neuromata.automata.alphabet import EPSILON, Word, listed
from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import NeuromataError
from neuromata.automata.machine import Transducer
from neuromata.automata.notation import Names, checked_state, entries, state_names
from neuromata.automata.tables import Tables


class Mealy(Transducer):
    """A transducer whose transitions, given as `(target, output)`, each write one symbol.

    >>> Mealy({"p": {"a": ("q", "x")}, "q": {"a": ("p", "y")}}).run("aaa")
    ('x', 'y', 'x')

    Raises:
        NeuromataError: if a transition does not read one symbol and write one.
    """

    kind = "mealy"

    def __init__(
        self,
        transitions: Mapping[str, Mapping[str, tuple[str, str]]],
        *,
        start: str | None = None,
        inputs: Iterable[str] | None = None,
        outputs: Iterable[str] | None = None,
    ) -> None:
        blueprint = Blueprint(inputs=inputs, outputs=outputs)
        for source, symbol, move in entries(transitions, start, blueprint):
            blueprint.add(source, symbol, *_target_and_output(move))
        self._fill(blueprint)


class Moore(Transducer):
    """A transducer with an output on each state. `run` gives that of each state entered.

    >>> Moore({"p": {"a": "q"}, "q": {"a": "p"}}, state_outputs={"p": "x", "q": "y"}).run("aa")
    ('y', 'x')

    Raises:
        NeuromataError: if a state has no output.
    """

    kind = "moore"

    def __init__(
        self,
        transitions: Mapping[str, Mapping[str, str]],
        *,
        state_outputs: Mapping[str, str],
        start: str | None = None,
        inputs: Iterable[str] | None = None,
        outputs: Iterable[str] | None = None,
    ) -> None:
        blueprint = Blueprint(state_outputs=dict(state_outputs), inputs=inputs, outputs=outputs)
        for source, symbol, target in entries(transitions, start, blueprint):
            blueprint.add(source, symbol, checked_state(target))
        self._fill(blueprint)

    @property
    def state_outputs(self) -> dict[str, str]:
        assert self.tables.shows is not None
        shown = (self.outputs[output] for output in self.tables.shows.tolist())
        return dict(zip(self.states, shown, strict=True))

    @property
    def initial_output(self) -> str:
        assert self.tables.shows is not None
        return self.outputs[self.tables.shows.item(self.tables.start)]


class ExtendedMealy(Transducer):
    """A Mealy machine whose transitions may read nothing, or write nothing or several symbols.

    A state has either one ε-move or moves on symbols. ε-moves also run at the start and after
    the last symbol, and only then is acceptance judged. By default all states accept.

    >>> ExtendedMealy({"p": {"": ("q", ["x", "y"])}, "q": {"a": ("q", "")}}).run("a")
    ('x', 'y')

    Raises:
        NeuromataError: if a state has an ε-move beside another move, or ε-moves form a cycle.
    """

    kind = "extended_mealy"

    def __init__(
        self,
        transitions: Mapping[str, Mapping[str, tuple[str, str | Sequence[str] | None]]],
        *,
        accepting: Names | None = None,
        start: str | None = None,
        inputs: Iterable[str] | None = None,
        outputs: Iterable[str] | None = None,
    ) -> None:
        final = None if accepting is None else set(state_names(accepting))
        blueprint = Blueprint(accepting=final, inputs=inputs, outputs=outputs)
        for source, symbol, move in entries(transitions, start, blueprint):
            blueprint.add(source, symbol, *_target_and_output(move))
        self._fill(blueprint)

    def _fill(self, blueprint: Blueprint) -> None:
        blueprint.check_one_edge_per_symbol()
        blueprint.chain_long_outputs()
        super()._fill(blueprint)

    def _checked(self, tables: Tables) -> Tables:
        tables = super()._checked(tables)
        following = tables.targets[:, -1]
        moving = following >= 0
        if (mixed := np.flatnonzero(moving & (tables.targets[:, :-1] >= 0).any(axis=1))).size:
            raise NeuromataError(
                f"nondeterministic: state {self._name(mixed[0])!r} has both an ε-move and "
                "moves on symbols"
            )
        # After more ε-moves than there are states, whoever is still moving is on a cycle.
        reached = np.where(moving, following, np.arange(len(following)))
        for _ in range(len(following).bit_length()):
            reached = reached[reached]
        if (looping := reached[moving[reached]]).size:
            cycle = [looping.min()]
            while following[cycle[-1]] != cycle[0]:
                cycle.append(following[cycle[-1]])
            raise NeuromataError(f"ε-moves form a cycle through {listed(map(self._name, cycle))}")
        accepting = tables.accepting & ~moving
        accepting.setflags(write=False)
        return replace(tables, accepting=accepting)

    @property
    def _columns(self) -> Word:
        return (*self.inputs, EPSILON)

    @property
    def is_complete(self) -> bool:
        targets = self.tables.targets
        return bool((targets[targets[:, -1] < 0, :-1] >= 0).all())


def _target_and_output(move: object) -> tuple[str, Word]:
    match move:
        case (str(target), None | ""):
            return target, ()
        case (str(target), str(output)):
            return target, (output,)
        case (str(target), [*output]):
            return target, cast(Word, tuple(output))
    raise NeuromataError(f"a transition must be a pair of strings (target, output), not {move!r}")
