"""Development scripts. Run each from the repository's root: `python -m scripts.benchmarks.build --help`."""
