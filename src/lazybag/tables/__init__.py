"""Frames of any library, and what each of their columns holds: the schema."""
