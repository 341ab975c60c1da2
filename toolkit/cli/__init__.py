"""The command line. Each command parses, calls the library and prints.

`--help` must be quick, so whatever needs numpy is imported only when a command runs. The public
names of `neuromata` are lazy already, and other such imports stand inside functions.
"""
