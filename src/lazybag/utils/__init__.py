"""Checks, limits, threads, progress and atomic writes."""
