"""The margins run forward: expected moments over a horizon, and returns from simulated normal scores."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from scipy import special

from cvarport.margins.model import Margins
from cvarport.numerics.arrays import Floats

# The GARCH fit's own t, each stock's best-fitting family, or its residuals as observed.
Law = Literal["t", "family", "empirical"]
# Normal scores out to one chance in ten million, as for the pseudo-observations.
SCORES = np.linspace(-5.2, 5.2, 521)
# No residual this large is seen in liquid stocks, but a Cauchy or a t with few degrees of freedom would draw them.
LARGEST_RESIDUAL = 25.0


class Simulator:
    """Turns normal scores, (draws, stocks), into simple returns."""

    def __init__(self, margins: Margins, law: Law) -> None:
        self.margins = margins
        levels, density = special.ndtr(SCORES), np.exp(-(SCORES**2) / 2)
        table = np.clip(
            [_quantiles(margins, ticker, law, levels) for ticker in margins.tickers],
            -LARGEST_RESIDUAL,
            LARGEST_RESIDUAL,
        )
        self.residuals = table - np.average(table, axis=1, weights=density)[:, None]

    def returns(self, days: Iterable[Floats]) -> Floats:
        """Compound one array of scores for each day, with each day's shock feeding the next day's variance."""
        margins, total = self.margins, np.zeros(1)
        garch = margins.paths.garch_variance[-1]
        for day, scores in enumerate(days):
            variance = _blended(margins, garch)
            shock = np.sqrt(variance) * np.column_stack(
                [np.interp(column, SCORES, row) for column, row in zip(scores.T, self.residuals, strict=True)]
            )
            total = total + self._drift(day, variance) + shock
            garch = _next_garch(margins, garch, shock**2)
        return np.expm1(total)

    def score_of(self, stock: int, simple_return: float) -> float:
        """The normal score at which the stock has this return tomorrow."""
        variance = _blended(self.margins, self.margins.paths.garch_variance[-1])
        residual = (np.log1p(simple_return) - self._drift(0, variance)) / np.sqrt(variance)
        return float(np.interp(residual[stock], self.residuals[stock], SCORES))

    def _drift(self, day: int, variance: Floats) -> Floats:
        # A zero mean is of the simple return. Zero in logs would credit volatile stocks with a gain.
        return -variance / 2 if self.margins.settings.mean == "zero" else _expected_mean(self.margins, day)


def horizon_moments(margins: Margins, days: int) -> tuple[Floats, Floats]:
    """The mean over `days`, and the sum of each day's σσᵀ, which times R is the covariance."""
    garch, scale = margins.paths.garch_variance[-1], np.zeros((len(margins.tickers),) * 2)
    for _ in range(days):
        variance = _blended(margins, garch)
        scale += np.outer(np.sqrt(variance), np.sqrt(variance))
        garch = _next_garch(margins, garch, variance)
    return np.sum([_expected_mean(margins, day) for day in range(days)], axis=0), scale


def _parameter(margins: Margins, name: str) -> Floats:
    return np.array([getattr(fit, name) for fit in margins.fits.values()])


def _next_garch(margins: Margins, garch: Floats, square: Floats) -> Floats:
    return _parameter(margins, "omega") + _parameter(margins, "alpha") * square + _parameter(margins, "beta") * garch


def _blended(margins: Margins, garch: Floats) -> Floats:
    """Only the GARCH part of the variance moves within the horizon."""
    if margins.settings.volatility in ("sample", "equal"):
        return margins.volatility.to_numpy() ** 2
    return np.asarray(margins.garch_share * garch + (1 - margins.garch_share) * margins.paths.trailing_variance[-1])


def _expected_mean(margins: Margins, day: int) -> Floats:
    if margins.settings.mean != "arma":
        return margins.mean.to_numpy()
    mu = _parameter(margins, "mu")
    return mu + _parameter(margins, "ar") ** day * (margins.mean.to_numpy() - mu)


def _quantiles(margins: Margins, ticker: str, law: Law, levels: Floats) -> Floats:
    if law == "family":
        return margins.distributions[ticker][0].quantile(levels)
    if law == "empirical":
        return np.quantile(margins.residuals_of(ticker), levels, method="weibull")
    nu = margins.fits[ticker].nu
    return np.asarray(special.stdtrit(nu, levels) * np.sqrt(1 - 2 / nu))
