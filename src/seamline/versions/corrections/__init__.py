"""Corrections: the user's table, and the audio that each of its rows follows."""
