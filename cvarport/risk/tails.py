"""VaR and CVaR of a portfolio in units of its standard deviation."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize, special, stats

from cvarport.numerics.arrays import Floats
from cvarport.risk.sample import sample_cvar, sample_var

# A day that shows only a sliver of the portfolio, such as a weight of 1e-12, says nothing about it.
LEAST_SEEN = 1e-3


class Tail(NamedTuple):
    quantile: float
    kappa: float


def gaussian_tail(confidence: float) -> Tail:
    quantile = float(stats.norm.ppf(confidence))
    return Tail(quantile, float(stats.norm.pdf(quantile)) / (1 - confidence))


def student_tail(confidence: float, nu: float) -> Tail:
    quantile = float(stats.t.ppf(confidence, nu))
    tail_mean = float(stats.t.pdf(quantile, nu)) * (nu + quantile**2) / (nu - 1) / (1 - confidence)
    unit_variance = math.sqrt((nu - 2) / nu)
    return Tail(unit_variance * quantile, unit_variance * tail_mean)


def sample_tail(confidence: float, residuals: Floats) -> Tail:
    return Tail(float(sample_var(-residuals, confidence)), float(sample_cvar(-residuals, confidence)))


def fitted_student_tail(confidence: float, residuals: Floats) -> Tail:
    return student_tail(confidence, fit_nu(residuals))


def fit_nu(residuals: Floats) -> float:
    """Maximum-likelihood degrees of freedom of a unit-variance t."""

    def objective(inverse: float) -> float:
        nu = 1 / inverse
        spread = np.log1p(residuals**2 / (nu - 2)).mean()
        return float(special.betaln(nu / 2, 0.5) + 0.5 * math.log(nu - 2) + (nu + 1) / 2 * spread)

    return float(1 / optimize.minimize_scalar(objective, bounds=(1 / 200, 1 / 2.5), options={"xatol": 1e-9}).x)


class PortfolioResiduals:
    """A portfolio's filtered residuals, from those of its stocks: (days, stocks) with NaN for gaps."""

    def __init__(self, residuals: Floats, covariance: Floats) -> None:
        self.seen = ~np.isnan(residuals)
        self.values = np.nan_to_num(residuals) * np.sqrt(np.diag(covariance))
        self.covariance = covariance

    def __call__(self, weights: Floats) -> Floats:
        """Each day, the stocks observed are combined and divided by that subset's standard deviation."""
        observed = self.seen * weights
        variance = np.einsum("ij,ij->i", observed @ self.covariance, observed)
        days = np.abs(observed).sum(axis=1) > LEAST_SEEN * np.abs(weights).sum()
        combined: Floats = (self.values @ weights)[days] / np.sqrt(variance[days])
        return np.asarray(combined / combined.std())


class TailOf(ABC):
    """The tail of any portfolio."""

    @abstractmethod
    def __call__(self, weights: Floats) -> Tail: ...

    def kappas(self, population: Floats) -> Floats | float:
        """κ for each row of weights, as a column."""
        return np.array([[self(weights).kappa] for weights in population])


@dataclass(frozen=True)
class FixedTail(TailOf):
    tail: Tail

    def __call__(self, weights: Floats) -> Tail:
        return self.tail

    def kappas(self, population: Floats) -> float:
        return self.tail.kappa


class FittedTail(TailOf):
    """`fit` takes the confidence and the portfolio's own residuals."""

    def __init__(
        self, fit: Callable[[float, Floats], Tail], confidence: float, residuals_of: PortfolioResiduals
    ) -> None:
        self.fit = fit
        self.confidence = confidence
        self.residuals_of = residuals_of
        self._last = (b"", Tail(0.0, 0.0))

    def __call__(self, weights: Floats) -> Tail:
        if not weights.any():
            return Tail(0.0, 0.0)
        # CVaR, VaR and risk shares are usually asked for one after another.
        key, tail = self._last
        if key != weights.tobytes():
            tail = self.fit(self.confidence, self.residuals_of(weights))
            self._last = (weights.tobytes(), tail)
        return tail
