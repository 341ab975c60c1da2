"""Counting and drawing a machine's words, and making samples and training arrays of them."""
