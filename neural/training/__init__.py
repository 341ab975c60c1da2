"""Training second-order networks that form discrete states, by Das and Mozer's DOLCE.

`model.py` has one step of gradient descent, and `mixture.py` the clustering inside it. `run.py`
repeats that step under one of the methods in `quantizers.py`, and `restarts.py` chooses among runs.
"""
