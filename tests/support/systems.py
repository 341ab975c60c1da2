"""A machine as a live system, which notes what it is asked, and may flake or break."""

import random

import neuromata as nm


class System:
    """Each output is wrong at the `rate`. After `lasts` words it raises the `error`."""

    def __init__(self, machine, rate=0.0, seed=0, lasts=None, error=ConnectionResetError):
        self.machine, self.rate, self.lasts, self.error = machine, rate, lasts, error
        self.asked, self.random = [], random.Random(seed)
        self.network = nm.from_function(self, machine.inputs)

    def __call__(self, words):
        for word in words:
            if len(self.asked) == self.lasts:
                raise self.error("gone")
            self.asked.append(word)
            if self.machine.is_acceptor:
                yield self.machine.accepts(word) != self.flakes()
            else:
                yield ["timeout" if self.flakes() else each for each in self.machine.run(word)]

    def flakes(self):
        return self.rate > 0 and self.random.random() < self.rate

    @property
    def cost(self):
        return len(self.asked) + sum(map(len, self.asked))
