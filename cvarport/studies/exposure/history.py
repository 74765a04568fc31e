"""Today's weights through the past: their one-day CVaR on each day, beside what they would have lost."""

import numpy as np
import pandas as pd

from cvarport.market.returns import MONTH_DAYS
from cvarport.numerics.arrays import Floats
from cvarport.risk.outlook import Outlook
from cvarport.studies.exposure.books import Exposure
from cvarport.studies.exposure.coverage import Coverage


class PastVolatility:
    """The volatilities are each evening's own; the correlations and the tail are today's.

    A stock that was not yet listed, or has a stand-in, is as much calmer or wilder than today as the others were on
    average.
    """

    def __init__(self, coverage: Coverage, first: pd.Timestamp) -> None:
        margins = coverage.margins.with_default_filter()
        listed = margins.returns.simple.notna().to_numpy()
        self.rows = np.flatnonzero(listed.any(axis=1) & (margins.returns.dates >= first))
        listed = listed[self.rows]
        relative = margins.volatility_path[self.rows + 1] / margins.volatility_path[-1]
        average = (relative * listed).sum(axis=1, keepdims=True) / listed.sum(axis=1, keepdims=True)
        every = np.repeat(average, len(coverage.names), axis=1)
        every[:, : listed.shape[1]] = np.where(listed, relative, average)
        self._risk = coverage.one_day
        self._outlook = Outlook(self._risk.correlation, every * self._risk.volatility)

    def forecasts(self, weights: Floats) -> Floats:
        """The next day's VaR and CVaR, (2, days)."""
        return np.outer(self._risk.tail(weights), self._outlook.deviations(weights))


def risk_history(weights: Floats, coverage: Coverage) -> pd.DataFrame:
    """Each row has a day's loss, and the forecast made that evening for the next day. The last is today's."""
    margins = coverage.margins.with_default_filter()
    past = PastVolatility(coverage, margins.returns.dates[0])
    var, cvar = past.forecasts(weights)
    dates, returns, _ = coverage.past.daily(margins.returns.dates[0])
    losses = pd.Series(-returns @ weights[: len(coverage.stocks)], dates)
    days = margins.returns.dates[past.rows]
    return pd.DataFrame(
        {
            "date": days,
            "loss": losses.reindex(days).to_numpy(),
            "next_var": var,
            "next_cvar": cvar,
            "market_scale": margins.market_scale[past.rows + 1],
        }
    )


def year_before(date: pd.Timestamp) -> pd.Timestamp:
    return date - pd.DateOffset(years=1)


def standing_table(books: list[Exposure], coverage: Coverage) -> pd.DataFrame:
    """Each book's CVaR, and the benchmark's, beside what the same weights had over the past year."""
    if coverage.benchmark is not None:
        books = [*books, Exposure({"book": "benchmark"}, coverage.benchmark, books[0].value)]
    past = PastVolatility(coverage, year_before(coverage.date))
    rows = []
    for book in books:
        cvar = coverage.yardstick.cvar(book.weights)
        path = past.forecasts(book.weights)[1]
        rows.append(
            {
                **book.labels,
                "value": book.value,
                "cvar": cvar,
                "cvar_dollars": cvar * book.value,
                "next_cvar": path[-1],
                "month_ago": path[-MONTH_DAYS - 1 :][0],
                "year_median": np.median(path),
                "year_high": path.max(),
            }
        )
    return pd.DataFrame(rows)
