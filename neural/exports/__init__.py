"""Our networks, for other frameworks."""
