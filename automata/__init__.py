"""Machines, alphabets, samples, algorithms, file formats and drawing."""
