"""A machine as a Krohn–Rhodes cascade, and what that says of the networks that can hold it.

A cascade is a stack of small registers. A symbol either resets a register or permutes its values,
depending only on the registers above it. Together the registers name the machine's state.
"""
