"""From bytes to tables, and from tables to files."""
