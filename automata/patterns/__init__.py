"""Regular expressions into machines and back, and rules on traces that are written as patterns."""
