import re

import numpy as np
import pytest

import neuromata as nm


@pytest.mark.parametrize("name", ["parity", "login", "bit-stuffing"])
def test_each_weight_is_a_wire_with_its_sign(name):
    network = nm.compile_machine(nm.named_machine(name))
    source = nm.draw_wiring(network).source

    def units_by_height(column):
        found = re.findall(rf'{column}([\d_]+) \[.*pos="[^,]+,([^"]+)"', source)
        return {y: tuple(map(int, unit.split("_"))) for unit, y in found}

    products, units = units_by_height("product"), units_by_height("after")
    weights = np.concatenate([network.state_weights, network.output_weights])
    drawn = np.zeros_like(weights)
    for width, start, end in re.findall(r'penwidth=(2|0.8) pos="[^,]+,(\S+) .*,(\S+)"', source):
        drawn[(*units[end], *products[start])] += network.gain * (1 if width == "2" else -1)
    assert drawn == pytest.approx(weights)
    assert f"{network.gain:.3g}" in nm.draw_wiring(network).svg()


def test_large_and_stock_networks_are_refused():
    with pytest.raises(nm.LimitError, match="weights to draw"):
        nm.draw_wiring(nm.compile_machine(nm.random_machine("dfa", 30)))
    with pytest.raises(nm.NeuromataError, match="second-order"):
        nm.draw_wiring(nm.compile_machine(nm.named_machine("parity"), architecture="elman"))
