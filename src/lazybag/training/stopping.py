"""When mini-batch training stops."""

from math import inf

from lazybag.model.kinds import smallness

GROWTH = 0.35  # a round's steps, as a share of those so far
PATIENCE = 1.5  # stop when this many times the steps have brought no real gain
GRACE = 15  # steps, on top of that
GAIN = 0.006  # a real gain, as a share of the log loss; less on a large table, whose loss is less noisy
FLOOR = 0.03  # added to a log loss, so that gains on a solved table do not count
PLATEAU = 120  # steps for which to wait near chance: columns that matter only together show nothing at first
NEAR_CHANCE = 0.97


class Patience:
    """Says when a loss has stopped falling. `chance` is the loss of always answering with the class shares."""

    def __init__(
        self, n_rows: int, chance: float, least_steps: float = 0, leisurely: bool = False, labelled: bool = True
    ) -> None:
        self._loss, self._steps, self._gain = inf, 0, GAIN * smallness(n_rows) ** 0.2
        self._chance, self.least_steps, self._patience = chance, least_steps, PATIENCE
        if (
            not labelled
        ):  # a regression's error creeps down for long. This saves a quarter of its time, for 0.1% of that.
            self._gain *= 2
        if leisurely:  # twice the time, for up to 0.6% less log loss on a noisy table
            self._gain, self._patience = self._gain / 6, 2

    @property
    def waits(self) -> float:
        """The steps before which the loss says little."""
        return max(PLATEAU if self._loss > NEAR_CHANCE * self._chance else 0, self.least_steps)

    def is_over(self, loss: float, steps: int) -> bool:
        if loss + FLOOR < (self._loss + FLOOR) * (1 - self._gain):
            self._loss, self._steps = loss, steps
        return steps >= max(self._patience * self._steps + GRACE, self.waits)
