"""The parts of `fit_conditions.py`."""
