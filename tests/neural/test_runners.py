"""An adapter for another framework needs only a `Runner` with a `_forward`."""

import numpy as np

import neuromata as nm
from neuromata.neural.adapters.runner import Runner
from neuromata.neural.adapters.token_model import TokenModel
from neuromata.neural.adapters.vocabulary import Interface


class ParityRunner(Runner):
    """Its model takes (length, batch) tokens, and accepts an even number of ones."""

    def _forward(self, tokens, place):
        ones = self.encoded(tokens).sum(axis=0)
        return [np.float32(1 - 2 * (ones % 2))], []


def test_the_way_to_call_a_model_is_found_for_any_framework():
    network = TokenModel(ParityRunner().variants([None]), Interface(inputs="ab"), "toy model", 0)
    assert network.runner.time_first
    assert nm.compare(nm.extract(network, max_steps=5000).machine, nm.from_regex("a*(ba*ba*)*"))
