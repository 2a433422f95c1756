"""Assign a speaker to each clip that has none, by clustering voices."""
