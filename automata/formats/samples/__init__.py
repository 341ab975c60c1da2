"""Reading and writing samples and event logs. `reader` explains how the modules fit."""
