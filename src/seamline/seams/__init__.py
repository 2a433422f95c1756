"""Seams: the detector, `scan`, which finds edits, and `stitch`, which joins takes."""
