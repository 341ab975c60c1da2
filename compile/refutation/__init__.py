"""The searches for a word on which a network and a machine differ.

`exhaustive.py` tries all short words, and `drift.py` likely long ones. Both compare the two step by
step (`stepwise.py`), and what they find is confirmed by running it alone (`whole_words.py`).
"""
