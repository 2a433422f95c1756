"""Checking a dataset: `verify` for a Seamline release, and `audit` for any other."""
