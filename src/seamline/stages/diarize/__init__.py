"""Give a speaker to each clip that has none."""
