"""All that a proof rests on. It searches for nothing, and imports no code that does.

Start at `checker.py`. It takes one step of a network from an `Enclosure`, of which there is one
module for each architecture, built from the arithmetic of `intervals.py` and `zonotopes.py`.
"""
