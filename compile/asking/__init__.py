"""Putting words to any network: a `Teacher` for each kind, and the cache of their answers."""
