"""Measuring how often a model agrees with a machine, length by length.

`assessment.py` and `words.py` serve both `extract` and `audit`. The rest is `audit`, which starts
in `auditor.py`.
"""
