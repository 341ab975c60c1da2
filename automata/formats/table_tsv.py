"""The transition table of `table_writer`, written with tabs."""

from functools import partial

from neuromata.automata.formats import table_writer

write = partial(table_writer.write, delimiter="\t")
