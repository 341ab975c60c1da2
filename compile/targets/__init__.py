"""Writing down the weights of a network that is a machine. `registry.py` lists the targets."""
