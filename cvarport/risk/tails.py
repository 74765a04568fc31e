"""VaR and CVaR of a portfolio in units of its standard deviation."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from cvarport.arrays import Floats
from cvarport.risk.model import sample_cvar, sample_var


class Tail(NamedTuple):
    quantile: float
    kappa: float


TailOf = Callable[[Floats], Tail]


def gaussian_tail(confidence: float) -> Tail:
    quantile = float(special.ndtri(confidence))
    return Tail(quantile, math.exp(-(quantile**2) / 2) / math.sqrt(2 * math.pi) / (1 - confidence))


def student_tail(confidence: float, nu: float) -> Tail:
    quantile, scale = float(special.stdtrit(nu, confidence)), math.sqrt((nu - 2) / nu)
    density = (1 + quantile**2 / nu) ** (-(nu + 1) / 2) / math.sqrt(nu) / special.beta(nu / 2, 0.5)
    return Tail(scale * quantile, scale * density * (nu + quantile**2) / (nu - 1) / (1 - confidence))


def fitted_tail(confidence: float, residuals: Floats) -> Tail:
    return Tail(sample_var(-residuals, confidence), sample_cvar(-residuals, confidence))


def fit_nu(residuals: Floats) -> float:
    """Maximum-likelihood degrees of freedom of a unit-variance t."""

    def objective(inverse: float) -> float:
        nu = 1 / inverse
        spread = np.log1p(residuals**2 / (nu - 2)).mean()
        return special.betaln(nu / 2, 0.5) + 0.5 * math.log(nu - 2) + (nu + 1) / 2 * spread

    return 1 / optimize.minimize_scalar(objective, bounds=(1 / 200, 1 / 2.5), options={"xatol": 1e-9}).x


class PortfolioResiduals:
    """A portfolio's filtered residuals, from those of its stocks: (days, stocks) with NaN for gaps."""

    def __init__(self, residuals: Floats, covariance: Floats) -> None:
        self.seen = ~np.isnan(residuals)
        self.values = np.nan_to_num(residuals) * np.sqrt(np.diag(covariance))
        self.covariance = covariance

    def __call__(self, weights: Floats) -> Floats:
        """Each day, the stocks observed are combined and divided by that subset's standard deviation."""
        held = self.seen * weights
        variance = np.einsum("ij,ij->i", held @ self.covariance, held)
        # A day that shows only a sliver of the portfolio, such as a weight of 1e-12, says nothing about it.
        days = held.sum(axis=1) > 1e-3
        combined = (self.values @ weights)[days] / np.sqrt(variance[days])
        return combined / combined.std()


class PortfolioTail:
    """The tail of any portfolio, for a `shape` of ``gaussian``, ``student-t`` or ``fitted``."""

    def __init__(self, shape: str, confidence: float, residuals_of: PortfolioResiduals) -> None:
        self.shape, self.confidence, self.residuals_of = shape, confidence, residuals_of
        self._last = (b"", gaussian_tail(confidence))

    def __call__(self, weights: Floats) -> Tail:
        # CVaR, VaR and risk shares are usually asked for one after another.
        key, tail = self._last
        if self.shape != "gaussian" and key != weights.tobytes():
            residuals = self.residuals_of(weights)
            if self.shape == "fitted":
                tail = fitted_tail(self.confidence, residuals)
            else:
                tail = student_tail(self.confidence, fit_nu(residuals))
            self._last = (weights.tobytes(), tail)
        return tail
