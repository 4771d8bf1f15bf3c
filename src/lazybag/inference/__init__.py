"""Using a fitted model: prediction, evaluation and importance."""
