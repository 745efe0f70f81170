"""Measurements, each beside its reference. Run `python -m benchmarks --help`."""
