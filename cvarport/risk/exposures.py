"""Betas to drivers such as iron ore, gold and the dollar, and the part of a portfolio's risk that each explains.

Stocks answer a price that closes at another hour over two days, and nothing says which two. So a beta is the sum of
those to the driver's move on the day before, the day and the day after (Dimson 1979).
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from cvarport.margins.model import FEWEST_TO_FIT, Margins
from cvarport.market.returns import MONTH_DAYS
from cvarport.numerics.arrays import Floats, Mask
from cvarport.numerics.correlation import gap_correlation
from cvarport.risk.links import Links

# The shifts of a driver's move: the day before, the day and the day after.
DRIVER_SHIFTS = (1, 0, -1)
# The standard errors in half of a 95% interval, and the lags of autocorrelation that they allow for (Newey and West
# 1987).
INTERVAL_ERRORS = 1.96
NEWEY_WEST_LAGS = 5
# A beta is pinned down if its interval's half-width is under half of it, or if a beta of that half-width would explain
# under this share of the portfolio's deviation. The share is a judgement.
NEGLIGIBLE_DEVIATION = 0.12
# The shares of risk are taken over the days on which this much of a portfolio was listed. It is a judgement: more
# leaves fewer days.
MOSTLY_LISTED = 0.8
# A driver's beta can be told from the others' if the regression would recover it to within this.
RECOVERY_TOLERANCE = 1e-4


class Regression:
    """Each column of log `returns` on all the drivers' `moves` at once, over the days that it was listed.

    `betas` is (columns, drivers). A column with too few days takes the others' average, or NaN if none has enough.
    """

    def __init__(self, returns: Floats, moves: pd.DataFrame) -> None:
        shifted = [moves[name].shift(days) for name in moves for days in DRIVER_SHIFTS]
        terms = np.column_stack([np.ones(len(moves)), *shifted])
        self.counted = ~np.isnan(returns) & ~np.isnan(terms).any(axis=1, keepdims=True)
        self.terms = np.nan_to_num(terms)
        # (terms, drivers): adds up each driver's three slopes, and leaves out the constant.
        self.sums = np.vstack([np.zeros(moves.shape[1]), np.repeat(np.eye(moves.shape[1]), len(DRIVER_SHIFTS), axis=0)])
        products = np.tensordot(self.counted.T, self.terms[:, :, None] * self.terms[:, None, :], 1)
        self.inverses = np.linalg.pinv(products, rcond=1e-12, hermitian=True)
        counted_returns = np.nan_to_num(returns) * self.counted
        self.slopes = (self.inverses @ (counted_returns.T @ self.terms)[:, :, None])[:, :, 0]
        self.residuals = (counted_returns - self.terms @ self.slopes.T) * self.counted
        is_measured = self.counted.sum(axis=0) >= FEWEST_TO_FIT
        self.slopes[~is_measured] = self.slopes[is_measured].mean(axis=0) if is_measured.any() else np.nan
        self.betas: Floats = self.slopes @ self.sums
        # Two drivers that are one series have no betas of their own.
        fullest = int(self.counted.sum(axis=0).argmax())
        recovered = self.inverses[fullest] @ products[fullest] @ self.sums
        self.is_distinct = np.abs(recovered - self.sums).max(axis=0) < RECOVERY_TOLERANCE

    def half_widths(self, weights: Floats) -> Floats:
        """Half the width of each interval for these weights' betas."""
        held = np.flatnonzero(weights)
        through = (self.inverses[held] @ self.sums).reshape(held.size, self.sums.size)
        by_term = ((self.residuals[:, held] * weights[held]) @ through).reshape(len(self.terms), *self.sums.shape)
        influence = np.einsum("tj,tjk->tk", self.terms, by_term)
        variance = np.sum(influence**2, axis=0)
        for days in range(1, NEWEY_WEST_LAGS + 1):
            variance += 2 * (1 - days / (NEWEY_WEST_LAGS + 1)) * np.sum(influence[days:] * influence[:-days], axis=0)
        return np.where(self.is_distinct, INTERVAL_ERRORS * np.sqrt(variance), np.nan)


class Exposure(NamedTuple):
    """One portfolio's betas to the drivers, and the split of its risk.

    Arrays run over the drivers. `half_widths` are those of the betas' 95% intervals. The `risk_shares`, `market` and
    `own_news` (the stocks' specific risk) sum to one.
    """

    betas: Floats
    half_widths: Floats
    is_pinned: Mask
    risk_shares: Floats
    market: float
    own_news: float


