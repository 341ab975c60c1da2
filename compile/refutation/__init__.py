"""The search for a word on which a network and a machine differ."""
