"""Weighing stacks by their out-of-bag scores.

The bag's probabilities are ``softmax(sum(weight * stack's scores) + tilt * log(class shares))``.
The weights are not negative, and their sum is the inverse temperature. The tilt lets a bag that has
learnt nothing fall back on the class shares.
"""

from typing import NamedTuple

import numpy as np

from lazybag.model.heads import Softmax
from lazybag.training.rows import Link, Rows

# Pulls on the weights, in nats, which decide only for few rows or a perfect fit.
PULL = 3.0  # towards a sum of one, and no tilt
EVEN = 30.0  # on top of that, towards equal weights


class Mix(NamedTuple):
    weights: np.ndarray  # one for each stack, then the tilt
    loss: float


class Calibrator:
    """Fits mixes on fixed rows. It works on *leads*: each rival class's score less the true class's."""

    measure = "log loss"

    def __init__(self, data: Rows, rows: np.ndarray) -> None:
        labels, weights = data.labels[rows], data.weights_of(rows)
        self.n_rows, self.log_shares = len(data.labels), np.log(data.class_shares())
        self.chance, self.gain = -float(data.class_shares() @ self.log_shares), 1.0
        # A class of one row or group is unknown to the members that vote on it, which says nothing of the bag.
        weights = weights * ~data.classes_in_one_group()[labels]
        self._weights = (weights * (weights.sum() / max(np.square(weights).sum(), 1e-300))).astype(np.float32)
        self._total = max(float(self._weights.sum(dtype=float)), 1.0)
        rivals = np.arange(data.n_classes - 1)[:, None]
        rivals = rivals + (rivals >= labels)
        starts = np.arange(len(rows)) * data.n_classes
        self._true, self._rivals = starts + labels, starts + rivals
        self._tilt = (self.log_shares[rivals] - self.log_shares[labels]).astype(np.float32)

    def leads(self, scores: np.ndarray) -> np.ndarray:
        """float32 (classes - 1, rows), from scores (rows, classes)."""
        return scores.take(self._rivals) - scores.take(self._true)

    def stack_weights(self, mix: Mix) -> np.ndarray:
        return mix.weights[:-1] * self.gain

    def head(self, mix: Mix) -> Softmax:
        return Softmax(mix.weights[-1] * self.log_shares)

    def fit(self, stacks: list[np.ndarray], start: np.ndarray | None = None) -> Mix:
        """Newton's method on the log loss, with weights that reach zero held there."""
        leads = np.stack([*stacks, self._tilt])
        usual = np.append(np.full(len(stacks), 1 / len(stacks)), 0)
        floor = np.append(np.zeros(len(stacks)), -np.inf)
        pull = PULL * np.eye(len(usual))
        pull[:-1, :-1] += EVEN * (np.eye(len(stacks)) - 1 / len(stacks))
        weights = usual if start is None else start
        loss, shares = self._loss(leads, weights)
        for _ in range(30):
            slope, hessian = self._derivatives(leads, shares)
            slope += pull @ (weights - usual)
            free = (weights > floor) | (slope < 0)
            step = np.zeros(len(weights))
            step[free] = np.linalg.solve((hessian + pull)[free][:, free], -slope[free])
            if -(slope @ step) < 2e-4 * loss + 1e-6:
                break
            before = loss + (weights - usual) @ pull @ (weights - usual) / 2
            for length in 0.3 ** np.arange(12):
                trial = np.maximum(weights + length * step, floor)
                trial_loss, trial_shares = self._loss(leads, trial)
                if trial_loss + (trial - usual) @ pull @ (trial - usual) / 2 < before:
                    weights, loss, shares = trial, trial_loss, trial_shares
                    break
            else:
                break
        return Mix(weights, self._mean(loss))

    def _mean(self, loss: float) -> float:
        return loss / self._total

    def _loss(self, leads: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """The summed log loss, and each rival's probability. einsum keeps BLAS's threads out of it."""
        mixed = np.einsum("t,tcr->cr", weights.astype(np.float32), leads)
        top = mixed.max(axis=0, initial=0)
        mixed -= top
        np.exp(np.maximum(mixed, -30, out=mixed), out=mixed)
        whole = mixed.sum(axis=0) + np.exp(-np.minimum(top, 30))
        mixed /= whole
        return float(((np.log(whole) + top) * self._weights).sum(dtype=float)), mixed

    def _derivatives(self, leads: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means = np.einsum("tcr,cr->tr", leads, shares)
        weighted = means * self._weights
        squares = np.einsum("tcr,ucr->tu", leads * (shares * self._weights), leads)
        return weighted.sum(axis=1, dtype=float), squares.astype(float) - np.einsum("tr,ur->tu", weighted, means)


class MeanCalibrator(Calibrator):
    """For a regression. The tilt is a plain intercept, which makes the mean answer the mean target.

    Its loss is the root of the deviance as a share of a constant's, which moves as the RMSE does.
    """

    measure = "relative error"

    def __init__(self, data: Rows, rows: np.ndarray, link: Link) -> None:
        self.n_rows, self.chance, self.gain, self._centre = len(data.labels), 1.0, link.gain, link.centre
        shares, weights = data.targets[rows].astype(float), data.weights_of(rows)
        self._shares, self._tilt = shares[:, 1], np.full((1, len(rows)), link.gain, np.float32)
        self._entropy = -(shares * np.log(np.maximum(shares, 1e-300))).sum(axis=1)
        self._weights = weights * (weights.sum() / np.square(weights).sum())
        self._total = float(self._weights.sum()) / 2  # what a constant loses, as it would with normal errors
        self._weights *= self._total / max(self._loss(self._tilt[None], np.zeros(1))[0], 1e-300)

    def leads(self, scores: np.ndarray) -> np.ndarray:
        return (scores[None, :, 1] - scores[None, :, 0]) * np.float32(self.gain)

    def head(self, mix: Mix) -> Softmax:
        return Softmax(np.array([0, self._centre + mix.weights[-1] * self.gain]))

    def _mean(self, loss: float) -> float:
        return float(np.sqrt(max(loss, 0) / self._total))

    def _loss(self, leads: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
        mixed = np.clip(np.einsum("t,tr->r", weights, leads[:, 0]) + self._centre, -200, 200)
        odds = np.exp(mixed)
        deviance = np.log1p(odds) - self._shares * mixed - self._entropy
        return float((deviance * self._weights).sum()), odds / (1 + odds)

    def _derivatives(self, leads: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weighted = leads[:, 0] * self._weights
        slope = np.einsum("tr,r->t", weighted, shares - self._shares)
        return slope, np.einsum("tr,ur->tu", weighted * (shares * (1 - shares)), leads[:, 0])


def calibrator_for(data: Rows, rows: np.ndarray) -> Calibrator:
    return Calibrator(data, rows) if data.link is None else MeanCalibrator(data, rows, data.link)
