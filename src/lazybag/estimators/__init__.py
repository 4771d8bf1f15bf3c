"""The public classes, which keep scikit-learn's contract."""
