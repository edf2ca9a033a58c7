"""Timings for pytest-benchmark: ``pytest bench/timings`` runs them without the report."""
