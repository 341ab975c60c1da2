"""Networks that read symbols: how they are run, trained, imported, exported and stored."""
