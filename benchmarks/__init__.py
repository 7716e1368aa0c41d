"""Measures this crawler and its peers. See `python -m benchmarks --help`."""
