"""Measuring the quality of the audio, and keeping what is clean and new."""
