"""Judging a machine or a network on a sample."""
