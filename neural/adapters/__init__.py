"""Other people's models, as networks."""
