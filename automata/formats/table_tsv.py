"""The transition table of `table`, written with tabs."""

from functools import partial

from neuromata.automata.formats import table

read = table.read
write = partial(table.write, delimiter="\t")
