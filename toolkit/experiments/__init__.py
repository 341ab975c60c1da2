"""The papers' experiments, and sweeps of one's own."""
