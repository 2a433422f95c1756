"""Labels from a model that listens, and that has to prove it."""
