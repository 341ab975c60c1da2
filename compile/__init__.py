"""The bridge between machines and networks: encode, extract, verify."""
