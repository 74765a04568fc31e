"""Today's weights through the past: their one-day CVaR on each day."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cvarport.market.returns import MONTH_DAYS
from cvarport.numerics.arrays import Floats
from cvarport.risk.forecast import Forecast
from cvarport.risk.outlook import Outlook


class Standing(NamedTuple):
    """The one-day CVaR of the same weights: today, and over the past year."""

    next_cvar: float
    month_ago: float
    year_median: float
    year_high: float


class RiskHistory(NamedTuple):
    """Each day's loss, and the forecast made that evening for the next day. The last is today's."""

    date: pd.DatetimeIndex
    loss: Floats
    next_var: Floats
    next_cvar: Floats
    market_scale: Floats


class PastVolatility:
    """The one-day risk that any weights would have had on each evening from the `first`.

    The volatilities and their scale are each evening's own; the correlations and the tail are today's.

    A stock that was not yet listed, or has a stand-in, is as much calmer or wilder than today as the others were on
    average.
    """

    def __init__(self, forecast: Forecast, first: pd.Timestamp) -> None:
        margins = forecast.margins.with_default_filter()
        listed = margins.returns.simple.notna().to_numpy() & ~np.isin(margins.tickers, margins.suspended)
        rows = np.flatnonzero(listed.any(axis=1) & (margins.returns.dates >= first))
        listed = listed[rows]
        relative = np.sqrt(margins.own_variance[rows + 1] / margins.own_variance[-1])
        average = (relative * listed).sum(axis=1, keepdims=True) / listed.sum(axis=1, keepdims=True)
        of_instruments = np.repeat(average, len(forecast.instruments), axis=1)
        of_instruments[:, forecast.places(margins.tickers)] = np.where(listed, relative, average)
        self._dates = margins.returns.dates[rows]
        self._evenings = rows + 1
        self._forecast = forecast
        self._risk = forecast.next_day.yardstick
        self._outlook = Outlook(self._risk.correlation, of_instruments * self._risk.volatility)

    def standing(self, weights: Floats) -> Standing:
        """Today's CVaR of these weights beside their past ones."""
        _, cvar = self._forecasts(weights)
        last_month = cvar[-MONTH_DAYS - 1 :]
        return Standing(cvar[-1], last_month[0], float(np.median(cvar)), cvar.max())

    def history(self, weights: Floats, losses: "pd.Series[float]") -> RiskHistory:
        """Each evening's VaR and CVaR of these weights, beside their daily `losses`."""
        var, cvar = self._forecasts(weights)
        scale = self._forecast.scale_of(weights)[self._evenings]
        return RiskHistory(self._dates, losses.reindex(self._dates).to_numpy(), var, cvar, scale)

    def _forecasts(self, weights: Floats) -> Floats:
        """The next day's VaR and CVaR, (2, days)."""
        scale = self._forecast.scale_of(weights)
        return np.outer(self._risk.tail(weights), self._outlook.deviations(weights) * scale[self._evenings] / scale[-1])


def year_before(date: pd.Timestamp) -> pd.Timestamp:
    """The same calendar date a year earlier, which need not be a trading day."""
    return date - pd.DateOffset(years=1)
