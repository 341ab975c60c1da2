"""Free functions on machines, written once for all kinds and never recursive."""
