"""Two ways to write, in ±1 bits, the function that a stretch of symbols applies to the states.

A function code lists each state's image. A monoid code numbers the functions that words can
make at all, which is far cheaper where those are few. Both compose two functions by one layer of
AND gates, and both have a field that is the image of the start state.

A code has `size` bits and `gates` gates, and that field begins at the bit `state_offset`. Its
`of_inputs` has a row for each input, and a last one for the identity.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from neuromata.automata.arrays import Array, Bools, Ints
from neuromata.compile.targets.features import bit_count, bits_of
from neuromata.compile.targets.steps import StepTable

_MOST_ELEMENTS = 4096
"""A monoid of this size already takes billions of parameters."""


@dataclass(frozen=True, eq=False)
class Composition:
    """A row per gate. It fires if both codes match its patterns, in which 0 matches anything."""

    earlier: Array
    later: Array
    raises: Bools
    """The bits that it sets to +1 in the composed code. No two gates raise one bit at once."""


class FunctionCode:
    """A function's code is the number of each state's image, state by state."""

    def __init__(self, steps: StepTable) -> None:
        self._targets, self._states = steps.targets, len(steps.targets)
        self._field = bit_count(self._states)
        self.size = self._states * self._field
        self.gates = self._states * self.size
        self.state_offset = steps.start * self._field

    def of_inputs(self) -> Array:
        functions = np.vstack([self._targets.T, np.arange(self._states)])
        return bits_of(functions, self._states).reshape(len(functions), self.size)

    def composition(self) -> Composition:
        """Gate (q, p, j): the earlier function takes q to p, and bit j of p's image is +1."""
        states, field, gate = self._states, self._field, np.arange(self.gates)
        q, p, j = np.indices((states, states, field)).reshape(3, self.gates)
        earlier, later, raises = np.zeros((3, self.gates, states, field), np.int8)
        earlier[gate, q] = bits_of(p, states)
        later[gate, p, j] = raises[gate, q, j] = 1
        shape = self.gates, self.size
        return Composition(earlier.reshape(shape), later.reshape(shape), raises.reshape(shape) > 0)

    def ground_truth(self) -> dict[str, Any]:
        return {"name": "function", "holds": "the code of each state's image, state by state"}


class MonoidCode:
    """An element's code is the start state's image, and then its rank among those that share it."""

    def __init__(self, steps: StepTable, elements: Ints) -> None:
        self._elements, self._targets = elements, steps.targets
        self._numbers = {element.tobytes(): number for number, element in enumerate(elements)}
        images = elements[:, steps.start]
        ranks = np.tril(images[:, None] == images, -1).sum(axis=1)
        self._codes = np.hstack(
            [bits_of(images, len(steps.targets)), bits_of(ranks, int(ranks.max()) + 1)]
        )
        self.size, self.gates, self.state_offset = self._codes.shape[1], len(elements) ** 2, 0

    def _codes_of(self, functions: Ints) -> Array:
        rows = np.ascontiguousarray(functions, self._elements.dtype)
        return self._codes[[self._numbers[row.tobytes()] for row in rows]]

    def of_inputs(self) -> Array:
        return self._codes_of(np.vstack([self._targets.T, self._elements[0]]))

    def composition(self) -> Composition:
        """Return a gate for each cell of the multiplication table."""
        count, elements = len(self._elements), self._elements
        products = np.vstack([self._codes_of(elements[:, first]) for first in elements])
        return Composition(
            np.repeat(self._codes, count, axis=0), np.tile(self._codes, (count, 1)), products > 0
        )

    def ground_truth(self) -> dict[str, Any]:
        return {
            "name": "monoid",
            "holds": "the code of an element of the transition monoid",
            "elements": [
                {"images": images.tolist(), "code": code.tolist()}
                for images, code in zip(self._elements, self._codes, strict=True)
            ],
        }


WindowCode = FunctionCode | MonoidCode


def codes_for(steps: StepTable) -> list[WindowCode]:
    """Return the codes that are worth comparing. Making one allocates none of its gates."""
    if (monoid := _monoid(steps.targets)) is None:
        return [FunctionCode(steps)]
    return [MonoidCode(steps, monoid), FunctionCode(steps)]


def _monoid(targets: Ints) -> Ints | None:
    """Return the functions that words apply to the states, identity first, or None if too many."""
    if len(targets) > _MOST_ELEMENTS:
        return None
    generators = np.unique(targets.T.astype(np.int16), axis=0)
    elements = [np.arange(len(targets), dtype=np.int16)]
    known = {elements[0].tobytes()}
    for element in elements:
        for product in generators[:, element]:
            if (key := product.tobytes()) not in known:
                known.add(key)
                elements.append(product.copy())
        if len(elements) > _MOST_ELEMENTS:
            return None
    return np.array(elements)
