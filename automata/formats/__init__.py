"""Reading and writing machines. Each format has a module, and `registry` lists them."""
