"""The networks whose weights we hold, a module for each."""
