"""Series that are modelled but never held, such as an index or a commodity, on the stocks' own trading days."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cvarport.errors import DataError
from cvarport.market.cleaning.clean import whole_history
from cvarport.market.findings import Finding
from cvarport.market.prices import Prices
from cvarport.market.returns import DAYS_A_YEAR, Returns
from cvarport.market.tickers import closes_after_sydney

FEWEST_COMMON_DAYS = 100
# A series with prices on this many weekdays a year when no stock has one keeps another market's calendar.
FOREIGN_DAYS_A_YEAR = 2


@dataclass(frozen=True, eq=False)
class SydneySeries:
    """`log` has a return for each day of the stocks' whole history, where there is one for just that day."""

    log: "pd.Series[float]"
    is_next_day: bool
    findings: tuple[Finding, ...]


def sydney_series(prices: Prices, ticker: str, history: Returns, stocks: Returns, may_be_foreign: bool) -> SydneySeries:
    """A close that comes after Sydney's is news for the next Sydney day."""
    close = prices.select([ticker]).close
    close = close[pd.DatetimeIndex(close.index).day_of_week < 5]
    if not (close > 0).any(axis=None):
        raise DataError(f"There are no prices for {ticker} in {prices.source}.")
    own = whole_history(replace(prices, close=close, volume=None, traded=None), history.dates[-1])
    level = own.log[ticker].fillna(0.0).cumsum()[own.price[ticker].notna()]
    same_day, next_day = (_on_days(level, history.dates, later) for later in (False, True))
    is_next_day = may_be_foreign and _is_foreign(
        ticker, pd.DatetimeIndex(level.index), history, stocks, same_day, next_day
    )
    log = next_day if is_next_day else same_day
    common = log.reindex(stocks.dates).count()
    if common < FEWEST_COMMON_DAYS:
        raise DataError(f"{ticker} has {common} returns in the study's period, and {FEWEST_COMMON_DAYS} are needed.")
    return SydneySeries(
        log, is_next_day, tuple(row for row in own.findings if row.ticker == ticker and row.date >= stocks.dates[0])
    )


def _on_days(level: "pd.Series[float]", days: pd.DatetimeIndex, closes_later: bool) -> "pd.Series[float]":
    """The change in the last close known at each Sydney close; NaN on a day that brought no new one."""
    known = level.index.searchsorted(days, side="left" if closes_later else "right") - 1
    values = np.where(known >= 0, level.to_numpy()[known], np.nan)
    return pd.Series(np.where(np.diff(known, prepend=known[0]) > 0, np.diff(values, prepend=np.nan), np.nan), days)


def _is_foreign(
    ticker: str,
    dates: pd.DatetimeIndex,
    history: Returns,
    stocks: Returns,
    same_day: "pd.Series[float]",
    next_day: "pd.Series[float]",
) -> bool:
    """By its symbol; failing that by its holidays; and failing that by the day on which the stocks answer it."""
    known = closes_after_sydney(ticker)
    if known is not None:
        return known
    within = dates[(dates >= stocks.dates[0]) & (dates <= stocks.dates[-1])]
    if (~within.isin(history.dates)).sum() >= max(3, FOREIGN_DAYS_A_YEAR * len(within) / DAYS_A_YEAR):
        return True
    same, following = ((stocks.one_day.corrwith(log) ** 2).mean() for log in (same_day, next_day))
    return bool(following > same)
