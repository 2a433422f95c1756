"""What scripts/tools/fit_detector.py needs to fit the shipped detector. Scoring needs none of it."""
