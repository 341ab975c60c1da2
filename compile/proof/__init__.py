"""Proving that a network is a machine on every word.

`search/` proposes invariants, `trusted/` checks them, and `prover.py` takes them from one to the
other. A proof that holds can be kept as a certificate.
"""
