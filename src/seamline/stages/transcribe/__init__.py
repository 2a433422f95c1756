"""Transcription, and the comparison of texts."""
