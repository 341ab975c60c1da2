"""Pictures of machines, made in three stages.

A `Chart` (`chart`) says which states and transitions are shown, and which stand out. A `Diagram`
(`labels`) merges the transitions into arrows and gives everything its text. A `Layout` (`layout`)
gives everything its place. `dot_writer`, `tikz`, `mermaid` and `page` write the result, and
`picture` has `draw`, which runs the stages.
"""
