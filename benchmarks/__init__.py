"""Measurements. None of them is a test: see docs/performance.md for how each is run."""
