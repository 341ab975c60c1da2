"""The searches for a word on which a network and a machine differ.

`exhaustive.py` tries all short words, `drift.py` likely long ones, and `whole_words.py` confirms
what they find.
"""
