"""Ratings from tables, judges and raters."""
