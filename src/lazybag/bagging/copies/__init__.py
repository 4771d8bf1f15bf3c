"""Rows that are copies of one another. `finding` is the way in."""
