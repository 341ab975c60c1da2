"""A file from `export_onnx` as a network again, so that the export itself can be checked."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from neuromata.automata.alphabet import checked_names
from neuromata.automata.arrays import Ints
from neuromata.automata.errors import NeuromataError, cause_of
from neuromata.automata.kind_traits import kind_of
from neuromata.neural.adapters.vocabulary import Interface
from neuromata.neural.decoding import Decoder
from neuromata.neural.readouts import Traits
from neuromata.neural.word_model import CALL_COST, Evaluation, WordModel

_MIDDLE = 0.5
"""Of the sigmoids that are exported. A control unit above it is high."""


class ExportedModel(WordModel):
    """The file's metadata has the names, the control units, and the scores before any symbol."""

    stepwise = True
    source = "ONNX export"

    def __init__(
        self, session: Any, metadata: Mapping[str, str], interface: Interface, weights: int
    ) -> None:
        interface.check_plain("a network that we exported")
        self._session, self._weights = session, weights
        try:
            stored = {key: json.loads(value) for key, value in metadata.items()}
            self._controls = tuple(stored.get("controls", ()))
            first = [*stored["initial_scores"], *stored.get("initial_controls", ())]
            self._first = np.array(first, np.float32)
            self._start = stored.get("initial_state")
            accepts = stored["outputs"] == ["reject", "accept"]
            self._kind = str(stored.get("kind", "dfa" if accepts else "mealy"))
            self.inputs = _renamed(stored["inputs"], interface.inputs, "input")
            outputs = () if self.is_acceptor else stored["outputs"]
            self.outputs = _renamed(outputs, interface.outputs, "output")
            waits = kind_of(self).epsilon_moves or set(self._controls) - {"defined"}
        except (LookupError, TypeError, ValueError, RecursionError) as error:
            raise NeuromataError(f"the network's description is damaged: {error!r}") from None
        if waits:
            raise NeuromataError(
                "an export with ε-moves or silent steps leaves the loop to its caller; open the "
                "network's safetensors file instead"
            )

    @property
    def kind(self) -> str:
        return self._kind

    @property
    def _score_count(self) -> int:
        return len(self._first)

    @cached_property
    def _traits(self) -> Traits:
        return Traits(
            decoder=Decoder(self.is_acceptor, self._controls, _MIDDLE, _MIDDLE),
            step_cost=CALL_COST + self._weights // 16,
            answers_empty=not kind_of(self).outputs_on_edges,
            assumptions=("the largest score is the output",),
        )

    def _evaluate_batch(self, words: Ints, hidden: bool) -> Evaluation:
        feed = {"symbols": words.astype(np.int64)}
        try:
            if self._start is not None:
                feed["state"] = np.tile(np.array(self._start, np.float32), (len(words), 1))
            found = self._session.run(["scores", "controls"][: 1 + bool(self._controls)], feed)
            first = np.tile(self._first, (len(words), 1, 1))
            scores = np.concatenate([first, np.concatenate(found, axis=2)], axis=1)
        except Exception as error:  # the runtime's errors have no common root
            raise NeuromataError(f"the ONNX model failed: {cause_of(error)}") from error
        if kind_of(self).predicts:
            scores /= scores.sum(axis=2, keepdims=True)
        return Evaluation(scores)


def _renamed(stored: Any, given: Any, what: str) -> tuple[str, ...]:
    names = checked_names(stored if given is None else given, what)
    if len(names) != len(stored) or isinstance(given, Mapping):
        raise NeuromataError(f"the network has {len(stored)} {what}s; name them all, in order")
    return names
