"""How much more the default recipe may train: so many rows, or until a deadline."""

from math import inf, log, sqrt
from time import monotonic

from lazybag.model.recipes import FOLDS

SAFETY = 0.8  # the share of the time left that one round may plan on, since the pace varies


def is_hurried(n_rows: int, deadline: float) -> bool:
    """Whether there is, at a guess, too little time for even one kind in full."""
    return deadline - monotonic() < 0.6 + 40e-6 * n_rows


class RowBudget:
    """A count of rows for all members together, so that the model does not depend on the machine. Rests are free."""

    def __init__(self, n_rows: int, n_members: int, regression: bool) -> None:
        # A floor for small, hard tables, within the time that CatBoost takes; 180 passes, shared among the members,
        # up to 100,000 rows; then fewer.
        # A regression seldom stops by itself, and more than this floor gained it under 2% of its error.
        floor = 1.5e6 if regression else min(2.3e6 + 330 * n_rows, 6.5e6)
        self._whole = (floor + 180 * min(n_rows, sqrt(1e5 * n_rows)) + 10 * n_rows) * n_members / FOLDS
        self._spent = 0

    def rows_left(self, to_score: int) -> float:
        return self._whole - self._spent

    def spend(self, trained: int, rested: int, scored: int) -> None:
        self._spent += trained - rested

    def share_done(self) -> float:
        """Rounds grow geometrically, and most fits end long before the budget does."""
        return log(1 + self._spent / 5e4) / log(1 + self._whole / 5e4)


class TimeBudget:
    """The time until a deadline, in rows at the pace of the latest round."""

    def __init__(self, deadline: float) -> None:
        self._deadline, self._seconds_per_row = deadline, 0.0
        self._started = self._latest = monotonic()

    def rows_left(self, to_score: int) -> float:
        """What is left for training, once `to_score` rows are set aside. Scoring one costs about half as much."""
        if not self._seconds_per_row:
            return inf
        return SAFETY * ((self._deadline - monotonic()) / self._seconds_per_row - to_score / 2)

    def spend(self, trained: int, rested: int, scored: int) -> None:
        before, self._latest = self._latest, monotonic()
        self._seconds_per_row = (self._latest - before) / (trained + scored / 2)

    def share_done(self) -> float:
        return (monotonic() - self._started) / max(self._deadline - self._started, 1e-9)
