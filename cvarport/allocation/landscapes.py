"""Risk contributions as the search sees them: for a whole population at once, and with derivatives."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cvarport.arrays import Floats, Ints

# Losses within about this share of the tail either side of the VaR count partly, which makes contributions smooth.
SMOOTHING = 0.08


@dataclass(frozen=True, eq=False)
class Elliptical:
    """A closed form with κ held fixed."""

    mean: Floats
    covariance: Floats
    kappa: float

    @property
    def volatility(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))

    def among(self, held: Ints, near: Floats) -> "Elliptical":
        return Elliptical(self.mean[held], self.covariance[np.ix_(held, held)], self.kappa)

    def contributions(self, population: Floats) -> Floats:
        parts = population * (population @ self.covariance)
        return self.kappa * parts / np.sqrt(parts.sum(axis=1, keepdims=True)) - population * self.mean

    def slope(self, weights: Floats) -> tuple[float, Floats]:
        """The CVaR and its gradient."""
        pull = self.covariance @ weights
        gradient = self.kappa / np.sqrt(weights @ pull) * pull - self.mean
        return float(weights @ gradient), gradient

    def curvature(self, weights: Floats) -> Floats:
        """The CVaR's Hessian."""
        pull = self.covariance @ weights
        variance = weights @ pull
        return self.kappa / np.sqrt(variance) * (self.covariance - np.outer(pull, pull / variance))

    def curvature_of_sum(self, weights: Floats, factors: Floats) -> Floats:
        """The Hessian of Σ factors[i] × contribution[i]."""
        pull = self.covariance @ weights
        variance = weights @ pull
        level = factors @ (weights * pull) / variance
        lean = (factors * pull + self.covariance @ (factors * weights) - 1.5 * level * pull) / variance
        half = (factors - level / 2)[:, None] * self.covariance - np.outer(lean, pull)
        return self.kappa / np.sqrt(variance) * (half + half.T)


@dataclass(frozen=True, eq=False)
class Sampled:
    """Scenario losses, (scenarios, stocks), of which the worst `tail` (not a whole number in general) make the CVaR.

    Exact contributions jump whenever a scenario enters the tail. `slope` and `curvature` are those of a CVaR in
    which a scenario enters gradually, over losses within `width` of the VaR.
    """

    losses: Floats
    tail: float
    width: float = 0.0

    @property
    def volatility(self) -> Floats:
        return self.losses.std(axis=0)

    def among(self, held: Ints, near: Floats) -> Self:
        """For these stocks, smoothed to suit portfolios like `near`."""
        losses = np.ascontiguousarray(self.losses[:, held])
        ranked = np.sort(losses @ near)[::-1]
        reach = max(SMOOTHING * self.tail, min(2.0 * held.size, 0.5 * self.tail))
        width = (ranked[int(self.tail - reach)] - ranked[min(int(self.tail + reach) + 1, ranked.size - 1)]) / 2
        return type(self)(losses, self.tail, max(width, 1e-3 * ranked.std()))

    def elliptical(self) -> Elliptical:
        """The closed form with the same moments, and the same CVaR at equal weights."""
        mean, covariance = -self.losses.mean(axis=0), np.cov(self.losses, rowvar=False)
        equal = np.full(mean.size, 1 / mean.size)
        kappa = (self.contributions(equal[None]).sum() + equal @ mean) / np.sqrt(equal @ covariance @ equal)
        return Elliptical(mean, covariance, kappa)

    def contributions(self, population: Floats) -> Floats:
        whole = min(int(self.tail), len(self.losses) - 1)
        worst = np.argpartition(-population @ self.losses.T, whole, axis=1)
        sums = [
            self.losses[rows[:whole]].sum(axis=0) + (self.tail - whole) * self.losses[rows[whole]] for rows in worst
        ]
        return population * np.array(sums) / self.tail

    def slope(self, weights: Floats) -> tuple[float, Floats]:
        rows, depth = self._depths(weights)
        gradient = (0.5 + depth * (0.75 - 0.25 * depth * depth)) @ self.losses[rows] / self.tail
        return float(weights @ gradient + 3 / 16 * self.width * np.sum((1 - depth * depth) ** 2) / self.tail), gradient

    def curvature(self, weights: Floats) -> Floats:
        rows, depth = self._depths(weights)
        edge = np.abs(depth) < 1
        density, losses = 0.75 * (1 - depth[edge] ** 2), self.losses[rows[edge]]
        centred = losses - density @ losses / max(density.sum(), 1e-300)
        return (centred.T * density) @ centred / (self.tail * self.width)

    def _depths(self, weights: Floats) -> tuple[Ints, Floats]:
        """The scenarios that count, and how far each is into the tail, from −1 to 1."""
        losses = self.losses @ weights / self.width
        place = losses.size - 1 - min(int(self.tail), losses.size - 1)
        level = np.partition(losses, place)[place]
        rows = np.flatnonzero(losses > level - 2)
        losses, low, high = losses[rows], level - 1, level + 1
        for _ in range(60):  # Newton's method, kept in its bracket, for the level at which the tail has its size
            depth = np.clip(losses - level, -1, 1)
            excess = 0.5 * depth.size + depth @ (0.75 - 0.25 * depth * depth) - self.tail
            if abs(excess) < 1e-11 * self.tail:
                break
            low, high = (level, high) if excess > 0 else (low, level)
            level += excess / max(0.75 * (depth.size - depth @ depth), 1e-12)
            level = level if low < level < high else (low + high) / 2
        return rows, depth


Landscape = Elliptical | Sampled
