"""A network whose deep states show neither in its clusters nor on random words."""

import numpy as np

import neuromata as nm


class Blurred(nm.Network):
    """A machine whose state is all but drowned by a trace of the last few inputs."""

    def __init__(self, machine):
        self.core = nm.compile_machine(machine)
        self.inputs, self.outputs = self.core.inputs, self.core.outputs
        self.codes = np.random.default_rng(0).normal(size=(len(self.inputs), 96))

    def start(self):
        return np.append(np.zeros(96), self.core.start())

    def step(self, states, symbols):
        trace = np.tanh(0.5 * np.roll(states[:, :96], 1, axis=1) + self.codes[symbols])
        return np.hstack([trace, self.core.step(states[:, 96:], symbols)])

    def readout(self, states):
        return self.core.readout(states[:, 96:])


def silent_stages(seed):
    """Eight stages of four silent steps each; a wrong input ends it all."""
    inputs, code = "abcdefgh", np.random.default_rng(seed).integers(8, size=32)
    table = {f"s{n}": dict.fromkeys(inputs, ("end", "-")) for n in range(32)}
    for n, key in enumerate(code):
        table[f"s{n}"][inputs[key]] = f"s{(n + 1) % 32}", "-" if n % 4 < 3 else f"stage{n // 4}"
    return nm.Mealy(table | {"end": dict.fromkeys(inputs, ("end", "-"))}, start="s0")
