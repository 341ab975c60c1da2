"""Reading and writing samples and logs."""
