"""Machines from evidence: examples, or a teacher's answers. Nothing here knows of networks."""
