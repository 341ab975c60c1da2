"""File formats: one module each, joined by `registry`."""
