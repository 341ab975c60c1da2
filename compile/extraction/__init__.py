"""Extraction: from a model's answers and hidden vectors to a machine, and how far to trust it.

`extractor.py` sets up one teacher and one tree of its answers. On those, `search.py` runs the
proposers of machines: `closure.py`, the active learner, `fitting.py` and `classic.py`. `choice.py`
picks one proposal, `fidelity.py` measures it on fresh words, `verdict.py` says what may be claimed,
and `findings.py` gathers all that in an `Extraction`.
"""