class Exposures:
    """The regressions behind any portfolio's `Exposure`.

    Weights run over the instruments of the `links`. An `index` that is not fitted is regressed for itself.
    """

    def __init__(self, margins: Margins, links: Links, moves: pd.DataFrame, index: "pd.Series[float] | None") -> None:
        self.drivers = list(moves.columns)
        returns = margins.returns.log.fillna(0.0).where(margins.returns.simple.notna()).to_numpy()
        # (instruments, columns of the returns): what each instrument is a mix of.
        self._onto = links.betas
        self._noise = links.noise / margins.volatility_scale[-1] ** 2
        if index is not None:
            is_index = np.array(links.tickers) == index.name
            returns = np.column_stack([returns, index.reindex(margins.returns.dates)])
            self._onto = np.column_stack([links.betas * ~is_index[:, None], is_index])
            self._noise = self._noise * np.outer(~is_index, ~is_index)
        moves = moves.reindex(margins.returns.dates)
        self._deviations = moves.std().to_numpy()
        self._returns, self._moves = returns, moves.to_numpy()
        self._fit = Regression(returns, moves)

    @cached_property
    def betas(self) -> Floats:
        """Each instrument's beta to each driver, (instruments, drivers)."""
        return self._onto @ self._fit.betas

    def of(self, weights: Floats) -> Exposure:
        """The exposure of a portfolio with these weights."""
        fit = self._fit
        column_weights = weights @ self._onto
        deviations, correlation = self._residual_law
        residual = float((column_weights * deviations) @ correlation @ (column_weights * deviations))
        market = min(float(column_weights @ (deviations * _loadings(correlation))) ** 2, residual)
        noise = float(weights @ self._noise @ weights)
        explained, variance = self._over_months(column_weights)
        total = variance + noise
        if not total:
            total = np.nan
        of_market = (variance - explained.sum()) * market / (residual or np.inf)
        betas = column_weights @ fit.betas
        half_widths = fit.half_widths(column_weights)
        negligible_betas = NEGLIGIBLE_DEVIATION * np.sqrt(total) / self._deviations
        is_pinned = half_widths <= np.maximum(np.abs(betas) / 2, negligible_betas)
        own_news = 1 - (explained.sum() + of_market) / total
        return Exposure(betas, half_widths, is_pinned, explained / total, of_market / total, own_news)

    def _over_months(self, column_weights: Floats) -> tuple[Floats, float]:
        """What each driver explains of the variance of 21-day returns, and that variance, both for one day.

        Over a day, a driver that closes at another hour or settles on a month's average seems to explain little.
        """
        held = np.flatnonzero(column_weights)
        counted = self._fit.counted[:, held]
        listed = counted @ np.abs(column_weights[held])
        days = listed >= MOSTLY_LISTED * listed.max(initial=0.0)
        if np.count_nonzero(days) < 2 * MONTH_DAYS or not listed.any():
            return np.zeros(len(self.drivers)), 0.0
        weights = counted[days] * column_weights[held]
        returns = np.vecdot(np.nan_to_num(self._returns[np.ix_(days, held)]), weights)
        parts = np.nan_to_num(self._moves[days]) * (weights @ self._fit.betas[held])
        months = sliding_window_view(np.column_stack([returns, parts]), MONTH_DAYS, axis=0).sum(axis=-1)
        covariance = np.cov(months, rowvar=False) / MONTH_DAYS
        # Each driver's part of the fall in variance that hedging them all at these betas would bring.
        explained = 2 * covariance[1:, 0] - covariance[1:, 1:].sum(axis=1)
        if not explained.sum() > 0:
            explained *= 0.0
        return explained, float(covariance[0, 0])

    @cached_property
    def _residual_law(self) -> tuple[Floats, Floats]:
        """The deviations and the correlation of what the drivers leave."""
        fit = self._fit
        deviations = np.sqrt(np.sum(fit.residuals**2, axis=0) / np.maximum(fit.counted.sum(axis=0), 1))
        return deviations, gap_correlation(np.where(fit.counted, fit.residuals, np.nan))


def _loadings(correlation: Floats) -> Floats:
    """Loadings on one common factor, from the correlations alone, so that no stock's own news counts in it."""
    others = max(len(correlation) - 1, 1)
    average = (correlation.sum(axis=1) - 1) / others
    if average.mean() > 0:
        return np.asarray(average / np.sqrt(average.mean()))
    return np.asarray(0 * average)
