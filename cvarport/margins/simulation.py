"""The margins run forward: expected moments over a horizon, and returns from simulated normal scores."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from scipy import special, stats

from cvarport.margins import market_scale
from cvarport.margins.model import LARGEST_RESIDUAL, Margins, blended
from cvarport.numerics.arrays import Floats
from cvarport.numerics.interpolation import interpolate_evenly

# The GARCH fit's own t, each stock's best-fitting family, or its residuals as observed.
Law = Literal["t", "family", "empirical"]
# Normal scores out to one chance in ten million, as for the pseudo-observations.
SCORES = np.linspace(-5.2, 5.2, 521)


class Simulator:
    """Turns normal scores, (draws, stocks), into simple returns. `quantiles` has each stock's residual at `SCORES`."""

    def __init__(self, margins: Margins, quantiles: Floats) -> None:
        self.margins = margins
        self.quantiles = quantiles

    @classmethod
    def of_law(cls, margins: Margins, law: Law) -> "Simulator":
        """The simulator in which each stock's residuals follow this `law`, centred on zero."""
        levels = special.ndtr(SCORES)
        table = np.array([_quantiles(margins, ticker, law, levels) for ticker in margins.tickers])
        table = np.clip(table, -LARGEST_RESIDUAL, LARGEST_RESIDUAL)
        density = np.exp(-(SCORES**2) / 2)
        table -= np.average(table, axis=1, weights=density)[:, None]
        if margins.settings.forecast == "moving":
            # The law gives the shape, and the volatility forecast alone the size, as in the closed forms.
            table /= np.sqrt(np.average(table**2, axis=1, weights=density))[:, None]
        return cls(margins, table)

    def returns(self, days: Iterable[Floats]) -> Floats:
        """Simple returns over the horizon, from an array of scores for each day.

        Each day's shocks feed the next day's variances.
        """
        margins = self.margins
        total: Floats = np.zeros(1)
        garch = margins.trading_paths.garch_variance[-1]
        square = np.full((1, 1), margins.volatility_scale[-1] ** 2)
        residuals = shock = total
        for day, scores in enumerate(days):
            if day:
                garch = _next_garch(margins, garch, shock**2)
            if day and margins.follows_market:
                market = margins.market.residual(residuals)[:, None]
                square = market_scale.next_square(square, np.sqrt(square) * market / market.std())
            residuals = interpolate_evenly(scores, SCORES, self.quantiles)
            variance = _own_variance(margins, garch) * square
            shock = np.sqrt(variance) * residuals
            # A suspended stock catches up once, and the jump is no news about its later days.
            catch_up = 1.0 if day else margins.catch_up
            total = total + self._drift(day, catch_up * variance) + np.sqrt(catch_up) * shock
        return np.expm1(total)

    def score_of(self, stock: int, simple_return: float) -> float:
        """The normal score at which the stock has this return tomorrow."""
        volatility = self.margins.volatility.to_numpy()
        residual = (np.log1p(simple_return) - self._drift(0, volatility**2)) / volatility
        return float(np.interp(residual[stock], self.quantiles[stock], SCORES))

    def _drift(self, day: int, variance: Floats) -> Floats:
        # A zero mean is of the simple return. Zero in logs would credit volatile stocks with a gain.
        if self.margins.settings.mean == "zero":
            return -variance / 2
        return _expected_mean(self.margins, day)


def expected_variances(margins: Margins, days: int, scale: float) -> Floats:
    """Each stock's variance on each of the next days, (days, stocks), if the scale on volatility starts here."""
    garch = margins.trading_paths.garch_variance[-1]
    variances = []
    for day in range(days):
        square = market_scale.expected_square(scale**2, day)
        variances.append(_own_variance(margins, garch) * square)
        garch = _next_garch(margins, garch, variances[-1])
    variances[0] = variances[0] * margins.catch_up
    return np.array(variances)


def horizon_moments(margins: Margins, days: int) -> tuple[Floats, Floats]:
    """The mean log return over `days`, and the sum of each day's σσᵀ, which times R is its covariance."""
    volatilities = np.sqrt(expected_variances(margins, days, margins.volatility_scale[-1]))
    return np.sum([_expected_mean(margins, day) for day in range(days)], axis=0), volatilities.T @ volatilities


def _next_garch(margins: Margins, garch: Floats, square: Floats) -> Floats:
    """Tomorrow's GARCH variances, from today's and the `square` of today's shocks."""
    return margins.parameters["omega"] + margins.parameters["alpha"] * square + margins.parameters["beta"] * garch


def _own_variance(margins: Margins, garch: Floats) -> Floats:
    """Each stock's variance before the market's scale. Only its GARCH part moves within the horizon."""
    if not margins.settings.uses_garch:
        return margins.volatility.to_numpy() ** 2
    return blended(garch, margins.trading_paths.trailing_variance[-1], margins.settings)


def _expected_mean(margins: Margins, day: int) -> Floats:
    if margins.settings.mean != "arma":
        return margins.mean.to_numpy()
    mu = margins.parameters["mu"]
    return mu + margins.parameters["ar"] ** day * (margins.mean.to_numpy() - mu)


def unit_t_quantiles(levels: Floats, nu: float) -> Floats:
    """Quantiles of a Student t that is scaled to unit variance."""
    return np.asarray(stats.t.ppf(levels, nu) * np.sqrt(1 - 2 / nu))


def _quantiles(margins: Margins, ticker: str, law: Law, levels: Floats) -> Floats:
    if law == "family":
        return margins.distributions[ticker][0].quantile(levels)
    if law == "empirical":
        return np.quantile(margins.residuals_of(ticker), levels, method="weibull")
    return unit_t_quantiles(levels, margins.fits[ticker].nu)
