"""The recipe, the two builders, `init` and the dry run."""
