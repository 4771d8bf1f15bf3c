"""The settings and the fitted model, as plain data."""
