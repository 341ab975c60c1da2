"""Other names for what `network.py` defines."""

from neuromata.neural.network import Network


class Architecture:
    def facts(self, network: Network) -> dict[str, object]:
        return network._facts()


def architecture_of(network: Network) -> Architecture:
    return Architecture()
