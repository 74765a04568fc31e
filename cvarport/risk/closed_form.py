"""CVaR(w) = −w'μ + κ √(w'Σw)."""

from dataclasses import dataclass, replace

import numpy as np

from cvarport.numerics.arrays import Floats, Ints
from cvarport.numerics.correlation import to_correlation
from cvarport.risk.model import LEAST_VARIANCE, Cone, Risk, Weights
from cvarport.risk.tails import FixedTail, TailOf


@dataclass(frozen=True, eq=False)
class ClosedFormRisk(Risk):
    """CVaR from a mean, (stocks,), and a covariance, (stocks, stocks), over the horizon.

    `tail` gives κ, which may depend on the weights. Contributions and derivatives hold it fixed.
    """

    tickers: list[str]
    confidence: float
    mean: Floats
    covariance: Floats
    tail: TailOf

    @property
    def correlation(self) -> Floats:
        return to_correlation(self.covariance)

    @property
    def volatility(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))

    @property
    def has_mean(self) -> bool:
        return bool(self.mean.any())

    def contributions(self, weights: Floats) -> Floats:
        _, gradient = self.cvar_and_gradient(weights)
        return weights * gradient

    def relative_contributions(self, weights: Floats) -> Floats:
        # Without a mean the tail scales them all alike, and fitting it is most of the work.
        return self.contributions(weights) if self.has_mean else weights * (self.covariance @ weights)

    def value_at_risk(self, weights: Weights) -> float:
        vector = np.asarray(weights)
        _, variance = self._with_portfolio(vector)
        return float(self.tail(vector).quantile * np.sqrt(variance) - vector @ self.mean)

    def population_contributions(self, population: Floats) -> Floats:
        parts = population * (population @ self.covariance)
        variance = np.maximum(parts.sum(axis=1, keepdims=True), LEAST_VARIANCE)
        contributions: Floats = self.tail.kappas(population) * parts / np.sqrt(variance) - population * self.mean
        return contributions

    def cvar_and_gradient(self, weights: Floats) -> tuple[float, Floats]:
        covariances, variance = self._with_portfolio(weights)
        gradient = self.tail(weights).kappa / np.sqrt(variance) * covariances - self.mean
        return float(weights @ gradient), gradient

    def hessian(self, weights: Floats) -> Floats:
        covariances, variance = self._with_portfolio(weights)
        unexplained = self.covariance - np.outer(covariances, covariances / variance)
        hessian: Floats = self.tail(weights).kappa / np.sqrt(variance) * unexplained
        return hessian

    def share_jacobian(self, weights: Floats) -> Floats:
        """The derivative of each risk share, down, by each weight, across."""
        cvar, gradient = self.cvar_and_gradient(weights)
        of_contributions = np.diag(gradient) + weights[:, None] * self.hessian(weights)
        return np.asarray((of_contributions - np.outer(weights * gradient / cvar, gradient)) / cvar)

    def cone(self, weights: Floats) -> Cone:
        return Cone(self.tail(weights).kappa ** 2 * self.covariance, self.mean)

    def starting_weights(self) -> Floats:
        """Equal shares of the variance, by Newton's method on a convex form (Spinu 2013)."""
        weights = 1 / self.volatility
        _, variance = self._with_portfolio(weights)
        weights *= np.sqrt(weights.size / variance)
        for _ in range(100):
            gradient = self.covariance @ weights - 1 / weights
            step = np.linalg.solve(self.covariance + np.diag(weights**-2), gradient)
            longest = np.abs(step / weights).max()
            weights = weights - step / (1 + longest)
            if longest < 1e-10:
                break
        return np.asarray(weights / weights.sum())

    def among(self, stocks: Ints, near: Floats) -> "ClosedFormRisk":
        all_weights = np.bincount(stocks, near, len(self.tickers)).astype(float)
        tail = FixedTail(self.tail(all_weights))
        tickers = [self.tickers[stock] for stock in stocks]
        covariance = self.covariance.take(stocks, axis=0).take(stocks, axis=1)
        return ClosedFormRisk(tickers, self.confidence, self.mean[stocks], covariance, tail)

    def with_tail_of(self, weights: Floats) -> "ClosedFormRisk":
        return replace(self, tail=FixedTail(self.tail(weights)))

    def _with_portfolio(self, weights: Floats) -> tuple[Floats, float]:
        """Each stock's covariance with the portfolio, and the portfolio's variance."""
        covariances = self.covariance @ weights
        return covariances, max(float(weights @ covariances), LEAST_VARIANCE)
