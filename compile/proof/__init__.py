"""Proving that a network is a machine on every word."""
