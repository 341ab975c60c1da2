"""The recurrent networks whose weights we hold and run in our own kernels."""
