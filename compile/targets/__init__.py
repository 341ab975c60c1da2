"""Machines into networks, a module for each architecture."""
