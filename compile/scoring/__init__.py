"""Scoring a machine or a network on a sample.

`scorer.py` wraps either as a `Scored`, and the figures are computed from that alone.
"""
