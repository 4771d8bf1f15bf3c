"""The report: facts first, page second."""
