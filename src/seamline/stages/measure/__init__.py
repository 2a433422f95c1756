"""Stages that measure: sensors, prosody and embeddings."""
