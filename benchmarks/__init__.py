"""Measurements of lazybag beside its peers. Run a module with ``python -m benchmarks.NAME``."""
