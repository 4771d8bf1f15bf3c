"""Both papers' tables and figures, run again. ``python -m studies`` writes docs/papers.md."""
